image:
  # Point this at an image that you built. A published chart names its own image.
  repository: outlive
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# The Pods listen on these ports, on IPv4 and IPv6. The Service keeps 8443 and 8080. On private GKE, set port to 10250.
port: 8443
metricsPort: 8080

# Runs the webhook on its node's network, for an API server that cannot reach Pods. Each replica then needs
# a node of its own, with both ports free.
hostNetwork: false

# The mode of a namespace without the label outlive.dev/mode: audit, warn or enforce. If it is empty, each namespace
# must opt in. The label outlive.dev/mode=ignore takes a namespace out.
defaultMode: ""

# Puts every namespace in audit mode, whatever its label says.
audit: false

# text or json.
logFormat: text

# The webhook never checks these namespaces. It also leaves out kube-system and outlive's own.
excludedNamespaces: []

# Each policy here becomes a ConfigMap. For example:
#   default:
#     version: 1
#     rules: {bare-pod: warn}
policies: {}

# Lets the API server keep its connections to the webhook. That saves a TLS handshake for each Pod, but after a
# replica's node dies, the first Pods that replace the dead ones pass untuned.
keepConnections: false

# The API server waits this long for the webhook before it goes on without it.
timeoutSeconds: 3

# While the webhook cannot be called, refuses long-running Pods without a controller in namespaces at
# enforce. Every other request still fails open. No effect while audit is true.
failClosed: false

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}

# Empty means the chart's own PriorityClass, named outlive.
priorityClassName: ""
nodeSelector: {}
# These tolerations come before the chart's own 30 s entries, so that they win where both match.
tolerations: []

# Every Pod of the chart gets these. The labels app.kubernetes.io/name and /component keep the chart's values.
podLabels: {}
podAnnotations: {}

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

certificates:
  # The certificate is checked on this schedule. It limits how long a lost Secret or a wiped caBundle goes unrepaired.
  schedule: "*/10 * * * *"
  # A certificate is replaced when a third of this is left.
  validDays: 365
  # The CronJob uses this class. Empty means priorityClassName, or else the chart's own outlive-certs, which never preempts.
  priorityClassName: ""
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 64Mi}

# Has cert-manager issue the certificate and inject its CA, in place of the Job and the CronJob.
certManager:
  enabled: false
  # An issuer that fills ca.crt, such as {kind: ClusterIssuer, name: internal-ca}. Empty means a CA of
  # the chart's own.
  issuerRef: {}

# A ServiceMonitor and a PrometheusRule, for the Prometheus Operator.
monitoring:
  enabled: false
  # Labels for both, by which your Prometheus selects them.
  labels: {}
  interval: 30s
  # False leaves the PrometheusRule out.
  alerts: true

# The add-on that `bare-pod: rewrite` needs.
rewriter:
  enabled: false
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 128Mi}

# The add-on that forecasts all the time. See docs/monitor.md.
monitor:
  enabled: false
  # Lets the monitor tune running Pods, and gives it that permission. No effect while audit is true.
  tune: false
  replicas: 2
  interval: 15
  # Set ClusterFirst if the URL to notify names a Service.
  dnsPolicy: Default
  # You create this Secret, with the keys url, format, heartbeat-url and ca.crt. Each is optional, and a change
  # needs no restart.
  existingSecret: outlive-notify
  # The site is ready if everything would be back within this time. Empty means 120s.
  within: ""
  # A change of the verdict is posted once it has lasted this long. Empty means 10m.
  notifyAfter: ""
  # These two override the Secret's keys format and heartbeat-url. Whoever can read the Deployment can read them.
  notifyFormat: ""
  heartbeatUrl: ""
  # Add flags, such as the timers of your controller manager. A flag here overrides the four values above.
  extraArgs: []
  # The Service outlive-monitor, for the page. The page has no login.
  service:
    enabled: false
    port: 8090
    annotations: {}
    # A NetworkPolicy admits only these peers to the page. Traefik runs in kube-system on k3s. With an empty list
    # there is no policy, so every Pod can read the page.
    allowFrom:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: kube-system}
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 384Mi}

# The add-on that releases dead nodes unattended. See docs/fence.md.
fence:
  enabled: false
  # The chart creates this namespace.
  namespace: outlive-fence
  replicas: 2
  # This is the fencer's configuration. If it is empty, you create the ConfigMap outlive-fence yourself.
  config: {}
  # You create this Secret in the fencer's namespace. It holds the credentials of the power devices.
  existingSecret: outlive-fence
  # These keys override image above. For IPMI, set repository to the image whose name ends in -fence-agents.
  image: {}
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
  # The agent for hardware watchdogs. It runs only on nodes with the label outlive.dev/watchdog=true.
  watchdog:
    # true, false or auto. With auto, the chart makes the agent and its privileged namespace if config names a
    # watchdog, or if device or devices is set. `helm upgrade` also keeps an agent that is in use, but Argo CD cannot.
    enabled: auto
    # The N of /dev/watchdogN.
    device: 0
    # Each key of devices is a value of the node label groupLabel, and gives those nodes another N. For example:
    #   devices: {edge-1: 1}
    groupLabel: kubernetes.io/hostname
    devices: {}
    # There is no memory limit, because an armed agent that is killed resets its node.
    resources:
      requests: {cpu: 10m, memory: 16Mi}

# Renders the Namespace too, for `helm template`. With `helm install`, use --create-namespace.
createNamespace: false
