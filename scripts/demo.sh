#!/usr/bin/env bash
# Runs Envoy, plangate and an echo API on loopback until Ctrl-C. `make demo`
# builds and fetches what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH

# Envoy and plangate each take the next port too.
port=${DEMO_PORT:-10000}
admin_port=${DEMO_ADMIN_PORT:-8080}
api_port=${DEMO_API_PORT:-8000}
bin=${DEMO_BIN:-bin}
# Settings meant for a real server must not reach the demo's.
unset "${!PLANGATE_@}"

fail() {
  echo "$*" >&2
  exit 1
}

listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# claim VARIABLE PORT COUNT
claim() {
  [[ $2 =~ ^[1-9][0-9]{0,4}$ ]] && (($2 + $3 <= 65536)) || fail "$1 must be a port number, not '$2'."
  local each
  for ((each = $2; each < $2 + $3; each++)); do
    ! listening $each || fail "Port $each is taken. Stop what listens there, or move the demo: $1=$(($2 % 40000 + 10000)) make demo"
  done
}
claim DEMO_PORT "$port" 2
claim DEMO_ADMIN_PORT "$admin_port" 2
claim DEMO_API_PORT "$api_port" 1

url=http://127.0.0.1:$port
grpc=127.0.0.1:$((admin_port + 1))
logs=$(mktemp -d)
names=() pids=()

clean_up() {
  trap '' INT TERM HUP
  # shellcheck disable=SC2046 # One word for each job.
  kill $(jobs -p) 2>/dev/null || true
  wait
  rm -r "$logs"
}
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

# start NAME COMMAND...
start() {
  "${@:2}" >"$logs/$1.log" 2>&1 &
  names+=("$1") pids+=($!)
}

check_running() {
  local i
  for i in "${!pids[@]}"; do
    kill -0 "${pids[i]}" 2>/dev/null || fail "${names[i]} has stopped:"$'\n'"$(tail "$logs/${names[i]}.log")"
  done
}

await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    check_running
    ((SECONDS < deadline)) || fail "The demo did not start within a minute:"$'\n'"$(tail "$logs"/*.log)"
    sleep 0.1
  done
}

call() { curl -q --silent --noproxy '*' --max-time 5 "$@"; }

# show TITLE CALLS [CURL OPTION...] sends the calls over one connection.
show() {
  printf '\n%s\n' "$1"
  call "${@:3}" --output /dev/null --dump-header - "$url/hello?call=[1-$2]" | tr -d '\r' | awk '
    /^HTTP/ { printf "  %-22s", substr($0, index($0, " ") + 1) }
    /^(x-ratelimit-(limit|remaining)|retry-after):/ { printf "  %s", $0 }
    /^$/ { print "" }'
}

# new_key ACCOUNT PLAN prints a new managed key.
new_key() { "$bin/plangate" keys create --account "$1" --plan "$2" --json | grep -o 'pgk_[A-Za-z0-9_-]*'; }

# add_customers gives the dashboard accounts, credit and a ban to show.
add_customers() {
  northwind_key=$(new_key northwind basic)
  acme_key=$(new_key acme pro)
  "$bin/plangate" credit add --account acme --rule reports --amount 25 --id welcome
  call --interface 127.0.0.4 --request POST "$url/login?try=[1-6]" || true
} >/dev/null

# send_traffic gives the dashboard something to show for two minutes. It leaves
# alone the buckets that the lines to try use up.
send_traffic() {
  trap 'exit 0' TERM
  local round
  for round in {1..120}; do
    call -H 'x-api-key: token-abcd' "$url/hello?call=[1-$((12 + RANDOM % 12))]" || true
    call -H "x-api-key: $northwind_key" "$url/hello?call=[1-4]" || true
    call -H "x-api-key: $acme_key" "$url/reports" || true
    # Other addresses on loopback are other callers. Some systems have none.
    call --interface 127.0.0.2 "$url/hello?call=[1-$((round % 30 < 10 ? 12 : 3))]" || true
    call --interface 127.0.0.3 "$url/hello?call=[1-$((1 + RANDOM % 3))]" || true
    sleep 1
  done >/dev/null
}

token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
start api "$bin/echo" -listen "127.0.0.1:$api_port"
# Managed keys, accounts and the audit trail need a store that keeps them.
cat plangate.yaml scripts/demo-rules.yaml >"$logs/policy.yaml"
export PLANGATE_POLICY=$logs/policy.yaml PLANGATE_ADMIN_TOKEN=$token PLANGATE_ADMIN_URL=http://127.0.0.1:$admin_port
start plangate "$bin/plangate" serve --store "sqlite:$logs/demo.db" --grpc "$grpc" --admin "127.0.0.1:$admin_port"
await listening "$api_port"
await listening "$admin_port"
"$bin/plangate" envoy --door both --listen "127.0.0.1:$port" --upstream "127.0.0.1:$api_port" --service "$grpc" >"$logs/envoy.yaml"
start envoy envoy -c "$logs/envoy.yaml" --disable-hot-restart --concurrency 2 --log-level warn
await call --fail --output /dev/null -H 'x-api-key: token-abcd' "$url/"

add_customers

echo "Envoy asks plangate about each call to an echo API. The plans are in plangate.yaml."
show "No key: the free plan, 1 a second for each address" 3
show "token-1234: the basic plan, 2 a second" 4 -H 'x-api-key: token-1234'
show "token-abcd: the ultra plan, 500 a second" 4 -H 'x-api-key: token-abcd'

cat <<TEXT

Try it. Port $port asks through ext_authz, and $((port + 1)) through the rate limit API.

  curl -i $url/hello
  curl -i -H 'x-api-key: token-1234' '$url/hello?call=[1-3]'
  curl -i -H 'x-api-key: token-abcd' http://127.0.0.1:$((port + 1))/hello

The dashboard, with some traffic for the next two minutes:

  http://127.0.0.1:$admin_port/dashboard/#token=$token

Ctrl-C stops the demo.
TEXT

send_traffic &
while check_running; do
  sleep 1 &
  wait $!
done
