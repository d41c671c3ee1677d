//! What the agent on a node does next. `daemon/watchdog` carries it out, and tells what came of it.
//!
//! Two rules make the promise. The device is opened or stopped only while the stored claim is `Changing`, by this
//! process's own write. And it is fed only for a while after a write that is known to have succeeded.
//!
//! A time is a `Duration` since the machine's boot.

use std::time::Duration;

use super::fitness;
use super::lease::{
    AgentState, AgentStatus, DesiredState, Incident, IncidentKind, WatchdogFault, WatchdogFaultKind,
    WatchdogLease,
};
use super::timing::Timing;

/// After a reset, so that a fault which outlasts it makes no loop of reboots.
const REST: Duration = Duration::from_secs(3600);
/// Each renewal is a write to etcd, which may be on an SD card.
const IDLE_RENEWAL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(60);

/// What stays the same while the process runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AgentHost {
    pub boot: String,
    pub device: String,
    pub is_virtual: bool,
    pub may_suspend: bool,
    pub timing: Timing,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AgentStep {
    Read,
    /// On the version that the claim follows.
    Write(AgentStatus),
    OpenDevice,
    StopDevice,
    SetFinalizers,
    RemoveFinalizers,
    Wait,
    Exit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeviceState {
    Closed,
    /// An earlier process of this boot may have left it running.
    Orphaned,
    Open,
    /// It runs, and cannot be stopped.
    Stuck,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Agent {
    host: AgentHost,
    /// `None` where it must be read. One that does not exist has no version.
    pub(super) lease: Option<WatchdogLease>,
    /// Its last write, where that is known to have succeeded.
    pub(super) stored: Option<AgentStatus>,
    /// When the last write that succeeded was sent, and its duty.
    pub(super) renewed: Option<(Duration, AgentState)>,
    pub(super) last_answer: Duration,
    device: DeviceState,
    has_finalizers: bool,
    /// What shows without opening the device.
    seen_fault: Option<WatchdogFault>,
    /// What a step has run into, and when.
    met_fault: Option<(WatchdogFault, Duration)>,
    rests: bool,
    incident: Option<Incident>,
    /// In a test: until when the device is fed, and since when it is not.
    fed_until: Option<Duration>,
    starves_since: Option<Duration>,
    is_revoked: bool,
    is_stopping: bool,
}

impl Agent {
    pub fn new(host: AgentHost) -> Agent {
        Agent {
            host,
            lease: None,
            stored: None,
            renewed: None,
            last_answer: Duration::ZERO,
            device: DeviceState::Closed,
            has_finalizers: false,
            seen_fault: None,
            met_fault: None,
            rests: false,
            incident: None,
            fed_until: None,
            starves_since: None,
            is_revoked: false,
            is_stopping: false,
        }
    }

    pub fn next(&self, now: Duration) -> AgentStep {
        // A slow call must not hide that a device outlasts its test.
        if self.is_revoked || self.starves_since.is_some() {
            return AgentStep::Wait;
        }
        let Some(lease) = &self.lease else { return AgentStep::Read };
        let wanted = self.wanted(lease);
        let claim = self.claim(lease, self.duty(lease, wanted, now));
        let Some((renewed, _)) = self.renewed.filter(|_| self.has_stored(&claim)) else {
            return AgentStep::Write(claim);
        };
        let renew = self.host.timing.renew;
        if now >= renewed + if claim.duty == AgentState::Idle { IDLE_RENEWAL } else { renew } {
            return AgentStep::Write(claim);
        }
        let needs_the_device = wanted.may_reset();
        match self.device {
            DeviceState::Closed if needs_the_device && !self.has_finalizers => AgentStep::SetFinalizers,
            DeviceState::Closed if needs_the_device => AgentStep::OpenDevice,
            DeviceState::Orphaned => AgentStep::OpenDevice,
            DeviceState::Open if !needs_the_device => AgentStep::StopDevice,
            DeviceState::Closed | DeviceState::Stuck if self.has_finalizers => AgentStep::RemoveFinalizers,
            DeviceState::Closed | DeviceState::Stuck if self.is_stopping => AgentStep::Exit,
            _ if now >= self.last_answer + renew => AgentStep::Read,
            _ => AgentStep::Wait,
        }
    }

    /// The last moment at which the device may be fed.
    pub fn feeds_until(&self) -> Option<Duration> {
        match self.device {
            DeviceState::Open if self.starves_since.is_none() => {
                Some(self.renewed?.0 + self.host.timing.feed)
            }
            // It has promised nothing, and never will.
            DeviceState::Stuck => Some(Duration::MAX),
            _ => None,
        }
    }

    /// Whether the node is reset if the process ends now.
    pub fn device_runs(&self) -> bool {
        self.device != DeviceState::Closed
    }

    pub fn is_armed(&self) -> bool {
        self.stored.as_ref().is_some_and(|claim| claim.duty == AgentState::Armed)
    }

    pub fn is_revoked(&self) -> bool {
        self.is_revoked
    }

    fn fault(&self) -> Option<&WatchdogFault> {
        self.met_fault.as_ref().map(|(fault, _)| fault).or(self.seen_fault.as_ref())
    }

    fn wanted(&self, lease: &WatchdogLease) -> AgentState {
        if self.is_stopping || lease.is_terminating || self.fault().is_some() {
            return AgentState::Idle;
        }
        match &lease.desired {
            Some(DesiredState::Test { id, .. }) if self.is_in_the_test(id) => AgentState::Testing,
            Some(DesiredState::Arm) if !self.rests => AgentState::Armed,
            Some(DesiredState::Watch) => AgentState::Watching,
            _ => AgentState::Idle,
        }
    }

    fn is_in_the_test(&self, id: &str) -> bool {
        self.incident
            .as_ref()
            .is_some_and(|incident| incident.id == id && incident.what == IncidentKind::TestBegun)
    }

    fn duty(&self, lease: &WatchdogLease, wanted: AgentState, now: Duration) -> AgentState {
        match self.device {
            DeviceState::Open
                if wanted == AgentState::Testing && self.fed_until.is_none_or(|end| now < end) =>
            {
                AgentState::Changing
            }
            // A creation has no condition, so it could land at any later time.
            DeviceState::Open if wanted.may_reset() && !lease.resource_version.is_empty() => wanted,
            DeviceState::Closed if !wanted.may_reset() => wanted,
            DeviceState::Closed if !self.has_finalizers => AgentState::Idle,
            _ => AgentState::Changing,
        }
    }

    fn claim(&self, lease: &WatchdogLease, duty: AgentState) -> AgentStatus {
        AgentStatus {
            boot: self.host.boot.clone(),
            follows: lease.resource_version.clone(),
            duty,
            wait: self.host.timing.wait(),
            device: self.host.device.clone(),
            is_virtual: self.host.is_virtual,
            may_suspend: self.host.may_suspend,
            rests: self.rests,
            fault: self.fault().cloned(),
            incident: self.incident.clone(),
        }
    }

    fn has_stored(&self, claim: &AgentStatus) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| AgentStatus { follows: claim.follows.clone(), ..stored.clone() } == *claim)
    }
}

