plans:
  pro: {limits: 600/min}
rules:
  # Twenty missing or wrong keys ban an address.
  - name: guessing
    by: address
    ban: {status: 401, after: 20, within: 10min, for: [10min, 1d]}

  # The first request over this limit bans the caller.
  - name: exports
    match: {path: /export}
    limits: 10/h
    ban: {for: 1h}
