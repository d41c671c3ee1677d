//! Describes one of a Pod's volumes, and what the Pod's replacement waits for because of it.

use crate::facts::HostResource;
use crate::vendors::Vendor;

/// A volume that outlasts its Pod: a claim or an inline block disk.
#[derive(Debug, Clone, PartialEq)]
pub struct Mount {
    pub pointer: String,
    /// Messages name the volume by this text, such as `claim "data"`.
    pub label: String,
    pub lock: VolumeLock,
    pub wait: VolumeWait,
    /// This is `Some` if the volume exists on only one node.
    pub node_bound: Option<Certainty>,
    /// This is that node, if the volume names it.
    pub node: Option<String>,
    /// The claim is bound to a hostPath volume whose contents the Pod would miss on another node.
    pub host_resource: Option<HostResource>,
    /// The claim has no volume yet, and may get a hostPath or a volume that admits a second writer.
    pub may_become_unsafe: bool,
    /// The Pod writes to a claim for one node or one Pod, and nothing keeps its replacement from writing there too.
    /// The volume is a share such as NFS, whose file system survives that. A disk has [`VolumeLock::Unfenced`].
    pub is_unguarded_share: bool,
    /// The volume must be attached to a node before a Pod there can mount it.
    pub attached: bool,
    /// The volume is an inline disk, or the claim is bound and its volume was read.
    pub is_resolved: bool,
    /// The claim has no known volume, and its class, which was read, makes one.
    pub has_a_known_provisioner: bool,
    /// The workload's author expects one writer: the volume is a disk, or its claim is not for many nodes.
    pub exclusive: bool,
    /// The storage system keeps this many replicas on the cluster's nodes, if that is known.
    pub replica_count: Option<usize>,
    /// This is the vendor of the volume or its class. For an unknown class, it is a guess from the class's name.
    pub vendor: Option<Vendor>,
    /// The volume comes from a claim template, so each replica has its own.
    pub per_replica: bool,
}

impl Mount {
    pub(super) fn new(pointer: String, label: String, lock: VolumeLock) -> Mount {
        Mount {
            pointer,
            label,
            lock,
            wait: VolumeWait::None,
            node_bound: None,
            node: None,
            host_resource: None,
            may_become_unsafe: false,
            is_unguarded_share: false,
            attached: true,
            is_resolved: false,
            has_a_known_provisioner: false,
            exclusive: true,
            replica_count: None,
            vendor: None,
            per_replica: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Certainty {
    Known,
    /// The StorageClass was not read, so only its name says so.
    Guessed,
}

/// How a Pod on a dead node keeps its replacement from a volume.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VolumeLock {
    /// Nothing keeps the replacement away. The volume is shared, or needs no attachment.
    Free,
    /// The volume allows only one writer, but nothing keeps it to one node.
    Unfenced,
    Unknown,
    /// The volume serves one node at a time.
    Node,
    /// The claim serves one Pod at a time.
    Pod,
}

/// The attach-detach controller waits this long for a dead node to unmount a volume that no Pod uses.
pub const FORCED_DETACH_SECONDS: i64 = 360;

/// What the replacement of a dead node's Pod waits for, because of one volume.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VolumeWait {
    None,
    Unknown,
    /// The old Pod is deleted at once, and the volume is detached [`FORCED_DETACH_SECONDS`] later.
    ForcedDetach,
    /// The replacement is scheduled, but the volume stays attached to the dead node until the node is released.
    Detach,
    /// The replacement is not scheduled until the node is released and the old Pod is gone.
    OldPod,
}

impl VolumeWait {
    pub(super) fn of(mount: &Mount, pod_vanishes: bool) -> VolumeWait {
        match mount.lock {
            VolumeLock::Free | VolumeLock::Unfenced => VolumeWait::None,
            VolumeLock::Unknown => VolumeWait::Unknown,
            VolumeLock::Pod if !pod_vanishes => VolumeWait::OldPod,
            VolumeLock::Node | VolumeLock::Pod => {
                if !pod_vanishes || mount.node_bound.is_some() {
                    VolumeWait::Detach
                } else if mount.attached {
                    VolumeWait::ForcedDetach
                } else {
                    VolumeWait::None
                }
            }
        }
    }
}
