//! When a node's watchdog is armed, and what the fencer tells its agent. An armed node can be reset though it is
//! healthy, so it is armed only while that could lead to a release.

use std::time::Duration;

use super::power_off_limits;
use super::step::{LeaseEdit, Step};
use super::wait_reason::Hold;
use super::watchdog_wait_reason::WatchdogHold;
use crate::fence::config::Mode;
use crate::fence::observe::heartbeats::Pulse;
use crate::fence::observe::node::Outlook;
use crate::fence::observe::node_view::View;
use crate::fence::observe::site::Memory;
use crate::fence::state::{Test, Tested};
use crate::watchdog::lease::{Claim, Duty, OPT_IN, Task};
use crate::watchdog::observed_lease::Sighting;

/// An idle agent renews every 10 s.
const AGENT_IS_HEARD: Duration = Duration::from_secs(25);
/// Each order makes the agent's next renewal conflict. Replicas that disagree must not starve it.
const BETWEEN_ORDERS: Duration = Duration::from_secs(5);
/// A server that is silent for this long counts as down, so the servers that the quorum then needs are disarmed.
const SERVER_IS_DOWN: Duration = Duration::from_secs(45);

/// The order to give, if it differs from the one that stands.
pub fn next(view: &View) -> Option<Step> {
    let sighting = view.watchdog()?;
    let task = if let Some(Test::Resetting(trial)) = &view.record.test {
        trial.boot.as_ref().map(|boot| Task::Test { boot: boot.clone(), id: trial.id(boot) })
    } else if !may_order(view) || matches!(sighting.lease.order, Some(Task::Test { .. })) {
        None
    } else {
        // The replica that gave the order may have read later than this one.
        let outlook = view.dossier.outlook.as_ref().filter(|outlook| outlook.at > sighting.order_since)?;
        check_the_need(view, outlook).ok().map(|()| task(view, sighting))
    };
    order(sighting, task, view.now).map(Step::EditLease)
}

/// Takes back the orders that no node's own decision would: each with its node.
pub fn stray_orders(memory: &Memory, now: Duration) -> Vec<(String, LeaseEdit)> {
    let is_stray = |name: &str| {
        memory.state_problem.is_some()
            || !memory.config.nodes.contains_key(name)
            || memory.hearing.node(name).is_none()
    };
    let strays = memory.hearing.watchdogs.iter().filter(|(name, _)| is_stray(name));
    strays.filter_map(|(name, sighting)| Some((name.clone(), order(sighting, None, now)?))).collect()
}

fn order(sighting: &Sighting, task: Option<Task>, now: Duration) -> Option<LeaseEdit> {
    let is_due = task != sighting.lease.order && now >= sighting.order_since + BETWEEN_ORDERS;
    is_due.then(|| LeaseEdit::Order { version: sighting.lease.version.clone(), task })
}

fn may_order(view: &View) -> bool {
    view.machine.watchdog
        && view.check_not_paused().is_ok()
        && !view.node.is_released()
        && check_the_role(view).is_ok()
}

/// Where only the operator's word is missing, the agent records what it would have done.
fn task(view: &View, sighting: &Sighting) -> Task {
    let is_allowed = sighting.lease.claim.as_ref().is_some_and(|claim| check_the_word(view, claim).is_ok());
    if view.config.mode == Mode::Enforce && is_allowed { Task::Arm } else { Task::Watch }
}

/// Why it is not armed, or under `enforce` and with no pause would not be.
pub fn check<'a>(view: &View<'a>) -> Result<&'a Claim, Hold> {
    check_the_role(view)?;
    let claim = live_claim(view)?;
    if let Some(fault) = &claim.fault {
        return Err(WatchdogHold::Fault(fault.clone()).into());
    }
    check_the_word(view, claim)?;
    if claim.rests {
        return Err(WatchdogHold::Rests.into());
    }
    if let Some(cause) = view.dossier.outlook_problem.as_ref().filter(|_| claim.duty != Duty::Armed) {
        return Err(Hold::HoldingsUnread(cause.clone()));
    }
    check_the_need(view, view.dossier.outlook.as_ref().ok_or(WatchdogHold::NotArmedYet)?)?;
    let acts = view.config.mode == Mode::Enforce && view.check_not_paused().is_ok();
    if acts && claim.duty != Duty::Armed {
        return Err(WatchdogHold::NotArmedYet.into());
    }
    Ok(claim)
}

