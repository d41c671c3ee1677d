//! Decides whether a node still shows signs of life.
//!
//! A node's clock may be wrong by hours. So this code never compares a node's timestamps with outlive's clock. It
//! asks only whether they have changed.

use std::time::Duration;

use jiff::Timestamp;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::{Lease, Node};

/// A kubelet reads its Node this often, and corrects a status that says that it is unreachable.
const STATUS_PERIOD_SECONDS: u64 = 10;
/// A kubelet renews its Lease this many times within the Lease's duration.
const RENEWALS_PER_LEASE_DURATION: u64 = 4;
/// A heartbeat may arrive this much late.
const MARGIN_SECONDS: u64 = 5;
/// Only these conditions count, because other programs, such as k3s's servers, write conditions on a dead node too.
const KUBELET_CONDITIONS: [&str; 4] = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SignOfLife {
    #[error("it is Ready")]
    Ready,
    #[error(
        "its kubelet itself reports NotReady, and Kubernetes has not marked the node as unreachable. If the machine \
         has just lost power, try again in a minute"
    )]
    ReportsNotReady,
    #[error("its kubelet renewed its Lease just now")]
    RenewedLease,
    #[error("its kubelet posted its status just now")]
    PostedStatus,
    #[error("its kubelet sends no heartbeats, but a program on the node renewed the Lease {0} just now")]
    ProgramRuns(String),
}

/// The last known values of the fields that a running kubelet keeps changing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LastHeartbeats {
    lease_version: Option<String>,
    /// The `lastHeartbeatTime` of each of `KUBELET_CONDITIONS`.
    condition_times: [Option<Timestamp>; 4],
    boot_id: String,
}

impl LastHeartbeats {
    pub fn of(node: &Node, lease: Option<&Lease>) -> LastHeartbeats {
        let mut heartbeats = LastHeartbeats::default();
        heartbeats.see_status(node);
        if let Some(lease) = lease {
            heartbeats.see_lease(lease);
        }
        heartbeats
    }

    /// Records the Lease, and says whether the kubelet has renewed it since the last call. A Lease that disappears is
    /// no heartbeat, because a kubelet never deletes its Lease.
    pub fn see_lease(&mut self, lease: &Lease) -> bool {
        let version = &lease.metadata.resource_version;
        let has_changed = self.lease_version.as_ref() != Some(version);
        self.lease_version = Some(version.clone());
        has_changed
    }

    /// Records the status, and says whether the kubelet has posted it since the last call.
    pub fn see_status(&mut self, node: &Node) -> bool {
        let condition_times = KUBELET_CONDITIONS.map(|kind| {
            let condition = node.status.conditions.iter().find(|condition| condition.r#type == kind)?;
            condition.last_heartbeat_time
        });
        let has_changed = condition_times != self.condition_times || node.boot_id() != self.boot_id;
        self.condition_times = condition_times;
        self.boot_id = node.boot_id().into();
        has_changed
    }
}

/// A kubelet that Kubernetes gets no heartbeats from, as outlive first read it.
#[derive(Debug, Clone, PartialEq)]
pub struct SilentKubelet {
    heartbeats: LastHeartbeats,
    /// A kubelet that runs and reaches the API server sends a heartbeat within this time.
    pub proof_after: Duration,
}

impl SilentKubelet {
    /// Fails if the Node's status shows that its kubelet runs.
    pub fn observe(node: &Node, lease: Option<&Lease>) -> Result<SilentKubelet, SignOfLife> {
        if node.is_ready() {
            return Err(SignOfLife::Ready);
        }
        if node.reports_not_ready() {
            return Err(SignOfLife::ReportsNotReady);
        }
        let lease_seconds =
            lease.and_then(|lease| lease.spec.lease_duration_seconds).unwrap_or(0).unsigned_abs();
        let heartbeat_seconds = STATUS_PERIOD_SECONDS.max(lease_seconds / RENEWALS_PER_LEASE_DURATION);
        Ok(SilentKubelet {
            heartbeats: LastHeartbeats::of(node, lease),
            proof_after: Duration::from_secs(heartbeat_seconds + MARGIN_SECONDS),
        })
    }

