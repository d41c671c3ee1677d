//! Finds the changes to a cluster that may shorten a wait, and makes them on a copy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::facts::Facts;
use outlive_model::object::meta::MODE_LABEL;
use outlive_model::object::pod::Toleration;
use outlive_predict::{PlatformRole, WorkloadName, another_node};
use outlive_prevent::tuning::TolerationChange;

use super::Site;
use super::piled_up::{PiledUpWorkload, piled_up_workloads};
use super::waits::{Subject, Waits};
use crate::tune::decide::{TuneDecision, TuneGoal, decide};

/// Pods and nodes are named by their ids in the `ClusterIndex`.
pub enum Change {
    Tune { namespace: String, pods: Vec<(usize, Vec<TolerationChange>)> },
    SecondReplica { name: WorkloadName, role: PlatformRole, pod: usize, to: usize },
    Spread { name: WorkloadName, pod: usize, to: usize },
}

/// Returns the changes that touch a Pod on one of these nodes.
pub fn candidates(site: &Site, waits: &Waits, nodes: &[usize]) -> Vec<Change> {
    let mut changes = tunings(site, nodes);
    for &node in nodes {
        changes.extend(second_replicas(site, waits, node));
    }
    for PiledUpWorkload { name, pod, .. } in piled_up_workloads(site.index) {
        if site.index.node_of[pod].is_some_and(|node| nodes.contains(&node))
            && let Some(to) = another_node(site.index, pod)
        {
            changes.push(Change::Spread { name, pod, to });
        }
    }
    changes
}

/// Asks `outlive tune` what it would do if every namespace were at `enforce`.
fn tunings(site: &Site, nodes: &[usize]) -> Vec<Change> {
    let index = site.index;
    let pods: Vec<_> = nodes.iter().flat_map(|&node| &index.pods_on[node]).copied().collect();
    let facts =
        at_enforce(index.cluster.facts(), pods.iter().map(|&pod| index.pod(pod).namespace()).collect());
    let resolver = site.resolver.with_facts(&facts);
    let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in pods {
        let pod = index.pod(id);
        if let Some(TuneDecision::Tune(edit)) = decide(index, &resolver, TuneGoal::Tune, id, pod) {
            by_namespace.entry(pod.namespace()).or_default().push((id, edit.changes));
        }
    }
    by_namespace
        .into_iter()
        .map(|(namespace, pods)| Change::Tune { namespace: namespace.into(), pods })
        .collect()
}

fn at_enforce(facts: &Facts, namespaces: BTreeSet<&str>) -> Facts {
    let mut changed = facts.clone();
    changed.is_audit_only = false;
    for namespace in namespaces {
        let labels = facts.namespaces.get("", namespace).into_iter().flat_map(|labels| labels.iter());
        let labels = labels.filter(|&(key, _)| key != MODE_LABEL).chain([(MODE_LABEL, "enforce")]);
        changed.namespaces.set("", namespace, Some(labels.collect()));
    }
    changed
}

/// Only DNS and ingress controllers are known to work with a second replica, and only if they have no volume.
fn second_replicas(site: &Site, waits: &Waits, node: usize) -> Vec<Change> {
    let index = site.index;
    let mut changes = Vec::new();
    for (subject, _) in waits.late(index.node(node).name(), site.within_seconds) {
        let Subject::Platform(role @ (PlatformRole::Dns | PlatformRole::Ingress), name) = subject else {
            continue;
        };
        let Some(&pod) = index.pods_on[node].iter().find(|&&pod| index.name_of(pod) == *name) else {
            continue;
        };
        let can_be_scaled = name.kind == ObjectKind::Deployment.name()
            && index.cluster.wanted_replicas(index.pod(pod)) == Some(1)
            && index.pod(pod).spec().claim_names().next().is_none();
        if can_be_scaled && let Some(to) = another_node(index, pod) {
            changes.push(Change::SecondReplica { name: name.clone(), role: *role, pod, to });
        }
    }
    changes
}

impl Change {
    pub fn apply(&self, cluster: &mut Cluster) {
        match self {
            Change::Tune { pods, .. } => {
                for (pod, changes) in pods {
                    tune(Arc::make_mut(&mut cluster.pods[*pod]), changes);
                }
            }
            Change::SecondReplica { pod, to, .. } => {
                let mut second = Pod::clone(&cluster.pods[*pod]);
                second.workload.meta.name += "-second";
                second.workload.template.spec.node_name = cluster.nodes[*to].name().into();
                cluster.pods.push(Arc::new(second));
            }
            Change::Spread { pod, to, .. } => {
                let node = cluster.nodes[*to].name().into();
                Arc::make_mut(&mut cluster.pods[*pod]).workload.template.spec.node_name = node;
            }
        }
    }

    /// Returns whether the change acts on the subject directly, and not through something that the subject needs.
    pub fn acts_on(&self, subject: &Subject) -> bool {
        let (its_namespace, its_workload) = match subject {
            Subject::ControlPlane(_) => return false,
            Subject::Platform(_, name) | Subject::Workload(name) => (&name.namespace, Some(name)),
            Subject::Host { namespace, .. } | Subject::Service { namespace, .. } => (namespace, None),
        };
        match self {
            Change::Tune { namespace, .. } => namespace == its_namespace,
            Change::SecondReplica { name, .. } | Change::Spread { name, .. } => its_workload == Some(name),
        }
    }
}

fn tune(pod: &mut Pod, changes: &[TolerationChange]) {
    let mut tolerations = pod.spec().tolerations.to_vec();
    for change in changes {
        match change.index {
            Some(index) => tolerations[index].toleration_seconds = Some(change.seconds),
            None => tolerations.push(Toleration {
                key: change.taint.key().into(),
                operator: "Exists".into(),
                effect: "NoExecute".into(),
                toleration_seconds: Some(change.seconds),
                ..Toleration::default()
            }),
        }
    }
    pod.workload.template.spec.tolerations = tolerations.into_iter().collect();
}
