//go:build linux

// Copying a request out of Envoy, whose memory only the worker may read.

#include <stdlib.h>
#include <string.h>

#include "stream.h"

// METADATA_KEY is door.ModuleMetadataKey.
#define METADATA_KEY "plangate.metadata"

// move copies text to *next and advances that. It returns the copy.
static envoy_text move(char **next, envoy_text text) {
  envoy_text copy = {*next, text.size};
  if (text.size > 0) {
    memcpy(*next, text.data, text.size);
  }
  *next += text.size;
  return copy;
}

static void copy_held_body(envoy_filter *filter, char *next) {
  size_t count = envoy_count_chunks(filter, ENVOY_HELD_REQUEST);
  envoy_text *chunks = allocate(count * sizeof(envoy_text));
  envoy_get_chunks(filter, ENVOY_HELD_REQUEST, chunks);
  for (size_t i = 0; i < count; i++) {
    move(&next, chunks[i]);
  }
  free(chunks);
}

request_copy *copy_request(envoy_filter *filter, body_state state) {
  // What Envoy does not have stays empty.
  envoy_text client = {0};
  envoy_text peer = {0};
  envoy_text metadata = {0};
  envoy_get_attribute(filter, ENVOY_CLIENT_ADDRESS, &client);
  envoy_get_peer(filter, &peer);
  envoy_get_filter_state(filter, TEXT(METADATA_KEY), &metadata);

  size_t count = envoy_count_headers(filter, ENVOY_REQUEST_HEADERS);
  envoy_pair *headers = allocate(count * sizeof(envoy_pair));
  envoy_get_headers(filter, ENVOY_REQUEST_HEADERS, headers);

  size_t text_size = client.size + peer.size + metadata.size;
  for (size_t i = 0; i < count; i++) {
    text_size += headers[i].name.size + headers[i].value.size;
  }
  size_t body_size = state == BODY_WHOLE ? envoy_body_size(filter, ENVOY_HELD_REQUEST) : 0;

  request_copy *r = allocate(sizeof(request_copy) + count * sizeof(envoy_pair) + text_size + body_size);
  r->headers = (envoy_pair *)(r + 1);
  r->header_count = count;
  char *next = (char *)(r->headers + count);
  r->text = (envoy_text){next, text_size};
  r->client = move(&next, client);
  r->peer = move(&next, peer);
  r->metadata = move(&next, metadata);
  for (size_t i = 0; i < count; i++) {
    r->headers[i].name = move(&next, headers[i].name);
    r->headers[i].value = move(&next, headers[i].value);
  }
  free(headers);

  r->body_state = state;
  r->body = (envoy_text){next, body_size};
  if (body_size > 0) {
    copy_held_body(filter, next);
  }
  return r;
}
