//! Holds what outlive knows about Longhorn, which keeps replicas of each volume on the nodes' own disks.

use serde::{Deserialize, Deserializer};

use super::{
    OperatorResponse, PodDeleter, PodDeletionPolicy, Seconds, StorageDriver, VendorFact, VolumeMover,
    VolumeReplica, owner_of_group,
};
use crate::ObjectKind;
use crate::object::fields;
use crate::object::meta::{Labels, Meta};
use crate::workload::Workload;

pub const FACT_KINDS: [ObjectKind; 2] = [ObjectKind::Replica, ObjectKind::Setting];

pub const STORAGE_DRIVER: StorageDriver = StorageDriver {
    name: "driver.longhorn.io",
    class_name_prefix: "longhorn",
    replica_count_parameter: "numberOfReplicas",
};

pub const POD_DELETER: PodDeleter = PodDeleter {
    vendor_name: "Longhorn",
    setting_kind: ObjectKind::Setting,
    setting_name: "node-down-pod-deletion-policy",
    // Longhorn has no timer for this. It looks every 30 s, and first wants the attachment gone, which Kubernetes may
    // make again every 60 s.
    delay: Seconds { earliest: 10, latest: 110 },
    cause_code: "freed-by-longhorn",
};

/// The CSI plugin calls Longhorn's manager by a Service's name. It polls the detach and then the attach every 2 s, and a
/// connection that it has kept to the dead node's manager costs another 10 s.
pub const VOLUME_MOVER: VolumeMover =
    VolumeMover { system_name: "Longhorn", needs_dns: true, steps: Seconds { earliest: 4, latest: 14 } };

/// A new NFS server refuses I/O until every old client has reclaimed its locks, or for 90 s.
const NFS_GRACE_PERIOD: Seconds = Seconds { earliest: 0, latest: 90 };

pub const LAST_REPLICA_BLOCKS_A_DRAIN: &str =
    "by default Longhorn keeps a node with the last copy of a volume";

/// Longhorn gives up a replica whose rebuild has failed this often.
const MAX_REBUILD_RETRIES: i64 = 5;

/// Longhorn binds the Pod of each of these objects to one node with `nodeName`.
const PER_NODE_OWNERS: [&str; 3] = ["InstanceManager", "BackingImageManager", "BackingImageDataSource"];

fields! {
    pub struct LonghornReplicaJson {
        pub metadata: Meta,
        pub spec: LonghornReplicaSpecJson,
    }

    pub struct LonghornReplicaSpecJson {
        pub volume_name: String,
        #[serde(rename = "nodeID")]
        pub node_id: String,
        pub healthy_at: String,
        pub failed_at: String,
        pub desire_state: String,
        pub rebuild_retry_count: i64,
        pub eviction_requested: bool,
    }

    pub struct LonghornSettingJson {
        pub metadata: Meta,
        pub value: serde_json::Value,
    }
}

pub fn read_fact<'de, D: Deserializer<'de>>(
    kind: ObjectKind,
    input: D,
) -> Result<Option<(Meta, VendorFact)>, D::Error> {
    match kind {
        ObjectKind::Replica => {
            let LonghornReplicaJson { metadata, spec } = LonghornReplicaJson::deserialize(input)?;
            let replica = VolumeReplica {
                failed_at: spec.failed_at.parse().ok(),
                created: metadata.creation_timestamp.parse().ok(),
                should_run: spec.desire_state == "running",
                may_be_reused: !spec.node_id.is_empty()
                    && spec.rebuild_retry_count < MAX_REBUILD_RETRIES
                    && !spec.eviction_requested,
                volume: spec.volume_name,
                node: spec.node_id,
                was_healthy: !spec.healthy_at.is_empty(),
                has_failed: !spec.failed_at.is_empty(),
            };
            Ok(Some((metadata, VendorFact::VolumeReplica(replica))))
        }
        ObjectKind::Setting => {
            let LonghornSettingJson { metadata, value } = LonghornSettingJson::deserialize(input)?;
            if metadata.name != POD_DELETER.setting_name {
                return Ok(None);
            }
            let covers_both = value == "delete-both-statefulset-and-deployment-pod";
            let policy = PodDeletionPolicy {
                covers_deployments: covers_both || value == "delete-deployment-pod",
                covers_stateful_sets: covers_both || value == "delete-statefulset-pod",
            };
            Ok(Some((metadata, VendorFact::PodDeletionPolicy(policy))))
        }
        _ => Ok(None),
    }
}

pub fn belongs_to_its_node(pod: &Workload) -> bool {
    PER_NODE_OWNERS.iter().any(|kind| owner_name(pod, kind).is_some())
}

/// A ShareManager exports a ReadWriteMany volume over NFS, and has the name of that volume.
pub fn volume_served_by(pod: &Workload) -> Option<&str> {
    owner_name(pod, "ShareManager")
}

pub fn file_server_grace_period(pod: &Workload) -> Option<Seconds> {
    volume_served_by(pod).map(|_| NFS_GRACE_PERIOD)
}

pub fn operator_response(pod: &Workload) -> Option<OperatorResponse> {
    volume_served_by(pod).map(|_| OperatorResponse::DeletesByForce(VOLUME_MOVER.steps))
}

/// Returns the name of the Pod's controller, if that is a Longhorn object of this kind.
fn owner_name<'a>(pod: &'a Workload, kind: &str) -> Option<&'a str> {
    let owner = owner_of_group(pod, "longhorn.io")?;
    if owner.kind == kind { Some(&owner.name) } else { None }
}

/// Every node has the same programs and sockets. The rest of Longhorn's folder holds the volumes' replicas.
pub fn holds_no_data(path: &[&str]) -> bool {
    matches!(
        path,
        [.., "longhorn", "engine-binaries" | "unix-domain-socket"] | [.., "longhorn", "engine-binaries", _]
    )
}

pub fn keeps_volume_on_one_node(parameters: &Labels) -> bool {
    parameters.get("dataLocality") == Some("strict-local")
}
