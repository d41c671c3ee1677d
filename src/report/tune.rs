//! Writes what `tune` changed, what it left alone, and why.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::failover::NodeLossTaint;
use outlive_model::text::{count, few, to_safe_json};
use outlive_predict::{ClusterIndex, WorkloadName};
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::tuning::describe;
use serde::Serialize;

use super::forecast::paragraph;
use crate::tune::decide::{TuneDecision, TuneGoal, TuneReason};

/// The webhook never sees the Pods of this namespace.
const KUBE_SYSTEM: &str = "kube-system";

pub struct TuneReport {
    pub pods: Vec<TunedPod>,
    pub goal: TuneGoal,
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

/// The report sorts each Pod into one of these groups. The JSON has the group's name as `result`.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum TuneOutcome {
    Tuned,
    Restored,
    AlreadyTuned,
    Left,
    Failed,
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
        resolver: &PolicyResolver,
        result: Result<TuneDecision, String>,
    ) -> TunedPod {
        let workload = index.name_of(pod);

        TunedPod {
            pod: index.pod(pod).name().into(),
            is_enforced: resolver.enforces(&workload.namespace),
            default_seconds: resolver.engine(&workload.namespace).policy.tuning.cluster_default,
            workload,
            result,
        }
    }

    fn outcome(&self) -> TuneOutcome {
        match self.result {
            Ok(TuneDecision::Tune(_)) => TuneOutcome::Tuned,
            Ok(TuneDecision::Restore(..)) => TuneOutcome::Restored,
            Ok(TuneDecision::Mark(_) | TuneDecision::AlreadyTuned) => TuneOutcome::AlreadyTuned,
            Ok(TuneDecision::Leave(_) | TuneDecision::RemoveMark(_)) => TuneOutcome::Left,
            Err(_) => TuneOutcome::Failed,
        }
    }

    fn detail(&self) -> String {
        match &self.result {
            Ok(TuneDecision::Tune(edit)) => describe(&edit.changes).to_string(),
            Ok(TuneDecision::Restore(_, TuneReason::Undone)) => format!("{} s", self.default_seconds),
            Ok(TuneDecision::Restore(_, reason)) => format!("{} s, because {reason}", self.default_seconds),
            Ok(decision) => decision.reason().map(|reason| reason.to_string()).unwrap_or_default(),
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
            result: self.outcome().into(),
            code: self.result.as_ref().ok().and_then(TuneDecision::reason).map(TuneReason::code),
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
        let tuned = if self.dry_run { "to tune" } else { "tuned" };
        let restored = if self.dry_run { "to restore" } else { "restored" };
        let mut out = self.lines(TuneOutcome::Tuned, tuned);
        out += &self.lines(TuneOutcome::Restored, restored);
        out += &self.lines(TuneOutcome::Left, "left");
        out += &self.lines(TuneOutcome::Failed, "failed");
        out.extend(self.warnings().iter().map(|warning| paragraph("warning: ", warning)));

        let mut totals = Vec::new();
        for (outcome, label) in [
            (TuneOutcome::Tuned, tuned),
            (TuneOutcome::Restored, restored),
            (TuneOutcome::Left, "left alone"),
            (TuneOutcome::Failed, "failed"),
            (TuneOutcome::AlreadyTuned, "tuned already"),
        ] {
            let pods = self.with(outcome).count();
            if pods > 0 {
                totals.push(format!("{} {label}", count(pods, "Pod")));
            }
        }
        let summary = if !totals.is_empty() {
            totals.join(", ")
        } else if self.goal == TuneGoal::Tune {
            "No Pod runs there that could be tuned".into()
        } else {
            "No Pod there was tuned by outlive".into()
        };
        let ending = if self.dry_run { "Nothing was changed." } else { "None was restarted." };
        out + &paragraph("", &format!("{summary}. {ending}"))
    }

    /// Writes one line for the Pods of each workload that have this outcome for the same reason.
    fn lines(&self, outcome: TuneOutcome, label: &str) -> String {
        let mut groups: BTreeMap<_, usize> = BTreeMap::new();
        for pod in self.with(outcome) {
            *groups.entry((&pod.workload, pod.detail())).or_default() += 1;
        }
        let mut out = String::new();
        for ((workload, detail), pods) in groups {
            out +=
                &paragraph(&format!("{label:<11}"), &format!("{workload}, {}: {detail}", count(pods, "Pod")));
        }
        out
    }

    fn with(&self, outcome: TuneOutcome) -> impl Iterator<Item = &TunedPod> {
        self.pods.iter().filter(move |pod| pod.outcome() == outcome)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.complaints.clone();
        let mut tuned = self.with(TuneOutcome::Tuned).chain(self.with(TuneOutcome::AlreadyTuned));
        if !self.monitor_tunes
            && let Some(pod) = tuned.find(|pod| pod.workload.namespace == KUBE_SYSTEM)
        {
            warnings.push(format!(
                "a replacement in {KUBE_SYSTEM} starts with {} s again. To keep it tuned, run: outlive monitor --tune",
                pod.default_seconds
            ));
        }
        let enforced =
            self.with(TuneOutcome::Restored).filter(|pod| pod.is_enforced && self.goal == TuneGoal::Undo);
        let namespaces: Vec<_> =
            enforced.map(|pod| &pod.workload.namespace).collect::<BTreeSet<_>>().into_iter().collect();
        if !namespaces.is_empty() {
            let by = if self.monitor_tunes {
                "monitor --tune runs, and will tune these again"
            } else {
                "the webhook tunes new Pods, and a monitor --tune would tune these again"
            };
            warnings.push(format!("{by}, while the mode stays at enforce in {}", few(&namespaces)));
        }
        warnings
    }
}
