//! Finds the storage daemon of one node that a quorum, such as that of Ceph's mons, cannot do without.

use outlive_model::cluster::{Cluster, Pod};
use outlive_model::vendors::{self, Redundancy};

/// A node may be running this member of a quorum.
pub struct QuorumMember<'a> {
    pod: &'a Pod,
    system_name: &'static str,
}

impl<'a> QuorumMember<'a> {
    /// A Pod that is not Ready, or is Terminating, counts too. Kubernetes says that of every Pod on a silent node,
    /// while the containers may still run.
    pub fn on(cluster: &'a Cluster, node: &str) -> Vec<QuorumMember<'a>> {
        let member = |pod: &'a Pod| {
            let role = vendors::storage_daemon(&pod.workload)?.role;
            (role.redundancy == Redundancy::Majority)
                .then_some(QuorumMember { pod, system_name: role.system_name })
        };
        cluster.all_pods().filter(|pod| pod.node() == node).filter_map(member).collect()
    }

    /// The other members are in this namespace.
    pub fn namespace(&self) -> &str {
        self.pod.namespace()
    }

    /// `peers` has the Pods of the member's namespace. A member on one of the nodes that are `down` does not serve.
    pub fn is_needed(&self, peers: &Cluster, down: &[String]) -> bool {
        let runs = |pod: &Pod| pod.is_serving() && !down.iter().any(|node| node == pod.node());
        let mut pods = vec![(&self.pod.workload, false)];
        pods.extend(peers.all_pods().map(|pod| (&pod.workload, runs(pod))));
        vendors::daemon_that_a_quorum_needs(self.pod.node(), &pods).is_some()
    }

    /// Returns the words that a message uses for the member.
    pub fn title(&self) -> String {
        format!("{}'s Pod {}/{}", self.system_name, self.namespace(), self.pod.name())
    }

    /// If the other members cannot be read, the quorum may need this one. These words then stand for it.
    pub fn title_with_unread_peers(&self, cause: &str) -> String {
        format!("{}, perhaps (its peers cannot be read: {cause})", self.title())
    }
}
