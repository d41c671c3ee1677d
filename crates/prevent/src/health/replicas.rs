//! Decides whether the webhook's replicas share a node although they could be spread.

use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;

/// This holds the webhook's Pods, and the nodes that could run them.
pub struct WebhookReplicas {
    pub pods: Vec<Pod>,
    pub nodes: Vec<Node>,
}

impl WebhookReplicas {
    /// Returns the node that runs every replica, if another node could run one. Kubernetes never spreads running
    /// Pods.
    pub fn shared_node(&self) -> Option<&str> {
        let serving: Vec<_> = self.pods.iter().filter(|pod| pod.ready && !pod.is_terminating()).collect();
        let [first, _, ..] = serving[..] else { return None };
        if serving.iter().any(|pod| pod.node() != first.node()) {
            return None;
        }
        let would_take_one = |node: &Node| {
            node.name() != first.node()
                && node.accepts_pod_with(&first.spec().tolerations)
                && first.selects(node)
        };
        if self.nodes.iter().any(would_take_one) { Some(first.node()) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    fn shared_node(pods_on: &[&str], spec_of_b: &str) -> Option<String> {
        let ready = "status: {conditions: [{type: Ready, status: 'True'}]}";
        let mut dump =
            format!("{{apiVersion: v1, kind: Node, metadata: {{name: b}}, spec: {{{spec_of_b}}}, {ready}}}");
        for node in pods_on {
            dump += &format!("\n---\n{{apiVersion: v1, kind: Pod, spec: {{nodeName: {node}}}, {ready}}}");
        }
        let cluster = testing::cluster(&dump);
        WebhookReplicas { pods: cluster.all_pods().cloned().collect(), nodes: cluster.nodes }
            .shared_node()
            .map(String::from)
    }

    #[test]
    fn replicas_share_a_node_only_where_another_would_take_one() {
        assert_eq!(shared_node(&["a", "a"], ""), Some("a".into()));
        assert_eq!(shared_node(&["a", "b"], ""), None);
        assert_eq!(shared_node(&["a"], ""), None);
        assert_eq!(shared_node(&["b", "b"], ""), None);
        assert_eq!(shared_node(&["a", "a"], "unschedulable: true"), None);
        assert_eq!(shared_node(&["a", "a"], "taints: [{key: gpu, effect: NoSchedule}]"), None);
    }
}
