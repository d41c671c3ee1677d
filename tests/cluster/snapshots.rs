//! Pins all that the cluster commands print, and their exit status, on `tests/fixtures/site/outage.yaml`.
//!
//! No controller runs, so the outage stands still. After a change that is meant, run the test with
//! `INSTA_UPDATE=always` and read the diff.

use insta::assert_snapshot;
use outlive_lab::{CommandOutput, Lab};
use serde_json::json;

use crate::cluster::{MODE, OUTLIVE};

fn transcript(lab: &Lab, lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        let CommandOutput { status, stdout, stderr, .. } = lab.run(OUTLIVE, line, &lab.kubeconfig());
        text += &format!("$ outlive {line}\n{stdout}");
        if !stderr.is_empty() {
            text += &format!("[stderr]\n{stderr}");
        }
        text += &format!("[exit status {}]\n\n", status.unwrap());
    }
    text.replace(env!("CARGO_PKG_VERSION"), "[version]")
}

pub fn site_in_an_outage() -> Lab {
    let lab = Lab::start();
    lab.namespace("shop", &[(MODE, "enforce")]);
    lab.kubectl("create -n shop -f tests/fixtures/site/outage.yaml").ok();
    // The API server taints each new node, and leaves it to a controller to take that off.
    lab.kubectl("taint nodes --all node.kubernetes.io/not-ready:NoSchedule-").ok();

    // A new Pod's status is dropped, so its label `state` says what it should be.
    let pods = "/api/v1/namespaces/shop/pods";
    for pod in lab.api().list(pods).unwrap() {
        let status = match pod["metadata"]["labels"]["state"].as_str() {
            Some("starting") => continue,
            Some("unschedulable") => json!({"conditions": [{"type": "PodScheduled", "status": "False"}]}),
            _ => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
        };
        let path = format!("{pods}/{}/status", pod["metadata"]["name"].as_str().unwrap());
        lab.api().patch(&path, &json!({"status": status})).unwrap().text().unwrap();
    }
    lab.kubectl("delete pods -n shop -l state=evicted --wait=false").ok();
    lab
}

fn pin_scan(lab: &Lab) {
    for format in ["text", "json", "sarif", "github"] {
        let line = format!("scan -n shop --no-notes --format {format}");
        assert_snapshot!(format!("scan-{format}"), transcript(lab, &[&line]));
    }
    assert_snapshot!("scan-scopes", transcript(lab, &["scan", "scan -A", "scan -n shpo"]));
}

fn pin_why(lab: &Lab) {
    assert_snapshot!("why-text", transcript(lab, &["why", "why --verbose"]));
    assert_snapshot!("why-json", transcript(lab, &["why -o json"]));
    assert_snapshot!(
        "why-node",
        transcript(lab, &["why scrapped", "why spare", "why silnet", "why -n shpo"])
    );
    assert_snapshot!("what-if-live", transcript(lab, &["what-if healthy", "what-if"]));
}

fn pin_release(lab: &Lab) {
    let refusals = [
        "release silent",
        "release silent --powered-off -n shop",
        "release silnet --powered-off",
        "release banana --powered-off",
        "release healthy --powered-off",
        "release sick --powered-off",
        "release unplugged --undo",
    ];
    assert_snapshot!("release-refusals", transcript(lab, &refusals));
    assert_snapshot!("release-dry-run", transcript(lab, &["release silent --powered-off --dry-run"]));
    assert_snapshot!("release-follow", transcript(lab, &["release unplugged --powered-off --timeout 1"]));

    lab.kubectl("delete pods -n shop queue-0 logger --force").ok();
    let undos = [
        "release repaired --undo --dry-run",
        "release repaired --undo",
        "release repaired --undo",
        "release unplugged --undo",
    ];
    assert_snapshot!("release-undo", transcript(lab, &undos));
}

fn pin_status(lab: &Lab) {
    assert_snapshot!("status-not-installed", transcript(lab, &["status", "status -o json"]));
    let _webhook = lab.install(OUTLIVE);
    assert_snapshot!("status", transcript(lab, &["status", "status -n shop -o json"]));
}

#[test]
fn the_cluster_commands_report_on_an_outage() {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\d{4}-\d\d-\d\dT[\d:]+Z", "[time]");
    settings.add_filter(r#"("cacheAgeSeconds": )\d+"#, "$1[seconds]");
    settings.add_filter(r"(Listening for a heartbeat of \S+ for )\d+", "$1[seconds]");
    settings.add_filter(r"\(\d+ (s|min|h)\s+ago\)", "([age] ago)");
    let _filters = settings.bind_to_scope();

    let lab = site_in_an_outage();
    pin_scan(&lab);
    pin_why(&lab);
    pin_release(&lab);
    pin_status(&lab);
}
