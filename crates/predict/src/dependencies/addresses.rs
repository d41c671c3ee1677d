//! Which Service or node a host name or an address leads to.

use std::collections::HashMap;

use outlive_model::cluster::Cluster;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place<'a> {
    Service { namespace: &'a str, name: &'a str },
    Node(usize),
}

pub struct Addresses<'a> {
    cluster: &'a Cluster,
    hosts: HashMap<&'a str, Place<'a>>,
    node_ports: HashMap<u64, Place<'a>>,
}

impl<'a> Addresses<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let mut addresses = Addresses { cluster, hosts: HashMap::new(), node_ports: HashMap::new() };
        for route in &cluster.routes {
            let place = Place::Service { namespace: &route.namespace, name: &route.service };
            addresses.hosts.entry(&route.host).or_insert(place);
        }
        for (namespace, name, service) in cluster.facts().services.iter() {
            let place = Place::Service { namespace, name };
            addresses.hosts.extend(service.addresses.iter().map(|address| (address.as_str(), place)));
            addresses.node_ports.extend(service.node_ports.iter().map(|&port| (port, place)));
        }
        // Last, because k3s gives a LoadBalancer Service the addresses of its nodes.
        for (id, (node, machine)) in cluster.nodes.iter().zip(&cluster.node_details).enumerate() {
            let names = machine.addresses.iter().map(String::as_str).chain([node.name()]);
            addresses.hosts.extend(names.map(|name| (name, Place::Node(id))));
        }
        addresses
    }

    /// `address` may have a port. `None` for what is outside the cluster, as far as that can be told.
    pub fn find(&self, address: &'a str) -> Option<Place<'a>> {
        let (host, port) = split_port(address);
        let place = self.hosts.get(host).copied();
        let is_a_node = matches!(place, Some(Place::Node(_))) || matches!(host, "localhost" | "127.0.0.1");
        let by_node_port = port.filter(|_| is_a_node).and_then(|port| self.node_ports.get(&port).copied());
        by_node_port.or(place).or_else(|| self.by_dns_name(host))
    }

    /// Such as `nfs.storage` or `nfs.storage.svc.cluster.local`.
    fn by_dns_name(&self, host: &'a str) -> Option<Place<'a>> {
        let (name, namespace) = match host.split('.').collect::<Vec<_>>()[..] {
            // A StatefulSet's Pod puts its own name first.
            [name, namespace] | [name, namespace, "svc", ..] | [_, name, namespace, "svc", ..] => {
                (name, namespace)
            }
            _ => return None,
        };
        let is_known = host.contains(".svc") || self.cluster.facts().services.get(namespace, name).is_some();
        is_known.then_some(Place::Service { namespace, name })
    }
}

fn split_port(address: &str) -> (&str, Option<u64>) {
    let has_a_port = |(host, _): &(&str, &str)| !host.contains(':') || host.ends_with(']');
    let (host, port) = address.rsplit_once(':').filter(has_a_port).unwrap_or((address, ""));
    (host.trim_matches(['[', ']']), port.parse().ok())
}
