//! Decides from the fencer's reports which nodes to test, in which order, and whether the fencer is ready for a test.

use anyhow::{Result, bail, ensure};
use outlive_model::object::node::Node;
use outlive_model::text::{did_you_mean, quoted};
use outlive_recover::fence::config::FenceConfig;
use outlive_recover::fence::decide::wait_reason::WaitCode;
use outlive_recover::fence::state::{NodeRecord, PassedTest};
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, NodeState, PowerSummary};

use crate::cli::fence::store::{agreed_wiring, no_such_node};

/// A passed test removes each of these reasons.
const CALL_FOR_A_TEST: [WaitCode; 5] = [
    WaitCode::Untested,
    WaitCode::Distrusted,
    WaitCode::DeviceChanged,
    WaitCode::WatchdogUntested,
    WaitCode::WatchdogDistrusted,
];

#[derive(Debug, Default, PartialEq)]
pub struct TestPlan {
    /// The nodes are tested in this order.
    pub nodes: Vec<String>,
    pub skipped: Vec<(String, SkipReason)>,
}

/// Each text follows the node's name.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum SkipReason {
    #[error("its wiring has passed the test already")]
    Tested,
    #[error("the configuration says \"verified: true\"")]
    Verified,
    #[error("the configuration gives it no device, so it is not fenced")]
    NoDevice,
    #[error("the control plane would stop without it, so it can be neither tested nor fenced")]
    NeededForQuorum,
}

impl SkipReason {
    pub fn is_trusted(self) -> bool {
        match self {
            SkipReason::Tested | SkipReason::Verified => true,
            SkipReason::NoDevice | SkipReason::NeededForQuorum => false,
        }
    }
}

/// Plans the test of the `named` nodes, or of all that need one if none is named.
pub fn plan(fencer: &FencerOverview, nodes: &[Node], named: &[String]) -> TestPlan {
    let mut plan = TestPlan::default();
    if !named.is_empty() {
        for name in named {
            if !plan.nodes.contains(name) {
                plan.nodes.push(name.clone());
            }
        }
        return plan;
    }
    // A mistake that all entries share then shows on an agent, and not on a server.
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.sort_by_key(|node| (node.is_server(), node.name()));
    let reports = fencer.nodes();
    let servers_are_up = nodes
        .iter()
        .filter(|node| node.is_server())
        .all(|server| reports.get(server.name()).is_some_and(|report| report.phase == NodeState::Heard));
    for node in nodes {
        let report = reports.get(node.name()).filter(|report| report.has_a_device());
        let skip = match report {
            None => Some(SkipReason::NoDevice),
            Some(report) if servers_are_up && report.is_ruled_out_by(WaitCode::NeededForQuorum) => {
                Some(SkipReason::NeededForQuorum)
            }
            Some(report) => why_trusted(report, fencer.state.record(node.name()), node),
        };
        match skip {
            Some(reason) => plan.skipped.push((node.name().into(), reason)),
            None => plan.nodes.push(node.name().into()),
        }
    }
    plan
}

/// A report shows only its first reason, which can hide that a test is missing. So a node is skipped only on evidence.
fn why_trusted(report: &NodeReport, record: &NodeRecord, node: &Node) -> Option<SkipReason> {
    let not_armed = report.watchdog.as_ref().and_then(|watchdog| watchdog.not_armed.as_ref());
    let reasons = || report.no_release.iter().chain(&report.no_power_off).chain(not_armed);
    if reasons().any(|reason| CALL_FOR_A_TEST.iter().any(|&code| reason.has_code(code))) {
        return None;
    }
    let has_only_a_watchdog = report.watchdog.as_ref().is_some_and(|watchdog| watchdog.is_the_only_device);
    let power_is_tested =
        report.wiring.as_ref().is_some_and(|wiring| record.tested == Some(PassedTest::of(wiring, node)));
    let watchdog_is_tested = report.watchdog.is_none() || record.watchdog_tested.is_some();
    if (has_only_a_watchdog || power_is_tested) && watchdog_is_tested {
        return Some(SkipReason::Tested);
    }
    // `verified` stands for the power devices, or for a watchdog that is alone.
    let is_working = report.no_release.is_none() || report.is_ruled_out_by(WaitCode::NoOtherReplica);
    let is_idle = report.is_ruled_out_by(WaitCode::NothingToFree);
    let is_verified = match &report.watchdog {
        Some(_) if !has_only_a_watchdog => is_working && watchdog_is_tested,
        Some(_) | None => is_working || is_idle,
    };
    is_verified.then_some(SkipReason::Verified)
}

