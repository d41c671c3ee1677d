//! The leading one of three servers dies, with etcd's leader, the leading controllers and every Pod's connection.
//! All timers have their defaults. Run the test with `--nocapture` to see its figures.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use outlive_lab::{
    CSI_DRIVER, FENCE_NAMESPACE, Fencer, Lab, Monitor, NAMESPACE, PATIENCE, Signal, SimulatedNode,
    eventually, fence_config, has_taint, is_serving,
};
use serde_json::{Value, json};

use super::assert_says;
use crate::cluster::OUTLIVE;
use crate::monitor::hook::MockHook;
use crate::objects::{WithField, workload};

const VICTIM: &str = "server-3";
const SERVERS: [&str; 3] = ["server-1", "server-2", VICTIM];
/// This agent's kubelet is connected to the victim.
const STRANDED_AGENT: &str = "agent-1";
const AGENTS: [&str; 2] = [STRANDED_AGENT, "agent-2"];
/// Each workload has a kind, a name, and the node that its replacement prefers. The scheduler cannot know that an
/// agent has lost its server, so one replacement goes there.
const WORKLOADS: [(&str, &str, &str); 3] = [
    ("StatefulSet", "queue", "server-2"),
    ("Deployment", "db", "agent-2"),
    ("StatefulSet", "unlucky", STRANDED_AGENT),
];
const ELECTIONS: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];
const STALE: &str = "the monitor's data is stale";
const TARGET_SECONDS: f64 = 60.0;
/// This covers the 90 s that the fencer gives the agents of a dead server, and the monitor's minute before it calls.
const WATCH_SECONDS: f64 = 120.0;

#[test]
#[ignore = "slow"]
fn slow_stateful_workloads_are_back_within_a_minute_of_the_leading_servers_death() {
    let lab = &start_the_site();
    let nodes = [&SERVERS[..], &AGENTS].concat();
    let plugs: BTreeMap<_, _> = nodes.into_iter().map(|node| (node, lab.plug(node))).collect();
    let wiring: Vec<_> = plugs.iter().map(|(node, plug)| (*node, plug)).collect();
    lab.install_fencer(&fence_config("mode: enforce", &wiring));
    let [mut on_the_victim, survivor] = [VICTIM, SERVERS[0]].map(|node| start_a_fencer(lab, node));
    eventually("every node is covered", PATIENCE, || {
        lab.run(OUTLIVE, "fence status", &lab.kubeconfig()).success()
    });
    let hook = MockHook::start();
    let monitor = start_the_monitor(lab, &hook);
    lab.gather_the_leaders();
    for election in ELECTIONS {
        assert_eq!(lease(lab, "kube-system", election)["leaseTransitions"], 0, "the victim lost {election}");
    }

    plugs[VICTIM].set(false);
    let last_heartbeat = time(&lease(lab, "kube-node-lease", VICTIM)["renewTime"]);
    on_the_victim.process.signal(Signal::STOP);
    lab.freeze_the_leading_server(&[STRANDED_AGENT]);
    let (timeline, why_of_the_dead) = thread::scope(|scope| {
        let why = scope.spawn(|| lab.run(OUTLIVE, "why", &lab.kubeconfig_of_the_leading_server()));
        (Timeline::watch(lab, &monitor, last_heartbeat), why.join().unwrap())
    });
    let why = lab.run(OUTLIVE, "why", &lab.kubeconfig());
    timeline.print();
    println!(
        "The fencer's log:\n{}\nThe monitor's log:\n{}",
        survivor.process.logs(),
        monitor.process.logs()
    );
    println!("The monitor's messages: {:#?}\n{why}\n{why_of_the_dead}", hook.taken());

    for election in ELECTIONS {
        timeline.seconds_until(&format!("another {election} leads"));
    }
    for (_, name, node) in WORKLOADS {
        let seconds = timeline.seconds_until(&format!("{name} is Ready on {node}"));
        assert!(seconds <= TARGET_SECONDS, "{name} was back after {seconds:.1} s");
    }
    assert!(survivor.process.logs().contains("cannot read the state"), "the fencer's connection never died");

    for (node, plug) in &plugs {
        assert_eq!(plug.commands(), [false; 0], "{node} was switched");
    }
    assert_eq!(nodes_written_by_outlive(lab, last_heartbeat), BTreeSet::from([VICTIM.to_owned()]));
    let status = lab.run(OUTLIVE, "fence status -o json", &lab.kubeconfig());
    let status: Value = serde_json::from_str(&status.stdout).unwrap();
    assert!(status["history"].as_array().unwrap().iter().all(|event| event["node"] == VICTIM), "{status}");

    assert_says(&why, &format!("fencer: {VICTIM} is released"));
    assert_says(&why_of_the_dead.failed(), "the connection timed out");
    assert!(!is_stale(&monitor));
    hook.await_message(VICTIM);
    for message in hook.taken() {
        assert_eq!(serde_json::from_str::<Value>(&message).unwrap()["urgent"], false, "{message}");
    }
}

