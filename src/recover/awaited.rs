//! A workload that a release should bring back, and whether it is.

use crate::model::ObjectKind;
use crate::model::cluster::Pod;
use crate::predict::{Index, Outcome, Row};

pub struct Awaited {
    pub row: Row,
    /// How many Pods it should have on live nodes.
    wanted: usize,
    /// Its Pods' controller, where a quota may have sent that into a long back-off.
    backing_off: Option<(ObjectKind, String)>,
}

impl Awaited {
    /// `None` for a workload that is back already, or that a release does not bring back.
    pub fn of(index: &Index, row: &Row) -> Option<Awaited> {
        if row.fate.outcome != Outcome::Stuck && row.fate.seconds.is_none() {
            return None;
        }
        let cluster = index.cluster;
        let pod = cluster.pods.iter().find(|pod| is_listed_in(row, pod))?;
        let replicas = usize::try_from(cluster.wanted_replicas(pod)?).unwrap_or(0);
        let mut backing_off = None;
        if cluster.quotas.within(&row.namespace).next().is_some() {
            backing_off = Some((pod.view.known_owner()?, pod.view.meta.controller()?.name.clone()));
        }
        let wanted = replicas.min(on_live_nodes(index, row).count() + row.pods.len());
        Some(Awaited { row: row.clone(), wanted, backing_off })
    }

    pub fn is_scheduled(&self, index: &Index) -> bool {
        on_live_nodes(index, &self.row).count() >= self.wanted
    }

    /// Its controller, if that has room in the quota again and has not used it.
    pub fn controller_to_wake(&self, index: &Index) -> Option<&(ObjectKind, String)> {
        let controller = self.backing_off.as_ref()?;
        let is_old = |pod: &Pod| pod.node() == self.row.node && is_listed_in(&self.row, pod);
        if index.cluster.pods.iter().any(is_old) || self.is_scheduled(index) {
            return None;
        }
        Some(controller)
    }
}

fn is_listed_in(row: &Row, pod: &Pod) -> bool {
    pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name())
}

fn on_live_nodes<'a>(index: &'a Index, row: &'a Row) -> impl Iterator<Item = &'a Pod> {
    let is_on_a_live_node = |id: &usize| index.node_of[*id].is_some_and(|node| index.node(node).is_ready());
    let pods = (0..index.cluster.pods.len()).filter(is_on_a_live_node).map(|id| index.pod(id));
    pods.filter(|pod| {
        pod.namespace() == row.namespace
            && !pod.is_terminating()
            && index.cluster.root_owner(pod) == (&row.kind, &row.name)
    })
}
