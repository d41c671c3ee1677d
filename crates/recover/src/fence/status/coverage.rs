//! Predicts what would happen to a node if it lost power now, or hung, and when it would be released.
//!
//! The prediction follows `decide/proof.rs`, and serves reports and forecasts. No release rests on it.

use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::fence::config::device::{Power, PowerDevice};
use crate::fence::decide;
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::observe::no_draw::NO_DRAW_FOR;
use crate::fence::observe::node_view::{FRESH, LATE_HEARTBEAT, NodeView};
use crate::fence::observe::power_reading::PowerReading;

pub const RELAY_STAYS_ON: &str =
    "no meter shows what it draws, so its relay would still read On if the machine died";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ExpectedRecovery {
    pub by: Evidence,
    /// The time from the last heartbeat until the fencer has its proof.
    pub seconds: u64,
}

/// Each comment is the code's entry in `docs/fence-codes.md`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Evidence {
    /// The devices read Off by themselves, as a BMC does. The fencer releases the node at `suspectAfter`.
    ReadsOff,
    /// The plug measures no power. The fencer switches it off at `suspectAfter`, and then releases the node.
    /// Through Home Assistant that takes up to 71 s, because its sensor may be late.
    NoDraw,
    /// Nothing shows that the machine is down. The fencer switches it off at `forceAfter`, and releases the node
    /// once every other node has sent one more heartbeat.
    SwitchOff,
    /// The node's armed watchdog resets the machine. The fencer releases the node once that must have happened.
    Watchdog,
}

/// Why a node that loses power would not be released.
pub(super) enum CoverageGap {
    NoProof(WaitReason),
    /// The relay would stay On, and this reason keeps the fencer from switching it off.
    RelayStaysOn(WaitReason),
}

pub(super) struct Coverage {
    pub after_power_loss: Result<ExpectedRecovery, CoverageGap>,
    pub after_hang: Option<ExpectedRecovery>,
    /// Why the machine would not be switched off if it hung.
    pub no_power_off: Option<WaitReason>,
    /// Why the watchdog is not armed, if the node has one.
    pub not_armed: Option<WaitReason>,
}

impl Coverage {
    pub fn of(view: &NodeView) -> Coverage {
        let (after_power_loss, after_hang) = match trusted_reading(view) {
            Ok(reading) => (by_devices(view, reading), by_switching_off(view)),
            Err(reason) => (Err(CoverageGap::NoProof(reason.clone())), Err(reason)),
        };
        let mut coverage = Coverage {
            after_power_loss,
            after_hang: after_hang.as_ref().ok().copied(),
            no_power_off: after_hang.err(),
            not_armed: None,
        };
        if view.machine.watchdog {
            coverage.add_watchdog(view);
        }
        // Without a quorum, no API server would be left to store the release, whatever the proof.
        if let Err(reason) =
            decide::check_quorum(view, view.node, &|heartbeats| view.is_not_silent(heartbeats))
        {
            coverage.after_power_loss = Err(CoverageGap::NoProof(reason));
        }
        if let Err(reason) = view.check_node_is_not_paused() {
            coverage.after_power_loss = Err(CoverageGap::NoProof(reason));
        }
        coverage
    }

    fn add_watchdog(&mut self, view: &NodeView) {
        match decide::check_armed(view) {
            Ok(status) => {
                let seconds = view.config.suspect_after.as_secs().max(status.wait_seconds.into());
                let reset = ExpectedRecovery { by: Evidence::Watchdog, seconds };
                let first_proof = |other: Option<ExpectedRecovery>| {
                    other.filter(|other| other.seconds <= seconds).unwrap_or(reset)
                };
                self.after_power_loss = Ok(first_proof(self.after_power_loss.as_ref().ok().copied()));
                self.after_hang = Some(first_proof(self.after_hang));
            }
            Err(reason) => {
                // A node with nothing to free is armed as soon as it has something, so its devices need not cover it.
                let explains_the_gap = view.machine.power.is_empty() || reason == WaitReason::NothingToFree;
                if explains_the_gap && self.after_power_loss.is_err() {
                    self.after_power_loss = Err(CoverageGap::NoProof(reason.clone()));
                }
                self.not_armed = Some(reason);
            }
        }
    }
}

