//! When a node's watchdog is armed, and what the fencer tells its agent. An armed node can be reset though it is
//! healthy, so it is armed only while that could lead to a release.

use std::time::Duration;

use super::power_off_limits;
use super::step::{FenceStep, LeaseEdit};
use super::wait_reason::WaitReason;
use super::watchdog_wait_reason::WatchdogWaitReason;
use crate::fence::config::FenceMode;
use crate::fence::observe::heartbeats::NodeHeartbeats;
use crate::fence::observe::node::ReleaseImpact;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::site::SiteObservations;
use crate::fence::state::{FenceTest, PassedTest};
use crate::watchdog::lease::{AgentState, AgentStatus, DesiredState, OPT_IN_LABEL};
use crate::watchdog::observed_lease::ObservedLease;

/// An idle agent renews every 10 s.
const AGENT_IS_HEARD: Duration = Duration::from_secs(25);
/// Each order makes the agent's next renewal conflict. Replicas that disagree must not starve it.
const BETWEEN_ORDERS: Duration = Duration::from_secs(5);
/// A server that is silent for this long counts as down, so the servers that the quorum then needs are disarmed.
const SERVER_IS_DOWN: Duration = Duration::from_secs(45);

/// The order to give, if it differs from the one that stands.
pub fn next(view: &NodeView) -> Option<FenceStep> {
    let sighting = view.watchdog()?;
    let task = if let Some(FenceTest::Resetting(trial)) = &view.record.test {
        trial.boot.as_ref().map(|boot| DesiredState::Test { boot: boot.clone(), id: trial.id(boot) })
    } else if !may_order(view) || matches!(sighting.lease.desired, Some(DesiredState::Test { .. })) {
        None
    } else {
        // The replica that gave the order may have read later than this one.
        let outlook = view.observed.impact.as_ref().filter(|outlook| outlook.at > sighting.desired_since)?;
        check_the_need(view, outlook).ok().map(|()| task(view, sighting))
    };
    order(sighting, task, view.now).map(FenceStep::EditLease)
}

/// Takes back the orders that no node's own decision would: each with its node.
pub fn stray_orders(memory: &SiteObservations, now: Duration) -> Vec<(String, LeaseEdit)> {
    let is_stray = |name: &str| {
        memory.state_problem.is_some()
            || !memory.config.nodes.contains_key(name)
            || memory.heartbeats.node(name).is_none()
    };
    let strays = memory.heartbeats.watchdogs.iter().filter(|(name, _)| is_stray(name));
    strays.filter_map(|(name, sighting)| Some((name.clone(), order(sighting, None, now)?))).collect()
}

fn order(sighting: &ObservedLease, task: Option<DesiredState>, now: Duration) -> Option<LeaseEdit> {
    let is_due = task != sighting.lease.desired && now >= sighting.desired_since + BETWEEN_ORDERS;
    is_due.then(|| LeaseEdit::Order { version: sighting.lease.resource_version.clone(), task })
}

fn may_order(view: &NodeView) -> bool {
    view.machine.watchdog
        && view.check_not_paused().is_ok()
        && !view.node.is_released()
        && check_the_role(view).is_ok()
}

/// Where only the operator's word is missing, the agent records what it would have done.
fn task(view: &NodeView, sighting: &ObservedLease) -> DesiredState {
    let is_allowed = sighting.lease.status.as_ref().is_some_and(|claim| check_the_word(view, claim).is_ok());
    if view.config.mode == FenceMode::Enforce && is_allowed { DesiredState::Arm } else { DesiredState::Watch }
}

/// Why it is not armed, or under `enforce` and with no pause would not be.
pub fn check<'a>(view: &NodeView<'a>) -> Result<&'a AgentStatus, WaitReason> {
    check_the_role(view)?;
    let claim = live_claim(view)?;
    if let Some(fault) = &claim.fault {
        return Err(WatchdogWaitReason::Fault(fault.clone()).into());
    }
    check_the_word(view, claim)?;
    if claim.rests {
        return Err(WatchdogWaitReason::Rests.into());
    }
    if let Some(cause) = view.observed.impact_problem.as_ref().filter(|_| claim.duty != AgentState::Armed) {
        return Err(WaitReason::HoldingsUnread(cause.clone()));
    }
    check_the_need(view, view.observed.impact.as_ref().ok_or(WatchdogWaitReason::NotArmedYet)?)?;
    let acts = view.config.mode == FenceMode::Enforce && view.check_not_paused().is_ok();
    if acts && claim.duty != AgentState::Armed {
        return Err(WatchdogWaitReason::NotArmedYet.into());
    }
    Ok(claim)
}

