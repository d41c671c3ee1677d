//! Drains a cordoned node as `kubectl drain --ignore-daemonsets --delete-emptydir-data` does, and then waits for its
//! volumes to detach.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::text::few;
use serde_json::json;

use super::connection::{Progress, TestConnection};
use crate::fencer::api::workloads;

pub async fn run(connection: &TestConnection, node: &str, limit: Duration) -> Result<()> {
    let before = connection.retry(async |api| Ok(workloads::read(api, node, &[]).await?)).await?;
    check_can_be_emptied(&before, node)?;
    // An operator may put a new Pod on a cordoned node, so the drain waits only for the Pods that it found.
    let found: BTreeSet<_> =
        pods_on(&before, node).filter(|pod| is_evicted(pod)).map(|pod| &pod.workload.meta.uid).collect();
    let drained = connection.wait_until(async |api| {
        let cluster = workloads::read(api, node, &[]).await?;
        ensure!(cluster.node(node).is_some_and(|node| node.spec.unschedulable), "somebody has uncordoned it");
        let pods: Vec<_> = pods_on(&cluster, node).collect();
        let left: Vec<_> =
            pods.iter().copied().filter(|pod| found.contains(&pod.workload.meta.uid)).collect();
        let mut refusals = Vec::new();
        for pod in left.iter().filter(|pod| !pod.is_terminating()) {
            refusals.extend(evict(api, pod).await?);
        }
        let attached: Vec<_> =
            cluster.unused_attachments(node, &pods).iter().map(|each| each.volume).collect();
        let reason = if let Some(refusal) = refusals.into_iter().next() {
            refusal
        } else if !left.is_empty() {
            format!("{node} still runs {}", few(&Vec::from_iter(left.into_iter().map(title))))
        } else if !attached.is_empty() {
            format!("{node} still has the volumes {}", few(&attached))
        } else {
            return Ok(Progress::Done(()));
        };
        Ok(Progress::Waiting { reason, limit })
    });
    drained.await.with_context(|| format!("{node} could not be drained"))
}

/// Fails if the node has a Pod that no drain can take away, because the fencer would then refuse the test.
pub fn check_can_be_emptied(cluster: &Cluster, node: &str) -> Result<()> {
    for pod in pods_on(cluster, node).filter(|pod| !pod.belongs_to_its_node() && !pod.outlasts_release()) {
        ensure!(
            !pod.workload.is_ownerless_pod() || pod.is_terminating(),
            "the Pod {} on {node} has no controller, so nothing would bring it back. Delete it yourself first",
            title(pod)
        );
        ensure!(
            pod.is_terminating() || cluster.controller(pod).is_none_or(|owner| owner.node_name != node),
            "the Pod {} would return to {node} at once, because its template sets nodeName. Pin it with a \
             nodeSelector, or scale it to 0 first",
            title(pod)
        );
    }
    Ok(())
}

/// Longhorn's instance manager is evicted too. Its budget holds the drain until the volumes can do without the node.
fn is_evicted(pod: &Pod) -> bool {
    let workload = &pod.workload;
    !workload.is_mirror_pod()
        && !workload.is_ownerless_pod()
        && workload.known_owner() != Some(ObjectKind::DaemonSet)
}

/// Returns why the Pod cannot be evicted yet.
async fn evict(api: &Api, pod: &Pod) -> Result<Option<String>> {
    let path = format!("{}/{}/eviction", ObjectKind::Pod.path(pod.namespace()), pod.name());
    let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction",
        "metadata": {"namespace": pod.namespace(), "name": pod.name()},
        // The UID spares a StatefulSet's new Pod with the same name.
        "deleteOptions": {"preconditions": {"uid": pod.workload.meta.uid}},
    });
    match api.create(&path, &eviction).await {
        Ok(_) | Err(ApiError::Refused { code: 404 | 409, .. }) => Ok(None),
        // Kubernetes itself deletes the Pods of a namespace that is being deleted.
        Err(ApiError::Refused { code: 403, message }) if message.contains("is being terminated") => Ok(None),
        // A budget answers 429, and a webhook whose own Pod is moving causes a 500.
        Err(ApiError::Refused { code: 429 | 500, message }) => {
            Ok(Some(format!("{} may not be evicted yet: {}", title(pod), message.trim_end_matches('.'))))
        }
        Err(error) => Err(error).with_context(|| format!("cannot evict {}", title(pod))),
    }
}

fn pods_on<'a>(cluster: &'a Cluster, node: &'a str) -> impl Iterator<Item = &'a Pod> {
    cluster.all_pods().filter(move |pod| pod.node() == node)
}

fn title(pod: &Pod) -> String {
    format!("{}/{}", pod.namespace(), pod.name())
}

#[cfg(test)]
mod tests {
    use outlive_prevent::testing;

    use super::*;

    fn with_pod(metadata: &str) -> Cluster {
        testing::cluster(&format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: a}}}}
---
{{apiVersion: apps/v1, kind: ReplicaSet, metadata: {{name: named, namespace: x}}, spec: {{template: {{spec: {{nodeName: a}}}}}}}}
---
{{apiVersion: v1, kind: Pod, spec: {{nodeName: a}}, metadata: {{name: p, namespace: x, {metadata}}}}}"
        ))
    }

    fn owned_by(api_version: &str, kind: &str, name: &str) -> Cluster {
        with_pod(&format!(
            "ownerReferences: [{{apiVersion: {api_version}, kind: {kind}, name: {name}, controller: true}}]"
        ))
    }

    #[test]
    fn a_drain_evicts_what_kubectl_evicts_without_force() {
        for (cluster, expected) in [
            (owned_by("apps/v1", "ReplicaSet", "web"), true),
            (owned_by("longhorn.io/v1beta2", "InstanceManager", "m"), true),
            (owned_by("apps/v1", "DaemonSet", "agent"), false),
            (with_pod("annotations: {kubernetes.io/config.mirror: m}"), false),
        ] {
            assert_eq!(is_evicted(&cluster.pods[0]), expected);
            check_can_be_emptied(&cluster, "a").unwrap();
        }
    }

    #[test]
    fn a_pod_that_no_drain_can_move_is_named_even_if_its_loss_is_accepted() {
        let bare = with_pod("annotations: {outlive.dev/on-node-loss: accept}");
        assert!(!is_evicted(&bare.pods[0]));
        let cause = |cluster| check_can_be_emptied(cluster, "a").unwrap_err().to_string();
        assert!(cause(&bare).contains("x/p on a has no controller"));
        let named = owned_by("apps/v1", "ReplicaSet", "named");
        assert!(cause(&named).contains("its template sets nodeName"));
        check_can_be_emptied(&bare, "b").unwrap();
    }
}
