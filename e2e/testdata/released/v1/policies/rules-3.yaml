anonymous: free
plans:
  free: {limits: 60/h}
headers:
  x-ratelimit-limit: "{limit}"
  x-ratelimit-remaining: "{remaining}"
  x-ratelimit-used: "{used}"
  x-ratelimit-reset: "{reset_unix}"
refusal:
  status: 403
  body: '{"message": "Too many requests from {address}.", "wait": {retry_after}}'
