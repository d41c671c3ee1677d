//! Makes a replica's report from what the replica has observed.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use strum::VariantArray;

use super::coverage::{Coverage, CoverageGap, Evidence, RELAY_STAYS_ON};
use super::report::{
    FencerFeature, FencerReport, NodeReport, NodeState, PowerSummary, ReportedReason, VERSION, WatchdogReport,
};
use crate::fence::config::device::Power;
use crate::fence::decide::wait_reason::{WaitCode, WaitReason};
use crate::fence::observe::heartbeats::NodeHeartbeats;
use crate::fence::observe::node::NodeObservations;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::site::SiteObservations;
use crate::watchdog::lease::AgentState;

impl FencerReport {
    /// `node_reports` come from the workers of the configured nodes. `problems` are the replica's own.
    pub fn of(
        site: &SiteObservations,
        node_reports: &BTreeMap<String, NodeReport>,
        mut problems: Vec<String>,
        missing_permissions: &[String],
        may_change_pods: bool,
        now: Duration,
    ) -> FencerReport {
        let config = &site.config;
        let mut nodes = BTreeMap::new();
        for (node, _) in site.heartbeats.nodes() {
            nodes.insert(node.name().into(), NodeReport::without_a_device(site, node.name(), now));
        }
        let no_permissions = WaitReason::NoPermissions(missing_permissions.to_vec());
        if !missing_permissions.is_empty() {
            problems.push(no_permissions.to_string());
        }
        for name in config.nodes.keys() {
            let mut node = match node_reports.get(name) {
                Some(node) => node.clone(),
                None => NodeReport::of(site, name, &NodeObservations::default(), None, now),
            };
            let would_release = node.no_release.is_none() || node.is_ruled_out_by(WaitCode::OwnNode);
            if !missing_permissions.is_empty() && (would_release || node.is_covered()) {
                node.rule_out(reported(&no_permissions, site));
            } else if would_release && site.own_node.as_ref() == Some(name) {
                // This replica would die with the node. The overview prefers the report of any replica elsewhere.
                node.rule_out(reported(&WaitReason::NoOtherReplica, site));
            }
            nodes.insert(name.clone(), node);
        }
        let at = site.clock(now);
        FencerReport {
            version: VERSION,
            at,
            node: site.own_node.clone(),
            mode: config.mode,
            paused: site.state().pause_at(at).is_some(),
            suspect_after: config.suspect_after.as_secs(),
            force_after: config.force_after.as_secs(),
            on_loss: config.on_loss,
            may_change_pods,
            leaves_power_off: !config.power_on,
            features: FencerFeature::VARIANTS.iter().map(|feature| feature.name().into()).collect(),
            problems,
            warnings: config.warnings.iter().map(|warning| format!("its configuration, {warning}")).collect(),
            nodes,
        }
    }
}

impl NodeReport {
    /// `waiting` is the reason that the node's last decision gave.
    pub fn of(
        site: &SiteObservations,
        name: &str,
        observed: &NodeObservations,
        waiting: Option<&WaitReason>,
        now: Duration,
    ) -> NodeReport {
        let mut node = NodeReport::without_a_device(site, name, now);
        let view = match NodeView::new(site, name, observed, now) {
            Ok(view) => view,
            Err(reason) => return NodeReport { no_release: Some(reported(&reason, site)), ..node },
        };
        node.waiting =
            waiting.filter(|reason| **reason != WaitReason::Healthy).map(|reason| reported(reason, site));
        node.power = power_summary(&view);
        node.wiring = Some(view.machine.wiring.clone());
        let coverage = Coverage::of(&view);
        if view.machine.watchdog {
            let reset =
                coverage.after_power_loss.as_ref().ok().filter(|release| release.by == Evidence::Watchdog);
            node.watchdog = Some(WatchdogReport {
                agent_state: agent_state(site, name),
                is_the_only_device: view.machine.power.is_empty(),
                releases_after: reset.and_then(|reset| reset.seconds.try_into().ok()),
                not_armed: coverage.not_armed.map(|reason| reported(&reason, site)),
            });
        }
        match coverage.after_power_loss {
            Ok(release) => node.after_power_loss = Some(release),
            Err(gap) => return NodeReport { no_release: Some(reported_gap(&gap, site)), ..node },
        }
        node.no_release = None;
        node.after_hang = coverage.after_hang;
        if node.phase == NodeState::Released {
            return node;
        }
        node.no_power_off = coverage.no_power_off.map(|reason| reported(&reason, site));
        let loss = observed.impact.as_ref().and_then(|impact| impact.loss.as_ref());
        if let Err(reason) = view.check_loss(loss) {
            // The wait ends when Kubernetes evicts the Pod, if it ever does.
            if loss.is_some_and(|(_, loss)| loss.comes_with_eviction) {
                node.delay = Some(reported(&reason, site));
            } else {
                node.rule_out(reported(&reason, site));
            }
        }
        node
    }

