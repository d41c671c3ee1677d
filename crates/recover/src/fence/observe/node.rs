//! What one replica has read about one node: its power devices over time, and its workloads.

use std::time::Duration;

use outlive_model::cluster::PodLoss;

use super::no_draw::NoDraw;
use super::node_view::FRESH;
use super::pod_work::PodWork;
use super::power_reading::PowerReading;
use super::survival::{IN_FLIGHT, SurvivalCheck};
use super::workloads::NodeWorkloads;
use crate::fence::config::device::Power;
use crate::heartbeat::LastHeartbeats;

/// Fewer failed readings in a row are lost requests, and say nothing about the device.
const FAILURES_OF_AN_OUTAGE: u32 = 3;
const BETWEEN_EMERGENCY_COMMANDS: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct WorkloadReading {
    pub began: Duration,
    pub ended: Duration,
    pub workloads: Result<NodeWorkloads, String>,
}

/// What a release would do, according to the last reading of the workloads. Reports and arming use this, but no
/// release rests on it.
#[derive(Debug, Clone)]
pub struct ReleaseImpact {
    pub at: Duration,
    pub has_something_to_free: bool,
    pub loss: Option<(String, PodLoss)>,
    pub last_copies: Vec<String>,
    pub needed_daemons: Vec<String>,
    pub second_writer_after: Option<Duration>,
    pub power_cut_ends_a_pod: bool,
    pub home_assistant: Option<String>,
}

/// The observations are valid for one wiring. A node whose wiring changes starts with new ones.
#[derive(Debug, Default)]
pub struct NodeObservations {
    power: Option<PowerReading>,
    /// The Node or a device may have changed since the power reading.
    power_is_outdated: bool,
    pub workloads: Option<WorkloadReading>,
    /// The last reading from before the taint. It still has the Pods that a release removes within a second.
    pub workloads_before_taint: Option<WorkloadReading>,
    pub pod_work: PodWork,
    /// The last time at which the machine may have got power. That is a device's first On, an On after an Off, or an
    /// On after an outage of a device that reports no uptime.
    pub came_on: Option<Duration>,
    /// When a device last read On after Off.
    pub relay_closed: Option<Duration>,
    pub no_draw: NoDraw,
    pub impact: Option<ReleaseImpact>,
    /// Why the fencer cannot keep `impact` up to date.
    pub impact_problem: Option<String>,
    /// While no API server answers, the devices are not switched on before this time. Each power reading resets it.
    pub next_emergency_power_on: Duration,
    /// The same limit for an overdue drill. No reading resets it.
    pub next_overdue_power_on: Duration,
    devices: Vec<DeviceHistory>,
}

#[derive(Debug, Default)]
struct DeviceHistory {
    identity: Option<String>,
    last_power: Option<Power>,
    /// How many readings in a row have failed.
    failures: u32,
    off_streak: Option<OffStreak>,
    /// Once the device has read Off, this finds out whether the machine kept running, whatever the device reads later.
    since_off: Option<SurvivalCheck>,
}

/// A run of readings in which one device has read Off, and never On.
#[derive(Debug)]
struct OffStreak {
    since: Duration,
    /// Since this time, no gap between two of the readings was long enough for the machine to boot.
    without_a_gap_since: Duration,
    /// There has been more than one reading since that time.
    is_repeated: bool,
    last_read: Duration,
    boot: String,
    /// The node's heartbeats from the time when none from before the Off could still be on its way.
    heartbeats: Option<LastHeartbeats>,
    heartbeats_go_on: bool,
}

impl NodeObservations {
    pub fn see_power(&mut self, reading: PowerReading) {
        self.devices.resize_with(reading.devices.len(), DeviceHistory::default);
        for (device, result) in self.devices.iter_mut().zip(&reading.devices) {
            SurvivalCheck::follow(&mut device.since_off, &reading);
            let Ok(measured) = result else {
                device.failures += 1;
                continue;
            };
            // What a different device said at this address is no evidence about this one.
            if device.identity != measured.identity {
                *device = DeviceHistory { identity: measured.identity.clone(), ..DeviceHistory::default() };
                self.no_draw = NoDraw::default();
            }
            let may_have_lost_mains = device.failures >= FAILURES_OF_AN_OUTAGE && measured.uptime.is_none();
            match measured.power {
                Power::On => {
                    if device.last_power != Some(Power::On) || may_have_lost_mains {
                        self.came_on = Some(reading.ended);
                    }
                    if device.last_power == Some(Power::Off) {
                        self.relay_closed = Some(reading.ended);
                    }
                    device.off_streak = None;
                }
                Power::Off if measured.doubt.is_some() => device.off_streak = None,
                Power::Off => {
                    OffStreak::extend(&mut device.off_streak, &reading);
                    device.since_off.get_or_insert_with(|| SurvivalCheck::begin(&reading));
                }
            }
            device.last_power = Some(measured.power);
            device.failures = 0;
        }
        self.no_draw.see(&reading);
        self.power = Some(reading);
        self.power_is_outdated = false;
        self.next_emergency_power_on = Duration::ZERO;
    }

