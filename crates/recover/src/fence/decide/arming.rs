//! Decides when a node's watchdog is armed, and sets the desired state of its agent.
//!
//! A watchdog can reset a healthy node, so a node is armed only while that could lead to a release.

use std::time::Duration;

use super::power_off_limits;
use super::step::LeaseEdit;
use super::wait_reason::{MissingAgent, WaitReason};
use crate::fence::config::FenceMode;
use crate::fence::observe::heartbeats::NodeHeartbeats;
use crate::fence::observe::node::ReleaseImpact;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::site::SiteObservations;
use crate::fence::state::{FenceTest, PassedTest};
use crate::watchdog::lease::{AgentState, AgentStatus, DesiredState, OPT_IN_LABEL};
use crate::watchdog::observed_lease::ObservedLease;

/// An idle agent renews its Lease every 10 s, so an agent that has renewed within this time runs.
const AGENT_RENEWS_WITHIN: Duration = Duration::from_secs(25);
/// Each edit makes the agent's next renewal conflict. Two replicas that disagree must still leave it time to renew.
const BETWEEN_EDITS: Duration = Duration::from_secs(5);
/// A server that is silent for this long counts as down, so the servers that the quorum then needs are disarmed.
const SERVER_IS_DOWN_AFTER: Duration = Duration::from_secs(45);

/// The edit that sets the agent's desired state, if that must change. An agent with no desired state disarms.
pub fn next(view: &NodeView) -> Option<LeaseEdit> {
    let watchdog = view.watchdog()?;
    let set = |desired| set_desired_state(watchdog, desired, view.now);
    if let Some(FenceTest::Resetting(test)) = &view.record.test {
        return set(test
            .boot
            .as_ref()
            .map(|boot| DesiredState::Test { boot: boot.clone(), id: test.id(boot) }));
    }
    let test_has_ended = matches!(watchdog.lease.desired, Some(DesiredState::Test { .. }));
    if !may_be_armed(view) || test_has_ended {
        return set(None);
    }
    // The replica that set the desired state may have read the workloads later than this one did.
    let impact = view.observed.impact.as_ref()?;
    if impact.at <= watchdog.desired_since {
        return None;
    }
    if check_release_would_help(view, impact).is_err() {
        return set(None);
    }
    // If only the operator's confirmation is missing, the agent watches, and records what it would have done.
    let is_confirmed =
        watchdog.lease.status.as_ref().is_some_and(|status| check_confirmed(view, status).is_ok());
    if view.config.mode == FenceMode::Enforce && is_confirmed {
        set(Some(DesiredState::Arm))
    } else {
        set(Some(DesiredState::Watch))
    }
}

/// The edits that disarm the nodes for which [`next`] never runs, each with its node's name.
pub fn disarm_nodes_without_a_worker(site: &SiteObservations, now: Duration) -> Vec<(String, LeaseEdit)> {
    let mut edits = Vec::new();
    for (name, watchdog) in &site.heartbeats.watchdogs {
        let has_worker = site.state_problem.is_none()
            && site.config.nodes.contains_key(name)
            && site.heartbeats.node(name).is_some();
        if !has_worker && let Some(edit) = set_desired_state(watchdog, None, now) {
            edits.push((name.clone(), edit));
        }
    }
    edits
}

fn set_desired_state(
    watchdog: &ObservedLease,
    desired: Option<DesiredState>,
    now: Duration,
) -> Option<LeaseEdit> {
    if desired == watchdog.lease.desired || now < watchdog.desired_since + BETWEEN_EDITS {
        return None;
    }
    Some(LeaseEdit::SetDesiredState { version: watchdog.lease.resource_version.clone(), desired })
}

fn may_be_armed(view: &NodeView) -> bool {
    view.machine.watchdog
        && view.check_not_paused().is_ok()
        && !view.node.is_released()
        && check_quorum(view).is_ok()
}

/// Passes if the watchdog is armed, or would be under `enforce` and with no pause.
pub fn check_armed<'a>(view: &NodeView<'a>) -> Result<&'a AgentStatus, WaitReason> {
    check_quorum(view)?;
    let status = live_agent_status(view)?;
    if let Some(fault) = &status.fault {
        return Err(WaitReason::of_watchdog_fault(fault));
    }
    check_confirmed(view, status)?;
    if status.is_resting {
        return Err(WaitReason::WatchdogRests);
    }
    let is_armed = status.state == AgentState::Armed;
    if !is_armed && let Some(cause) = &view.observed.impact_problem {
        return Err(WaitReason::WorkloadsUnreadable(cause.clone()));
    }
    let Some(impact) = &view.observed.impact else {
        return Err(WaitReason::WatchdogNotArmedYet);
    };
    check_release_would_help(view, impact)?;
    let fencer_acts = view.config.mode == FenceMode::Enforce && view.check_not_paused().is_ok();
    if fencer_acts && !is_armed {
        return Err(WaitReason::WatchdogNotArmedYet);
    }
    Ok(status)
}

