plans:
  pro: {limits: 5/s}
keys:
  lookup:
    sql:
      dsn: "postgres://plangate:${DB_PASSWORD}@db.internal/billing"
      query: SELECT plan, customer_id AS account, paid_until AS expires FROM api_keys WHERE digest = :sha256
