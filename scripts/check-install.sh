#!/usr/bin/env bash
# Installs the last commit from a fresh clone, by go install and as a GoReleaser
# snapshot, and has each binary limit traffic behind Envoy.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/tools.sh envoy goreleaser helm
go test ./e2e -tags install -run '^TestInstall' -count 1 -timeout 30m -v
