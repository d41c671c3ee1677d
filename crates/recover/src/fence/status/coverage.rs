//! What would really happen to a node if it lost power now, or hung, and when it would be released.
//!
//! This foretells what `outage` would decide, for reports and forecasts. No release rests on it.

use serde::{Deserialize, Serialize};

use crate::fence::config::OnLoss;
use crate::fence::config::device::{Power, PowerDevice};
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::decide::{arming, power_off_limits};
use crate::fence::observe::meter;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::{FRESH, LATE_HEARTBEAT, NodeView};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ExpectedRecovery {
    pub by: Evidence,
    /// From the last heartbeat until the fencer has its proof.
    pub seconds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// The devices read Off by themselves.
    ReadsOff,
    /// The plug measures no draw, so it is switched off at once.
    NoDraw,
    /// The machine is switched off after `forceAfter`.
    SwitchOff,
    Watchdog,
}

/// Why a node that loses power would not be released.
#[derive(Debug, Clone)]
pub enum CoverageGap {
    Hold(WaitReason),
    /// Its relay would stay On, and this keeps the fencer from switching it off.
    RelayStaysOn(WaitReason),
}

pub struct Coverage {
    pub after_power_loss: Result<ExpectedRecovery, CoverageGap>,
    pub after_hang: Option<ExpectedRecovery>,
    /// Why it would not be switched off if it hung.
    pub no_force: Option<WaitReason>,
    /// Why its watchdog is not armed, where it has one.
    pub not_armed: Option<WaitReason>,
}

impl Coverage {
    pub fn of(view: &NodeView) -> Coverage {
        let switch_off = check_the_devices(view).and_then(|()| by_a_switch_off(view));
        let mut coverage = Coverage {
            after_power_loss: by_the_devices(view),
            after_hang: switch_off.as_ref().ok().copied(),
            no_force: switch_off.err(),
            not_armed: None,
        };
        if view.machine.watchdog {
            coverage.add_the_watchdog(view);
        }
        // No API server would be left to take the release, whatever the proof.
        if let Err(hold) =
            power_off_limits::check_the_quorum(view, view.node, &|pulse| view.is_not_silent(pulse))
        {
            coverage.after_power_loss = Err(CoverageGap::Hold(hold));
        }
        coverage
    }

    /// The first proof counts.
    fn add_the_watchdog(&mut self, view: &NodeView) {
        match arming::check(view) {
            Ok(claim) => {
                let seconds = view.config.suspect_after.as_secs().max(claim.wait.into());
                let reset = ExpectedRecovery { by: Evidence::Watchdog, seconds };
                let first = |other: Option<ExpectedRecovery>| {
                    other.filter(|other| other.seconds <= seconds).unwrap_or(reset)
                };
                self.after_power_loss = Ok(first(self.after_power_loss.as_ref().ok().copied()));
                self.after_hang = Some(first(self.after_hang));
            }
            Err(hold) => {
                // A node that holds nothing is armed as soon as it does, so its devices need not cover it.
                let is_the_reason = view.machine.power.is_empty() || hold == WaitReason::NothingToFree;
                if is_the_reason && self.after_power_loss.is_err() {
                    self.after_power_loss = Err(CoverageGap::Hold(hold.clone()));
                }
                self.not_armed = Some(hold);
            }
        }
    }
}

fn check_the_devices(view: &NodeView) -> Result<(), WaitReason> {
    let look = view.observed.last_power_reading().ok_or(WaitReason::NotReadYet)?;
    view.check_readings(look)?;
    view.check_trust()?;
    if look.ended >= look.began + FRESH {
        return Err(WaitReason::SlowReading);
    }
    Ok(())
}

/// For a machine that loses power behind its devices, as when its supply dies.
fn by_the_devices(view: &NodeView) -> Result<ExpectedRecovery, CoverageGap> {
    check_the_devices(view).map_err(CoverageGap::Hold)?;
    let devices = &view.machine.power;
    let is_switched = view.record.power_cycle.is_some() || view.node.is_released();
    if !is_switched
        && !view.machine.never_paused
        && devices.iter().any(PowerDevice::may_call_a_paused_machine_off)
    {
        return Err(CoverageGap::Hold(WaitReason::MayBePaused));
    }
    let at_once = |by| Ok(ExpectedRecovery { by, seconds: view.config.suspect_after.as_secs() });
    let is_off = view.observed.last_power_reading().is_some_and(|look| look.all_read(Power::Off));
    if devices.iter().all(PowerDevice::reads_the_machine_itself) || (is_off && !is_switched) {
        return at_once(Evidence::ReadsOff);
    }
    let measures = |look: &PowerReading| look.watts().is_some() || !look.any_reads(Power::On);
    if view.is_metered() && view.observed.last_power_reading().is_some_and(measures) {
        return at_once(Evidence::NoDraw);
    }
    if is_switched {
        return Ok(switch_off(view));
    }
    // A lasting limit comes first, since it would hold whatever the node is given to run.
    power_off_limits::check_the_others(view, view.node, &|pulse| view.is_not_silent(pulse))
        .map_err(CoverageGap::RelayStaysOn)?;
    // A meter counts only once its node has been heard, so until then nobody knows which time holds.
    let is_learning =
        view.observed.last_power_reading().is_some_and(|look| meter::learn(view, look).is_some());
    if is_learning || (view.heartbeats.last_watched.is_none() && !view.is_silent()) {
        return Err(CoverageGap::Hold(WaitReason::NotReadYet));
    }
    if holds_nothing(view) {
        return Err(CoverageGap::Hold(WaitReason::NothingToFree));
    }
    by_a_switch_off(view).map_err(CoverageGap::RelayStaysOn)
}

/// For a machine that reads On, and shows no sign of being down.
fn by_a_switch_off(view: &NodeView) -> Result<ExpectedRecovery, WaitReason> {
    power_off_limits::check_the_node(view, view.node)?;
    if let Some(cause) = &view.observed.impact_problem {
        return Err(WaitReason::HoldingsUnread(cause.clone()));
    }
    if holds_nothing(view) {
        return Err(WaitReason::NothingToFree);
    }
    if let Some(outlook) = &view.observed.impact {
        power_off_limits::check_the_copies(&outlook.last_copies)?;
    }
    Ok(switch_off(view))
}

fn switch_off(view: &NodeView) -> ExpectedRecovery {
    let second_writer_after = view.observed.impact.as_ref().and_then(|outlook| outlook.second_writer_after);
    let mut wait = power_off_limits::wait(view, second_writer_after);
    if power_off_limits::is_a_server(view.node) {
        wait = wait.max(power_off_limits::AFTER_A_SERVER_FELL_SILENT);
    }
    let would_end_a_pod = view.observed.impact.as_ref().is_some_and(|outlook| outlook.power_cut_ends_a_pod);
    if would_end_a_pod && view.config.on_loss == OnLoss::Wait {
        wait = wait.max(power_off_limits::FULL_WAIT);
    }
    // The release then waits for the next heartbeat of each other node.
    ExpectedRecovery { by: Evidence::SwitchOff, seconds: (wait + LATE_HEARTBEAT).as_secs() }
}

fn holds_nothing(view: &NodeView) -> bool {
    let dossier = view.observed;
    dossier.impact_problem.is_none()
        && dossier.impact.as_ref().is_some_and(|outlook| !outlook.has_something_to_free)
}
