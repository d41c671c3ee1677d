//! Whether a node still shows signs of life.
//!
//! A node's clock may be hours off, so its timestamps are never compared with ours: only whether they change.

use std::time::Duration;

use jiff::Timestamp;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::{Lease, Node};

/// A kubelet looks at its Node this often, and corrects a status that calls it silent.
const STATUS_PERIOD: u64 = 10;
/// It renews its Lease four times in the Lease's duration.
const RENEWALS: u64 = 4;
const SLACK: u64 = 5;
/// Others, such as k3s's servers, write conditions on a dead node too.
const KUBELET_CONDITIONS: [&str; 4] = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SignOfLife {
    #[error("it is Ready")]
    Ready,
    #[error(
        "its kubelet itself reports NotReady, and Kubernetes has not found it silent. If it has just lost power, \
         try again in a minute"
    )]
    ReportsNotReady,
    #[error("its kubelet renewed its lease just now")]
    RenewedLease,
    #[error("its kubelet posted its status just now")]
    PostedStatus,
    #[error("its kubelet is silent, but a program there renewed the lease {0} just now")]
    ProgramRuns(String),
}

/// All that a running kubelet changes, as last seen.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LastHeartbeats {
    lease_version: Option<String>,
    heartbeats: [Option<Timestamp>; 4],
    boot_id: String,
}

impl LastHeartbeats {
    pub fn of(node: &Node, lease: Option<&Lease>) -> LastHeartbeats {
        let mut signs = LastHeartbeats::default();
        signs.see_status(node);
        if let Some(lease) = lease {
            signs.see_lease(lease);
        }
        signs
    }

    /// Whether the kubelet has renewed it since. A Lease that goes away was deleted by someone else.
    pub fn see_lease(&mut self, lease: &Lease) -> bool {
        let version = &lease.metadata.resource_version;
        self.lease_version.replace(version.clone()).as_ref() != Some(version)
    }

    /// Whether the kubelet has posted its status since.
    pub fn see_status(&mut self, node: &Node) -> bool {
        let heartbeat =
            |kind: &str| node.status.conditions.iter().find(|each| each.r#type == kind)?.last_heartbeat_time;
        let heartbeats = KUBELET_CONDITIONS.map(heartbeat);
        let has_changed = heartbeats != self.heartbeats || node.boot_id() != self.boot_id;
        self.heartbeats = heartbeats;
        self.boot_id = node.boot_id().into();
        has_changed
    }
}

/// The signs of a node that Kubernetes has found silent.
#[derive(Debug, Clone, PartialEq)]
pub struct SilentKubelet {
    signs: LastHeartbeats,
    /// How long it must last before it shows that no kubelet runs.
    pub proof_after: Duration,
}

impl SilentKubelet {
    pub fn observe(node: &Node, lease: Option<&Lease>) -> Result<SilentKubelet, SignOfLife> {
        if node.is_ready() {
            return Err(SignOfLife::Ready);
        }
        if node.reports_not_ready() {
            return Err(SignOfLife::ReportsNotReady);
        }
        let lease_seconds =
            lease.and_then(|lease| lease.spec.lease_duration_seconds).unwrap_or(0).unsigned_abs();
        Ok(SilentKubelet {
            signs: LastHeartbeats::of(node, lease),
            proof_after: Duration::from_secs(STATUS_PERIOD.max(lease_seconds / RENEWALS) + SLACK),
        })
    }

    /// Whether nothing has changed since.
    pub fn check_still_silent(&self, node: &Node, lease: Option<&Lease>) -> Result<(), SignOfLife> {
        SilentKubelet::observe(node, lease)?;
        let mut signs = self.signs.clone();
        if lease.is_some_and(|lease| signs.see_lease(lease)) {
            return Err(SignOfLife::RenewedLease);
        }
        if signs.see_status(node) {
            return Err(SignOfLife::PostedStatus);
        }
        Ok(())
    }
}

/// Whether the node, or one of its Pods, holds the Lease. `has_pod` is asked a namespace and a name.
pub fn is_held_on(lease: &Lease, node: &str, has_pod: impl Fn(&str, &str) -> bool) -> bool {
    // A leader names itself by its host name, which in a Pod is the Pod's, and often adds `_` and a random id.
    let holder = lease.spec.holder_identity.split('_').next().unwrap_or_default();
    holder == node
        || lease.metadata.labels.get("kubernetes.io/hostname") == Some(node)
        || has_pod(&lease.metadata.namespace, holder)
}

/// A Lease that has passed to another holder says nothing of the first.
pub fn is_renewal(earlier: &Lease, later: &Lease) -> bool {
    later.metadata.uid == earlier.metadata.uid
        && later.spec.holder_identity == earlier.spec.holder_identity
        && later.metadata.resource_version != earlier.metadata.resource_version
}

/// The Leases that a node's Pods and control plane hold. They go on being renewed when only the kubelet has stopped.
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

    pub fn check_not_renewed(&self, now: &[Lease]) -> Result<(), SignOfLife> {
        for lease in &self.0 {
            if now.iter().any(|later| is_renewal(lease, later)) {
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
            let silence = SilentKubelet::observe(&silent, Some(&lease("1", 40))).unwrap();
            assert_eq!(silence.check_still_silent(&silent, Some(&lease("1", 40))), Ok(()));
            assert_eq!(silence.check_still_silent(&silent, None), Ok(()));
            assert_eq!(
                silence.check_still_silent(&silent, Some(&lease("2", 40))),
                Err(SignOfLife::RenewedLease)
            );
            assert_eq!(
                silence.check_still_silent(&node("Ready", "Unknown", "2000"), None),
                Err(SignOfLife::PostedStatus)
            );
            assert_eq!(
                silence.check_still_silent(&node("Ready", "False", year), None),
                Err(SignOfLife::ReportsNotReady)
            );
        }
    }

    #[test]
    fn a_lease_that_appears_counts_and_another_programs_condition_does_not() {
        let silence = SilentKubelet::observe(&node("EtcdIsVoter", "True", "2000"), None).unwrap();
        let later = node("EtcdIsVoter", "True", "2001");
        assert_eq!(silence.check_still_silent(&later, None), Ok(()));
        assert_eq!(silence.check_still_silent(&later, Some(&lease("1", 40))), Err(SignOfLife::RenewedLease));
    }

    #[test]
    fn the_watch_outlasts_one_heartbeat() {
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
