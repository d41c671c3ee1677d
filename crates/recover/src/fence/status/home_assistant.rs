//! Finds the nodes whose power is switched through a Home Assistant that runs on the same node.

use outlive_model::cluster::{Cluster, Pod};
use outlive_model::object::node::Node;

use crate::fence::config::FenceConfig;
use crate::fence::config::device::PowerDevice;
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::observe::workloads::runs_home_assistant;

/// `namespace` is the fencer's, in which it resolves a Service's short name.
pub fn warnings(config: &FenceConfig, cluster: &Cluster, namespace: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, machine) in &config.nodes {
        let Some(node) = cluster.node(name) else { continue };
        for device in &machine.power {
            if let PowerDevice::HomeAssistant(settings) = device
                && let Some(evidence) = evidence_on(node, &settings.url.host, cluster, namespace)
            {
                let reason = WaitReason::HomeAssistantOnNode(evidence);
                warnings.push(format!("{name} cannot be fenced through {device}: {reason}."));
            }
        }
    }
    warnings
}

fn evidence_on(node: &Node, host: &str, cluster: &Cluster, namespace: &str) -> Option<String> {
    if node.has_address(host) {
        return Some(format!("the address {host}"));
    }
    let mut pods = cluster.all_pods().filter(|pod| pod.node() == node.name());
    let pod = pods.find(|pod| runs_home_assistant(pod) || answers_as(pod, host, cluster, namespace))?;
    Some(format!("Pod {}/{}", pod.namespace(), pod.name()))
}

/// Whether the host leads to the Pod: as a Service's name or address, or as a host that is routed to a Service.
fn answers_as(pod: &Pod, host: &str, cluster: &Cluster, fencer_namespace: &str) -> bool {
    let namespace = pod.namespace();
    let services = cluster.facts().services.within(namespace);
    services.filter(|(_, service)| service.selects(pod.labels())).any(|(name, service)| {
        let is_its_name = host == format!("{name}.{namespace}")
            || format!("{host}.").starts_with(&format!("{name}.{namespace}.svc."))
            || (host == name && namespace == fencer_namespace);
        let mut routes = cluster.routes.iter();
        is_its_name
            || service.addresses.iter().any(|address| address == host.trim_matches(['[', ']']))
            || routes.any(|route| route.host == host && route.namespace == namespace && route.service == name)
    })
}