/// The status of an agent that runs in the Node's present boot. For a silent node, the last status still counts.
pub fn live_agent_status<'a>(view: &NodeView<'a>) -> Result<&'a AgentStatus, WaitReason> {
    if let Some(watchdog) = view.watchdog()
        && let Some(status) = watchdog.status_of_boot(view.node.boot_id())
    {
        if view.heartbeats.quiet_since < watchdog.status_since + AGENT_RENEWS_WITHIN {
            return Ok(status);
        }
        if status.state.may_reset() && !view.record.watchdog_is_distrusted {
            return Err(WaitReason::WatchdogNotRenewed);
        }
    }
    let namespace = view.site.heartbeats.watchdog_namespace.clone();
    Err(WaitReason::WatchdogNoAgent(if view.site.heartbeats.watchdog_namespace_is_missing {
        MissingAgent::NotInstalled { namespace }
    } else if view.node.metadata.labels.get(OPT_IN_LABEL) == Some("true") {
        MissingAgent::NotRunning { namespace }
    } else {
        MissingAgent::NotOptedIn { node: view.name.into() }
    }))
}

/// If the cluster cannot work without a node, no API server would be left to release that node.
fn check_quorum(view: &NodeView) -> Result<(), WaitReason> {
    let in_contact_since = view.site.heartbeats.in_contact_since;
    let is_up = |heartbeats: &NodeHeartbeats| {
        view.now < heartbeats.quiet_since.max(in_contact_since) + SERVER_IS_DOWN_AFTER
    };
    power_off_limits::check_quorum(view, view.node, &is_up)
}

fn check_release_would_help(view: &NodeView, impact: &ReleaseImpact) -> Result<(), WaitReason> {
    if !impact.has_something_to_free {
        return Err(WaitReason::NothingToFree);
    }
    power_off_limits::check_storage(&impact.last_copies, &impact.needed_daemons)?;
    // A loss that Kubernetes' own eviction brings too only delays the release, so it does not prevent arming.
    view.check_loss(impact.loss.as_ref().filter(|(_, loss)| !loss.comes_with_eviction))
}

/// Passes if the operator has tested or verified the watchdog, and has accepted its cost.
fn check_confirmed(view: &NodeView, status: &AgentStatus) -> Result<(), WaitReason> {
    check_trust(view, status)?;
    if view.config.accept_reset_on_api_outage { Ok(()) } else { Err(WaitReason::WatchdogNotAccepted) }
}

/// Passes if the fencer can rely on the watchdog to reset the machine.
pub fn check_trust(view: &NodeView, status: &AgentStatus) -> Result<(), WaitReason> {
    let is_tested = view.record.watchdog_tested == Some(PassedTest::of(&status.device, view.node));
    // A `verified` that was set for a plug says nothing about a watchdog that was added later.
    let is_verified = view.machine.verified && view.machine.power.is_empty();
    if view.record.watchdog_is_distrusted {
        Err(WaitReason::WatchdogDistrusted { node: view.name.into() })
    } else if !is_tested && !is_verified {
        Err(WaitReason::WatchdogUntested { node: view.name.into() })
    } else if status.is_virtual && !view.machine.never_paused {
        Err(WaitReason::WatchdogVirtual)
    } else if status.may_suspend && !view.machine.never_paused {
        Err(WaitReason::WatchdogMaySuspend)
    } else {
        Ok(())
    }
}

/// A restore of etcd brings back old Leases. So a Lease counts only if the agent has renewed it since the API server
/// came back, however short the outage was.
///
/// A server is the exception, because its own death can stall the other servers while etcd elects a leader. For a
/// server, only an outage of more than `suspectAfter` counts. A server is armed only if there are several, and they
/// cannot all be restored so quickly.
pub fn check_renewed_since_outage(
    view: &NodeView,
    watchdog: &ObservedLease,
    boot: &str,
) -> Result<(), WaitReason> {
    let heartbeats = &view.site.heartbeats;
    let back_since = if view.node.is_server() {
        heartbeats.in_contact_since
    } else {
        heartbeats.in_contact_since.max(heartbeats.last_outage)
    };
    if watchdog.may_be_restored(boot, back_since) { Err(WaitReason::WatchdogMayBeRestored) } else { Ok(()) }
}
