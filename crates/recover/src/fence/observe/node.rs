//! What one replica has read of one machine.

use std::time::Duration;

use outlive_model::cluster::PodLoss;

use super::no_draw::NoDraw;
use super::pod_work::PodWork;
pub use super::power_reading::PowerReading;
use super::survival::{IN_FLIGHT, SurvivalCheck};
use super::workloads::NodeWorkloads;
use crate::fence::config::device::Power;
use crate::heartbeat::LastHeartbeats;

/// Fewer failed readings in a row are lost requests, and say nothing of the device.
const FAILURES_OF_AN_OUTAGE: u32 = 3;
/// Two readings that are closer than this may be one glitch.
const BETWEEN_TWO_READINGS: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct WorkloadReading {
    pub began: Duration,
    pub ended: Duration,
    pub workloads: Result<NodeWorkloads, String>,
}

/// What the last survey says of a release that may come. It is for reports and for arming; no release rests on it.
#[derive(Debug, Clone)]
pub struct ReleaseImpact {
    pub at: Duration,
    pub has_something_to_free: bool,
    pub loss: Option<(String, PodLoss)>,
    pub last_copies: Vec<String>,
    pub second_writer_after: Option<Duration>,
    pub power_cut_ends_a_pod: bool,
}

/// It belongs to one wiring.
#[derive(Debug, Default)]
pub struct NodeObservations {
    power: Option<PowerReading>,
    /// The Node has changed since the look, or may have.
    is_void: bool,
    pub workloads: Option<WorkloadReading>,
    /// The last one from before the taint. It has the Pods that a release removes within a second.
    pub workloads_before_taint: Option<WorkloadReading>,
    pub pod_work: PodWork,
    /// When a device last read On for the first time, after Off, or after an outage of which it cannot say whether it
    /// lost mains power.
    pub came_on: Option<Duration>,
    /// When a device last read On after Off.
    pub relay_closed: Option<Duration>,
    pub no_draw: NoDraw,
    pub impact: Option<ReleaseImpact>,
    /// Why the outlook is not kept current.
    pub impact_problem: Option<String>,
    /// While no API server answers, the devices are not switched on before this. Each look starts it anew.
    pub next_emergency_power_on: Duration,
    devices: Vec<DeviceHistory>,
}

#[derive(Debug, Default)]
struct DeviceHistory {
    identity: Option<String>,
    last_power: Option<Power>,
    /// How many readings in a row have failed.
    failures: u32,
    off_streak: Option<OffStreak>,
    /// The device read Off, whatever it read later, and the machine may have run on.
    since_off: Option<SurvivalCheck>,
}

/// One device has read Off, and never On, since then.
#[derive(Debug)]
struct OffStreak {
    since: Duration,
    boot: String,
    /// As they were once nothing could be in flight any more.
    signs: Option<LastHeartbeats>,
    heartbeats_go_on: bool,
}

impl NodeObservations {
    pub fn see_power(&mut self, look: PowerReading) {
        self.devices.resize_with(look.devices.len(), DeviceHistory::default);
        for (device, reading) in self.devices.iter_mut().zip(&look.devices) {
            SurvivalCheck::follow(&mut device.since_off, &look);
            let Ok(measured) = reading else {
                device.failures += 1;
                continue;
            };
            // What another device said at this address is no evidence about this one.
            if device.identity != measured.identity {
                *device = DeviceHistory { identity: measured.identity.clone(), ..DeviceHistory::default() };
                self.no_draw = NoDraw::default();
            }
            let may_have_lost_mains = device.failures >= FAILURES_OF_AN_OUTAGE && measured.uptime.is_none();
            match measured.power {
                Power::On => {
                    if device.last_power != Some(Power::On) || may_have_lost_mains {
                        self.came_on = Some(look.ended);
                    }
                    if device.last_power == Some(Power::Off) {
                        self.relay_closed = Some(look.ended);
                    }
                    device.off_streak = None;
                }
                Power::Off => {
                    OffStreak::extend(&mut device.off_streak, &look);
                    device.since_off.get_or_insert_with(|| SurvivalCheck::begin(&look));
                }
            }
            device.last_power = Some(measured.power);
            device.failures = 0;
        }
        self.no_draw.see(&look);
        self.power = Some(look);
        self.is_void = false;
        self.next_emergency_power_on = Duration::ZERO;
    }

