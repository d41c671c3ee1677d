//! Reboots nodes behind the monitor's gate, with the real controllers.

use std::thread;
use std::time::Duration;

use outlive_lab::{Lab, Monitor, PATIENCE, eventually, fence_config, has_taint, is_serving};
use serde_json::{Value, json};

use crate::cluster::{OUTLIVE, words};
use crate::monitor::hook::MockHook;
use crate::objects::{WithField, deployment, workload};

const SECOND: Duration = Duration::from_secs(1);
const UNATTENDED: &str = "--drain --delete-emptydir-data --allow-restarts";

/// Waits for the exact samples, because a series that is absent must not pass for 0.
#[track_caller]
fn await_gate(monitor: &Monitor, expected: &[(&str, u8)]) {
    eventually(&format!("the gate is {expected:?}"), PATIENCE, || {
        let metrics = monitor.metrics().0;
        let is_served = |(node, value): &(&str, u8)| {
            metrics.contains(&format!("outlive_reboot_blocked{{node=\"{node}\"}} {value}\n"))
        };
        if expected.iter().all(is_served) { Ok(()) } else { Err(metrics) }
    });
}

fn serving(lab: &Lab, app: &str) -> usize {
    lab.pods().iter().filter(|pod| pod["metadata"]["labels"]["app"] == app && is_serving(pod)).count()
}

fn node(lab: &Lab, name: &str) -> Value {
    lab.api().get(&format!("/api/v1/nodes/{name}")).unwrap().json().unwrap()
}

#[test]
fn the_gate_is_the_exit_status_of_what_if_drain() {
    let lab = &Lab::builder().nodes(&["a", "b", "c"]).start();
    lab.install_monitor("monitor.yaml");
    lab.namespace("plant", &[]);
    let on_a = json!({"kubernetes.io/hostname": "a"});
    lab.apply("plant", &deployment("stick").with("spec/template/spec/nodeSelector", on_a).to_string()).ok();
    eventually("the Pod serves", PATIENCE, || serving(lab, "stick") == 1);
    let monitor = lab.monitor(OUTLIVE, "--interval 1");
    let what_if = |node: &str| lab.run(OUTLIVE, &format!("what-if {node} {UNATTENDED}"), &lab.kubeconfig());
    let both_say = |expected: [(&str, u8); 3]| {
        await_gate(&monitor, &expected);
        for (node, value) in expected {
            let output = what_if(node);
            assert_eq!(output.status, Some(value.into()), "{output}");
        }
    };

    both_say([("a", 1), ("b", 0), ("c", 0)]);
    lab.kubectl("annotate deployment stick -n plant outlive.dev/on-node-loss=accept").ok();
    both_say([("a", 0), ("b", 0), ("c", 0)]);
    lab.kubectl("cordon b").ok();
    both_say([("a", 1), ("b", 0), ("c", 1)]);
    assert!(words(&what_if("c").stdout).contains("not yet: b is cordoned"));
}

#[test]
#[ignore = "slow"]
fn slow_a_silent_node_and_stale_data_close_the_gate() {
    let lab = &Lab::builder().nodes(&["a", "b"]).node_monitor(SECOND, 600 * SECOND).start();
    lab.install_monitor("monitor.yaml");
    let monitor = lab.monitor(OUTLIVE, "--interval 1");
    await_gate(&monitor, &[("a", 0), ("b", 0)]);

    lab.silence("b");
    await_gate(&monitor, &[("a", 1)]);
    let output = lab.run(OUTLIVE, &format!("what-if a {UNATTENDED}"), &lab.kubeconfig()).failed();
    assert!(output.stdout.contains("b has stopped sending heartbeats"), "{output}");
    lab.revive("b");
    await_gate(&monitor, &[("a", 0), ("b", 0)]);

    lab.stop_api_server();
    await_gate(&monitor, &[("a", 1), ("b", 1)]);
}

const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];
/// Each of these apps has a Service, its number of replicas, and the number that it needs to serve.
const REPLICATED: [(&str, usize, usize); 2] = [("front", 2, 1), ("store", 3, 2)];

