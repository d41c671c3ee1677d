//! Runs the forecast and the rules over the whole cluster, and holds their results.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, UnreadKind};
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_predict::{
    ClusterIndex, Forecast, Outcome, Timers, WorkloadName, assumptions, has_another_node, ongoing, rank_nodes,
};
use outlive_prevent::finding::Level;
use outlive_prevent::resolver::PolicyResolver;

use crate::tune::decide::{self, TuneDecision, TuneGoal};

/// All that the monitor knows about the cluster at one moment.
pub struct Assessment {
    pub at: Timestamp,
    /// This forecast says what the loss of each Ready node would cost.
    pub losses: Arc<Forecast>,
    /// This forecast says what is down now.
    pub outage: Forecast,
    /// The Pods that `tune` would change, by their ids in the `ClusterIndex`.
    pub pods_to_tune: Vec<usize>,
    /// The number of those Pods that `tune` would give the policy's seconds, without the accepted ones.
    pub untuned_pods: usize,
    pub piled_up: Vec<PiledUpWorkload>,
    /// These nodes are Ready, but still released.
    pub out_of_service: Vec<String>,
    /// The number of findings for each rule and level.
    pub findings: BTreeMap<(&'static str, Level), usize>,
}

/// A workload whose replicas all run on one node, although another node could run one of them.
pub struct PiledUpWorkload {
    pub name: WorkloadName,
    pub node: String,
}

impl Assessment {
    pub fn of(index: &ClusterIndex, resolver: &PolicyResolver, timers: Timers, now: Timestamp) -> Assessment {
        let mut losses = rank_nodes(index, timers, "");
        losses.warn_of_what_is_unknown(index, 1);
        losses.assumptions = assumptions(timers, &index.releases);
        Assessment::with_losses(Arc::new(losses), index, resolver, timers, now)
    }

    /// Ranking the nodes is the costly part. It does not depend on the time, so `losses` may come from an earlier
    /// assessment of the same cluster.
    pub fn with_losses(
        losses: Arc<Forecast>,
        index: &ClusterIndex,
        resolver: &PolicyResolver,
        timers: Timers,
        now: Timestamp,
    ) -> Assessment {
        let cluster = index.cluster;
        let mut tuning = if decide::unread_required_kind(cluster).is_none() {
            decide::plan(index, resolver, TuneGoal::Tune, "")
        } else {
            Vec::new()
        };
        tuning.retain(|(_, decision)| decision.edit().is_some());
        let out_of_service = cluster.nodes.iter().filter(|node| node.is_ready() && node.is_released());
        Assessment {
            at: now,
            losses,
            outage: ongoing::why(index, timers, now, ""),
            untuned_pods: tuning
                .iter()
                .filter(|(pod, decision)| {
                    matches!(decision, TuneDecision::Tune(_)) && !is_accepted(index, *pod)
                })
                .count(),
            pods_to_tune: tuning.into_iter().map(|(pod, _)| pod).collect(),
            piled_up: piled_up_workloads(index),
            out_of_service: out_of_service.map(|node| node.name().into()).collect(),
            findings: count_findings(cluster, resolver),
        }
    }

    /// The forecast is empty if the monitor may not list Nodes or Pods. That must not be shown as "all is well".
    pub fn unread_nodes_or_pods(&self) -> Option<&UnreadKind> {
        self.losses.unread.iter().find(|unread| matches!(unread.kind, ObjectKind::Node | ObjectKind::Pod))
    }

    /// Says whether time alone can change the assessment, because a node is down or a recovery can become overdue.
    ///
    /// A Pod can also wait while every node is Ready, for example for a volume. Its row changes only with the cluster.
    pub fn changes_with_time(&self) -> bool {
        !self.outage.nodes.is_empty()
            || self.outage.rows().any(|row| row.worst_pod.outcome == Outcome::Recovers)
    }
}

fn is_accepted(index: &ClusterIndex, pod: usize) -> bool {
    index.cluster.on_node_loss(index.pod(pod)) == Some(OnNodeLoss::Accept)
}

fn count_findings(cluster: &Cluster, resolver: &PolicyResolver) -> BTreeMap<(&'static str, Level), usize> {
    let mut counts = BTreeMap::new();
    for workload in cluster.sources().chain(cluster.all_pods().map(|pod| &pod.workload)) {
        let engine = resolver.engine(&workload.meta.namespace);
        for finding in engine.findings_for_a_report(workload) {
            if !finding.exempt {
                *counts.entry((finding.rule.id, finding.level)).or_default() += 1;
            }
        }
    }
    counts
}

fn piled_up_workloads(index: &ClusterIndex) -> Vec<PiledUpWorkload> {
    let mut found = Vec::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        let Some(owner) = pod.workload.known_owner() else { continue };
        if !owner.replaces_at_once() && owner != ObjectKind::StatefulSet {
            continue;
        }
        let mut replicas = index.siblings(id).iter().copied().filter(|&other| index.pod(other).is_serving());
        // Each workload is checked once, at its first serving Pod.
        if replicas.next() != Some(id) {
            continue;
        }
        let other_nodes: Vec<_> = replicas.map(|other| index.node_of[other]).collect();
        if other_nodes.is_empty() || other_nodes.iter().any(|&node| node != index.node_of[id]) {
            continue;
        }
        // Replicas that share a single-node volume have to run together.
        let shares_a_volume =
            owner != ObjectKind::StatefulSet && index.cluster.obstacles(pod).blocking_mount().is_some();
        if !shares_a_volume && !is_accepted(index, id) && has_another_node(index, id) {
            found.push(PiledUpWorkload { name: index.name_of(id), node: pod.node().into() });
        }
    }
    found
}
