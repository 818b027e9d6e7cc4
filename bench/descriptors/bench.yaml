# The benchmark's three windows, in the format of envoyproxy/ratelimit.
domain: bench
descriptors:
  - {key: second, rate_limit: {unit: second, requests_per_unit: 1000000}}
  - {key: minute, rate_limit: {unit: minute, requests_per_unit: 60000000}}
  - {key: day, rate_limit: {unit: day, requests_per_unit: 1000000000}}
