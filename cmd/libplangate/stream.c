//go:build linux

// The life of a stream, which a worker and Go may end in either order.

#include "stream.h"

#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"

// allocate ends the process when memory runs out, as Envoy's own allocations do.
void *allocate(size_t size) {
  void *memory = malloc(size);
  if (memory == NULL) {
    abort();
  }
  return memory;
}

stream *new_stream(envoy_filter *filter, uintptr_t config) {
  stream *s = allocate(sizeof(stream));
  *s = (stream){.filter = filter, .config = config, .lock = PTHREAD_MUTEX_INITIALIZER, .owners = 1};
  return s;
}

// release_stream gives up one owner's share, and frees the stream with the last.
void release_stream(stream *s) {
  if (atomic_fetch_sub(&s->owners, 1) == 1) {
    pthread_mutex_destroy(&s->lock);
    free(s->answer);
    free(s);
  }
}

// close_stream ends the worker's use of a stream. It returns the exchange that
// was delivered to it, or 0.
uintptr_t close_stream(stream *s) {
  pthread_mutex_lock(&s->lock);
  if (s->scheduler != NULL) {
    envoy_delete_scheduler(s->scheduler);
    s->scheduler = NULL;
  }
  uintptr_t exchange = s->answer == NULL ? 0 : s->answer->outline.exchange;
  bool waits = s->waits;
  pthread_mutex_unlock(&s->lock);
  if (waits) {
    stopWaiting(s);
  }
  release_stream(s);
  return exchange;
}

// start_waiting returns false if the request has ended already.
bool start_waiting(stream *s) {
  pthread_mutex_lock(&s->lock);
  s->waits = true;
  bool is_open = s->scheduler != NULL;
  pthread_mutex_unlock(&s->lock);
  return is_open;
}

// new_answer copies an answer out of Go's memory. text has each pair's name and
// value in turn, and sizes has their sizes.
static answer *new_answer(outline outline, const size_t *sizes, const char *text) {
  size_t count = 0;
  for (int list = 0; list < LIST_COUNT; list++) {
    count += outline.counts[list];
  }
  size_t text_size = 0;
  for (size_t i = 0; i < 2 * count; i++) {
    text_size += sizes[i];
  }

  answer *a = allocate(sizeof(answer) + count * sizeof(envoy_pair) + text_size);
  envoy_pair *pairs = (envoy_pair *)(a + 1);
  char *next = (char *)(pairs + count);
  if (text_size > 0) {
    memcpy(next, text, text_size);
  }
  for (size_t i = 0; i < count; i++) {
    pairs[i].name = (envoy_text){next, sizes[2 * i]};
    next += pairs[i].name.size;
    pairs[i].value = (envoy_text){next, sizes[2 * i + 1]};
    next += pairs[i].value.size;
  }

  a->outline = outline;
  for (int list = 0; list < LIST_COUNT; list++) {
    a->lists[list] = pairs;
    pairs += outline.counts[list];
  }
  return a;
}

// deliver gives a submitted stream its answer, and ends Go's use of it. It returns
// false if the request has ended meanwhile.
bool deliver(stream *s, outline outline, const size_t *sizes, const char *text) {
  answer *a = new_answer(outline, sizes, text);
  free(s->request);

  pthread_mutex_lock(&s->lock);
  // A worker outlives its filters, so while this one lives there is a worker to wake.
  bool is_open = s->scheduler != NULL;
  if (is_open) {
    free(s->answer);
    s->answer = a;
    envoy_schedule(s->scheduler, ANSWER_ARRIVED);
  } else {
    free(a);
  }
  pthread_mutex_unlock(&s->lock);
  release_stream(s);
  return is_open;
}
