//! Finds the Service or the node that a host name or an address leads to.

use std::collections::HashMap;

use outlive_model::cluster::Cluster;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AddressTarget<'a> {
    Service { namespace: &'a str, name: &'a str },
    Node(usize),
}

pub struct Addresses<'a> {
    cluster: &'a Cluster,
    hosts: HashMap<&'a str, AddressTarget<'a>>,
    node_ports: HashMap<u64, AddressTarget<'a>>,
}

impl<'a> Addresses<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let mut addresses = Addresses { cluster, hosts: HashMap::new(), node_ports: HashMap::new() };
        for route in &cluster.routes {
            let place = AddressTarget::Service { namespace: &route.namespace, name: &route.service };
            addresses.hosts.entry(&route.host).or_insert(place);
        }
        for (namespace, name, service) in cluster.facts().services.iter() {
            let place = AddressTarget::Service { namespace, name };
            addresses.hosts.extend(service.addresses.iter().map(|address| (address.as_str(), place)));
            addresses.node_ports.extend(service.node_ports.iter().map(|&port| (port, place)));
        }
        // The nodes come last and win, because k3s gives a LoadBalancer Service the addresses of its nodes.
        for (id, node) in cluster.nodes.iter().enumerate() {
            let names = node.addresses().chain([node.name()]);
            addresses.hosts.extend(names.map(|name| (name, AddressTarget::Node(id))));
        }
        addresses
    }

    /// `address` may have a port. `None` means that it seems to lead out of the cluster.
    pub fn find(&self, address: &'a str) -> Option<AddressTarget<'a>> {
        let (host, port) = split_port(address);
        let place = self.hosts.get(host).copied();
        let is_a_node =
            matches!(place, Some(AddressTarget::Node(_))) || matches!(host, "localhost" | "127.0.0.1");
        if is_a_node
            && let Some(port) = port
            && let Some(&service) = self.node_ports.get(&port)
        {
            return Some(service);
        }
        place.or_else(|| self.by_dns_name(host))
    }

    /// Returns the namespace and name of the Service that a Pod in `namespace` reaches under this host.
    pub fn service_called(&self, host: &'a str, namespace: &'a str) -> Option<(&'a str, &'a str)> {
        let services = &self.cluster.facts().services;
        // In `db-0.db`, a StatefulSet's Pod comes before its Service.
        let short_name =
            host.split_once('.').filter(|(pod, _)| pod.ends_with(|last: char| last.is_ascii_digit()));
        let short_name = short_name.map_or(host, |(_, service)| service);
        if services.get(namespace, short_name).is_some() {
            return Some((namespace, short_name));
        }
        match self.find(host)? {
            AddressTarget::Service { namespace, name } => Some((namespace, name)),
            AddressTarget::Node(_) => None,
        }
    }

    /// Resolves a name such as `nfs.storage` or `nfs.storage.svc.cluster.local`.
    fn by_dns_name(&self, host: &'a str) -> Option<AddressTarget<'a>> {
        let (name, namespace) = match host.split('.').collect::<Vec<_>>()[..] {
            // A StatefulSet's Pod puts its own name first.
            [name, namespace] | [name, namespace, "svc", ..] | [_, name, namespace, "svc", ..] => {
                (name, namespace)
            }
            _ => return None,
        };
        let is_known = host.contains(".svc") || self.cluster.facts().services.get(namespace, name).is_some();
        is_known.then_some(AddressTarget::Service { namespace, name })
    }
}

fn split_port(address: &str) -> (&str, Option<u64>) {
    let has_a_port = |(host, _): &(&str, &str)| !host.contains(':') || host.ends_with(']');
    let (host, port) = address.rsplit_once(':').filter(has_a_port).unwrap_or((address, ""));
    (host.trim_matches(['[', ']']), port.parse().ok())
}
