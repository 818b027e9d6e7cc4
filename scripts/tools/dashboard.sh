# shellcheck shell=bash disable=SC2154

# The versions are pinned in scripts/tools/typescript. The programs have names of
# their own, so that another version on PATH is not taken for them.
get_dashboard-tsc() {
  command -v npm >/dev/null || from_debian npm
  mkdir -p "$tools/typescript"
  cp scripts/tools/typescript/package*.json "$tools/typescript/"
  (cd "$tools/typescript" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error >/dev/null)
  ln -sf ../typescript/node_modules/.bin/openapi-typescript "$tools/bin/dashboard-types"
  ln -sf ../typescript/node_modules/.bin/tsc "$tools/bin/dashboard-tsc"
}
