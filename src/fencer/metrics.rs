//! The fencer's metrics. The gauges are read from the replica's report.

use std::sync::Arc;

use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::status::report::{NodeReport, NodeState, WatchdogReport};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::replica::{EventCounters, FencerReplica};
use crate::runtime::Exporter;

type ByNode = Family<[(&'static str, String); 1], Gauge>;
type ByNodeAndReason = Family<[(&'static str, String); 2], Gauge>;
/// A gauge's name, its help text, and the function that says whether it is 1 for a node.
type NodeGauge = (&'static str, &'static str, fn(&NodeReport) -> bool);

const NODE_GAUGES: [NodeGauge; 6] = [
    ("fence_node_has_device", "Whether the configuration gives the node a device", NodeReport::has_a_device),
    (
        "fence_node_releasable",
        "Whether this replica could release the node if it lost power",
        NodeReport::is_covered,
    ),
    ("fence_node_forceable", "Whether this replica could switch the node off if it hung", |node| {
        node.no_release.is_none() && node.no_power_off.is_none() && node.phase != NodeState::Released
    }),
    ("fence_node_silent", "Whether the node is silent and not released", |node| {
        node.phase == NodeState::Silent
    }),
    ("fence_node_released", "Whether the node is released", |node| node.phase == NodeState::Released),
    ("fence_node_armed", "Whether the node's watchdog runs, and can reset it", |node| {
        node.watchdog.as_ref().is_some_and(WatchdogReport::may_reset)
    }),
];

pub fn register_events(exporter: &mut Exporter) -> EventCounters {
    let events = exporter.register(
        "fence_events",
        "Events that this replica has recorded about nodes",
        EventCounters::default(),
    );
    // Each counter starts at 0, because Prometheus sees no increase in a counter that first appears at 1.
    for reason in EventReason::ALL {
        events.get_or_create(&[("reason", reason.name())]).inc_by(0);
    }
    events
}

pub fn register_gauges(exporter: &mut Exporter, replica: Arc<FencerReplica>) {
    let mut gauge = |name, help| exporter.register(name, help, Gauge::<i64>::default());
    let enforcing = gauge("fence_enforcing", "Whether the mode is enforce");
    let paused = gauge("fence_paused", "Whether it is paused");
    let problems = gauge("fence_problems", "Problems of this replica's own, such as a refused configuration");
    let by_node =
        NODE_GAUGES.map(|(name, help, is_set)| (exporter.register(name, help, ByNode::default()), is_set));
    let not_armed = exporter.register(
        "fence_watchdog_not_armed",
        "1 for each watchdog that a fault keeps from being armed",
        ByNodeAndReason::default(),
    );
    exporter.before_each_scrape(move || {
        let report = replica.report();
        enforcing.set((report.mode == FenceMode::Enforce).into());
        paused.set(report.paused.into());
        problems.set(report.problems.len() as i64);
        for (family, is_set) in &by_node {
            family.clear();
            for (name, node_report) in &report.nodes {
                family.get_or_create(&[("node", name.clone())]).set(is_set(node_report).into());
            }
        }
        not_armed.clear();
        for (name, node_report) in &report.nodes {
            if let Some(fault) = node_report.watchdog.as_ref().and_then(WatchdogReport::fault) {
                not_armed
                    .get_or_create(&[("node", name.clone()), ("reason", fault.code.as_str().into())])
                    .set(1);
            }
        }
    });
}
