//! The certificate's CronJob keeps running when a node dies, and costs no one else a place.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::{APPLY, items};

const CRON_JOB: &str = "/apis/batch/v1/namespaces/outlive-system/cronjobs/outlive-certs";

/// Installs the chart without any Pod, and with a CronJob that waits for [`make_due`].
fn install_idle(lab: &Lab) {
    let values = json!({"replicas": 0, "certificates": {"schedule": "0 0 1 1 *"}});
    lab.helm_stdin(
        "install outlive manifests/chart -n outlive-system --create-namespace -f -",
        &values.to_string(),
    )
    .ok();
    lab.kubectl("delete jobs --all -n outlive-system --cascade=foreground").ok();
}

/// Has the controller find that it missed the first of that month. Each month gives a run of its own.
fn make_due(lab: &Lab, month: u8) {
    let spec = json!({"spec": {"schedule": format!("0 0 1 {month} *")}});
    lab.api().patch(CRON_JOB, &spec).unwrap().text().unwrap();
    let status = json!({"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}});
    lab.api().patch(&format!("{CRON_JOB}/status"), &status).unwrap().text().unwrap();
}

fn runs(lab: &Lab) -> Vec<Value> {
    items(lab, "pods -n outlive-system -l app.kubernetes.io/component=certs")
}

#[test]
fn a_run_on_a_dead_node_does_not_stop_the_next() {
    let lab = Lab::builder().nodes(&["a", "b"]).start();
    install_idle(&lab);
    make_due(&lab, 2);
    let running = |pod: &Value| pod["status"]["phase"] == "Running";
    let stuck = eventually("a run starts", PATIENCE, || runs(&lab).into_iter().find(running));
    let node = stuck["spec"]["nodeName"].as_str().unwrap();
    let job = &stuck["metadata"]["ownerReferences"][0]["name"];

    // What the node's taint and the Job's deadline do, without the wait for either.
    lab.silence(node);
    lab.kubectl(&format!("cordon {node}")).ok();
    let deadline = r#"'{"spec": {"activeDeadlineSeconds": 1}}'"#;
    lab.kubectl(&format!("patch job {} -n outlive-system -p {deadline}", job.as_str().unwrap())).ok();
    eventually("its Pod is stuck", PATIENCE, || {
        runs(&lab).iter().any(|pod| pod["metadata"]["deletionTimestamp"].is_string())
    });

    make_due(&lab, 3);
    eventually("another run starts", PATIENCE, || {
        runs(&lab).iter().any(|pod| running(pod) && pod["metadata"]["ownerReferences"][0]["name"] != *job)
    });
}

#[test]
fn on_a_full_cluster_a_routine_run_waits_and_only_the_install_preempts() {
    let lab = Lab::builder().nodes(&["only"]).start();
    install_idle(&lab);
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "4"}}});
    let filler = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop"}, "spec": {"containers": [container]}});
    lab.apply("default", &filler.to_string()).ok();
    eventually("the node is full", PATIENCE, || lab.get("pod shop")["status"]["phase"] == "Running");

    make_due(&lab, 2);
    let verdict = eventually("the scheduler has tried the run", PATIENCE, || {
        runs(&lab).first()?["status"]["conditions"][0]["message"].as_str().map(str::to_owned)
    });
    assert!(verdict.contains("preemptionPolicy=Never"), "{verdict}");
    assert!(lab.get("pod shop")["metadata"]["deletionTimestamp"].is_null());

    lab.kubectl(&format!("{APPLY} -l app.kubernetes.io/component=certs")).ok();
    eventually("the install's run makes room", PATIENCE, || items(&lab, "pods").is_empty());
}
