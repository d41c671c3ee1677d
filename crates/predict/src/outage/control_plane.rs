//! Finds the nodes that run the control plane, and decides whether it survives without some of them.

use outlive_model::cluster::Cluster;

const CONTROL_PLANE: &str = "the control plane";
const QUORUM: &str = "etcd's quorum";
/// MicroK8s keeps its data in dqlite, which gives a vote to at most this many servers.
const DQLITE_VOTERS: usize = 3;

pub struct ControlPlane {
    pub servers: Vec<usize>,
    /// The data store needs a majority of these nodes.
    voters: Vec<usize>,
    /// Nothing shows where the data store runs, so each server is taken for a voter.
    is_presumed: bool,
    runs_dqlite: bool,
}

/// The control plane or its quorum is down, so Kubernetes evicts and schedules nothing.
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

    /// Returns what stops, if anything does. A node that was down before neither `dies` nor `survives`.
    pub fn without(
        &self,
        dies: impl Fn(usize) -> bool,
        survives: impl Fn(usize) -> bool,
    ) -> Option<ControlPlaneDown> {
        let loses_one = |nodes: &[usize]| nodes.iter().any(|&node| dies(node));
        let left = |nodes: &[usize]| nodes.iter().filter(|&&node| survives(node)).count();
        if loses_one(&self.servers) && left(&self.servers) == 0 {
            return Some(ControlPlaneDown { what: CONTROL_PLANE, is_certain: true });
        }
        let voters = if self.runs_dqlite { self.voters.len().min(DQLITE_VOTERS) } else { self.voters.len() };
        let lost = self.voters.len() - left(&self.voters);
        let what = if self.runs_dqlite { "dqlite's quorum" } else { QUORUM };
        if loses_one(&self.voters) && lost * 2 >= voters {
            return Some(ControlPlaneDown { what, is_certain: !self.is_presumed });
        }
        None
    }

    pub fn includes(&self, node: usize) -> bool {
        self.servers.contains(&node) || self.voters.contains(&node)
    }

    /// Returns whether the loss of one more node could stop the control plane.
    pub fn cannot_lose_another_node(&self, survives: impl Fn(usize) -> bool) -> bool {
        let mut left = self.servers.iter().chain(&self.voters).filter(|&&node| survives(node));
        left.any(|&next| self.without(|node| node == next, |node| node != next && survives(node)).is_some())
    }
}
