# promtool test rules manifests/reboot-alerts.test.yaml
# kured reads the series ALERTS, so these tests do too.
rule_files: [chart/site-alerts.yaml, chart/fence-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: OutliveRebootBlocked holds kured at once and for 5 minutes after, and tells nobody
    interval: 1m
    input_series:
      - {series: 'outlive_reboot_blocked{pod="1", node="a"}', values: 0x40}
      - {series: 'outlive_reboot_blocked{pod="1", node="b"}', values: 0x9 1x9 0x20}
      - {series: 'outlive_monitor_stale{pod="1"}', values: 0x40}
    alert_rule_test:
      - {alertname: OutliveRebootBlocked, eval_time: 19m}
    promql_expr_test:
      - {expr: &held 'count by (node, alertstate) (ALERTS{alertname="OutliveRebootBlocked"})', eval_time: 9m}
      - {expr: *held, eval_time: 10m, exp_samples: &by-b [{labels: '{node="b", alertstate="pending"}', value: 1}]}
      - {expr: *held, eval_time: 24m, exp_samples: *by-b}
      - {expr: *held, eval_time: 26m}

  - name: OutliveRebootBlocked ignores a stale replica, and holds kured if all are stale or gone
    interval: 1m
    input_series:
      - {series: 'outlive_reboot_blocked{pod="1", node="a"}', values: 1x20 stale}
      - {series: 'outlive_monitor_stale{pod="1"}', values: 1x20 stale}
      - {series: 'outlive_reboot_blocked{pod="2", node="a"}', values: 0x9 1x10 stale}
      - {series: 'outlive_monitor_stale{pod="2"}', values: 0x9 1x10 stale}
    promql_expr_test:
      - {expr: *held, eval_time: 9m}
      - {expr: *held, eval_time: 10m, exp_samples: &blind [{labels: '{alertstate="pending"}', value: 1}]}
      - {expr: *held, eval_time: 40m, exp_samples: *blind}
    alert_rule_test:
      - alertname: OutliveRebootBlocked
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: For a day no monitor has said whether a reboot is safe. Run outlive why.}

  - name: OutliveRebootBlocked names a node that has held all reboots for a day
    interval: 1m
    input_series:
      - {series: 'outlive_reboot_blocked{pod="1", node="a"}', values: 1x1500}
      - {series: 'outlive_reboot_blocked{pod="1", node="b"}', values: 0x1500}
      - {series: 'outlive_monitor_stale{pod="1"}', values: 0x1500}
    alert_rule_test:
      - {alertname: OutliveRebootBlocked, eval_time: 23h}
      - alertname: OutliveRebootBlocked
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: >-
                For a day it has not been safe to reboot a, and kured then reboots no node.
                Run outlive what-if a --drain --delete-emptydir-data --allow-restarts.

  - name: A node in maintenance pages only after 30 minutes, but another node pages as ever
    interval: 1m
    input_series:
      - {series: 'outlive_monitor_stale{pod="1"}', values: 0x90}
      - {series: 'outlive_node_in_maintenance{pod="1", node="a"}', values: 1x90}
      - {series: 'outlive_fence_node_silent{pod="f", node="a"}', values: 0x39 1x50}
      - {series: 'outlive_fence_node_silent{pod="f", node="b"}', values: 0x39 1x9 0x40}
      - {series: 'outlive_outage_workloads{pod="1", node="a", outcome="stranded"}', values: 0x39 1x50}
      - {series: 'outlive_outage_workloads{pod="1", node="b", outcome="stuck"}', values: 0x39 1x9 0x40}
    promql_expr_test:
      - expr: &pages 'count by (node) (ALERTS{alertname=~"OutliveWorkloadsStuck|OutliveNodeNotReleased", alertstate="firing"})'
        eval_time: 45m
        exp_samples: [{labels: '{node="b"}', value: 2}]
      - {expr: *pages, eval_time: 69m}
      - {expr: *pages, eval_time: 75m, exp_samples: &for-a [{labels: '{node="a"}', value: 2}]}

  - name: A stale monitor's word on maintenance holds back no page
    interval: 1m
    input_series:
      - {series: 'outlive_monitor_stale{pod="1"}', values: 1x20}
      - {series: 'outlive_node_in_maintenance{pod="1", node="a"}', values: 1x20}
      - {series: 'outlive_fence_node_silent{pod="f", node="a"}', values: 0x9 1x10}
      - {series: 'outlive_outage_workloads{pod="1", node="a", outcome="stranded"}', values: 0x9 1x10}
    promql_expr_test:
      - {expr: *pages, eval_time: 15m, exp_samples: *for-a}
