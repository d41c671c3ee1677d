//! The chart's `failClosed`, against a dead webhook.

use outlive_lab::{Lab, Metrics, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::registrations::{calls, owned_by, pod};

const CHART: &str = "outlive manifests/chart -n outlive-system --set failClosed=true";

/// Whether a bare Pod in `shop` is refused because the webhook cannot be called.
pub fn refuses_bare_pods(lab: &Lab) -> bool {
    let output = lab.kubectl("run sensor -n shop --image app:1 --dry-run=server");
    !output.success() && output.stderr.contains(r#"failed calling webhook "bare-pods.outlive.dev""#)
}

fn failing_closed() -> Lab {
    let lab = Lab::start();
    lab.helm(&format!("install {CHART} --create-namespace")).ok();
    lab.namespace("shop", &[("outlive.dev/mode", "enforce")]);
    eventually("bare Pods are refused", PATIENCE, || refuses_bare_pods(&lab));
    lab
}

#[test]
fn failing_closed_refuses_only_enforced_bare_pods_and_a_pod_costs_one_validating_call() {
    let lab = failing_closed();
    let shop = |object: Value| calls(&lab, "-n shop", object);

    assert_eq!(shop(pod(owned_by("apps/v1", "ReplicaSet", Some(true)))), ["mutation pods"]);
    for policy in ["Never", "OnFailure"] {
        let mut once = pod(json!({}));
        once["spec"]["restartPolicy"] = json!(policy);
        assert_eq!(shop(once), ["mutation pods", "validating pods"]);
    }
    let mut mirror = pod(json!({"annotations": {"kubernetes.io/config.mirror": "1"}}));
    mirror["spec"]["nodeName"] = json!("a");
    assert_eq!(shop(mirror), ["mutation pods", "validating pods"]);

    for mode in ["audit", "warn", "misspelt"] {
        lab.namespace(mode, &[("outlive.dev/mode", mode)]);
        let called = calls(&lab, &format!("-n {mode}"), pod(json!({})));
        assert_eq!(called, ["mutation pods", "validating unenforced-bare-pods"], "{mode}");
    }

    let failed_open = |name| {
        let labels = [("name", name), ("type", "validating")];
        api_server_metrics(&lab).sum("apiserver_admission_webhook_fail_open_count", &labels)
    };
    let others = || ["pods.outlive.dev", "unenforced-bare-pods.outlive.dev"].map(failed_open);
    assert!(refuses_bare_pods(&lab));
    assert_eq!(others(), [3.0, 3.0], "a refused Pod went to a second webhook");

    lab.helm(&format!("upgrade {CHART} --set audit=true")).ok();
    eventually("global audit lifts it", PATIENCE, || !refuses_bare_pods(&lab));
    assert_eq!(shop(pod(json!({}))), ["mutation pods", "validating pods"]);
}

#[test]
fn the_api_server_counts_failed_calls_under_the_names_that_the_alert_reads() {
    let lab = failing_closed();
    let metrics = api_server_metrics(&lab);
    let open = [("name", "pods.outlive.dev")];
    assert!(metrics.sum("apiserver_admission_webhook_fail_open_count", &open) > 0.0);
    let closed = [("name", "bare-pods.outlive.dev"), ("error_type", "calling_webhook_error")];
    assert!(metrics.sum("apiserver_admission_webhook_rejection_count", &closed) > 0.0);
}

fn api_server_metrics(lab: &Lab) -> Metrics {
    Metrics(lab.api().get("/metrics").unwrap().text().unwrap())
}
