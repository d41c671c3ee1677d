//! Finds what users cannot reach during an outage: Services, their hosts, and platform services such as DNS.

use std::collections::{BTreeMap, BTreeSet};

use crate::dependencies::PlatformRole;
use crate::forecast::are_accepted;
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
    /// The owners of all the Service's Pods accept that they go down.
    pub accepted: bool,
    pub downtime: Downtime,
}

/// A Service is down until the last of the providers that it depends on is back.
struct SlowestRecovery<'a> {
    back: Recovery,
    node: &'a str,
    hosts: BTreeSet<String>,
}

impl Downtime {
    fn new(index: &ClusterIndex, outage: &Outage, node: &str, back: &Recovery) -> Downtime {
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
                downtime: Downtime::new(index, outage, node, back),
            };
            rows.insert((role, name.clone()), row);
        }
    }
    rows.into_values().collect()
}

/// Returns the Services that are down. A Service's hosts are also down while their ingress controller is.
pub fn services(index: &ClusterIndex, outage: &Outage, down: &[DownProvider]) -> Vec<ServiceDowntime> {
    let providers = &index.dependencies.providers;
    let mut worst: BTreeMap<(&str, &str), SlowestRecovery> = BTreeMap::new();
    let mut note = |service, node, back: Recovery, host: Option<&String>| {
        let slowest = worst.entry(service).or_insert_with(|| SlowestRecovery {
            back: back.clone(),
            node,
            hosts: BTreeSet::new(),
        });
        slowest.hosts.extend(host.cloned());
        if back.rank() < slowest.back.rank() {
            slowest.back = back;
            slowest.node = node;
        }
    };
    for DownProvider { provider: id, node, back } in down {
        let provider = &providers[*id];
        // A storage daemon may have a Service of its own, but its clients know the other daemons too.
        if let [pod, ..] = provider.pods[..]
            && storage_daemons::redundant_role(index, outage, index.pod(pod)).is_some()
        {
            continue;
        }
        if let Some(service) = provider.service {
            note(service, node.as_str(), back.clone(), None);
            for route in &provider.routes {
                note(service, node, back.clone(), Some(&route.host));
            }
        }
        if !provider.roles.contains(&PlatformRole::Ingress) {
            continue;
        }
        for route in &index.cluster.routes {
            let mut back = back.clone();
            match index.dependencies.enters_through(route, *id) {
                Some(false) => continue,
                Some(true) => {}
                None => (back.outcome, back.at) = (Outcome::Unknown, None),
            }
            note((&route.namespace, &route.service), node, back, Some(&route.host));
        }
    }
    let mut rows = Vec::new();
    for ((namespace, name), SlowestRecovery { back, node, hosts }) in worst {
        let downtime = Downtime::new(index, outage, node, &back);
        let accepted = are_accepted(index, &backends(index, namespace, name));
        rows.push(ServiceDowntime {
            namespace: namespace.into(),
            name: name.into(),
            hosts,
            accepted,
            downtime,
        });
    }
    rows
}

/// Returns the Pods that the Service selects.
fn backends(index: &ClusterIndex, namespace: &str, name: &str) -> Vec<usize> {
    let mut providers = index.dependencies.providers.iter();
    let provider = providers.find(|provider| provider.service == Some((namespace, name)));
    provider.map(|provider| provider.pods.clone()).unwrap_or_default()
}
