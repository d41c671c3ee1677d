//! Decides what becomes of the load balancer addresses for which the dead nodes answer.

use outlive_model::object::node::Lease;

use crate::dependencies::PlatformRole;
use crate::forecast::are_accepted;
use crate::forecast::downtime::{Return, UnreachableService};
use crate::forecast::exposure::{AddressHolder, Announcer, PublishedAddress, platform_behind};
use crate::forecast::pod::Outcome;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::waiting::{OVERDUE_SECONDS, lease_takeover};

/// These addresses of a Service stop answering with the node.
#[derive(Debug, Clone, PartialEq)]
pub struct AddressLoss {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub addresses: Vec<String>,
    pub failover: AddressFailover,
    pub accepted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressFailover {
    /// The address is the node's own, and does not move. The Service still answers at the `others`, if it has any.
    NodeAddress { others: Vec<String> },
    /// The address is virtual, but no other node can take its Lease.
    Blocked { lease: String },
    /// Another node should have taken the Lease by now, but none has.
    Overdue { lease: String },
    /// Another node takes the Lease, and with it the address, after about this many seconds.
    Moves { lease: String, seconds: i64 },
    /// MetalLB may announce the address from this node. If it does, it moves the address without Kubernetes.
    MetalLb,
}

impl AddressFailover {
    /// Returns the code for JSON. A released code never changes.
    pub fn code(&self) -> &'static str {
        match self {
            AddressFailover::NodeAddress { .. } => "node-address",
            AddressFailover::Blocked { .. } => "blocked",
            AddressFailover::Overdue { .. } => "overdue",
            AddressFailover::Moves { .. } => "moves",
            AddressFailover::MetalLb => "metallb",
        }
    }

    /// Returns the outcome for clients outside the cluster, or `None` if they are not known to lose the Service.
    pub fn outcome(&self) -> Option<Outcome> {
        match self {
            AddressFailover::NodeAddress { others } => others.is_empty().then_some(Outcome::Stranded),
            AddressFailover::Blocked { .. } => Some(Outcome::Stranded),
            AddressFailover::Overdue { .. } => Some(Outcome::Unknown),
            AddressFailover::Moves { .. } => Some(Outcome::Recovers),
            AddressFailover::MetalLb => None,
        }
    }

    pub fn seconds(&self) -> Option<i64> {
        if let AddressFailover::Moves { seconds, .. } = self { Some(*seconds) } else { None }
    }
}

/// Returns the lost addresses, and the Services that clients outside the cluster cannot reach without them.
pub fn losses(index: &ClusterIndex, outage: &Outage) -> (Vec<AddressLoss>, Vec<UnreachableService>) {
    let mut losses = Vec::new();
    let mut unreachable = Vec::new();
    for (&node, failure) in &outage.failures {
        let node_name = index.node(node).name();
        for published in index.exposure.on_node(node) {
            let Some((addresses, failover)) = failover(index, outage, node, published) else { continue };
            if let Some(outcome) = failover.outcome() {
                let at = failover.seconds().map(|seconds| seconds.saturating_add(failure.since));
                let back = Return { outcome, at };
                unreachable.push(UnreachableService {
                    provider: published.provider,
                    node: node_name.into(),
                    back,
                });
            }
            // An ingress controller's address also carries the hosts of other owners.
            let is_shared = platform_behind(index, published.provider, PlatformRole::Ingress).is_some();
            losses.push(AddressLoss {
                namespace: published.service.0.into(),
                name: published.service.1.into(),
                node: node_name.into(),
                addresses,
                failover,
                accepted: !is_shared
                    && are_accepted(index, &index.dependencies.providers[published.provider].pods),
            });
        }
    }
    (losses, unreachable)
}

/// Returns the addresses that stop with the node and what becomes of them, or `None` if none stops.
fn failover(
    index: &ClusterIndex,
    outage: &Outage,
    node: usize,
    published: &PublishedAddress,
) -> Option<(Vec<String>, AddressFailover)> {
    let all = &published.balancer.addresses;
    match published.holder {
        AddressHolder::Node => {
            let belongs_to =
                |node: usize, ip: &String| index.node(node).addresses().any(|address| address == ip);
            let own = all.iter().filter(|ip| belongs_to(node, ip));
            let others = all.iter().filter(|ip| !outage.failures.keys().any(|&dead| belongs_to(dead, ip)));
            Some((own.cloned().collect(), AddressFailover::NodeAddress { others: others.cloned().collect() }))
        }
        AddressHolder::Lease(lease, announcer) => {
            Some((all.clone(), failover_by_lease(index, outage, node, lease, announcer)))
        }
        AddressHolder::MetalLb => {
            let pods = &index.dependencies.providers[published.provider].pods;
            let may_announce =
                !published.balancer.is_local || pods.iter().any(|&pod| index.node_of[pod] == Some(node));
            // MetalLB has moved the address long before Kubernetes marks the node.
            (may_announce && index.node(node).is_ready()).then(|| (all.clone(), AddressFailover::MetalLb))
        }
    }
}

fn failover_by_lease(
    index: &ClusterIndex,
    outage: &Outage,
    node: usize,
    lease: &Lease,
    announcer: Announcer,
) -> AddressFailover {
    let takeover = lease_takeover(lease);
    let has_a_standby = index.exposure.pods_of(announcer).iter().any(|&pod| {
        index.node_of[pod].is_some_and(|node| outage.is_alive(index, node)) && index.pod(pod).is_serving()
    });
    if outage.control_plane_down.is_some() || !has_a_standby {
        return AddressFailover::Blocked { lease: takeover.lease };
    }
    let down_for = outage.age().map(|age| age - outage.since(index, index.node(node).name()));
    if down_for.is_some_and(|down_for| down_for > takeover.seconds.saturating_add(OVERDUE_SECONDS)) {
        return AddressFailover::Overdue { lease: takeover.lease };
    }
    AddressFailover::Moves { lease: takeover.lease, seconds: takeover.seconds }
}