    /// Fails if the kubelet has shown a sign of life since `observe`.
    pub fn check_still_silent(&self, node: &Node, lease: Option<&Lease>) -> Result<(), SignOfLife> {
        SilentKubelet::observe(node, lease)?;
        let mut heartbeats = self.heartbeats.clone();
        if let Some(lease) = lease
            && heartbeats.see_lease(lease)
        {
            return Err(SignOfLife::RenewedLease);
        }
        if heartbeats.see_status(node) {
            return Err(SignOfLife::PostedStatus);
        }
        Ok(())
    }
}

/// Says whether the node or one of its Pods holds the Lease. `has_pod` takes a namespace and a name, and says whether
/// that Pod is on the node.
pub fn is_held_on(lease: &Lease, node: &str, has_pod: impl Fn(&str, &str) -> bool) -> bool {
    // A holder uses its host name, which inside a Pod is the Pod's name. It often adds `_` and a random id.
    let holder = lease.spec.holder_identity.split('_').next().unwrap_or_default();
    holder == node
        || lease.metadata.labels.get("kubernetes.io/hostname") == Some(node)
        || has_pod(&lease.metadata.namespace, holder)
}

/// Says whether the same holder has renewed the Lease. A change by a new holder says nothing about the old one.
pub fn is_renewal(earlier: &Lease, later: &Lease) -> bool {
    later.metadata.uid == earlier.metadata.uid
        && later.spec.holder_identity == earlier.spec.holder_identity
        && later.metadata.resource_version != earlier.metadata.resource_version
}

/// The Leases that a node's Pods and control plane hold. If only the kubelet has stopped, these programs keep
/// renewing them.
pub struct HeldLeases(Vec<Lease>);

impl HeldLeases {
    pub fn on(node: &str, cluster: &Cluster, mut leases: Vec<Lease>) -> HeldLeases {
        let pods: Vec<_> = cluster.all_pods().filter(|pod| pod.node() == node).collect();
        let has_pod = |namespace: &str, name: &str| {
            pods.iter().any(|pod| pod.name() == name && pod.namespace() == namespace)
        };
        leases.retain(|lease| is_held_on(lease, node, has_pod));
        HeldLeases(leases)
    }

    pub fn check_not_renewed(&self, current: &[Lease]) -> Result<(), SignOfLife> {
        for lease in &self.0 {
            if current.iter().any(|later| is_renewal(lease, later)) {
                return Err(SignOfLife::ProgramRuns(format!(
                    "{}/{}",
                    lease.metadata.namespace, lease.metadata.name
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn node(kind: &str, status: &str, heartbeat: &str) -> Node {
        let condition = json!({"type": kind, "status": status, "lastHeartbeatTime": format!("{heartbeat}-01-01T00:00:00Z")});
        from_value(json!({"status": {"conditions": [condition]}})).unwrap()
    }

    fn lease(version: &str, seconds: i64) -> Lease {
        from_value(
            json!({"metadata": {"resourceVersion": version}, "spec": {"leaseDurationSeconds": seconds}}),
        )
        .unwrap()
    }

    #[test]
    fn only_a_change_is_a_sign_of_life_whatever_the_nodes_clock_says() {
        for year in ["1970", "2099"] {
            let silent = node("Ready", "Unknown", year);
            let kubelet = SilentKubelet::observe(&silent, Some(&lease("1", 40))).unwrap();
            assert_eq!(kubelet.check_still_silent(&silent, Some(&lease("1", 40))), Ok(()));
            assert_eq!(kubelet.check_still_silent(&silent, None), Ok(()));
            assert_eq!(
                kubelet.check_still_silent(&silent, Some(&lease("2", 40))),
                Err(SignOfLife::RenewedLease)
            );
            assert_eq!(
                kubelet.check_still_silent(&node("Ready", "Unknown", "2000"), None),
                Err(SignOfLife::PostedStatus)
            );
            assert_eq!(
                kubelet.check_still_silent(&node("Ready", "False", year), None),
                Err(SignOfLife::ReportsNotReady)
            );
        }
    }

    #[test]
    fn a_new_lease_is_a_sign_of_life_and_another_programs_condition_is_not() {
        let kubelet = SilentKubelet::observe(&node("EtcdIsVoter", "True", "2000"), None).unwrap();
        let later = node("EtcdIsVoter", "True", "2001");
        assert_eq!(kubelet.check_still_silent(&later, None), Ok(()));
        assert_eq!(kubelet.check_still_silent(&later, Some(&lease("1", 40))), Err(SignOfLife::RenewedLease));
    }

    #[test]
    fn a_release_listens_for_longer_than_the_time_between_two_heartbeats() {
        let seconds = |lease: Option<Lease>| {
            SilentKubelet::observe(&node("Ready", "Unknown", "2000"), lease.as_ref())
                .unwrap()
                .proof_after
                .as_secs()
        };
        assert_eq!(
            [seconds(None), seconds(Some(lease("1", 40))), seconds(Some(lease("1", 240)))],
            [15, 15, 65]
        );
    }
}
