//! Says which nodes must not be rebooted now, and which nodes may be down on purpose.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use outlive_predict::{ClusterIndex, Timers, blocked_reboots};
use outlive_recover::fence::status::overview::FencerOverview;

use super::drills::drill_that_goes_as_planned;

/// The gate costs a drain's forecast for each node. It does not depend on the time, so it lasts until the cluster changes.
#[derive(Default)]
pub struct RebootGate {
    /// This says, by each node's name, whether its reboot must wait.
    pub is_blocked: BTreeMap<String, bool>,
    /// These nodes were silent when the gate was computed. Heartbeats stop and return without a change of the cluster.
    pub silent_nodes: BTreeSet<String>,
    /// These nodes were in a drill then. A drill can expire without a change of the cluster too.
    pub drilled_nodes: BTreeSet<String>,
}

impl RebootGate {
    pub fn of(index: &ClusterIndex, timers: Timers) -> RebootGate {
        RebootGate {
            is_blocked: blocked_reboots(index, timers),
            silent_nodes: index.silent_nodes.clone(),
            drilled_nodes: index.drilled_nodes.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Maintenance {
    /// The node is cordoned, and all Pods that can move have left it.
    Drained,
    Drill,
}

/// A cordon alone is no maintenance, because the Pods of a cordoned node still die with it.
pub fn nodes_in_maintenance(
    index: &ClusterIndex,
    fencer: Option<&FencerOverview>,
    now: Timestamp,
) -> BTreeMap<String, Maintenance> {
    let mut nodes = BTreeMap::new();
    for (node, pods) in index.cluster.nodes.iter().zip(&index.pods_on) {
        if drill_that_goes_as_planned(node.name(), index.cluster, fencer, now).is_some() {
            nodes.insert(node.name().to_owned(), Maintenance::Drill);
        } else if node.spec.unschedulable && pods.iter().all(|&pod| index.pod(pod).belongs_to_its_node()) {
            nodes.insert(node.name().to_owned(), Maintenance::Drained);
        }
    }
    nodes
}

#[cfg(test)]
mod tests {
    use outlive_prevent::testing;

    use super::*;

    #[test]
    fn maintenance_takes_a_finished_drain_or_a_running_drill() {
        let site = r#"
{apiVersion: v1, kind: Node, metadata: {name: empty}, status: READY}
---
{apiVersion: v1, kind: Node, metadata: {name: cordoned}, spec: {unschedulable: true}, status: READY}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: a}, spec: {nodeName: cordoned}}
---
{apiVersion: v1, kind: Node, metadata: {name: drained}, spec: {unschedulable: true}, status: READY}
---
{apiVersion: v1, kind: Pod, spec: {nodeName: drained}, metadata: {name: agent, namespace: a,
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: drilled, annotations: {outlive.dev/drill:
  '{"version":1,"started":"2030-01-01T10:00:00Z","until":"2030-01-01T10:15:00Z","by":"ann","byHand":false}'}},
  status: READY}
"#;
        let at = |site: &str, time: &str| {
            let cluster =
                testing::cluster(&site.replace("READY", "{conditions: [{type: Ready, status: 'True'}]}"));
            let nodes = nodes_in_maintenance(&ClusterIndex::new(&cluster), None, time.parse().unwrap());
            Vec::from_iter(nodes.into_keys())
        };
        assert_eq!(at(site, "2030-01-01T10:05:00Z"), ["drained", "drilled"]);
        assert_eq!(at(site, "2030-01-01T10:15:00Z"), ["drained"]);
        let second_failure = site.replacen("READY", "{conditions: [{type: Ready, status: Unknown}]}", 1);
        assert_eq!(at(&second_failure, "2030-01-01T10:05:00Z"), ["drained"]);
    }
}