    fn without_a_device(site: &SiteObservations, name: &str, now: Duration) -> NodeReport {
        let mut phase = NodeState::Missing;
        let mut silent_since = None;
        if let Some((node, heartbeats)) = site.heartbeats.node(name) {
            silent_since = start_of_silence(site, heartbeats, now);
            phase = if site.state().record(name).is_under_test() {
                NodeState::Testing
            } else if node.is_released() {
                NodeState::Released
            } else if silent_since.is_some() || node.is_marked_unreachable() {
                NodeState::Silent
            } else {
                NodeState::Heard
            };
        }
        // A watchdog may still run on a node that has left the configuration.
        let running_agent = agent_state(site, name).filter(|state| state.may_reset());
        NodeReport {
            phase,
            wiring: None,
            power: None,
            silent_since,
            no_release: Some(reported(&WaitReason::NoDevice, site)),
            after_power_loss: None,
            after_hang: None,
            delay: None,
            no_power_off: None,
            waiting: None,
            watchdog: running_agent.map(|state| WatchdogReport {
                agent_state: Some(state),
                is_the_only_device: true,
                not_armed: None,
                releases_after: None,
            }),
        }
    }
}

fn reported(reason: &WaitReason, site: &SiteObservations) -> ReportedReason {
    ReportedReason {
        due: reason.due().map(|due| site.clock(due)),
        ..ReportedReason::without_due_time(reason)
    }
}

fn reported_gap(gap: &CoverageGap, site: &SiteObservations) -> ReportedReason {
    match gap {
        CoverageGap::NoProof(reason) => reported(reason, site),
        CoverageGap::RelayStaysOn(reason) => ReportedReason {
            text: format!("{RELAY_STAYS_ON}, and it would not be switched off: {reason}"),
            ..ReportedReason::without_due_time(reason)
        },
    }
}

fn power_summary(view: &NodeView) -> Option<PowerSummary> {
    let reading = view.observed.last_power_reading()?;
    if reading.devices.is_empty() || view.check_readings(reading).is_err() {
        None
    } else if reading.all_read(Power::On) {
        Some(PowerSummary::On)
    } else if reading.all_read(Power::Off) {
        Some(PowerSummary::Off)
    } else if reading.has_a_doubt() {
        None
    } else {
        Some(PowerSummary::Mixed)
    }
}

/// An agent's state ends with its boot, so the state of an earlier or a revoked boot does not count.
fn agent_state(site: &SiteObservations, name: &str) -> Option<AgentState> {
    let (node, _) = site.heartbeats.node(name)?;
    let watchdog = site.heartbeats.watchdogs.get(name)?;
    if watchdog.lease.has_revoked(node.boot_id()) {
        return None;
    }
    Some(watchdog.status_of_boot(node.boot_id())?.state)
}

/// Returns `None` unless the node is silent.
fn start_of_silence(
    site: &SiteObservations,
    heartbeats: &NodeHeartbeats,
    now: Duration,
) -> Option<Timestamp> {
    let suspect_after = site.config.suspect_after;
    let is_silent = now >= heartbeats.quiet_since + suspect_after;
    let observed = if is_silent { Some(site.clock(heartbeats.quiet_since)) } else { None };
    // A replica that has seen no heartbeat would count from its own start, so it takes the time in the node's Lease.
    if heartbeats.last_watched.is_none()
        && let Some(renew_time) = heartbeats.renew_time
        && let Ok(renewed) = Timestamp::from_second(renew_time.as_second())
        && renewed.checked_add(suspect_after).is_ok_and(|end| end <= site.clock(now))
    {
        return Some(observed.map_or(renewed, |observed| observed.min(renewed)));
    }
    observed
}
