# For contour.yaml in Contour's ConfigMap: limits every HTTPProxy, over plain HTTP too.
# Contour has one globalExtAuth. If yours is a login, do not replace it.
globalExtAuth:
  extensionService: "plangate/plangate"
  responseTimeout: 2s
  failOpen: false
