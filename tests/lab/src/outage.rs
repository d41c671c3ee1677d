//! Sets up a node's death, and reads from Pods how it goes.

use serde_json::{Value, json};

use crate::Lab;
use crate::install::repository;
use crate::wait::must;

impl Lab {
    /// Cordons every other node while `create` runs, which puts Pods on `node` without pinning them.
    /// `create` must wait until they are scheduled.
    #[track_caller]
    pub fn steer_to(&self, node: &str, create: impl FnOnce()) {
        let nodes = must(self.api().list("/api/v1/nodes"));
        let names = nodes.iter().filter_map(|node| node["metadata"]["name"].as_str());
        let others: Vec<_> = names.filter(|name| *name != node).collect();
        others.iter().for_each(|other| self.cordon(other, true));
        create();
        others.iter().for_each(|other| self.cordon(other, false));
    }

    /// Sets or lifts a cordon, and waits for the taint that follows it.
    #[track_caller]
    fn cordon(&self, node: &str, cordoned: bool) {
        let path = format!("/api/v1/nodes/{node}");
        must(self.api().patch(&path, &json!({"spec": {"unschedulable": cordoned}})).and_then(|r| r.text()));
        crate::eventually("the taint follows the cordon", crate::PATIENCE, || {
            let node = must(self.api().get(&path).and_then(|reply| reply.json()));
            has_taint(&node, "node.kubernetes.io/unschedulable") == cordoned
        });
    }

    /// Returns every Pod in the cluster.
    #[track_caller]
    pub fn pods(&self) -> Vec<Value> {
        must(self.api().list("/api/v1/pods"))
    }

    /// Returns the cluster as the manual's command prints it.
    #[track_caller]
    pub fn dump(&self) -> String {
        let manual =
            std::fs::read_to_string(repository().join("docs/forecast.md")).expect("the manual exists");
        let kinds: Vec<_> = manual.lines().filter_map(|line| line.strip_prefix("kinds=")).collect();
        self.kubectl(&format!("get {} -A -o yaml", kinds.concat().replace("$kinds", ""))).ok().stdout.clone()
    }
}

/// Returns whether a Pod is Ready and not being deleted.
pub fn is_serving(pod: &Value) -> bool {
    let ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    pod["metadata"]["deletionTimestamp"].is_null()
        && pod["status"]["conditions"].as_array().is_some_and(|conditions| conditions.iter().any(ready))
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().is_some_and(|taints| taints.iter().any(|taint| taint["key"] == key))
}
