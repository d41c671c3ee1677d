//! The types in which every vendor answers the questions of [`super::Vendor`].

use jiff::Timestamp;

use crate::ObjectKind;
use crate::object::List;
use crate::object::meta::Meta;
use crate::object::storage::ClaimJson;

/// What outlive keeps of one of a vendor's own objects.
#[derive(Debug, Clone, PartialEq)]
pub enum VendorFact {
    VolumeReplica(VolumeReplica),
    PodDeletionPolicy(PodDeletionPolicy),
}

/// How a vendor's volumes and StorageClasses are recognised.
#[derive(Debug)]
pub struct StorageDriver {
    /// This is the name of the CSI driver, which is also a StorageClass's provisioner.
    pub name: &'static str,
    /// The names of the vendor's usual StorageClasses start with this.
    pub class_name_prefix: &'static str,
    /// This parameter of a StorageClass or a volume gives the number of replicas.
    pub replica_count_parameter: &'static str,
}

/// One copy of a volume's data, on one node.
#[derive(Debug, Clone, PartialEq)]
pub struct VolumeReplica {
    /// This is the volume's CSI handle.
    pub volume: String,
    pub node: String,
    /// The replica has held all of the data at some time. This is false while it is first built.
    pub was_healthy: bool,
    pub has_failed: bool,
    pub failed_at: Option<Timestamp>,
    pub created: Option<Timestamp>,
    /// The storage system wants the replica's process to run, as it does while the volume is attached.
    pub should_run: bool,
    /// If the replica has failed, the storage system will try to repair it.
    pub may_be_reused: bool,
}

impl VolumeReplica {
    pub fn is_healthy(&self) -> bool {
        self.was_healthy && !self.has_failed
    }
}

/// How a vendor deletes a dead node's Pods.
///
/// Once such a Pod is Terminating, the vendor removes the attachments of its own volumes. It deletes the Pod by force
/// when the Pod's grace period is over.
#[derive(Debug, PartialEq)]
pub struct PodDeleter {
    /// Messages call the vendor by this name.
    pub vendor_name: &'static str,
    /// The object of this kind with the name `setting_name` holds the [`PodDeletionPolicy`].
    pub setting_kind: ObjectKind,
    pub setting_name: &'static str,
    /// The Pod and its attachments are gone this long after the grace period.
    pub delay: Seconds,
    /// This is the code of the forecast's cause. A released code never changes.
    pub cause_code: &'static str,
}

/// Whose Pods a [`PodDeleter`] is set to delete.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PodDeletionPolicy {
    pub covers_deployments: bool,
    pub covers_stateful_sets: bool,
}

/// A Pod or a template that holds a part of a storage system's state. A drain evicts it.
#[derive(Debug, Clone, Copy)]
pub struct StorageDaemon<'a> {
    pub role: &'static DaemonRole,
    /// The daemon is pinned to this node, which has its store.
    pub pinned_host: Option<&'a str>,
}

/// The daemons with the same role in one namespace stand in for each other.
#[derive(Debug, PartialEq)]
pub struct DaemonRole {
    /// Messages call the storage system by this name.
    pub system_name: &'static str,
    pub redundancy: Redundancy,
    /// This is the code of the forecast's cause when the other daemons are enough. A released code never changes.
    pub cause_code: &'static str,
}

/// How many daemons of one role must run for their storage system to serve.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Redundancy {
    /// More than half of the daemons must run.
    Majority,
    /// The data has three replicas on separate hosts, and two of them must be there.
    TwoOfThreeHosts,
}

/// The kind with which users ask an operator for a database.
#[derive(Debug)]
pub struct DatabaseKind {
    pub kind: ObjectKind,
    /// This JSON pointer leads to the number of instances.
    pub instances_pointer: &'static str,
    /// This JSON pointer leads to the settings for storage.
    pub storage_pointer: &'static str,
}

/// A database whose operator runs several instances, each with claims of its own.
#[derive(Debug)]
pub struct Database {
    pub metadata: Meta,
    pub instances: Option<i64>,
    pub claim_templates: List<ClaimJson>,
}

/// One of a vendor's own steps takes a number of seconds within this range.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Seconds {
    pub earliest: i64,
    pub latest: i64,
}

impl Seconds {
    pub fn middle(self) -> i64 {
        self.earliest.midpoint(self.latest)
    }

    pub fn margin(self) -> i64 {
        self.latest - self.middle()
    }
}

/// How a CSI driver moves a volume from a dead node to another node.
#[derive(Debug, PartialEq)]
pub struct VolumeMover {
    /// Messages call the storage system by this name.
    pub system_name: &'static str,
    /// The driver neither detaches nor attaches while the cluster's DNS is down.
    pub needs_dns: bool,
    /// The driver's own detach and attach take this long, once nothing else is in their way.
    pub steps: Seconds,
}

/// A volume answers only while enough daemons of each of these roles run in this namespace.
#[derive(Debug, Clone, PartialEq)]
pub struct NeededDaemons {
    pub namespace: Box<str>,
    pub roles: &'static [DaemonRole],
}

/// What an operator does about one of its Pods when the Pod's node dies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OperatorResponse {
    /// The operator makes a new Pod as soon as the old one is Terminating, as a ReplicaSet does.
    ReplacesAtOnce,
    /// The operator makes a new Pod only after the old one is gone, as a StatefulSet does.
    WaitsForTheOldPod,
    /// The Pod runs a virtual machine, which starts again only after the Pod is gone, whatever its volumes are.
    RestartsTheMachine,
    /// The operator deletes the Pod by force as soon as its node is not Ready. The new Pod has its volume this much later.
    DeletesByForce(Seconds),
}

/// The part that one Pod has in a replicated database.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DatabaseRole {
    /// A standby serves in the Pod's place this long after the operator has begun to promote it.
    Primary {
        promotion: Seconds,
    },
    Standby,
}

/// What a vendor does about the PodDisruptionBudget of one of its Pods during a drain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BudgetHandling {
    /// The vendor lets all such Pods of one node go as soon as the budget has let the first one go.
    OneEvictionFreesTheNode,
    /// The vendor moves the Pod's machine while it runs, if other nodes can share all its volumes.
    MigratesLive,
    /// The vendor restarts the Pod on another node itself, if its optional helper for drains runs.
    RestartsThroughAHelper,
}
