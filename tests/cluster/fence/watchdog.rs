//! No test here may open a watchdog. So the real agent gets a device that does not exist, and the test plays the
//! agents that are armed. `tests/machines` has real ones.
//!
//! A machine allows one agent for each node name, whatever its cluster. Tests run side by side, so no two of them may
//! start a real agent for the same name.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use outlive_lab::{PATIENCE, Signal, WATCHDOG_NAMESPACE, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{FencedSite, TIMERS, assert_says};
use crate::cluster::OUTLIVE;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/outlive-fence-watchdog/leases";

fn configure(site: &FencedSite, settings: &str) {
    site.lab.install_watchdog();
    configure_without_the_agent(site, settings);
}

fn configure_without_the_agent(site: &FencedSite, settings: &str) {
    let node = "{watchdog: true, verified: true, neverPaused: true}";
    site.lab.configure_fencer(&format!("version: 1\n{TIMERS}\n{settings}\nnodes: {{a: {node}, b: {node}}}"));
}

fn annotation(site: &FencedSite, node: &str, name: &str) -> String {
    let lease = site.lab.api().get(&format!("{LEASES}/{node}")).unwrap().json().unwrap();
    lease["metadata"]["annotations"][format!("outlive.dev/watchdog-{name}")]
        .as_str()
        .unwrap_or_default()
        .into()
}

#[test]
fn the_fencer_says_when_a_node_names_a_watchdog_and_the_agent_is_not_installed() {
    let site = FencedSite::new("");
    configure_without_the_agent(&site, "mode: enforce\nacceptResetOnApiOutage: true");
    let replica = site.lab.fencer(OUTLIVE, "");
    site.await_status("/nodes/0/watchdog/notArmed/code", "watchdog-no-agent");
    let status = site.outlive("fence status").failed();
    assert_says(
        &status,
        "the namespace outlive-fence-watchdog does not exist. Apply manifests/watchdog.yaml",
    );
    let logs = replica.process.logs();
    assert!(!logs.contains("ERROR"), "{logs}");
}

#[test]
fn an_agent_is_confined_to_its_node_and_a_missing_device_is_no_proof() {
    let site = FencedSite::new("");
    let lab = &site.lab;
    configure(&site, "mode: enforce\nacceptResetOnApiOutage: true");
    site.deploy();
    let replica = lab.fencer(OUTLIVE, "");
    let on_a = lab.kubeconfig_of_agent("a");
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let status = json!({"status": {"nodeInfo": {"bootID": boot.trim()}}});
    lab.api().patch("/api/v1/nodes/a/status", &status).unwrap().text().unwrap();
    let run = "fence watchdog --device 213 --node-name a";
    let mut agent = lab.spawn(OUTLIVE, run, &on_a);
    site.await_status("/nodes/0/watchdog/notArmed/code", "watchdog-missing");
    assert_says(&lab.run(OUTLIVE, run, &on_a).failed(), "another agent");
    let labels = [("node", "a"), ("reason", "watchdog-missing")];
    assert_eq!(replica.metrics().sum("outlive_fence_watchdog_not_armed", &labels), 1.0);
    let status = site.outlive("fence status");
    assert_eq!(status.status, Some(1));
    insta::assert_snapshot!("watchdog-status", status.stdout);

    let on_b = lab.kubeconfig_of_agent("b");
    let of_no_pod = lab.kubeconfig_for(WATCHDOG_NAMESPACE, "outlive-watchdog");
    let finalizer = |kind: &str, node: &str| {
        let patch = json!({"metadata": {"finalizers": [format!("{node}.watchdog.outlive.dev/armed")]}});
        format!("patch {kind} outlive-watchdog -p '{patch}'")
    };
    let ask = |kubeconfig: &PathBuf, request: &str| {
        lab.kubectl(&format!("--kubeconfig '{}' {request} --dry-run=server", kubeconfig.display()))
    };
    for (kubeconfig, request, refusal) in [
        (&on_b, "annotate lease a some=thing", "only the Lease of the node"),
        (&on_b, "delete lease a", "only the Lease of the node"),
        (&of_no_pod, "annotate lease a some=thing", "only the Lease of the node"),
        (&on_a, "annotate lease a outlive.dev/watchdog-revoked=boot", "only the fencer"),
        (&on_a, "delete rolebinding outlive-watchdog", "being deleted already"),
        (&on_a, "label serviceaccount outlive-watchdog some=thing", "only its own finalizer"),
        (&on_a, &finalizer("role", "b"), "only its own finalizer"),
        (&on_a, "-n kube-node-lease annotate lease a some=thing", "forbidden"),
    ] {
        assert_says(&ask(kubeconfig, request).failed(), refusal);
    }
    for kind in ["serviceaccount", "role", "rolebinding"] {
        ask(&on_a, &finalizer(kind, "a")).ok();
    }

    agent.signal(Signal::TERM);
    assert!(agent.wait().success());
    lab.silence("a");
    site.await_status("/nodes/0/waiting/code", "watchdog-was-not-armed");
    assert_says(&site.outlive("why a"), "outlive release a --powered-off");

    // A restart of the API server may have restored etcd, so the promise from before it no longer counts.
    lab.kubectl(&format!("delete lease a -n {WATCHDOG_NAMESPACE}")).ok();
    let fields = Mutex::new(Some(json!({"duty": "armed"})));
    thread::scope(|scope| {
        let _agent = ScriptedAgent(&fields);
        scope.spawn(|| play_the_agent(&site, &fields));
        site.await_status("/nodes/0/waiting/code", "watchdog-is-fed");
    });
    lab.stop_api_server();
    thread::sleep(Duration::from_millis(1500));
    lab.restart_api_server();
    site.await_status("/nodes/0/waiting/code", "watchdog-stale-promise");
    thread::sleep(Duration::from_secs(14));
    assert!(!site.is_released("a"));
    assert_eq!(annotation(&site, "a", "revoked"), "");
}

