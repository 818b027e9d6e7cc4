#!/usr/bin/env bash
# Makes the named programs available, or all that the tests need. One that is on
# PATH is used as it is. Any other comes from Debian, or goes in .tools/bin.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

fail() {
  echo "$*" >&2
  exit 1
}

from_debian() {
  local root=()
  [ "$(id -u)" = 0 ] || root=(sudo)
  "${root[@]}" apt-get update -qq
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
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
for file in scripts/tools/*.sh; do
  # shellcheck source=/dev/null
  . "$file"
done

[ $# -gt 0 ] || set -- "${for_tests[@]}"
for program; do
  if ! command -v "$program" >/dev/null; then
    echo "Fetching $program" >&2
    "get_$program"
  fi
done
