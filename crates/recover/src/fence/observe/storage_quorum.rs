//! Finds the storage daemon of one node that a quorum, such as that of Ceph's mons, cannot do without.

use jiff::{SignedDuration, Timestamp};
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::vendors::{self, DaemonRole};

/// A new daemon's Pod is Ready before the daemon has joined the others. So it counts only after this long.
const JOINS_WITHIN: SignedDuration = SignedDuration::from_mins(5);

/// A node may be running this member of a quorum.
pub struct QuorumMember<'a> {
    pod: &'a Pod,
    role: &'static DaemonRole,
}

impl<'a> QuorumMember<'a> {
    /// Returns one member for each role in each namespace.
    ///
    /// A Pod that is not Ready, or is Terminating, counts too. Kubernetes says that of every Pod on a silent node,
    /// while the containers may still run.
    pub fn on(cluster: &'a Cluster, node: &str) -> Vec<QuorumMember<'a>> {
        let mut members: Vec<QuorumMember> = Vec::new();
        for pod in cluster.all_pods().filter(|pod| pod.node() == node) {
            if let Some(daemon) = vendors::storage_daemon(&pod.workload)
                && !members.iter().any(|member| member.has_the_role_of(pod))
            {
                members.push(QuorumMember { pod, role: daemon.role });
            }
        }
        members
    }

    fn has_the_role_of(&self, pod: &Pod) -> bool {
        pod.namespace() == self.namespace()
            && vendors::storage_daemon(&pod.workload).is_some_and(|daemon| daemon.role == self.role)
    }

    /// The other members are in this namespace.
    pub fn namespace(&self) -> &str {
        self.pod.namespace()
    }

    /// `peers` has the Pods of the member's namespace. A member on one of the nodes that are `down` does not serve.
    pub fn is_needed(&self, peers: &Cluster, down: &[String], now: Timestamp) -> bool {
        let has_joined =
            |pod: &Pod| pod.ready_since.is_some_and(|since| now.duration_since(since) >= JOINS_WITHIN);
        let runs =
            |pod: &Pod| pod.is_serving() && has_joined(pod) && !down.iter().any(|node| node == pod.node());
        let mut pods = vec![(&self.pod.workload, false)];
        pods.extend(
            peers.all_pods().filter(|pod| self.has_the_role_of(pod)).map(|pod| (&pod.workload, runs(pod))),
        );
        vendors::daemon_that_a_quorum_needs(self.pod.node(), &pods).is_some()
    }

    /// Returns the words that a message uses for the member.
    pub fn title(&self) -> String {
        format!("{}'s Pod {}/{}", self.role.system_name, self.namespace(), self.pod.name())
    }

    /// If the other members cannot be read, the quorum may need this one. These words then stand for it.
    pub fn title_with_unread_peers(&self, cause: &str) -> String {
        format!("{}, perhaps (its peers cannot be read: {cause})", self.title())
    }
}
