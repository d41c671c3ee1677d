//! The edit that keeps a Pod on its node through a release, and the one that gives it its own seconds back.

use outlive_model::cluster::{KEEPS_PODS, KEPT, KeptMark, Pod};
use outlive_model::failover::NodeLossTaint;
use outlive_model::object::node::OUT_OF_SERVICE;
use outlive_model::object::pod::{PodTemplate, Toleration};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeepDuration {
    UntilKubernetesWouldEvict,
    /// Kubernetes would evict the Pod, but never replace it. On a released node an eviction would.
    ForGood,
    /// The Pod tolerates a release by its author's wish.
    AsItAsks,
}

/// A patch for one version of a Pod.
#[derive(Debug, Clone, PartialEq)]
pub struct TolerationsPatch {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub patch: Value,
    tolerations: Vec<Toleration>,
}

impl TolerationsPatch {
    /// A mutating webhook may have put the old tolerations back.
    pub fn is_applied_to(&self, stored: &Value) -> bool {
        PodTemplate::deserialize(stored).is_ok_and(|pod| *pod.spec.tolerations == self.tolerations)
    }
}

/// `None` where the Pod needs no change. `head_start` is how many seconds sooner than Kubernetes the fencer marks a node.
pub fn keep(pod: &Pod, stay: KeepDuration, head_start: i64) -> Option<TolerationsPatch> {
    let mut tolerations = pod.spec().tolerations.to_vec();
    let mut mark = KeptMark::of(pod);
    if let Some(entry) = unreachable_entry(&mut tolerations)
        && let Some(seconds) = entry.toleration_seconds
    {
        let own = mark.unwrap_or(KeptMark::new(seconds));
        entry.toleration_seconds = match stay {
            KeepDuration::UntilKubernetesWouldEvict => {
                Some(seconds.max(own.seconds.max(0).saturating_add(head_start)))
            }
            KeepDuration::ForGood => None,
            KeepDuration::AsItAsks => Some(seconds),
        };
        if entry.toleration_seconds != Some(seconds) {
            mark = Some(own);
        }
    }
    // Kubernetes goes by the first entry that matches.
    if !pod.stays_under(KEEPS_PODS) {
        let entry = Toleration {
            key: OUT_OF_SERVICE.into(),
            operator: "Equal".into(),
            value: KEEPS_PODS.into(),
            effect: "NoExecute".into(),
            toleration_seconds: None,
        };
        tolerations.insert(0, entry);
    }
    (tolerations != *pod.spec().tolerations).then(|| edit(pod, &tolerations, mark))
}

/// `None` for a Pod that has its own seconds.
pub fn restore(pod: &Pod) -> Option<TolerationsPatch> {
    let mark = KeptMark::of(pod).filter(|_| !pod.is_terminating())?;
    let mut tolerations = pod.spec().tolerations.to_vec();
    unreachable_entry(&mut tolerations)?.toleration_seconds = Some(mark.seconds);
    Some(edit(pod, &tolerations, None))
}

fn unreachable_entry(tolerations: &mut [Toleration]) -> Option<&mut Toleration> {
    let (place, _) = NodeLossTaint::Unreachable.first_match(tolerations)?;
    tolerations.get_mut(place)
}

/// The patch replaces the whole list, so it names the version that the list was read from.
fn edit(pod: &Pod, tolerations: &[Toleration], mark: Option<KeptMark>) -> TolerationsPatch {
    let meta = &pod.workload.meta;
    let entry = |each: &Toleration| {
        json!({
            "key": each.key, "operator": each.operator, "value": each.value, "effect": each.effect,
            "tolerationSeconds": each.toleration_seconds,
        })
    };
    let mark = mark.and_then(|mark| serde_json::to_string(&mark).ok());
    let patch = json!({
        "metadata": {"resourceVersion": meta.resource_version, "annotations": {KEPT: mark}},
        "spec": {"tolerations": tolerations.iter().map(entry).collect::<Vec<_>>()},
    });
    TolerationsPatch {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        patch,
        tolerations: tolerations.to_vec(),
    }
}
