//! Decides which replica of the monitor is the first to post an outage of the API server.
//!
//! The replicas cannot share their outbox then. Each has the same last copy of the Pods, so each reaches the same answer.

use outlive_model::cluster::Cluster;
use outlive_predict::ClusterIndex;

/// A replica that cannot find its own Pod, such as one outside the cluster, knows of no other and so is the first.
pub fn is_the_first(cluster: &Cluster, namespace: &str, own_pod: &str) -> bool {
    let index = ClusterIndex::new(cluster);
    let pods = || cluster.all_pods().enumerate();
    let own =
        pods().find(|(_, pod)| pod.workload.meta.namespace == namespace && pod.workload.meta.name == own_pod);
    let Some((own, _)) = own else { return true };
    let workload = index.name_of(own);
    let replicas = pods()
        .filter(|&(id, _)| id == own || (index.serves_on_a_ready_node(id) && index.name_of(id) == workload));
    // A replica on a control-plane node may have died with the API server.
    let is_on_a_server = |name: &str| {
        let node = cluster.nodes.iter().position(|node| node.name() == name);
        node.is_some_and(|node| index.control_plane.includes(node))
    };
    let first = replicas.min_by_key(|&(_, pod)| (is_on_a_server(pod.node()), &pod.workload.meta.name));
    first.is_none_or(|(id, _)| id == own)
}

#[cfg(test)]
mod tests {
    use outlive_prevent::testing;
    use serde_json::json;

    use super::*;

    /// Each Pod has a name, a node and a readiness. Returns the names of those that take themselves for the first.
    fn firsts(pods: &[(&'static str, &str, &str)]) -> Vec<&'static str> {
        let status = |ready| json!({"conditions": [{"type": "Ready", "status": ready}]});
        let mut dump = String::new();
        for (name, role, ready) in
            [("server", "control-plane", "True"), ("worker", "worker", "True"), ("dead", "worker", "Unknown")]
        {
            let metadata =
                json!({"name": name, "labels": {format!("node-role.kubernetes.io/{role}"): "true"}});
            let node =
                json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status(ready)});
            dump += &format!("---\n{node}\n");
        }
        for &(name, node, ready) in pods {
            let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": &name[..1], "controller": true});
            let pod = json!({
                "apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": node}, "status": status(ready),
                "metadata": {"name": name, "namespace": "own", "ownerReferences": [owner]},
            });
            dump += &format!("---\n{pod}\n");
        }
        let cluster = testing::cluster(&dump);
        assert!(is_the_first(&cluster, "own", "a-laptop"));
        pods.iter().map(|pod| pod.0).filter(|name| is_the_first(&cluster, "own", name)).collect()
    }

    #[test]
    fn one_replica_is_the_first_and_one_on_a_worker_is_preferred() {
        assert_eq!(firsts(&[("m-1", "server", "True"), ("m-2", "server", "True")]), ["m-1"]);
        assert_eq!(firsts(&[("m-1", "server", "True"), ("m-2", "worker", "True")]), ["m-2"]);
    }

    #[test]
    fn no_replica_waits_for_a_pod_that_does_not_serve_or_is_no_monitor() {
        for other in [("m-1", "worker", "False"), ("m-1", "dead", "True"), ("a-1", "worker", "True")] {
            assert!(firsts(&[other, ("m-2", "server", "True")]).contains(&"m-2"), "{other:?}");
        }
    }
}
