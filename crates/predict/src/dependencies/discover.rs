//! Walks a cluster, and finds each Pod's needs.

use std::collections::{BTreeMap, HashMap};

use outlive_model::cluster::{ATTACHER_LEASE, Cluster, Image, Pod, PullPolicy};
use outlive_model::facts::AdmissionWebhook;
use outlive_model::facts::storage::PersistentVolume;
use outlive_model::object::node::Lease;
use outlive_model::vendors;

use super::addresses::{AddressTarget, Addresses};
use super::{DependencyGraph, Need, NeedKind, PlatformRole, PodStage, Provider, platform};
use crate::index::pods_by_label::PodsByLabel;

/// The key tells providers apart, so that each is created once.
#[derive(PartialEq, Eq, Hash)]
enum ProviderKey<'a> {
    Service(&'a str, &'a str),
    Nodes(Vec<usize>),
    Pods(Vec<usize>),
}

struct GraphBuilder<'a, 'b> {
    cluster: &'a Cluster,
    pods_by_label: &'b PodsByLabel<'a>,
    nodes: &'b HashMap<&'a str, usize>,
    addresses: Addresses<'a>,
    graph: DependencyGraph<'a>,
    known: HashMap<ProviderKey<'a>, usize>,
    webhooks: Vec<(&'a AdmissionWebhook, usize)>,
    /// The key is the driver's name, as a Lease spells it.
    attachers: HashMap<&'a str, usize>,
    /// The key is the name of the served volume.
    file_servers: HashMap<&'a str, usize>,
}

pub fn builder<'a>(
    cluster: &'a Cluster,
    pods_by_label: &PodsByLabel<'a>,
    nodes: &HashMap<&'a str, usize>,
) -> DependencyGraph<'a> {
    let mut builder = GraphBuilder {
        cluster,
        pods_by_label,
        nodes,
        addresses: Addresses::of(cluster),
        graph: DependencyGraph::default(),
        known: HashMap::new(),
        webhooks: Vec::new(),
        attachers: HashMap::new(),
        file_servers: HashMap::new(),
    };
    builder.find_services();
    builder.find_webhooks();
    builder.find_attachers();
    builder.find_platform_pods();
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
        self.graph.providers.push(match &key {
            &ProviderKey::Service(namespace, name) => Provider {
                pods: self.backends(namespace, name),
                service: Some((namespace, name)),
                ..Provider::default()
            },
            ProviderKey::Nodes(nodes) => Provider { nodes: nodes.clone(), ..Provider::default() },
            ProviderKey::Pods(pods) => Provider { pods: pods.clone(), ..Provider::default() },
        });
        let id = self.graph.providers.len() - 1;
        self.known.insert(key, id);
        id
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

    fn find_webhooks(&mut self) {
        for webhook in self.cluster.facts().fail_closed_webhooks() {
            let provider = match &webhook.client_config.service {
                Some(service) => self.service(&service.namespace, &service.name),
                None => webhook.client_config.url.split('/').nth(2).and_then(|host| self.at(host)),
            };
            if let Some(provider) = provider {
                self.with_role(PlatformRole::Webhook, provider);
                self.webhooks.push((webhook, provider));
            }
        }
    }

    fn find_attachers(&mut self) {
        for lease in
            self.cluster.leases.iter().filter(|lease| lease.metadata.name.starts_with(ATTACHER_LEASE))
        {
            let pods = self.candidates_for(lease);
            if !pods.is_empty() {
                let provider = self.provider(ProviderKey::Pods(pods));
                self.with_role(PlatformRole::Storage, provider);
                self.attachers.insert(&lease.metadata.name[ATTACHER_LEASE.len()..], provider);
            }
        }
    }

    /// Returns the Pods of the workload that holds the Lease. A holder on the host's network uses its node's name.
    fn candidates_for(&self, lease: &'a Lease) -> Vec<usize> {
        let holder = &lease.spec.holder_identity;
        let neighbours = self.pods_by_label.candidates(&lease.metadata.namespace, []);
        let attaches = |pod: &Pod| pod.images.iter().any(|image| image.name.contains("attacher"));
        let holds = |pod: &&Pod| {
            lease_name(pod.name()) == *holder || (lease_name(pod.node()) == *holder && attaches(pod))
        };
        let pod = |id: &usize| &*self.cluster.pods[*id];
        // A Lease outlives its holder, whose replacement has another name.
        let leader = neighbours
            .iter()
            .map(pod)
            .find(holds)
            .or_else(|| neighbours.iter().map(pod).find(|pod| attaches(pod)));
        let workload = leader.map(|leader| self.cluster.root_owner(leader));
        neighbours.iter().copied().filter(|id| Some(self.cluster.root_owner(pod(id))) == workload).collect()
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
        let dns = self.provider(ProviderKey::Pods(dns));
        self.with_role(PlatformRole::Dns, dns);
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
        for &(webhook, provider) in &self.webhooks {
            let covers = facts.webhook_covers(webhook, pod.namespace(), pod.labels());
            if covers != Some(false) {
                let need = Need {
                    provider,
                    kind: NeedKind::Webhook { name: &webhook.name },
                    is_certain: covers.is_some(),
                };
                self.graph.needs.entry(id).or_default().push(need);
            }
        }
        self.find_lower_ordinals(id, pod);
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

    fn find_lower_ordinals(&mut self, id: usize, pod: &'a Pod) {
        if !self.cluster.controller(pod).is_some_and(|controller| controller.is_ordered) {
            return;
        }
        for &other in self.pods_by_label.candidates(pod.namespace(), []) {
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

    fn find_server(&mut self, pod: usize, volume: &'a str, address: &'a str) {
        if let Some(provider) = self.at(address) {
            self.with_role(PlatformRole::Storage, provider);
            self.need(pod, provider, NeedKind::Server { volume });
        }
    }

    fn find_storage(&mut self, pod: usize, claim: &'a str, volume: &'a PersistentVolume) {
        let facts = self.cluster.facts();
        if let Some(driver) = volume.driver.as_deref()
            && facts.needs_attaching(volume)
            && let Some(&provider) = self.attachers.get(&*lease_name(driver))
        {
            self.need(pod, provider, NeedKind::Attacher { driver });
        }
        if let Some(address) = &volume.server {
            self.find_server(pod, claim, address);
        }
        let name = facts
            .claims
            .get(self.cluster.pods[pod].namespace(), claim)
            .and_then(|claim| claim.volume.as_deref());
        let mut names = [name, volume.handle()].into_iter().flatten();
        if let Some(&provider) = names.find_map(|name| self.file_servers.get(name)) {
            self.with_role(PlatformRole::Storage, provider);
            self.need(pod, provider, NeedKind::Server { volume: claim });
        }
        if let Some(holders) = facts.nodes_with_a_replica(volume) {
            let nodes = holders.iter().filter_map(|name| self.nodes.get(name.as_str()).copied()).collect();
            let provider = self.provider(ProviderKey::Nodes(nodes));
            self.need(pod, provider, NeedKind::Copies { volume: claim });
        } else if !volume.node_bound
            && let Some((name, copies)) = name.zip(volume.copies)
        {
            self.graph.unlocated_replicas.insert(name, copies);
        }
    }
}

/// Spells a name as the CSI sidecars do in a Lease.
fn lease_name(name: &str) -> String {
    name.replace(|each: char| !each.is_ascii_alphanumeric(), "-")
}
