//! The fencer under its own ServiceAccount, with real controllers, simulated nodes, and plugs that switch those.

mod add;
mod coverage;
mod evidence;
mod hang;
mod home_assistant;
mod kept_pods;
mod no_proof;
mod pause;
mod permissions;
mod pod_policy;
mod power_cut;
mod reasons_to_fence;
mod return_to_service;
mod server_death;
mod stack;
mod survival;
mod test_all;
mod watchdog;
mod wiring;

use std::time::Duration;

use outlive_lab::{
    CommandOutput, FENCE_NAMESPACE, Lab, PATIENCE, Plug, eventually, fence_config, has_taint, is_serving,
};
use serde_json::Value;

use crate::cluster::OUTLIVE;
use crate::objects::deployment;

const NODES: [&str; 3] = ["a", "b", "c"];
/// Simulated nodes beat every second, and a busy machine can make one a few seconds late.
const TIMERS: &str = "suspectAfter: 6\nforceAfter: 10\nreturnAfter: 2";
const LONG: Duration = Duration::from_secs(120);

struct FencedSite {
    plugs: [Plug; 3],
    lab: Lab,
}

impl FencedSite {
    /// The fencer is installed, and not started.
    fn new(settings: &str) -> FencedSite {
        FencedSite::on(Lab::builder().nodes(&NODES).start(), settings)
    }

    fn on(lab: Lab, settings: &str) -> FencedSite {
        lab.namespace("plant", &[]);
        let site = FencedSite { plugs: NODES.map(|node| lab.plug(node)), lab };
        site.lab.install_fencer(&site.config(settings));
        site
    }

    fn config(&self, settings: &str) -> String {
        fence_config(&format!("{TIMERS}\n{settings}"), &Vec::from_iter(NODES.into_iter().zip(&self.plugs)))
    }

    /// Puts `web`, and `db` and `queue` with a disk each, on node a.
    fn deploy(&self) {
        self.lab.steer_to("a", || {
            self.lab.kubectl("apply -n plant -f tests/lab/demo/outage.yaml").ok();
            eventually("the workloads run", PATIENCE, || self.ready_on(|node| node == "a") == 3);
        });
    }

    /// Applies workloads that make so many Pods in all, and returns once those run on the node.
    fn run_on(&self, node: &str, pods: usize, manifest: &str) {
        let before = self.ready_on(|each| each == node);
        self.lab.steer_to(node, || {
            self.lab.apply("plant", manifest).ok();
            eventually("the Pods run", PATIENCE, || self.ready_on(|each| each == node) == before + pods);
        });
    }

    /// Only a node with a Pod that can move is released.
    fn run_something_on(&self, node: &str) {
        self.run_on(node, 1, &deployment(&format!("on-{node}")).to_string());
    }

    fn ready_on(&self, is_wanted: impl Fn(&Value) -> bool) -> usize {
        // The Pods of the fencer's deleted Deployment linger for a moment.
        let pods = self.lab.pods().into_iter().filter(|pod| pod["metadata"]["namespace"] != FENCE_NAMESPACE);
        pods.filter(|pod| is_serving(pod) && is_wanted(&pod["spec"]["nodeName"])).count()
    }

    fn outlive(&self, args: &str) -> CommandOutput {
        self.lab.run(OUTLIVE, args, &self.lab.kubeconfig())
    }

    fn status(&self) -> Value {
        let output = self.outlive("fence status -o json");
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {output}"))
    }

    /// `pointer` leads into the JSON of `fence status`.
    #[track_caller]
    fn await_status(&self, pointer: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        eventually(&format!("{pointer} is {expected}"), LONG, || {
            let status = self.status();
            std::thread::sleep(Duration::from_millis(300));
            if status.pointer(pointer) == Some(&expected) { Ok(()) } else { Err(status) }
        });
    }

    fn node(&self, name: &str) -> Value {
        self.lab.api().get(&format!("/api/v1/nodes/{name}")).unwrap().json().unwrap()
    }

    fn is_released(&self, name: &str) -> bool {
        has_taint(&self.node(name), "node.kubernetes.io/out-of-service")
    }

    /// The reasons in the history of a node.
    fn event_reasons(&self, node: &str) -> Vec<String> {
        let status = self.status();
        let entries = status["history"].as_array().unwrap().iter().filter(|entry| entry["node"] == node);
        entries.map(|entry| entry["reason"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    fn await_event(&self, node: &str, reason: &str) {
        eventually(&format!("the fencer records {reason} for {node}"), LONG, || {
            std::thread::sleep(Duration::from_millis(300));
            if self.event_reasons(node).iter().any(|each| each == reason) {
                Ok(())
            } else {
                Err(self.outlive("fence status"))
            }
        });
    }
}

/// Whether the output says so, wherever its lines break.
#[track_caller]
fn assert_says(output: &CommandOutput, words: &str) {
    let text = format!("{} {}", output.stdout, output.stderr);
    assert!(
        text.split_whitespace().collect::<Vec<_>>().join(" ").contains(words),
        "no {words:?} in {output}"
    );
}
