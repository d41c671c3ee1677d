//! Claims, volumes and classes, cut down on arrival to what decides a failover.

use crate::object::selector::NodeSelector;
use crate::object::{List, storage as api};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    OnePod,
    OneNode,
    ManyNodes,
}

impl Access {
    fn of(modes: &List<String>) -> Option<Access> {
        match () {
            () if modes.has("ReadWriteOncePod") => Some(Access::OnePod),
            () if modes.has("ReadWriteMany") || modes.has("ReadOnlyMany") => Some(Access::ManyNodes),
            () if modes.has("ReadWriteOnce") => Some(Access::OneNode),
            () => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub access: Option<Access>,
    /// `None` asks for the default class; empty asks for no class.
    pub class: Option<Box<str>>,
    pub volume: Option<Box<str>>,
}

impl From<&api::Claim> for Claim {
    fn from(claim: &api::Claim) -> Self {
        let legacy = claim.metadata.annotations.get("volume.beta.kubernetes.io/storage-class");
        Claim {
            access: Access::of(&claim.spec.access_modes),
            class: legacy.or(claim.spec.storage_class_name.as_deref()).map(Box::from),
            volume: Some(claim.spec.volume_name.as_str()).filter(|name| !name.is_empty()).map(Box::from),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Volume {
    pub access: Option<Access>,
    pub driver: Option<Box<str>>,
    /// It is mounted without being attached first, as NFS is.
    pub never_attached: bool,
    pub node_bound: bool,
    /// A hostPath: a folder of whichever node runs the Pod.
    pub host_folder: bool,
    pub affinity: Option<NodeSelector>,
}

impl From<&api::PersistentVolume> for Volume {
    fn from(volume: &api::PersistentVolume) -> Self {
        let spec = &volume.spec;
        let affinity = spec.node_affinity.required.clone();
        let several_named = affinity.as_ref().is_some_and(|nodes| {
            let terms = &nodes.node_selector_terms;
            terms.len() > 1
                || terms.iter().flat_map(|term| &*term.match_expressions).any(|r| r.values.len() > 1)
        });
        Volume {
            access: Access::of(&spec.access_modes),
            driver: spec.csi.as_ref().map(|csi| csi.driver.as_str().into()),
            never_attached: [spec.local, spec.host_path, spec.nfs, spec.cephfs, spec.glusterfs]
                .iter()
                .any(|s| s.0),
            node_bound: affinity.as_ref().is_some_and(|nodes| nodes.only_node().is_some())
                || (spec.local.0 && !several_named)
                || spec.csi.as_ref().is_some_and(|csi| csi.volume_attributes.get(LOCALITY) == STRICT_LOCAL),
            host_folder: spec.host_path.0,
            affinity,
        }
    }
}

/// Longhorn keeps the only replica of such a volume on the Pod's node.
const LOCALITY: &str = "dataLocality";
const STRICT_LOCAL: Option<&str> = Some("strict-local");

const NODE_BOUND_PROVISIONERS: [&str; 9] = [
    "openebs.io/local",
    "local.csi.openebs.io",
    "zfs.csi.openebs.io",
    "topolvm.io",
    "topolvm.cybozu.com",
    "microk8s.io/hostpath",
    "hostpath.csi.k8s.io",
    "kubevirt.io.hostpath-provisioner",
    "directpv-min-io",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Class {
    pub provisioner: Box<str>,
    pub node_bound: bool,
    /// When it was made, if it is marked as the default: the newest default wins.
    pub default_since: Option<Box<str>>,
}

impl From<&api::StorageClass> for Class {
    fn from(class: &api::StorageClass) -> Self {
        let provisioner = class.provisioner.as_str();
        let marks = [
            "storageclass.kubernetes.io/is-default-class",
            "storageclass.beta.kubernetes.io/is-default-class",
        ];
        let default = marks.iter().any(|mark| class.metadata.annotations.get(mark) == Some("true"));
        Class {
            provisioner: provisioner.into(),
            // local-path's Helm chart names its provisioner after the release.
            node_bound: provisioner.contains("local-path")
                || NODE_BOUND_PROVISIONERS.contains(&provisioner)
                || class.parameters.get(LOCALITY) == STRICT_LOCAL
                || (provisioner == "kubernetes.io/no-provisioner"
                    && class.volume_binding_mode == "WaitForFirstConsumer"),
            default_since: default.then(|| class.metadata.creation_timestamp.as_str().into()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Driver {
    pub attaches: bool,
}

impl From<&api::CsiDriver> for Driver {
    fn from(driver: &api::CsiDriver) -> Self {
        Driver { attaches: driver.spec.attach_required.unwrap_or(true) }
    }
}
