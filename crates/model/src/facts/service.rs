//! Cuts a Service down to its selector and its addresses.

use serde_json::Value;

use crate::object::meta::{Labels, Meta};
use crate::object::{List, fields};

/// MetalLB sets one of these annotations on each Service to which it has given an address.
const METALLB_POOL: [&str; 2] =
    ["metallb.io/ip-allocated-from-pool", "metallb.universe.tf/ip-allocated-from-pool"];

fields! {
    pub struct ServiceJson {
        pub metadata: Meta,
        pub spec: ServiceSpecJson,
        pub status: ServiceStatusJson,
    }

    pub struct ServiceSpecJson {
        pub selector: Labels,
        #[serde(rename = "clusterIP")]
        pub cluster_ip: String,
        pub external_traffic_policy: String,
        pub ports: List<ServicePortJson>,
    }

    pub struct ServicePortJson {
        /// In a file, the port may be a variable and not a number.
        pub node_port: Value,
    }

    pub struct ServiceStatusJson {
        pub load_balancer: LoadBalancerJson,
    }

    pub struct LoadBalancerJson {
        pub ingress: List<LoadBalancerAddressJson>,
    }

    pub struct LoadBalancerAddressJson {
        pub ip: String,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Service {
    /// The selector is empty if something else maintains the Service's endpoints.
    pub selector: Labels,
    pub addresses: Vec<String>,
    pub node_ports: Vec<u64>,
    /// This is `None` unless a load balancer has published an address.
    pub load_balancer: Option<Box<LoadBalancer>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LoadBalancer {
    pub addresses: Vec<String>,
    /// Only a node that runs one of the Service's Pods takes traffic from outside.
    pub is_local: bool,
    pub is_from_metallb: bool,
    /// The Service asks kube-vip for this Lease, as `NAME` or `NAMESPACE/NAME`.
    pub kube_vip_lease: Option<String>,
}

impl LoadBalancer {
    fn of(ServiceJson { metadata, spec, status }: &ServiceJson) -> Option<LoadBalancer> {
        let ips = status.load_balancer.ingress.iter().map(|address| &address.ip);
        let addresses: Vec<_> = ips.filter(|ip| !ip.is_empty()).cloned().collect();
        if addresses.is_empty() {
            return None;
        }
        let lease = metadata.annotations.get("kube-vip.io/leaseName");
        Some(LoadBalancer {
            addresses,
            is_local: spec.external_traffic_policy == "Local",
            is_from_metallb: METALLB_POOL.iter().any(|key| metadata.annotations.has(key)),
            kube_vip_lease: lease.filter(|name| !name.is_empty()).map(String::from),
        })
    }
}

impl From<&ServiceJson> for Service {
    fn from(json: &ServiceJson) -> Self {
        let ServiceJson { spec, status, .. } = json;
        let balanced = status.load_balancer.ingress.iter().map(|address| &address.ip);
        Service {
            selector: spec.selector.clone(),
            addresses: balanced.chain([&spec.cluster_ip]).filter(|ip| !ip.is_empty()).cloned().collect(),
            node_ports: spec.ports.iter().filter_map(|port| port.node_port.as_u64()).collect(),
            load_balancer: LoadBalancer::of(json).map(Box::new),
        }
    }
}

impl Service {
    pub fn selects(&self, labels: &Labels) -> bool {
        !self.selector.is_empty() && labels.has_all(&self.selector)
    }
}