/// Renews the Lease of node a, with these fields, until there are none. Its promise comes due after 12 s.
fn play_the_agent(site: &FencedSite, fields: &Mutex<Option<Value>>) {
    site.lab.api().post(LEASES, &json!({"metadata": {"name": "a"}})).unwrap().text().unwrap();
    let boot = site.node("a")["status"]["nodeInfo"]["bootID"].take();
    for renewal in 1.. {
        let Some(mut claim) = fields.lock().clone() else { return };
        let rest = json!({
            "version": 1, "boot": boot, "follows": renewal.to_string(), "wait": 12, "device": "/dev/watchdog0",
            "isVirtual": false, "rests": false,
        });
        json_patch::merge(&mut claim, &rest);
        let patch = json!({"metadata": {"annotations": {"outlive.dev/watchdog-claim": claim.to_string()}}});
        site.lab.api().patch(&format!("{LEASES}/a"), &patch).unwrap().text().unwrap();
        thread::sleep(Duration::from_secs(1));
    }
}

/// Dropping this stops the scripted agent, also when the test fails.
struct ScriptedAgent<'a>(&'a Mutex<Option<Value>>);

impl ScriptedAgent<'_> {
    fn set_status(&self, fields: Value) {
        *self.0.lock() = Some(fields);
    }
}

impl Drop for ScriptedAgent<'_> {
    fn drop(&mut self) {
        *self.0.lock() = None;
    }
}

