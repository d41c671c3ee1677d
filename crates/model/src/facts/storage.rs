//! Cuts claims, volumes and StorageClasses down to the fields that decide a failover.

use super::HostResource;
use super::driver_names::{is_a_node_local_provisioner, is_disk_file_system};
use crate::object::meta::{Labels, Meta};
use crate::object::selector::{NodeSelector, is_node_topology};
use crate::object::{List, storage as api};
use crate::vendors::{self, NeededDaemons, Vendor, VolumeMover};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessMode {
    OnePod,
    OneNode,
    ManyNodes,
}

impl AccessMode {
    fn of(modes: &List<String>) -> Option<AccessMode> {
        if modes.has("ReadWriteOncePod") {
            Some(AccessMode::OnePod)
        } else if modes.has("ReadWriteMany") || modes.has("ReadOnlyMany") {
            Some(AccessMode::ManyNodes)
        } else if modes.has("ReadWriteOnce") {
            Some(AccessMode::OneNode)
        } else {
            None
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub access: Option<AccessMode>,
    /// `None` asks for the default class. An empty name asks for no class.
    pub class: Option<Box<str>>,
    pub volume: Option<Box<str>>,
    /// The claim has `volumeMode: Block`.
    pub raw_block: bool,
    pub is_being_deleted: bool,
    /// The scheduler has chosen this node for a claim that is not bound yet.
    pub selected_node: Option<Box<str>>,
}

impl From<&api::ClaimJson> for Claim {
    fn from(claim: &api::ClaimJson) -> Self {
        let legacy = claim.metadata.annotations.get("volume.beta.kubernetes.io/storage-class");
        let selected_node = claim.metadata.annotations.get("volume.kubernetes.io/selected-node");
        Claim {
            access: AccessMode::of(&claim.spec.access_modes),
            class: legacy.or(claim.spec.storage_class_name.as_deref()).map(Box::from),
            volume: Some(claim.spec.volume_name.as_str()).filter(|name| !name.is_empty()).map(Box::from),
            raw_block: claim.spec.volume_mode == "Block",
            is_being_deleted: claim.metadata.is_terminating(),
            selected_node: selected_node.filter(|_| claim.spec.volume_name.is_empty()).map(Box::from),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct PersistentVolume {
    pub access: Option<AccessMode>,
    pub driver: Option<Box<str>>,
    pub vendor: Option<Vendor>,
    /// The volume is mounted without being attached first, as NFS is.
    pub never_attached: bool,
    pub node_bound: bool,
    /// The volume is a path on whichever node runs the Pod.
    pub is_host_path: bool,
    /// The host path holds this.
    pub host_resource: Option<HostResource>,
    /// The volume holds a file system that only one node may mount, such as ext4.
    pub disk_file_system: bool,
    pub raw_block: bool,
    pub class: Box<str>,
    /// The volume is bound to this claim, or reserved for it. The form is `NAMESPACE/NAME`.
    pub claimed_by: Option<Box<str>>,
    /// This is the volume's name in a Node's `status.volumesAttached`, if that is known.
    pub attached_name: Option<Box<str>>,
    pub affinity: Option<NodeSelector>,
    /// These are the volume's labels that name a zone or a region.
    zones: Labels,
    /// The storage system was asked to keep this many replicas.
    pub copies: Option<usize>,
    /// This host serves the volume over the network. A port may follow the host.
    pub server: Option<Box<str>>,
    pub needed_daemons: Option<NeededDaemons>,
}

const ZONE_LABELS: [&str; 4] = [
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

impl PersistentVolume {
    /// Returns whether the scheduler lets a Pod use the volume on this node. A node without zone labels is in every
    /// zone.
    pub fn is_usable_on(&self, node: &Meta) -> bool {
        let is_in_zone = |(key, zones): (&str, &str)| {
            let newer = || node.labels.get(&key.replace("failure-domain.beta", "topology"));
            node.labels.get(key).or_else(newer).is_some_and(|own| zones.split("__").any(|zone| zone == own))
        };
        self.affinity.as_ref().is_none_or(|nodes| nodes.matches(node))
            && (self.zones.iter().all(is_in_zone) || !ZONE_LABELS.iter().any(|key| node.labels.has(key)))
    }

    pub fn mover(&self) -> Option<&'static VolumeMover> {
        vendors::volume_mover(self.driver.as_deref()?)
    }

    /// Returns the volume's CSI handle, which is its name in its storage system.
    pub fn handle(&self) -> Option<&str> {
        Some(self.attached_name.as_ref()?.split_once('^')?.1)
    }
}

/// These drivers replicate a volume between nodes, and outlive knows only the parameter that counts their replicas.
const REPLICA_COUNT_PARAMETERS: [(&str, &str); 5] = [
    ("io.openebs.csi-mayastor", "repl"),
    ("pxd.portworx.com", "repl"),
    ("linstor.csi.linbit.com", "linstor.csi.linbit.com/placementCount"),
    ("linstor.csi.linbit.com", "placementCount"),
    ("linstor.csi.linbit.com", "autoPlace"),
];

/// A count of 0 asks for the storage system's default, which is not known.
fn replica_count(driver: &str, parameters: &Labels) -> Option<usize> {
    let count = match vendors::of_csi_driver(driver).and_then(Vendor::storage_driver) {
        Some(driver) => parameters.get(driver.replica_count_parameter),
        None => REPLICA_COUNT_PARAMETERS
            .iter()
            .filter(|(known, _)| *known == driver)
            .find_map(|(_, key)| parameters.get(key)),
    };
    count?.parse().ok().filter(|&count| count > 0)
}

fn server(spec: &api::VolumeSpec) -> Option<&str> {
    match (&spec.nfs, &spec.iscsi, &spec.csi) {
        (Some(nfs), ..) => Some(&nfs.server),
        (_, Some(iscsi), _) => Some(&iscsi.target_portal),
        (.., Some(api::Csi { volume_attributes: attributes, .. })) => {
            let smb_host = || attributes.get("source")?.strip_prefix("//")?.split('/').next();
            attributes.get("server").or_else(|| attributes.get("targetPortal")).or_else(smb_host)
        }
        _ => None,
    }
}

impl From<&api::PersistentVolumeJson> for PersistentVolume {
    fn from(volume: &api::PersistentVolumeJson) -> Self {
        let spec = &volume.spec;
        let affinity = spec.node_affinity.required.clone();
        let several_named = affinity.as_ref().is_some_and(|nodes| {
            let terms = &nodes.node_selector_terms;
            terms.len() > 1
                || terms.iter().flat_map(|term| &*term.match_expressions).any(|r| r.values.len() > 1)
        });
        let attached_name = match (&spec.csi, &spec.fc, &spec.iscsi) {
            (Some(csi), ..) => Some(csi.attached_name()),
            (_, Some(fc), _) => Some(fc.attached_name()),
            (.., Some(iscsi)) => Some(iscsi.attached_name()),
            _ => None,
        };
        PersistentVolume {
            access: AccessMode::of(&spec.access_modes),
            driver: spec.csi.as_ref().map(|csi| csi.driver.as_str().into()),
            vendor: spec.csi.as_ref().and_then(|csi| vendors::of_csi_driver(&csi.driver)),
            never_attached: spec.host_path.is_some()
                || spec.nfs.is_some()
                || [spec.local, spec.cephfs, spec.glusterfs].iter().any(|source| source.0),
            node_bound: affinity.as_ref().is_some_and(|nodes| nodes.only_node(is_node_topology).is_some())
                || (spec.local.0 && !several_named)
                || spec
                    .csi
                    .as_ref()
                    .is_some_and(|csi| vendors::keeps_volume_on_one_node(&csi.volume_attributes)),
            is_host_path: spec.host_path.is_some(),
            host_resource: spec.host_path.as_ref().and_then(HostResource::of),
            disk_file_system: has_disk_file_system(spec),
            raw_block: spec.volume_mode == "Block",
            class: spec.storage_class_name.as_str().into(),
            claimed_by: spec
                .claim_ref
                .as_ref()
                .map(|claim| format!("{}/{}", claim.namespace, claim.name).into()),
            attached_name: attached_name.map(Box::from),
            affinity,
            zones: volume.metadata.labels.iter().filter(|(key, _)| ZONE_LABELS.contains(key)).collect(),
            copies: spec.csi.as_ref().and_then(|csi| replica_count(&csi.driver, &csi.volume_attributes)),
            server: server(spec).map(Box::from),
            needed_daemons: spec
                .csi
                .as_ref()
                .and_then(|csi| vendors::needed_daemons(&csi.driver, &csi.volume_attributes)),
        }
    }
}

fn has_disk_file_system(spec: &api::VolumeSpec) -> bool {
    match (&spec.csi, &spec.fc, &spec.iscsi) {
        _ if spec.volume_mode == "Block" => false,
        (Some(csi), ..) => is_disk_file_system(&csi.driver, &csi.fs_type),
        (_, Some(fc), _) => is_disk_file_system("fc", &fc.fs_type),
        (.., Some(iscsi)) => is_disk_file_system("iscsi", &iscsi.fs_type),
        _ => false,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct StorageClass {
    pub provisioner: Box<str>,
    pub vendor: Option<Vendor>,
    pub node_bound: bool,
    pub disk_file_system: bool,
    pub copies: Option<usize>,
    /// This is the creation time of a class that is marked as the default. The newest default wins.
    pub default_since: Option<Box<str>>,
}

impl StorageClass {
    /// Returns whether the provisioner is neither built in nor a CSI driver, whose name has no slash. Such a
    /// provisioner makes in-tree volumes, mostly NFS.
    pub fn has_an_external_provisioner(&self) -> bool {
        self.provisioner.contains('/') && !self.provisioner.starts_with("kubernetes.io/")
    }
}

impl From<&api::StorageClassJson> for StorageClass {
    fn from(class: &api::StorageClassJson) -> Self {
        let provisioner = class.provisioner.as_str();
        let default_annotations = [
            "storageclass.kubernetes.io/is-default-class",
            "storageclass.beta.kubernetes.io/is-default-class",
        ];
        let is_default =
            default_annotations.iter().any(|key| class.metadata.annotations.get(key) == Some("true"));
        let fs_type = ["csi.storage.k8s.io/fstype", "fsType", "fstype"]
            .iter()
            .find_map(|key| class.parameters.get(key));
        StorageClass {
            provisioner: provisioner.into(),
            vendor: vendors::of_csi_driver(provisioner),
            copies: replica_count(provisioner, &class.parameters),
            disk_file_system: is_disk_file_system(provisioner, fs_type.unwrap_or_default()),
            node_bound: is_a_node_local_provisioner(provisioner)
                || vendors::keeps_volume_on_one_node(&class.parameters)
                || (provisioner == "kubernetes.io/no-provisioner"
                    && class.volume_binding_mode == "WaitForFirstConsumer"),
            default_since: if is_default {
                Some(class.metadata.creation_timestamp.as_str().into())
            } else {
                None
            },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CsiDriver {
    pub attaches: bool,
}

impl From<&api::CsiDriverJson> for CsiDriver {
    fn from(driver: &api::CsiDriverJson) -> Self {
        CsiDriver { attaches: driver.spec.attach_required.unwrap_or(true) }
    }
}
