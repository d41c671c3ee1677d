//! Builds small clusters for unit tests.

use outlive_model::cluster::Cluster;
use outlive_model::object::group_of;
use outlive_model::{ObjectKind, testing};
use serde_json::{Value, json};

use crate::{ClusterIndex, ReleaseSchedule, Timers, what_if};

#[derive(Default)]
pub struct ClusterBuilder(pub Vec<Value>);

impl ClusterBuilder {
    /// Creates the nodes `n0`, `n1`, … with one CPU each, and the labels that `labels` gives each number.
    pub fn of(nodes: usize, labels: impl Fn(usize) -> Value) -> ClusterBuilder {
        let node = |number| {
            let status = json!({"allocatable": {"cpu": "1", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]});
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("n{number}"), "labels": labels(number)}, "status": status})
        };
        ClusterBuilder((0..nodes).map(node).collect())
    }

    /// Adds a ReplicaSet with one Pod, which tolerates a dead node for `seconds`.
    pub fn run(mut self, name: &str, node: usize, seconds: i64, spec: &str) -> ClusterBuilder {
        let mut spec = testing::json(&format!("{{{spec}}}"));
        spec["nodeName"] = format!("n{node}").into();
        spec["tolerations"] = json!([outlive_model::failover::NodeLossTaint::Unreachable.entry(seconds)]);
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": true});
        let metadata =
            json!({"name": format!("{name}-x"), "namespace": "default", "ownerReferences": [owner]});
        self.0.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        self.0.push(json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}}));
        self
    }

    /// Adds a Deployment with a Ready Pod on each of these nodes, and a Service. Their namespace is also called `name`.
    pub fn app(mut self, name: &str, nodes: &[usize], seconds: i64, spec: &str) -> ClusterBuilder {
        let labels = json!({"app": name, "pod-template-hash": "h"});
        let metadata = json!({"name": name, "namespace": name});
        let template = json!({"metadata": {"labels": labels}});
        let replicas = json!({"replicas": nodes.len(), "template": template});
        self.0.push(
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": replicas}),
        );
        self.0.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": {"app": name}}}));
        for (number, &node) in nodes.iter().enumerate() {
            let mut pod =
                ClusterBuilder::default().run(&format!("{name}-h"), node, seconds, spec).0.remove(0);
            pod["metadata"]["name"] = format!("{name}-{number}").into();
            pod["metadata"]["namespace"] = name.into();
            pod["metadata"]["labels"] = labels.clone();
            pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            self.0.push(pod);
        }
        self
    }

    pub fn with(mut self, api_version: &str, kind: &str, rest: &str) -> ClusterBuilder {
        self.0.push(testing::json(&format!("{{apiVersion: {api_version}, kind: {kind}, {rest}}}")));
        self
    }

    /// Makes the app `name` serve a fail-closed webhook on the Pods of the app `covers`.
    pub fn fail_closed_webhook(self, name: &str, covers: &str) -> ClusterBuilder {
        let hook = format!(
            "name: {name}.example, clientConfig: {{service: {{namespace: {name}, name: {name}}}}}, \
             objectSelector: {{matchLabels: {{app: {covers}}}}}, \
             rules: [{{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}}]"
        );
        let rest = format!("metadata: {{name: {name}-{covers}}}, webhooks: [{{{hook}}}]");
        self.with("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &rest)
    }

    /// Returns the first object of this kind and name.
    pub fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        self.0.iter_mut().find(|each| each["kind"] == kind && each["metadata"]["name"] == name).unwrap()
    }

    pub fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::default();
        for object in &self.0 {
            let part = ObjectKind::of(
                group_of(object["apiVersion"].as_str().unwrap()),
                object["kind"].as_str().unwrap(),
            );
            cluster.add(part.unwrap(), &object.to_string()).unwrap();
        }
        cluster
    }

    /// Returns each workload's outcome or time, in the order of their names, if the first `dead` nodes die.
    pub fn lose(&self, dead: usize) -> Vec<String> {
        self.lose_under(ReleaseSchedule::Never, dead)
    }

    pub fn lose_under(&self, releases: ReleaseSchedule, dead: usize) -> Vec<String> {
        let cluster = self.cluster();
        let mut index = ClusterIndex::new(&cluster);
        index.releases = releases;
        let mut rows = what_if(&index, &Vec::from_iter(0..dead), Timers::of_version("v1.34.3"), "")
            .rows()
            .cloned()
            .collect::<Vec<_>>();
        rows.sort_by_key(|row| row.name.clone());
        rows.iter()
            .map(|row| {
                row.worst_pod.seconds.map_or(row.worst_pod.outcome.name().into(), |seconds| {
                    format!("{seconds}±{}", row.worst_pod.margin_seconds)
                })
            })
            .collect()
    }
}

pub fn plain_nodes(nodes: usize) -> ClusterBuilder {
    ClusterBuilder::of(nodes, |_| json!({}))
}

pub fn cpu(amount: &str) -> String {
    format!("containers: [{{resources: {{requests: {{cpu: {amount}}}}}}}]")
}

pub fn needs(mut builder: ClusterBuilder, name: &str, services: &str) -> ClusterBuilder {
    builder.object("Deployment", name)["metadata"]["annotations"] = json!({"outlive.dev/needs": services});
    builder
}