/// That of an agent which runs in the Node's boot. Of a silent node, the last one stands.
pub fn live_claim<'a>(view: &NodeView<'a>) -> Result<&'a AgentStatus, WatchdogWaitReason> {
    let is_heard =
        view.watchdog().is_some_and(|seen| view.heartbeats.quiet_since < seen.status_since + AGENT_IS_HEARD);
    match view.watchdog().and_then(|sighting| sighting.status_of_boot(view.node.boot_id())) {
        Some(claim) if is_heard => Ok(claim),
        Some(claim) if claim.duty.may_reset() && !view.record.watchdog_is_distrusted => {
            Err(WatchdogWaitReason::NotRenewed)
        }
        _ if view.node.metadata.labels.get(OPT_IN_LABEL) != Some("true") => {
            Err(WatchdogWaitReason::NotOptedIn { node: view.name.into() })
        }
        _ => Err(WatchdogWaitReason::NoAgent { namespace: view.site.heartbeats.watchdog_namespace.clone() }),
    }
}

/// No API server would be left to release a node that the cluster cannot do without.
fn check_the_role(view: &NodeView) -> Result<(), WaitReason> {
    let awake_since = view.site.heartbeats.in_contact_since;
    let is_up = |pulse: &NodeHeartbeats| view.now < pulse.quiet_since.max(awake_since) + SERVER_IS_DOWN;
    power_off_limits::check_the_quorum(view, view.node, &is_up)
}

fn check_the_need(view: &NodeView, outlook: &ReleaseImpact) -> Result<(), WaitReason> {
    if !outlook.has_something_to_free {
        return Err(WaitReason::NothingToFree);
    }
    power_off_limits::check_the_copies(&outlook.last_copies)?;
    view.check_the_loss(outlook.loss.as_ref().filter(|(_, loss)| !loss.comes_with_eviction))
}

fn check_the_word(view: &NodeView, claim: &AgentStatus) -> Result<(), WatchdogWaitReason> {
    check_trust(view, claim)?;
    if view.config.accept_reset_on_api_outage { Ok(()) } else { Err(WatchdogWaitReason::NotAccepted) }
}

/// Whether its promise can be believed.
pub fn check_trust(view: &NodeView, claim: &AgentStatus) -> Result<(), WatchdogWaitReason> {
    let is_tested = view.record.watchdog_tested == Some(PassedTest::of(&claim.device, view.node));
    // A word that was given for a plug says nothing of a watchdog that was added later.
    let is_vouched_for = view.machine.verified && view.machine.power.is_empty();
    if view.record.watchdog_is_distrusted {
        Err(WatchdogWaitReason::Distrusted { node: view.name.into() })
    } else if !is_tested && !is_vouched_for {
        Err(WatchdogWaitReason::Untested { node: view.name.into() })
    } else if claim.is_virtual && !view.machine.never_paused {
        Err(WatchdogWaitReason::Virtual)
    } else if claim.may_suspend && !view.machine.never_paused {
        Err(WatchdogWaitReason::MaySuspend)
    } else {
        Ok(())
    }
}

/// A promise counts only if it was renewed since the API server came back, however short its outage was.
///
/// A server is the exception, since its own death can stall the other servers while etcd elects a leader. For a server,
/// only an outage of more than `suspectAfter` counts. It is armed only where there are several, and those cannot all be
/// restored so quickly.
pub fn check_the_renewal(
    view: &NodeView,
    sighting: &ObservedLease,
    boot: &str,
) -> Result<(), WatchdogWaitReason> {
    let hearing = &view.site.heartbeats;
    let back_since = if power_off_limits::is_a_server(view.node) {
        hearing.in_contact_since
    } else {
        hearing.in_contact_since.max(hearing.last_outage)
    };
    if sighting.may_be_restored(boot, back_since) { Err(WatchdogWaitReason::MayBeRestored) } else { Ok(()) }
}