/// The last reading, if one like it would be good enough to act on.
fn trusted_reading<'a>(view: &NodeView<'a>) -> Result<&'a PowerReading, WaitReason> {
    let reading = view.observed.last_power_reading().ok_or(WaitReason::NotReadYet)?;
    view.check_readings(reading)?;
    view.check_trust()?;
    if !is_being_fenced(view) {
        decide::check_off_would_be_proof(view, reading)?;
        if reading.all_read(Power::Off) {
            decide::check_off_is_own(view)?;
        }
    }
    if reading.ended >= reading.began + FRESH {
        return Err(WaitReason::SlowReading);
    }
    Ok(reading)
}

/// Predicts the release of a machine that loses power while its devices keep theirs, as when its supply dies.
fn by_devices(view: &NodeView, reading: &PowerReading) -> Result<ExpectedRecovery, CoverageGap> {
    let devices = &view.machine.power;
    let is_being_fenced = is_being_fenced(view);
    let off_is_ambiguous =
        !view.machine.never_paused && devices.iter().any(PowerDevice::may_call_a_paused_machine_off);
    if off_is_ambiguous && !is_being_fenced {
        return Err(CoverageGap::NoProof(WaitReason::MayBePaused));
    }
    let suspect_after = view.config.suspect_after.as_secs();
    if devices.iter().all(PowerDevice::reads_the_machine_itself)
        || (reading.all_read(Power::Off) && !is_being_fenced)
    {
        return Ok(ExpectedRecovery { by: Evidence::ReadsOff, seconds: suspect_after });
    }
    let meter_still_works = reading.watts().is_some() || !reading.any_reads(Power::On);
    if view.is_metered() && meter_still_works {
        // A cached sensor may be late with its zero, and the zero must then last for as long again. The readings
        // around the command take a few seconds more.
        let delay = reading.longest_delay();
        let seconds = if delay.is_zero() { 0 } else { (2 * delay + NO_DRAW_FOR + FRESH).as_secs() };
        return Ok(ExpectedRecovery { by: Evidence::NoDraw, seconds: seconds.max(suspect_after) });
    }
    if is_being_fenced {
        return Ok(release_after_switch_off(view));
    }
    // A limit that lasts is reported first, because it would apply whatever Pods the node gets.
    decide::check_other_nodes(view, view.node, &|heartbeats| view.is_not_silent(heartbeats))
        .map_err(CoverageGap::RelayStaysOn)?;
    // A meter counts only after a heartbeat from its node, so until then nobody knows which time applies.
    let awaits_first_heartbeat = view.heartbeats.last_watched.is_none() && !view.is_silent();
    if decide::meter_has_news(view, reading) || awaits_first_heartbeat {
        return Err(CoverageGap::NoProof(WaitReason::NotReadYet));
    }
    if has_nothing_to_free(view) {
        return Err(CoverageGap::NoProof(WaitReason::NothingToFree));
    }
    decide::check_power_loss_would_be_proven(view).map_err(CoverageGap::NoProof)?;
    by_switching_off(view).map_err(CoverageGap::RelayStaysOn)
}

/// Predicts the release of a machine that reads On, and shows no sign of being down.
fn by_switching_off(view: &NodeView) -> Result<ExpectedRecovery, WaitReason> {
    decide::check_node(view, view.node)?;
    if let Some(cause) = &view.observed.impact_problem {
        return Err(WaitReason::WorkloadsUnreadable(cause.clone()));
    }
    if has_nothing_to_free(view) {
        return Err(WaitReason::NothingToFree);
    }
    if let Some(impact) = &view.observed.impact {
        decide::check_storage(&impact.last_copies, &impact.needed_daemons)?;
    }
    Ok(release_after_switch_off(view))
}

fn release_after_switch_off(view: &NodeView) -> ExpectedRecovery {
    // After the switch-off, the release waits for a cached sensor, and for the next heartbeat of each other node.
    let delay = view.observed.last_power_reading().map(PowerReading::longest_delay).unwrap_or_default();
    ExpectedRecovery {
        by: Evidence::SwitchOff,
        seconds: (decide::expected_wait(view) + delay + LATE_HEARTBEAT).as_secs(),
    }
}

fn is_being_fenced(view: &NodeView) -> bool {
    view.record.power_cycle.is_some() || view.node.is_released()
}

fn has_nothing_to_free(view: &NodeView) -> bool {
    view.observed.impact_problem.is_none()
        && view.observed.impact.as_ref().is_some_and(|impact| !impact.has_something_to_free)
}
