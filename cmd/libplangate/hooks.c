//go:build linux

// The hooks that Envoy calls. Those of a request all run on its worker.

#include "_cgo_export.h"
#include "stream.h"

const char *HOOK(program_init)(void) { return ENVOY_ABI_VERSION; }

// A result of NULL makes Envoy reject its config.
void *HOOK(http_filter_config_new)(envoy_config *config, envoy_text name, envoy_text settings) {
  adapt_signal_handlers_later(config);
  return (void *)openConfig(settings, envoy_only_validates());
}

void HOOK(http_filter_config_destroy)(void *config) { closeConfig((uintptr_t)config); }

stream *HOOK(http_filter_new)(void *config, envoy_filter *filter) { return new_stream(filter, (uintptr_t)config); }

void HOOK(http_filter_destroy)(stream *s) {
  bool was_sent = s->phase == ADMITTED;
  // This keeps end_turn from reading the filter.
  s->phase = ANSWERED;
  if (leads_turn(s)) {
    // Its TURN_ENDED is lost with it.
    end_turn();
  }
  uintptr_t exchange = close_stream(s);
  if (exchange != 0) {
    closeExchange(exchange, was_sent);
  }
}

// exchange_of returns the handle by which Go follows a request, or 0.
static uintptr_t exchange_of(const stream *s) { return s->phase == ADMITTED ? s->answer->outline.exchange : 0; }

envoy_status HOOK(http_filter_request_headers)(envoy_filter *filter, stream *s, bool is_last) {
  s->request_ended = is_last;
  s->scheduler = envoy_new_scheduler(filter);
  submit(s, is_last ? BODY_WHOLE : BODY_NOT_READ);
  return ENVOY_HOLD;
}

// hold notes that more of the request has come, which must wait for the decision.
static void hold(stream *s, bool is_last) {
  s->request_ended = is_last;
  if (s->phase == READING_BODY) {
    // Envoy adds the part to the held body only after this hook.
    envoy_schedule(s->scheduler, BODY_ARRIVED);
  }
}

envoy_status HOOK(http_filter_request_body)(envoy_filter *filter, stream *s, bool is_last) {
  if (s->phase != ADMITTED) {
    hold(s, is_last);
    return ENVOY_HOLD_BODY;
  }
  if (exchange_of(s) != 0) {
    showRequestBody(exchange_of(s), filter, ENVOY_REQUEST_PART);
  }
  return ENVOY_CONTINUE;
}

envoy_status HOOK(http_filter_request_trailers)(envoy_filter *filter, stream *s) {
  if (s->phase != ADMITTED) {
    hold(s, true);
    return ENVOY_HOLD;
  }
  return ENVOY_CONTINUE;
}

// check_body submits the request again once its body is whole or too large.
static void check_body(stream *s) {
  bool is_too_large = envoy_body_size(s->filter, ENVOY_HELD_REQUEST) > s->answer->outline.max_body;
  if (!is_too_large && !s->request_ended) {
    return;
  }
  // This exchange held only the room for the body.
  closeExchange(s->answer->outline.exchange, false);
  s->answer->outline.exchange = 0;
  submit(s, is_too_large ? BODY_TOO_LARGE : BODY_WHOLE);
}

static void read_body(stream *s) {
  s->phase = READING_BODY;
  // If Envoy has stopped reading, it goes on only once it holds at most half of its limit.
  uint64_t limit = 2 * (uint64_t)s->answer->outline.max_body;
  uint64_t current = envoy_get_buffer_limit(s->filter);
  if (current != 0 && current < limit) {
    envoy_set_buffer_limit(s->filter, limit);
  }
  check_body(s);
}

static void admit(stream *s) {
  s->phase = ADMITTED;
  edit_request(s->filter, s->answer);
  if (exchange_of(s) != 0 && envoy_body_size(s->filter, ENVOY_HELD_REQUEST) > 0) {
    showRequestBody(exchange_of(s), s->filter, ENVOY_HELD_REQUEST);
  }
  envoy_continue_request(s->filter);
}

static void carry_out_answer(stream *s) {
  switch (s->answer->outline.verdict) {
  case ADMIT:
    admit(s);
    break;
  case READ_BODY:
    read_body(s);
    break;
  case REFUSE:
    s->phase = ANSWERED;
    refuse(s->filter, s->answer);
    break;
  }
}

void HOOK(http_filter_scheduled)(envoy_filter *filter, stream *s, uint64_t event) {
  if (event == TURN_ENDED) {
    end_turn();
  } else if (event == BODY_ARRIVED && s->phase == READING_BODY) {
    check_body(s);
  } else if (event == ANSWER_ARRIVED && s->phase == DECIDING) {
    carry_out_answer(s);
  }
}

envoy_status HOOK(http_filter_response_headers)(envoy_filter *filter, stream *s, bool is_last) {
  if (s->phase != ADMITTED) {
    // Envoy itself has answered, as it does for a client that is too slow.
    s->phase = ANSWERED;
    return ENVOY_CONTINUE;
  }
  if (exchange_of(s) != 0) {
    envoy_text details = {0};
    envoy_get_attribute(filter, ENVOY_RESPONSE_DETAILS, &details);
    showResponseHeaders(exchange_of(s), filter, details, is_last);
  }
  edit_response(filter, s->answer);
  return ENVOY_CONTINUE;
}

envoy_status HOOK(http_filter_response_body)(envoy_filter *filter, stream *s, bool is_last) {
  if (exchange_of(s) != 0) {
    showResponseBody(exchange_of(s), filter, is_last);
  }
  return ENVOY_CONTINUE;
}

envoy_status HOOK(http_filter_response_trailers)(envoy_filter *filter, stream *s) {
  if (exchange_of(s) != 0) {
    showResponseTrailers(exchange_of(s), filter);
  }
  return ENVOY_CONTINUE;
}

// Envoy loads a module only if it also has these hooks. They ignore their arguments.
envoy_status HOOK(http_filter_local_reply)(void) { return ENVOY_CONTINUE; }
void HOOK(http_filter_stream_complete)(void) {}
void HOOK(http_filter_downstream_above_write_buffer_high_watermark)(void) {}
void HOOK(http_filter_downstream_below_write_buffer_low_watermark)(void) {}
void HOOK(http_filter_http_callout_done)(void) {}
void HOOK(http_filter_http_stream_headers)(void) {}
void HOOK(http_filter_http_stream_data)(void) {}
void HOOK(http_filter_http_stream_trailers)(void) {}
void HOOK(http_filter_http_stream_complete)(void) {}
void HOOK(http_filter_http_stream_reset)(void) {}
