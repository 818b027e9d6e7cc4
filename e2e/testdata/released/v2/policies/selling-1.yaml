usage_history: 400d
prices:
  - {model: "large*", input: 2.50, cached_input: 0.25, output: 10}
  - {model: "small*", input: 0.10, output: 0.40}
plans:
  prepaid:
    limits: 60/min
  team:
    limits: 600/min
    rules:
      spend: {rate: 200.00/month, beyond: credit}
  enterprise:
    limits: 6000/min
    rules:
      spend: {rate: 5000.00/month, beyond: overage, cap: 20000.00}
rules:
  - name: spend
    match: {path: /v1/**, method: POST}
    limits: {rate: 0/month, beyond: credit}
    charge: {llm: cost}
