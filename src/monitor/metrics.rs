//! The monitor's metrics. A label holds a node's name, or a constant, and never a workload's name.

use std::collections::BTreeMap;
use std::sync::Arc;

use outlive_predict::{Forecast, Outcome};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::latest_report::{LatestReport, RoundReport};
use crate::runtime::{Exporter, MetricLabels};

pub type CounterByResult = Family<MetricLabels<1>, Counter>;
type OwnLabels = Vec<(&'static str, String)>;
type Series = BTreeMap<OwnLabels, usize>;
/// A name, its help, and how to read it.
type GaugeDefinition = (&'static str, &'static str, fn(&RoundReport) -> Series);

const GAUGES: [GaugeDefinition; 9] = [
    ("node_loss_workloads", "Workloads by their outcome, if the node died", |posted| {
        by_outcome(&posted.assessment.losses)
    }),
    ("node_loss_platform", "1 for what the whole cluster would lose with the node", |posted| {
        platform(&posted.assessment.losses)
    }),
    ("outage_workloads", "Workloads that are down for the node now, by their outcome", |posted| {
        by_outcome(&posted.assessment.outage)
    }),
    ("untuned_pods", "Running Pods that outlive tune would give the policy's seconds", |posted| {
        Series::from([(vec![], posted.assessment.untuned)])
    }),
    ("piled_up_workloads", "Workloads whose replicas all run on the node", |posted| {
        by_node(posted.assessment.piled_up.iter().map(|(_, node)| node))
    }),
    ("node_out_of_service", "1 for a node that is Ready and still released", |posted| {
        by_node(posted.assessment.out_of_service.iter())
    }),
    ("scan_findings", "What outlive scan -A finds", |posted| {
        let findings = posted.assessment.findings.iter();
        findings
            .map(|(&(rule, level), &number)| {
                (vec![("rule", rule.into()), ("level", level.name().into())], number)
            })
            .collect()
    }),
    ("monitor_unread_kinds", "Kinds that the monitor may not list", |posted| {
        Series::from([(vec![], posted.assessment.losses.unread.len())])
    }),
    ("monitor_problems", "What keeps the monitor from recording, posting or tuning", |posted| {
        Series::from([(vec![], posted.problems.len())])
    }),
];

pub struct MonitorCounters {
    pub notifications: CounterByResult,
    pub patches: CounterByResult,
}

pub fn register(exporter: &mut Exporter, board: Arc<LatestReport>) -> MonitorCounters {
    let stale = exporter.register(
        "monitor_stale",
        "Whether the monitor's data is too old to trust",
        Gauge::<i64>::default(),
    );
    let gauges = GAUGES.map(|(name, help, read)| {
        (exporter.register(name, help, Family::<OwnLabels, Gauge>::default()), read)
    });
    exporter.before_each_scrape(move || {
        let is_stale = board.staleness().is_some();
        stale.set(is_stale.into());
        let posted = board.read();
        for (family, read) in &gauges {
            family.clear();
            // A zero says that all is well, which old data cannot.
            for (labels, value) in posted.iter().flat_map(read).filter(|&(_, value)| value > 0 || !is_stale) {
                family.get_or_create(&labels).set(value as i64);
            }
        }
    });
    let mut counter = |name, help| {
        let family = exporter.register(name, help, CounterByResult::default());
        for result in ["ok", "failed"] {
            family.get_or_create(&[("result", result)]).inc_by(0);
        }
        family
    };
    MonitorCounters {
        notifications: counter("notifications", "Tries to post a message"),
        patches: counter("tuned_pods", "Tries to change a running Pod's tolerations"),
    }
}

fn by_outcome(forecast: &Forecast) -> Series {
    let labels =
        |node: &str, outcome: Outcome| vec![("node", node.to_owned()), ("outcome", outcome.name().into())];
    let mut series = Series::new();
    for cost in &forecast.nodes {
        series.extend(Outcome::ALL.map(|outcome| (labels(&cost.name, outcome), 0)));
    }
    for row in forecast.rows().filter(|row| !row.worst_pod.is_already_replaced()) {
        *series.entry(labels(&row.node, row.worst_pod.outcome)).or_default() += 1;
    }
    series
}

fn platform(forecast: &Forecast) -> Series {
    let roles = forecast.platform.iter().map(|row| (&row.gap.node, row.role.name()));
    let servers = forecast
        .nodes
        .iter()
        .filter(|cost| cost.takes_down.is_some())
        .map(|cost| (&cost.name, "control-plane"));
    roles
        .chain(servers)
        .map(|(node, role)| (vec![("node", node.clone()), ("role", role.into())], 1))
        .collect()
}

fn by_node<'a>(nodes: impl Iterator<Item = &'a String>) -> Series {
    let mut series = Series::new();
    for node in nodes {
        *series.entry(vec![("node", node.clone())]).or_default() += 1;
    }
    series
}
