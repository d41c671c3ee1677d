//! Workloads that are still down though no Pod of theirs is left on a dead node.
//!
//! A release, a forced deletion or the deletion of the Node removes the old Pod. What is then wrong shows on its
//! replacement alone.

use std::collections::{BTreeSet, HashSet};

use super::affinity::attracts_itself;
use super::outage::{FORCED_DETACH, Outage};
use super::scheduler::Scheduler;
use super::{Fate, Index, Outcome, release_command};
use crate::model::ObjectKind;
use crate::model::cluster::{Attached, Pod};
use crate::model::facts::Table;
use crate::model::failover::{Hold, Pin};
use crate::text::count;

/// A Pod that does not run, and the node that it is down for.
pub struct Casualty {
    pub pod: usize,
    pub node: String,
    pub fate: Fate,
}

impl Casualty {
    pub fn on_their_nodes(index: &Index, fates: Vec<(usize, Fate)>) -> Vec<Casualty> {
        fates
            .into_iter()
            .map(|(pod, fate)| Casualty { pod, node: index.pod(pod).node().into(), fate })
            .collect()
    }
}

pub struct Aftermath {
    pub casualties: Vec<Casualty>,
    pub warnings: Vec<String>,
}

impl Aftermath {
    /// `explained` holds the workloads whose replacements the outage itself accounts for.
    pub fn of(index: &Index, outage: &Outage, explained: &HashSet<usize>) -> Aftermath {
        let scheduler = Scheduler::new(index, outage, HashSet::new());
        let held = held_by_lost_nodes(index, outage);
        let mut casualties = Vec::new();
        let mut unexplained = 0;
        for (id, pod) in index.cluster.pods.iter().enumerate() {
            if pod.view.is_mirror_pod() || pod.view.known_owner() == Some(ObjectKind::DaemonSet) {
                continue;
            }
            let is_new = !pod.ready && !pod.is_terminating() && !explained.contains(&index.workload_of[id]);
            let found = match index.node_of[id] {
                None if !pod.node().is_empty() => {
                    Some((pod.node().to_owned(), on_a_deleted_node(index, pod)))
                }
                None if is_new && pod.unschedulable => {
                    let found = without_a_node(&scheduler, id);
                    unexplained += usize::from(found.is_none());
                    found
                }
                Some(node) if is_new && index.node(node).is_ready() => {
                    without_its_volume(index, pod, node, &held)
                }
                _ => None,
            };
            if let Some((node, fate)) = found {
                casualties.push(Casualty { pod: id, node, fate });
            }
        }
        let mut warnings = Vec::new();
        if unexplained > 0 {
            warnings.push(format!(
                "{} cannot be scheduled, for no reason that a dead node explains; see: kubectl get pods -A \
                 --field-selector spec.nodeName=",
                count(unexplained, "Pod")
            ));
        }
        Aftermath { casualties, warnings }
    }
}

/// The volumes that are attached to a node which is dead, or whose Node was deleted.
fn held_by_lost_nodes<'a>(index: &Index<'a>, outage: &Outage) -> Vec<Attached<'a>> {
    let cluster = index.cluster;
    let mut lost: BTreeSet<_> = cluster.attachments.iter().map(|each| each.spec.node_name.as_str()).collect();
    for node in &cluster.nodes {
        lost.remove(node.name());
    }
    lost.extend(outage.deaths.keys().map(|&node| index.node(node).name()));
    lost.into_iter().flat_map(|node| cluster.attached_to(node)).collect()
}

fn on_a_deleted_node(index: &Index, pod: &Pod) -> Fate {
    if pod.view.is_ownerless_pod() {
        return Fate::untimed(
            Outcome::Lost,
            "its Node was deleted, and it has no controller to recreate it",
            None,
        );
    }
    let mut fate = Fate::untimed(
        Outcome::Unknown,
        format!(
            "its Node was deleted: Kubernetes removes Pod {} in about a minute, though it may show Running",
            pod.name()
        ),
        Some("make sure that the machine is off, and run outlive why again".into()),
    );
    if !index.cluster.disks_of(pod).is_empty() {
        fate.because(format!("its volumes are detached by force {FORCED_DETACH} s after that"));
    }
    fate
}

