anonymous: free                  # callers without a key, by address
plans:
  free: {limits: [1/s, 1000/day]}
  pro: {limits: [50/s, 2000000/month], concurrent: 10}
keys:
  static:
    - {key: token-1234, plan: pro, account: acme}
rules:
  - name: failed-logins
    match: {path: /login, method: POST}
    limits: 5/15min
    charge: {status: 401}
