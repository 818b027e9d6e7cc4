anonymous: visitor
plans:
  visitor: {limits: 1000/min}
rules:
  - name: failed-logins
    match: {path: /login, method: POST}
    by: address
    limits: 5/15min
    charge: {status: 401}
    ban: {after: 3, within: 15min, for: [2min, 1h]}