/// `None` where it would be no better off with the dead nodes back.
fn without_a_node(scheduler: &Scheduler, id: usize) -> Option<(String, Fate)> {
    let index = scheduler.index;
    let pod = index.pod(id);
    let mounts = index.cluster.inventory.facts.mounts(&pod.view, &Table::default());
    // A claim that is not bound keeps it waiting with any number of nodes.
    if mounts.iter().any(|mount| !mount.complete) {
        return None;
    }
    let pin = Pin::of(&pod.view, &mounts).filter(|pin| pin.certain);
    let Some(dead) = scheduler.outage.deaths.keys().copied().find(|&node| scheduler.allows(id, node)) else {
        let has_no_node_at_all = (0..index.cluster.nodes.len()).all(|node| !scheduler.allows(id, node));
        let pin = pin.filter(|_| has_no_node_at_all)?;
        let cause = format!("{}, and the cluster has no such node", pin.cause);
        let remedy = "join that machine again, or remove what ties the workload to it";
        return Some((
            pin.node.unwrap_or_default(),
            Fate::untimed(Outcome::Stranded, cause, Some(remedy.into())),
        ));
    };
    let node = index.node(dead);
    let mut remedy = format!("bring {} back", node.name());
    if node.is_released() {
        remedy += &format!(", then: outlive release {} --undo", node.name());
    }
    let fate = match (pin, scheduler.find(id)) {
        (Some(pin), _) => Fate::untimed(Outcome::Stranded, pin.cause, Some(remedy)),
        (None, Err(why)) => {
            Fate::untimed(Outcome::Stranded, format!("no node can take it: {why}"), Some(remedy))
        }
        (None, Ok(_)) if !attracts_itself(pod) => return None,
        (None, Ok(_)) => Fate::untimed(
            Outcome::Unknown,
            format!(
                "Pod {} followed a dead Pod by its affinity, and the scheduler has not looked again",
                pod.name()
            ),
            Some(describe(pod)),
        ),
    };
    Some((node.name().to_owned(), fate))
}

fn without_its_volume(index: &Index, pod: &Pod, node: usize, held: &[Attached]) -> Option<(String, Fate)> {
    let cluster = index.cluster;
    let mounts = cluster.inventory.facts.mounts(&pod.view, &Table::default());
    if !mounts.iter().any(|mount| mount.hold >= Hold::Node) {
        return None;
    }
    let here = &index.node(node).status.volumes_attached;
    let is_here = |name: &String| here.iter().any(|each| each.name == *name);
    let mut missing = cluster.disks_of(pod);
    missing.retain(|disk| !disk.attached_name.as_ref().is_some_and(is_here));
    let Some(holder) = held.iter().find(|each| missing.iter().any(|disk| disk.volume == each.volume)) else {
        // A deleted Node takes the only record of an in-tree volume along.
        let disk = missing.iter().find(|disk| disk.attached_name.is_some())?;
        let cause = format!(
            "Pod {} waits for volume {} to be attached. If a deleted Node had it, that takes up to {FORCED_DETACH} s",
            pod.name(),
            disk.volume
        );
        return Some((pod.node().to_owned(), Fate::untimed(Outcome::Unknown, cause, Some(describe(pod)))));
    };
    let remedy = match cluster.node(holder.node) {
        Some(_) => release_command(holder.node),
        None => "make sure that the machine is off, and wait: a deleted Node cannot be released".into(),
    };
    let cause = format!("Pod {} waits on Multi-Attach: {holder} is still on {}", pod.name(), holder.node);
    let mut fate = Fate::untimed(Outcome::Stuck, cause, Some(remedy));
    fate.because(format!(
        "the old Pod is gone, and {FORCED_DETACH} s after that the volume is detached by force"
    ));
    Some((holder.node.to_owned(), fate))
}

fn describe(pod: &Pod) -> String {
    format!("look at its Events: kubectl describe pod -n {} {}", pod.namespace(), pod.name())
}
