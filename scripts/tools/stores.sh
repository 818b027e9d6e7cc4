# shellcheck shell=bash
# The conformance suite also runs on these.
for_extra_tests+=(redis-server-8 valkey-server)

get_redis-server-8() { from_conda redis-server=8.8.0 redis-server-8=redis-server; }

get_valkey-server() { from_conda valkey-server=9.1.0 valkey-server; }
