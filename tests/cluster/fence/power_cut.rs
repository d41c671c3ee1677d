//! After a power cut, the workloads come back without a person, at the time that the forecast gives.

use std::time::Instant;

use outlive_lab::{PATIENCE, eventually};
use serde_json::{Value, json};

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;

/// It tolerates every taint, so only the fencer's mark takes it out of its Service.
const WILDCARD: &str = "
{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {selector: {app: edge}, ports: [{port: 80}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: edge, labels: {app: edge}}
spec: {nodeName: a, tolerations: [{operator: Exists}], containers: [{name: app, image: app}]}
";

/// The forecast is 9 ±2 s after the last heartbeat, which came up to a second before the cut.
const EARLIEST: f64 = 6.0;
/// Attaching a disk and starting a Pod come on top of the forecast.
const LATEST: f64 = 11.0 + 5.0;

fn wildcard_is_served(site: &FencedSite) -> Value {
    let slices = site.lab.get("endpointslices -n plant -l kubernetes.io/service-name=edge");
    slices["items"][0]["endpoints"][0]["conditions"]["ready"].clone()
}

fn forecast(site: &FencedSite, flags: &str) -> Vec<(String, Value, Value)> {
    let json: Value =
        serde_json::from_str(&site.outlive(&format!("what-if a -o json {flags}")).stdout).unwrap();
    let row =
        |row: &Value| (row["name"].as_str().unwrap().into(), row["outcome"].clone(), row["seconds"].clone());
    let mut rows: Vec<_> =
        json["workloads"].as_array().unwrap().iter().filter(|row| row["name"] != "edge").map(row).collect();
    rows.sort_by(|a: &(String, _, _), b| a.0.cmp(&b.0));
    rows
}

fn recovers(stateful: i64, stateless: i64) -> Vec<(String, Value, Value)> {
    let rows = [("db", stateful), ("queue", stateful), ("web", stateless)];
    rows.map(|(name, seconds)| (name.into(), json!("recovers"), json!(seconds))).into()
}

#[test]
fn workloads_come_back_unattended_when_the_forecast_says() {
    let site = FencedSite::new("mode: enforce");
    let lab = &site.lab;
    let _webhook = lab.install(OUTLIVE);
    lab.kubectl("scale -n outlive-system deployment/outlive --replicas 0").ok();
    lab.kubectl("delete jobs,cronjobs,pods --all -n outlive-system").ok();
    site.deploy();
    lab.apply("plant", WILDCARD).ok();
    let address = json!({"status": {"podIP": "10.244.0.9", "podIPs": [{"ip": "10.244.0.9"}]}});
    lab.api().patch("/api/v1/namespaces/plant/pods/edge/status", &address).unwrap().text().unwrap();
    eventually("the Service has its Pod", PATIENCE, || wildcard_is_served(&site) == true);

    lab.namespace("shop", &[("outlive.dev/mode", "warn")]);
    let is_warned = || {
        let applied = lab.kubectl("apply -n shop -f tests/cases/statefulset.yaml --dry-run=server");
        applied.ok().stderr.contains("statefulset-stuck")
    };
    let scan = || site.outlive("scan -n plant --no-notes").stdout;
    eventually("the webhook warns", PATIENCE, is_warned);
    assert!(scan().contains("statefulset-stuck") && scan().contains("rwo-recreate"));
    assert_eq!(forecast(&site, "")[0].1, "stuck");
    assert_eq!(forecast(&site, "--release-after 400"), recovers(410, 355));

    let replicas = ["a", "b"].map(|node| lab.fencer(OUTLIVE, &format!("--node-name {node}")));
    eventually("every node can be fenced", PATIENCE, || site.outlive("fence status").success());
    assert_eq!(forecast(&site, ""), recovers(9, 7));
    assert_says(&site.outlive("what-if a b"), "it would not release a");
    assert!(!scan().contains("statefulset-stuck") && !scan().contains("rwo-recreate"), "{}", scan());
    eventually("the webhook warns no more", PATIENCE, || !is_warned());

    let [mut on_the_victim, survivor] = replicas;
    site.plugs[0].set(false);
    on_the_victim.process.stop();
    let cut = Instant::now();
    eventually("the wildcard Pod leaves its Service", PATIENCE, || wildcard_is_served(&site) == false);
    let ready = &site.node("a")["status"]["conditions"][0];
    assert!(
        ready["status"] == "Unknown" && ready["message"].as_str().unwrap().contains("outlive fence"),
        "{ready}"
    );
    let why = site.outlive("why");
    assert!(!why.stdout.contains("stuck") && !why.stdout.contains("toleration 300 s"), "{why}");
    eventually("the workloads are back", PATIENCE, || site.ready_on(|node| node != "a") == 3);
    let back = cut.elapsed().as_secs_f64();
    assert!(
        (EARLIEST..=LATEST).contains(&back),
        "back {back:.1} s after the cut. {:?}",
        lab.overload_warning()
    );
    eventually("it has seen them all", PATIENCE, || {
        site.status()["history"].to_string().contains("All workloads are back")
    });
    site.await_status("/nodes/0/waiting/code", "still-down");
    assert_says(&site.outlive("why"), "fencer: a is released: the fencer removes its taint after it reboots");
    assert_says(&site.outlive("status"), "fencer: a is released");
    assert_eq!(site.plugs[0].commands(), [false; 0], "it had not switched it off");

    site.plugs[0].set(true);
    site.await_event("a", "Returned");
    assert!(!site.is_released("a"));
    let mut reasons = site.event_reasons("a");
    reasons.dedup();
    assert_eq!(reasons, ["Released", "WorkloadsBack", "Returned"]);
    assert_says(&lab.kubectl("describe node a"), "outlive-fence It was silent and read Off, and is released");
    assert_eq!(survivor.metrics().sum("outlive_fence_events_total", &[("reason", "Released")]), 1.0);
}
