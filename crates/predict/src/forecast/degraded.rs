//! Finds the Services that keep answering, but send a share of new connections to a dead Pod.
//!
//! A dead Pod leaves a Service's endpoints when the node controller marks its node, and with it the Pod, as not Ready.
//! It leaves them earlier if a release evicts it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::dependencies::PlatformRole;
use crate::forecast::are_accepted;
use crate::forecast::exposure::{platform_behind, routes_through};
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::waiting::DownProvider;

#[derive(Debug, Clone, PartialEq)]
pub struct DegradedService {
    pub namespace: String,
    pub name: String,
    pub hosts: BTreeSet<String>,
    pub node: String,
    /// The dead Pod leaves the endpoints after this many seconds. It never does while the control plane is down.
    pub seconds: Option<i64>,
    pub accepted: bool,
}

pub fn services(index: &ClusterIndex, outage: &Outage, down: &[DownProvider]) -> Vec<DegradedService> {
    let graph = &index.dependencies;
    let down: HashSet<_> = down.iter().map(|each| each.provider).collect();
    let mut found = BTreeMap::new();
    // A node that is not Ready has been marked already.
    for &node in outage.failures.keys().filter(|&&node| index.node(node).is_ready()) {
        for &id in &index.pods_on[node] {
            let pod = index.pod(id);
            // A drain takes each Pod that it evicts out of the endpoints before the Pod stops.
            if !pod.is_serving() || (outage.is_a_drain && !pod.belongs_to_its_node()) {
                continue;
            }
            for &provider in graph.provided_by_pod(id).iter().filter(|provider| !down.contains(provider)) {
                if let Some(service) = graph.providers[provider].service {
                    let this = (leaves_at(index, outage, id), provider, node);
                    let last = found.entry(service).or_insert(this);
                    if this.0 > last.0 {
                        *last = this;
                    }
                }
            }
        }
    }
    let row = |((namespace, name), (seconds, provider, node)): ((&str, &str), (i64, usize, usize))| {
        DegradedService {
            namespace: namespace.into(),
            name: name.into(),
            hosts: hosts(index, provider),
            node: index.node(node).name().into(),
            seconds: outage.control_plane_down.is_none().then_some(seconds),
            accepted: are_accepted(index, &graph.providers[provider].pods),
        }
    };
    found.into_iter().map(row).collect()
}

/// Returns when a dead Pod leaves its Services. An evicted Pod is Terminating, and gets no new connections.
fn leaves_at(index: &ClusterIndex, outage: &Outage, id: usize) -> i64 {
    let (pod, marked_at) = (index.pod(id), outage.timers.grace_period);
    if pod.outlasts_release() || outage.refusal_by_a_webhook(id).is_some() {
        return marked_at;
    }
    let release = outage.failure_of(index, id).and_then(|failure| failure.release.as_ref());
    release.filter(|release| release.evicts(pod)).map_or(marked_at, |release| release.at.min(marked_at))
}

/// An ingress controller's own Service carries every host that enters through that controller.
fn hosts(index: &ClusterIndex, service: usize) -> BTreeSet<String> {
    let own = index.dependencies.providers[service].routes.iter().copied();
    let controller = platform_behind(index, service, PlatformRole::Ingress);
    let passing = controller.map(|controller| routes_through(index, controller)).unwrap_or_default();
    own.chain(passing.into_iter().map(|(route, _)| route)).map(|route| route.host.clone()).collect()
}
