//! Tells whether an update starts a rollout, and finds the Pod that would hold it up.

use serde_json::Value;

use super::Request;
use crate::model::ObjectKind;
use crate::model::facts::DeadPod;
use crate::model::object::fields;
use crate::model::object::selector::Selector;
use crate::model::workload::Workload;

fields! {
    pub struct Deployment {
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Spec {
        pub paused: bool,
        pub replicas: Option<i64>,
        pub selector: Selector,
        pub template: Value,
    }

    pub struct Status {
        pub observed_generation: i64,
        pub replicas: i64,
        pub updated_replicas: i64,
    }
}

pub struct Rollout {
    /// A label selector that narrows the list of Pods.
    pub selector: String,
    /// The stored Deployment wants Pods and has none, so there is nothing left to stop.
    pub hangs_already: bool,
}

impl Rollout {
    pub fn started_by(request: &Request) -> Option<Rollout> {
        let (new, old): (Deployment, Deployment) = (request.object()?, request.old()?);
        let resumed = old.spec.paused && old.status.updated_replicas < old.status.replicas;
        let labels: Vec<_> =
            new.spec.selector.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let wanted_pods = old.spec.replicas.is_none_or(|replicas| replicas > 0);
        (!new.spec.paused && (resumed || new.spec.template != old.spec.template)).then(|| Rollout {
            selector: labels.join(","),
            hangs_already: wanted_pods && old.status.observed_generation > 0 && old.status.replicas == 0,
        })
    }
}

pub fn dead_pod(deployment: &Workload, pod: &Workload, is_down: impl Fn(&str) -> bool) -> Option<DeadPod> {
    let (name, node) = (&deployment.meta.name, &pod.pod().node_name);
    // A ReplicaSet's name is its Deployment's, cut where it is very long, and a hash.
    let (stem, _) = pod
        .meta
        .controller()
        .filter(|_| pod.known_owner() == Some(ObjectKind::ReplicaSet))?
        .name
        .rsplit_once('-')?;
    let ours = stem == name || (stem.len() > 200 && name.starts_with(stem));
    // With a grace period of 0 its object goes at once, unless a finalizer is seen to hold it.
    let lingers = !pod.pod().vanishes_on_eviction() || pod.meta.is_terminating();
    (ours && lingers && !pod.finished && is_down(node))
        .then(|| DeadPod { name: pod.meta.name.clone(), node: node.clone() })
}
