//! Finds out whether a replacement may do harm, or not work, on a node that takes it.

use outlive_model::cluster::{Pod, PullPolicy};
use outlive_model::facts::HostResource;
use outlive_model::failover::FailoverObstacles;
use outlive_model::text::quoted;
use outlive_model::vendors;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

/// `may_overlap` says that the replacement can start while the old Pod still runs.
pub fn risk(
    index: &ClusterIndex,
    outage: &Outage,
    pod: &Pod,
    obstacles: &FailoverObstacles,
    may_overlap: bool,
) -> Option<FinalOutcome> {
    let (cause, remedy) = if let Some(tie) = obstacles.host_dependencies.first() {
        let label = tie.label.clone();
        let must_stay = obstacles.risks_a_second_writer(&pod.workload);
        match tie.resource {
            HostResource::Data if must_stay => (Cause::HostData { label }, Remedy::KeepWithData),
            HostResource::Device if must_stay => (Cause::HostDevice { label }, Remedy::KeepWithDevice),
            HostResource::Data => (Cause::HostData { label }, Remedy::MoveDataOrPin),
            HostResource::Device => (Cause::HostDevice { label }, Remedy::PinToDevice),
        }
    } else if may_overlap && let Some(mount) = obstacles.unfenced_mount() {
        (Cause::UnfencedVolume { label: mount.label.clone() }, Remedy::UseReadWriteOncePod)
    } else if let Some(cause) = few_copies(index, outage, pod) {
        (cause, Remedy::FindCopies { resources: vendors::replica_resources() })
    } else {
        (missing_image(index, outage, pod)?, Remedy::ProvideImage)
    };
    Some(FinalOutcome::new(Outcome::Unknown, cause, remedy))
}

/// Returns the advice for a Pod that is pinned because it needs its node. It replaces any advice to unpin the Pod.
pub fn remedy_for_staying(obstacles: &FailoverObstacles) -> Option<Remedy> {
    let reason = obstacles.reason_to_stay()?;
    let label = reason.label.clone();
    Some(match reason.resource {
        HostResource::Data => Remedy::MoveDataOrAccept { label },
        HostResource::Device => Remedy::AcceptDevice { label },
    })
}

/// A label that only one node has pins a Pod too, although its manifest does not show that.
pub fn remedy_when_unschedulable(index: &ClusterIndex, id: usize) -> Remedy {
    let pod = index.pod(id);
    if let Some(remedy) = remedy_for_staying(&index.cluster.obstacles(pod))
        && !index.cluster.nodes.iter().any(|node| node.name() != pod.node() && pod.selects(node))
    {
        return remedy;
    }
    Remedy::AddRoomOrLoosen
}

fn few_copies(index: &ClusterIndex, outage: &Outage, pod: &Pod) -> Option<Cause> {
    pod.spec().claim_names().find_map(|claim| {
        let volume = index.cluster.facts().claims.get(pod.namespace(), claim)?.volume.as_deref()?;
        let &replicas = index.dependencies.unlocated_replicas.get(volume)?;
        if replicas > outage.failures.len() {
            return None;
        }
        Some(Cause::FewCopies { label: format!("claim {}", quoted(claim)), replicas })
    })
}

/// The scheduler only prefers a node that has the image, so it may choose a node that lacks it.
fn missing_image(index: &ClusterIndex, outage: &Outage, pod: &Pod) -> Option<Cause> {
    let may_take_it = |&&node: &&usize| {
        outage.is_alive(index, node)
            && index.node(node).accepts_pod_with(&pod.spec().tolerations)
            && pod.selects(index.node(node))
    };
    let image = pod.images.iter().filter(|image| image.pull == PullPolicy::Never).find(|image| {
        index
            .ready_nodes
            .iter()
            .filter(may_take_it)
            .any(|&node| !index.cluster.node_details[node].images.contains(&image.name))
    })?;
    Some(Cause::NeverPulled { image: image.name.to_string() })
}
