// What Envoy's workers and Go pass to each other. main.go describes the way of a request.

#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "envoy.h"

// TEXT makes an envoy_text of a string literal.
#define TEXT(literal) ((envoy_text){literal, sizeof(literal) - 1})

typedef enum {
  // BODY_WHOLE is also the state of a request that has no body.
  BODY_WHOLE,
  BODY_NOT_READ,
  BODY_TOO_LARGE,
} body_state;

// A request_copy is one allocation, and points only into itself.
typedef struct {
  envoy_text client;
  envoy_text peer;
  envoy_text metadata;
  envoy_pair *headers;
  size_t header_count;
  // text spans all of the above, so that Go can take it in one piece.
  envoy_text text;
  envoy_text body;
  body_state body_state;
} request_copy;

typedef enum { ADMIT, REFUSE, READ_BODY } verdict;

// An answer's pairs come in these lists, in this order.
typedef enum {
  REMOVE_FROM_REQUEST,
  SET_ON_REQUEST,
  SET_ON_RESPONSE,
  ADD_TO_RESPONSE,
  // OFFER_TO_RESPONSE has headers that yield to the API's own.
  OFFER_TO_RESPONSE,
  METADATA,
  // BODY has at most one value: a refusal's body, or a new one for the request.
  BODY,
  LIST_COUNT,
} list_name;

// An outline is an answer without its text.
typedef struct {
  verdict verdict;
  // status goes with REFUSE, and max_body with READ_BODY.
  uint32_t status;
  size_t max_body;
  // exchange is Go's handle for a request that it follows, or for the room that READ_BODY took. It may be 0.
  uintptr_t exchange;
  size_t counts[LIST_COUNT];
} outline;

// An answer is one allocation, and points only into itself.
typedef struct {
  outline outline;
  envoy_pair *lists[LIST_COUNT];
} answer;

typedef enum { DECIDING, READING_BODY, ADMITTED, ANSWERED } phase;

// The events of the scheduled hook.
enum { TURN_ENDED, BODY_ARRIVED, ANSWER_ARRIVED };

// A stream is one request, from its first hook until neither Envoy nor Go needs it.
typedef struct stream {
  envoy_filter *filter;
  // config is Go's number for the filter's configuration.
  uintptr_t config;

  // Only the worker uses these.
  phase phase;
  bool request_ended;
  // body_state is what was known of the body at submit.
  body_state body_state;

  // These belong to Go from the end of the turn until deliver.
  request_copy *request;
  struct stream *next;

  // lock keeps Go from answering while Envoy destroys the filter.
  pthread_mutex_t lock;
  // scheduler is NULL once the filter is destroyed.
  envoy_scheduler *scheduler;
  answer *answer;
  // waits says that the request has waited for room, so Go must be told if it ends.
  bool waits;

  atomic_int owners;
} stream;

// stream.c
void *allocate(size_t size);
stream *new_stream(envoy_filter *filter, uintptr_t config);
void release_stream(stream *s);
uintptr_t close_stream(stream *s);
bool start_waiting(stream *s);
bool deliver(stream *s, outline outline, const size_t *sizes, const char *text);

// request.c
request_copy *copy_request(envoy_filter *filter, body_state state);

// queue.c
int open_queue(void);
void submit(stream *s, body_state state);
bool leads_turn(const stream *s);
void end_turn(void);
stream *take_submitted(void);

// signals.c
void adapt_signal_handlers_later(envoy_config *config);

// exit.c
void delay_exit(void);
void allow_exit(void);

// answer.c
void edit_request(envoy_filter *filter, const answer *a);
void edit_response(envoy_filter *filter, const answer *a);
void refuse(envoy_filter *filter, const answer *a);
