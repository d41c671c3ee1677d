//! Declares Nodes, Leases and VolumeAttachments, and reads a Node's readiness, roles and taints.

use jiff::{SignedDuration, Timestamp};

use super::List;
use super::meta::Meta;
use super::pod::Toleration;
use super::quantity::Quantities;

/// With this taint, Kubernetes removes a dead node's Pods and detaches their volumes.
pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

/// Kubernetes puts this taint on a cordoned node, and removes it a moment after the cordon.
pub const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// This namespace has the Lease that each kubelet renews as its heartbeat.
pub const KUBELET_LEASES: &str = "kube-node-lease";

pub const RELEASED_BY: &str = "outlive.dev/released-by";
pub const RELEASED_AT: &str = "outlive.dev/released-at";
/// This annotation holds the boot ID that a node had when it was released.
pub const RELEASED_BOOT: &str = "outlive.dev/released-boot";
/// The message of the Ready condition that the fencer writes. It is stored on the Node, so it must not change.
pub const MARKED_BY_THE_FENCER: &str = "outlive fence has proof that the machine is down.";
/// The fencer writes this into [`RELEASED_BY`]. No user has such a name.
pub const FENCER: &str = "outlive fence";

fields! {
    pub struct Node {
        pub metadata: Meta,
        pub spec: NodeSpec,
        pub status: NodeStatusJson,
    }

    pub struct NodeSpec {
        pub unschedulable: bool,
        pub taints: List<NodeTaint>,
    }

    pub struct NodeTaint {
        pub key: String,
        pub value: String,
        pub effect: String,
        pub time_added: Option<Timestamp>,
    }

    pub struct NodeStatusJson {
        pub addresses: List<NodeAddress>,
        pub allocatable: Quantities,
        pub conditions: List<StatusCondition>,
        pub node_info: NodeInfo,
        pub volumes_attached: List<AttachedVolume>,
    }

    pub struct NodeAddress {
        pub address: String,
    }

    pub struct AttachedVolume {
        pub name: String,
    }

    pub struct NodeInfo {
        pub kubelet_version: String,
        #[serde(rename = "bootID")]
        pub boot_id: String,
        #[serde(rename = "systemUUID")]
        pub system_uuid: String,
    }

    pub struct StatusCondition {
        pub r#type: String,
        pub status: String,
        pub message: String,
        pub last_transition_time: Option<Timestamp>,
        pub last_heartbeat_time: Option<Timestamp>,
    }

    pub struct Lease {
        pub metadata: Meta,
        pub spec: LeaseSpec,
    }

    pub struct LeaseSpec {
        pub holder_identity: String,
        pub renew_time: Option<Timestamp>,
        pub lease_duration_seconds: Option<i64>,
    }

    pub struct VolumeAttachment {
        pub metadata: Meta,
        pub spec: AttachmentSpec,
    }

    pub struct AttachmentSpec {
        pub node_name: String,
        pub source: AttachmentSource,
    }

    pub struct AttachmentSource {
        pub persistent_volume_name: String,
    }
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// These are IP addresses and host names.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.status.addresses.iter().map(|each| each.address.as_str())
    }

    /// Returns whether a URL's host is one of the node's own addresses or host names.
    pub fn has_address(&self, host: &str) -> bool {
        let host = host.trim_matches(['[', ']']);
        self.addresses().any(|address| address.eq_ignore_ascii_case(host))
    }

    pub fn readiness(&self) -> Option<&StatusCondition> {
        self.status.conditions.iter().find(|condition| condition.r#type == "Ready")
    }

    pub fn is_ready(&self) -> bool {
        self.readiness().is_some_and(|condition| condition.status == "True")
    }

    /// Only the node's own kubelet reports `False`. Kubernetes changes that to `Unknown` once the kubelet stops
    /// reporting.
    pub fn reports_not_ready(&self) -> bool {
        self.readiness().is_some_and(|condition| condition.status == "False")
    }

    /// This is true only until Kubernetes marks the node unreachable, which overwrites the kubelet's message.
    pub fn says_it_is_shutting_down(&self) -> bool {
        self.readiness().is_some_and(|condition| condition.message.contains("node is shutting down"))
    }

    pub fn is_marked_unreachable(&self) -> bool {
        self.readiness().is_some_and(|condition| condition.status == "Unknown")
    }

    pub fn boot_id(&self) -> &str {
        &self.status.node_info.boot_id
    }

    pub fn has_control_plane_role(&self) -> bool {
        self.has_role("control-plane") || self.has_role("master") || self.is_a_microk8s_server()
    }

    pub fn is_server(&self) -> bool {
        self.has_control_plane_role() || self.has_role("etcd")
    }

    pub fn is_a_microk8s_server(&self) -> bool {
        self.metadata.labels.has("node.kubernetes.io/microk8s-controlplane")
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.metadata.labels.has(&format!("node-role.kubernetes.io/{role}"))
    }

    /// Returns whether a new Pod with these tolerations may be scheduled on the node.
    pub fn accepts_pod_with(&self, tolerations: &[Toleration]) -> bool {
        self.is_ready()
            && !self.spec.unschedulable
            && !self.spec.taints.iter().any(|taint| taint.keeps_off(tolerations))
    }

    /// The result has a meaning only for a node that is not Ready.
    pub fn down_since(&self) -> Option<Timestamp> {
        self.readiness()?.last_transition_time
    }

    /// Returns when a node that is not Ready stopped working, as exactly as its Ready condition shows that.
    ///
    /// Kubernetes marks a node one grace period, in seconds, after its last heartbeat. The fencer and a kubelet
    /// that reports a fault do not wait that long, so their marks are taken as the time itself.
    /// A mark that has no time counts as made `now`.
    pub fn stopped_at(&self, grace_period: i64, now: Timestamp) -> Timestamp {
        let marked_at = self.down_since().unwrap_or(now);
        let is_the_fencers_mark = self.readiness().is_some_and(|ready| ready.message == MARKED_BY_THE_FENCER);
        if self.is_marked_unreachable() && !is_the_fencers_mark {
            return marked_at.checked_sub(SignedDuration::from_secs(grace_period)).unwrap_or(marked_at);
        }
        marked_at
    }

    pub fn taint(&self, key: &str, effect: &str) -> Option<&NodeTaint> {
        self.spec.taints.iter().find(|taint| taint.key == key && taint.effect == effect)
    }

    pub fn zone(&self) -> Option<&str> {
        self.topology("zone")
    }

    /// `part` is `zone` or `region`. The node controller prefers the older label.
    pub fn topology(&self, part: &str) -> Option<&str> {
        let label = |prefix: &str| self.metadata.labels.get(&format!("{prefix}.kubernetes.io/{part}"));
        label("failure-domain.beta").or_else(|| label("topology"))
    }
}

impl NodeTaint {
    pub fn keeps_off(&self, tolerations: &[Toleration]) -> bool {
        self.effect != "PreferNoSchedule"
            && !tolerations.iter().any(|each| each.tolerates(&self.key, &self.value, &self.effect))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_mark_of_kubernetes_comes_a_grace_period_after_the_node_stopped() {
        let stopped_at = |status: &str, message: &str| {
            let ready = serde_json::json!({
                "type": "Ready", "status": status, "message": message, "lastTransitionTime": "2030-01-01T00:00:50Z",
            });
            let node: Node =
                serde_json::from_value(serde_json::json!({"status": {"conditions": [ready]}})).unwrap();
            node.stopped_at(50, Timestamp::MAX).to_string()
        };
        assert_eq!(stopped_at("Unknown", "Kubelet stopped posting node status."), "2030-01-01T00:00:00Z");
        assert_eq!(
            stopped_at("Unknown", "outlive fence has proof that the machine is down."),
            "2030-01-01T00:00:50Z"
        );
        assert_eq!(stopped_at("False", "container runtime is down"), "2030-01-01T00:00:50Z");
    }
}
