//! Reads a node's Pods, and carries out the steps that change them.

use std::time::Duration;

use futures::future::{join, join_all};
use outlive_kube::ApiError;
use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_recover::fence::config::OnLoss;
use outlive_recover::fence::observe::node::{NodeObservations, WorkloadReading};
use outlive_recover::fence::observe::pod_work::{self, EvictionSweep};
use outlive_recover::fence::observe::workloads::NodeWorkloads;
use outlive_recover::fence::state::ControllerRef;
use outlive_recover::keep::{self, TolerationsPatch};
use tokio::time::sleep;

use super::api::workloads;
use super::replica::FencerReplica;
use crate::cluster::evictions;

/// The taint eviction controller watches Pods and Nodes separately. This wait lets it see an edit before the taint.
const EDITS_SPREAD: Duration = Duration::from_millis(500);

enum PodEditResult {
    Edited,
    /// The Pod has changed since it was read, perhaps by the other replica's edit, or is gone.
    Outdated,
    Refused,
}

/// `awaited` are the controllers whose Pods should be back on other nodes.
pub async fn read_workloads(
    replica: &FencerReplica,
    node: &str,
    observed: &mut NodeObservations,
    awaited: &[ControllerRef],
) -> Result<NodeWorkloads, ApiError> {
    let (keeps_pods, down) = {
        let now = replica.now();
        let data = replica.data();
        let down = data.site.nodes_that_may_be_down(now);
        (
            data.site.config.on_loss == OnLoss::Wait
                && pod_work::may_edit_pods(&data.missing_optional_permissions),
            down,
        )
    };
    let api = replica.api();
    let (cluster, last_copies) =
        join(workloads::read(&api, node, awaited), workloads::last_copies(&api, node, &down)).await;
    let cluster = cluster?;
    let needed_daemons = workloads::needed_daemons(&api, &cluster, node, &down, replica.clock()).await;
    let now = replica.now();
    let work = &mut observed.pod_work;
    work.restorations =
        cluster.all_pods().filter(|pod| pod.node() == node).filter_map(keep::restore).collect();
    work.restorations_seen = now;
    let may_edit = |pod: &Pod| keeps_pods && !work.was_refused(&pod.workload.meta.uid, now);
    Ok(NodeWorkloads { last_copies, needed_daemons, ..NodeWorkloads::of(&cluster, node, awaited, may_edit) })
}

/// After any failure the workloads are read again. A Pod whose edit was refused then delays the release.
pub async fn keep(
    replica: &FencerReplica,
    observed: &mut NodeObservations,
    edits: &[TolerationsPatch],
) -> Result<(), ApiError> {
    let mut all_are_edited = true;
    for (edit, outcome) in edits.iter().zip(join_all(edits.iter().map(|edit| apply(replica, edit))).await) {
        all_are_edited &= matches!(outcome, PodEditResult::Edited);
        if matches!(outcome, PodEditResult::Refused) {
            observed.pod_work.record_refusal(&edit.uid, replica.now());
        }
    }
    sleep(EDITS_SPREAD).await;
    match &mut observed.workloads {
        Some(WorkloadReading { workloads: Ok(workloads), .. }) if all_are_edited => {
            for kept in &mut workloads.kept {
                kept.is_edited |= edits.iter().any(|edit| edit.uid == kept.pod.workload.meta.uid);
            }
        }
        _ => observed.workloads = None,
    }
    Ok(())
}

/// If an edit is refused, the next routine reading of the workloads finds that Pod again.
pub async fn restore(
    replica: &FencerReplica,
    node: &str,
    observed: &mut NodeObservations,
    edits: &[TolerationsPatch],
) -> Result<(), ApiError> {
    observed.pod_work.restorations.clear();
    let outcomes = join_all(edits.iter().map(|edit| apply(replica, edit))).await;
    if outcomes.iter().any(|outcome| matches!(outcome, PodEditResult::Outdated)) {
        read_workloads(replica, node, observed, &[]).await?;
    }
    Ok(())
}

/// A failure is only logged, because Kubernetes removes the Pods within 20 s.
pub async fn finish_evictions(
    replica: &FencerReplica,
    node: &str,
    observed: &mut NodeObservations,
) -> Result<(), ApiError> {
    let expects_more = evictions::finish(&replica.api(), node).await.unwrap_or_else(|error| {
        tracing::warn!(node, %error, "cannot remove the evicted Pods, so Kubernetes does");
        false
    });
    observed.pod_work.last_sweep = Some(EvictionSweep { ended: replica.now(), expects_more });
    Ok(())
}

async fn apply(replica: &FencerReplica, edit: &TolerationsPatch) -> PodEditResult {
    let path = ObjectKind::Pod.object_path(&edit.namespace, &edit.name);
    let cause = match replica.api().patch_entries(&path, &edit.patch).await {
        Ok(stored) if edit.is_applied_to(&stored) => return PodEditResult::Edited,
        Ok(_) => "a webhook has changed the edit".to_owned(),
        Err(ApiError::Refused { code: 404 | 409, .. }) => return PodEditResult::Outdated,
        Err(error) => error.to_string(),
    };
    tracing::warn!(namespace = edit.namespace, pod = edit.name, cause, "cannot change a Pod's tolerations");
    PodEditResult::Refused
}
