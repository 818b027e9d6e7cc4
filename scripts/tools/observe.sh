# shellcheck shell=bash disable=SC2154
for_tests+=(curl prometheus promtool chromium)

get_prometheus() { unpack_debian prometheus usr/bin/prometheus; }

# It has a package of its own from Debian 13 on.
get_promtool() {
  local package=prometheus
  update_debian_lists
  if [ -n "$(apt-cache show promtool 2>/dev/null)" ]; then package=promtool; fi
  unpack_debian $package usr/bin/promtool
}

get_chromium() { from_debian chromium fonts-dejavu-core; }
