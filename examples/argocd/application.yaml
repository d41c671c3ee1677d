apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: outlive
  namespace: argocd
  annotations:
    # The API server works out the differences, so its defaults and the caBundle do not count as drift.
    argocd.argoproj.io/compare-options: ServerSideDiff=true
  # There is no finalizer, so that deleting this Application keeps the fencer's credentials and its state.
spec:
  project: default
  sources:
    # Replace OWNER with the GitHub account that published outlive, in lower case. Argo CD wants no oci:// here.
    - repoURL: ghcr.io/OWNER/outlive/chart
      chart: outlive
      # Name one version, and read the changelog before you raise it.
      targetRevision: 0.2.0
      helm:
        # This path starts at the root of the repository below.
        valueFiles: [$values/outlive/values.yaml]
    # Replace this with your own repository.
    - repoURL: https://git.example.com/site.git
      targetRevision: main
      ref: values
  destination:
    server: https://kubernetes.default.svc
    namespace: outlive-system
  syncPolicy:
    automated:
      # The certificate Job gets a new name when it changes, and the old Job must go.
      prune: true
      # Deleting the two registrations is the webhook's off switch. Self-healing would create them again at once.
      selfHeal: false
    # Never add Replace=true. It would erase the caBundle and the monitor's record of outages.
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    managedNamespaceMetadata:
      labels:
        # The chart's value hostNetwork needs the level privileged.
        pod-security.kubernetes.io/enforce: restricted
