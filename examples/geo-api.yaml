# A paid API that locates addresses, with a free tier for callers without a key.
# Customers call it from their servers, and from their web pages with keys that anyone can read.
namespace: geo
anonymous: free
usage_path: /v1/usage
usage_history: 400d

identity: {key_query: key, strip_key: true}

plans:
  free:
    limits: [1/s, 1000/day]
    allow: {paths: [/v1/me, /v1/ip/*], methods: GET}
  basic:
    limits: [20/s, {rate: 60_000/month, beyond: credit}]
  pro:
    limits: [100/s, {rate: 2_000_000/month, beyond: overage}]

rules:
  - name: bulk
    match: {path: /v1/bulk, method: POST}
    plan_cost: 100

  - name: bulk-needs-pro
    match: {path: /v1/bulk, plan: basic}
    deny: Bulk lookups need the pro plan.
