//! The fates of Pods, gathered by workload and by node.

pub mod assumptions;
pub mod cause;
pub mod downtime;
pub mod pod;
pub mod remedy;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use outlive_model::cluster::UnreadKind;
use outlive_model::text::few;
use outlive_model::{ObjectKind, vendors};

use crate::forecast::downtime::{PlatformDowntime, ServiceDowntime};
use crate::forecast::pod::{AffectedPod, Outcome, PodForecast};
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;
use crate::outage::Outage;
use crate::outage::waiting::Settled;

#[derive(Debug, Default)]
pub struct Forecast {
    /// The worst comes first.
    pub workloads: Vec<WorkloadForecast>,
    /// Workloads that stall on live nodes.
    pub dependents: Vec<WorkloadForecast>,
    /// The rows that others wait for, and that the namespace which was asked for leaves out.
    pub elsewhere: Vec<WorkloadForecast>,
    pub platform: Vec<PlatformDowntime>,
    pub services: Vec<ServiceDowntime>,
    pub nodes: Vec<NodeImpact>,
    pub warnings: Vec<String>,
    /// How many volumes may have their last copy on the nodes.
    pub doubtful_volumes: usize,
    pub unread: Vec<UnreadKind>,
    /// The kinds of which a dump holds no object.
    pub missing: Vec<ObjectKind>,
    /// What the fencer does about the nodes, or why it does not.
    pub fencer: Vec<String>,
    pub assumptions: Vec<String>,
}

/// A workload's Pods that are down for one node, with the worst of their fates.
#[derive(Debug, Clone, PartialEq)]
pub struct WorkloadForecast {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub node: String,
    /// How many Pods it should have, where that is known, and how many stay ready.
    pub replicas: Option<i64>,
    pub ready_replicas: usize,
    /// Enough other replicas remain meanwhile.
    pub serving: bool,
    pub worst_pod: PodForecast,
    /// The workload at the far end of its wait, unless that is itself.
    pub root_cause: Option<WorkloadName>,
    /// During an outage, how long until it recovers.
    pub remaining_seconds: Option<i64>,
    pub pods: Vec<String>,
}

/// What one node's loss costs.
#[derive(Debug, Clone)]
pub struct NodeImpact {
    pub name: String,
    /// Such as `the control plane` or `etcd's quorum`, where the loss takes it along.
    pub takes_down: Option<&'static str>,
    pub outcomes: BTreeMap<Outcome, usize>,
    /// Workloads that neither come back by themselves nor have another replica serving.
    pub down: usize,
    pub slowest_seconds: Option<i64>,
    pub released_at: Option<i64>,
}

impl Forecast {
    /// `namespace` narrows the rows, or is empty.
    pub(super) fn new(index: &ClusterIndex, outage: Outage, settled: Settled, namespace: &str) -> Forecast {
        let stalled: HashSet<_> = settled.stalled.iter().map(|each| each.pod).collect();
        let mut forecast = Forecast {
            workloads: rows(index, &outage, settled.casualties, &stalled),
            dependents: rows(index, &outage, settled.stalled, &stalled),
            platform: downtime::platform(index, &outage, &settled.down),
            services: downtime::services(index, &outage, &settled.down),
            ..Forecast::default()
        };
        forecast.narrow_to(namespace);
        forecast.sort();
        for (&node, death) in &outage.deaths {
            let cost = NodeImpact::new(
                index.node(node).name(),
                &forecast,
                outage.headless.map(|headless| headless.what),
            );
            forecast
                .nodes
                .push(NodeImpact { released_at: death.release.as_ref().map(|release| release.at), ..cost });
        }
        forecast.warnings = outage.warnings;
        forecast
    }

    fn narrow_to(&mut self, namespace: &str) {
        if namespace.is_empty() {
            return;
        }
        self.services.retain(|service| service.namespace == namespace);
        let mut others: Vec<_> = self.workloads.extract_if(.., |row| row.namespace != namespace).collect();
        others.extend(self.dependents.extract_if(.., |row| row.namespace != namespace));
        let roots: HashSet<_> = self.rows().filter_map(|row| row.root_cause.clone()).collect();
        others.retain(|row| roots.contains(&row.workload()));
        self.elsewhere = others;
    }

    /// After rows were taken out.
    pub(super) fn count_again(&mut self) {
        let again = |cost: &NodeImpact| NodeImpact {
            released_at: cost.released_at,
            ..NodeImpact::new(&cost.name, self, cost.takes_down)
        };
        self.nodes = self.nodes.iter().map(again).collect();
    }

    /// What is down for one node, as a forecast of its own.
    pub fn for_node(&self, node: &str) -> Forecast {
        fn those<T: Clone>(all: &[T], is_wanted: impl Fn(&T) -> bool) -> Vec<T> {
            all.iter().filter(|each| is_wanted(each)).cloned().collect()
        }
        Forecast {
            workloads: those(&self.workloads, |row| row.node == node),
            dependents: those(&self.dependents, |row| row.node == node),
            elsewhere: self.elsewhere.clone(),
            platform: those(&self.platform, |row| row.gap.node == node),
            services: those(&self.services, |row| row.gap.node == node),
            nodes: those(&self.nodes, |cost| cost.name == node),
            warnings: self.warnings.clone(),
            doubtful_volumes: self.doubtful_volumes,
            unread: self.unread.clone(),
            missing: self.missing.clone(),
            fencer: self.fencer.clone(),
            assumptions: self.assumptions.clone(),
        }
    }

