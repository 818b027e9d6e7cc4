namespace: shop
anonymous: free                  # the plan of callers without a key
identity: {trusted_proxies: 10.0.0.0/8}

plans:
  free: {limits: [1/s, 1000/day]}
  pro:
    limits:
      - {rate: 5/s, window: bucket, burst: 20}
      - {rate: 2_000_000/month, zone: Europe/Berlin, name: monthly}
    concurrent: 10
    rules: {search: 100/min}     # in place of the rule's own 10/min
  internal: {unlimited: true}

keys:
  static:
    - {key: "${ACME_KEY}", plan: pro, account: acme}

block: 203.0.113.0/24

rules:
  - {name: search, match: {path: /search}, limits: 10/min}