/// What it is told.
impl Agent {
    /// Before each step.
    pub fn time_is(&mut self, now: Duration) {
        self.rests &= now < REST;
        // Each try opens the device, so only what another program or a person can mend is tried again.
        self.met_fault.take_if(|(fault, at)| {
            matches!(
                fault.kind,
                WatchdogFaultKind::Missing | WatchdogFaultKind::Busy | WatchdogFaultKind::Account
            ) && now >= *at + RETRY
        });
        let is_tested =
            self.incident.as_ref().is_some_and(|incident| incident.what == IncidentKind::TestBegun);
        self.fed_until = (is_tested && self.device == DeviceState::Open)
            .then(|| self.fed_until.unwrap_or(now + self.host.timing.feeding_in_a_test()));
        let longest = self.host.timing.longest_unfed_in_a_test();
        if self.starves_since.take_if(|since| now >= *since + longest).is_some() {
            let cause = format!(
                "{} did not reset the node within {} s; see whether the firmware blocks it",
                self.host.device,
                longest.as_secs()
            );
            self.fail(WatchdogFault::new(WatchdogFaultKind::Timeout, cause), now);
        }
    }

    /// `None` where there is no Lease.
    pub fn read(&mut self, lease: Option<WatchdogLease>, now: Duration) {
        // To delete the Lease is how a person ends the rest.
        self.rests &= lease.is_some();
        let lease = lease.unwrap_or_default();
        if let Some(earlier) = lease.status.as_ref().filter(|_| self.renewed.is_none()) {
            self.follow(earlier);
        }
        self.stored.take_if(|stored| lease.status.as_ref() != Some(stored));
        self.see(lease, now);
    }

