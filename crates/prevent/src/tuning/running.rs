//! What to make of a running Pod's tolerations, which may be the API server's, its author's or outlive's own.

use outlive_model::failover::Taint;
use outlive_model::workload::Workload;
use serde_json::{Value, json};

use super::mark::{Mark, TUNED, Unreadable};
use super::{Change, Seconds, Tuning};

/// Whose the entry is that decides a taint.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Whose {
    /// The API server's default, or no entry at all.
    Nobodys,
    Ours,
    Authors,
}

/// The changes to one Pod, and its mark after them.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub changes: Vec<Change>,
    pub mark: Mark,
    /// For each taint, before the changes.
    pub whose: [Whose; 2],
}

impl Tuning {
    /// `wanted` is `None` to give the default back. `source` is the workload behind the Pod, where it is known.
    pub fn edit(
        &self,
        pod: &Workload,
        source: Option<&Workload>,
        wanted: Option<Seconds>,
    ) -> Result<Edit, Unreadable> {
        let mark = Mark::of(&pod.meta)?;
        let whose = Taint::BOTH.map(|taint| self.whose(pod, source, mark, taint));
        let mut changes = Vec::new();
        let mut ours = Vec::new();
        for (place, taint) in Taint::BOTH.into_iter().enumerate() {
            let seconds = match (whose[place], wanted) {
                (Whose::Authors, _) | (Whose::Nobodys, None) => continue,
                (Whose::Ours, None) => self.cluster_default,
                (_, Some(wanted)) => wanted[place],
            };
            let entry = taint.first_match(&pod.pod().tolerations);
            if entry.and_then(|(_, entry)| entry.toleration_seconds) != Some(seconds) {
                changes.push(Change { taint, index: entry.map(|(index, _)| index), seconds });
            }
            if seconds != self.cluster_default {
                ours.push((taint, seconds));
            }
        }
        let mark =
            Mark::new(|taint| ours.iter().find(|(each, _)| *each == taint).map(|&(_, seconds)| seconds));
        Ok(Edit { changes, mark, whose })
    }

    fn whose(&self, pod: &Workload, source: Option<&Workload>, mark: Option<Mark>, taint: Taint) -> Whose {
        let Some((_, entry)) = taint.first_match(&pod.pod().tolerations) else { return Whose::Nobodys };
        let authored = source.and_then(|source| taint.first_match(&source.pod().tolerations));
        if authored.is_some_and(|(_, authored)| authored == entry) {
            return Whose::Authors;
        }
        let marked_seconds = mark.and_then(|mark| mark.seconds(taint));
        if marked_seconds.is_some_and(|seconds| taint.is_default(entry, seconds)) {
            Whose::Ours
        } else if self.was_added(pod, taint, source) {
            Whose::Nobodys
        } else {
            Whose::Authors
        }
    }
}

impl Edit {
    pub fn is_needed_by(&self, pod: &Workload) -> bool {
        !self.changes.is_empty() || pod.meta.annotations.get(TUNED) != self.mark.text().as_deref()
    }

    /// A merge patch for this very version of the Pod. It replaces the list, so that is taken from the Pod as stored.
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
