# The limits that GitHub publishes for its REST API, with its headers and its form of error.
anonymous: anonymous
identity: {key_headers: authorization, unknown_key: reject}

# The headers stay on the hourly limit, as every secondary limit is hidden.
headers:
  x-ratelimit-limit: "{limit}"
  x-ratelimit-remaining: "{remaining}"
  x-ratelimit-used: "{used}"
  x-ratelimit-reset: "{reset_unix}"
  x-ratelimit-resource: core

errors:
  body: {message: "{detail}", status: "{status}"}
refusal:
  status: 403
  body: {message: "API rate limit exceeded for {address}.", status: "{status}"}

plans:
  anonymous: {limits: {rate: 60/h, window: fixed}, rules: {search: {rate: 10/min, window: fixed}}}
  user: {limits: {rate: 5000/h, window: fixed}}
  enterprise: {limits: {rate: 15000/h, window: fixed}}

keys:
  static:
    - {key: example-token, plan: user, account: octo}

rules:
  - name: concurrent
    concurrent: 100
    refusal: &secondary
      body: {message: "You have exceeded a secondary rate limit. Wait {retry_after} s.", status: "{status}"}

  # Each endpoint takes 900 points a minute. A read is 1 point, and a write 5.
  - name: points
    by: [caller, "cel:path"]
    limits: {rate: 900/min, hidden: true}
    charge: "cel:method in ['GET', 'HEAD', 'OPTIONS'] ? 1 : 5"
    refusal: *secondary

  - name: content
    match: {method: POST}
    limits: [{rate: 80/min, hidden: true}, {rate: 500/h, hidden: true}]
    refusal: *secondary

  # Search has a budget of its own, in place of the hourly one.
  - name: search
    match: {path: /search/**}
    skip_plan: true
    limits: {rate: 30/min, window: fixed}
    headers:
      x-ratelimit-limit: "{limit}"
      x-ratelimit-remaining: "{remaining}"
      x-ratelimit-used: "{used}"
      x-ratelimit-reset: "{reset_unix}"
      x-ratelimit-resource: search
