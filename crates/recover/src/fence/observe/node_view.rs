//! One node at one moment, as a decision sees it.

use std::time::Duration;

use outlive_model::cluster::PodLoss;
use outlive_model::object::node::Node;
use outlive_model::text::clip;

use super::heartbeats::NodeHeartbeats;
use super::node::{NodeObservations, PowerReading};
use super::site::SiteObservations;
use super::workloads::NodeWorkloads;
use crate::fence::config::device::Power;
use crate::fence::config::{FenceConfig, FenceMode, NodeConfig, OnLoss};
use crate::fence::decide::step::{FenceStep, First, NodeChange, PowerCommand, StateWrite};
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::event::{EventReason, FenceEvent};
use crate::fence::state::{BootIds, FencerState, MeterRecord, NodeRecord};
use crate::watchdog::observed_lease::ObservedLease;

/// Nothing is done on a reading, or a copy of the state, that is older. No machine boots in so short a time.
pub const FRESH: Duration = Duration::from_secs(5);
/// How often a machine is read while something happens to it, and when nothing has for a while.
pub const BUSY_PERIOD: Duration = Duration::from_secs(1);
const CALM_PERIOD: Duration = Duration::from_secs(10);
const CALM_AFTER: Duration = Duration::from_secs(120);
/// A kubelet renews its Lease every 10 s, with a little jitter.
pub const LATE_HEARTBEAT: Duration = Duration::from_secs(12);
const MAX_MESSAGE: usize = 600;

pub struct NodeView<'a> {
    pub name: &'a str,
    pub config: &'a FenceConfig,
    pub machine: &'a NodeConfig,
    /// As last seen, by a watch or a read.
    pub node: &'a Node,
    pub heartbeats: &'a NodeHeartbeats,
    pub record: &'a NodeRecord,
    pub site: &'a SiteObservations,
    pub observed: &'a NodeObservations,
    pub now: Duration,
}

impl<'a> NodeView<'a> {
    pub fn new(
        memory: &'a SiteObservations,
        name: &'a str,
        dossier: &'a NodeObservations,
        now: Duration,
    ) -> Result<Self, WaitReason> {
        let config = &memory.config;
        let machine = config.nodes.get(name).ok_or(WaitReason::NoDevice)?;
        if let Some(cause) = &memory.state_problem {
            return Err(WaitReason::StateUnread(cause.clone()));
        }
        if memory.heartbeats.last_contact().is_none_or(|last| now > last + FRESH) {
            return Err(WaitReason::NoApiServer);
        }
        let (node, pulse) = memory.heartbeats.node(name).ok_or(WaitReason::NoSuchNode)?;
        Ok(NodeView {
            name,
            config,
            machine,
            node,
            heartbeats: pulse,
            record: memory.state().record(name),
            site: memory,
            observed: dossier,
            now,
        })
    }

    pub fn is_silent(&self) -> bool {
        !self.is_not_silent(self.heartbeats)
    }

    /// Unlike [`View::hears`], this holds for a node that a new replica has not had the time to hear.
    pub fn is_not_silent(&self, pulse: &NodeHeartbeats) -> bool {
        self.now < pulse.quiet_since + self.config.suspect_after
    }

    /// Whether a heartbeat is overdue. The devices are read from then on, so that their evidence is in by `suspectAfter`.
    pub fn is_late(&self) -> bool {
        self.now >= self.heartbeats.quiet_since + LATE_HEARTBEAT.min(self.config.suspect_after * 3 / 5)
    }

    /// For how long a look proves that no heartbeat came.
    pub fn silence(&self, look: &PowerReading) -> Duration {
        look.began.saturating_sub(self.heartbeats.quiet_since)
    }

    pub fn sends_heartbeats(&self, pulse: &NodeHeartbeats) -> bool {
        pulse.last_watched.is_some_and(|heard| self.now < heard + self.config.suspect_after)
    }

    pub fn boots_of_live_nodes(&self) -> BootIds {
        let heard = self.site.heartbeats.nodes().filter(|(_, pulse)| self.sends_heartbeats(pulse));
        heard.map(|(node, _)| (node.name().into(), node.boot_id().into())).collect()
    }

