//! What users cannot reach in an outage: Services with their hosts, and what the whole cluster stands on.

use std::collections::{BTreeMap, BTreeSet};

use crate::dependencies::PlatformRole;
use crate::forecast::pod::Outcome;
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;
use crate::outage::Outage;
use crate::outage::storage_daemons;
use crate::outage::waiting::Return;

/// How long something is away.
#[derive(Debug, Clone, PartialEq)]
pub struct Downtime {
    /// The dead node that it is down for.
    pub node: String,
    pub outcome: Outcome,
    pub seconds: Option<i64>,
    pub remaining_seconds: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlatformDowntime {
    pub role: PlatformRole,
    pub name: WorkloadName,
    pub gap: Downtime,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ServiceDowntime {
    pub namespace: String,
    pub name: String,
    pub hosts: BTreeSet<String>,
    pub gap: Downtime,
}

/// The providers that are down, each with its node.
type Down = [(usize, String, Return)];

impl Downtime {
    fn new(index: &ClusterIndex, outage: &Outage, node: &str, back: &Return) -> Downtime {
        Downtime {
            node: node.into(),
            outcome: back.outcome,
            seconds: back.at.map(|at| at.saturating_sub(outage.since(index, node))),
            remaining_seconds: back.at.zip(outage.age()).map(|(at, age)| at.saturating_sub(age).max(0)),
        }
    }
}

pub fn platform(index: &ClusterIndex, outage: &Outage, down: &Down) -> Vec<PlatformDowntime> {
    let mut rows = BTreeMap::new();
    for (provider, node, back) in down {
        let of_node = |node| WorkloadName {
            kind: "Node".into(),
            namespace: String::new(),
            name: index.node(node).name().into(),
        };
        let Some(name) = back.pod.map(|pod| index.name_of(pod)).or(back.node.map(of_node)) else { continue };
        for &role in &index.dependencies.providers[*provider].roles {
            rows.insert((role, name.clone()), Downtime::new(index, outage, node, back));
        }
    }
    rows.into_iter().map(|((role, name), gap)| PlatformDowntime { role, name, gap }).collect()
}

/// A Service's hosts are silent too while their ingress controller is.
pub fn services(index: &ClusterIndex, outage: &Outage, down: &Down) -> Vec<ServiceDowntime> {
    let providers = &index.dependencies.providers;
    let mut worst: BTreeMap<(&str, &str), (Return, &str, BTreeSet<String>)> = BTreeMap::new();
    let mut note = |service, node, back: Return, host: Option<&String>| {
        let entry = worst.entry(service).or_insert_with(|| (back.clone(), node, BTreeSet::new()));
        entry.2.extend(host.cloned());
        if back.rank() < entry.0.rank() {
            (entry.0, entry.1) = (back, node);
        }
    };
    for (id, node, back) in down {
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
        for route in index.cluster.routes.iter().filter(|_| provider.roles.contains(&PlatformRole::Ingress)) {
            let mut back = back.clone();
            match index.dependencies.enters_through(route, *id) {
                Some(false) => continue,
                Some(true) => {}
                None => (back.outcome, back.at) = (Outcome::Unknown, None),
            }
            note((&route.namespace, &route.service), node, back, Some(&route.host));
        }
    }
    let row = |((namespace, name), (back, node, hosts)): ((&str, &str), (Return, &str, _))| ServiceDowntime {
        namespace: namespace.into(),
        name: name.into(),
        hosts,
        gap: Downtime::new(index, outage, node, &back),
    };
    worst.into_iter().map(row).collect()
}
