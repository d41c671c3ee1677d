//! The fates of Pods, gathered by workload and by node.

use std::collections::{BTreeMap, HashMap};

use super::fate::{Casualty, Fate, Outcome};
use super::index::Index;
use super::outage::Outage;

#[derive(Debug, Default)]
pub struct Forecast {
    /// The worst comes first.
    pub workloads: Vec<Row>,
    pub nodes: Vec<Cost>,
    pub warnings: Vec<String>,
    /// What the fencer does about the nodes, or why it does not.
    pub fencer: Vec<String>,
    pub assumptions: Vec<String>,
}

/// A workload's Pods on one node, with the worst of their fates.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub node: String,
    /// Other ready replicas remain meanwhile.
    pub serving: bool,
    pub fate: Fate,
    /// During an outage, how long until it recovers.
    pub remaining_seconds: Option<i64>,
    pub pods: Vec<String>,
}

/// What one node's loss costs.
#[derive(Debug)]
pub struct Cost {
    pub name: String,
    /// `the control plane` or `etcd's quorum`, where the loss takes it along.
    pub takes_down: Option<&'static str>,
    pub outcomes: BTreeMap<Outcome, usize>,
    /// Workloads that neither come back by themselves nor have another replica serving.
    pub down: usize,
    pub slowest_seconds: Option<i64>,
    pub released_at: Option<i64>,
}

impl Forecast {
    /// `namespace` narrows the rows, or is empty.
    pub(super) fn new(index: &Index, outage: Outage, casualties: Vec<Casualty>, namespace: &str) -> Forecast {
        let mut rows: HashMap<_, Row> = HashMap::new();
        for casualty in casualties {
            let pod = index.pod(casualty.pod);
            if !namespace.is_empty() && pod.namespace() != namespace {
                continue;
            }
            let key = (index.workload_of[casualty.pod], casualty.node.clone());
            let row = rows.entry(key).or_insert_with(|| Row::new(index, &outage, &casualty));
            row.pods.push(pod.name().into());
            if casualty.fate.rank() < row.fate.rank() {
                row.fate = casualty.fate;
            }
        }
        let mut forecast = Forecast { workloads: rows.into_values().collect(), ..Forecast::default() };
        forecast.sort();
        for (&node, death) in &outage.deaths {
            let cost = Cost::new(index.node(node).name(), &forecast.workloads, outage.headless);
            forecast.nodes.push(Cost { released_at: death.released_at, ..cost });
        }
        forecast.warnings = outage.warnings;
        forecast
    }

    pub(super) fn sort(&mut self) {
        self.workloads.sort_by(|a, b| {
            let severity = |row: &Row| (row.fate.outcome, row.serving, row.fate.rank());
            let by_name = || (&a.namespace, &a.name, &a.node).cmp(&(&b.namespace, &b.name, &b.node));
            severity(a).cmp(&severity(b)).then_with(by_name)
        });
    }
}

impl Row {
    fn new(index: &Index, outage: &Outage, casualty: &Casualty) -> Row {
        let pod = index.pod(casualty.pod);
        let (kind, name) = index.cluster.root_owner(pod);
        Row {
            kind: kind.into(),
            namespace: pod.namespace().into(),
            name: name.into(),
            node: casualty.node.clone(),
            serving: outage.serving(index, casualty.pod).next().is_some(),
            fate: casualty.fate.clone(),
            remaining_seconds: None,
            pods: Vec::new(),
        }
    }

    /// Such as `Deployment shop/web`.
    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl Cost {
    fn new(name: &str, rows: &[Row], takes_down: Option<&'static str>) -> Cost {
        let mut cost = Cost {
            name: name.into(),
            takes_down,
            outcomes: Outcome::ALL.map(|outcome| (outcome, 0)).into(),
            down: 0,
            slowest_seconds: None,
            released_at: None,
        };
        for row in rows.iter().filter(|row| row.node == name) {
            *cost.outcomes.entry(row.fate.outcome).or_default() += 1;
            if row.fate.outcome.needs_a_person() && !row.serving {
                cost.down += 1;
            }
            cost.slowest_seconds = cost.slowest_seconds.max(row.fate.seconds);
        }
        cost
    }
}