    /// A Lease that a program on the node has renewed after `since`.
    pub fn lease_renewed_since(&self, holdings: &NodeWorkloads, since: Duration) -> Option<String> {
        self.site.heartbeats.program_on(self.name, |namespace, name| holdings.has_pod(namespace, name), since)
    }

    pub fn is_own_node(&self) -> bool {
        self.site.own_node.as_deref() == Some(self.name)
    }

    pub fn watchdog(&self) -> Option<&'a ObservedLease> {
        self.site.heartbeats.watchdogs.get(self.name)
    }

    /// The last look, unless the record has changed since it began.
    pub fn current_power_reading(&self) -> Option<&'a PowerReading> {
        self.observed.valid_power_reading().filter(|look| look.asked >= self.site.changed(self.name))
    }

    pub fn look_every(&self, period: Duration) -> First<&'a PowerReading> {
        self.current_power_reading().filter(|look| self.now < look.ended + period).ok_or(FenceStep::ReadPower)
    }

    pub fn period(&self) -> Duration {
        let last_news = self.heartbeats.quiet_since.max(self.site.changed(self.name));
        // A person may switch the machine off and on while a force is pending, and its boot must not be missed.
        if self.now < last_news + self.config.force_after.max(self.config.boot_grace) + CALM_AFTER {
            BUSY_PERIOD
        } else {
            CALM_PERIOD
        }
    }

    /// What the node holds, from a survey that began at `since` or later.
    pub fn holdings(
        &self,
        since: Duration,
        period: Duration,
    ) -> First<Result<&'a NodeWorkloads, WaitReason>> {
        let survey = self
            .observed
            .workloads
            .as_ref()
            .filter(|survey| survey.began >= since)
            .ok_or(FenceStep::ReadWorkloads)?;
        // A look takes up to `FRESH` after its slow devices, and must not outdate the survey that came before it.
        let slow_devices =
            self.observed.last_power_reading().map_or(Duration::ZERO, |look| look.began - look.asked);
        let keeps = slow_devices + if survey.workloads.is_ok() { period + FRESH } else { FRESH };
        if self.now >= survey.ended + keeps {
            return Err(FenceStep::ReadWorkloads);
        }
        Ok(survey.workloads.as_ref().map_err(|cause| WaitReason::HoldingsUnread(cause.clone())))
    }

    /// Until when something may be done on a look.
    pub fn deadline(&self, look: &PowerReading) -> First<Duration> {
        let deadline = look.began + FRESH;
        if self.now < deadline {
            Ok(deadline)
        } else if look.ended >= deadline {
            Err(WaitReason::SlowReading.into())
        } else {
            Err(FenceStep::ReadPower)
        }
    }

    pub fn is_distrusted(&self) -> bool {
        let distrusted = &self.record.distrusted;
        !distrusted.is_empty()
            && self.machine.power.iter().any(|device| distrusted.contains(&device.to_string()))
    }

    pub fn check_trust(&self) -> Result<(), WaitReason> {
        if self.machine.power.is_empty() {
            Err(WaitReason::NoPowerDevice)
        } else if self.is_distrusted() {
            Err(WaitReason::Distrusted { node: self.name.into() })
        } else if self.wirings_differ() {
            Err(WaitReason::WiringsDiffer)
        } else if self.is_tested_or_verified() {
            Ok(())
        } else {
            Err(WaitReason::Untested { node: self.name.into() })
        }
    }

    pub fn is_tested_or_verified(&self) -> bool {
        self.machine.verified || self.record.is_tested(self.machine, self.node)
    }

    /// Whether another replica that runs has other devices for the node. One of the two is wrong.
    pub fn wirings_differ(&self) -> bool {
        let clock = self.site.clock(self.now);
        let running = self.site.other_replicas.iter().filter(|replica| clock <= replica.until);
        running
            .filter_map(|replica| replica.by_node.get(self.name))
            .any(|wiring| !self.machine.has_wiring(wiring))
    }

    /// What the meters of its present wiring have shown, if they ever showed a draw.
    pub fn meter(&self) -> Option<&'a MeterRecord> {
        self.record.meter.as_ref().filter(|meter| meter.wiring == self.machine.wiring)
    }

    /// Whether its meters have shown the machine drawing power in this boot while it was heard, and can be believed.
    pub fn is_metered(&self) -> bool {
        self.meter().is_some_and(|meter| !meter.is_unreliable && meter.drew_in_boot == self.node.boot_id())
    }

    /// Whether every device has answered, and is the very one that is trusted.
    pub fn check_readings(&self, look: &PowerReading) -> Result<(), WaitReason> {
        self.check_answers(look)?;
        self.check_identities(look)
    }

    /// Refuses a look in which another device answered than the one that is trusted.
    pub fn check_identities(&self, look: &PowerReading) -> Result<(), WaitReason> {
        for (device, reading) in self.machine.power.iter().zip(&look.devices) {
            let device = device.to_string();
            if let (Some(trusted), Ok(measured)) = (self.record.identities.get(&device), reading)
                && measured.identity.as_ref() != Some(trusted)
            {
                return Err(WaitReason::DeviceChanged { device, node: self.name.into() });
            }
        }
        Ok(())
    }

    pub fn check_answers(&self, look: &PowerReading) -> Result<(), WaitReason> {
        for (device, reading) in self.machine.power.iter().zip(&look.devices) {
            if let Err(cause) = reading {
                return Err(WaitReason::Unreadable { device: device.to_string(), cause: cause.clone() });
            }
        }
        Ok(())
    }

    /// A release that would lose something waits, unless the configuration says otherwise.
    pub fn check_the_loss(&self, loss: Option<&(String, PodLoss)>) -> Result<(), WaitReason> {
        match loss.filter(|_| self.config.on_loss == OnLoss::Wait) {
            Some((pod, loss)) => Err(WaitReason::WouldLose { pod: pod.clone(), loss: loss.clone() }),
            None => Ok(()),
        }
    }

    pub fn check_not_paused(&self) -> Result<(), WaitReason> {
        match self.site.state().pause_at(self.site.clock(self.now)) {
            Some(pause) => Err(WaitReason::Paused { until: pause.until }),
            None => Ok(()),
        }
    }

    /// `evidence` says what showed that a device does not power the node.
    pub fn distrust(&self, evidence: &str) -> StateWrite {
        let message = format!(
            "{evidence}. The node will not be fenced until its wiring is put right and passes: outlive fence test {}",
            self.name
        );
        self.record_event(
            self.write(|record| record.distrust(self.machine)),
            EventReason::WiringWrong,
            &message,
        )
    }

    /// `would` is what it is about to do, such as "release it".
    pub fn check_enforcing(&self, would: &'static str) -> Result<(), WaitReason> {
        if self.config.mode == FenceMode::Enforce { Ok(()) } else { Err(WaitReason::Observing { would }) }
    }

    pub fn change(&self, what: NodeChange, look: &PowerReading) -> First<FenceStep> {
        Ok(FenceStep::Change { what, by: self.deadline(look)? })
    }

    pub fn switch(&self, to: Power, entries: Vec<usize>, look: &PowerReading) -> First<Option<PowerCommand>> {
        Ok(Some(PowerCommand { to, entries, by: self.deadline(look)? }))
    }

    /// The mark of the next write.
    pub fn next_generation(&self) -> u64 {
        self.site.state().writes + 1
    }

    pub fn write(&self, edit: impl FnOnce(&mut NodeRecord)) -> StateWrite {
        self.write_state(|state| edit(state.record_mut(self.name)))
    }

    pub fn write_state(&self, edit: impl FnOnce(&mut FencerState)) -> StateWrite {
        let mut state = self.site.state().clone();
        state.writes = self.next_generation();
        edit(&mut state);
        StateWrite { state, event: None, command: None }
    }

    pub fn record_event(&self, write: StateWrite, reason: EventReason, message: &str) -> StateWrite {
        self.tell_of(self.name, write, reason, message)
    }

    pub fn tell_of(
        &self,
        node: &str,
        mut write: StateWrite,
        reason: EventReason,
        message: &str,
    ) -> StateWrite {
        let note = FenceEvent { node: node.into(), reason, message: clip(message, MAX_MESSAGE) };
        write.state.add_to_history(&note, self.site.clock(self.now));
        write.event = Some(note);
        write
    }
}
