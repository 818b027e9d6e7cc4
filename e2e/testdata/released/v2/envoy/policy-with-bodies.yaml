anonymous: free
identity: {key_query: key, strip_key: true, trusted_hops: 1}
usage_path: /usage
plans:
  free: {limits: 2/h}
  pro: {limits: 100/h}
keys:
  static: [{key: k, plan: pro, account: acme}]
rules:
  - {name: health, match: {path: /healthz}, exempt: true}
  - {name: logins, match: {path: /login, method: POST}, limits: 2/h, charge: {status: 401}}
  - {name: mode, match: {host: a.example, header: {x-mode: bulk}}, limits: 1/h, refusal: {status: 402, body: pay}}
  - {name: slots, match: {path: /slow}, concurrent: 1}
  - {name: rows, match: {path: /rows}, limits: 50/h, charge: {response_header: x-rows}}
  - {name: tokens, match: {path: /chat}, limits: 90/h, charge: {response_json: usage.total_tokens, reserve: 10}}
  - {name: large, match: {path: /v1/chat/completions, body: {model: large}}, limits: 1000/h, charge: {llm: total_tokens, reserve: 10}}
