//! Finds how clients reach each Service: through which addresses, and which node answers for each of them.

use std::collections::HashMap;

use outlive_model::cluster::{ExternalRoute, Pod};
use outlive_model::facts::service::LoadBalancer;
use outlive_model::object::node::Lease;

use crate::dependencies::PlatformRole;
use crate::index::ClusterIndex;

/// A Service is known by its namespace and its name.
pub type ServiceName<'a> = (&'a str, &'a str);

/// kube-vip holds all addresses under this one Lease, unless it elects a leader for each Service.
const KUBE_VIP_SHARED_LEASE: &str = "plndr-svcs-lock";

/// The tables are built once, and hold for every outage.
#[derive(Default)]
pub struct Exposure<'a> {
    providers: HashMap<ServiceName<'a>, usize>,
    by_node: HashMap<usize, Vec<PublishedAddress<'a>>>,
    /// MetalLB writes no Lease, so any node may answer for these.
    from_metallb: Vec<PublishedAddress<'a>>,
    announcer_pods: HashMap<Announcer, Vec<usize>>,
}

pub struct PublishedAddress<'a> {
    pub service: ServiceName<'a>,
    pub provider: usize,
    pub balancer: &'a LoadBalancer,
    pub holder: AddressHolder<'a>,
}

#[derive(Clone, Copy)]
pub enum AddressHolder<'a> {
    /// The address is the node's own, as k3s' servicelb publishes it.
    Node,
    /// The address is virtual, and the node that holds the Lease answers for it.
    Lease(&'a Lease, Announcer),
    MetalLb,
}

/// An announcer runs on each node that can take over a virtual address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Announcer {
    KubeVip,
    Cilium,
}

impl Announcer {
    fn of(pod: &Pod) -> Option<Announcer> {
        let is_named = |name: &str| {
            pod.name().contains(name) || pod.images.iter().any(|image| image.name.contains(name))
        };
        if is_named("kube-vip") && !is_named("cloud-provider") {
            Some(Announcer::KubeVip)
        } else if is_named("cilium") && pod.belongs_to_its_node() {
            Some(Announcer::Cilium)
        } else {
            None
        }
    }
}

impl<'a> Exposure<'a> {
    pub fn of(index: &ClusterIndex<'a>) -> Exposure<'a> {
        let cluster = index.cluster;
        let mut exposure = Exposure::default();
        for (id, provider) in index.dependencies.providers.iter().enumerate() {
            exposure.providers.extend(provider.service.map(|service| (service, id)));
        }
        for (id, pod) in cluster.all_pods().enumerate() {
            if let Some(announcer) = Announcer::of(pod) {
                exposure.announcer_pods.entry(announcer).or_default().push(id);
            }
        }
        let mut nodes = HashMap::new();
        for (id, node) in cluster.nodes.iter().enumerate() {
            nodes.extend(node.addresses().chain([node.name()]).map(|name| (name, id)));
        }
        let mut leases: HashMap<&str, Vec<&Lease>> = HashMap::new();
        for lease in &cluster.leases {
            leases.entry(&lease.metadata.name).or_default().push(lease);
        }
        for (namespace, name, service) in cluster.facts().services.iter() {
            if let Some(balancer) = &service.load_balancer {
                exposure.add((namespace, name), balancer, &nodes, &leases);
            }
        }
        exposure
    }

    /// The keys of `nodes` are the nodes' names and addresses. The keys of `leases` are the Leases' names.
    fn add(
        &mut self,
        service: ServiceName<'a>,
        balancer: &'a LoadBalancer,
        nodes: &HashMap<&str, usize>,
        leases: &HashMap<&str, Vec<&'a Lease>>,
    ) {
        let Some(&provider) = self.providers.get(&service) else { return };
        let published = |holder| PublishedAddress { service, provider, balancer, holder };
        let mut owners: Vec<_> = balancer.addresses.iter().filter_map(|ip| nodes.get(ip.as_str())).collect();
        owners.sort();
        owners.dedup();
        let lease = self.lease_of(service, balancer, leases);
        // A node may list a virtual address among its own while it holds it, so a Lease counts first.
        if owners.len() <= 1
            && let Some((lease, announcer)) = lease
            && let Some(&node) = nodes.get(lease.spec.holder_identity.as_str())
        {
            self.by_node.entry(node).or_default().push(published(AddressHolder::Lease(lease, announcer)));
        } else if owners.is_empty() && balancer.is_from_metallb {
            self.from_metallb.push(published(AddressHolder::MetalLb));
        } else {
            for &node in owners {
                self.by_node.entry(node).or_default().push(published(AddressHolder::Node));
            }
        }
    }

    fn lease_of(
        &self,
        (namespace, name): ServiceName,
        balancer: &LoadBalancer,
        leases: &HashMap<&str, Vec<&'a Lease>>,
    ) -> Option<(&'a Lease, Announcer)> {
        let named = |name: &str| leases.get(name).into_iter().flatten().copied();
        let kube_vip_name = balancer.kube_vip_lease.clone().unwrap_or_else(|| format!("kubevip-{name}"));
        let (kube_vip_namespace, kube_vip_name) =
            kube_vip_name.split_once('/').unwrap_or((namespace, &kube_vip_name));
        let own = named(kube_vip_name).find(|lease| lease.metadata.namespace == kube_vip_namespace);
        let shared = if balancer.is_from_metallb { None } else { named(KUBE_VIP_SHARED_LEASE).next() };
        let candidates = [
            (named(&format!("cilium-l2announce-{namespace}-{name}")).next(), Announcer::Cilium),
            (own.or(shared), Announcer::KubeVip),
        ];
        // A Lease stays behind when its announcer is uninstalled.
        let mut installed =
            candidates.into_iter().filter(|(_, announcer)| !self.pods_of(*announcer).is_empty());
        installed.find_map(|(lease, announcer)| Some((lease?, announcer)))
    }

    pub fn provider_of(&self, service: ServiceName<'a>) -> Option<usize> {
        self.providers.get(&service).copied()
    }

    /// Returns the addresses for which this node answers, or may answer.
    pub fn on_node(&self, node: usize) -> impl Iterator<Item = &PublishedAddress<'a>> {
        self.by_node.get(&node).into_iter().flatten().chain(&self.from_metallb)
    }

    pub fn pods_of(&self, announcer: Announcer) -> &[usize] {
        self.announcer_pods.get(&announcer).map_or(&[], Vec::as_slice)
    }
}

/// Returns the provider with this role that the Service's Pods belong to, as Traefik's do to the ingress controller.
pub fn platform_behind(index: &ClusterIndex, service: usize, role: PlatformRole) -> Option<usize> {
    let graph = &index.dependencies;
    let mut others = graph.provided_by_pod(*graph.providers[service].pods.first()?).iter().copied();
    others.find(|&other| graph.providers[other].roles.contains(&role))
}

/// Returns the routes that enter through this ingress controller, and for each whether that is certain.
pub fn routes_through<'a>(index: &ClusterIndex<'a>, controller: usize) -> Vec<(&'a ExternalRoute, bool)> {
    let with_certainty = |route| match index.dependencies.enters_through(route, controller) {
        Some(false) => None,
        Some(true) => Some((route, true)),
        None => Some((route, false)),
    };
    index.cluster.routes.iter().filter_map(with_certainty).collect()
}
