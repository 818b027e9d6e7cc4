headers: openai
errors: openai
identity: {key_headers: [authorization, x-api-key]}
plans:
  team: {limits: [60/min, 100_000/month]}
