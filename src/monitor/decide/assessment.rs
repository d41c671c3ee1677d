//! Runs the forecast and the rules over the whole cluster, and holds their results.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, UnreadKind};
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_predict::{ClusterIndex, Forecast, Outcome, Timers, assumptions, ongoing};
use outlive_prevent::finding::Level;
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::rules::NO_FAILOVER_CAPACITY;
use outlive_recover::fence::status::overview::FencerOverview;

use super::reboots::{Maintenance, RebootGate, nodes_in_maintenance};
use crate::doctor::piled_up::{PiledUpWorkload, piled_up_workloads};
use crate::doctor::{self, Room, Site, Verdict, WebhookCheck};
use crate::report::forecast::account::OutageAccount;
use crate::tune::decide::{self, TuneDecision, TuneGoal};

/// What one round has read.
pub struct AssessmentSources<'a> {
    pub index: &'a ClusterIndex<'a>,
    pub resolver: &'a PolicyResolver<'a>,
    pub timers: Timers,
    pub fencer: Option<Arc<FencerOverview>>,
    pub within_seconds: i64,
    pub now: Timestamp,
}

/// All that the monitor knows about the cluster at one moment.
pub struct Assessment {
    pub at: Timestamp,
    /// This forecast says what the loss of each Ready node would cost.
    pub losses: Arc<Forecast>,
    /// This is the verdict of `outlive doctor`.
    pub verdict: Arc<Verdict>,
    /// This forecast says what is down now.
    pub outage: Forecast,
    /// Each node that is in an outage has an account.
    pub accounts: Vec<OutageAccount>,
    /// This is `None` if no fencer is installed, or if its reports cannot be read.
    pub fencer: Option<Arc<FencerOverview>>,
    /// The Pods that `tune` would change, by their ids in the `ClusterIndex`.
    pub pods_to_tune: Vec<usize>,
    /// The number of those Pods that `tune` would give the policy's seconds, without the accepted ones.
    pub untuned_pods: usize,
    pub piled_up: Vec<PiledUpWorkload>,
    /// These nodes are Ready, but still released.
    pub out_of_service: Vec<String>,
    /// This is empty until [`Assessment::add_the_reboot_gate`] has run.
    pub reboot_gate: Arc<RebootGate>,
    pub in_maintenance: BTreeMap<String, Maintenance>,
    /// The number of findings for each rule and level.
    pub findings: BTreeMap<(&'static str, Level), usize>,
}

impl AssessmentSources<'_> {
    pub fn rank_nodes(&self) -> Arc<Forecast> {
        let mut losses = doctor::losses(self.index, self.timers);
        losses.assumptions = assumptions(self.timers, &self.index.releases);
        Arc::new(losses)
    }

    pub fn verdict(&self, losses: &Forecast, webhook: &WebhookCheck) -> Arc<Verdict> {
        Arc::new(Verdict::of(&Site {
            index: self.index,
            resolver: self.resolver,
            timers: self.timers,
            losses,
            fencer: self.fencer.as_deref(),
            webhook,
            within_seconds: self.within_seconds,
        }))
    }
}

impl Assessment {
    /// Assesses a cluster that has no fencer.
    #[cfg(test)]
    pub fn of(index: &ClusterIndex, resolver: &PolicyResolver, timers: Timers, now: Timestamp) -> Assessment {
        let within_seconds = doctor::DEFAULT_WITHIN_SECONDS;
        let sources = AssessmentSources { index, resolver, timers, fencer: None, within_seconds, now };
        let losses = sources.rank_nodes();
        let verdict = sources.verdict(&losses, &WebhookCheck::NotProbed);
        Assessment::new(sources, losses, verdict)
    }

    /// The ranking and the verdict are the costly parts. They do not depend on the time, so they may come from an
    /// earlier assessment of the same cluster.
    pub fn new(sources: AssessmentSources, losses: Arc<Forecast>, verdict: Arc<Verdict>) -> Assessment {
        let AssessmentSources { index, resolver, timers, fencer, now, .. } = sources;
        let cluster = index.cluster;
        let mut tuning = if decide::unread_required_kind(cluster).is_none() {
            decide::plan(index, resolver, TuneGoal::Tune, "")
        } else {
            Vec::new()
        };
        tuning.retain(|(_, decision)| decision.edit().is_some());
        let out_of_service = cluster.nodes.iter().filter(|node| node.is_ready() && node.is_released());
        let outage = ongoing::why(index, timers, now, "");
        let findings = count_findings(cluster, resolver, &verdict);
        Assessment {
            at: now,
            losses,
            verdict,
            accounts: OutageAccount::all(index, &outage, fencer.as_deref(), timers, now),
            outage,
            in_maintenance: nodes_in_maintenance(index, fencer.as_deref(), now),
            fencer,
            untuned_pods: tuning
                .iter()
                .filter(|(pod, decision)| {
                    matches!(decision, TuneDecision::Tune(_)) && !is_accepted(index, *pod)
                })
                .count(),
            pods_to_tune: tuning.into_iter().map(|(pod, _)| pod).collect(),
            piled_up: piled_up_workloads(index),
            out_of_service: out_of_service.map(|node| node.name().into()).collect(),
            reboot_gate: Arc::default(),
            findings,
        }
    }

    /// Takes the gate from `earlier` if that has the same ranking, and so is an assessment of the same cluster.
    pub fn add_the_reboot_gate(
        &mut self,
        index: &ClusterIndex,
        timers: Timers,
        earlier: Option<&Assessment>,
    ) {
        let is_the_same = |earlier: &&Assessment| {
            Arc::ptr_eq(&earlier.losses, &self.losses)
                && earlier.reboot_gate.silent_nodes == index.silent_nodes
                && earlier.reboot_gate.drilled_nodes == index.drilled_nodes
        };
        self.reboot_gate = match earlier.filter(is_the_same) {
            Some(earlier) => earlier.reboot_gate.clone(),
            None => Arc::new(RebootGate::of(index, timers)),
        };
    }

    /// The forecast is empty if the monitor may not list Nodes or Pods. That must not be shown as "all is well".
    pub fn unread_nodes_or_pods(&self) -> Option<&UnreadKind> {
        self.losses.unread.iter().find(|unread| matches!(unread.kind, ObjectKind::Node | ObjectKind::Pod))
    }

    /// Says whether time alone can change the assessment, because a node is down, a drill can expire, or a recovery
    /// can become overdue.
    ///
    /// A Pod can also wait while every node is Ready, for example for a volume. Its row changes only with the cluster.
    pub fn changes_with_time(&self) -> bool {
        !self.outage.nodes.is_empty()
            || !self.accounts.is_empty()
            || !self.reboot_gate.silent_nodes.is_empty()
            || !self.reboot_gate.drilled_nodes.is_empty()
            || self.outage.rows().any(|row| row.worst_pod.outcome == Outcome::Recovers)
    }
}

fn is_accepted(index: &ClusterIndex, pod: usize) -> bool {
    index.cluster.on_node_loss(index.pod(pod)) == Some(OnNodeLoss::Accept)
}

fn count_findings(
    cluster: &Cluster,
    resolver: &PolicyResolver,
    verdict: &Verdict,
) -> BTreeMap<(&'static str, Level), usize> {
    let mut counts = BTreeMap::new();
    if let Some(Room { finding: Some((level, _)), .. }) = verdict.room {
        counts.insert((NO_FAILOVER_CAPACITY.id, level), 1);
    }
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