fn start_the_site() -> Lab {
    let server = |name| {
        SimulatedNode::new(name)
            .label("node-role.kubernetes.io/control-plane", "true")
            .label("node-role.kubernetes.io/etcd", "true")
    };
    // The lab raises the controller manager's rate limits. These are Kubernetes' own.
    let builder = Lab::builder()
        .three_servers()
        .controller_manager_flag("--kube-api-qps=20")
        .controller_manager_flag("--kube-api-burst=30");
    let lab =
        SERVERS.into_iter().fold(builder, |builder, name| builder.node(server(name))).nodes(&AGENTS).start();
    lab.publish_the_api_server();
    lab.namespace("plant", &[]);
    lab.steer_to(VICTIM, || {
        let items: Vec<_> =
            WORKLOADS.iter().flat_map(|(kind, name, node)| with_a_disk(kind, name, node)).collect();
        lab.apply("plant", &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).ok();
        eventually("the workloads run", PATIENCE, || {
            lab.pods().iter().filter(|pod| is_serving(pod)).count() == WORKLOADS.len()
        });
    });
    lab
}

/// Returns a volume, its claim, and a workload that never runs two Pods at once.
fn with_a_disk(kind: &str, name: &str, preferred_node: &str) -> [Value; 3] {
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
            "csi": {"driver": CSI_DRIVER, "volumeHandle": name},
        },
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name},
    });
    let is_preferred = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [preferred_node]});
    let preference = json!({"weight": 100, "preference": {"matchExpressions": [is_preferred]}});
    let pod = json!({
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}},
        "containers": [{"name": "app", "image": "app:1", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
    });
    let mut workload = workload(kind, name).with("spec/template/spec", pod);
    if kind == "Deployment" {
        workload = workload.with("spec/strategy", json!({"type": "Recreate"}));
    }
    [volume, claim, workload]
}

fn start_a_fencer(lab: &Lab, node: &str) -> Fencer {
    let kubeconfig = lab.through_the_service(&lab.kubeconfig_for(FENCE_NAMESPACE, "outlive-fence"));
    let fencer = lab.fencer(OUTLIVE, &format!("--node-name {node} --kubeconfig '{}'", kubeconfig.display()));
    eventually("the fencer knows every server", PATIENCE, || {
        fencer.process.logs().matches("found an API server").count() == SERVERS.len()
    });
    fencer
}

fn start_the_monitor(lab: &Lab, hook: &MockHook) -> Monitor {
    lab.install_monitor("monitor.yaml");
    let kubeconfig = lab.through_the_service(&lab.kubeconfig_for(NAMESPACE, "outlive-monitor"));
    lab.monitor(
        OUTLIVE,
        &format!("--notify {} --notify-format json --kubeconfig '{}'", hook.url, kubeconfig.display()),
    )
}

fn is_stale(monitor: &Monitor) -> bool {
    monitor.metrics().sum("outlive_monitor_stale", &[]) > 0.0
}

