#!/usr/bin/env bash
# Makes programs available: those that are named, or all that `make test` needs,
# or with --extra all that `make test-extra` needs too. A program on PATH is used
# as it is. Any other is installed from Debian, or goes in .tools/bin.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

fail() {
  echo "$*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

update_debian_lists() {
  [ -n "${lists_are_current:-}" ] || as_root apt-get update -qq
  lists_are_current=yes
}

from_debian() {
  update_debian_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# unpack_debian PACKAGE PATH takes one program from a package. Installing the
# package of a server would also start it.
unpack_debian() {
  update_debian_lists
  mkdir -p "$tools/debian"
  (cd "$tools/debian" && apt-get download -qq "$1" && dpkg-deb -x "$1"_*.deb .)
  mv "$tools/debian/$2" "$tools/bin/"
  rm -r "$tools/debian"
}

# from_conda PACKAGE PROGRAM...: a program written NAME=TARGET is linked under another name.
from_conda() {
  local package=$1 prefix=$tools/conda/${1%%=*} program
  shift
  command -v micromamba >/dev/null || fail "Put ${*%=*} on PATH, or install micromamba, which fetches it from conda-forge."
  [ -d "$prefix" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$package" >/dev/null
  for program; do ln -sf "$prefix/bin/${program#*=}" "$tools/bin/${program%=*}"; done
}

from_go() { GOBIN=$tools/bin go install "$1"; }

# Each file defines get_PROGRAM for its programs, and lists those that the tests need.
for_tests=()
for_extra_tests=()
for file in scripts/tools/*.sh; do
  # shellcheck source=/dev/null
  . "$file"
done

case ${1:-} in
'') set -- "${for_tests[@]}" ;;
--extra) set -- "${for_tests[@]}" "${for_extra_tests[@]}" ;;
esac
for program; do
  if ! command -v "$program" >/dev/null; then
    echo "Fetching $program" >&2
    "get_$program"
  fi
done
