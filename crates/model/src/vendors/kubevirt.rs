//! Holds what outlive knows about KubeVirt, which runs each virtual machine in a Pod.

use super::{BudgetHandling, OperatorResponse, owner_of_group};
use crate::workload::Workload;

/// These emptyDirs hold sockets, programs and run-time state. `ephemeral-disks` holds what the machine has written.
const SCRATCH_VOLUMES: [&str; 7] = [
    "private",
    "public",
    "sockets",
    "virt-bin-share-dir",
    "libvirt-runtime",
    "container-disks",
    "hotplug-disks",
];

/// This webhook sees every eviction in the cluster, and refuses only those of KubeVirt's own Pods.
pub const EVICTION_WEBHOOK: &str = "virt-launcher-eviction-interceptor.kubevirt.io";

fn runs_a_machine(pod: &Workload) -> bool {
    owner_of_group(pod, "kubevirt.io").is_some_and(|owner| owner.kind == "VirtualMachineInstance")
}

/// These are interfaces of the kernel, which KubeVirt hands out as devices. A device that is passed through to a machine
/// has another name.
pub fn is_interchangeable_device(resource: &str) -> bool {
    matches!(resource.strip_prefix("devices.kubevirt.io/"), Some("kvm" | "tun" | "vhost-net" | "vhost-vsock"))
}

pub fn operator_response(pod: &Workload) -> Option<OperatorResponse> {
    runs_a_machine(pod).then_some(OperatorResponse::RestartsTheMachine)
}

pub fn is_operator(pod: &Workload) -> bool {
    pod.pod_labels().get("kubevirt.io") == Some("virt-controller")
}

/// KubeVirt gives a budget only to a machine that it wants to migrate, and the budget holds the Pod until it has.
pub fn budget_handling(pod: &Workload) -> Option<BudgetHandling> {
    runs_a_machine(pod).then_some(BudgetHandling::MigratesLive)
}

pub fn is_scratch_space(pod: &Workload, volume: &str) -> bool {
    runs_a_machine(pod) && SCRATCH_VOLUMES.contains(&volume)
}
