//! Decides how to change a running Pod's tolerations, which the API server, the author or outlive may have set.

use outlive_model::failover::NodeLossTaint;
use outlive_model::workload::Workload;
use serde_json::{Value, json};

use super::mark::{TUNED, TunedMark, UnreadableMark};
use super::{SecondsPerTaint, TolerationChange, Tuning};

/// This says who set the toleration that decides a taint.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TolerationOrigin {
    /// The Pod has the API server's default, or no toleration for the taint.
    ApiServer,
    Outlive,
    Author,
}

/// This holds the changes to one Pod, and the Pod's mark after them.
#[derive(Debug, Clone, PartialEq)]
pub struct TolerationEdit {
    pub changes: Vec<TolerationChange>,
    pub mark: TunedMark,
    /// This says who had set each taint's toleration before the changes.
    pub origins: [TolerationOrigin; 2],
}

impl Tuning {
    /// If `wanted` is `None`, the edit restores the default. `source` is the Pod's workload, if that is known.
    pub fn edit(
        &self,
        pod: &Workload,
        source: Option<&Workload>,
        wanted: Option<SecondsPerTaint>,
    ) -> Result<TolerationEdit, UnreadableMark> {
        let mark = TunedMark::of(&pod.meta)?;
        let origin = NodeLossTaint::BOTH.map(|taint| self.origin(pod, source, mark, taint));
        let mut changes = Vec::new();
        let mut ours = Vec::new();
        for (position, taint) in NodeLossTaint::BOTH.into_iter().enumerate() {
            let seconds = match (origin[position], wanted) {
                (TolerationOrigin::Author, _) | (TolerationOrigin::ApiServer, None) => continue,
                (TolerationOrigin::Outlive, None) => self.cluster_default,
                (_, Some(wanted)) => wanted[position],
            };
            let entry = taint.first_match(&pod.pod_spec().tolerations);
            if entry.and_then(|(_, entry)| entry.toleration_seconds) != Some(seconds) {
                changes.push(TolerationChange { taint, index: entry.map(|(index, _)| index), seconds });
            }
            if seconds != self.cluster_default {
                ours.push((taint, seconds));
            }
        }
        let mark =
            TunedMark::new(|taint| ours.iter().find(|(each, _)| *each == taint).map(|&(_, seconds)| seconds));
        Ok(TolerationEdit { changes, mark, origins: origin })
    }

    fn origin(
        &self,
        pod: &Workload,
        source: Option<&Workload>,
        mark: Option<TunedMark>,
        taint: NodeLossTaint,
    ) -> TolerationOrigin {
        let Some((_, entry)) = taint.first_match(&pod.pod_spec().tolerations) else {
            return TolerationOrigin::ApiServer;
        };
        let authored = source.and_then(|source| taint.first_match(&source.pod_spec().tolerations));
        if authored.is_some_and(|(_, authored)| authored == entry) {
            return TolerationOrigin::Author;
        }
        let marked_seconds = mark.and_then(|mark| mark.seconds(taint));
        if marked_seconds.is_some_and(|seconds| taint.is_default(entry, seconds)) {
            TolerationOrigin::Outlive
        } else if self.was_added(pod, taint, source) {
            TolerationOrigin::ApiServer
        } else {
            TolerationOrigin::Author
        }
    }
}

impl TolerationEdit {
    pub fn is_needed_by(&self, pod: &Workload) -> bool {
        !self.changes.is_empty() || pod.meta.annotations.get(TUNED) != self.mark.text().as_deref()
    }

    /// Returns a merge patch for this resourceVersion of the Pod. A merge patch replaces the whole list, so the list
    /// is copied from the stored Pod.
    pub fn patch(&self, pod: &Value) -> Value {
        let mut tolerations = pod["spec"]["tolerations"].as_array().cloned().unwrap_or_default();
        for change in &self.changes {
            match change.index.and_then(|index| tolerations.get_mut(index)) {
                Some(entry) => entry["tolerationSeconds"] = change.seconds.into(),
                None => tolerations.push(change.taint.entry(change.seconds)),
            }
        }
        json!({
            "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"], "annotations": {TUNED: self.mark.text()}},
            "spec": {"tolerations": tolerations},
        })
    }
}
