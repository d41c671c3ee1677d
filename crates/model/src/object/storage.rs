//! Declares claims, volumes, StorageClasses and CSI drivers as the API serves them.

use super::meta::{Labels, Meta};
use super::selector::NodeSelector;
use super::{List, Present};

fields! {
    pub struct ClaimJson {
        pub metadata: Meta,
        pub spec: ClaimSpec,
    }

    pub struct ClaimSpec {
        pub access_modes: List<String>,
        pub storage_class_name: Option<String>,
        pub volume_name: String,
        pub volume_mode: String,
    }

    pub struct PersistentVolumeJson {
        pub metadata: Meta,
        pub spec: VolumeSpec,
    }

    pub struct VolumeSpec {
        pub access_modes: List<String>,
        pub node_affinity: VolumeAffinity,
        pub storage_class_name: String,
        pub volume_mode: String,
        pub claim_ref: Option<ClaimRef>,
        pub csi: Option<Csi>,
        pub fc: Option<FibreChannel>,
        pub iscsi: Option<Iscsi>,
        pub local: Present,
        pub host_path: Option<HostPath>,
        pub nfs: Option<Nfs>,
        pub cephfs: Present,
        pub glusterfs: Present,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeSelector>,
    }

    pub struct Csi {
        pub driver: String,
        pub volume_handle: String,
        pub fs_type: String,
        pub volume_attributes: Labels,
    }

    pub struct Nfs {
        pub server: String,
    }

    pub struct HostPath {
        pub path: String,
        pub r#type: String,
    }

    pub struct ClaimRef {
        pub namespace: String,
        pub name: String,
    }

    pub struct FibreChannel {
        #[serde(rename = "targetWWNs")]
        pub target_wwns: List<String>,
        pub lun: i64,
        pub wwids: List<String>,
        pub fs_type: String,
        pub read_only: bool,
    }

    pub struct Iscsi {
        pub target_portal: String,
        pub iqn: String,
        pub fs_type: String,
        pub lun: i64,
        pub read_only: bool,
    }

    pub struct StorageClassJson {
        pub metadata: Meta,
        pub provisioner: String,
        pub volume_binding_mode: String,
        pub parameters: Labels,
    }

    pub struct CsiDriverJson {
        pub metadata: Meta,
        pub spec: DriverSpec,
    }

    pub struct DriverSpec {
        pub attach_required: Option<bool>,
    }
}

impl Csi {
    /// Returns the volume's name in a Node's `status.volumesAttached`.
    pub fn attached_name(&self) -> String {
        format!("kubernetes.io/csi/{}^{}", self.driver, self.volume_handle)
    }
}

impl FibreChannel {
    /// Returns the volume's name in a Node's `status.volumesAttached`.
    pub fn attached_name(&self) -> String {
        if self.target_wwns.is_empty() {
            format!("kubernetes.io/fc/[{}]", self.wwids.join(" "))
        } else {
            format!("kubernetes.io/fc/[{}]:{}", self.target_wwns.join(" "), self.lun)
        }
    }
}

impl Iscsi {
    /// Returns the volume's name in a Node's `status.volumesAttached`.
    pub fn attached_name(&self) -> String {
        format!("kubernetes.io/iscsi/{}:{}:{}", self.target_portal, self.iqn, self.lun)
    }
}
