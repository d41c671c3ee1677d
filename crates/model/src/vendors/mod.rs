//! Holds what outlive knows about storage systems and operators.
//!
//! Each vendor has one file, and answers the questions of [`Vendor`]. Code outside this folder asks these questions,
//! and makes no decision for one vendor. A driver of which outlive knows only the name, or the parameter that counts its
//! replicas, needs no file: it is a row in `facts/driver_names.rs` or `facts/storage.rs`. A vendor's answer comes first.
//!
//! To add a vendor, write its file, and add it to [`Vendor`]. The compiler then lists the questions.
//! If outlive must read the vendor's own objects, add their kinds to `kind.rs`, and permissions for them to the chart.

mod answers;
mod cloudnativepg;
mod kubevirt;
mod longhorn;
mod openkruise;
mod quorum;
pub mod rebuild;
mod rook;
mod strimzi;

pub use answers::{
    BudgetHandling, DaemonRole, Database, DatabaseKind, DatabaseRole, NeededDaemons, OperatorResponse,
    PodDeleter, PodDeletionPolicy, Redundancy, Seconds, StorageDaemon, StorageDriver, VendorFact,
    VolumeMover, VolumeReplica,
};
pub use quorum::{daemon_that_a_quorum_needs, enough_daemons};
use serde::Deserializer;

use crate::ObjectKind;
use crate::object::group_of;
use crate::object::meta::{Labels, Meta, OwnerReference};
use crate::workload::Workload;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Vendor {
    Longhorn,
    Rook,
    CloudNativePg,
    Strimzi,
    OpenKruise,
    KubeVirt,
}

impl Vendor {
    pub fn all() -> impl Iterator<Item = Vendor> {
        <Vendor as strum::IntoEnumIterator>::iter()
    }

