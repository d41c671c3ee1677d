//! `outlive fence test --drain` and `--all` drain, test and uncordon each node, and leave no cordon of their own behind.

use outlive_lab::{CommandOutput, PATIENCE, Process, Signal, eventually, fence_config};
use serde_json::{Value, json};

use super::{FencedSite, LONG, NODES, TIMERS, assert_says};
use crate::cluster::OUTLIVE;
use crate::objects::{WithField, deployment, pod, workload};

const MARK: &str = "outlive.dev/cordoned-for-test";

/// Longhorn binds such a Pod to each node, and removes its budget once the node's volumes can do without it.
const INSTANCE_MANAGER: &str = "
apiVersion: v1
kind: Pod
metadata:
  name: instance-manager
  labels: {app: instance-manager}
  ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: m, uid: '1', controller: true}]
spec: {nodeName: a, containers: [{name: app, image: app}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: instance-manager}
spec: {minAvailable: 1, selector: {matchLabels: {app: instance-manager}}}
";

impl FencedSite {
    /// `order` says, for a, b and c, whose plug the configuration gives it.
    fn untested_config(&self, order: [usize; 3]) -> String {
        let plugs = Vec::from_iter(NODES.into_iter().zip(order.map(|plug| &self.plugs[plug])));
        fence_config(&format!("{TIMERS}\nmode: enforce"), &plugs).replace("verified: true, ", "")
    }

    fn start_test(&self, flags: &str) -> Process {
        self.lab.spawn(OUTLIVE, &format!("fence test --yes {flags}"), &self.lab.kubeconfig())
    }

    fn cordoned(&self) -> Vec<&'static str> {
        NODES.into_iter().filter(|name| self.node(name)["spec"]["unschedulable"] == true).collect()
    }

    #[track_caller]
    fn assert_in_service(&self) {
        assert_eq!(self.cordoned(), [""; 0]);
        for name in NODES {
            assert_eq!(self.node(name)["metadata"]["annotations"][MARK], Value::Null, "{name}");
        }
    }

    fn commands(&self) -> [usize; 3] {
        self.plugs.each_ref().map(|plug| plug.commands().len())
    }

    fn hold_the_drain_of_a(&self) {
        self.run_on("a", 1, INSTANCE_MANAGER);
    }

    fn free_the_drain_of_a(&self) {
        self.lab.kubectl("delete -n plant pdb instance-manager").ok();
    }
}

#[track_caller]
fn await_words(command: &Process, words: &str) {
    eventually(words, LONG, || {
        let logs = command.logs();
        if Vec::from_iter(logs.split_whitespace()).join(" ").contains(words) { Ok(()) } else { Err(logs) }
    });
}

#[track_caller]
fn assert_exits_with(command: &mut Process, code: i32) {
    eventually("the command ends", LONG, || if command.is_running() { Err(command.logs()) } else { Ok(()) });
    assert_eq!(command.wait().code(), Some(code), "{}", command.logs());
}

#[track_caller]
fn assert_refused(output: &CommandOutput, words: &str) {
    assert_says(output, words);
    assert_eq!(output.status, Some(2), "{output}");
}

fn pinned_to(node: &str) -> Value {
    deployment("stick").with("spec/template/spec/nodeSelector", json!({"kubernetes.io/hostname": node}))
}

#[test]
#[ignore = "slow"]
fn slow_what_can_be_known_in_advance_stops_the_run_before_any_node_is_touched() {
    let site = FencedSite::new("");
    site.lab.configure_fencer(&site.untested_config([0, 1, 2]));
    let run = |flags: &str| site.outlive(&format!("fence test --timeout 0 {flags}"));
    assert_refused(&run("--all --yes"), "no fencer has reported");
    let _replica = site.lab.fencer(OUTLIVE, "");
    for node in 0..3 {
        site.await_status(&format!("/nodes/{node}/notFenceable/code"), "untested");
    }
    assert_refused(&run("a b"), "add --drain");
    assert_refused(&run("--drain a cc --yes"), "the cluster has no node");
    assert_refused(&run("--all"), "to go ahead, add --yes");
    let unprivileged = site.lab.kubeconfig_for("outlive-fence", "outlive-fence");
    assert_refused(&site.lab.run(OUTLIVE, "fence test --all --yes", &unprivileged), "create pods/eviction");

    site.lab.kubectl("cordon b").ok();
    assert_refused(&run("--all --yes"), "cannot spare a: b is cordoned");
    assert_eq!(site.cordoned(), ["b"]);
    site.lab.kubectl("uncordon b").ok();

    // The last node's obstacles keep the first node from being drained.
    site.run_on("c", 1, &pinned_to("c").to_string());
    assert_refused(&run("--all --yes"), "cannot spare c: Deployment plant/stick");
    site.run_on("c", 1, &pod("bare").with("spec/nodeName", "c").to_string());
    assert_refused(&run("--all --yes"), "plant/bare on c has no controller");

    site.assert_in_service();
    assert_eq!(site.commands(), [0, 0, 0]);
}

