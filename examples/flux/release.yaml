apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: outlive
  namespace: outlive-system
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: outlive}
  valuesFrom:
    - {kind: ConfigMap, name: outlive-values, valuesKey: values.yaml}
  # A dead node can make Helm's wait fail, so Flux only tries again. An uninstall would delete the fencer's
  # namespace, with its credentials and its state.
  install:
    strategy: {name: RetryOnFailure}
  upgrade:
    strategy: {name: RetryOnFailure}
  driftDetection:
    mode: enabled
    ignore:
      # Deleting the two registrations is the webhook's off switch, so Flux must not create them again.
      - paths: [""]
        target: {group: admissionregistration.k8s.io, kind: (Mutating|Validating)WebhookConfiguration}
