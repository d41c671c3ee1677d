//! Everything that a decision knows about one node at one moment, and the questions that several decisions ask of it.

use std::time::Duration;

use outlive_model::cluster::PodLoss;
use outlive_model::object::node::Node;

use super::heartbeats::NodeHeartbeats;
use super::node::NodeObservations;
use super::power_reading::PowerReading;
use super::site::SiteObservations;
use super::workloads::NodeWorkloads;
use crate::fence::config::{FenceConfig, FenceMode, NodeConfig, OnLoss};
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::state::{BootIds, Generation, MeterRecord, NodeRecord};
use crate::watchdog::observed_lease::ObservedLease;

/// The fencer acts on no reading, and on no copy of the state, that is older than this. No machine boots so quickly.
pub const FRESH: Duration = Duration::from_secs(5);
/// The fencer reads a machine this often while something is happening to it.
pub const BUSY_PERIOD: Duration = Duration::from_secs(1);
/// The fencer reads a machine this often if it has been down for a long time without news.
const CALM_PERIOD: Duration = Duration::from_secs(10);
const CALM_AFTER: Duration = Duration::from_secs(120);
/// A kubelet renews its Lease every 10 s, with a little jitter.
pub const LATE_HEARTBEAT: Duration = Duration::from_secs(12);

pub struct NodeView<'a> {
    pub name: &'a str,
    pub config: &'a FenceConfig,
    /// The node's entry in the configuration.
    pub machine: &'a NodeConfig,
    /// The Node as a watch or a read last showed it.
    pub node: &'a Node,
    pub heartbeats: &'a NodeHeartbeats,
    /// The node's part of the stored state.
    pub record: &'a NodeRecord,
    pub site: &'a SiteObservations,
    pub observed: &'a NodeObservations,
    pub now: Duration,
}

/// The answer of [`NodeView::recent_workloads`].
pub enum Fetched<'a> {
    /// The workloads must be read again.
    TooOld,
    /// A read has just failed.
    Failed(WaitReason),
    Current(&'a NodeWorkloads),
}

impl<'a> NodeView<'a> {
    /// Fails if the replica knows too little to decide anything about the node.
    pub fn new(
        site: &'a SiteObservations,
        name: &'a str,
        observed: &'a NodeObservations,
        now: Duration,
    ) -> Result<Self, WaitReason> {
        let config = &site.config;
        let machine = config.nodes.get(name).ok_or(WaitReason::NoDevice)?;
        if let Some(cause) = &site.state_problem {
            return Err(WaitReason::StateUnreadable(cause.clone()));
        }
        if site.heartbeats.last_contact().is_none_or(|last| now > last + FRESH) {
            return Err(WaitReason::NoApiServer);
        }
        let (node, heartbeats) = site.heartbeats.node(name).ok_or(WaitReason::NoSuchNode)?;
        let record = site.state().record(name);
        Ok(NodeView { name, config, machine, node, heartbeats, record, site, observed, now })
    }

    /// Whether the node has sent no heartbeat for `suspectAfter`.
    pub fn is_silent(&self) -> bool {
        !self.is_not_silent(self.heartbeats)
    }

    /// Unlike [`NodeView::sends_heartbeats`], this is also true while a new replica waits for a node's first heartbeat.
    pub fn is_not_silent(&self, heartbeats: &NodeHeartbeats) -> bool {
        self.now < heartbeats.quiet_since + self.config.suspect_after
    }

    /// Whether a watch has delivered a heartbeat within `suspectAfter`.
    pub fn sends_heartbeats(&self, heartbeats: &NodeHeartbeats) -> bool {
        heartbeats.last_watched.is_some_and(|at| self.now < at + self.config.suspect_after)
    }

    /// Once a heartbeat is late, the fencer reads the devices often, so that it has their evidence by `suspectAfter`.
    pub fn heartbeat_is_late(&self) -> bool {
        self.now >= self.heartbeats.quiet_since + LATE_HEARTBEAT.min(self.config.suspect_after * 3 / 5)
    }

    /// For how long the reading proves that no heartbeat came.
    pub fn silence(&self, reading: &PowerReading) -> Duration {
        reading.began.saturating_sub(self.heartbeats.quiet_since)
    }

    pub fn boots_of_live_nodes(&self) -> BootIds {
        let live = self.site.heartbeats.nodes().filter(|(_, heartbeats)| self.sends_heartbeats(heartbeats));
        live.map(|(node, _)| (node.name().into(), node.boot_id().into())).collect()
    }

    /// Whether the named node reports another boot ID than `boot`.
    pub fn has_rebooted(&self, name: &str, boot: &str) -> bool {
        self.site.heartbeats.node(name).is_some_and(|(node, _)| node.boot_id() != boot)
    }

    /// The name of a Lease that a program on the node has renewed after `since`.
    pub fn lease_renewed_since(&self, workloads: &NodeWorkloads, since: Duration) -> Option<String> {
        self.site.heartbeats.program_on(
            self.name,
            |namespace, name| workloads.has_pod(namespace, name),
            since,
        )
    }

    pub fn is_own_node(&self) -> bool {
        self.site.own_node.as_deref() == Some(self.name)
    }

