identity: {key_headers: [authorization, x-api-key]}

plans:
  team: {limits: 600/min}

prices:                          # for a million tokens; the first match counts
  - {model: "large*", input: 2.50, cached_input: 0.25, output: 10}
  - {model: "small*", input: 0.10, output: 0.40}

rules:
  - name: tokens
    match: {path: /v1/**, method: POST}
    by: [caller, "body:model"]
    limits: 40000/min
    charge: {llm: total_tokens}

  - name: spend
    match: {path: /v1/**, method: POST}
    limits: 50.00/month
    charge: {llm: cost}
