# promtool test rules manifests/fence-alerts.test.yaml
rule_files: [chart/fence-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a node alerts before its outage, once no replica can fence it
    interval: 1m
    input_series:
      - {series: 'outlive_fence_node_has_device{pod="1", node="a"}', values: 1x70}
      - {series: 'outlive_fence_node_releasable{pod="1", node="a"}', values: 0x70}
      - {series: 'outlive_fence_node_releasable{pod="2", node="a"}', values: 1x20 0x50}
      - {series: 'outlive_fence_node_has_device{pod="1", node="b"}', values: 0x70}
      - {series: 'outlive_fence_node_releasable{pod="1", node="b"}', values: 0x70}
    alert_rule_test:
      - {alertname: OutliveNodeCannotBeFenced, eval_time: 25m}
      - alertname: OutliveNodeCannotBeFenced
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations: {summary: a would not be released if it lost power. Run outlive fence status.}
      - alertname: OutliveNodeHasNoDevice
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, node: b}
            exp_annotations: {summary: "b has no power device and no watchdog, so it waits for a person when it dies."}

  - name: a silence that the fencer ends in time does not alert, and one that lasts does
    interval: 1m
    input_series:
      - {series: 'outlive_fence_node_silent{pod="1", node="a"}', values: 0 1 1 0x7 1x10}
    alert_rule_test:
      - {alertname: OutliveNodeNotReleased, eval_time: 2m}
      - alertname: OutliveNodeNotReleased
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations: {summary: "a is silent, and the fencer has not released it. Run outlive why."}

  - name: a hang that the fencer ends at its default time does not alert, and one that it fails to end does
    interval: 1m
    input_series:
      - {series: 'outlive_fence_node_forceable{pod="1", node="a"}', values: 1x40}
      - {series: 'outlive_fence_node_silent{pod="1", node="a"}', values: 0x4 1x4 0x9 1x20}
      - {series: 'outlive_fence_events_total{pod="1", reason="WrongMachine"}', values: 0x25 1x15}
    alert_rule_test:
      - {alertname: OutliveNodeNotReleased, eval_time: 9m}
      - {alertname: OutliveMachineNeedsAPerson, eval_time: 20m}
      - alertname: OutliveNodeNotReleased
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations: {summary: "a is silent, and the fencer has not released it. Run outlive why."}
      - alertname: OutliveMachineNeedsAPerson
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, reason: WrongMachine}
            exp_annotations:
              summary: The fencer reports WrongMachine, and cannot fix that itself. Run outlive fence status --history.

  - name: the fencer's own faults
    interval: 1m
    input_series:
      - {series: 'outlive_fence_enforcing{pod="1"}', values: 0x10 stale}
      - {series: 'outlive_fence_problems{pod="1"}', values: 0x10 1x20}
      - {series: 'outlive_fence_paused{pod="1"}', values: 1x400}
      - {series: 'outlive_fence_events_total{pod="1", reason="Released"}', values: 0+1x30}
      - {series: 'outlive_fence_events_total{pod="1", reason="WiringWrong"}', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: OutliveFencerDown, eval_time: 9m}
      - {alertname: OutliveFencerHasAProblem, eval_time: 9m}
      - {alertname: OutliveWiringWrong, eval_time: 9m}
      - {alertname: OutliveFencerPaused, eval_time: 5h}
      - alertname: OutliveFencerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of the fencer is up, so no dead node is released."}
      - alertname: OutliveFencerHasAProblem
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The fencer's configuration is missing or refused, or it lacks permissions. Run outlive fence status.
      - alertname: OutliveWiringWrong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A machine ran while its device read Off, or after its watchdog should have reset it. Run outlive fence status.
      - alertname: OutliveFencerPaused
        eval_time: 390m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The fencer has been paused for 6 hours. outlive fence resume ends that.}

  - name: a watchdog that stays unarmed alerts with its reason, and so does a reset
    interval: 1m
    input_series:
      - {series: 'outlive_fence_watchdog_not_armed{pod="1", node="a", reason="watchdog-busy"}', values: 1x20}
      - {series: 'outlive_fence_watchdog_not_armed{pod="1", node="b", reason="watchdog-not-armed-yet"}', values: 1 stale}
      - {series: 'outlive_fence_events_total{pod="1", reason="WouldReset"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: OutliveWatchdogReset, eval_time: 9m}
      - alertname: OutliveWatchdogNotArmed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, reason: watchdog-busy}
            exp_annotations: {summary: The watchdog of a is not armed (watchdog-busy). Run outlive fence status.}
      - alertname: OutliveWatchdogReset
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, reason: WouldReset}
            exp_annotations:
              summary: A node went down while its watchdog ran, or would have been reset. Run outlive fence status.
