//! Claims, volumes, classes and CSI drivers as the API serves them.

use super::meta::{Labels, Meta};
use super::selector::NodeSelector;
use super::{List, Present};

fields! {
    pub struct Claim {
        pub metadata: Meta,
        pub spec: ClaimSpec,
    }

    pub struct ClaimSpec {
        pub access_modes: List<String>,
        pub storage_class_name: Option<String>,
        pub volume_name: String,
    }

    pub struct PersistentVolume {
        pub metadata: Meta,
        pub spec: VolumeSpec,
    }

    pub struct VolumeSpec {
        pub access_modes: List<String>,
        pub node_affinity: VolumeAffinity,
        pub csi: Option<Csi>,
        pub local: Present,
        pub host_path: Present,
        pub nfs: Present,
        pub cephfs: Present,
        pub glusterfs: Present,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeSelector>,
    }

    pub struct Csi {
        pub driver: String,
        pub volume_attributes: Labels,
    }

    pub struct StorageClass {
        pub metadata: Meta,
        pub provisioner: String,
        pub volume_binding_mode: String,
        pub parameters: Labels,
    }

    pub struct CsiDriver {
        pub metadata: Meta,
        pub spec: DriverSpec,
    }

    pub struct DriverSpec {
        pub attach_required: Option<bool>,
    }
}
