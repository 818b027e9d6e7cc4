
# demo.sh adds this to plangate.yaml, so that each of the dashboard's views has something to show.
usage_history: 90d

rules:
  - name: reports
    match: {path: /reports}
    charge: 0.10
    limits: {rate: 5.00/month, beyond: credit}

  - name: login
    match: {path: /login, method: POST}
    skip_plan: true
    by: address
    limits: 3/min
    ban: {after: 2, within: 1min, for: 1h}
