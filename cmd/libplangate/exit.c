//go:build linux

// Letting the last requests be settled before Envoy exits.
//
// The wait must not call Go. By then Envoy has removed the main thread's signal
// stack, and a signal of Go's own on that thread would abort the process.

#include <unistd.h>

#include "stream.h"

// delays counts the servers that are stopping. Each bounds its own time.
static atomic_int delays;

void delay_exit(void) { atomic_fetch_add(&delays, 1); }

void allow_exit(void) { atomic_fetch_sub(&delays, 1); }

// This runs after Envoy has destroyed its configs.
__attribute__((destructor)) static void before_exit(void) {
  while (atomic_load(&delays) > 0) {
    usleep(1000);
  }
}
