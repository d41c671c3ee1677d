//! Finds the Pod that holds each Lease.
//!
//! A holder's identity starts with its host name, which is its Pod's name. Many programs append a suffix. A Lease
//! outlives its holder, so a Lease that names no Pod says nothing about who works.

use std::collections::HashMap;

use outlive_model::ObjectKind;
use outlive_model::cluster::{ATTACHER_LEASE, Cluster, Pod};
use outlive_model::object::node::Lease;

/// Of a workload's Pods, only `pod` does the work that `lease` guards.
#[derive(Debug, Clone, Copy)]
pub struct Leader<'a> {
    pub lease: &'a Lease,
    pub pod: usize,
}

pub fn find(cluster: &Cluster) -> Vec<Leader<'_>> {
    if cluster.leases.is_empty() {
        return Vec::new();
    }
    let mut by_host_name: HashMap<String, Vec<usize>> = HashMap::new();
    for (id, pod) in cluster.all_pods().enumerate() {
        by_host_name.entry(lease_name(pod.name())).or_default().push(id);
        if pod.spec().host_network || runs_an_attacher(pod) {
            by_host_name.entry(lease_name(pod.node())).or_default().push(id);
        }
    }
    let leader = |lease| Some(Leader { lease, pod: holder(cluster, &by_host_name, lease)? });
    cluster.leases.iter().filter_map(leader).collect()
}

fn holder(cluster: &Cluster, by_host_name: &HashMap<String, Vec<usize>>, lease: &Lease) -> Option<usize> {
    let identity = lease_name(&lease.spec.holder_identity);
    let mut host = identity.as_str();
    loop {
        let named = by_host_name.get(host).into_iter().flatten().copied();
        let mut holders = named.filter(|&pod| may_hold(cluster, &cluster.pods[pod], host, lease));
        if let Some(pod) = holders.next() {
            return Some(pod);
        }
        (host, _) = host.rsplit_once('-')?;
    }
}

fn may_hold(cluster: &Cluster, pod: &Pod, host: &str, lease: &Lease) -> bool {
    let is_beside_it = pod.namespace() == lease.metadata.namespace;
    if lease_name(pod.name()) == host {
        // A Lease with its holder's name belongs to one member, and elects nobody.
        let is_its_own = lease.metadata.name.contains(pod.name());
        // A ReplicaSet's Pod has a random name, but `db-0` may exist in many namespaces.
        let is_unique = pod.workload.known_owner() == Some(ObjectKind::ReplicaSet);
        return !is_its_own && (is_beside_it || is_unique);
    }
    // Every Pod on the host's network has its node's host name, and so have the servers of k3s.
    let is_named = if lease.metadata.name.starts_with(ATTACHER_LEASE) {
        runs_an_attacher(pod)
    } else {
        lease.metadata.name.contains(cluster.root_owner(pod).1)
    };
    is_beside_it && is_named
}

pub fn runs_an_attacher(pod: &Pod) -> bool {
    pod.images.iter().any(|image| image.name.contains("attacher"))
}

/// Spells a name as the CSI sidecars do in a Lease.
pub fn lease_name(name: &str) -> String {
    name.replace(|each: char| !each.is_ascii_alphanumeric(), "-")
}
