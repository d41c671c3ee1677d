//! Which nodes run the control plane, and whether it survives without some of them.

use outlive_model::cluster::Cluster;

const CONTROL_PLANE: &str = "the control plane";
const QUORUM: &str = "etcd's quorum";
/// MicroK8s keeps its data in dqlite, which gives only so many of its servers a vote.
const DQLITE_VOTERS: usize = 3;

pub struct ControlPlane {
    pub servers: Vec<usize>,
    /// The nodes of which the data store needs a majority.
    voters: Vec<usize>,
    /// Nothing shows where the data store runs, so each server is taken for a voter.
    is_presumed: bool,
    runs_dqlite: bool,
}

/// What goes down with some nodes, so that nothing acts at all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ControlPlaneDown {
    pub what: &'static str,
    pub is_certain: bool,
}

impl ControlPlane {
    pub fn of(cluster: &Cluster, pods_on: &[Vec<usize>]) -> ControlPlane {
        let runs = |node: usize, component| {
            let mut pods = pods_on[node].iter().map(|&pod| &cluster.pods[pod].workload);
            pods.any(|pod| pod.is_mirror_pod() && pod.meta.labels.get("component") == Some(component))
        };
        let nodes = || 0..cluster.nodes.len();
        let is_server =
            |&node: &usize| cluster.nodes[node].has_control_plane_role() || runs(node, "kube-apiserver");
        let servers: Vec<_> = nodes().filter(is_server).collect();
        let mut voters: Vec<_> =
            nodes().filter(|&node| cluster.nodes[node].has_role("etcd") || runs(node, "etcd")).collect();

        let is_built_by = |maker: &str| {
            servers.iter().any(|&node| cluster.nodes[node].status.node_info.kubelet_version.contains(maker))
        };
        let runs_dqlite = servers.iter().any(|&node| cluster.nodes[node].is_a_microk8s_server());
        let mut is_presumed = false;
        // k3s and RKE2 give each etcd member the role, so without it their data is in a database elsewhere.
        if voters.is_empty() && !is_built_by("+k3s") && !is_built_by("+rke2") {
            voters = servers.clone();
            is_presumed = !(servers.iter().any(|&node| cluster.node_details[node].runs_talos)
                || is_built_by("+k0s")
                || (runs_dqlite && servers.len() == DQLITE_VOTERS));
        }
        ControlPlane { servers, voters, is_presumed, runs_dqlite }
    }

    /// `dies` are the nodes that go now. `lives` are those that are left.
    pub fn without(
        &self,
        dies: impl Fn(usize) -> bool,
        lives: impl Fn(usize) -> bool,
    ) -> Option<ControlPlaneDown> {
        let loses_one = |nodes: &[usize]| nodes.iter().any(|&node| dies(node));
        let left = |nodes: &[usize]| nodes.iter().filter(|&&node| lives(node)).count();
        if loses_one(&self.servers) && left(&self.servers) == 0 {
            return Some(ControlPlaneDown { what: CONTROL_PLANE, is_certain: true });
        }
        let voters = if self.runs_dqlite { self.voters.len().min(DQLITE_VOTERS) } else { self.voters.len() };
        let lost = self.voters.len() - left(&self.voters);
        let what = if self.runs_dqlite { "dqlite's quorum" } else { QUORUM };
        (loses_one(&self.voters) && lost * 2 >= voters)
            .then_some(ControlPlaneDown { what, is_certain: !self.is_presumed })
    }

    pub fn includes(&self, node: usize) -> bool {
        self.servers.contains(&node) || self.voters.contains(&node)
    }

    /// Whether the loss of any one more node would stop it.
    pub fn is_on_its_last_legs(&self, lives: impl Fn(usize) -> bool) -> bool {
        let mut left = self.servers.iter().chain(&self.voters).filter(|&&node| lives(node));
        left.any(|&next| self.without(|node| node == next, |node| node != next && lives(node)).is_some())
    }
}
