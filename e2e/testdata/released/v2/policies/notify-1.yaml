notify:
  url: https://billing.example.com/hooks/plangate
  secret: ${WEBHOOK_SECRET}
  at: [80%, 100%]
plans: {pro: {limits: 100/min}}