    pub fn watchdog(&self) -> Option<&'a ObservedLease> {
        self.site.heartbeats.watchdogs.get(self.name)
    }

    pub fn age(&self, generation: Generation) -> Duration {
        self.site.age(generation, self.now)
    }

    pub fn age_in_contact(&self, generation: Generation) -> Duration {
        self.site.age_in_contact(generation, self.now)
    }

    /// Anything that was read before this time may be older than the node's record.
    pub fn record_changed_at(&self) -> Duration {
        self.site.record_changed_at(self.name)
    }

    /// How often the fencer reads a node that is down, released or under test.
    pub fn period(&self) -> Duration {
        let last_news = self.heartbeats.quiet_since.max(self.record_changed_at());
        // A person may switch the machine off and on while a power-off is pending. The fencer must not miss that boot.
        let calm_from = last_news + self.config.force_after.max(self.config.boot_grace) + CALM_AFTER;
        if self.now < calm_from || self.record.running_drill().is_some() { BUSY_PERIOD } else { CALM_PERIOD }
    }

    /// The last power reading, unless the node's record has changed since that reading began.
    pub fn current_power_reading(&self) -> Option<&'a PowerReading> {
        self.observed.valid_power_reading().filter(|reading| reading.asked >= self.record_changed_at())
    }

    /// The current power reading, if it ended less than `period` ago.
    pub fn recent_power_reading(&self, period: Duration) -> Option<&'a PowerReading> {
        self.current_power_reading().filter(|reading| self.now < reading.ended + period)
    }

    /// The node's workloads, if they were read at `since` or later, and not much longer than `period` ago.
    pub fn recent_workloads(&self, since: Duration, period: Duration) -> Fetched<'a> {
        let Some(last) = &self.observed.workloads else { return Fetched::TooOld };
        // A power reading follows this one. It takes the time of its slow devices and up to `FRESH` more, and the
        // workloads must not expire meanwhile, or the fencer would never have both.
        let slow_devices = self
            .observed
            .last_power_reading()
            .map_or(Duration::ZERO, |reading| reading.began - reading.asked);
        let lifetime = slow_devices + if last.workloads.is_ok() { period + FRESH } else { FRESH };
        if last.began < since || self.now >= last.ended + lifetime {
            return Fetched::TooOld;
        }
        match &last.workloads {
            Ok(workloads) => Fetched::Current(workloads),
            Err(cause) => Fetched::Failed(WaitReason::WorkloadsUnreadable(cause.clone())),
        }
    }

    pub fn is_distrusted(&self) -> bool {
        let distrusted = &self.record.distrusted;
        !distrusted.is_empty()
            && self.machine.power.iter().any(|device| distrusted.contains(&device.to_string()))
    }

    pub fn is_tested_or_verified(&self) -> bool {
        self.machine.verified || self.record.is_tested(self.machine, self.node)
    }

    /// Whether another running replica has different devices for the node. One of the two replicas is then wrong.
    pub fn wirings_differ(&self) -> bool {
        let clock = self.site.clock(self.now);
        let running = self.site.other_replicas.iter().filter(|replica| clock <= replica.until);
        running
            .filter_map(|replica| replica.by_node.get(self.name))
            .any(|wiring| !self.machine.has_wiring(wiring))
    }

    /// What the meters of the present wiring have shown, if they ever showed a draw.
    pub fn meter(&self) -> Option<&'a MeterRecord> {
        self.record.meter.as_ref().filter(|meter| meter.wiring == self.machine.wiring)
    }

    /// Whether the meters can be believed, and have shown the machine drawing power in this boot.
    pub fn is_metered(&self) -> bool {
        self.meter().is_some_and(|meter| !meter.is_unreliable && meter.drew_in_boot == self.node.boot_id())
    }

    /// Passes if the fencer can rely on the node's devices to be the ones that power it.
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

    /// Passes if every device has answered, and has the identity that is trusted.
    pub fn check_readings(&self, reading: &PowerReading) -> Result<(), WaitReason> {
        self.check_answers(reading)?;
        self.check_identities(reading)
    }

    pub fn check_answers(&self, reading: &PowerReading) -> Result<(), WaitReason> {
        for (device, result) in self.machine.power.iter().zip(&reading.devices) {
            if let Err(cause) = result {
                return Err(WaitReason::Unreadable { device: device.to_string(), cause: cause.clone() });
            }
        }
        Ok(())
    }

    pub fn check_identities(&self, reading: &PowerReading) -> Result<(), WaitReason> {
        for (device, result) in self.machine.power.iter().zip(&reading.devices) {
            let device = device.to_string();
            if let (Some(trusted), Ok(measured)) = (self.record.identities.get(&device), result)
                && measured.identity.as_ref() != Some(trusted)
            {
                return Err(WaitReason::DeviceChanged { device, node: self.name.into() });
            }
        }
        Ok(())
    }

    /// A release that would lose something waits, unless the configuration has `onLoss: release`.
    pub fn check_loss(&self, loss: Option<&(String, PodLoss)>) -> Result<(), WaitReason> {
        if self.config.on_loss == OnLoss::Wait
            && let Some((pod, loss)) = loss
        {
            return Err(WaitReason::WouldLose { pod: pod.clone(), loss: loss.clone() });
        }
        Ok(())
    }

    pub fn check_not_paused(&self) -> Result<(), WaitReason> {
        if let Some(pause) = self.site.state().pause_at(self.site.clock(self.now)) {
            return Err(WaitReason::Paused { until: pause.until });
        }
        self.check_node_is_not_paused()
    }

    /// This ignores a pause of the whole fencer.
    pub fn check_node_is_not_paused(&self) -> Result<(), WaitReason> {
        match self.site.state().node_pause_at(self.name, self.site.clock(self.now)) {
            Some(pause) => Err(WaitReason::NodePaused { node: self.name.into(), until: pause.until }),
            None => Ok(()),
        }
    }

    /// `would` is what the fencer is about to do, such as "release it".
    pub fn check_enforcing(&self, would: &'static str) -> Result<(), WaitReason> {
        if self.config.mode == FenceMode::Enforce { Ok(()) } else { Err(WaitReason::Observing { would }) }
    }
}
