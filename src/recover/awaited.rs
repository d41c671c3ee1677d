//! The workloads that a release should bring back, and whether they are.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::taint::RELEASED_AT;
use crate::model::ObjectKind;
use crate::model::cluster::Pod;
use crate::predict::{Index, Outcome, Row};

/// A workload that a release should bring back, and how many Pods it should then have on live nodes.
pub struct Awaited {
    pub row: Row,
    wanted: usize,
    /// Its Pods' controller, where a quota may have sent that into a long back-off.
    backing_off: Option<(ObjectKind, String)>,
}

impl Awaited {
    pub fn all(index: &Index, rows: &[Row]) -> Vec<Awaited> {
        let awaited = |row: &Row| {
            let cluster = index.cluster;
            let pod = cluster.pods.iter().find(|pod| {
                pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name())
            })?;
            let controller = cluster
                .parent(pod)
                .filter(|parent| parent.kind.replaces_at_once())
                .or(cluster.controller(pod))?;
            let wanted = (placed(index, row) + row.pods.len()).min(controller.replicas.max(0) as usize);
            let owner = pod
                .view
                .known_owner()
                .zip(pod.view.meta.controller())
                .map(|(kind, owner)| (kind, owner.name.clone()));
            let backing_off = owner.filter(|_| cluster.quotas.within(&row.namespace).next().is_some());
            Some(Awaited { row: row.clone(), wanted, backing_off })
        };
        rows.iter()
            .filter(|row| row.fate.outcome == Outcome::Stuck || row.fate.seconds.is_some())
            .filter_map(awaited)
            .collect()
    }

    /// The controller to wake, and the patch that does it: any change makes it try again at once.
    pub fn nudge(&self, index: &Index, now: Timestamp) -> Option<(&(ObjectKind, String), Value)> {
        let is_old = |pod: &Pod| {
            pod.node() == self.row.node
                && pod.namespace() == self.row.namespace
                && self.row.pods.iter().any(|name| name == pod.name())
        };
        let owner = self
            .backing_off
            .as_ref()
            .filter(|_| !index.cluster.pods.iter().any(is_old) && !self.is_placed(index))?;
        Some((owner, json!({"metadata": {"annotations": {RELEASED_AT: format!("{now:.0}")}}})))
    }

    pub fn is_placed(&self, index: &Index) -> bool {
        placed(index, &self.row) >= self.wanted
    }
}

fn placed(index: &Index, row: &Row) -> usize {
    let is_placed = |&(id, pod): &(usize, &Pod)| {
        pod.namespace() == row.namespace
            && !pod.is_terminating()
            && index.node_of[id].is_some_and(|node| index.node(node).is_ready())
            && index.cluster.root_owner(pod) == (&row.kind, &row.name)
    };
    index.cluster.pods.iter().enumerate().filter(is_placed).count()
}
