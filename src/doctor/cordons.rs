//! Finds the cordoned nodes that would take a workload for which there is no room today.

use outlive_model::object::node::CORDON_TAINT;
use outlive_model::text::few;
use outlive_predict::{Cause, ClusterIndex, WorkloadForecast, another_node};

use super::fix::{Fix, FixKind, command};

/// Returns the node that would take the row's Pod if no node were cordoned, for each row that has no room today.
pub fn nodes_with_room(index: &ClusterIndex, rows: &[&WorkloadForecast]) -> Vec<Option<usize>> {
    if !index.cluster.nodes.iter().any(|node| node.spec.unschedulable) {
        return vec![None; rows.len()];
    }
    let mut cluster = index.cluster.clone();
    for node in &mut cluster.nodes {
        let spec = &mut node.spec;
        spec.unschedulable = false;
        spec.taints = spec.taints.iter().filter(|taint| taint.key != CORDON_TAINT).cloned().collect();
    }
    let uncordoned = ClusterIndex::new(&cluster);
    let node_for = |row: &WorkloadForecast| {
        row.worst_pod.causes.iter().find(|cause| matches!(cause, Cause::Unschedulable { .. }))?;
        let pod = cluster.all_pods().position(|pod| {
            pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name())
        })?;
        another_node(&uncordoned, pod).filter(|&node| index.node(node).spec.unschedulable)
    };
    rows.iter().map(|row| node_for(row)).collect()
}

pub fn fix(node: &str, workloads: &[String]) -> Fix {
    let text =
        format!("Uncordon {node}. Until then, no node has room for {} after a failure.", few(workloads));
    Fix::new(FixKind::Uncordon, text, command("kubectl uncordon {}", &[node]))
}
