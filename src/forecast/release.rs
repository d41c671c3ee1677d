//! Releasing a dead node: when it is safe, what is written, and when it has worked.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Index, Outcome, Row, Snapshot};
use crate::object::node::{Lease, Node, OUT_OF_SERVICE};
use crate::workload::Kind;

const RELEASED_BY: &str = "outlive.dev/released-by";
const RELEASED_AT: &str = "outlive.dev/released-at";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Alive {
    #[error("it is Ready")]
    Ready,
    #[error("its kubelet renewed its lease {age} s ago, by this machine's clock; a lease lasts {duration} s")]
    FreshLease { age: i64, duration: i64 },
}

pub fn check_silent(node: &Node, lease: Option<&Lease>, now: Timestamp) -> Result<(), Alive> {
    if node.is_ready() {
        return Err(Alive::Ready);
    }
    let Some((renewed, spec)) = lease.and_then(|lease| Some((lease.spec.renew_time?, &lease.spec))) else {
        return Ok(());
    };
    let (age, duration) = (now.duration_since(renewed).as_secs(), spec.lease_duration_seconds.unwrap_or(40));
    if age < duration { Err(Alive::FreshLease { age, duration }) } else { Ok(()) }
}

/// The merge patch that releases the node for `user`, or with `None` takes that back. It applies only to
/// this very version of the Node, because it replaces the whole list of taints.
pub fn patch(node: &Value, user: Option<&str>, now: Timestamp) -> Value {
    let when = user.map(|_| format!("{now:.0}"));
    let others = node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|taint| taint["key"] != OUT_OF_SERVICE);
    let own = when.as_ref().map(|when| json!({"key": OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute", "timeAdded": when}));
    json!({
        "metadata": {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": {RELEASED_BY: user, RELEASED_AT: when}},
        "spec": {"taints": others.cloned().chain(own).collect::<Value>()},
    })
}

/// The volumes that a release would detach, each with its claim where that is known.
pub fn volumes(snapshot: &Snapshot, node: &str) -> Vec<String> {
    let claims = &snapshot.inventory.facts.claims;
    let describe =
        |volume: &str| match claims.iter().find(|(.., claim)| claim.volume.as_deref() == Some(volume)) {
            Some((namespace, name, _)) => format!("{volume} (claim {namespace}/{name})"),
            None => volume.into(),
        };
    snapshot.attached_to(node).map(|each| describe(&each.spec.source.persistent_volume_name)).collect()
}

/// The Pods and attachments that a release removes and that are still there. Pods that were bound to the
/// node after `since` never ran on it.
pub fn leftovers(snapshot: &Snapshot, node: &str, since: Option<Timestamp>) -> Vec<String> {
    let (staying, leaving): (Vec<_>, Vec<_>) =
        snapshot.pods.iter().filter(|pod| pod.node() == node).partition(|pod| pod.outlasts_release());
    let is_old = |created: &str| {
        created.parse::<Timestamp>().ok().zip(since).is_none_or(|(created, since)| created < since)
    };
    let pods = leaving
        .iter()
        .filter(|pod| is_old(&pod.view.meta.creation_timestamp))
        .map(|pod| format!("Pod {}/{}", pod.namespace(), pod.name()));
    let kept: Vec<_> = staying.iter().flat_map(|pod| snapshot.attachments_of(pod)).collect();
    let attachments = snapshot.attached_to(node).filter(|each| !kept.contains(each));
    pods.chain(attachments.map(|each| {
        format!(
            "VolumeAttachment {} of volume {}",
            each.metadata.name, each.spec.source.persistent_volume_name
        )
    }))
    .collect()
}

/// A workload that a release should bring back, and how many Pods it should then have on live nodes.
pub struct Awaited {
    pub row: Row,
    wanted: usize,
    /// Its Pods' controller, where a quota may have sent that into a long back-off.
    backing_off: Option<(Kind, String)>,
}

impl Awaited {
    pub fn all(index: &Index, rows: &[Row]) -> Vec<Awaited> {
        let awaited = |row: &Row| {
            let snapshot = index.snapshot;
            let pod = snapshot.pods.iter().find(|pod| {
                pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name())
            })?;
            let controller = snapshot
                .parent(pod)
                .filter(|parent| parent.kind.replaces_at_once())
                .or(snapshot.maker(pod))?;
            let wanted = (placed(index, row) + row.pods.len()).min(controller.replicas.max(0) as usize);
            let owner = pod
                .view
                .known_owner()
                .zip(pod.view.meta.controller())
                .map(|(kind, owner)| (kind, owner.name.clone()));
            let backing_off = owner.filter(|_| snapshot.quotas.within(&row.namespace).next().is_some());
            Some(Awaited { row: row.clone(), wanted, backing_off })
        };
        rows.iter()
            .filter(|row| row.fate.outcome == Outcome::Stuck || row.fate.seconds.is_some())
            .filter_map(awaited)
            .collect()
    }

    /// The controller to wake, and the patch that does it: any change makes it try again at once.
    pub fn nudge(&self, index: &Index, now: Timestamp) -> Option<(&(Kind, String), Value)> {
        let is_old = |pod: &super::pod::Pod| {
            pod.node() == self.row.node
                && pod.namespace() == self.row.namespace
                && self.row.pods.iter().any(|name| name == pod.name())
        };
        let owner = self
            .backing_off
            .as_ref()
            .filter(|_| !index.snapshot.pods.iter().any(is_old) && !self.is_placed(index))?;
        Some((owner, json!({"metadata": {"annotations": {RELEASED_AT: format!("{now:.0}")}}})))
    }

    pub fn is_placed(&self, index: &Index) -> bool {
        placed(index, &self.row) >= self.wanted
    }
}

fn placed(index: &Index, row: &Row) -> usize {
    let is_placed = |&(id, pod): &(usize, &super::pod::Pod)| {
        pod.namespace() == row.namespace
            && !pod.is_terminating()
            && index.node_of[id].is_some_and(|node| index.node(node).is_ready())
            && index.snapshot.top(pod) == (&row.kind, &row.name)
    };
    index.snapshot.pods.iter().enumerate().filter(is_placed).count()
}
