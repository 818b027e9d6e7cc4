//go:build linux

// Carrying out Go's answer, on the worker.

#include "stream.h"

// METADATA_NAMESPACE is where access logs find what plangate decided.
#define METADATA_NAMESPACE "plangate"

#define FOR_EACH(pair, a, list) \
  for (const envoy_pair *pair = a->lists[list]; pair < a->lists[list] + a->outline.counts[list]; pair++)

static void set_metadata(envoy_filter *filter, const answer *a) {
  envoy_set_metadata(filter, TEXT(METADATA_NAMESPACE), a->lists[METADATA], a->outline.counts[METADATA]);
}

void edit_request(envoy_filter *filter, const answer *a) {
  set_metadata(filter, a);
  FOR_EACH(header, a, REMOVE_FROM_REQUEST) {
    envoy_set_header(filter, ENVOY_REQUEST_HEADERS, header->name, (envoy_text){NULL, 0});
  }
  FOR_EACH(header, a, SET_ON_REQUEST) {
    envoy_set_header(filter, ENVOY_REQUEST_HEADERS, header->name, header->value);
  }
  FOR_EACH(body, a, BODY) {
    size_t old_size = envoy_body_size(filter, ENVOY_HELD_REQUEST);
    envoy_drain_body(filter, ENVOY_HELD_REQUEST, old_size);
    envoy_append_body(filter, ENVOY_HELD_REQUEST, body->value);
  }
}

void edit_response(envoy_filter *filter, const answer *a) {
  FOR_EACH(header, a, SET_ON_RESPONSE) {
    envoy_set_header(filter, ENVOY_RESPONSE_HEADERS, header->name, header->value);
  }
  FOR_EACH(header, a, ADD_TO_RESPONSE) {
    envoy_add_header(filter, ENVOY_RESPONSE_HEADERS, header->name, header->value);
  }
  FOR_EACH(header, a, OFFER_TO_RESPONSE) {
    envoy_text own;
    bool has_own = envoy_get_header(filter, ENVOY_RESPONSE_HEADERS, header->name, &own, 0, NULL);
    if (!has_own) {
      envoy_add_header(filter, ENVOY_RESPONSE_HEADERS, header->name, header->value);
    }
  }
}

// refuse answers in the API's place. A refusal's headers are all in ADD_TO_RESPONSE.
void refuse(envoy_filter *filter, const answer *a) {
  set_metadata(filter, a);
  envoy_text body = a->outline.counts[BODY] > 0 ? a->lists[BODY]->value : TEXT("");
  envoy_send_response(filter, a->outline.status, a->lists[ADD_TO_RESPONSE], a->outline.counts[ADD_TO_RESPONSE], body,
                      TEXT("plangate_answered"));
}
