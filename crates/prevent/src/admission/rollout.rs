//! Decides whether an update starts a rollout, and finds the Pod that would block the rollout.

use outlive_model::ObjectKind;
use outlive_model::facts::DeadPod;
use outlive_model::failover::deployment::holds_up_a_recreate_rollout;
use outlive_model::object::fields;
use outlive_model::object::selector::LabelSelector;
use outlive_model::workload::Workload;
use serde_json::Value;

use super::review::AdmissionRequest;

/// If a ReplicaSet's name is longer than this, it may hold only the start of its Deployment's name.
const MAYBE_SHORTENED_LENGTH: usize = 200;

fields! {
    pub struct RolloutDeploymentJson {
        pub spec: RolloutSpecJson,
        pub status: RolloutStatusJson,
    }

    pub struct RolloutSpecJson {
        pub paused: bool,
        pub replicas: Option<i64>,
        pub selector: LabelSelector,
        pub template: Value,
    }

    pub struct RolloutStatusJson {
        pub observed_generation: i64,
        pub replicas: i64,
        pub updated_replicas: i64,
    }
}

pub struct StartedRollout {
    /// This label selector narrows the list of Pods.
    pub selector: String,
    /// The stored Deployment wants Pods and has none, so there is nothing left to stop.
    pub hangs_already: bool,
}

impl StartedRollout {
    pub fn started_by(request: &AdmissionRequest) -> Option<StartedRollout> {
        let new: RolloutDeploymentJson = request.object()?;
        let old: RolloutDeploymentJson = request.old()?;
        let resumed = old.spec.paused && old.status.updated_replicas < old.status.replicas;
        let has_work = resumed || new.spec.template != old.spec.template;
        if new.spec.paused || !has_work {
            return None;
        }
        let labels: Vec<_> =
            new.spec.selector.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let wanted_pods = old.spec.replicas.is_none_or(|replicas| replicas > 0);
        Some(StartedRollout {
            selector: labels.join(","),
            hangs_already: wanted_pods && old.status.observed_generation > 0 && old.status.replicas == 0,
        })
    }
}

pub fn dead_pod(deployment: &Workload, pod: &Workload, is_down: impl Fn(&str) -> bool) -> Option<DeadPod> {
    if pod.known_owner() != Some(ObjectKind::ReplicaSet) {
        return None;
    }
    let name = &deployment.meta.name;
    let node = &pod.pod_spec().node_name;
    // A ReplicaSet's name is the Deployment's name, shortened if it is very long, and then a hash.
    let (stem, _) = pod.meta.controller()?.name.rsplit_once('-')?;
    let ours = stem == name || (stem.len() > MAYBE_SHORTENED_LENGTH && name.starts_with(stem));
    if !ours || !is_down(node) || !holds_up_a_recreate_rollout(pod) {
        return None;
    }
    Some(DeadPod { name: pod.meta.name.clone(), node: node.clone() })
}
