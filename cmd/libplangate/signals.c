//go:build linux

// Making Envoy's signal handlers safe beside Go.
//
// A signal may arrive on a thread that runs Go, whose stack has no room for a C
// handler. So every handler needs SA_ONSTACK. Go adds it to those that exist when the
// module loads, but Envoy installs some later, just before its main loop.

#include <signal.h>

#include "stream.h"

// adapt_signal_handlers_later waits for the main loop, which runs what is scheduled.
void adapt_signal_handlers_later(envoy_config *config) {
  envoy_config_scheduler *scheduler = envoy_new_config_scheduler(config);
  envoy_schedule_on_main(scheduler, 0);
  envoy_delete_config_scheduler(scheduler);
}

void HOOK(http_filter_config_scheduled)(envoy_config *config, void *number, uint64_t event) {
  for (int signal = 1; signal < NSIG; signal++) {
    struct sigaction action;
    bool is_known = sigaction(signal, NULL, &action) == 0;
    if (is_known && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
      action.sa_flags |= SA_ONSTACK;
      sigaction(signal, &action, NULL);
    }
  }
}
