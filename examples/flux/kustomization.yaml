apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - source.yaml
  - release.yaml
# The values stay in a plain file, which `outlive fence add --file` can edit and Helm can render.
configMapGenerator:
  - name: outlive-values
    namespace: outlive-system
    files: [values.yaml]
    options:
      # Kustomize does not know that the HelmRelease names this ConfigMap, so the name must not change.
      disableNameSuffixHash: true
      # With this label, Flux upgrades as soon as the values change.
      labels: {reconcile.fluxcd.io/watch: Enabled}
