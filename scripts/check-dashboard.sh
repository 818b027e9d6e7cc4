#!/usr/bin/env bash
# Checks the dashboard's JSDoc types against the admin API, as the Go code declares it now.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH
dashboard=cmd/internal/dashboard

scripts/tools.sh dashboard-tsc
go run ./cmd/plangate openapi | dashboard-types --root-types --root-types-no-schema-prefix >"$dashboard/api-types.d.ts"
dashboard-tsc --project "$dashboard"