    /// From here on, what is stored is unknown until the answer says so.
    pub fn sends(&mut self) {
        self.lease = None;
        self.stored = None;
    }

    /// `lease` is the answer to the write of its claim, which was sent at `sent`.
    pub fn wrote(&mut self, lease: WatchdogLease, sent: Duration, now: Duration) {
        let Some(claim) = lease.status.clone() else { return };
        if let Some((last, AgentState::Watching)) = self.renewed.replace((sent, claim.duty))
            && now > last + self.host.timing.time_to_reset()
        {
            let id = format!("{} {}", self.host.boot, now.as_secs());
            self.incident =
                Some(Incident { id, what: IncidentKind::WouldReset { seconds: (now - last).as_secs() } });
        }
        if claim.duty == AgentState::Testing {
            self.starves_since = Some(now);
        }
        self.stored = Some(claim);
        self.see(lease, now);
    }

    pub fn inspected(&mut self, fault: Option<WatchdogFault>) {
        self.seen_fault = fault;
    }

    pub fn device_is(&mut self, device: DeviceState) {
        self.device = device;
    }

    pub fn finalizers_are(&mut self, set: bool) {
        self.has_finalizers = set;
    }

    pub fn fail(&mut self, fault: WatchdogFault, now: Duration) {
        if let Some(incident) = self.incident.as_mut().filter(|each| each.what == IncidentKind::TestBegun) {
            incident.what = IncidentKind::TestFailed { fault: fault.clone() };
        }
        // The fault of a device that is stuck must not give way to one that passes.
        if self.device != DeviceState::Stuck || self.met_fault.is_none() {
            self.met_fault = Some((fault, now));
        }
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// Takes over from the process that wrote `earlier`.
    fn follow(&mut self, earlier: &AgentStatus) {
        self.rests = earlier.rests;
        self.incident = earlier.incident.clone();
        let test = self.incident.as_mut().filter(|each| each.what == IncidentKind::TestBegun);
        match (earlier.boot == self.host.boot, test) {
            (true, test) => {
                if earlier.duty.may_reset() {
                    self.device = DeviceState::Orphaned;
                }
                // Nobody knows how long the device has starved.
                if let Some(test) = test {
                    test.what = IncidentKind::TestCutShort;
                } else if earlier.duty == AgentState::Watching {
                    let id = format!("{} {}", earlier.boot, earlier.follows);
                    self.incident = Some(Incident { id, what: IncidentKind::Killed });
                }
            }
            // The fencer trusts the device that is named after the reset, so that must be the one which was tested.
            (false, Some(test)) if earlier.device != self.host.device => {
                test.what = IncidentKind::TestFailed {
                    fault: fitness::renumbered(&earlier.device, &self.host.device),
                };
            }
            (false, Some(test)) if earlier.duty == AgentState::Testing => test.what = IncidentKind::TestReset,
            (false, Some(test)) => test.what = IncidentKind::TestCutShort,
            (false, None) if earlier.duty.may_reset() => {
                self.rests = true;
                self.incident = Some(Incident { id: earlier.boot.clone(), what: IncidentKind::Reset });
            }
            (false, None) => {}
        }
    }

    fn see(&mut self, lease: WatchdogLease, now: Duration) {
        self.is_revoked |= lease.has_revoked(&self.host.boot);
        if let Some(DesiredState::Test { boot, id }) = &lease.desired
            && *boot == self.host.boot
            && self.incident.as_ref().is_none_or(|incident| incident.id != *id)
        {
            self.begin_a_test(id, now);
        }
        // The fencer has given up on it.
        if !matches!(lease.desired, Some(DesiredState::Test { .. })) {
            self.incident.take_if(|incident| incident.what == IncidentKind::TestBegun);
        }
        self.last_answer = now;
        self.lease = Some(lease);
    }

    /// It tries the device again, whatever came of the last try.
    fn begin_a_test(&mut self, id: &str, now: Duration) {
        self.incident = Some(Incident { id: id.into(), what: IncidentKind::TestBegun });
        self.met_fault.take_if(|_| self.device != DeviceState::Stuck);
        if let Some(fault) = self.fault().cloned() {
            self.fail(fault, now);
        }
    }
}
