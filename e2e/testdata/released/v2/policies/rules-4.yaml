on_store_error: allow
anonymous: free
plans:
  free: {limits: 100/min}
rules:
  - {name: login, match: {path: /login}, limits: 5/min, on_store_error: deny}
