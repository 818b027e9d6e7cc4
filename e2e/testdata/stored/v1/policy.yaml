# The policy under which the data in this folder was written.
namespace: fixture
anonymous: free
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
rules:
  - {name: tokens, match: {path: /tokens}, skip_plan: true, concurrent: 1, limits: 1000000/day, charge: {response_header: x-tokens, reserve: 70000}}
  - {name: tenant, match: {path: /tenant}, skip_plan: true, by: [caller, "header:x-tenant"], limits: 10/day}
  - {name: shared, match: {path: /shared}, skip_plan: true, by: all, limits: 10/day}
  - {name: eager, match: {path: /eager}, skip_plan: true, limits: 1/hour, backoff: {max: 1day}}
keys:
  static:
    - {key: static-key, plan: pro, account: acme}
lease: 2h
