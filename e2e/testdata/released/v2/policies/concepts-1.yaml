plans:
  pro: {limits: 3/min}
keys:
  static:
    - {key: token-1234, plan: pro, account: acme}
rules:
  - name: tokens
    match: {path: /chat}
    limits: 1000/h
    charge: {response_json: usage.total_tokens, reserve: 400}
