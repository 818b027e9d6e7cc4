# shellcheck shell=bash disable=SC2154
for_tests+=(curl prometheus promtool chromium)

# unpack_debian PACKAGE PROGRAM takes one program from a package. Installing
# Prometheus would also start a server on every address.
unpack_debian() (
  mkdir -p "$tools/debian" && cd "$tools/debian" || exit
  apt-get download -qq "$1"
  dpkg-deb -x "$1"_*.deb .
  mv "usr/bin/$2" "$tools/bin/"
  rm -r "$tools/debian"
)

get_prometheus() {
  from_debian
  unpack_debian prometheus prometheus
}

# It has a package of its own from Debian 13 on.
get_promtool() {
  from_debian
  if apt-cache show promtool 2>/dev/null | grep -q .; then unpack_debian promtool promtool; else unpack_debian prometheus promtool; fi
}

get_chromium() { from_debian chromium fonts-dejavu-core; }
