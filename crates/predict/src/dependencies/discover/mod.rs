//! Walks a cluster, and finds each Pod's needs.

mod attachers;
mod storage;
mod webhooks;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use outlive_model::cluster::{Cluster, Image, Pod, PullPolicy};
use outlive_model::facts::AdmissionWebhook;
use outlive_model::vendors::{self, Vendor};

use super::addresses::{AddressTarget, Addresses};
use super::{DependencyGraph, Leader, Need, NeedKind, PlatformRole, PodStage, Provider, leaders, platform};
use crate::index::pods_by_label::PodsByLabel;
use crate::index::workloads::Workloads;

/// The key tells providers apart, so that each is created once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ProviderKey<'a> {
    Service(&'a str, &'a str),
    Nodes(Vec<usize>),
    Pods(Vec<usize>),
    /// The provider's Pods compete for the Lease with this namespace and name.
    Elected(&'a str, &'a str),
    Operator(Vendor),
    /// The numbers are those of the Pods, which may also be a provider of which one Pod is enough.
    StorageDaemons(Vec<usize>),
}

struct GraphBuilder<'a, 'b> {
    cluster: &'a Cluster,
    pods_by_label: &'b PodsByLabel<'a>,
    nodes: &'b HashMap<&'a str, usize>,
    workloads: &'b Workloads,
    addresses: Addresses<'a>,
    leaders: Vec<Leader<'a>>,
    graph: DependencyGraph<'a>,
    known: BTreeMap<ProviderKey<'a>, usize>,
    creation_webhooks: Vec<(&'a AdmissionWebhook, usize)>,
    binding_webhooks: Vec<(&'a AdmissionWebhook, usize)>,
    /// The key is the driver's name, as a Lease spells it.
    attachers: HashMap<&'a str, usize>,
    /// Each entry is one Pod of such an attacher, and its provider.
    attachers_without_a_lease: Vec<(&'a Pod, usize)>,
    /// This is `None` if no Pod is known to serve the cluster's DNS.
    dns: Option<usize>,
    /// The key is the daemons' namespace, and each entry is the provider of one role.
    storage_daemons: HashMap<&'a str, Vec<usize>>,
    /// The key is the name of the served volume.
    file_servers: HashMap<&'a str, usize>,
}

pub fn builder<'a>(
    cluster: &'a Cluster,
    pods_by_label: &PodsByLabel<'a>,
    nodes: &HashMap<&'a str, usize>,
    workloads: &Workloads,
) -> DependencyGraph<'a> {
    let mut builder = GraphBuilder {
        cluster,
        pods_by_label,
        nodes,
        workloads,
        addresses: Addresses::of(cluster),
        leaders: leaders::find(cluster),
        attachers_without_a_lease: Vec::new(),
        dns: None,
        storage_daemons: HashMap::new(),
        graph: DependencyGraph::default(),
        known: BTreeMap::new(),
        creation_webhooks: Vec::new(),
        binding_webhooks: Vec::new(),
        attachers: HashMap::new(),
        file_servers: HashMap::new(),
    };
    builder.find_services();
    builder.find_webhooks();
    builder.find_attachers();
    builder.find_platform_pods();
    builder.find_storage_daemons();
    builder.find_sole_workers();
    for (id, pod) in cluster.all_pods().enumerate() {
        builder.find_needs(id, pod);
    }
    builder.graph
}

impl<'a> GraphBuilder<'a, '_> {
    fn provider(&mut self, key: ProviderKey<'a>) -> usize {
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let mut provider = match &key {
            &ProviderKey::Service(namespace, name) => Provider {
                pods: self.backends(namespace, name),
                service: Some((namespace, name)),
                ..Provider::default()
            },
            ProviderKey::Nodes(nodes) => Provider { nodes: nodes.clone(), ..Provider::default() },
            ProviderKey::Pods(pods) | ProviderKey::StorageDaemons(pods) => {
                Provider { pods: pods.clone(), ..Provider::default() }
            }
            ProviderKey::Elected(..) => Provider::default(),
            &ProviderKey::Operator(vendor) => self.operator(vendor),
        };
        provider.grace_period = provider
            .pods
            .first()
            .and_then(|&pod| vendors::file_server_grace_period(&self.cluster.pods[pod].workload));
        self.graph.providers.push(provider);
        let id = self.graph.providers.len() - 1;
        self.known.insert(key, id);
        id
    }

