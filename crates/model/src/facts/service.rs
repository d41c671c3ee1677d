//! Cuts a Service down to its selector and its addresses.

use serde_json::Value;

use crate::object::meta::{Labels, Meta};
use crate::object::{List, fields};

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
}

impl From<&ServiceJson> for Service {
    fn from(ServiceJson { spec, status, .. }: &ServiceJson) -> Self {
        let balanced = status.load_balancer.ingress.iter().map(|address| &address.ip);
        Service {
            selector: spec.selector.clone(),
            addresses: balanced.chain([&spec.cluster_ip]).filter(|ip| !ip.is_empty()).cloned().collect(),
            node_ports: spec.ports.iter().filter_map(|port| port.node_port.as_u64()).collect(),
        }
    }
}

impl Service {
    pub fn selects(&self, labels: &Labels) -> bool {
        !self.selector.is_empty() && labels.has_all(&self.selector)
    }
}
