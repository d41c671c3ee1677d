# These are the chart's values: see docs/chart.md.

# Run `outlive scan -A`, fix what it would deny, and then choose enforce. Only enforce tunes Pods.
defaultMode: warn

policies:
  default:
    version: 1
    spreadReplicas: true

monitor:
  enabled: true
  tune: true

fence:
  enabled: true
  # Add each node with: outlive fence add NODE --shelly http://ADDRESS --file values.yaml
  config:
    version: 1
    # The fencer only records what it would do. Choose enforce after `outlive fence test --all`.
    mode: observe
