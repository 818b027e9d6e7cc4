//go:build linux

// The queue from the workers to Go.
//
// Waking a thread costs more than deciding a request. So a worker gathers the
// requests of one turn of its event loop, and hands them over together.

#include <sys/eventfd.h>

#include "stream.h"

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

// submit asks Go to decide a request. Go owns the stream too, until it calls deliver.
void submit(stream *s, body_state state) {
  s->phase = DECIDING;
  s->request = copy_request(s->filter, state);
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

// end_turn hands this worker's requests to Go.
void end_turn(void) {
  if (gathered.first == NULL) {
    return;
  }
  pthread_mutex_lock(&submitted_lock);
  bool was_empty = submitted.first == NULL;
  append(&submitted, gathered);
  pthread_mutex_unlock(&submitted_lock);
  gathered = (queue){0};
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
