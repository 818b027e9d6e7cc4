//go:build linux

// The queue from the workers to Go.
//
// Waking a thread costs more than deciding a request. So a worker gathers the
// requests of one turn of its event loop, and hands them over together. By then a
// small body has usually come too, so that Go need not ask for it.

#include <sys/eventfd.h>

#include "stream.h"

// SMALL_BODY is the most bytes of a body that is copied before Go has asked for it.
#define SMALL_BODY (64 << 10)

typedef struct {
  stream *first;
  stream *last;
} queue;

// gathered has this worker's requests of the current turn.
static _Thread_local queue gathered;

static pthread_mutex_t submitted_lock = PTHREAD_MUTEX_INITIALIZER;
static queue submitted;
// doorbell is written to when submitted stops being empty.
static int doorbell;

static void append(queue *to, queue more) {
  if (to->first == NULL) {
    to->first = more.first;
  } else {
    to->last->next = more.first;
  }
  to->last = more.last;
}

// open_queue returns the doorbell's file descriptor, or -1.
int open_queue(void) {
  doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return doorbell;
}

// submit asks Go to decide a request. The queue and then Go own the stream too, until deliver.
void submit(stream *s, body_state state) {
  s->phase = DECIDING;
  s->body_state = state;
  s->next = NULL;
  atomic_fetch_add(&s->owners, 1);
  if (gathered.first == NULL) {
    // Envoy runs this after the events that are already due.
    envoy_schedule(s->scheduler, TURN_ENDED);
  }
  append(&gathered, (queue){s, s});
}

// leads_turn reports whether the current turn ends by an event of this stream.
bool leads_turn(const stream *s) { return gathered.first == s; }

static body_state body_to_show(const stream *s) {
  if (s->body_state != BODY_NOT_READ || !s->request_ended) {
    return s->body_state;
  }
  return envoy_body_size(s->filter, ENVOY_HELD_REQUEST) <= SMALL_BODY ? BODY_WHOLE : BODY_NOT_READ;
}

// copy_gathered empties gathered, and returns those of its requests that still need an answer.
static queue copy_gathered(void) {
  queue copied = {0};
  while (gathered.first != NULL) {
    stream *s = gathered.first;
    gathered.first = s->next;
    s->next = NULL;
    if (s->phase == DECIDING) {
      s->request = copy_request(s->filter, body_to_show(s));
      append(&copied, (queue){s, s});
    } else {
      release_stream(s);
    }
  }
  return copied;
}

// end_turn hands this worker's requests to Go.
void end_turn(void) {
  queue copied = copy_gathered();
  if (copied.first == NULL) {
    return;
  }
  pthread_mutex_lock(&submitted_lock);
  bool was_empty = submitted.first == NULL;
  append(&submitted, copied);
  pthread_mutex_unlock(&submitted_lock);
  if (was_empty) {
    eventfd_write(doorbell, 1);
  }
}

// take_submitted returns the waiting streams, linked by next, with the oldest first.
stream *take_submitted(void) {
  pthread_mutex_lock(&submitted_lock);
  stream *first = submitted.first;
  submitted = (queue){0};
  pthread_mutex_unlock(&submitted_lock);
  return first;
}
