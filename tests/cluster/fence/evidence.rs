//! What the fencer makes of a plug's meter and identity, of lost commands, and of its own other replica.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use outlive_lab::{FENCE_NAMESPACE, Lab, PATIENCE, eventually, fence_config, is_serving};
use serde_json::{Value, json};

use super::{FencedSite, LONG, NODES, TIMERS, assert_says};
use crate::cluster::OUTLIVE;

/// Only evidence can make the fencer act while the test runs.
const PATIENT: &str = "suspectAfter: 6\nreturnAfter: 2\nmode: enforce";

#[test]
fn a_dead_supply_is_released_because_of_its_meter_and_no_other_plug_than_the_trusted_one_is_believed() {
    let site = FencedSite::new("");
    let (lab, [a, b, c]) = (&site.lab, &site.plugs);
    lab.configure_fencer(&fence_config(PATIENT, &[("a", a), ("b", b), ("c", c)]));
    site.deploy();
    let mut replica = lab.fencer(OUTLIVE, "");
    eventually("every node is covered", PATIENCE, || site.outlive("fence status").success());

    a.lose_next_commands(1);
    lab.silence("a");
    a.set_watts(0.0);
    eventually("it is released", PATIENCE, || site.is_released("a"));
    a.lose_next_commands(1);
    eventually("the workloads are back", PATIENCE, || site.ready_on(|node| node != "a") == 3);
    a.set_watts(12.0);
    site.await_event("a", "Returned");
    assert_eq!(a.commands(), [false, true]);
    let history = site.outlive("fence status --history");
    assert_says(&history, "and draws no power");
    assert_says(&history, "is released, which frees Pod plant/db");

    a.remove_meter();
    replica.restart();
    eventually("the meter covers it no more", PATIENCE, || {
        let node = &site.status()["nodes"][0];
        node["power"] == "on" && node["afterPowerLoss"]["by"] != "no-draw"
    });

    // The address in the entry of b now leads to the plug of c, which is off while b runs.
    b.swap_addresses(c);
    c.set(false);
    lab.silence("b");
    site.await_status("/nodes/1/waiting/code", "device-changed");
    site.await_status("/nodes/2/waiting/code", "device-changed");
    assert_eq!(site.outlive("fence status").status, Some(1));
    assert!(!site.is_released("b") && b.commands().is_empty() && c.commands().is_empty());

    // It reads Off while its node runs.
    a.set(false);
    lab.revive("a");
    eventually("the Node has the distrust", LONG, || {
        site.node("a")["metadata"]["annotations"]["outlive.dev/distrusted"].is_string()
    });
    a.set(true);
    replica.process.stop();
    lab.kubectl(&format!("delete configmap outlive-fence-state -n {FENCE_NAMESPACE}")).ok();
    replica.restart();
    eventually("the new state has it too", PATIENCE, || {
        let state = lab.kubectl(&format!("get configmap outlive-fence-state -n {FENCE_NAMESPACE} -o json"));
        state.stdout.contains("distrusted")
    });
    site.await_status("/nodes/0/notFenceable/code", "distrusted");
}

#[test]
fn neither_replica_releases_a_node_on_whose_wiring_they_differ() {
    let site = FencedSite::new("mode: enforce");
    let (lab, [a, b, _]) = (&site.lab, &site.plugs);
    site.deploy();
    let other = lab.fence_config_path().with_extension("other");
    std::fs::write(&other, fence_config(&format!("{TIMERS}\nmode: enforce"), &[("a", b)])).unwrap();
    let _first = lab.fencer(OUTLIVE, "");
    let mut second = lab.fencer_with_config(OUTLIVE, &other, "");
    eventually("both know of it", PATIENCE, || {
        let reports = lab.get(&format!("configmap outlive-fence-replicas -n {FENCE_NAMESPACE}"));
        let mut reports = reports["data"].as_object().unwrap().values();
        reports.len() == 2 && reports.all(|report| report.as_str().unwrap().contains("wirings-differ"))
    });
    assert_eq!(site.outlive("fence status").status, Some(1));

    a.set(false);
    site.await_status("/nodes/0/waiting/code", "wirings-differ");
    assert!(!site.is_released("a"));
    second.process.stop();
    eventually("the one that is left releases it", LONG, || site.is_released("a"));
}

