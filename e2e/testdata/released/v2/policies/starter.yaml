# Callers without an API key get this plan, each address by itself.
# Remove the line to refuse them with 401.
anonymous: free

plans:
  free: {limits: 1000/min}
#  pro: {limits: [100/s, 1000000/month]}

#keys:
#  static:
#    - {key: "${ACME_KEY}", plan: pro, account: acme}

# Behind a load balancer, say how many stand before Envoy. Otherwise all of your
# callers have its address, and share one limit.
#identity:
#  trusted_hops: 1
