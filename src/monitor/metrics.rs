//! Defines the monitor's metrics. A label holds a node's name or a constant, and never a workload's name.
//!
//! Alerts read these gauges, so they leave out what an owner has accepted.

use std::collections::BTreeMap;
use std::sync::Arc;

use outlive_predict::{Forecast, Outcome};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::latest_report::{LatestReport, RoundReport};
use crate::runtime::{Exporter, MetricLabels};

/// A counter whose label `result` is `ok` or `failed`.
pub type CounterByResult = Family<MetricLabels<1>, Counter>;
type GaugeLabels = Vec<(&'static str, String)>;
type GaugeValues = BTreeMap<GaugeLabels, usize>;

struct GaugeDefinition {
    name: &'static str,
    help: &'static str,
    values: fn(&RoundReport) -> GaugeValues,
}

const GAUGES: [GaugeDefinition; 10] = [
    GaugeDefinition {
        name: "node_loss_workloads",
        help: "Workloads by their outcome, if the node died",
        values: |report| workloads_by_outcome(&report.assessment.losses),
    },
    GaugeDefinition {
        name: "node_loss_platform",
        help: "1 for what the whole cluster would lose with the node",
        values: |report| platform_losses(&report.assessment.losses),
    },
    GaugeDefinition {
        name: "outage_workloads",
        help: "Workloads that are down now because of the node, by their outcome",
        values: |report| workloads_by_outcome(&report.assessment.outage),
    },
    GaugeDefinition {
        name: "untuned_pods",
        help: "Running Pods that outlive tune would give the policy's seconds",
        values: |report| without_labels(report.assessment.untuned_pods),
    },
    GaugeDefinition {
        name: "piled_up_workloads",
        help: "Workloads whose replicas all run on the node",
        values: |report| count_by_node(report.assessment.piled_up.iter().map(|workload| &workload.node)),
    },
    GaugeDefinition {
        name: "node_out_of_service",
        help: "1 for a node that is Ready and still released",
        values: |report| count_by_node(report.assessment.out_of_service.iter()),
    },
    GaugeDefinition {
        name: "node_in_maintenance",
        help: "1 for a node that is drained, or in a drill",
        values: |report| count_by_node(report.assessment.in_maintenance.keys()),
    },
    GaugeDefinition { name: "scan_findings", help: "What outlive scan -A finds", values: findings_by_rule },
    GaugeDefinition {
        name: "monitor_unread_kinds",
        help: "Kinds that the monitor may not list",
        values: |report| without_labels(report.assessment.losses.unread.len()),
    },
    GaugeDefinition {
        name: "monitor_problems",
        help: "Problems that keep the monitor from recording, posting or tuning",
        values: |report| without_labels(report.problems.len()),
    },
];

pub struct MonitorCounters {
    pub notifications: CounterByResult,
    pub tuned_pods: CounterByResult,
}

pub fn register(exporter: &mut Exporter, latest: Arc<LatestReport>) -> MonitorCounters {
    let stale = exporter.register(
        "monitor_stale",
        "Whether the monitor's data is too old to trust",
        Gauge::<i64>::default(),
    );
    let site_ready = exporter.register(
        "site_ready",
        "1 if current data shows that everything would be back in time, whichever one node died",
        Gauge::<i64>::default(),
    );
    let reboot_blocked = exporter.register(
        "reboot_blocked",
        "0 if current data shows that the node can be drained and rebooted now",
        Family::<GaugeLabels, Gauge>::default(),
    );
    let families = GAUGES
        .map(|gauge| exporter.register(gauge.name, gauge.help, Family::<GaugeLabels, Gauge>::default()));
    exporter.before_each_scrape(move || {
        let is_stale = latest.why_stale().is_some();
        stale.set(is_stale.into());
        let report = latest.get();
        let is_ready = report.as_ref().is_some_and(|report| report.assessment.verdict.ready);
        site_ready.set((is_ready && !is_stale).into());
        reboot_blocked.clear();
        for (node, &is_blocked) in report.iter().flat_map(|report| &report.assessment.reboot_gate.is_blocked)
        {
            reboot_blocked.get_or_create(&vec![("node", node.clone())]).set((is_blocked || is_stale).into());
        }
        for (gauge, family) in GAUGES.iter().zip(&families) {
            family.clear();
            let Some(report) = &report else { continue };
            for (labels, value) in (gauge.values)(report) {
                // A zero says that all is well, and stale data cannot show that.
                if value > 0 || !is_stale {
                    family.get_or_create(&labels).set(value as i64);
                }
            }
        }
    });
    MonitorCounters {
        notifications: register_counter(exporter, "notifications", "Attempts to post a message"),
        tuned_pods: register_counter(
            exporter,
            "tuned_pods",
            "Attempts to change a running Pod's tolerations",
        ),
    }
}

/// Both series start at 0, so that Prometheus sees the first increase.
fn register_counter(exporter: &mut Exporter, name: &str, help: &str) -> CounterByResult {
    let family = exporter.register(name, help, CounterByResult::default());
    for result in ["ok", "failed"] {
        family.get_or_create(&[("result", result)]).inc_by(0);
    }
    family
}

fn without_labels(value: usize) -> GaugeValues {
    GaugeValues::from([(Vec::new(), value)])
}

fn workloads_by_outcome(forecast: &Forecast) -> GaugeValues {
    let labels =
        |node: &str, outcome: Outcome| vec![("node", node.to_owned()), ("outcome", outcome.name().into())];
    let mut values = GaugeValues::new();
    for node in &forecast.nodes {
        values.extend(Outcome::ALL.map(|outcome| (labels(&node.name, outcome), 0)));
    }
    for row in forecast.unaccepted_rows().filter(|row| !row.worst_pod.is_already_replaced()) {
        *values.entry(labels(&row.node, row.worst_pod.outcome)).or_default() += 1;
    }
    values
}

fn platform_losses(forecast: &Forecast) -> GaugeValues {
    let labels = |node: &str, role: &str| vec![("node", node.to_owned()), ("role", role.to_owned())];
    let mut values = GaugeValues::new();
    for downtime in forecast.platform.iter().filter(|row| !row.accepted) {
        values.insert(labels(&downtime.downtime.node, downtime.role.name()), 1);
    }
    for node in forecast.nodes.iter().filter(|node| node.takes_down.is_some()) {
        values.insert(labels(&node.name, "control-plane"), 1);
    }
    values
}

fn findings_by_rule(report: &RoundReport) -> GaugeValues {
    let mut values = GaugeValues::new();
    for (&(rule, level), &number) in &report.assessment.findings {
        values.insert(vec![("rule", rule.into()), ("level", level.name().into())], number);
    }
    values
}

fn count_by_node<'a>(nodes: impl Iterator<Item = &'a String>) -> GaugeValues {
    let mut values = GaugeValues::new();
    for node in nodes {
        *values.entry(vec![("node", node.clone())]).or_default() += 1;
    }
    values
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use outlive_predict::{ClusterIndex, Timers};
    use outlive_prevent::policy::Policies;
    use outlive_prevent::resolver::PolicyResolver;
    use outlive_prevent::testing;

    use super::*;
    use crate::monitor::decide::Assessment;

    /// Node `a` runs the cluster's only DNS Pod, and both replicas of `web`. Node `dead` has a bare Pod.
    const SITE: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, annotations: {outlive.dev/on-node-loss: CHOICE}}}
