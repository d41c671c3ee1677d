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
mod longhorn;
mod rook;

pub use answers::{
    DaemonRole, Database, DatabaseKind, PodDeleter, PodDeletionPolicy, Redundancy, StorageDaemon,
    StorageDriver, VendorFact, VolumeReplica,
};
use serde::Deserializer;

use crate::ObjectKind;
use crate::object::meta::{Labels, Meta};
use crate::workload::Workload;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Vendor {
    Longhorn,
    Rook,
    CloudNativePg,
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
        }
    }

    // Which kinds does outlive read?

    /// Returns the kinds that describe the vendor's own state. They are read from all namespaces.
    pub fn fact_kinds(self) -> &'static [ObjectKind] {
        match self {
            Self::Longhorn => &longhorn::FACT_KINDS,
            Self::Rook | Self::CloudNativePg => &[],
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
            Self::Rook | Self::CloudNativePg => Ok(None),
        }
    }

    /// Returns the kind with which users ask the vendor's operator for a database. The rules check it as a workload.
    pub fn database_kind(self) -> Option<&'static DatabaseKind> {
        match self {
            Self::CloudNativePg => Some(&cloudnativepg::DATABASE_KIND),
            Self::Longhorn | Self::Rook => None,
        }
    }

    /// Reads an object of the [`Vendor::database_kind`].
    pub fn read_database<'de, D: Deserializer<'de>>(self, input: D) -> Result<Database, D::Error> {
        match self {
            Self::CloudNativePg => cloudnativepg::read_database(input),
            Self::Longhorn | Self::Rook => {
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
            Self::CloudNativePg => false,
        }
    }

    // Which paths hold no data?

    /// Returns whether the vendor keeps only sockets, programs or logs in the host path with these components.
    fn holds_no_data(self, path: &[&str]) -> bool {
        match self {
            Self::Longhorn => longhorn::holds_no_data(path),
            Self::Rook => rook::holds_no_data(path),
            Self::CloudNativePg => false,
        }
    }

    // Where are a volume's replicas?

    /// Returns how to recognise the vendor's volumes, if outlive treats them differently from other CSI volumes.
    pub fn storage_driver(self) -> Option<&'static StorageDriver> {
        match self {
            Self::Longhorn => Some(&longhorn::STORAGE_DRIVER),
            Self::Rook | Self::CloudNativePg => None,
        }
    }

    /// Returns the one of the [`Vendor::fact_kinds`] whose objects are read as [`VolumeReplica`]s.
    pub fn replica_kind(self) -> Option<ObjectKind> {
        match self {
            Self::Longhorn => Some(ObjectKind::Replica),
            Self::Rook | Self::CloudNativePg => None,
        }
    }

    /// Returns whether these parameters of a StorageClass or a volume keep the only replica on the Pod's node.
    fn keeps_volume_on_one_node(self, parameters: &Labels) -> bool {
        match self {
            Self::Longhorn => longhorn::keeps_volume_on_one_node(parameters),
            Self::Rook | Self::CloudNativePg => false,
        }
    }

    /// Returns the name of the volume that this Pod serves to other Pods as a file server.
    fn volume_served_by(self, pod: &Workload) -> Option<&str> {
        match self {
            Self::Longhorn => longhorn::volume_served_by(pod),
            Self::Rook | Self::CloudNativePg => None,
        }
    }

    // What happens after a node's loss, and when?

    /// Returns how the vendor deletes a dead node's Pods, if it can.
    pub fn pod_deleter(self) -> Option<&'static PodDeleter> {
        match self {
            Self::Longhorn => Some(&longhorn::POD_DELETER),
            Self::Rook | Self::CloudNativePg => None,
        }
    }

    /// Returns every role that [`Vendor::storage_daemon`] can find.
    pub fn daemon_roles(self) -> &'static [DaemonRole] {
        match self {
            Self::Rook => &rook::DAEMON_ROLES,
            Self::Longhorn | Self::CloudNativePg => &[],
        }
    }

    /// Recognises a daemon whose peers can serve without it.
    fn storage_daemon(self, workload: &Workload) -> Option<StorageDaemon<'_>> {
        match self {
            Self::Rook => rook::storage_daemon(workload),
            Self::Longhorn | Self::CloudNativePg => None,
        }
    }

    /// Returns the reason why a drain waits for a node that has a volume's last replica, if the vendor makes it wait.
    pub fn why_a_last_replica_blocks_a_drain(self) -> Option<&'static str> {
        match self {
            Self::Longhorn => Some(longhorn::LAST_REPLICA_BLOCKS_A_DRAIN),
            Self::Rook | Self::CloudNativePg => None,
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

pub fn keeps_volume_on_one_node(parameters: &Labels) -> bool {
    Vendor::all().any(|vendor| vendor.keeps_volume_on_one_node(parameters))
}

pub fn volume_served_by(pod: &Workload) -> Option<&str> {
    Vendor::all().find_map(|vendor| vendor.volume_served_by(pod))
}

pub fn storage_daemon(workload: &Workload) -> Option<StorageDaemon<'_>> {
    Vendor::all().find_map(|vendor| vendor.storage_daemon(workload))
}