/// Fails for a node that the fencer cannot come to know, however long the command waits. `stored` is the
/// configuration in the fencer's ConfigMap.
pub fn check_names(nodes: &[Node], stored: Option<&FenceConfig>, named: &[String]) -> Result<()> {
    let names = || nodes.iter().map(Node::name);
    for name in named {
        ensure!(names().any(|each| each == name), no_such_node(name, names()));
        ensure!(
            stored.is_none_or(|config| config.nodes.contains_key(name)),
            "the configuration gives {name} no device; see: outlive fence add --help"
        );
    }
    if named.is_empty()
        && let Some(config) = stored
    {
        ensure!(!config.nodes.is_empty(), "the configuration lists no node; see: outlive fence add --help");
        if let Some(name) = config.nodes.keys().find(|name| !names().any(|each| each == *name)) {
            let hint = did_you_mean(name, names());
            bail!("the configuration names {}, but the cluster has no such node{hint}", quoted(name));
        }
    }
    Ok(())
}

/// Returns why the reports cannot be planned from yet. The replicas get a changed ConfigMap up to two minutes late.
pub fn why_not_current(
    fencer: &FencerOverview,
    nodes: &[Node],
    stored: Option<&FenceConfig>,
) -> Option<String> {
    if fencer.replicas.is_empty() {
        return Some("no replica of the fencer runs".into());
    }
    let reports = fencer.nodes();
    for name in nodes.iter().map(Node::name) {
        let Some(report) = reports.get(name) else {
            return Some(format!("the fencer has not seen {name} yet"));
        };
        let wiring = agreed_wiring(fencer, name).ok();
        let is_current = match stored.map(|config| config.nodes.get(name)) {
            Some(Some(machine)) => {
                wiring.is_some_and(|wiring| machine.has_wiring(&wiring))
                    && (report.watchdog.is_some() || !machine.watchdog)
            }
            Some(None) => !report.has_a_device(),
            None => wiring.is_some() || !report.has_a_device(),
        };
        if !is_current {
            return Some(format!("the configuration of {name} has not reached every replica of the fencer"));
        }
        if report.is_ruled_out_by(WaitCode::NotReadYet) {
            return Some(format!("the fencer has not read the devices of {name} yet"));
        }
    }
    if !reports.values().any(NodeReport::has_a_device) {
        return Some("the fencer's configuration lists no node; see: outlive fence add --help".into());
    }
    None
}

/// Returns why the fencer would refuse to test the node, even if it were drained.
pub fn why_not_ready(fencer: &FencerOverview, name: &str) -> Option<String> {
    let reports = fencer.nodes();
    let Some(report) = reports.get(name) else { return Some("no replica of the fencer runs".into()) };
    if let Some((other, _)) = reports.iter().find(|(_, report)| report.phase == NodeState::Testing) {
        return Some(format!("a test of {other} is running"));
    }
    if !report.has_a_device() {
        return Some(format!("the configuration gives {name} no device"));
    }
    if report.phase != NodeState::Heard {
        return Some(format!("the fencer's state of {name} is {}", report.phase.name()));
    }
    if agreed_wiring(fencer, name).is_err() {
        return Some(format!("the configuration of {name} has not reached every replica of the fencer"));
    }
    if let Some(watchdog) = &report.watchdog {
        if let Some(reason) =
            watchdog.not_armed.as_ref().filter(|each| each.has_code(WaitCode::WatchdogNoAgent))
        {
            return Some(format!("{name} cannot be tested: {}", reason.text));
        }
        if watchdog.is_the_only_device {
            return None;
        }
    }
    let mut reasons = report.no_release.iter().chain(&report.no_power_off);
    let has_changed = reasons.clone().any(|reason| reason.has_code(WaitCode::DeviceChanged));
    match report.power {
        Some(PowerSummary::On) => None,
        Some(PowerSummary::Off | PowerSummary::Mixed) => {
            Some(format!("a device of {name} reads Off though the node runs"))
        }
        // The test is the way to accept a device that was replaced.
        None if has_changed => None,
        None => Some(match reasons.find(|reason| reason.has_code(WaitCode::Unreadable)) {
            Some(reason) => format!("{name} cannot be tested: {}", reason.text),
            None => format!("the fencer has not read the devices of {name} yet"),
        }),
    }
}

pub fn replicas_elsewhere(fencer: &FencerOverview, name: &str) -> usize {
    fencer.replicas.iter().filter(|replica| replica.node.as_deref() != Some(name)).count()
}

#[cfg(test)]
mod tests;
