# The policy for which the manifests in contour/ are written. Contour cannot report
# a request's end, so it has limits only.
anonymous: free
plans:
  free: {limits: 1000/min}