---
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {ROOM, READY}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}, status: {ROOM, READY}}
---
{apiVersion: v1, kind: Node, metadata: {name: dead}, status: {conditions: [{type: Ready, status: Unknown}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: kube-dns, HERE, labels: {k8s-app: kube-dns}}, spec: {selector: {k8s-app: kube-dns}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: dns, HERE, labels: {k8s-app: kube-dns}}, spec: {nodeName: a}, status: {READY}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare, HERE}, spec: {nodeName: dead}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, HERE}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-1, HERE, OWNER}, spec: {nodeName: a}, status: {READY}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-2, HERE, OWNER}, spec: {nodeName: a}, status: {READY}}
";

    fn sums(choice: &str) -> [usize; 4] {
        let dump = SITE
            .replace("CHOICE", choice)
            .replace("HERE", "namespace: kube-system")
            .replace("ROOM", "allocatable: {pods: '110'}")
            .replace("READY", "conditions: [{type: Ready, status: 'True'}]")
            .replace(
                "OWNER",
                "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]",
            );
        let (cluster, policies) = (testing::cluster(&dump), Policies::default());
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let resolver = PolicyResolver::new(&cluster, &policies, now);
        let assessment = Assessment::of(&ClusterIndex::new(&cluster), &resolver, Timers::of_version(""), now);
        let report = RoundReport {
            assessment: Arc::new(assessment),
            history: Arc::default(),
            problems: Vec::new(),
            confirmed_at: Instant::now(),
        };
        ["node_loss_workloads", "node_loss_platform", "outage_workloads", "piled_up_workloads"].map(|name| {
            let gauge = GAUGES.into_iter().find(|gauge| gauge.name == name).unwrap();
            (gauge.values)(&report).values().sum()
        })
    }

    #[test]
    fn what_is_accepted_counts_for_no_gauge_that_alerts() {
        assert_eq!(sums("none"), [2, 1, 1, 1]);
        assert_eq!(sums("accept"), [0, 0, 0, 0]);
    }
}
