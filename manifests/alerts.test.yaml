# promtool test rules manifests/alerts.test.yaml
rule_files: [chart/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a failed call alerts, be it the first or a later one, and the alert ends
    interval: 1m
    input_series:
      - {series: 'up{job="apiserver", instance="a"}', values: 1x90}
      - series: apiserver_admission_webhook_fail_open_count{job="apiserver", instance="a", name="pods.outlive.dev", type="admit"}
        values: _x20 1x30 2x40
    alert_rule_test:
      - {alertname: OutliveWebhookUnreachable, eval_time: 19m}
      - alertname: OutliveWebhookUnreachable
        eval_time: 22m
        exp_alerts: &pods
          - exp_labels: {severity: warning, name: pods.outlive.dev}
            exp_annotations:
              summary: The API server could not call pods.outlive.dev in the last 15 minutes.
              description: Requests went unchecked, or were refused under failClosed. Run outlive status.
      - {alertname: OutliveWebhookUnreachable, eval_time: 45m}
      - {alertname: OutliveWebhookUnreachable, eval_time: 55m, exp_alerts: *pods}
      - {alertname: OutliveWebhookUnreachable, eval_time: 80m}

  - name: failing closed alerts; denials, other webhooks and failures older than Prometheus do not
    interval: 1m
    input_series:
      - {series: 'up{job="apiserver", instance="a"}', values: 1x30}
      - series: apiserver_admission_webhook_rejection_count{job="apiserver", instance="a", name="bare-pods.outlive.dev", error_type="calling_webhook_error"}
        values: 7x10 8+1x20
      - series: apiserver_admission_webhook_rejection_count{job="apiserver", instance="a", name="pods.outlive.dev", error_type="no_error"}
        values: 0+1x30
      - series: apiserver_admission_webhook_fail_open_count{job="apiserver", instance="a", name="pods.example.com"}
        values: 0+1x30
    alert_rule_test:
      - {alertname: OutliveWebhookUnreachable, eval_time: 8m}
      - alertname: OutliveWebhookUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, name: bare-pods.outlive.dev}
            exp_annotations:
              summary: The API server could not call bare-pods.outlive.dev in the last 15 minutes.
              description: Requests went unchecked, or were refused under failClosed. Run outlive status.

  - name: one replica is enough, and none alerts whether its target fails or is gone
    interval: 1m
    input_series:
      - {series: 'up{job="outlive", pod="a"}', values: 0x20 stale}
      - {series: 'up{job="outlive", pod="b"}', values: 1x10 0x9 stale}
    alert_rule_test:
      - {alertname: OutliveDown, eval_time: 10m}
      - {alertname: OutliveDown, eval_time: 13m}
      - alertname: OutliveDown
        eval_time: 18m
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of outlive is up.
              description: Nothing is judged, and new Pods keep the cluster's default tolerations. Run outlive status.
      - {alertname: OutliveDown, eval_time: 40m, exp_alerts: *down}

  - name: the replica with the oldest certificate decides, and an unknown expiry does not
    interval: 1m
    input_series:
      # 14 days and 30 minutes, a year, and unknown.
      - {series: 'outlive_certificate_expiry_timestamp_seconds{namespace="n", pod="a"}', values: 1211400x60}
      - {series: 'outlive_certificate_expiry_timestamp_seconds{namespace="n", pod="b"}', values: 31536000x60}
      - {series: 'outlive_certificate_expiry_timestamp_seconds{namespace="n", pod="c"}', values: 0x60}
    alert_rule_test:
      - {alertname: OutliveCertificateExpiresSoon, eval_time: 29m}
      - alertname: OutliveCertificateExpiresSoon
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n"}
            exp_annotations:
              summary: A certificate that outlive serves expires within 14 days.
              description: Renewal is overdue. Read the log of the last outlive-certs Job, or cert-manager's Certificate.

  - name: a watch that stays silent alerts, and a short gap does not
    interval: 1m
    input_series:
      - {series: 'outlive_cache_age_seconds{namespace="n", pod="a", resource="nodes"}', values: 0+60x20}
      - {series: 'outlive_cache_age_seconds{namespace="n", pod="a", resource="namespaces"}', values: 24x20}
      - {series: 'outlive_cache_age_seconds{namespace="n", pod="b", resource="nodes"}', values: 24x5 60+60x4 24x10}
    alert_rule_test:
      - alertname: OutliveCacheStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: a}
            exp_annotations:
              summary: a judges from an old view of the cluster.
              description: A watch has not been current for minutes. Read the Pod's log, and check its permissions.

  - name: an invalid policy alerts once for all replicas
    interval: 1m
    input_series:
      - {series: 'outlive_policy_errors{namespace="n", pod="a"}', values: 0x10 1x10}
      - {series: 'outlive_policy_errors{namespace="n", pod="b"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: OutlivePolicyInvalid, eval_time: 10m}
      - alertname: OutlivePolicyInvalid
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n"}
            exp_annotations:
              summary: A stored policy of outlive is invalid.
              description: Its last good version applies, or else its namespaces are neither tuned nor denied. Read the webhook's log for the error.

  - name: replicas on one node alert once another node could take one
    interval: 1m
    input_series:
      - {series: 'outlive_replica_info{namespace="n", pod="a", node="edge-2"}', values: 1x60}
      - {series: 'outlive_replica_info{namespace="n", pod="b", node="edge-2"}', values: 1x60}
      - {series: 'outlive_schedulable_nodes{namespace="n", pod="a"}', values: 1x30 2x30}
      - {series: 'outlive_replica_info{namespace="spread", pod="a", node="edge-1"}', values: 1x60}
      - {series: 'outlive_replica_info{namespace="spread", pod="b", node="edge-2"}', values: 1x60}
      - {series: 'outlive_replica_info{namespace="spread", pod="c", node="edge-2"}', values: 1x60}
      - {series: 'outlive_schedulable_nodes{namespace="spread", pod="a"}', values: 2x60}
    alert_rule_test:
      - {alertname: OutliveReplicasShareANode, eval_time: 30m}
      - alertname: OutliveReplicasShareANode
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", node: edge-2}
            exp_annotations:
              summary: Every replica of outlive runs on edge-2.
              description: >-
                None answers for a while if that node dies. To spread them, run
                kubectl -n n rollout restart deployment/outlive
