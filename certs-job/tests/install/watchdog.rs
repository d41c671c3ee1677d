//! The chart installs the watchdog's agent only where one is asked for, and never removes one that is armed.

use outlive_lab::{Lab, PATIENCE, WATCHDOG_NAMESPACE, eventually};
use serde_json::{Value, json};

use crate::{helm_upgrade, items};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/outlive-fence-watchdog/leases";

fn fence(mut values: Value) -> Value {
    values["enabled"] = true.into();
    json!({"fence": values})
}

fn has_the_agent(lab: &Lab) -> bool {
    !items(lab, &format!("daemonsets -n {WATCHDOG_NAMESPACE}")).is_empty()
}

#[test]
fn nothing_is_privileged_unless_a_watchdog_is_asked_for() {
    let lab = Lab::start();
    let config = |node: Value| json!({"version": 1, "nodes": {"a": node}});
    let plug = json!({"watchdog": false, "power": [{"shelly": {"url": "http://plug.example"}}]});
    for (values, is_asked_for) in [
        (json!({}), false),
        (json!({"config": config(plug)}), false),
        (json!({"config": config(json!({"watchdog": true})), "watchdog": {"enabled": false}}), false),
        (json!({"config": config(json!({"watchdog": true}))}), true),
        (json!({"watchdog": {"enabled": true}}), true),
        (json!({"watchdog": {"device": 1}}), true),
        (json!({"watchdog": {"devices": {"a": 1}}}), true),
    ] {
        let values = fence(values).to_string();
        let output = lab.helm_stdin("template outlive manifests/chart -f -", &values);
        for word in ["privileged", "name: outlive-watchdog"] {
            assert_eq!(output.ok().stdout.contains(word), is_asked_for, "{word} with {values}");
        }
    }
    lab.kubectl("apply -f manifests/fence.yaml").ok();
    assert_eq!(lab.api().get(&format!("/api/v1/namespaces/{WATCHDOG_NAMESPACE}")).unwrap().status, 404);
}

#[test]
fn an_upgrade_keeps_an_agent_in_use_and_refuses_to_remove_an_armed_one() {
    let lab = Lab::start();
    helm_upgrade(&lab, &fence(json!({"watchdog": {"enabled": true}}))).ok();
    let asks_for_none = fence(json!({}));

    let node = json!({"metadata": {"name": "edge", "labels": {"outlive.dev/watchdog": "true"}}});
    lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();
    assert!(helm_upgrade(&lab, &asks_for_none).ok().stdout.contains("It stays installed"));
    assert!(has_the_agent(&lab));

    let lease = json!({"metadata": {"name": "edge", "finalizers": ["edge.watchdog.outlive.dev/armed"]}});
    lab.api().post(LEASES, &lease).unwrap().text().unwrap();
    lab.kubectl("label node edge outlive.dev/watchdog-").ok();
    helm_upgrade(&lab, &asks_for_none).ok();
    for values in [fence(json!({"watchdog": {"enabled": false}})), json!({"fence": {"enabled": false}})] {
        let refusal = helm_upgrade(&lab, &values).failed();
        assert!(refusal.stderr.contains("these nodes are armed: edge."), "{refusal}");
    }
    assert!(has_the_agent(&lab));

    let disarmed = json!({"metadata": {"finalizers": null}});
    lab.api().patch(&format!("{LEASES}/edge"), &disarmed).unwrap().text().unwrap();
    helm_upgrade(&lab, &asks_for_none).ok();
    assert!(!has_the_agent(&lab));
    assert_eq!(lab.get(&format!("namespace {WATCHDOG_NAMESPACE}"))["status"]["phase"], "Terminating");
}

#[test]
fn each_node_that_opts_in_gets_one_agent_with_the_device_of_its_group() {
    let lab = Lab::builder().nodes(&["a", "b", "c", "d"]).start();
    lab.kubectl("label nodes a b c outlive.dev/watchdog=true").ok();
    lab.kubectl("label nodes a d board=pi").ok();
    lab.kubectl("label nodes b board=5").ok();
    for (devices, expected) in [
        (json!({"pi": 1, "5": 0}), ["a --device=1", "b --device=0", "c --device=2"]),
        (json!({"pi": 1, "5": 1}), ["a --device=1", "b --device=1", "c --device=2"]),
    ] {
        helm_upgrade(
            &lab,
            &fence(json!({"watchdog": {"device": 2, "groupLabel": "board", "devices": devices}})),
        )
        .ok();
        eventually("each node has its agent", PATIENCE, || {
            let mut agents = Vec::new();
            for pod in items(&lab, &format!("pods -n {WATCHDOG_NAMESPACE}")) {
                let node = pod["spec"]["nodeName"].as_str().unwrap_or_default();
                agents.push(format!("{node} {}", pod["spec"]["containers"][0]["args"][0].as_str().unwrap()));
            }
            agents.sort();
            if agents == expected { Ok(()) } else { Err(format!("{agents:?}")) }
        });
    }
}
