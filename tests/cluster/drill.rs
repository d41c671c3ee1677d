//! Runs `outlive drill` against real controllers, with simulated nodes and plugs that switch them.

use std::time::Duration;

use outlive_lab::{
    CommandOutput, Fencer, Lab, PATIENCE, Plug, Process, Signal, eventually, fence_config, has_taint,
    is_serving,
};
use serde_json::{Value, json};

use crate::cluster::OUTLIVE;
use crate::objects::{UNREACHABLE, WithField, deployment, pod, toleration, workload};

const NODES: [&str; 3] = ["a", "b", "c"];
const LONG: Duration = Duration::from_secs(180);
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
const HOST: &str = "
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
    - host: shop.example
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
";

struct FencedSite {
    _fencer: Fencer,
    plugs: [Plug; 3],
    lab: Lab,
}

impl FencedSite {
    /// Node a runs `web` with a host, and the Deployment `db` and the StatefulSet `queue` with a disk each.
    fn new() -> FencedSite {
        let lab = Lab::builder().nodes(&NODES).start();
        let plugs = NODES.map(|node| lab.plug(node));
        let settings = "mode: enforce\nsuspectAfter: 6\nforceAfter: 10\nreturnAfter: 2";
        lab.install_fencer(&fence_config(settings, &Vec::from_iter(NODES.into_iter().zip(&plugs))));
        lab.namespace("plant", &[]);
        lab.apply("plant", HOST).ok();
        lab.steer_to("a", || {
            lab.kubectl("apply -n plant -f tests/lab/demo/outage.yaml").ok();
            eventually("the workloads run", PATIENCE, || ready_on(&lab, "a") == 3);
        });
        let fencer = lab.fencer(OUTLIVE, "");
        eventually("the fencer covers every node", LONG, || outlive(&lab, "fence status").success());
        FencedSite { _fencer: fencer, plugs, lab }
    }

    fn start_a_drill(&self) -> Process {
        let mut drill = self.lab.spawn(OUTLIVE, "drill a --yes", &self.lab.kubeconfig());
        eventually("the power is cut", LONG, || {
            assert!(drill.is_running(), "{}", drill.logs());
            !self.plugs[0].is_on()
        });
        drill
    }

    fn await_the_return_of_a(&self) {
        eventually("the power is on", LONG, || self.plugs[0].is_on());
        eventually("a is in service", LONG, || {
            let node = self.lab.get("node a");
            !has_taint(&node, OUT_OF_SERVICE) && !has_taint(&node, UNREACHABLE)
        });
    }
}

fn outlive(lab: &Lab, args: &str) -> CommandOutput {
    lab.run(OUTLIVE, args, &lab.kubeconfig())
}

fn ready_on(lab: &Lab, node: &str) -> usize {
    let is_there = |pod: &&Value| pod["metadata"]["namespace"] == "plant" && pod["spec"]["nodeName"] == node;
    lab.pods().iter().filter(is_there).filter(|pod| is_serving(pod)).count()
}

