plans:
  pro: {limits: 5/s}
keys:
  lookup:
    http:
      url: https://billing.internal/v1/plan
      headers: {authorization: "Bearer ${BILLING_TOKEN}"}
    cache: 10min
