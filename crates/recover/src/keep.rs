//! Builds the patch that keeps a Pod on its node during a release, and the patch that restores its tolerations.

use outlive_model::cluster::{KEEPS_PODS, KEPT, KeptMark, Pod};
use outlive_model::failover::NodeLossTaint;
use outlive_model::object::node::OUT_OF_SERVICE;
use outlive_model::object::pod::{PodTemplate, Toleration};
use serde::Deserialize;
use serde_json::{Value, json};

/// How long a kept Pod stays on its node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeepDuration {
    /// The Pod stays for as long as it would without the fencer.
    UntilKubernetesWouldEvict,
    /// The Pod is never evicted. Without a release, Kubernetes would evict it but never replace it. On a released node,
    /// the same eviction would lead to a replacement.
    Forever,
    /// The Pod's author made it tolerate a release, so its seconds do not change.
    AsItsAuthorSet,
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
    /// Says whether the stored Pod has the new tolerations. A mutating webhook may have put the old ones back.
    pub fn is_applied_to(&self, stored: &Value) -> bool {
        PodTemplate::deserialize(stored).is_ok_and(|pod| *pod.spec.tolerations == self.tolerations)
    }
}

/// Returns `None` if the Pod needs no change. The fencer marks a node `head_start` seconds sooner than Kubernetes
/// would, and so starts the Pod's countdown that much sooner.
pub fn keep(pod: &Pod, duration: KeepDuration, head_start: i64) -> Option<TolerationsPatch> {
    let mut tolerations = pod.spec().tolerations.to_vec();
    let mut mark = KeptMark::of(pod);
    if let Some(toleration) = unreachable_toleration(&mut tolerations)
        && let Some(seconds) = toleration.toleration_seconds
    {
        // A Pod that is kept already has its original seconds in the mark.
        let original = mark.unwrap_or(KeptMark::new(seconds));
        toleration.toleration_seconds = match duration {
            KeepDuration::UntilKubernetesWouldEvict => {
                Some(seconds.max(original.seconds.max(0).saturating_add(head_start)))
            }
            KeepDuration::Forever => None,
            KeepDuration::AsItsAuthorSet => Some(seconds),
        };
        if toleration.toleration_seconds != Some(seconds) {
            mark = Some(original);
        }
    }
    if !pod.stays_under(KEEPS_PODS) {
        let toleration = Toleration {
            key: OUT_OF_SERVICE.into(),
            operator: "Equal".into(),
            value: KEEPS_PODS.into(),
            effect: "NoExecute".into(),
            toleration_seconds: None,
        };
        // Kubernetes uses the first toleration that matches.
        tolerations.insert(0, toleration);
    }
    if tolerations == *pod.spec().tolerations {
        return None;
    }
    Some(tolerations_patch(pod, &tolerations, mark))
}

/// Returns `None` if the Pod is Terminating, or already has its original seconds.
pub fn restore(pod: &Pod) -> Option<TolerationsPatch> {
    if pod.is_terminating() {
        return None;
    }
    let mark = KeptMark::of(pod)?;
    let mut tolerations = pod.spec().tolerations.to_vec();
    unreachable_toleration(&mut tolerations)?.toleration_seconds = Some(mark.seconds);
    Some(tolerations_patch(pod, &tolerations, None))
}

fn unreachable_toleration(tolerations: &mut [Toleration]) -> Option<&mut Toleration> {
    let (position, _) = NodeLossTaint::Unreachable.first_match(tolerations)?;
    tolerations.get_mut(position)
}

/// The patch replaces the whole list, so it names the version that the list was read from.
fn tolerations_patch(pod: &Pod, tolerations: &[Toleration], mark: Option<KeptMark>) -> TolerationsPatch {
    let meta = &pod.workload.meta;
    let to_json = |toleration: &Toleration| {
        json!({
            "key": toleration.key, "operator": toleration.operator, "value": toleration.value,
            "effect": toleration.effect, "tolerationSeconds": toleration.toleration_seconds,
        })
    };
    let mark = mark.and_then(|mark| serde_json::to_string(&mark).ok());
    let patch = json!({
        "metadata": {"resourceVersion": meta.resource_version, "annotations": {KEPT: mark}},
        "spec": {"tolerations": tolerations.iter().map(to_json).collect::<Vec<_>>()},
    });
    TolerationsPatch {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        patch,
        tolerations: tolerations.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use outlive_model::failover::Eviction;
    use outlive_model::testing;
    use proptest::prelude::*;

    use super::*;

    fn read(pod: &Value) -> Pod {
        Pod::from_json(&pod.to_string()).unwrap()
    }

    fn patched(mut pod: Value, edit: Option<TolerationsPatch>) -> Value {
        if let Some(edit) = edit {
            json_patch::merge(&mut pod, &edit.patch);
        }
        pod
    }

    proptest! {
        #![proptest_config(testing::seeded(500))]

        #[test]
        fn keeping_a_pod_takes_one_edit_and_restoring_it_leaves_no_effect(
            tolerations in testing::tolerations(),
            for_good in any::<bool>(),
        ) {
            let mut pod = json!({"metadata": {"name": "p"}, "spec": {"tolerations": tolerations}});
            let before = read(&pod);
            if !before.can_be_kept() {
                return Ok(());
            }
            let duration = if for_good { KeepDuration::Forever } else { KeepDuration::UntilKubernetesWouldEvict };
            let seconds = |taint: NodeLossTaint, pod: &Pod| match taint.eviction(pod.spec()) {
                Eviction::After { seconds } => Some(seconds),
                Eviction::Never { .. } => None,
            };
            let own = seconds(NodeLossTaint::Unreachable, &before);
            for _outage in 0..2 {
                pod = patched(pod.clone(), keep(&read(&pod), duration, 35));
                let kept = read(&pod);
                prop_assert!(kept.stays_under(KEEPS_PODS));
                let expected = if for_good { None } else { own.map(|own| own + 35) };
                prop_assert_eq!(seconds(NodeLossTaint::Unreachable, &kept), expected);
                prop_assert_eq!(keep(&kept, duration, 35), None, "the other replica finds nothing to do");

                pod = patched(pod, restore(&kept));
                let restored = read(&pod);
                let tolerations = &restored.spec().tolerations;
                prop_assert!(tolerations.ends_with(&before.spec().tolerations));
                prop_assert!(tolerations.len() <= before.spec().tolerations.len() + 1);
                prop_assert_eq!(restored.spec().tolerates_a_release(), before.spec().tolerates_a_release());
                prop_assert_eq!(restore(&restored), None);
            }
        }
    }
}
