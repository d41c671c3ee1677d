# This is a Prometheus rule file, and the spec of the chart's PrometheusRule.
groups:
  - name: outlive
    rules:
      # The API server counts a failed call as fail_open, or under failClosed as a rejection; a denial
      # is a rejection with another error_type. A counter first appears at 1, which increase() does
      # not see, so the second half finds the counters that are new on an API server that is not.
      - alert: OutliveWebhookUnreachable
        expr: |
          count by (name) (
            increase({
              __name__=~"apiserver_admission_webhook_(fail_open|rejection)_count",
              name=~".+[.]outlive[.]dev", error_type=~"|calling_webhook_error"
            }[15m]) > 0
            or (
              {
                __name__=~"apiserver_admission_webhook_(fail_open|rejection)_count",
                name=~".+[.]outlive[.]dev", error_type=~"|calling_webhook_error"
              }
              unless {
                __name__=~"apiserver_admission_webhook_(fail_open|rejection)_count",
                name=~".+[.]outlive[.]dev", error_type=~"|calling_webhook_error"
              } offset 15m
            ) and on (job, instance) (up offset 15m == 1)
          )
        labels: {severity: warning}
        annotations:
          summary: The API server could not call {{ $labels.name }} in the last 15 minutes.
          description: Requests went unchecked, or were refused under failClosed. Run outlive status.
      - alert: OutliveDown
        expr: absent(up{job="outlive"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of outlive is up.
          description: Nothing is judged, and new Pods keep the cluster's default tolerations. Run outlive status.
      - alert: OutliveCertificateExpiresSoon
        expr: min by (namespace) (outlive_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A certificate that outlive serves expires within 14 days.
          description: Renewal is overdue. Read the log of the last outlive-certs Job, or cert-manager's Certificate.
      - alert: OutliveCacheStale
        expr: max by (namespace, pod) (outlive_cache_age_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} judges from an old view of the cluster."
          description: A watch has not been current for minutes. Read the Pod's log, and check its permissions.
      - alert: OutlivePolicyInvalid
        expr: max by (namespace) (outlive_policy_errors) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A stored policy of outlive is invalid.
          description: Its last good version applies, or else its namespaces are neither tuned nor denied. Read the webhook's log for the error.
      - alert: OutliveReplicasShareANode
        expr: |
          count by (namespace, node) (outlive_replica_info) > 1
          and on (namespace) count by (namespace) (count by (namespace, node) (outlive_replica_info)) == 1
          and on (namespace) max by (namespace) (outlive_schedulable_nodes) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Every replica of outlive runs on {{ $labels.node }}.
          description: >-
            None answers for a while if that node dies. To spread them, run
            kubectl -n {{ $labels.namespace }} rollout restart deployment/outlive
