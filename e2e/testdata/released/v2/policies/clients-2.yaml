anonymous: free
plans:
  free: {limits: 60/h}
refusal:
  status: 403
  body: '{"message": "Too many requests from {address}.", "wait": {retry_after}}'
  headers: {x-ratelimit-scope: user}