    pub(super) fn sort(&mut self) {
        for rows in [&mut self.workloads, &mut self.dependents, &mut self.elsewhere] {
            rows.sort_by(|a, b| {
                let severity =
                    |row: &WorkloadForecast| (row.worst_pod.outcome, row.serving, row.worst_pod.rank());
                let by_name = || (&a.namespace, &a.name, &a.node).cmp(&(&b.namespace, &b.name, &b.node));
                severity(a).cmp(&severity(b)).then_with(by_name)
            });
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &WorkloadForecast> {
        self.workloads.iter().chain(&self.dependents)
    }

    /// Of all that it reports.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        let gaps = self.platform.iter().map(|row| &row.gap).chain(self.services.iter().map(|row| &row.gap));
        let headless = self.nodes.iter().filter_map(|cost| cost.takes_down).map(|_| Outcome::Stranded);
        self.rows()
            .map(|row| row.worst_pod.outcome)
            .chain(gaps.map(|gap| gap.outcome))
            .chain(headless)
            .chain((self.doubtful_volumes > 0).then_some(Outcome::Unknown))
    }

    /// Adds what could not be looked at, where `dead` nodes are away at a time.
    pub fn warn_of_what_is_unknown(&mut self, index: &ClusterIndex, dead: usize) {
        self.unread.clone_from(&index.cluster.unread);
        let few_copies = index.dependencies.unplaced_copies.iter().filter(|&(_, &copies)| copies <= dead);
        let volumes: Vec<_> =
            few_copies.map(|(volume, _)| volume).collect::<BTreeSet<_>>().into_iter().collect();
        self.doubtful_volumes = volumes.len();
        if !volumes.is_empty() {
            self.warnings.push(format!(
                "no copy may be left of {}, and then Pods on live nodes stall too; only {} can tell",
                few(&volumes),
                vendors::replica_resources()
            ));
        }
        let unmet: Vec<_> = index.dependencies.unknown_services.iter().collect();
        if !unmet.is_empty() {
            self.warnings.push(format!(
                "outlive.dev/needs takes SERVICE or NAMESPACE/SERVICE, and there is no Service {}",
                few(&unmet)
            ));
        }
    }

    pub fn unchecked(&self) -> impl Iterator<Item = ObjectKind> {
        self.unread.iter().map(|each| each.kind).chain(self.missing.iter().copied())
    }
}

fn rows(
    index: &ClusterIndex,
    outage: &Outage,
    casualties: Vec<AffectedPod>,
    stalled: &HashSet<usize>,
) -> Vec<WorkloadForecast> {
    let mut worst: HashMap<_, (AffectedPod, Vec<String>)> = HashMap::new();
    for casualty in casualties {
        let name = index.pod(casualty.pod).name().to_owned();
        let key = (index.workload_of[casualty.pod], casualty.node.clone());
        if let Some((kept, pods)) = worst.get_mut(&key) {
            pods.push(name);
            if casualty.fate.rank() < kept.fate.rank() {
                *kept = casualty;
            }
        } else {
            worst.insert(key, (casualty, vec![name]));
        }
    }
    worst
        .into_values()
        .map(|(casualty, pods)| WorkloadForecast::new(index, outage, casualty, pods, stalled))
        .collect()
}

impl WorkloadForecast {
    fn new(
        index: &ClusterIndex,
        outage: &Outage,
        casualty: AffectedPod,
        pods: Vec<String>,
        stalled: &HashSet<usize>,
    ) -> WorkloadForecast {
        let AffectedPod { pod: id, node, fate } = casualty;
        let pod = index.pod(id);
        let WorkloadName { kind, namespace, name } = index.name_of(id);
        let left = outage.serving(index, id).filter(|pod| !stalled.contains(pod)).count();
        let silent_for = outage.age().map(|age| age - outage.since(index, &node));
        let remaining =
            |silent_for| fate.seconds.map_or(0, |seconds: i64| seconds.saturating_sub(silent_for).max(0));
        WorkloadForecast {
            replicas: if pod.belongs_to_its_node() { None } else { index.cluster.wanted_replicas(pod) },
            ready_replicas: left,
            serving: left > 0 && !outage.lacks_its_majority(index, id),
            root_cause: fate
                .root
                .filter(|&root| index.workload_of[root] != index.workload_of[id])
                .map(|root| index.name_of(root)),
            remaining_seconds: silent_for.filter(|_| fate.outcome == Outcome::Recovers).map(remaining),
            kind,
            namespace,
            name,
            node,
            worst_pod: fate,
            pods,
        }
    }

    pub fn workload(&self) -> WorkloadName {
        WorkloadName { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Such as `Deployment shop/web`.
    pub fn title(&self) -> String {
        self.workload().to_string()
    }
}

impl NodeImpact {
    fn new(name: &str, forecast: &Forecast, takes_down: Option<&'static str>) -> NodeImpact {
        let mut cost = NodeImpact {
            name: name.into(),
            takes_down,
            outcomes: Outcome::ALL.map(|outcome| (outcome, 0)).into(),
            down: 0,
            slowest_seconds: None,
            released_at: None,
        };
        for row in forecast.workloads.iter().filter(|row| row.node == name) {
            *cost.outcomes.entry(row.worst_pod.outcome).or_default() += 1;
            cost.slowest_seconds = cost.slowest_seconds.max(row.worst_pod.seconds);
        }
        let down = forecast
            .rows()
            .filter(|row| row.node == name && row.worst_pod.outcome.needs_a_person() && !row.serving);
        cost.down = down.map(|row| (&row.kind, &row.namespace, &row.name)).collect::<HashSet<_>>().len();
        cost
    }
}
