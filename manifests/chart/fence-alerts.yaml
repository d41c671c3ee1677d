# These Prometheus rules watch the fencer. They use max(), because one replica that can fence a node is enough.
groups:
  - name: outlive-fence
    rules:
      - alert: OutliveFencerDown
        expr: absent(outlive_fence_enforcing)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the fencer is up, so no dead node is released.
      - alert: OutliveNodeCannotBeFenced
        expr: max by (node) (outlive_fence_node_releasable) == 0 and max by (node) (outlive_fence_node_has_device) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} would not be released if it lost power. Run outlive fence status."
      - alert: OutliveNodeHasNoDevice
        expr: max by (node) (outlive_fence_node_has_device) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} has no power device and no watchdog, so it waits for a person when it dies."
      # A node that the fencer is going to switch off, at 300 s by default, gets 3 minutes more.
      # A node that the monitor reports as drained, or in a drill, gets 30 minutes more.
      - alert: OutliveNodeNotReleased
        expr: >-
          min by (node) (outlive_fence_node_silent) == 1 unless
          (max by (node) (outlive_fence_node_forceable) == 1 and min by (node) (outlive_fence_node_silent offset 3m) == 0)
          unless on (node) (
            outlive_node_in_maintenance and ignoring (node) outlive_monitor_stale == 0
            unless on (node) outlive_fence_node_silent offset 30m == 1
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is silent, and the fencer has not released it. Run outlive why."
      - alert: OutliveFencerHasAProblem
        expr: max(outlive_fence_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The fencer's configuration is missing or refused, or it lacks permissions. Run outlive fence status.
      - alert: OutliveFencerPaused
        expr: max(outlive_fence_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The fencer has been paused for 6 hours. outlive fence resume ends that.
      - alert: OutliveWiringWrong
        expr: sum(increase(outlive_fence_events_total{reason=~"WiringWrong|NeverOff|WatchdogFailed"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A machine ran while its device read Off, or after its watchdog should have reset it. Run outlive fence status.
      - alert: OutliveMachineNeedsAPerson
        expr: sum by (reason) (increase(outlive_fence_events_total{reason=~"WrongMachine|SwitchOnFailed|LastCopy"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The fencer reports {{ $labels.reason }}, and cannot fix that itself. Run outlive fence status --history."
      - alert: OutliveWatchdogNotArmed
        expr: max by (node, reason) (outlive_fence_watchdog_not_armed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The watchdog of {{ $labels.node }} is not armed ({{ $labels.reason }}). Run outlive fence status."
      - alert: OutliveWatchdogReset
        expr: sum by (reason) (increase(outlive_fence_events_total{reason=~"WatchdogReset|WouldReset"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A node went down while its watchdog ran, or would have been reset. Run outlive fence status.
