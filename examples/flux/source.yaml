apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: outlive
  namespace: outlive-system
spec:
  interval: 1h
  # Replace OWNER with the GitHub account that published outlive, in lower case.
  url: oci://ghcr.io/OWNER/outlive/chart/outlive
  ref:
    # Name one version, and read the changelog before you raise it.
    tag: 0.2.0
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
