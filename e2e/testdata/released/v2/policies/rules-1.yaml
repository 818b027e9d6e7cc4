anonymous: visitor
plans:
  visitor: {limits: 1000/min}
rules:
  - name: failed-logins
    match: {path: /login, method: POST}    # which requests
    by: address                            # who shares a counter
    limits: 5/15min
    charge: {status: 401}                  # only a failed login counts
    ban: {after: 3, within: 15min, for: [2min, 1h]}