    /// Whether a reading has just failed, and may only have been lost.
    pub fn may_have_lost_a_reading(&self) -> bool {
        self.devices.iter().any(|device| (1..FAILURES_OF_AN_OUTAGE).contains(&device.failures))
    }

    /// Whether every device has read Off in this look, and in an earlier one.
    pub fn confirms_off(&self, look: &PowerReading) -> bool {
        self.off_since().is_some_and(|since| look.ended >= since + BETWEEN_TWO_READINGS)
    }

    /// Whether a device has said that the machine is down, and more looks must show whether that was true.
    pub fn has_an_open_doubt(&self) -> bool {
        let doubts = self.devices.iter().map(|device| &device.since_off).chain([&self.no_draw.survival]);
        doubts.flatten().any(SurvivalCheck::is_open)
    }

    /// An entry that has read Off in a boot which is still running.
    pub fn read_off_in_this_boot(&self) -> Option<usize> {
        self.devices.iter().position(|device| device.since_off.as_ref().is_some_and(SurvivalCheck::is_shown))
    }

    pub fn see_workloads(&mut self, survey: WorkloadReading) {
        if let Ok(holdings) = &survey.workloads {
            self.update_impact(holdings, survey.began);
            if !holdings.of_a_released_node {
                self.workloads_before_taint = Some(survey.clone());
            }
        }
        self.workloads = Some(survey);
    }

    pub fn update_impact(&mut self, holdings: &NodeWorkloads, at: Duration) {
        self.impact_problem = None;
        self.impact = Some(ReleaseImpact {
            at,
            has_something_to_free: !holdings.waiting.is_empty(),
            loss: holdings.worst_loss().cloned(),
            last_copies: holdings.last_copies.clone(),
            second_writer_after: holdings.second_writer_after,
            power_cut_ends_a_pod: !holdings.ended_by_a_power_cut.is_empty(),
        });
    }

    /// Since when every device has read Off, and never On.
    pub fn off_since(&self) -> Option<Duration> {
        self.devices
            .iter()
            .map(|device| Some(device.off_streak.as_ref()?.since))
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
    }

    pub fn invalidate_power_reading(&mut self) {
        self.is_void = true;
    }

    /// Nothing may be done on it.
    pub fn last_power_reading(&self) -> Option<&PowerReading> {
        self.power.as_ref()
    }

    pub fn valid_power_reading(&self) -> Option<&PowerReading> {
        if self.is_void { None } else { self.power.as_ref() }
    }

    /// The entry that reads Off while the node's heartbeats go on.
    pub fn off_while_heartbeats_go_on(&self) -> Option<usize> {
        self.devices
            .iter()
            .position(|device| device.off_streak.as_ref().is_some_and(|run| run.heartbeats_go_on))
    }
}

impl OffStreak {
    fn extend(run: &mut Option<OffStreak>, look: &PowerReading) {
        // In a new boot the machine has been on in between, unseen.
        let Some(run) = run.as_mut().filter(|run| run.boot == look.node.boot_id()) else {
            let boot = look.node.boot_id().into();
            *run = Some(OffStreak { since: look.ended, boot, signs: None, heartbeats_go_on: false });
            return;
        };
        match (&mut run.signs, &look.lease) {
            (Some(signs), Some(lease)) => run.heartbeats_go_on |= signs.see_lease(lease),
            (None, lease) if look.began >= run.since + IN_FLIGHT => {
                run.signs = Some(LastHeartbeats::of(&look.node, lease.as_ref()));
            }
            _ => {}
        }
    }
}
