# No image is published: build the Dockerfile, and push it to your registry.
image:
  repository: plangate
  tag: dev
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs Redis.
replicas: 1

# The policy's text: pass --set-file policy=plangate.yaml. It is kept in a
# Secret, as it may hold keys. A change is reloaded without a restart.
policy: |
  anonymous: free
  plans:
    free: {limits: 1000/min}
# Or name a ConfigMap or a Secret of your own that has the key plangate.yaml.
policyConfigMap: ""
policySecret: ""

# A ConfigMap of envoyproxy/ratelimit files. To serve them alone, set policy to "".
descriptorsConfigMap: ""

store:
  # memory, sqlite:/data/FILE, or a Redis URL without a password.
  url: memory
  # A Secret with the whole URL, in place of url.
  urlSecret: {name: "", key: url}
  # Secrets with Redis's password, and with the authority that signs its certificate.
  passwordSecret: {name: "", key: password}
  caSecret: {name: "", key: ca.crt}
  # A PersistentVolumeClaim to mount at /data, for SQLite.
  claim: ""

# The books keep managed keys, accounts, credit, calls and usage. A SQLite store has them in its file.
books:
  # A Secret with the whole URL: postgres://USER:PASSWORD@HOST/DATABASE.
  urlSecret: {name: "", key: url}

# Without a token there is no admin API and no dashboard.
adminTokenSecret: {name: "", key: token}

grpcTLS:
  # A Secret with tls.crt and tls.key.
  secret: ""
  # Let in only clients whose certificate that Secret's ca.crt signed.
  verifyClients: false

networkPolicy:
  enabled: true
  # Who may call the gRPC port, which can spend any caller's limits. The default
  # is pods in this namespace that have the label.
  grpcFrom:
    - podSelector:
        matchLabels: {plangate-client: "true"}
  # Who may call the admin port, such as Prometheus. Probes and port-forward need no entry.
  adminFrom: []

serviceMonitor:
  enabled: false
  interval: 15s
  # The labels by which your Prometheus selects monitors.
  labels: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# How long a stopping pod goes on following responses that are still running, so that
# they are charged in full. Null is 600, or 15 on SQLite, where the new pod must wait.
finishSeconds: null

# There is no CPU limit: throttling would delay every request to the API.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

# More flags of plangate serve.
extraArgs: []
# These supply ${NAME} in the policy, from Secrets.
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

# Null leaves the ids to a platform that assigns them.
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
