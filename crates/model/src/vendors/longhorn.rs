//! Longhorn's own Pods and folders.

use crate::object::group_of;
use crate::workload::Workload;

/// Longhorn binds the Pod of each of these objects to one node with `nodeName`.
const PER_NODE_OWNERS: [&str; 3] = ["InstanceManager", "BackingImageManager", "BackingImageDataSource"];

pub fn belongs_to_its_node(pod: &Workload) -> bool {
    PER_NODE_OWNERS.iter().any(|kind| owner(pod, kind).is_some())
}

/// The name of the Pod's controller, where that is Longhorn's and of this kind.
pub fn owner<'a>(pod: &'a Workload, kind: &str) -> Option<&'a str> {
    let owner = pod.meta.controller()?;
    (owner.kind == kind && group_of(&owner.api_version) == "longhorn.io").then_some(&owner.name)
}

/// Every node has the same programs and sockets. The rest of Longhorn's folder holds the volumes' replicas.
pub fn holds_no_data(path: &[&str]) -> bool {
    matches!(
        path,
        [.., "longhorn", "engine-binaries" | "unix-domain-socket"] | [.., "longhorn", "engine-binaries", _]
    )
}