fn annotation(lab: &Lab, key: &str) -> Value {
    let node = lab.get("node a");
    node["metadata"]["annotations"][key]
        .as_str()
        .map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn await_words(drill: &Process, words: &str) {
    eventually(words, LONG, || {
        if on_one_line(&drill.logs()).contains(words) { Ok(()) } else { Err(drill.logs()) }
    });
}

#[track_caller]
fn exit_code(drill: &mut Process) -> Option<i32> {
    eventually("the drill ends", LONG, || if drill.is_running() { Err(drill.logs()) } else { Ok(()) });
    drill.wait().code()
}

#[test]
fn a_drill_is_refused_with_each_cause_and_changes_nothing() {
    let lab = Lab::builder().nodes(&NODES).start();
    lab.namespace("plant", &[]);
    let pinned =
        deployment("stick").with("spec/template/spec/nodeSelector", json!({"kubernetes.io/hostname": "a"}));
    lab.steer_to("a", || {
        for object in [pinned, workload("StatefulSet", "queue"), pod("bare")] {
            lab.apply("plant", &object.to_string()).ok();
        }
        eventually("the Pods run", PATIENCE, || ready_on(&lab, "a") == 3);
    });
    let refusal = |args: &str| {
        let output = outlive(&lab, args);
        assert_eq!(output.status, Some(2), "{output}");
        on_one_line(&output.stderr)
    };

    lab.kubectl("cordon b").ok();
    let refused = refusal("drill a --yes");
    for cause in [
        "no fencer has reported",
        "b is cordoned",
        "Pod plant/bare would be lost",
        "Deployment plant/stick would be stranded",
        "StatefulSet plant/queue would be stuck",
    ] {
        assert!(refused.contains(cause), "no {cause:?} in {refused}");
    }
    lab.kubectl("uncordon b").ok();
    assert!(refusal("drill a --yes --by-hand").contains("StatefulSet plant/queue would be stuck"));
    assert!(refusal("drill aa --yes").contains("there is no node"));

    // Once every loss is accepted, only the confirmation is missing.
    lab.kubectl("annotate namespace plant outlive.dev/on-node-loss=accept").ok();
    let refused = refusal("drill a --by-hand");
    assert!(refused.contains("add --yes") && !refused.contains("refused:"), "{refused}");

    lab.kubectl(
        "label node a b node-role.kubernetes.io/control-plane=true node-role.kubernetes.io/etcd=true",
    )
    .ok();
    assert!(refusal("drill a --yes --by-hand").contains("the drill would stop etcd's quorum"));
    assert_eq!(annotation(&lab, "outlive.dev/drill"), Value::Null);
}

#[test]
#[ignore = "slow"]
fn slow_a_drill_under_a_fencer_passes_and_measures_each_host_and_workload() {
    let site = FencedSite::new();
    let lab = &site.lab;
    lab.apply("default", &workload("DaemonSet", "agent").to_string()).ok();
    eventually("the DaemonSet runs", PATIENCE, || lab.get("daemonset agent")["status"]["numberReady"] == 3);
    let output = outlive(lab, "drill a --yes -o json");
    println!("{output}");
    let report = output.json();
    assert_eq!((&report["passed"], &report["hosts"][0]["host"]), (&json!(true), &json!("shop.example")));
    let workloads = report["workloads"].as_array().unwrap();
    let names: Vec<_> =
        workloads.iter().map(|each| json!([each["kind"], each["namespace"], each["name"]])).collect();
    let expected = json!([
        ["Deployment", "plant", "db"],
        ["StatefulSet", "plant", "queue"],
        ["Deployment", "plant", "web"]
    ]);
    assert_eq!(json!(names), expected);
    for each in workloads.iter().chain(report["hosts"].as_array().unwrap()) {
        // Nothing can be back before the fencer suspects the node, which is after 6 s.
        assert!(each["seconds"].as_i64() >= Some(5) && each["forecastSeconds"].as_i64() >= Some(6), "{each}");
        assert_eq!(each["result"], "on-time");
    }
    assert_eq!(site.plugs.each_ref().map(Plug::commands), [vec![false, true], vec![], vec![]]);
    assert_eq!(ready_on(lab, "b") + ready_on(lab, "c"), 3);
    assert!(!has_taint(&lab.get("node a"), OUT_OF_SERVICE));
    assert_eq!(annotation(lab, "outlive.dev/drill"), Value::Null);
    assert_eq!(annotation(lab, "outlive.dev/last-drill")["passed"], true);
}

#[test]
#[ignore = "slow"]
fn slow_workloads_that_are_back_only_with_their_node_fail_the_drill() {
    let site = FencedSite::new();
    let mut drill = site.start_a_drill();
    // The release comes within seconds, and kubectl starts slowly on a busy machine.
    for node in ["b", "c"] {
        let cordon = json!({"spec": {"unschedulable": true}});
        site.lab.api().patch(&format!("/api/v1/nodes/{node}"), &cordon).unwrap().text().unwrap();
    }
    let code = exit_code(&mut drill);
    let said = drill.logs();
    println!("{said}");
    assert_eq!(code, Some(1));
    let row = said.lines().rfind(|line| line.trim_start().starts_with("Deployment plant/web ")).unwrap();
    assert!(row.ends_with("did not move"), "{row}");
    assert_eq!(annotation(&site.lab, "outlive.dev/last-drill")["passed"], false);
}

#[test]
#[ignore = "slow"]
fn slow_the_power_returns_after_the_command_is_killed() {
    let site = FencedSite::new();
    site.start_a_drill().stop();
    assert_eq!(annotation(&site.lab, "outlive.dev/drill")["byHand"], false);
    site.await_the_return_of_a();
    eventually("the workloads have moved", LONG, || ready_on(&site.lab, "b") + ready_on(&site.lab, "c") == 3);
    assert_eq!(annotation(&site.lab, "outlive.dev/last-drill"), Value::Null);
}

#[test]
#[ignore = "slow"]
fn slow_ctrl_c_has_the_fencer_restore_the_power() {
    let site = FencedSite::new();
    let mut drill = site.start_a_drill();
    drill.signal(Signal::INT);
    assert_eq!(exit_code(&mut drill), Some(2));
    await_words(&drill, "The fencer switches a on");
    site.await_the_return_of_a();
    assert!(
        site.lab
            .kubectl("get configmap -n outlive-fence outlive-fence-state -o yaml")
            .ok()
            .stdout
            .contains("stopped")
    );
    assert_eq!(annotation(&site.lab, "outlive.dev/last-drill"), Value::Null);
}

#[test]
#[ignore = "slow"]
fn slow_a_drill_by_hand_needs_no_fencer_and_outlasts_a_restart_of_the_api_server() {
    let second = Duration::from_secs(1);
    let lab = Lab::builder().nodes(&NODES).node_monitor(second, 10 * second).start();
    lab.namespace("plant", &[]);
    let web = deployment("web").with("spec/template/spec/tolerations", [toleration(UNREACHABLE, 2)]);
    lab.steer_to("a", || {
        lab.apply("plant", &web.to_string()).ok();
        eventually("web runs", PATIENCE, || ready_on(&lab, "a") == 1);
    });
    lab.kubectl("apply -f manifests/install.yaml -l app.kubernetes.io/component=roles").ok();
    lab.kubectl("create serviceaccount on-call").ok();
    lab.kubectl(
        "create clusterrolebinding on-call --clusterrole outlive-on-call --serviceaccount default:on-call",
    )
    .ok();
    let plug = lab.plug("a");
    let args = "drill a --by-hand --yes --grace-period 10 --monitor-period 1";
    let mut drill = lab.spawn(OUTLIVE, args, &lab.kubeconfig_for("default", "on-call"));

    await_words(&drill, "Pull the plug of a now");
    plug.set(false);
    await_words(&drill, "Plug a in again now");
    assert_eq!(ready_on(&lab, "b") + ready_on(&lab, "c"), 1);
    lab.stop_api_server();
    await_words(&drill, "The cluster cannot be read");
    lab.restart_api_server();
    await_words(&drill, "An API server answers again");
    assert!(drill.is_running(), "the drill waits for the node");
    plug.set(true);
    assert_eq!(exit_code(&mut drill), Some(0), "{}", drill.logs());
    println!("{}", drill.logs());
    let result = annotation(&lab, "outlive.dev/last-drill");
    assert_eq!((&result["passed"], &result["byHand"]), (&json!(true), &json!(true)));
    // Kubernetes marks the node after 10 s, and the Pod tolerates that for 2 s.
    assert!(result["seconds"].as_i64() >= Some(11), "{result}");
}

#[test]
#[ignore = "slow"]
fn slow_a_second_drill_is_refused_and_a_cordon_elsewhere_ends_the_wait_for_the_plug() {
    let lab = Lab::builder().nodes(&NODES).start();
    let start = || {
        let drill = lab.spawn(OUTLIVE, "drill a --by-hand --yes", &lab.kubeconfig());
        await_words(&drill, "Pull the plug of a now");
        drill
    };
    let mut first = start();
    let mark = annotation(&lab, "outlive.dev/drill");
    let refused = outlive(&lab, "drill a --by-hand --yes");
    assert_eq!(refused.status, Some(2), "{refused}");
    assert!(on_one_line(&refused.stderr).contains("has begun a drill of a"), "{refused}");
    assert_eq!(annotation(&lab, "outlive.dev/drill"), mark);

    // Somebody removes the mark and begins again. The first command must leave the new mark alone.
    lab.kubectl("annotate node a outlive.dev/drill-").ok();
    let mut second = start();
    first.signal(Signal::INT);
    assert_eq!(exit_code(&mut first), Some(2));
    assert_eq!(annotation(&lab, "outlive.dev/drill")["byHand"], true);

    lab.kubectl("cordon b").ok();
    assert_eq!(exit_code(&mut second), Some(2));
    await_words(&second, "do not pull the plug of a, because b is cordoned");
    assert_eq!(annotation(&lab, "outlive.dev/drill"), Value::Null);
}