    /// An operator's standbys may answer its webhook, but only its leader replaces a Pod.
    fn operator(&self, vendor: Vendor) -> Provider<'a> {
        let is_operator = |pod: usize| vendor.is_operator(&self.cluster.pods[pod].workload);
        Provider {
            pods: (0..self.cluster.pods.len()).filter(|&pod| is_operator(pod)).collect(),
            leaders: self.leaders.iter().copied().filter(|leader| is_operator(leader.pod)).collect(),
            ..Provider::default()
        }
    }

    fn with_role(&mut self, role: PlatformRole, provider: usize) -> usize {
        self.graph.providers[provider].roles.insert(role);
        provider
    }

    fn backends(&self, namespace: &'a str, name: &str) -> Vec<usize> {
        let Some(service) = self.cluster.facts().services.get(namespace, name) else { return Vec::new() };
        let candidates = self.pods_by_label.candidates(namespace, service.selector.iter()).iter().copied();
        candidates.filter(|&pod| service.selects(self.cluster.pods[pod].labels())).collect()
    }

    /// Returns the Service's provider, or `None` if the Service leads out of the cluster. A Service that does not exist
    /// gets a provider with no Pods.
    fn service(&mut self, namespace: &'a str, name: &'a str) -> Option<usize> {
        let service = self.cluster.facts().services.get(namespace, name);
        if service.is_some_and(|service| service.selector.is_empty()) {
            return None;
        }
        Some(self.provider(ProviderKey::Service(namespace, name)))
    }

    fn at(&mut self, address: &'a str) -> Option<usize> {
        match self.addresses.find(address)? {
            AddressTarget::Service { namespace, name } => self.service(namespace, name),
            AddressTarget::Node(node) => Some(self.provider(ProviderKey::Nodes(vec![node]))),
        }
    }

    fn find_services(&mut self) {
        for (namespace, name, _) in self.cluster.facts().services.iter() {
            self.service(namespace, name);
        }
        for route in &self.cluster.routes {
            let provider = self.provider(ProviderKey::Service(&route.namespace, &route.service));
            self.graph.providers[provider].routes.push(route);
        }
    }

    /// Finds the workloads whose standbys are idle.
    ///
    /// An ingress controller or a webhook may elect a leader for a side job, while every replica answers requests. A
    /// Service alone does not show that, because most operators have one for their metrics.
    fn find_sole_workers(&mut self) {
        let services = &self.cluster.facts().services;
        let mut answer_requests = HashSet::new();
        for provider in &self.graph.providers {
            let service = provider.service.and_then(|(namespace, name)| services.get(namespace, name));
            if provider.roles.iter().any(|&role| role != PlatformRole::Storage)
                || !provider.routes.is_empty()
                || service.is_some_and(|service| !service.node_ports.is_empty())
            {
                answer_requests.extend(provider.pods.iter().map(|&pod| self.workloads.of_pod[pod]));
            }
        }
        for &leader in &self.leaders {
            let (pod, workload) = (&self.cluster.pods[leader.pod], self.workloads.of_pod[leader.pod]);
            // Each Pod of a DaemonSet has its own node to serve, and an operator decides what its Pods' Lease means.
            let has_standbys = !pod.belongs_to_its_node() && self.cluster.controller(pod).is_some();
            if has_standbys && !answer_requests.contains(&workload) {
                self.graph.sole_workers.entry(workload).or_default().push(leader);
            }
        }
    }

    fn find_platform_pods(&mut self) {
        let mut dns = Vec::new();
        let mut ingress_controllers: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (id, pod) in self.cluster.all_pods().enumerate() {
            if platform::serves_dns(pod) {
                dns.push(id);
            } else if let Some(class) = platform::ingress_class(pod) {
                ingress_controllers
                    .entry((pod.namespace(), self.cluster.root_owner(pod), class))
                    .or_default()
                    .push(id);
            } else if let Some(volume) = vendors::volume_served_by(&pod.workload) {
                let provider = self.provider(ProviderKey::Pods(vec![id]));
                self.file_servers.insert(volume, provider);
            }
        }
        if !dns.is_empty() {
            let dns = self.provider(ProviderKey::Pods(dns));
            self.dns = Some(self.with_role(PlatformRole::Dns, dns));
        }
        for ((.., class), pods) in ingress_controllers {
            let provider = self.provider(ProviderKey::Pods(pods));
            self.with_role(PlatformRole::Ingress, provider);
            self.graph.ingress_controllers.push((provider, class));
        }
    }

    fn need(&mut self, pod: usize, provider: usize, kind: NeedKind<'a>) {
        if kind.stage() == PodStage::Running {
            self.graph.providers[provider].clients.push(pod);
        }
        self.graph.needs.entry(pod).or_default().push(Need { provider, kind, is_certain: true });
    }

    fn find_needs(&mut self, id: usize, pod: &'a Pod) {
        let facts = self.cluster.facts();
        self.find_covering_webhooks(id, pod);
        self.find_operator(id, pod);
        self.find_lower_ordinals(id, pod);
        self.find_init_services(id, pod);
        for image in &pod.images {
            self.find_registry(id, image);
        }
        for claim in pod.spec().claim_names() {
            if let Some(volume) =
                facts.claims.get(pod.namespace(), claim).and_then(|claim| facts.volume_of(claim))
            {
                self.find_storage(id, claim, volume);
            }
        }
        for volume in pod.spec().volumes.iter() {
            let nfs = volume.nfs.as_ref().map(|nfs| &nfs.server);
            if let Some(server) = nfs.or(volume.iscsi.as_ref().map(|iscsi| &iscsi.target_portal)) {
                self.find_server(id, &volume.name, server);
            }
        }
        for (namespace, name) in self.cluster.declared_needs(pod) {
            if facts.services.get(namespace, name).is_none() && !facts.services.is_empty() {
                self.graph.unknown_services.insert(format!("{namespace}/{name}"));
            }
            if let Some(provider) = self.service(namespace, name) {
                self.need(id, provider, NeedKind::Declared { namespace, name });
            }
        }
    }

    fn find_operator(&mut self, id: usize, pod: &Pod) {
        let Some((vendor, _)) = vendors::operator_of(&pod.workload) else { return };
        let provider = self.provider(ProviderKey::Operator(vendor));
        if !self.graph.providers[provider].pods.is_empty() {
            self.need(id, provider, NeedKind::Operator { vendor });
        }
    }

    fn find_init_services(&mut self, id: usize, pod: &'a Pod) {
        let mut named = BTreeSet::new();
        let mut uses_dns = false;
        for host in &pod.init_hosts {
            let Some((namespace, name)) = self.addresses.service_called(host, pod.namespace()) else {
                continue;
            };
            let Some(provider) = self.service(namespace, name) else { continue };
            // The Pod has started before. So it does not wait for a Service that has no Pod, or that leads to itself.
            let backends = &self.graph.providers[provider].pods;
            let is_its_own = namespace == pod.namespace()
                && self
                    .cluster
                    .facts()
                    .services
                    .get(namespace, name)
                    .is_some_and(|own| own.selects(pod.labels()));
            if !backends.is_empty() && !is_its_own {
                named.insert((namespace, name, provider));
                uses_dns |= host.starts_with(|first: char| first.is_ascii_alphabetic());
            }
        }
        for (namespace, name, provider) in named {
            self.need(id, provider, NeedKind::InitContainer { namespace, name });
        }
        if uses_dns && let Some(dns) = self.dns {
            self.need(id, dns, NeedKind::Dns { driver: None });
        }
    }

    fn find_lower_ordinals(&mut self, id: usize, pod: &'a Pod) {
        if !self.cluster.controller(pod).is_some_and(|controller| controller.is_ordered) {
            return;
        }
        for &other in self.workloads.siblings(id) {
            let lower = &self.cluster.pods[other];
            if lower.workload.meta.controller() == pod.workload.meta.controller()
                && lower.ordinal() < pod.ordinal()
            {
                let provider = self.provider(ProviderKey::Pods(vec![other]));
                self.need(id, provider, NeedKind::Ordinal { pod: lower.name() });
            }
        }
    }

    fn find_registry(&mut self, pod: usize, image: &'a Image) {
        if image.pull == PullPolicy::Never {
            return;
        }
        let Some(host) = image.registry() else { return };
        let Some(provider) = self.at(host) else { return };
        let is_everywhere =
            self.cluster.node_details.iter().all(|machine| machine.images.contains(&image.name));
        if image.pull == PullPolicy::Always || !is_everywhere {
            self.need(pod, provider, NeedKind::Registry { host });
        }
    }
}
