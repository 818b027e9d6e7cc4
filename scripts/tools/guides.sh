# shellcheck shell=bash
# The guides in docs/ use these, and a test types their commands.
for_tests+=(jq openssl sqlite3)

get_jq() { from_debian jq; }
get_openssl() { from_debian openssl; }
get_sqlite3() { from_debian sqlite3; }
