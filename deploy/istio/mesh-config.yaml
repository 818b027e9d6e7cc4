# Values for the istiod chart. With istioctl, this goes under spec in an IstioOperator.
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