/// This fence agent is as slow as an old BMC. The machine is off while the file beside it exists.
const SLOW_AGENT: &str = "#!/bin/sh
sleep 7
if [ -e \"$0.off\" ]; then echo 'Status: OFF'; exit 2; fi
";

#[test]
fn a_device_that_takes_longer_than_a_reading_stays_fresh_is_proof_all_the_same() {
    let site = FencedSite::new("");
    let agent = site.lab.fence_config_path().with_extension("agent");
    std::fs::write(&agent, SLOW_AGENT).unwrap();
    std::fs::set_permissions(&agent, Permissions::from_mode(0o755)).unwrap();
    let entry =
        format!("verified: true, neverPaused: true, power: [command: {{agent: '{}'}}]", agent.display());
    site.lab.configure_fencer(&format!("version: 1\n{PATIENT}\nnodes: {{a: {{{entry}}}}}"));
    site.deploy();
    let _replica = site.lab.fencer(OUTLIVE, "");
    site.await_status("/nodes/0/fenceable", true);

    site.lab.silence("a");
    std::fs::write(agent.with_extension("agent.off"), "").unwrap();
    eventually("the workloads are back", LONG, || site.ready_on(|node| node != "a") == 3);
    assert!(site.is_released("a"));
}

/// A StatefulSet's Pod with data in a hostPath, which Kubernetes evicts 5 s after it has marked the node.
const HASTY_DATABASE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: local}
spec:
  selector: {matchLabels: {app: local}}
  template:
    metadata: {labels: {app: local}}
    spec:
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
      containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, hostPath: {path: /srv/db}}]
";

#[test]
#[ignore = "takes two minutes, at Kubernetes' default timers"]
fn slow_a_pod_with_data_that_kubernetes_would_evict_before_the_power_off_does_not_hold_the_others() {
    let site = FencedSite::new("");
    let plugs = Vec::from_iter(NODES.into_iter().zip(&site.plugs));
    site.lab.configure_fencer(&fence_config("mode: enforce\nforceAfter: 80", &plugs));
    site.deploy();
    site.lab.steer_to("a", || {
        site.lab.apply("plant", HASTY_DATABASE).ok();
        site.lab.kubectl("apply -n plant -f tests/lab/demo/sensor.yaml").ok();
        eventually("they run", PATIENCE, || site.ready_on(|node| node == "a") == 5);
    });
    let _replica = site.lab.fencer(OUTLIVE, "");
    eventually("every node is covered", PATIENCE, || site.outlive("fence status").success());
    site.lab.silence("a");
    eventually("Kubernetes has marked it", LONG, || {
        site.node("a")["status"]["conditions"][0]["status"] == "Unknown"
    });
    let why: Value = serde_json::from_str(&site.outlive("why -o json").stdout).unwrap();
    let queue = why["workloads"].as_array().unwrap().iter().find(|row| row["name"] == "queue").unwrap();
    assert_eq!(queue["outcome"], "recovers", "why counts on the fencer");
    eventually("the others are back", LONG, || site.ready_on(|node| node != "a") == 3);
    for name in ["local-0", "sensor"] {
        let pod = site.lab.get(&format!("pod {name} -n plant"));
        assert!(pod["spec"]["nodeName"] == "a" && pod["metadata"]["deletionTimestamp"].is_null(), "{pod}");
    }
}

/// Renews a Lease as an elected leader does, whose Pod keeps running without the kubelet.
fn renew_a_lease(lab: &Lab, node: &str) {
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "leader"},
        "spec": {"holderIdentity": format!("{node}_1"), "renewTime": format!("{:.6}", jiff::Timestamp::now())},
    });
    lab.apply("plant", &lease.to_string()).ok();
}

#[test]
#[ignore = "takes ten minutes, at the default timers"]
fn slow_a_reboot_a_mains_blip_and_a_restart_switch_nothing_and_a_hang_is_fenced_before_the_eviction() {
    let site = FencedSite::new("");
    let (lab, [a, ..]) = (&site.lab, &site.plugs);
    lab.configure_fencer(&fence_config("mode: enforce", &Vec::from_iter(NODES.into_iter().zip(&site.plugs))));
    site.deploy();
    let _replicas = [(); 2].map(|()| lab.fencer(OUTLIVE, ""));
    let be_away = |seconds: u64, meanwhile: &dyn Fn(Duration)| {
        eventually("every node is covered", PATIENCE, || site.outlive("fence status").success());
        lab.silence("a");
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(seconds) {
            meanwhile(start.elapsed());
            std::thread::sleep(Duration::from_secs(2));
        }
        lab.revive("a");
        eventually("its Pods serve again", PATIENCE, || site.ready_on(|node| node == "a") == 3);
        assert!(a.commands().is_empty() && !site.event_reasons("a").contains(&"Released".into()));
    };
    be_away(100, &|_| {});
    be_away(70, &|elapsed| {
        if elapsed < Duration::from_secs(1) {
            a.restart();
        }
        // The machine waits before it boots.
        a.set_watts(if elapsed < Duration::from_secs(30) { 0.0 } else { 12.0 });
    });
    be_away(75, &|_| renew_a_lease(lab, "a"));

    eventually("every node is covered", PATIENCE, || site.outlive("fence status").success());
    lab.silence("a");
    // Kubernetes evicts 50 s and 300 s after the last heartbeat.
    eventually("the workloads are back", Duration::from_secs(350), || {
        std::thread::sleep(Duration::from_secs(1));
        lab.pods().iter().filter(|pod| is_serving(pod) && pod["spec"]["nodeName"] != "a").count() == 3
    });
    site.await_event("a", "Returned");
    assert_eq!(a.commands(), [false, true]);
}