    /// Records that the devices were told to switch on without a write. `is_taken` is false if one of them refused.
    pub fn see_emergency_power_on(&mut self, is_taken: bool, now: Duration) {
        self.next_overdue_power_on = now + BETWEEN_EMERGENCY_COMMANDS;
        self.next_emergency_power_on = if is_taken { Duration::MAX } else { self.next_overdue_power_on };
    }

    /// Whether a reading has just failed, and may only have been lost.
    pub fn may_have_lost_a_reading(&self) -> bool {
        self.devices.iter().any(|device| (1..FAILURES_OF_AN_OUTAGE).contains(&device.failures))
    }

    /// Whether every device has read Off in this reading and in an earlier one, with no time for a boot between them.
    pub fn has_read_off_twice(&self, reading: &PowerReading, at_least_apart: Duration) -> bool {
        self.devices.iter().all(|device| {
            let streak = device.off_streak.as_ref();
            streak.is_some_and(|streak| {
                streak.is_repeated && reading.ended >= streak.without_a_gap_since + at_least_apart
            })
        })
    }

    /// Whether a device has said that the machine is down, and more readings must show whether that was true.
    pub fn has_an_open_doubt(&self) -> bool {
        let doubts = self.devices.iter().map(|device| &device.since_off).chain([&self.no_draw.survival]);
        doubts.flatten().any(SurvivalCheck::is_open)
    }

    /// The position of a device that has read Off in a boot which is still running.
    pub fn read_off_in_this_boot(&self) -> Option<usize> {
        self.devices.iter().position(|device| device.since_off.as_ref().is_some_and(SurvivalCheck::is_shown))
    }

    pub fn see_workloads(&mut self, workload_reading: WorkloadReading) {
        if let Ok(workloads) = &workload_reading.workloads {
            self.update_impact(workloads, workload_reading.began);
            if !workloads.of_a_released_node {
                self.workloads_before_taint = Some(workload_reading.clone());
            }
        }
        self.workloads = Some(workload_reading);
    }

    pub fn update_impact(&mut self, workloads: &NodeWorkloads, at: Duration) {
        self.impact_problem = None;
        self.impact = Some(ReleaseImpact {
            at,
            has_something_to_free: !workloads.waiting.is_empty(),
            loss: workloads.worst_loss().cloned(),
            last_copies: workloads.last_copies.clone(),
            needed_daemons: workloads.needed_daemons.clone(),
            second_writer_after: workloads.second_writer_after,
            power_cut_ends_a_pod: !workloads.ended_by_a_power_cut.is_empty(),
            home_assistant: workloads.home_assistant.clone(),
        });
    }

    /// Since when every device has read Off, and never On.
    pub fn off_since(&self) -> Option<Duration> {
        let mut latest = None;
        for device in &self.devices {
            latest = latest.max(Some(device.off_streak.as_ref()?.since));
        }
        latest
    }

    pub fn invalidate_power_reading(&mut self) {
        self.power_is_outdated = true;
    }

    /// This reading may be out of date, so the fencer must not act on it.
    pub fn last_power_reading(&self) -> Option<&PowerReading> {
        self.power.as_ref()
    }

    pub fn valid_power_reading(&self) -> Option<&PowerReading> {
        if self.power_is_outdated { None } else { self.power.as_ref() }
    }

    /// The position of a device that reads Off while the node's heartbeats go on.
    pub fn off_while_heartbeats_go_on(&self) -> Option<usize> {
        self.devices
            .iter()
            .position(|device| device.off_streak.as_ref().is_some_and(|streak| streak.heartbeats_go_on))
    }
}

impl OffStreak {
    fn extend(streak: &mut Option<OffStreak>, reading: &PowerReading) {
        // A new boot starts a new streak, because the machine must have been on between two readings.
        let Some(streak) = streak.as_mut().filter(|streak| streak.boot == reading.node.boot_id()) else {
            let boot = reading.node.boot_id().into();
            *streak = Some(OffStreak {
                since: reading.ended,
                without_a_gap_since: reading.ended,
                is_repeated: false,
                last_read: reading.ended,
                boot,
                heartbeats: None,
                heartbeats_go_on: false,
            });
            return;
        };
        streak.is_repeated = reading.asked < streak.last_read + FRESH;
        if !streak.is_repeated {
            streak.without_a_gap_since = reading.ended;
        }
        streak.last_read = reading.ended;
        if let Some(heartbeats) = &mut streak.heartbeats {
            if let Some(lease) = &reading.lease {
                streak.heartbeats_go_on |= heartbeats.see_lease(lease);
            }
        } else if reading.began >= streak.since + IN_FLIGHT {
            streak.heartbeats = Some(LastHeartbeats::of(&reading.node, reading.lease.as_ref()));
        }
    }
}
