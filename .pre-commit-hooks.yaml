- id: outlive-check
  name: outlive check
  description: Finds Kubernetes workloads that would not outlive their node
  language: rust
  entry: outlive check --no-notes
  files: \.ya?ml$
  # Helm templates are not YAML until they are rendered.
  exclude: (^|/)templates/
  # One process, so that a claim in another file counts.
  require_serial: true
