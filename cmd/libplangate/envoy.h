// The part of Envoy's ABI for dynamic modules that plangate uses, as of Envoy 1.40.
// Envoy never changes what it has released. Its own description is
// source/extensions/dynamic_modules/abi/abi.h, in its repository.
//
// Unless a comment says otherwise, a function may be called only from a hook of
// the filter that it is given. Memory that it returns lasts until that hook ends.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These give a function its name in the ABI.
#define CALLBACK(name) __asm__("envoy_dynamic_module_callback_" #name)
#define HOOK(name) envoy_dynamic_module_on_##name

#define ENVOY_ABI_VERSION "v0.2.0"

// An envoy_filter is Envoy's side of one request.
typedef struct envoy_filter envoy_filter;
// An envoy_scheduler runs a filter's scheduled hook on that filter's worker.
typedef struct envoy_scheduler envoy_scheduler;
// An envoy_config is Envoy's side of one filter in its configuration.
typedef struct envoy_config envoy_config;
// An envoy_config_scheduler runs a config's scheduled hook on the main thread.
typedef struct envoy_config_scheduler envoy_config_scheduler;

typedef struct {
  const char *data;
  size_t size;
} envoy_text;

// An envoy_pair is a header, or an entry of metadata.
typedef struct {
  envoy_text name;
  envoy_text value;
} envoy_pair;

typedef enum {
  ENVOY_REQUEST_HEADERS = 0,
  ENVOY_RESPONSE_HEADERS = 2,
  ENVOY_RESPONSE_TRAILERS = 3,
} envoy_headers;

// A "part" is what the running hook was called for. "Held" is what filters have kept back.
typedef enum {
  ENVOY_REQUEST_PART = 0,
  ENVOY_HELD_REQUEST = 1,
  ENVOY_RESPONSE_PART = 2,
  ENVOY_HELD_RESPONSE = 3,
} envoy_body;

// An envoy_status is a hook's result.
typedef enum {
  ENVOY_CONTINUE = 0,
  // ENVOY_HOLD keeps headers or trailers back.
  ENVOY_HOLD = 1,
  // ENVOY_HOLD_BODY keeps a part back. Past its buffer limit, Envoy stops reading.
  ENVOY_HOLD_BODY = 2,
} envoy_status;

// ENVOY_CLIENT_ADDRESS is the attribute source.address: the client as Envoy resolved it.
// ENVOY_RESPONSE_DETAILS is response.code_details.
enum { ENVOY_RESPONSE_DETAILS = 16, ENVOY_CLIENT_ADDRESS = 24 };

// envoy_only_validates is true under --mode validate. It is for the main thread.
bool envoy_only_validates(void) CALLBACK(is_validation_mode);

bool envoy_get_attribute(envoy_filter *filter, int attribute, envoy_text *value)
    CALLBACK(http_filter_get_attribute_string);
bool envoy_get_peer(envoy_filter *filter, envoy_text *address)
    CALLBACK(http_get_downstream_direct_remote_address);
bool envoy_get_filter_state(envoy_filter *filter, envoy_text key, envoy_text *value)
    CALLBACK(http_get_filter_state_bytes);
void envoy_set_metadata(envoy_filter *filter, envoy_text space, const envoy_pair *entries, size_t count)
    CALLBACK(http_set_dynamic_metadata_string_batch);

size_t envoy_count_headers(envoy_filter *filter, envoy_headers which) CALLBACK(http_get_headers_size);
bool envoy_get_headers(envoy_filter *filter, envoy_headers which, envoy_pair *headers) CALLBACK(http_get_headers);
bool envoy_get_header(envoy_filter *filter, envoy_headers which, envoy_text name, envoy_text *value, size_t line,
                      size_t *lines) CALLBACK(http_get_header);
bool envoy_add_header(envoy_filter *filter, envoy_headers which, envoy_text name, envoy_text value)
    CALLBACK(http_add_header);
// envoy_set_header replaces every line of a header. A value whose data is NULL removes them.
bool envoy_set_header(envoy_filter *filter, envoy_headers which, envoy_text name, envoy_text value)
    CALLBACK(http_set_header);

size_t envoy_body_size(envoy_filter *filter, envoy_body which) CALLBACK(http_get_body_size);
size_t envoy_count_chunks(envoy_filter *filter, envoy_body which) CALLBACK(http_get_body_chunks_size);
bool envoy_get_chunks(envoy_filter *filter, envoy_body which, envoy_text *chunks) CALLBACK(http_get_body_chunks);
bool envoy_append_body(envoy_filter *filter, envoy_body which, envoy_text data) CALLBACK(http_append_body);
// envoy_drain_body removes bytes from the start.
bool envoy_drain_body(envoy_filter *filter, envoy_body which, size_t size) CALLBACK(http_drain_body);
uint64_t envoy_get_buffer_limit(envoy_filter *filter) CALLBACK(http_get_buffer_limit);
void envoy_set_buffer_limit(envoy_filter *filter, uint64_t limit) CALLBACK(http_set_buffer_limit);

// These two may run the filter's later hooks before they return.
void envoy_continue_request(envoy_filter *filter) CALLBACK(http_filter_continue_decoding);
void envoy_send_response(envoy_filter *filter, uint32_t status, const envoy_pair *headers, size_t count,
                         envoy_text body, envoy_text details) CALLBACK(http_send_response);

envoy_scheduler *envoy_new_scheduler(envoy_filter *filter) CALLBACK(http_filter_scheduler_new);
// envoy_schedule may be called from any thread. It does nothing once the request has ended.
void envoy_schedule(envoy_scheduler *scheduler, uint64_t event) CALLBACK(http_filter_scheduler_commit);
void envoy_delete_scheduler(envoy_scheduler *scheduler) CALLBACK(http_filter_scheduler_delete);

envoy_config_scheduler *envoy_new_config_scheduler(envoy_config *config) CALLBACK(http_filter_config_scheduler_new);
// envoy_schedule_on_main takes effect even if its scheduler is deleted before the hook runs.
void envoy_schedule_on_main(envoy_config_scheduler *scheduler, uint64_t event)
    CALLBACK(http_filter_config_scheduler_commit);
void envoy_delete_config_scheduler(envoy_config_scheduler *scheduler) CALLBACK(http_filter_config_scheduler_delete);