fn lease(lab: &Lab, namespace: &str, name: &str) -> Value {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}");
    eventually("the Lease can be read", PATIENCE, || lab.api().get(&path)?.json())["spec"].take()
}

fn time(text: &Value) -> Timestamp {
    text.as_str().unwrap().parse().unwrap()
}

/// Asks the API servers' audit logs which Nodes the fencer or the monitor has tried to change.
fn nodes_written_by_outlive(lab: &Lab, since: Timestamp) -> BTreeSet<String> {
    let is_such_a_write = |event: &&Value| {
        event["user"]["username"]
            .as_str()
            .is_some_and(|user| user.starts_with("system:serviceaccount:outlive"))
            && event["objectRef"]["resource"] == "nodes"
            && !matches!(event["verb"].as_str(), Some("get" | "list" | "watch"))
            && time(&event["requestReceivedTimestamp"]) > since
    };
    let log = lab.audit_log();
    log.iter()
        .filter(is_such_a_write)
        .map(|event| event["objectRef"]["name"].as_str().unwrap().into())
        .collect()
}

/// The timeline says when each fact was first seen, in seconds from the victim's last heartbeat. A read can
/// hang through etcd's election, so an early fact may have been true sooner.
struct Timeline(BTreeMap<String, f64>);

impl Timeline {
    fn watch(lab: &Lab, monitor: &Monitor, last_heartbeat: Timestamp) -> Timeline {
        let seconds = || Timestamp::now().duration_since(last_heartbeat).as_secs_f64();
        let mut first_seen = BTreeMap::new();
        while seconds() < WATCH_SECONDS {
            for fact in current_facts(lab, monitor) {
                first_seen.entry(fact).or_insert_with(seconds);
            }
            if first_seen.contains_key(STALE) && !is_stale(monitor) {
                first_seen.entry("the monitor's data is current again".into()).or_insert_with(seconds);
            }
            thread::sleep(Duration::from_millis(500));
        }
        Timeline(first_seen)
    }

    #[track_caller]
    fn seconds_until(&self, fact: &str) -> f64 {
        *self.0.get(fact).unwrap_or_else(|| panic!("not seen within {WATCH_SECONDS} s: {fact}"))
    }

    fn print(&self) {
        let mut facts: Vec<_> = self.0.iter().collect();
        facts.sort_by(|a, b| a.1.total_cmp(b.1));
        println!("Seconds from the last heartbeat of {VICTIM}:");
        for (fact, seconds) in facts {
            println!("{seconds:6.1}  {fact}");
        }
        println!("Load average: {}", std::fs::read_to_string("/proc/loadavg").unwrap_or_default());
    }
}

/// A read that fails, as it may while etcd has no leader, shows nothing.
fn current_facts(lab: &Lab, monitor: &Monitor) -> Vec<String> {
    let list = |path| lab.api().list(path).unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut facts = Vec::new();
    for lease in list("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases") {
        if lease["spec"]["leaseTransitions"].as_u64().is_some_and(|transitions| transitions > 0) {
            facts.push(format!("another {} leads", text(&lease["metadata"]["name"])));
        }
    }
    for node in list("/api/v1/nodes") {
        for taint in ["out-of-service", "unreachable"] {
            if has_taint(&node, &format!("node.kubernetes.io/{taint}")) {
                facts.push(format!("{} has the taint {taint}", text(&node["metadata"]["name"])));
            }
        }
    }
    for pod in list("/api/v1/namespaces/plant/pods") {
        let (app, node) = (text(&pod["metadata"]["labels"]["app"]), text(&pod["spec"]["nodeName"]));
        if !node.is_empty() && node != VICTIM {
            let state = if is_serving(&pod) { "Ready" } else { "scheduled" };
            facts.push(format!("{app} is {state} on {node}"));
        }
    }
    if is_stale(monitor) {
        facts.push(STALE.into());
    }
    facts
}