    /// Messages call the vendor by this name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Longhorn => "Longhorn",
            Self::Rook => "Rook",
            Self::CloudNativePg => "CloudNativePG",
            Self::Strimzi => "Strimzi",
            Self::OpenKruise => "OpenKruise",
            Self::KubeVirt => "KubeVirt",
        }
    }

    // Which kinds does outlive read?

    /// Returns the kinds that describe the vendor's own state. They are read from all namespaces.
    pub fn fact_kinds(self) -> &'static [ObjectKind] {
        match self {
            Self::Longhorn => &longhorn::FACT_KINDS,
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => &[],
        }
    }

    /// Reads an object of one of the [`Vendor::fact_kinds`]. Returns `None` if outlive has no use for the object.
    pub fn read_fact<'de, D: Deserializer<'de>>(
        self,
        kind: ObjectKind,
        input: D,
    ) -> Result<Option<(Meta, VendorFact)>, D::Error> {
        match self {
            Self::Longhorn => longhorn::read_fact(kind, input),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => Ok(None),
        }
    }

    /// Returns the kind with which users ask the vendor's operator for a database. The rules check it as a workload.
    pub fn database_kind(self) -> Option<&'static DatabaseKind> {
        match self {
            Self::CloudNativePg => Some(&cloudnativepg::DATABASE_KIND),
            Self::Longhorn | Self::Rook | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Reads an object of the [`Vendor::database_kind`].
    pub fn read_database<'de, D: Deserializer<'de>>(self, input: D) -> Result<Database, D::Error> {
        match self {
            Self::CloudNativePg => cloudnativepg::read_database(input),
            Self::Longhorn | Self::Rook | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => {
                Err(serde::de::Error::custom(format_args!("{} has no kind for databases", self.name())))
            }
        }
    }

    // Which Pods belong to their node?

    /// Returns whether the vendor made this Pod, or this template, for one node, and never moves it.
    fn belongs_to_its_node(self, workload: &Workload) -> bool {
        match self {
            Self::Longhorn => longhorn::belongs_to_its_node(workload),
            Self::Rook => rook::belongs_to_its_node(workload),
            Self::OpenKruise => openkruise::belongs_to_its_node(workload),
            Self::CloudNativePg | Self::Strimzi | Self::KubeVirt => false,
        }
    }

    // Which paths and devices hold no data?

    /// Returns whether the vendor keeps only sockets, programs or logs in the host path with these components.
    fn holds_no_data(self, path: &[&str]) -> bool {
        match self {
            Self::Longhorn => longhorn::holds_no_data(path),
            Self::Rook => rook::holds_no_data(path),
            Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => false,
        }
    }

    /// Returns whether this extended resource is the same on every node that has it.
    fn is_interchangeable_device(self, resource: &str) -> bool {
        match self {
            Self::KubeVirt => kubevirt::is_interchangeable_device(resource),
            Self::Longhorn | Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise => false,
        }
    }

    // Where are a volume's replicas?

    /// Returns how to recognise the vendor's volumes, if outlive treats them differently from other CSI volumes.
    pub fn storage_driver(self) -> Option<&'static StorageDriver> {
        match self {
            Self::Longhorn => Some(&longhorn::STORAGE_DRIVER),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Returns the one of the [`Vendor::fact_kinds`] whose objects are read as [`VolumeReplica`]s.
    pub fn replica_kind(self) -> Option<ObjectKind> {
        match self {
            Self::Longhorn => Some(ObjectKind::Replica),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Returns whether these parameters of a StorageClass or a volume keep the only replica on the Pod's node.
    fn keeps_volume_on_one_node(self, parameters: &Labels) -> bool {
        match self {
            Self::Longhorn => longhorn::keeps_volume_on_one_node(parameters),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => false,
        }
    }

    /// Returns the name of the volume that this Pod serves to other Pods as a file server.
    fn volume_served_by(self, pod: &Workload) -> Option<&str> {
        match self {
            Self::Longhorn => longhorn::volume_served_by(pod),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    // What happens after a node's loss, and when?

    /// Returns how the vendor deletes a dead node's Pods, if it can.
    pub fn pod_deleter(self) -> Option<&'static PodDeleter> {
        match self {
            Self::Longhorn => Some(&longhorn::POD_DELETER),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Returns every role that [`Vendor::storage_daemon`] can find.
    pub fn daemon_roles(self) -> &'static [DaemonRole] {
        match self {
            Self::Rook => &rook::DAEMON_ROLES,
            Self::Longhorn | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => &[],
        }
    }

    /// Recognises a daemon whose peers can serve without it.
    fn storage_daemon(self, workload: &Workload) -> Option<StorageDaemon<'_>> {
        match self {
            Self::Rook => rook::storage_daemon(workload),
            Self::Longhorn | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    // What does a volume need?

    /// Returns how the CSI driver with this name moves a volume, if the driver is the vendor's.
    fn volume_mover(self, driver: &str) -> Option<&'static VolumeMover> {
        match self {
            Self::Longhorn => (driver == longhorn::STORAGE_DRIVER.name).then_some(&longhorn::VOLUME_MOVER),
            Self::Rook => rook::volume_mover(driver),
            Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Returns the daemons that serve a volume with this CSI driver and these attributes.
    fn needed_daemons(self, driver: &str, attributes: &Labels) -> Option<NeededDaemons> {
        match self {
            Self::Rook => rook::needed_daemons(driver, attributes),
            Self::Longhorn | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Returns how long the replacement of this file server refuses I/O after it has started.
    fn file_server_grace_period(self, pod: &Workload) -> Option<Seconds> {
        match self {
            Self::Longhorn => longhorn::file_server_grace_period(pod),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    // What does the operator do?

    /// Returns what the vendor's operator does when this Pod's node dies, if the operator owns the Pod.
    pub fn operator_response(self, pod: &Workload) -> Option<OperatorResponse> {
        match self {
            Self::Longhorn => longhorn::operator_response(pod),
            Self::CloudNativePg => cloudnativepg::operator_response(pod),
            Self::Strimzi => strimzi::operator_response(pod),
            Self::OpenKruise => openkruise::operator_response(pod),
            Self::KubeVirt => kubevirt::operator_response(pod),
            Self::Rook => None,
        }
    }

    /// Returns whether this Pod runs the vendor's operator. Longhorn's runs on every node, so no Pod waits for it.
    pub fn is_operator(self, pod: &Workload) -> bool {
        match self {
            Self::CloudNativePg => cloudnativepg::is_operator(pod),
            Self::Strimzi => strimzi::is_operator(pod),
            Self::OpenKruise => openkruise::is_operator(pod),
            Self::KubeVirt => kubevirt::is_operator(pod),
            Self::Longhorn | Self::Rook => false,
        }
    }

    /// Returns the Pod's part in a database whose operator promotes a standby. Its peers have the same owner.
    fn database_role(self, pod: &Workload) -> Option<DatabaseRole> {
        match self {
            Self::CloudNativePg => cloudnativepg::database_role(pod),
            Self::Longhorn | Self::Rook | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }

    /// Returns whether a Service with this selector is meant to have no endpoints at times.
    fn may_be_empty(self, selector: &Labels) -> bool {
        match self {
            Self::CloudNativePg => cloudnativepg::may_be_empty(selector),
            Self::Longhorn | Self::Rook | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => false,
        }
    }

    // What happens in a drain?

    /// Returns what the vendor does about this Pod's budget, if the budget does not simply count evictions.
    fn budget_handling(self, pod: &Workload) -> Option<BudgetHandling> {
        match self {
            Self::Rook => rook::budget_handling(pod),
            Self::Strimzi => strimzi::budget_handling(pod),
            Self::KubeVirt => kubevirt::budget_handling(pod),
            Self::Longhorn | Self::CloudNativePg | Self::OpenKruise => None,
        }
    }

    /// Returns whether this Pod runs the helper of [`BudgetHandling::RestartsThroughAHelper`].
    pub fn is_drain_helper(self, pod: &Workload) -> bool {
        match self {
            Self::Strimzi => strimzi::is_drain_helper(pod),
            Self::Longhorn | Self::Rook | Self::CloudNativePg | Self::OpenKruise | Self::KubeVirt => false,
        }
    }

    /// Returns whether the Pod's emptyDir with this name holds nothing that its replacement would miss.
    fn is_scratch_space(self, pod: &Workload, volume: &str) -> bool {
        match self {
            Self::Rook => rook::is_scratch_space(pod),
            Self::CloudNativePg => cloudnativepg::is_scratch_space(pod, volume),
            Self::Strimzi => strimzi::is_scratch_space(pod, volume),
            Self::KubeVirt => kubevirt::is_scratch_space(pod, volume),
            Self::Longhorn | Self::OpenKruise => false,
        }
    }

    /// Returns the name of the vendor's webhook on evictions. [`BudgetHandling`] covers what that webhook does.
    fn eviction_webhook(self) -> Option<&'static str> {
        match self {
            Self::Strimzi => Some(strimzi::EVICTION_WEBHOOK),
            Self::KubeVirt => Some(kubevirt::EVICTION_WEBHOOK),
            Self::Longhorn | Self::Rook | Self::CloudNativePg | Self::OpenKruise => None,
        }
    }

    /// Returns the reason why a drain waits for a node that has a volume's last replica, if the vendor makes it wait.
    pub fn why_a_last_replica_blocks_a_drain(self) -> Option<&'static str> {
        match self {
            Self::Longhorn => Some(longhorn::LAST_REPLICA_BLOCKS_A_DRAIN),
            Self::Rook | Self::CloudNativePg | Self::Strimzi | Self::OpenKruise | Self::KubeVirt => None,
        }
    }
}

// The functions below ask every vendor. A new vendor needs no change here.

pub fn fact_kinds() -> Vec<ObjectKind> {
    Vendor::all().flat_map(Vendor::fact_kinds).copied().collect()
}

pub fn of_fact_kind(kind: ObjectKind) -> Option<Vendor> {
    Vendor::all().find(|vendor| vendor.fact_kinds().contains(&kind))
}

pub fn database_kinds() -> impl Iterator<Item = ObjectKind> {
    Vendor::all().filter_map(Vendor::database_kind).map(|database| database.kind)
}

pub fn of_database_kind(kind: ObjectKind) -> Option<Vendor> {
    Vendor::all().find(|vendor| vendor.database_kind().is_some_and(|database| database.kind == kind))
}

pub fn of_csi_driver(name: &str) -> Option<Vendor> {
    Vendor::all().find(|vendor| vendor.storage_driver().is_some_and(|driver| driver.name == name))
}

/// Guesses the vendor of a StorageClass that was not read.
pub fn of_class_name(class: &str) -> Option<Vendor> {
    let matches = |driver: &StorageDriver| class.starts_with(driver.class_name_prefix);
    Vendor::all().find(|vendor| vendor.storage_driver().is_some_and(matches))
}

pub fn replica_kinds() -> impl Iterator<Item = ObjectKind> {
    Vendor::all().filter_map(Vendor::replica_kind)
}

/// Names, for a message, the resources that say where a volume's replicas are.
pub fn replica_resources() -> String {
    replica_kinds().map(ObjectKind::resource).collect::<Vec<_>>().join(" or ")
}

pub fn belongs_to_its_node(workload: &Workload) -> bool {
    Vendor::all().any(|vendor| vendor.belongs_to_its_node(workload))
}

pub fn holds_no_data(path: &[&str]) -> bool {
    Vendor::all().any(|vendor| vendor.holds_no_data(path))
}

pub fn is_interchangeable_device(resource: &str) -> bool {
    Vendor::all().any(|vendor| vendor.is_interchangeable_device(resource))
}

pub fn keeps_volume_on_one_node(parameters: &Labels) -> bool {
    Vendor::all().any(|vendor| vendor.keeps_volume_on_one_node(parameters))
}

pub fn volume_served_by(pod: &Workload) -> Option<&str> {
    Vendor::all().find_map(|vendor| vendor.volume_served_by(pod))
}

pub fn storage_daemon(workload: &Workload) -> Option<StorageDaemon<'_>> {
    Vendor::all().find_map(|vendor| vendor.storage_daemon(workload))
}

pub fn volume_mover(driver: &str) -> Option<&'static VolumeMover> {
    Vendor::all().find_map(|vendor| vendor.volume_mover(driver))
}

pub fn needed_daemons(driver: &str, attributes: &Labels) -> Option<NeededDaemons> {
    Vendor::all().find_map(|vendor| vendor.needed_daemons(driver, attributes))
}

pub fn file_server_grace_period(pod: &Workload) -> Option<Seconds> {
    Vendor::all().find_map(|vendor| vendor.file_server_grace_period(pod))
}

pub fn database_role(pod: &Workload) -> Option<DatabaseRole> {
    Vendor::all().find_map(|vendor| vendor.database_role(pod))
}

pub fn may_be_empty(selector: &Labels) -> bool {
    Vendor::all().any(|vendor| vendor.may_be_empty(selector))
}

pub fn budget_handling(pod: &Workload) -> Option<BudgetHandling> {
    Vendor::all().find_map(|vendor| vendor.budget_handling(pod))
}

pub fn is_scratch_space(pod: &Workload, volume: &str) -> bool {
    Vendor::all().any(|vendor| vendor.is_scratch_space(pod, volume))
}

pub fn has_eviction_webhook(name: &str) -> bool {
    Vendor::all().any(|vendor| vendor.eviction_webhook() == Some(name))
}

/// Returns the vendor whose operator owns this Pod, and what that operator does when the Pod's node dies.
pub fn operator_of(pod: &Workload) -> Option<(Vendor, OperatorResponse)> {
    Vendor::all().find_map(|vendor| Some((vendor, vendor.operator_response(pod)?)))
}

/// Returns the Pod's controller, if its kind belongs to this API group.
fn owner_of_group<'a>(pod: &'a Workload, group: &str) -> Option<&'a OwnerReference> {
    pod.meta.controller().filter(|owner| group_of(&owner.api_version) == group)
}
