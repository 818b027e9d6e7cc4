plans:
  pro: {limits: 5/s}
keys:
  jwt:
    issuer: https://id.example
    audiences: api
    jwks: https://id.example/.well-known/jwks.json
    account: org_id
    plan: tier
