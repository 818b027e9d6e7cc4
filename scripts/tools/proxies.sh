# shellcheck shell=bash disable=SC2154
# nutcracker is twemproxy, which plangate must refuse.
for_tests+=(nutcracker)

get_nutcracker() {
  from_debian libyaml-0-2
  unpack_debian nutcracker usr/sbin/nutcracker
}
