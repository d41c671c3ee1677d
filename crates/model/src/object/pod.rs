//! Declares a Pod's spec and template.

use std::cmp::Ordering;

use super::meta::{Labels, Meta};
use super::quantity::ExtendedResources;
use super::selector::{LabelSelector, NodeSelector};
use super::storage::{FibreChannel, HostPath, Iscsi, Nfs};
use super::{List, Present};

fields! {
    /// A Pod, or the template for one.
    pub struct PodTemplate {
        pub metadata: Meta,
        pub spec: PodSpec,
    }

    pub struct PodSpec {
        pub restart_policy: String,
        pub node_name: String,
        pub host_network: bool,
        pub node_selector: Labels,
        pub affinity: Affinity,
        pub tolerations: List<Toleration>,
        pub volumes: List<PodVolume>,
        pub containers: List<Container>,
        pub init_containers: List<Container>,
        pub topology_spread_constraints: List<SpreadConstraint>,
        pub termination_grace_period_seconds: Option<i64>,
        pub resource_claims: List<Present>,
    }

    pub struct Container {
        pub stdin: bool,
        pub stdin_once: bool,
        pub volume_mounts: List<VolumeMount>,
        pub ports: List<ContainerPort>,
        pub resources: ContainerResources,
    }

    pub struct ContainerResources {
        pub limits: ExtendedResources,
    }

    pub struct VolumeMount {
        pub name: String,
        pub read_only: bool,
    }

    pub struct ContainerPort {
        pub container_port: i32,
        pub host_port: i32,
        #[serde(rename = "hostIP")]
        pub host_ip: String,
        pub protocol: String,
    }

    pub struct SpreadConstraint {
        pub topology_key: String,
        pub max_skew: i64,
        pub min_domains: Option<i64>,
        pub when_unsatisfiable: String,
        pub node_affinity_policy: String,
        pub node_taints_policy: String,
        pub match_label_keys: List<String>,
        pub label_selector: Option<LabelSelector>,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: List<PodAffinityTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: List<WeightedTerm>,
    }

    pub struct WeightedTerm {
        pub pod_affinity_term: PodAffinityTerm,
    }

    pub struct PodAffinityTerm {
        pub topology_key: String,
        pub label_selector: Option<LabelSelector>,
        pub namespaces: List<String>,
        pub namespace_selector: Option<LabelSelector>,
    }

    pub struct Toleration {
        pub key: String,
        pub operator: String,
        pub value: String,
        pub effect: String,
        pub toleration_seconds: Option<i64>,
    }

    pub struct Affinity {
        pub node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector>,
    }

    pub struct PodVolume {
        pub name: String,
        pub persistent_volume_claim: Option<ClaimSource>,
        pub host_path: Option<Box<HostPath>>,
        pub nfs: Option<Box<Nfs>>,
        pub empty_dir: Present,
        pub aws_elastic_block_store: Present,
        pub azure_disk: Present,
        pub cinder: Present,
        pub photon_persistent_disk: Present,
        pub portworx_volume: Present,
        pub vsphere_volume: Present,
        pub gce_persistent_disk: Option<SharedDiskSource>,
        pub rbd: Option<SharedDiskSource>,
        pub iscsi: Option<Box<Iscsi>>,
        pub fc: Option<Box<FibreChannel>>,
    }

    pub struct ClaimSource {
        pub claim_name: String,
        pub read_only: bool,
    }

    /// A block device that several nodes may share as long as none writes.
    pub struct SharedDiskSource {
        pub read_only: bool,
    }
}

#[derive(PartialEq)]
pub struct HostPort<'a> {
    number: i32,
    protocol: &'a str,
    /// `None` stands for all of the node's addresses.
    address: Option<&'a str>,
}

impl HostPort<'_> {
    pub fn clashes_with(&self, other: &HostPort) -> bool {
        (self.number, self.protocol) == (other.number, other.protocol)
            && self.address.zip(other.address).is_none_or(|(own, other)| own == other)
    }
}

impl PodSpec {
    pub fn runs_once(&self) -> bool {
        matches!(self.restart_policy.as_str(), "Never" | "OnFailure")
    }

    /// Returns whether the node selector and the required node affinity allow the node.
    pub fn selects(&self, node: &Meta) -> bool {
        node.labels.has_all(&self.node_selector)
            && self.affinity.node_affinity.required.as_ref().is_none_or(|nodes| nodes.matches(node))
    }

    fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&*self.containers)
    }

    /// On the host's network every port is a host port.
    pub fn host_ports(&self) -> impl Iterator<Item = HostPort<'_>> {
        let ports = self.all_containers().flat_map(|container| &*container.ports);
        ports.filter_map(|port| {
            let number = if self.host_network { port.container_port } else { port.host_port };
            let protocol = if port.protocol.is_empty() { "TCP" } else { &port.protocol };
            let address = Some(port.host_ip.as_str()).filter(|address| !matches!(*address, "" | "0.0.0.0"));
            if number > 0 { Some(HostPort { number, protocol, address }) } else { None }
        })
    }

    pub fn mounts(&self, volume: &str) -> bool {
        self.all_containers()
            .flat_map(|container| &*container.volume_mounts)
            .any(|mount| mount.name == volume)
    }

    pub fn writes_to(&self, volume: &str) -> bool {
        let mut mounts = self.all_containers().flat_map(|container| &*container.volume_mounts);
        mounts.any(|mount| mount.name == volume && !mount.read_only)
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter_map(|volume| Some(&*volume.persistent_volume_claim.as_ref()?.claim_name))
    }
}

impl PodVolume {
    /// Returns an inline disk's name in a Node's `status.volumesAttached`, if that is known.
    pub fn attached_name(&self) -> Option<String> {
        match (&self.fc, &self.iscsi) {
            (Some(fc), _) => Some(fc.attached_name()),
            (_, Some(iscsi)) => Some(iscsi.attached_name()),
            _ => None,
        }
    }

    pub fn is_inline_block_disk(&self) -> bool {
        let exclusive = [
            self.aws_elastic_block_store,
            self.azure_disk,
            self.cinder,
            self.photon_persistent_disk,
            self.portworx_volume,
            self.vsphere_volume,
        ];
        let read_only = [
            self.gce_persistent_disk.as_ref().map(|disk| disk.read_only),
            self.rbd.as_ref().map(|disk| disk.read_only),
            self.iscsi.as_ref().map(|disk| disk.read_only),
            self.fc.as_ref().map(|disk| disk.read_only),
        ];
        exclusive.iter().any(|disk| disk.0) || read_only.contains(&Some(false))
    }
}

impl Toleration {
    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        let taint_to_own = || Some(value.parse::<i64>().ok()?.cmp(&self.value.parse().ok()?));
        (self.effect.is_empty() || self.effect == effect)
            && (self.key.is_empty() || self.key == key)
            && match self.operator.as_str() {
                "Exists" => true,
                "" | "Equal" => self.value == value,
                "Gt" => taint_to_own().is_some_and(Ordering::is_gt),
                "Lt" => taint_to_own().is_some_and(Ordering::is_lt),
                _ => false,
            }
    }
}
