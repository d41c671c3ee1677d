//! Writes what `tune` changed, what it left alone, and why.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::failover::NodeLossTaint;
use outlive_model::text::{count, few, to_safe_json};
use outlive_predict::{ClusterIndex, WorkloadName};
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::tuning::{TolerationOrigin, describe};
use serde::Serialize;

use super::forecast::paragraph;
use crate::tune::decide::{TuneDecision, TuneGoal, TuneReason};

/// The webhook never sees the Pods of this namespace.
const KUBE_SYSTEM: &str = "kube-system";

pub struct TuneReport {
    pub pods: Vec<TunedPod>,
    pub aim: TuneGoal,
    pub dry_run: bool,
    pub monitor_tunes: bool,
    /// Each complaint is about a namespace whose labels do not have their full effect.
    pub complaints: Vec<String>,
}

pub struct TunedPod {
    workload: WorkloadName,
    pod: String,
    is_enforced: bool,
    default_seconds: i64,
    pub result: Result<TuneDecision, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TuneReportJson<'a> {
    dry_run: bool,
    pods: Vec<TunedPodJson<'a>>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TunedPodJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    pod: &'a str,
    result: &'static str,
    code: Option<&'static str>,
    message: String,
    /// The seconds appear only for a toleration that was changed.
    not_ready: Option<i64>,
    unreachable: Option<i64>,
}

impl TunedPod {
    pub fn new(
        index: &ClusterIndex,
        pod: usize,
        judge: &PolicyResolver,
        result: Result<TuneDecision, String>,
    ) -> TunedPod {
        let workload = index.name_of(pod);
        let result = match result {
            // All that went was a mark which no longer holds.
            Ok(TuneDecision::Mark(edit)) if edit.origins == [TolerationOrigin::Author; 2] => {
                Ok(TuneDecision::Leave(TuneReason::Authors))
            }
            other => other,
        };
        TunedPod {
            pod: index.pod(pod).name().into(),
            is_enforced: judge.enforces(&workload.namespace),
            default_seconds: judge.engine(&workload.namespace).policy.tuning.cluster_default,
            workload,
            result,
        }
    }

    fn outcome(&self) -> &'static str {
        match self.result {
            Ok(TuneDecision::Tune(_)) => "tuned",
            Ok(TuneDecision::Restore(..)) => "restored",
            Ok(TuneDecision::Mark(_) | TuneDecision::AlreadyTuned) => "already-tuned",
            Ok(TuneDecision::Leave(_)) => "left",
            Err(_) => "failed",
        }
    }

    fn detail(&self) -> String {
        match &self.result {
            Ok(TuneDecision::Tune(edit)) => describe(&edit.changes).to_string(),
            Ok(TuneDecision::Restore(_, TuneReason::Undone)) => format!("{} s", self.default_seconds),
            Ok(TuneDecision::Restore(_, why)) => format!("{} s, because {why}", self.default_seconds),
            Ok(TuneDecision::Mark(_) | TuneDecision::AlreadyTuned) => String::new(),
            Ok(TuneDecision::Leave(why)) => why.to_string(),
            Err(error) => error.clone(),
        }
    }

    fn output(&self) -> TunedPodJson<'_> {
        let changes = self.result.iter().filter_map(TuneDecision::edit).flat_map(|edit| &edit.changes);
        let seconds =
            |taint| changes.clone().find(|change| change.taint == taint).map(|change| change.seconds);
        TunedPodJson {
            kind: &self.workload.kind,
            namespace: &self.workload.namespace,
            name: &self.workload.name,
            pod: &self.pod,
            result: self.outcome(),
            code: match self.result {
                Ok(TuneDecision::Restore(_, why) | TuneDecision::Leave(why)) => Some(why.code()),
                _ => None,
            },
            message: self.detail(),
            not_ready: seconds(NodeLossTaint::NotReady),
            unreachable: seconds(NodeLossTaint::Unreachable),
        }
    }
}

impl TuneReport {
    pub fn json(&self) -> String {
        let pods = self.pods.iter().map(TunedPod::output).collect();
        to_safe_json(&TuneReportJson { dry_run: self.dry_run, pods, warnings: self.warnings() })
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        let mut tallies = Vec::new();
        for (outcome, dry) in
            [("tuned", "to tune"), ("restored", "to restore"), ("left", "left"), ("failed", "failed")]
        {
            let word = if self.dry_run { dry } else { outcome };
            let mut lines: BTreeMap<_, usize> = BTreeMap::new();
            for done in self.with(outcome) {
                *lines.entry((&done.workload, done.detail())).or_default() += 1;
            }
            for ((workload, detail), pods) in lines {
                out += &paragraph(
                    &format!("{word:<11}"),
                    &format!("{workload}, {}: {detail}", count(pods, "Pod")),
                );
            }
            tallies.push((self.with(outcome).count(), if outcome == "left" { "left alone" } else { word }));
        }
        tallies.push((self.with("already-tuned").count(), "tuned already"));
        let tallies: Vec<_> = tallies
            .iter()
            .filter(|(pods, _)| *pods > 0)
            .map(|(pods, word)| format!("{} {word}", count(*pods, "Pod")))
            .collect();
        out.extend(self.warnings().iter().map(|warning| paragraph("warning: ", warning)));
        let tally = match self.aim {
            _ if !tallies.is_empty() => tallies.join(", "),
            TuneGoal::Tune => "No Pod runs there that could be tuned".into(),
            TuneGoal::Undo => "No Pod there was tuned by outlive".into(),
        };
        out + &paragraph(
            "",
            &format!(
                "{tally}. {}",
                if self.dry_run { "Nothing was changed." } else { "None was restarted." }
            ),
        )
    }

    fn with(&self, outcome: &str) -> impl Iterator<Item = &TunedPod> {
        self.pods.iter().filter(move |done| done.outcome() == outcome)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.complaints.clone();
        let mut tuned = self.with("tuned").chain(self.with("already-tuned"));
        if let Some(done) =
            tuned.find(|done| done.workload.namespace == KUBE_SYSTEM).filter(|_| !self.monitor_tunes)
        {
            warnings.push(format!(
                "a replacement in {KUBE_SYSTEM} starts with {} s again. To keep it tuned, run: outlive monitor --tune",
                done.default_seconds
            ));
        }
        let enforced = self.with("restored").filter(|done| done.is_enforced && self.aim == TuneGoal::Undo);
        let namespaces: Vec<_> =
            enforced.map(|done| &done.workload.namespace).collect::<BTreeSet<_>>().into_iter().collect();
        if !namespaces.is_empty() {
            let by = if self.monitor_tunes {
                "monitor --tune runs, and will tune these again"
            } else {
                "the webhook tunes new Pods, and a monitor --tune would tune these again"
            };
            warnings.push(format!("{by}, while the label stays at enforce on {}", few(&namespaces)));
        }
        warnings
    }
}
