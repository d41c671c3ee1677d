//! All that the monitor knows of a site at one moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::UnreadKind;
use outlive_predict::{
    ClusterIndex, Forecast, Timers, WorkloadName, assumptions, has_another_node, ongoing, rank_nodes,
};
use outlive_prevent::finding::Level;
use outlive_prevent::resolver::PolicyResolver;

use crate::tune::decide::{self, TuneDecision, TuneGoal};

#[derive(Debug, Clone, Copy)]
pub struct AssessmentTime {
    pub timers: Timers,
    pub now: Timestamp,
}

pub struct Assessment {
    pub at: Timestamp,
    /// What each Ready node's loss would cost.
    pub losses: Forecast,
    /// What is down now.
    pub outage: Forecast,
    /// The Pods that `tune` would change, by their place in the cluster.
    pub to_tune: Vec<usize>,
    /// How many of those it would give the policy's seconds.
    pub untuned: usize,
    /// Workloads whose replicas all run on one node, though another could take one; with that node.
    pub piled_up: Vec<(WorkloadName, String)>,
    /// Nodes that are Ready, and still released.
    pub out_of_service: Vec<String>,
    pub findings: BTreeMap<(&'static str, Level), usize>,
}

impl Assessment {
    pub fn of(
        index: &ClusterIndex,
        judge: &PolicyResolver,
        AssessmentTime { timers, now }: AssessmentTime,
    ) -> Assessment {
        let cluster = index.cluster;
        let mut losses = rank_nodes(index, timers, "");
        losses.warn_of_what_is_unknown(index, 1);
        losses.assumptions = assumptions(timers, &index.releases);
        let mut plan = if decide::unread_required_kind(cluster).is_none() {
            decide::plan(index, judge, TuneGoal::Tune, "")
        } else {
            Vec::new()
        };
        plan.retain(|(_, decision)| decision.edit().is_some());
        let mut findings = BTreeMap::new();
        for workload in cluster.sources().chain(cluster.all_pods().map(|pod| &pod.workload)) {
            for judged in judge
                .engine(&workload.meta.namespace)
                .findings_for_a_report(workload)
                .iter()
                .filter(|each| !each.exempt)
            {
                *findings.entry((judged.rule.id, judged.level)).or_default() += 1;
            }
        }
        let returned = cluster.nodes.iter().filter(|node| node.is_ready() && node.is_released());
        Assessment {
            at: now,
            losses,
            outage: ongoing::why(index, timers, now, ""),
            untuned: plan.iter().filter(|(_, decision)| matches!(decision, TuneDecision::Tune(_))).count(),
            to_tune: plan.into_iter().map(|(pod, _)| pod).collect(),
            piled_up: piled_up(index),
            out_of_service: returned.map(|node| node.name().into()).collect(),
            findings,
        }
    }

    /// Without Nodes or Pods there is no forecast, and an empty one would read as an all-clear.
    pub fn blindness(&self) -> Option<&UnreadKind> {
        self.losses.unread.iter().find(|each| matches!(each.kind, ObjectKind::Node | ObjectKind::Pod))
    }

    /// Then time alone changes what there is to say.
    pub fn has_an_outage(&self) -> bool {
        !self.outage.nodes.is_empty() || self.outage.outcomes().next().is_some()
    }
}

fn piled_up(index: &ClusterIndex) -> Vec<(WorkloadName, String)> {
    let mut found = Vec::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        let runs = |&&other: &&usize| index.pod(other).is_serving();
        let is_replicated = pod
            .workload
            .known_owner()
            .is_some_and(|kind| kind.replaces_at_once() || kind == ObjectKind::StatefulSet);
        if !is_replicated || index.siblings(id).iter().find(runs) != Some(&id) {
            continue;
        }
        let nodes: Vec<_> =
            index.siblings(id).iter().filter(runs).map(|&other| index.node_of[other]).collect();
        let shares_a_disk = || {
            index.cluster.obstacles(pod).blocking_mount().is_some()
                && pod.workload.known_owner() != Some(ObjectKind::StatefulSet)
        };
        if nodes.len() > 1
            && nodes.iter().all(|&node| node == nodes[0])
            && !shares_a_disk()
            && has_another_node(index, id)
        {
            found.push((index.name_of(id), pod.node().into()));
        }
    }
    found
}
