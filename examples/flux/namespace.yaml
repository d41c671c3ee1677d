# The chart creates the namespaces of the fencer and of the watchdog. Do not list them here.
apiVersion: v1
kind: Namespace
metadata:
  name: outlive-system
  labels:
    # The chart's value hostNetwork needs the level privileged.
    pod-security.kubernetes.io/enforce: restricted
