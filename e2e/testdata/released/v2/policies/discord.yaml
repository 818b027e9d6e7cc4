# Limits in the form of Discord's API: a global one, a bucket for each route and
# channel, times with fractions of a second, and a header that says what refused.
# The numbers of the two routes are examples, as Discord publishes none.
identity: {key_headers: authorization}

headers:
  x-ratelimit-limit: "{limit}"
  x-ratelimit-remaining: "{remaining}"
  x-ratelimit-reset: "{reset_unix_exact}"
  x-ratelimit-reset-after: "{reset_exact}"
  x-ratelimit-bucket: "{name}"

errors: '{"message": "{detail}", "code": 0}'
refusal:
  headers: {x-ratelimit-scope: user}
  body: &limited '{"message": "You are being rate limited.", "retry_after": {retry_after_exact}, "global": false}'

plans:
  bot:
    limits:
      rate: 50/s
      hidden: true
      refusal:
        headers: {x-ratelimit-global: "true", x-ratelimit-scope: global}
        body: '{"message": "You are being rate limited.", "retry_after": {retry_after_exact}, "global": true}'

keys:
  static:
    - {key: example-token, plan: bot, account: example-bot}

rules:
  - name: messages
    match: {path: "/channels/{channel}/messages", method: POST}
    by: [caller, "path:channel"]
    limits: {rate: 5/5s, window: fixed}

  # All bots share this one, so a refusal is nobody's fault.
  - name: emojis
    match: {path: "/guilds/{guild}/emojis", method: POST}
    by: path:guild
    limits: {rate: 50/h, hidden: true}
    refusal:
      headers: {x-ratelimit-scope: shared}
      body: *limited

  - name: invalid-requests
    by: address
    ban: {status: [401, 429], after: 10_000, within: 10min, for: 1h}
