# The sidecar's image. Build it from the Dockerfile, then push it and name it here, or load it
# into a local cluster's nodes under this default name.
image:
  repository: localhost/runvars
  tag: ""  # Empty means the chart's appVersion.
  digest: ""  # sha256:…, which wins over the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []  # [{name: …}], for every pod.

# Leaves runAsUser, runAsGroup and fsGroup out of the sidecar and Redis, as OpenShift assigns them.
openShift: false

sidecar:
  # How a worker reaches it: `loopback`, or `socket` for a Unix socket on a shared volume.
  # A pod with hostNetwork shares its loopback with the node, so it needs `socket`.
  transport: loopback
  port: 7411
  httpPort: 0  # Also serves plain HTTP on loopback at this port, such as 7413. 0 is off.
  adminPort: 7412  # Probes and /metrics, on the pod's IP.
  # Flags of `runvars serve` in camel case, such as {ttl: 72h, maxValueBytes: 1048576}.
  # `namespace` defaults to the pod's.
  settings: {}
  env: []  # Further variables, such as OTEL_TRACES_SAMPLER.
  volumes: []  # Further volumes, for every pod that has the sidecar.
  volumeMounts: []  # Where the sidecar mounts them.
  resources:
    requests: {cpu: 100m, memory: 128Mi}  # A busy sidecar can use a whole core.
    limits: {memory: 960Mi}  # 320Mi, and four times 32Mi plus maxEvaluationBytes. Raise them together.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  # The worker starts once this passes. It allows five minutes for a new Redis to get its volume.
  startupProbe: {periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 300}
  livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
  # Makes the pod unready while Redis is away. Turn it off for a pod that must go on serving.
  readinessProbe: {enabled: true, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
  # Limits who may reach the admin port. It covers every pod that has the sidecar, but not
  # traffic that Linkerd or Istio's ambient mode tunnels: there, use the mesh's own policy.
  networkPolicy:
    enabled: false
    from: []  # NetworkPolicy peers, such as your Prometheus. Empty admits nobody.
    # False closes the pods' other ports too, unless a policy of yours opens them. True opens them
    # to everyone, whatever your other policies say.
    openOtherPorts: false

# Encrypts values in Redis. Only the sidecar gets the keys. Also set
# sidecar.settings.requireEncryption, unless runs from before encryption are still needed.
encryption:
  secret: ""  # An existing Secret in the pod's namespace.
  key: keys  # Its entry with the encryption keys, one a line.

# Makes callers show a token.
tokens:
  secret: ""  # An existing Secret in the pod's namespace.
  key: tokens  # Its entry with every token, as `TOKEN` or `TOKEN NAME ROLE`. Only the sidecar gets it.
  workerSecret: ""  # The Secret with the worker's own token. Empty means the one above.
  workerKey: worker-token  # Its entry with that token alone.

telemetry:
  endpoint: ""  # An OTLP collector: http://otel-collector.monitoring:4317, or http://$(NODE_IP):4317.
  protocol: grpc  # Or http/protobuf.
  resourceAttributes: {}  # Added to the pod's name, UID, namespace and node.
  ca:  # The CA of an https:// collector, from an existing Secret or ConfigMap in the pod's namespace.
    secret: ""
    configMap: ""
    key: ca.crt

worker:
  enabled: true
  kind: Deployment  # Or Job, or CronJob.
  image: ""  # Your worker's, with its tag. Empty runs a small example from the sidecar's image.

  # Fields of the container.
  imagePullPolicy: ""
  command: []
  args: []
  env: []
  envFrom: []
  ports: []
  resources: {}
  volumeMounts: []
  startupProbe: {}
  livenessProbe: {}
  readinessProbe: {}
  lifecycle: {}
  # Add runAsUser if your image names no numeric user other than root.
  securityContext:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}

  # Fields of the pod.
  podLabels: {}
  podAnnotations: {}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
  serviceAccountName: ""
  automountServiceAccountToken: false
  # The worker stops first, and the sidecar drains in what is left.
  terminationGracePeriodSeconds: 45
  volumes: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

  replicas: 1  # Of a Deployment.
  autoscaled: false  # True leaves the number of replicas to an autoscaler of yours.
  job:  # Fields of the Job's spec, a CronJob's too.
    backoffLimit: 3
  cronJob:  # Fields of the CronJob's spec. It needs a `schedule`.
    concurrencyPolicy: Forbid

# Adds the sidecar to new pods with the label `runvars/sidecar: <release name>`. A container
# keeps its own RUNVARS_ADDRESS or RUNVARS_TOKEN_FILE. Running pods change only when they are replaced.
injection:
  enabled: false
  # Besides the release's own. They must exist, and each gets access to the same Redis. The chart
  # copies a password that it generated into each. Copy a Secret of your own yourself.
  namespaces: []

# The bundled Redis, which is left out if externalRedis.secret is set.
redis:
  # An upgrade that sets externalRedis.secret deletes this Redis, so it is refused unless this is true.
  confirmRemoval: false
  image: docker.io/library/redis:8.8-alpine
  port: 6379
  # An existing Secret with the key `password`. Empty generates one, which upgrades keep. If the
  # Secret changes, Redis restarts within a few minutes to take it up.
  passwordSecret: ""
  # `always` syncs each write before it is acknowledged. `everysec` is faster, and loses the last
  # seconds of writes if the node fails.
  appendfsync: always
  # Redis holds data up to 40% of the memory limit. The rest is for rewriting its log.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 1Gi}
  # The volume outlasts `helm uninstall`. An upgrade can't change it; to grow it, edit its claim.
  persistence:
    size: 4Gi  # Four times the memory limit.
    storageClass: ""  # Empty means the cluster's default.
  networkPolicy:
    enabled: true  # Admits only pods that have this release's sidecar.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 999
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Your own Redis, Sentinel or Cluster.
externalRedis:
  secret: ""  # An existing Secret in the pod's namespace.
  # Its keys. All but the URL are optional, and are mounted as files, which may be rotated
  # while pods run. A password in the URL is read only when the sidecar starts.
  keys:
    url: url
    password: ""
    sentinelPassword: ""
    ca: ""
    cert: ""
    key: ""

monitoring:
  podMonitor:  # Needs the Prometheus Operator.
    enabled: false
    interval: 30s
    labels: {}
  alerts:  # A PrometheusRule over what the PodMonitor collects.
    enabled: false
    labels: {}
  dashboard:  # A ConfigMap for Grafana's dashboard sidecar.
    enabled: false
    labels: {grafana_dashboard: "1"}
