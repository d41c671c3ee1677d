//! Tests `outlive monitor` with the real controllers, and with the permissions that its manifests grant.

mod browser;
mod changed_secret;
pub(crate) mod drill;
pub mod hook;
mod no_alarm_is_lost;
mod one_voice;
mod receivers;
mod verdict;
mod whole_site;

use std::collections::BTreeSet;
use std::time::Duration;

use hook::MockHook;
use outlive_lab::{Lab, Monitor, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{MODE, OUTLIVE};
use crate::objects::{UNREACHABLE, WithField, deployment, seconds, toleration, workload};
use crate::tune::pod_of;

const FLAGS: &str = "--interval 1 --grace-period 8 --monitor-period 1";

#[track_caller]
fn await_metric(monitor: &Monitor, name: &str, labels: &[(&str, &str)], value: f64) {
    eventually(&format!("{name} {labels:?} is {value}"), PATIENCE, || {
        let metrics = monitor.metrics();
        if metrics.sum(name, labels) == value { Ok(()) } else { Err(metrics.0 + &monitor.process.logs()) }
    });
}

/// A metric shows only while it has a series, so a test has to collect the names at several moments.
fn served_metrics(monitor: &Monitor) -> BTreeSet<String> {
    let text = monitor.metrics().0;
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    samples.filter_map(|line| line.split(['{', ' ']).next()).map(String::from).collect()
}

fn metrics_in_the_dashboard_and_the_alerts() -> BTreeSet<String> {
    let files = [
        include_str!("../../../manifests/chart/dashboard.json"),
        include_str!("../../../manifests/chart/site-alerts.yaml"),
    ];
    let is_a_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let words = files.iter().flat_map(|file| file.split(is_a_separator));
    words.filter(|word| word.starts_with("outlive_")).map(String::from).collect()
}

/// Returns one key of the record in that namespace, or null if the key is absent or is not JSON.
fn stored(lab: &Lab, namespace: &str, key: &str) -> Value {
    let reply = lab.api().get(&format!("/api/v1/namespaces/{namespace}/configmaps/outlive-outages")).unwrap();
    let map = reply.json().unwrap_or_default();
    serde_json::from_str(map["data"][key].as_str().unwrap_or_default()).unwrap_or_default()
}

fn outages(lab: &Lab) -> Value {
    stored(lab, NAMESPACE, "outages.json")
}

#[test]
fn two_replicas_post_an_outage_once_and_record_it_beside_its_forecast() {
    let second = Duration::from_secs(1);
    let lab = &Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start();
    lab.install_monitor("monitor.yaml");
    lab.namespace("shop", &[(MODE, "enforce")]);
    let quick = |app: Value| app.with("spec/template/spec/tolerations", json!([toleration(UNREACHABLE, 5)]));
    lab.steer_to("a", || {
        lab.apply("shop", &quick(deployment("web")).with("spec/replicas", 2).to_string()).ok();
        lab.apply("shop", &quick(workload("StatefulSet", "db")).to_string()).ok();
        lab.apply(
            "kube-system",
            &quick(deployment("dns")).with("spec/template/metadata/labels/k8s-app", "kube-dns").to_string(),
        )
        .ok();
        eventually("all run", PATIENCE, || {
            lab.pods().iter().filter(|pod| outlive_lab::is_serving(pod)).count() == 4
        });
    });
    let hook = MockHook::start();
    let start = || lab.monitor(OUTLIVE, &format!("{FLAGS} --notify {}", hook.url));
    let [mut first, other] = [start(), start()];
    await_metric(&first, "outlive_node_loss_workloads", &[("node", "a"), ("outcome", "stuck")], 1.0);
    await_metric(&first, "outlive_node_loss_platform", &[("node", "a"), ("role", "dns")], 1.0);
    await_metric(&first, "outlive_piled_up_workloads", &[("node", "a")], 1.0);
    await_metric(&first, "outlive_untuned_pods", &[], 3.0);
    await_metric(&first, "outlive_scan_findings", &[("rule", "statefulset-stuck")], 1.0);
    await_metric(&first, "outlive_monitor_unread_kinds", &[], 0.0);
    let mut served = served_metrics(&first);
    assert!(first.page().contains("needs a person") && !first.page().contains("id=\"outage\""));

    lab.silence("a");
    await_metric(&first, "outlive_outage_workloads", &[("node", "a"), ("outcome", "stuck")], 1.0);
    served.extend(served_metrics(&first));
    hook.await_message("a needs a person");
    eventually("the message is recorded as taken", PATIENCE, || {
        stored(lab, NAMESPACE, "messages.json")["waiting"] == json!([])
    });
    first.process.stop();
    drop(other);
    let restarted = start();
    assert!(
        restarted.page().contains("Now: a down")
            && restarted.page().contains("outlive release a --powered-off")
    );
    let page = restarted.page();
    assert!(page.contains("if another node dies") && !page.contains("Which plug may I pull?"), "{page}");
    lab.run(OUTLIVE, "release a --powered-off", &lab.kubeconfig()).ok();
    eventually("the outage is over", PATIENCE, || outages(lab)["outages"][0]["ended"].is_string());
    lab.revive("a");
    await_metric(&restarted, "outlive_node_out_of_service", &[("node", "a")], 1.0);
    served.extend(served_metrics(&restarted));
    lab.kubectl("drain a --ignore-daemonsets").ok();
    await_metric(&restarted, "outlive_node_in_maintenance", &[("node", "a")], 1.0);
    served.extend(served_metrics(&restarted));
    let used = metrics_in_the_dashboard_and_the_alerts();
    assert!(
        !used.is_empty() && used.is_subset(&served),
        "the chart uses {used:#?}, and the monitor served {served:#?}"
    );

    hook.await_message("The outage of a is over");
    let posted = hook.taken();
    let [call, end] = &posted[..] else { panic!("{posted:#?}") };
    assert!(call.starts_with("a needs a person for shop/db"), "{call}");
    for part in ["a is down since", "DNS", "outlive release a --powered-off"] {
        assert!(call.contains(part), "{part} is not in: {call}");
    }
    assert!(end.contains("3 workloads came back") && end.contains("still down"), "{end}");
    let stored = outages(lab);
    assert_eq!((&stored["version"], stored["outages"].as_array().unwrap().len()), (&json!(1), 1));
    let [db, dns, _web] = &stored["outages"][0]["workloads"].as_array().unwrap()[..] else {
        panic!("{stored}")
    };
    assert_eq!((&db["forecast"], &dns["forecastSeconds"]), (&json!("stuck"), &json!(14)), "{stored}");
    assert!(dns["end"]["backAfter"].as_i64().is_some_and(|seconds| (10..30).contains(&seconds)), "{stored}");
    assert!(restarted.page().contains("back at 14 s"));
    assert_eq!(seconds(&pod_of(lab, "web"))[0], 300, "without --tune the monitor changes no Pod");

    lab.stop_api_server();
    await_metric(&restarted, "outlive_monitor_stale", &[], 1.0);
    assert!(restarted.page().contains("<b>Stale.</b>"));
    assert!(
        !restarted
            .metrics()
            .0
            .lines()
            .any(|line| line.starts_with("outlive_node_loss") && line.ends_with(" 0"))
    );
    hook.await_message("outlive has not heard from the API server");
    lab.restart_api_server();
    await_metric(&restarted, "outlive_monitor_stale", &[], 0.0);
}

#[test]
fn the_monitor_may_patch_only_with_tune_and_then_only_the_two_tolerations_in_enforced_namespaces() {
    let lab = &Lab::builder().nodes(&["a", "b"]).start();
    lab.install_monitor("monitor.yaml");
    lab.kubectl(&format!("label namespace kube-system {MODE}=enforce")).ok();
    let other = json!({"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9});
    let dns = deployment("dns")
        .with("spec/template/spec/tolerations", json!([other]))
        .with("spec/template/metadata/annotations", json!({"a": "b"}));
    lab.apply("kube-system", &dns.to_string()).ok();
    lab.apply("default", &deployment("free").to_string()).ok();
    let kubeconfig = lab.kubeconfig_for(NAMESPACE, "outlive-monitor");
    let patch = |app: &str, path: &str, value: Value| {
        let metadata = &pod_of(lab, app)["metadata"];
        let change = json!([{"op": "add", "path": path, "value": value}]);
        let args = format!(
            "patch pod {} -n {} --dry-run=server --type json -p '{change}'",
            metadata["name"].as_str().unwrap(),
            metadata["namespace"].as_str().unwrap()
        );
        lab.run(lab.programs().join("kubectl"), &args, &kubeconfig)
    };
    let tune_dns = || patch("dns", "/spec/tolerations/1/tolerationSeconds", json!(30));
    assert!(tune_dns().failed().stderr.contains("cannot get resource"));

    lab.install_monitor("monitor-tune.yaml");
    let is_refused = |app, path, value| patch(app, path, value).stderr.contains("the monitor ");
    eventually("the policy applies", PATIENCE, || {
        is_refused("free", "/spec/tolerations/0/tolerationSeconds", json!(30))
    });
    tune_dns().ok();
    for (path, value) in [
        ("/spec/containers/0/image", json!("other:1")),
        ("/spec/activeDeadlineSeconds", json!(1)),
        ("/metadata/labels/new", json!("label")),
        ("/metadata/annotations/a", json!("c")),
        ("/metadata/annotations", json!({})),
        ("/metadata/finalizers", json!(["a.example/b"])),
        ("/spec/tolerations/0/tolerationSeconds", json!(1)),
        ("/spec/tolerations/1/tolerationSeconds", Value::Null),
        ("/spec/tolerations/-", json!({"operator": "Exists"})),
    ] {
        assert!(is_refused("dns", path, value), "{path}");
    }

    let monitor = lab.monitor(OUTLIVE, "--interval 1 --tune");
    await_metric(&monitor, "outlive_tuned_pods_total", &[("result", "ok")], 1.0);
    lab.kubectl("delete pod -n kube-system -l app=dns").ok();
    await_metric(&monitor, "outlive_tuned_pods_total", &[("result", "ok")], 2.0);
    assert_eq!([seconds(&pod_of(lab, "dns")), seconds(&pod_of(lab, "free"))], [[30; 2], [300; 2]]);
    await_metric(&monitor, "outlive_untuned_pods", &[], 0.0);
}
