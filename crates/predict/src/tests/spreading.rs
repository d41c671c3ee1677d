//! The forecast follows a preference for separate nodes, and never takes it for a requirement.

use serde_json::json;

use crate::testing::{ClusterBuilder, cpu};
use crate::{ClusterIndex, another_node};

const APART: &str = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, \
    podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}]}}";

fn nodes(count: usize) -> ClusterBuilder {
    ClusterBuilder::of(count, |number| json!({"kubernetes.io/hostname": format!("n{number}")}))
}

#[test]
fn a_replacement_avoids_the_other_replica_although_its_node_is_the_emptiest() {
    let next_node = |spec| {
        let cluster = nodes(3).app("web", &[0, 1], 30, spec).run("big", 2, 30, &cpu("900m")).cluster();
        let pod = cluster.pods.iter().position(|pod| pod.name() == "web-0").unwrap();
        another_node(&ClusterIndex::new(&cluster), pod)
    };
    assert_eq!([next_node(""), next_node(APART)], [Some(1), Some(2)]);
}

#[test]
fn both_replicas_come_back_on_the_last_node() {
    assert_eq!(nodes(2).app("web", &[0, 0], 30, APART).lose(1), ["85±0"]);
}