#[test]
#[ignore = "slow"]
fn slow_each_node_is_drained_tested_and_uncordoned_and_a_second_run_skips_them() {
    let site = FencedSite::new("");
    site.deploy();
    site.hold_the_drain_of_a();
    let accepted = json!({"outlive.dev/on-node-loss": "accept"});
    site.run_on("b", 1, &pinned_to("b").with("metadata/annotations", accepted).to_string());
    site.lab.apply("plant", &workload("DaemonSet", "agent").to_string()).ok();
    eventually("the DaemonSet runs", PATIENCE, || site.ready_on(|_| true) == 8);
    let agents = || site.lab.kubectl("get pods -n plant -l app=agent -o name").ok().stdout.clone();
    let agents_before = agents();

    // The fencer still has a configuration with swapped plugs, and the right one is on its way.
    site.lab.configure_fencer(&site.untested_config([1, 0, 2]));
    let _replica = site.lab.fencer(OUTLIVE, "");
    let config = site.untested_config([0, 1, 2]);
    let map = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "outlive-fence"}, "data": {"config.yaml": config},
    });
    site.lab.apply("outlive-fence", &map.to_string()).ok();
    let mut test = site.start_test("--all");
    await_words(&test, "the configuration of a has not reached every replica");
    site.lab.configure_fencer(&config);

    await_words(&test, "plant/instance-manager may not be evicted yet");
    assert_eq!((site.cordoned(), site.commands()), (vec!["a"], [0, 0, 0]));
    site.free_the_drain_of_a();
    await_words(&test, "Waiting until a is silent");
    assert_eq!(site.node("a")["status"]["volumesAttached"], Value::Null);

    assert_exits_with(&mut test, 0);
    println!("{}", test.logs());
    for words in ["Down until b is back: Deployment plant/stick", "3 of 3: c", "Passed: a, b, c."] {
        await_words(&test, words);
    }
    site.assert_in_service();
    assert_eq!(site.ready_on(|_| true), 7);
    assert_eq!(agents(), agents_before);
    site.outlive("fence status").ok();

    let again = site.outlive("fence test --all");
    assert_says(again.ok(), "Skipping b: its wiring has passed the test already");
    for plug in &site.plugs {
        assert_eq!(plug.commands(), [false, true]);
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_failure_stops_the_run_and_only_the_commands_own_cordon_is_lifted() {
    let site = FencedSite::new("");
    site.lab.configure_fencer(&site.untested_config([1, 0, 2]));
    let _replica = site.lab.fencer(OUTLIVE, "");
    let swapped = site.outlive("fence test --all --yes");
    assert_says(&swapped, "that device powers something else");
    assert_says(&swapped, "Stopped at a. Not begun: b, c.");
    assert_eq!((swapped.status, site.commands()), (Some(1), [0, 2, 0]));
    site.assert_in_service();

    site.lab.kubectl("cordon c").ok();
    assert_says(site.outlive("fence test --drain c --yes").ok(), "c stays cordoned");
    assert_eq!((site.cordoned(), site.commands()), (vec!["c"], [0, 2, 2]));
}

#[test]
#[ignore = "slow"]
fn slow_a_run_that_is_stopped_or_killed_leaves_no_cordon_behind() {
    let site = FencedSite::new("");
    site.lab.configure_fencer(&site.untested_config([0, 1, 2]));
    let _replica = site.lab.fencer(OUTLIVE, "");
    site.hold_the_drain_of_a();
    let start_a_drain = || {
        let test = site.start_test("--drain a");
        await_words(&test, "may not be evicted yet");
        assert_eq!(site.cordoned(), ["a"]);
        test
    };

    let mut test = start_a_drain();
    test.signal(Signal::HUP);
    assert_exits_with(&mut test, 2);
    site.assert_in_service();

    assert_refused(&site.outlive("fence test --drain a --yes --timeout 3"), "a could not be drained");
    site.assert_in_service();

    let mut test = start_a_drain();
    site.lab.stop_api_server();
    await_words(&test, "for an API server");
    test.signal(Signal::TERM);
    site.lab.restart_api_server();
    assert_exits_with(&mut test, 2);
    site.assert_in_service();

    start_a_drain().stop();
    assert_refused(&site.outlive("fence test --all"), "a stays cordoned: there is no terminal to ask");
    assert_eq!((site.cordoned(), site.commands()), (vec!["a"], [0, 0, 0]));
    site.free_the_drain_of_a();
    let mut test = site.start_test("--all");
    await_words(&test, "has not finished with a. Uncordoned a.");

    // The node must stay cordoned for as long as it has no power.
    await_words(&test, "Waiting until a is silent");
    test.signal(Signal::INT);
    eventually("a is uncordoned", LONG, || site.cordoned().is_empty());
    assert_eq!(site.plugs[0].commands(), [false, true]);
    assert_exits_with(&mut test, 2);
    await_words(&test, "a passed, and is trusted");
    site.assert_in_service();
    assert_eq!(site.commands(), [2, 0, 0]);
}
