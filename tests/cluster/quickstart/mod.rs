//! Types the commands of docs/quickstart.md into a shell, on a site of five simulated nodes with the default timers.

mod page;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use outlive_lab::{Containers, Lab, PATIENCE, Plug, SimulatedNode, eventually, is_serving, repository};
use serde_json::{Value, json};

use crate::cluster::OUTLIVE;

const NODES: [&str; 5] = ["srv-1", "srv-2", "srv-3", "wrk-1", "wrk-2"];
/// The page gives the plugs of `NODES` these addresses.
const ADDRESSES: [&str; 5] = [
    "http://192.168.1.21",
    "http://192.168.1.22",
    "http://192.168.1.23",
    "http://192.168.1.24",
    "http://192.168.1.25",
];
/// The page drills this node.
const DRILLED: &str = "wrk-1";
/// These are the namespace and the name of the Deployments that the drill must move.
const ON_THE_DRILLED_NODE: [(&str, &str); 3] =
    [("kube-system", "coredns"), ("kube-system", "traefik"), ("data", "db")];
const LONGEST_COMMAND: Duration = Duration::from_secs(900);

/// Starts three servers and two agents, with DNS, an ingress controller, a shop, two disks and a USB stick.
fn bare_site() -> Lab {
    let node = |name: &str| {
        let node = SimulatedNode::new(name);
        if name.starts_with("srv") {
            node.label("node-role.kubernetes.io/control-plane", "true")
                .label("node-role.kubernetes.io/etcd", "true")
        } else {
            node
        }
    };
    let lab = NODES.into_iter().fold(Lab::builder(), |builder, name| builder.node(node(name))).start();
    for namespace in ["plant", "data", "home"] {
        lab.namespace(namespace, &[]);
    }
    lab.kubectl("apply -f tests/lab/demo/platform.yaml").ok();
    lab.kubectl("apply -n data -f tests/lab/demo/outage.yaml").ok();
    let zigbee = fs::read_to_string(repository().join("tests/lab/demo/zigbee.yaml")).unwrap();
    lab.apply("home", &zigbee.replace("n3", "srv-3")).ok();

    // These run only on the agents. wrk-2 is drained after wrk-1, which leaves them on wrk-1 for the drill.
    let agents = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["wrk-1", "wrk-2"]});
    let selector = json!({"nodeSelectorTerms": [{"matchExpressions": [agents]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}});
    let patch = json!({"spec": {"template": {"spec": {"affinity": affinity}}}});
    for (namespace, name) in ON_THE_DRILLED_NODE {
        lab.kubectl(&format!("patch deployment {name} -n {namespace} -p '{patch}'")).ok();
        lab.kubectl(&format!("rollout status deployment {name} -n {namespace} --timeout 2m")).ok();
    }
    eventually("the seven Pods run", PATIENCE, || {
        let pods = lab.pods();
        pods.len() == 7 && pods.iter().all(is_serving)
    });
    lab
}

/// Puts the mock plugs' addresses in place of the page's. No other address may be left.
fn with_the_labs_plugs(command: &str, plugs: &[Plug; 5]) -> String {
    let replace = |command: String, (address, plug): (&&str, &Plug)| {
        command.replace(&format!("{address} "), &format!("{} ", plug.url()))
    };
    let command = ADDRESSES.iter().zip(plugs).fold(command.to_owned(), replace);
    let is_on_loopback = |address: &str| address.starts_with("127.");
    assert!(command.split("://").skip(1).all(is_on_loopback), "{command} names an address outside the lab");
    command
}

/// Runs a command that must succeed, and says yes to each question. Returns what it showed.
fn type_in(lab: &Lab, containers: &mut Containers, folder: &Path, command: &str) -> String {
    let started = Instant::now();
    let mut terminal = lab.terminal(OUTLIVE, folder, command);
    let mut answers = 0;
    let status = eventually(&format!("`{command}` ends"), LONGEST_COMMAND, || {
        containers.sync();
        let screen = terminal.screen();
        if screen.matches("[y/N]").count() > answers {
            terminal.type_line("y");
            answers += 1;
        }
        terminal.exit_status().ok_or(screen)
    });
    let screen = terminal.screen();
    println!("$ {command}{screen}({:.0?})\n", started.elapsed());
    assert!(status.success(), "`{command}` ended with {status}");
    assert!(answers <= 1, "`{command}` asked {answers} questions");
    screen
}

/// The page installs the fencer at `enforce`, and says that this is safe before the plugs are tested.
fn await_distrust_of_every_plug(lab: &Lab) {
    eventually("the fencer would release no node, because each is untested", PATIENCE, || {
        let output = lab.run(OUTLIVE, "fence status -o json", &lab.kubeconfig());
        let status: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        let is_untested = |index: usize| status["nodes"][index]["notFenceable"]["code"] == "untested";
        if status["mode"] == "enforce" && (0..NODES.len()).all(is_untested) { Ok(()) } else { Err(output) }
    });
}

fn node_of(lab: &Lab, namespace: &str, app: &str) -> Value {
    lab.get(&format!("pods -n {namespace} -l app={app}"))["items"][0]["spec"]["nodeName"].clone()
}

#[test]
#[ignore = "slow"]
fn slow_the_pages_commands_lead_from_nothing_to_a_ready_site_and_a_passed_drill() {
    let lab = bare_site();
    let plugs = NODES.map(|node| lab.plug(node));
    let mut containers = lab.containers(OUTLIVE);
    let checkout = lab.folder().join("checkout");
    fs::create_dir(&checkout).unwrap();
    std::os::unix::fs::symlink(repository().join("manifests"), checkout.join("manifests")).unwrap();
    let before = lab.run(OUTLIVE, "doctor", &lab.kubeconfig());
    assert_eq!(before.status, Some(1), "{before}");

    for command in page::commands() {
        let screen = type_in(&lab, &mut containers, &checkout, &with_the_labs_plugs(&command, &plugs));
        if command.starts_with("helm ") {
            // A simulated Pod is Ready before its program is, so the test does the waiting of `--wait`.
            assert!(command.contains("--wait"), "{command}");
            eventually("outlive's programs are ready", PATIENCE, || {
                containers.sync();
                containers.check_readiness()
            });
            await_distrust_of_every_plug(&lab);
        } else if command.starts_with("outlive doctor") {
            assert!(screen.starts_with("Ready") && screen.contains("Accepted: home/zigbee"), "{screen}");
            for (namespace, app) in ON_THE_DRILLED_NODE {
                assert_eq!(node_of(&lab, namespace, app), DRILLED, "the drill would not move {app}");
            }
        }
    }

    for (namespace, app) in ON_THE_DRILLED_NODE {
        assert_ne!(node_of(&lab, namespace, app), DRILLED, "{app} has not moved");
    }
    for (name, plug) in NODES.into_iter().zip(&plugs) {
        let power_cuts = if name == DRILLED { 2 } else { 1 };
        assert_eq!(plug.commands(), [false, true].repeat(power_cuts), "{name}");
        let spec = &lab.get(&format!("node {name}"))["spec"];
        assert!(spec["unschedulable"].is_null() && spec["taints"].is_null(), "{name}: {spec}");
    }
    let drilled = lab.get(&format!("node {DRILLED}"));
    let result = drilled["metadata"]["annotations"]["outlive.dev/last-drill"].as_str().unwrap();
    let result: Value = serde_json::from_str(result).unwrap();
    assert_eq!((&result["passed"], &result["byHand"]), (&json!(true), &json!(false)), "{result}");
    println!("{}", fs::read_to_string(checkout.join("values.yaml")).unwrap());
}
