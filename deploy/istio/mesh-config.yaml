# Values for the istiod chart. With istioctl, this goes under spec in an IstioOperator.
# Add it first: Istio denies every request for a provider that it does not know.
meshConfig:
  extensionProviders:
    - name: plangate
      envoyExtAuthzGrpc:
        service: plangate.plangate.svc.cluster.local
        port: 8081
        # Istio would otherwise wait 600 s, and then answer 403.
        timeout: 2s
        statusOnError: "503"
        failOpen: false
