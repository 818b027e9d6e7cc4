# The policy under which the data in this folder was written.
namespace: fixture
anonymous: free
identity: {trusted_hops: 1}
usage_history: 400d
lease: 2h
prices: [{model: large, input: 2, output: 10}]
plans:
  free:
    limits: 1/day
    ban: {after: 2, within: 1h, for: 6h}
  pro:
    limits:
      - {rate: 100/hour, name: sliding}
      - {rate: 100/day, window: fixed, name: fixed}
      - {rate: 100/month, zone: Europe/Berlin, name: calendar}
      - {rate: 24/day, window: bucket, name: bucket}
  metered: {limits: {rate: 2/month, beyond: overage, cap: 100}}
  prepaid: {limits: {rate: 1/month, beyond: credit}}
rules:
  - {name: tenant, match: {path: /tenant}, skip_plan: true, by: [caller, "header:x-tenant"], limits: 10/day}
  - {name: shared, match: {path: /shared}, skip_plan: true, by: all, limits: 10/day}
  - {name: eager, match: {path: /eager}, skip_plan: true, limits: 1/hour, backoff: {max: 1day}}
  - {name: rows, match: {path: /rows}, skip_plan: true, limits: 1000000/day, charge: {response_header: x-rows, reserve: 70000}}
  - {name: many, match: {path: /many}, skip_plan: true, limits: 1000/day, charge: {response_header: x-rows, reserve: 10}}
  - {name: jobs, match: {path: /jobs}, skip_plan: true, concurrent: 1}
  - {name: stream, match: {path: /stream}, skip_plan: true, concurrent: 2, limits: 9000/day, charge: {response_json: tokens, reserve: 500}}
  - {name: spend, match: {path: /v1/chat/completions}, skip_plan: true, limits: {rate: 0/month, beyond: credit}, charge: {llm: cost, reserve: 0.50}}
keys:
  static:
    - {key: static-key, plan: pro, account: acme}