/// `front` is a Deployment whose Pods keep apart, and `store` a StatefulSet whose PodDisruptionBudget keeps a majority.
fn deploy(lab: &Lab) {
    lab.namespace("plant", &[]);
    let apart = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "front"}}}]);
    let front = deployment("front").with(
        "spec/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution",
        apart,
    );
    for (app, (name, replicas, _)) in [front, workload("StatefulSet", "store")].into_iter().zip(REPLICATED) {
        lab.apply("plant", &app.with("spec/replicas", replicas).to_string()).ok();
        lab.kubectl(&format!("create service clusterip {name} -n plant --tcp 80")).ok();
    }
    lab.kubectl("create pdb store -n plant --selector app=store --min-available 2").ok();
    // These three workloads have one Pod each, and two of them have a disk.
    lab.kubectl("apply -n plant -f tests/lab/demo/outage.yaml").ok();
    await_all_pods(lab);
}

#[track_caller]
fn await_all_pods(lab: &Lab) {
    eventually("every Pod serves", PATIENCE, || {
        ["front", "store", "web", "db", "queue"].map(|app| serving(lab, app)) == [2, 3, 1, 1, 1]
    });
}

#[test]
#[ignore = "slow"]
fn slow_five_nodes_reboot_in_turn_and_nobody_notices() {
    let lab = &Lab::builder().nodes(&NODES).node_monitor(SECOND, 12 * SECOND).start();
    let plugs = NODES.map(|node| lab.plug(node));
    let settings = "mode: enforce\nsuspectAfter: 6\nforceAfter: 10\nreturnAfter: 2";
    lab.install_fencer(&fence_config(settings, &Vec::from_iter(NODES.into_iter().zip(&plugs))));
    lab.install_monitor("monitor.yaml");
    deploy(lab);
    // This process does not die with a simulated node, so it must not claim to run on one.
    let fencer = lab.fencer(OUTLIVE, "");
    let fencer_reports = |gauge: &str, node: &str| fencer.metrics().sum(gauge, &[("node", node)]) == 1.0;
    eventually("the fencer would release any node", PATIENCE, || {
        NODES.iter().all(|node| fencer_reports("outlive_fence_node_releasable", node))
    });
    let hook = MockHook::start();
    let flags = "--interval 1 --grace-period 12 --monitor-period 1 --notify-format json";
    let monitor = lab.monitor(OUTLIVE, &format!("{flags} --notify {}", hook.url));

    let reboot = |number: usize| {
        let (name, plug) = (NODES[number], &plugs[number]);
        let others_wait: Vec<_> =
            NODES.into_iter().filter(|other| *other != name).map(|other| (other, 1)).collect();
        await_gate(&monitor, &[(name, 0)]);
        lab.kubectl(&format!("drain {name} --ignore-daemonsets --delete-emptydir-data --timeout 90s")).ok();
        await_gate(&monitor, &others_wait);
        let old_boot = node(lab, name)["status"]["nodeInfo"]["bootID"].clone();
        plug.set(false);
        eventually("the node is silent, and tainted as unreachable", PATIENCE, || {
            let blocked = monitor.metrics();
            assert!(
                others_wait
                    .iter()
                    .all(|(other, _)| blocked.sum("outlive_reboot_blocked", &[("node", other)]) == 1.0)
            );
            has_taint(&node(lab, name), "node.kubernetes.io/unreachable")
                && fencer_reports("outlive_fence_node_silent", name)
        });
        // The monitor gets a few rounds in which it could raise an alarm.
        thread::sleep(4 * SECOND);
        assert_eq!(monitor.metrics().sum("outlive_node_in_maintenance", &[("node", name)]), 1.0);
        plug.set(true);
        lab.kubectl(&format!("wait node {name} --for condition=Ready --timeout 60s")).ok();
        assert_ne!(node(lab, name)["status"]["nodeInfo"]["bootID"], old_boot);
        await_gate(&monitor, &others_wait);
        lab.kubectl(&format!("uncordon {name}")).ok();
    };
    thread::scope(|scope| {
        let reboots = scope.spawn(|| (0..NODES.len()).for_each(reboot));
        while !reboots.is_finished() {
            for (app, _, needed) in REPLICATED {
                assert!(serving(lab, app) >= needed, "{app} stopped serving");
            }
            for name in NODES {
                assert!(
                    !has_taint(&node(lab, name), "node.kubernetes.io/out-of-service"),
                    "{name} is released"
                );
            }
            thread::sleep(Duration::from_millis(200));
        }
    });

    await_all_pods(lab);
    await_gate(&monitor, &NODES.map(|node| (node, 0)));
    for plug in &plugs {
        assert_eq!(plug.commands(), [false; 0], "the fencer switched a plug");
    }
    assert_eq!(hook.taken(), [""; 0], "a planned reboot is worth no message");
}