/// That of an agent which runs in the Node's boot. Of a silent node, the last one stands.
pub fn live_claim<'a>(view: &View<'a>) -> Result<&'a Claim, WatchdogHold> {
    let is_heard =
        view.watchdog().is_some_and(|seen| view.pulse.quiet_since < seen.claim_since + AGENT_IS_HEARD);
    match view.watchdog().and_then(|sighting| sighting.claim_of(view.node.boot())) {
        Some(claim) if is_heard => Ok(claim),
        Some(claim) if claim.duty.may_reset() && !view.record.watchdog_is_distrusted => {
            Err(WatchdogHold::NotRenewed)
        }
        _ if view.node.metadata.labels.get(OPT_IN) != Some("true") => {
            Err(WatchdogHold::NotOptedIn { node: view.name.into() })
        }
        _ => Err(WatchdogHold::NoAgent { namespace: view.memory.hearing.watchdog_namespace.clone() }),
    }
}

/// No API server would be left to release a node that the cluster cannot do without.
fn check_the_role(view: &View) -> Result<(), Hold> {
    let awake_since = view.memory.hearing.awake_since;
    let is_up = |pulse: &Pulse| view.now < pulse.quiet_since.max(awake_since) + SERVER_IS_DOWN;
    power_off_limits::check_the_quorum(view, view.node, &is_up)
}

fn check_the_need(view: &View, outlook: &Outlook) -> Result<(), Hold> {
    if !outlook.has_something_to_free {
        return Err(Hold::NothingToFree);
    }
    power_off_limits::check_the_copies(&outlook.last_copies)?;
    view.check_the_loss(outlook.loss.as_ref().filter(|(_, loss)| !loss.comes_with_eviction))
}

fn check_the_word(view: &View, claim: &Claim) -> Result<(), WatchdogHold> {
    check_trust(view, claim)?;
    if view.config.accept_reset_on_api_outage { Ok(()) } else { Err(WatchdogHold::NotAccepted) }
}

/// Whether its promise can be believed.
pub fn check_trust(view: &View, claim: &Claim) -> Result<(), WatchdogHold> {
    let is_tested = view.record.watchdog_tested == Some(Tested::of(&claim.device, view.node));
    // A word that was given for a plug says nothing of a watchdog that was added later.
    let is_vouched_for = view.machine.verified && view.machine.power.is_empty();
    if view.record.watchdog_is_distrusted {
        Err(WatchdogHold::Distrusted { node: view.name.into() })
    } else if !is_tested && !is_vouched_for {
        Err(WatchdogHold::Untested { node: view.name.into() })
    } else if claim.is_virtual && !view.machine.never_paused {
        Err(WatchdogHold::Virtual)
    } else if claim.may_suspend && !view.machine.never_paused {
        Err(WatchdogHold::MaySuspend)
    } else {
        Ok(())
    }
}

/// A promise counts only if it was renewed since the API server came back, however short its outage was.
///
/// A server is the exception, since its own death can stall the other servers while etcd elects a leader. For a server,
/// only an outage of more than `suspectAfter` counts. It is armed only where there are several, and those cannot all be
/// restored so quickly.
pub fn check_the_renewal(view: &View, sighting: &Sighting, boot: &str) -> Result<(), WatchdogHold> {
    let hearing = &view.memory.hearing;
    let back_since = if power_off_limits::is_a_server(view.node) {
        hearing.awake_since
    } else {
        hearing.awake_since.max(hearing.last_outage)
    };
    if sighting.may_be_restored(boot, back_since) { Err(WatchdogHold::MayBeRestored) } else { Ok(()) }
}