#[test]
fn the_fencer_arms_only_after_the_operators_confirmation_and_releases_once_it_has_revoked_the_lease() {
    let site = FencedSite::new("");
    configure(&site, "mode: enforce");
    site.deploy();
    let replicas = ["b", "c"].map(|node| site.lab.fencer(OUTLIVE, &format!("--node-name {node}")));
    let await_order = |task: &str| {
        eventually(&format!("the order is {task:?}"), PATIENCE, || {
            let order: Value = serde_json::from_str(&annotation(&site, "a", "order")).unwrap_or_default();
            order["task"].as_str().unwrap_or_default() == task
        })
    };
    let fields = Mutex::new(Some(json!({"duty": "idle"})));
    thread::scope(|scope| {
        let agent = ScriptedAgent(&fields);
        scope.spawn(|| play_the_agent(&site, &fields));
        site.await_status("/nodes/0/watchdog/notArmed/code", "watchdog-not-accepted");
        await_order("watch");
        agent.set_status(
            json!({"duty": "watching", "incident": {"id": "1", "what": "wouldReset", "seconds": 41}}),
        );
        site.await_event("a", "WouldReset");

        configure(&site, "mode: enforce\nacceptResetOnApiOutage: true");
        await_order("arm");
        agent.set_status(json!({"duty": "armed"}));
        site.await_status("/nodes/0/fenceable", true);
        let pause = scope.spawn(|| site.outlive("fence pause --for 1h"));
        await_order("");
        assert!(!pause.is_finished(), "a pause waits until the agent has disarmed");
        agent.set_status(json!({"duty": "idle"}));
        pause.join().unwrap().ok();
        site.outlive("fence resume").ok();
        await_order("arm");
        agent.set_status(json!({"duty": "armed"}));
        site.await_status("/nodes/0/fenceable", true);
        assert_says(&site.outlive("what-if a"), "it releases a at 13 s, when its watchdog lease has run out");

        site.lab.silence("a");
        site.await_status("/nodes/0/waiting/code", "watchdog-is-fed");
    });
    site.await_status("/nodes/0/waiting/code", "watchdog-runs-out");
    assert_says(&site.outlive("why a"), "once its watchdog has surely reset it");
    eventually("a is released", PATIENCE, || site.is_released("a"));
    assert_eq!(annotation(&site, "a", "revoked"), site.node("a")["status"]["nodeInfo"]["bootID"]);
    eventually("the workloads are back", PATIENCE, || site.ready_on(|node| node != "a") == 3);
    assert_says(&site.outlive("fence status"), "its watchdog lease ran out, and is released");
    site.outlive("fence pause --for 1h").ok();

    // With no replica, nothing disarms a node.
    drop(replicas);
    site.lab.kubectl("delete configmap outlive-fence-replicas -n outlive-fence").ok();
    site.lab.kubectl("create configmap outlive-fence-replicas -n outlive-fence").ok();
    site.lab.kubectl(&format!("annotate lease a -n {WATCHDOG_NAMESPACE} outlive.dev/watchdog-revoked-")).ok();
    assert_says(&site.outlive("fence pause --for 1h").failed(), "still armed, and can reset a");
    assert_says(&site.outlive("fence status"), "stays armed meanwhile, and can reset a");
}

#[test]
fn the_last_agent_keeps_its_permissions_through_an_uninstall_that_another_has_begun() {
    const ARMED: &str = "c.watchdog.outlive.dev/armed";
    // It keeps the Lease, so that the test can see what waits for it.
    const HOLD: &str = "example.com/hold";
    let site = FencedSite::new("");
    let lab = &site.lab;
    let on_c = lab.kubeconfig_of_agent("c");
    let kubectl =
        |request: &str| lab.kubectl(&format!("-n {WATCHDOG_NAMESPACE} {request}")).ok().stdout.clone();
    let parts = || {
        let list = kubectl("get serviceaccount,role,rolebinding outlive-watchdog --ignore-not-found -o json");
        let list: Value = serde_json::from_str(&list).unwrap_or_default();
        list["items"].as_array().cloned().unwrap_or_default()
    };
    let lease = || lab.api().get(&format!("{LEASES}/c")).unwrap().json().unwrap()["metadata"].take();
    let as_an_owner = |part: &Value| {
        json!({
            "apiVersion": part["apiVersion"], "kind": part["kind"], "name": "outlive-watchdog",
            "uid": part["metadata"]["uid"], "blockOwnerDeletion": true,
        })
    };
    let owners: Vec<_> = parts().iter().map(as_an_owner).collect();
    let armed = json!({"metadata": {"name": "c", "finalizers": [ARMED, HOLD], "ownerReferences": owners}});
    lab.api().post(LEASES, &armed).unwrap().text().unwrap();
    let finalizer = json!({"metadata": {"finalizers": [ARMED]}});
    kubectl(&format!("patch serviceaccount,role,rolebinding outlive-watchdog -p '{finalizer}'"));
    kubectl("delete serviceaccount,role,rolebinding outlive-watchdog --wait=false");

    // As the agent of another node does.
    kubectl("delete serviceaccount,role outlive-watchdog --cascade=foreground --wait=false");
    eventually("the garbage collector has taken two owners from the Lease", PATIENCE, || {
        lease()["ownerReferences"].as_array().unwrap().len() == 1
    });

    let _agent = lab.spawn(OUTLIVE, "fence watchdog --device 213 --node-name c", &on_c);
    eventually("the agent has let go of its Lease", PATIENCE, || lease()["finalizers"] == json!([HOLD]));
    thread::sleep(Duration::from_secs(2));
    let waiting: Vec<_> = parts().iter().map(|part| part["metadata"]["finalizers"].clone()).collect();
    assert_eq!(waiting, vec![json!(["foregroundDeletion"]); 3]);
    kubectl(r#"patch lease c --type merge -p '{"metadata": {"finalizers": null}}'"#);
    eventually("its account and rights are gone", PATIENCE, || parts().is_empty());
}
