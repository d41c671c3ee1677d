//! Finds what users cannot reach during an outage: Services, their hosts, and platform services such as DNS.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use outlive_model::vendors;

use crate::dependencies::{PlatformRole, Provider};
use crate::forecast::are_accepted;
use crate::forecast::exposure::{ServiceName, platform_behind, routes_through};
use crate::forecast::pod::Outcome;
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;
use crate::outage::waiting::{DownProvider, Recovery};
use crate::outage::{Outage, storage_daemons};

/// A downtime says whether a Service or a part of the platform comes back, and when.
#[derive(Debug, Clone, PartialEq)]
pub struct Downtime {
    /// This dead node causes the downtime.
    pub node: String,
    pub outcome: Outcome,
    pub seconds: Option<i64>,
    pub remaining_seconds: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlatformDowntime {
    pub role: PlatformRole,
    pub name: WorkloadName,
    /// The owners of all its Pods accept that they go down.
    pub accepted: bool,
    pub downtime: Downtime,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ServiceDowntime {
    pub namespace: String,
    pub name: String,
    pub hosts: BTreeSet<String>,
    /// The Service's own Pods are the cluster's DNS, or an ingress controller.
    pub role: Option<PlatformRole>,
    /// The owners of all the Service's Pods accept that they go down.
    pub accepted: bool,
    pub downtime: Downtime,
}

/// A return says whether something comes back, and how many seconds after the outage began.
#[derive(Debug, Clone, Copy)]
pub struct Return {
    pub outcome: Outcome,
    pub at: Option<i64>,
}

/// This Service may have Pods, but its address has stopped with the dead `node`.
pub struct UnreachableService {
    pub provider: usize,
    pub node: String,
    pub back: Return,
}

/// A Service is down until the last of the things that it depends on is back.
struct WorstReturns<'a> {
    index: &'a ClusterIndex<'a>,
    by_service: BTreeMap<ServiceName<'a>, WorstReturn<'a>>,
}

struct WorstReturn<'a> {
    back: Return,
    node: &'a str,
    hosts: BTreeSet<String>,
}

impl From<&Recovery> for Return {
    fn from(recovery: &Recovery) -> Return {
        Return { outcome: recovery.outcome, at: recovery.at }
    }
}

impl Return {
    /// Returns a sort key that puts the worst return first.
    fn rank(self) -> (u8, Reverse<Option<i64>>) {
        (self.outcome.gravity(), Reverse(self.at))
    }
}

impl Downtime {
    fn new(index: &ClusterIndex, outage: &Outage, node: &str, back: Return) -> Downtime {
        Downtime {
            node: node.into(),
            outcome: back.outcome,
            seconds: back.at.map(|at| at.saturating_sub(outage.since(index, node))),
            remaining_seconds: back.at.zip(outage.age()).map(|(at, age)| at.saturating_sub(age).max(0)),
        }
    }
}

pub fn platform(index: &ClusterIndex, outage: &Outage, down: &[DownProvider]) -> Vec<PlatformDowntime> {
    let mut rows = BTreeMap::new();
    for DownProvider { provider, node, back } in down {
        let of_node = |node| WorkloadName {
            kind: "Node".into(),
            namespace: String::new(),
            name: index.node(node).name().into(),
        };
        let Some(name) = back.pod.map(|pod| index.name_of(pod)).or(back.node.map(of_node)) else { continue };
        let provider = &index.dependencies.providers[*provider];
        for &role in &provider.roles {
            let row = PlatformDowntime {
                role,
                name: name.clone(),
                accepted: are_accepted(index, &provider.pods),
                downtime: Downtime::new(index, outage, node, back.into()),
            };
            rows.insert((role, name.clone()), row);
        }
    }
    rows.into_values().collect()
}

/// Returns the Services that are down, and those that `unreachable` cuts off from clients outside the cluster. A
/// Service's hosts are also down while their ingress controller is.
pub fn services(
    index: &ClusterIndex,
    outage: &Outage,
    down: &[DownProvider],
    unreachable: &[UnreachableService],
) -> Vec<ServiceDowntime> {
    let mut worst = WorstReturns { index, by_service: BTreeMap::new() };
    for DownProvider { provider: id, node, back } in down {
        let provider = &index.dependencies.providers[*id];
        if !is_missed(index, outage, provider) {
            continue;
        }
        worst.add_service(*id, node, back.into());
        if provider.roles.contains(&PlatformRole::Ingress) {
            worst.add_routes_through(*id, node, back.into());
        }
    }
    for UnreachableService { provider, node, back } in unreachable {
        worst.add_service(*provider, node, *back);
        if let Some(controller) = platform_behind(index, *provider, PlatformRole::Ingress) {
            worst.add_routes_through(controller, node, *back);
        }
    }
    let mut rows = Vec::new();
    for ((namespace, name), WorstReturn { back, node, hosts }) in worst.by_service {
        let provider = index.exposure.provider_of((namespace, name));
        let has_role =
            |&role: &PlatformRole| provider.is_some_and(|id| platform_behind(index, id, role).is_some());
        rows.push(ServiceDowntime {
            namespace: namespace.into(),
            name: name.into(),
            hosts,
            role: [PlatformRole::Dns, PlatformRole::Ingress].into_iter().find(has_role),
            accepted: provider.is_some_and(|id| are_accepted(index, &index.dependencies.providers[id].pods)),
            downtime: Downtime::new(index, outage, node, back),
        });
    }
    rows
}

/// Returns whether any client notices that this provider has no Pod.
fn is_missed(index: &ClusterIndex, outage: &Outage, provider: &Provider) -> bool {
    // A storage daemon may have a Service of its own, but its clients know the other daemons too.
    if let [pod, ..] = provider.pods[..]
        && storage_daemons::redundant_role(index, outage, index.pod(pod)).is_some()
    {
        return false;
    }
    // A database's `-ro` Service is empty whenever its standbys are away, so it counts only if something needs it.
    let service =
        provider.service.and_then(|(namespace, name)| index.cluster.facts().services.get(namespace, name));
    let may_be_empty = service.is_some_and(|service| vendors::may_be_empty(&service.selector));
    !may_be_empty || !provider.clients.is_empty() || !provider.routes.is_empty()
}

impl<'a> WorstReturns<'a> {
    fn add(&mut self, service: ServiceName<'a>, node: &'a str, back: Return, host: Option<&String>) {
        let worst = self.by_service.entry(service).or_insert_with(|| WorstReturn {
            back,
            node,
            hosts: BTreeSet::new(),
        });
        worst.hosts.extend(host.cloned());
        if back.rank() < worst.back.rank() {
            worst.back = back;
            worst.node = node;
        }
    }

    fn add_service(&mut self, provider: usize, node: &'a str, back: Return) {
        let provider = &self.index.dependencies.providers[provider];
        let Some(service) = provider.service else { return };
        self.add(service, node, back, None);
        for route in &provider.routes {
            self.add(service, node, back, Some(&route.host));
        }
    }

    fn add_routes_through(&mut self, controller: usize, node: &'a str, back: Return) {
        for (route, is_certain) in routes_through(self.index, controller) {
            let back = if is_certain { back } else { Return { outcome: Outcome::Unknown, at: None } };
            self.add((&route.namespace, &route.service), node, back, Some(&route.host));
        }
    }
}
