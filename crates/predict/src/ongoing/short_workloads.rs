//! Finds workloads that have fewer Pods than they should have. With no Pod to show it, only the controller does.

use std::collections::HashMap;

use outlive_model::ObjectKind;
use outlive_model::cluster::Controller;
use outlive_model::on_node_loss::OnNodeLoss;

use crate::forecast::WorkloadForecast;
use crate::forecast::pod::PodForecast;
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;

/// This workload has fewer Pods than it should have.
pub struct ShortWorkload<'a> {
    pub name: WorkloadName,
    pub controller: &'a Controller,
    pub is_accepted: bool,
    pods: PodCounts,
}

#[derive(Clone, Copy, Default)]
struct PodCounts {
    existing: i64,
    ready: usize,
    /// A StatefulSet whose PodDisruptionBudget asks for a majority needs this many Ready Pods to serve.
    majority: Option<usize>,
}

pub fn short_workloads<'a>(index: &ClusterIndex<'a>) -> Vec<ShortWorkload<'a>> {
    let cluster = index.cluster;
    let mut counts: HashMap<_, PodCounts> = HashMap::new();
    for (id, pod) in cluster.all_pods().enumerate().filter(|(_, pod)| !pod.is_terminating()) {
        let pods = counts.entry((pod.namespace(), cluster.root_owner(pod))).or_default();
        pods.existing += 1;
        pods.ready += usize::from(index.serves_on_a_ready_node(id));
        pods.majority = pods.majority.or(index.required_majority(id));
    }
    let mut short = Vec::new();
    for (namespace, name, controller) in cluster.root_controllers() {
        let kind = controller.kind;
        let pods = counts.get(&(namespace, (kind.name(), name))).copied().unwrap_or_default();
        if (kind.replaces_at_once() || kind == ObjectKind::StatefulSet) && pods.existing < controller.replicas
        {
            let name =
                WorkloadName { kind: kind.name().into(), namespace: namespace.into(), name: name.into() };
            let of_namespace = cluster.facts().namespace_choices.get("", namespace).copied();
            let is_accepted = controller.on_node_loss.or(of_namespace) == Some(OnNodeLoss::Accept);
            short.push(ShortWorkload { name, controller, is_accepted, pods });
        }
    }
    short
}

pub fn row(
    short: &ShortWorkload,
    node: &str,
    forecast: PodForecast,
    root_cause: Option<WorkloadName>,
) -> WorkloadForecast {
    let WorkloadName { kind, namespace, name } = short.name.clone();
    WorkloadForecast {
        kind,
        namespace,
        name,
        node: node.into(),
        replicas: Some(short.controller.replicas),
        ready_replicas: short.pods.ready,
        serving: short.pods.ready >= short.pods.majority.unwrap_or(1),
        standby_seconds: None,
        accepted: short.is_accepted,
        worst_pod: forecast,
        root_cause,
        remaining_seconds: None,
        pods: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forecast::cause::Cause;
    use crate::forecast::pod::Outcome;
    use crate::testing::plain_nodes;

    #[test]
    fn a_stateful_set_without_the_majority_that_its_budget_asks_for_does_not_serve() {
        for (min_available, pods, serves) in [(2, 1, false), (2, 2, true), (1, 1, true), (1, 0, false)] {
            let metadata = "metadata: {name: db, namespace: data}";
            let budget = format!("minAvailable: {min_available}, selector: {{matchLabels: {{app: db}}}}");
            let mut builder = plain_nodes(3)
                .with("apps/v1", "StatefulSet", &format!("{metadata}, spec: {{replicas: 3}}"))
                .with("policy/v1", "PodDisruptionBudget", &format!("{metadata}, spec: {{{budget}}}"));
            for number in 0..pods {
                let pod = format!(
                    "metadata: {{name: db-{number}, namespace: data, labels: {{app: db}}, ownerReferences: \
                     [{{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}}]}}, \
                     spec: {{nodeName: n{number}}}, status: {{conditions: [{{type: Ready, status: 'True'}}]}}"
                );
                builder = builder.with("v1", "Pod", &pod);
            }
            let cluster = builder.cluster();
            let short = short_workloads(&ClusterIndex::new(&cluster));
            let forecast = PodForecast::untimed(Outcome::Recovers, Cause::Overdue, None);
            assert_eq!(row(&short[0], "n2", forecast, None).serving, serves, "{min_available} {pods}");
        }
    }
}
