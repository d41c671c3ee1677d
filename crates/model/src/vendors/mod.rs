//! What is known of storage systems' own Pods and folders, in one file for each vendor.

pub mod longhorn;
pub mod rook;

use crate::workload::Workload;

/// Whether a storage system made this Pod, or this template, for one node, and never moves it.
pub fn belongs_to_its_node(workload: &Workload) -> bool {
    longhorn::belongs_to_its_node(workload) || rook::belongs_to_its_node(workload)
}

/// Whether a storage system keeps only sockets, programs or logs in a host path, which is given as its components.
pub fn holds_no_data(path: &[&str]) -> bool {
    longhorn::holds_no_data(path) || rook::holds_no_data(path)
}
