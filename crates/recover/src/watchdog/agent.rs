//! Decides what the agent on a node does next. `src/agent` carries out each step, and reports the result.
//!
//! An armed agent promises that its machine is reset soon after its last renewal. Two rules keep that promise:
//!
//! 1. The agent opens or stops the device only after this process has stored the state `Changing`.
//! 2. The agent feeds the device only for a fixed time after a write that is known to have succeeded.
//!
//! Every time in this file is a `Duration` since the machine's boot.

use std::time::Duration;

use super::fitness;
use super::lease::{
    AgentState, AgentStatus, DesiredState, Incident, IncidentKind, WatchdogFault, WatchdogFaultKind,
    WatchdogLease,
};
use super::timing::Timing;

/// The agent does not arm for this long after a reset, so that a lasting fault causes no loop of reboots.
const REST_AFTER_A_RESET: Duration = Duration::from_secs(3600);
/// An idle agent renews less often, because each renewal is a write to etcd, which may be on an SD card.
const IDLE_RENEWAL: Duration = Duration::from_secs(10);
const RETRY_AFTER_A_FAULT: Duration = Duration::from_secs(60);

/// These facts stay the same while the process runs.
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
    /// The write succeeds only if the Lease still has the resource version that the status names.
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
    /// An earlier process of this boot may have left the device running.
    Orphaned,
    Open,
    /// The device runs, and refuses to stop.
    Unstoppable,
}

/// A renewal is a write that is known to have succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Renewal {
    pub sent_at: Duration,
    state: AgentState,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct FailedStep {
    fault: WatchdogFault,
    at: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Agent {
    host: AgentHost,
    /// This is `None` while the Lease must be read. A Lease that does not exist has an empty resource version.
    pub(super) lease: Option<WatchdogLease>,
    /// This is the agent's last write, for as long as the Lease is known to hold it.
    pub(super) stored: Option<AgentStatus>,
    pub(super) last_renewal: Option<Renewal>,
    /// The API server last returned the Lease at this time.
    pub(super) last_answer: Duration,
    device: DeviceState,
    has_finalizers: bool,
    /// This fault was found without opening the device.
    inspection_fault: Option<WatchdogFault>,
    failed_step: Option<FailedStep>,
    is_resting: bool,
    incident: Option<Incident>,
    /// The first half of a test feeds the device until this time.
    test_feeds_until: Option<Duration>,
    /// The second half of a test has left the device unfed since this time.
    unfed_since: Option<Duration>,
    is_revoked: bool,
    is_stopping: bool,
}

/// These methods decide, and change nothing.
impl Agent {
    pub fn new(host: AgentHost) -> Agent {
        Agent {
            host,
            lease: None,
            stored: None,
            last_renewal: None,
            last_answer: Duration::ZERO,
            device: DeviceState::Closed,
            has_finalizers: false,
            inspection_fault: None,
            failed_step: None,
            is_resting: false,
            incident: None,
            test_feeds_until: None,
            unfed_since: None,
            is_revoked: false,
            is_stopping: false,
        }
    }

    pub fn next_step(&self, now: Duration) -> AgentStep {
        // The fencer has declared this boot dead, so the agent never writes again.
        if self.is_revoked {
            return AgentStep::Wait;
        }
        // The agent makes no call while a test waits for the reset. A slow call could hide that the reset is late.
        if self.unfed_since.is_some() {
            return AgentStep::Wait;
        }
        let Some(lease) = &self.lease else { return AgentStep::Read };

        // The Lease must hold the current status before the agent touches the device. This is rule 1.
        let target = self.target_state(lease);
        let state = self.current_state(lease, target, now);
        let status = self.status(lease, state);
        if !self.has_stored(&status) || self.is_renewal_due(state, now) {
            return AgentStep::Write(status);
        }

        let needs_the_device = target.may_reset();
        match self.device {
            DeviceState::Closed if needs_the_device && !self.has_finalizers => AgentStep::SetFinalizers,
            DeviceState::Closed if needs_the_device => AgentStep::OpenDevice,
            // The agent must open the device even if it only wants to stop it.
            DeviceState::Orphaned => AgentStep::OpenDevice,
            DeviceState::Open if !needs_the_device => AgentStep::StopDevice,
            DeviceState::Closed | DeviceState::Unstoppable if self.has_finalizers => {
                AgentStep::RemoveFinalizers
            }
            DeviceState::Closed | DeviceState::Unstoppable if self.is_stopping => AgentStep::Exit,
            _ if now >= self.last_answer + self.host.timing.renew => AgentStep::Read,
            _ => AgentStep::Wait,
        }
    }

    /// Returns the last moment at which the device may be fed. This is rule 2.
    pub fn feeds_until(&self) -> Option<Duration> {
        match self.device {
            DeviceState::Open if self.unfed_since.is_some() => None,
            DeviceState::Open => self.last_renewal.map(|renewal| renewal.sent_at + self.host.timing.feed),
            // The agent never arms with such a device, so feeding it breaks no promise.
            DeviceState::Unstoppable => Some(Duration::MAX),
            DeviceState::Closed | DeviceState::Orphaned => None,
        }
    }

    /// Returns whether the node is reset if the process ends now.
    pub fn is_device_running(&self) -> bool {
        self.device != DeviceState::Closed
    }

    pub fn is_armed(&self) -> bool {
        self.stored.as_ref().is_some_and(|status| status.state == AgentState::Armed)
    }

    pub fn is_revoked(&self) -> bool {
        self.is_revoked
    }

    fn fault(&self) -> Option<&WatchdogFault> {
        match &self.failed_step {
            Some(step) => Some(&step.fault),
            None => self.inspection_fault.as_ref(),
        }
    }

    /// Returns the ID of the test that has begun and has no result yet.
    fn running_test(&self) -> Option<&str> {
        match &self.incident {
            Some(Incident { id, kind: IncidentKind::TestBegun }) => Some(id),
            _ => None,
        }
    }

    /// Returns the state that the agent works towards.
    fn target_state(&self, lease: &WatchdogLease) -> AgentState {
        if self.is_stopping || lease.is_terminating || self.fault().is_some() {
            return AgentState::Idle;
        }
        match &lease.desired {
            Some(DesiredState::Test { id, .. }) if self.running_test() == Some(id) => AgentState::Testing,
            Some(DesiredState::Arm) if !self.is_resting => AgentState::Armed,
            Some(DesiredState::Watch) => AgentState::Watching,
            Some(DesiredState::Test { .. } | DesiredState::Arm) | None => AgentState::Idle,
        }
    }

    /// Returns the state that the agent reports on its way to `target`.
    fn current_state(&self, lease: &WatchdogLease, target: AgentState, now: Duration) -> AgentState {
        let test_still_feeds =
            target == AgentState::Testing && self.test_feeds_until.is_none_or(|end| now < end);
        // The write that creates a Lease has no precondition, so it could arrive at any later time.
        // Such a write must promise nothing.
        let lease_exists = !lease.resource_version.is_empty();
        match self.device {
            DeviceState::Open if test_still_feeds => AgentState::Changing,
            DeviceState::Open if target.may_reset() && lease_exists => target,
            DeviceState::Closed if !target.may_reset() => target,
            DeviceState::Closed if !self.has_finalizers => AgentState::Idle,
            DeviceState::Open | DeviceState::Closed | DeviceState::Orphaned | DeviceState::Unstoppable => {
                AgentState::Changing
            }
        }
    }

    fn status(&self, lease: &WatchdogLease, state: AgentState) -> AgentStatus {
        AgentStatus {
            boot: self.host.boot.clone(),
            written_on_version: lease.resource_version.clone(),
            state,
            wait_seconds: self.host.timing.wait_seconds(),
            device: self.host.device.clone(),
            is_virtual: self.host.is_virtual,
            may_suspend: self.host.may_suspend,
            is_resting: self.is_resting,
            fault: self.fault().cloned(),
            incident: self.incident.clone(),
        }
    }

    /// Compares everything but the resource version, which differs in every write.
    fn has_stored(&self, status: &AgentStatus) -> bool {
        let Some(stored) = &self.stored else { return false };
        AgentStatus { written_on_version: status.written_on_version.clone(), ..stored.clone() } == *status
    }

    fn is_renewal_due(&self, state: AgentState, now: Duration) -> bool {
        let period = if state == AgentState::Idle { IDLE_RENEWAL } else { self.host.timing.renew };
        self.last_renewal.is_none_or(|renewal| now >= renewal.sent_at + period)
    }
}

/// These methods record what has happened.
impl Agent {
    /// Ends each wait that is over. The caller must call this before each [`Agent::next_step`].
    pub fn advance_to(&mut self, now: Duration) {
        if now >= REST_AFTER_A_RESET {
            self.is_resting = false;
        }
        if let Some(step) = &self.failed_step
            && is_worth_retrying(step.fault.kind)
            && now >= step.at + RETRY_AFTER_A_FAULT
        {
            self.failed_step = None;
        }
        if self.running_test().is_some() && self.device == DeviceState::Open {
            self.test_feeds_until.get_or_insert(now + self.host.timing.feeding_in_a_test());
        } else {
            self.test_feeds_until = None;
        }
        let longest = self.host.timing.longest_unfed_in_a_test();
        if self.unfed_since.is_some_and(|since| now >= since + longest) {
            self.unfed_since = None;
            self.on_fault(fitness::did_not_reset(&self.host.device, longest), now);
        }
    }

    /// `lease` is `None` if the Lease does not exist.
    pub fn on_read(&mut self, lease: Option<WatchdogLease>, now: Duration) {
        // A person ends the rest by deleting the Lease.
        if lease.is_none() {
            self.is_resting = false;
        }
        let lease = lease.unwrap_or_default();
        if self.last_renewal.is_none()
            && let Some(earlier) = &lease.status
        {
            self.take_over_from(earlier);
        }
        if self.stored != lease.status {
            self.stored = None;
        }
        self.on_answer(lease, now);
    }

    /// After this, the agent does not know what the Lease holds until an answer arrives.
    pub fn before_write(&mut self) {
        self.lease = None;
        self.stored = None;
    }

    /// `lease` is the API server's answer to the write that was sent at `sent_at`.
    pub fn on_written(&mut self, lease: WatchdogLease, sent_at: Duration, now: Duration) {
        let Some(status) = lease.status.clone() else { return };
        if let Some(previous) = self.last_renewal
            && previous.state == AgentState::Watching
            && now > previous.sent_at + self.host.timing.time_to_reset()
        {
            let id = format!("{} {}", self.host.boot, now.as_secs());
            let seconds = (now - previous.sent_at).as_secs();
            self.incident = Some(Incident { id, kind: IncidentKind::WouldReset { seconds } });
        }
        self.last_renewal = Some(Renewal { sent_at, state: status.state });
        if status.state == AgentState::Testing {
            self.unfed_since = Some(now);
        }
        self.stored = Some(status);
        self.on_answer(lease, now);
    }

    pub fn on_inspection(&mut self, fault: Option<WatchdogFault>) {
        self.inspection_fault = fault;
    }

    pub fn set_device_state(&mut self, device: DeviceState) {
        self.device = device;
    }

    pub fn set_has_finalizers(&mut self, has_finalizers: bool) {
        self.has_finalizers = has_finalizers;
    }

    pub fn on_fault(&mut self, fault: WatchdogFault, now: Duration) {
        self.end_running_test(IncidentKind::TestFailed { fault: fault.clone() });
        // The fault of an unstoppable device must stay. A later fault might be retried, and so be forgotten.
        if self.device != DeviceState::Unstoppable || self.failed_step.is_none() {
            self.failed_step = Some(FailedStep { fault, at: now });
        }
    }

    pub fn request_stop(&mut self) {
        self.is_stopping = true;
    }

    /// Continues from the status that an earlier process wrote, in this boot or in an earlier one.
    fn take_over_from(&mut self, earlier: &AgentStatus) {
        self.is_resting = earlier.is_resting;
        self.incident = earlier.incident.clone();
        if earlier.boot == self.host.boot {
            self.take_over_in_the_same_boot(earlier);
        } else {
            self.take_over_after_a_reboot(earlier);
        }
    }

    fn take_over_in_the_same_boot(&mut self, earlier: &AgentStatus) {
        if earlier.state.may_reset() {
            self.device = DeviceState::Orphaned;
        }
        if self.running_test().is_some() {
            // This process does not know how long the device has been unfed, so the test proves nothing.
            self.end_running_test(IncidentKind::TestCutShort);
        } else if earlier.state == AgentState::Watching {
            let id = format!("{} {}", earlier.boot, earlier.written_on_version);
            self.incident = Some(Incident { id, kind: IncidentKind::Killed });
        }
    }

    fn take_over_after_a_reboot(&mut self, earlier: &AgentStatus) {
        if self.running_test().is_some() {
            // The fencer trusts the device that the agent names after the reset. It must be the one that was tested.
            let result = if earlier.device != self.host.device {
                IncidentKind::TestFailed { fault: fitness::renumbered(&earlier.device, &self.host.device) }
            } else if earlier.state == AgentState::Testing {
                IncidentKind::TestReset
            } else {
                IncidentKind::TestCutShort
            };
            self.end_running_test(result);
        } else if earlier.state.may_reset() {
            self.is_resting = true;
            self.incident = Some(Incident { id: earlier.boot.clone(), kind: IncidentKind::Reset });
        }
    }

    /// Takes in the Lease that the API server returned, for a read or for a write.
    fn on_answer(&mut self, lease: WatchdogLease, now: Duration) {
        if lease.has_revoked(&self.host.boot) {
            self.is_revoked = true;
        }
        if let Some(DesiredState::Test { boot, id }) = &lease.desired {
            let is_new = self.incident.as_ref().is_none_or(|incident| incident.id != *id);
            if is_new && *boot == self.host.boot {
                self.begin_test(id, now);
            }
        } else if self.running_test().is_some() {
            // The fencer has given up on the test.
            self.incident = None;
        }
        self.last_answer = now;
        self.lease = Some(lease);
    }

    /// A test tries the device again, whatever the result of the last try was.
    fn begin_test(&mut self, id: &str, now: Duration) {
        self.incident = Some(Incident { id: id.into(), kind: IncidentKind::TestBegun });
        if self.device != DeviceState::Unstoppable {
            self.failed_step = None;
        }
        if let Some(fault) = self.fault().cloned() {
            self.on_fault(fault, now);
        }
    }

    /// Does nothing unless a test is running.
    fn end_running_test(&mut self, result: IncidentKind) {
        if let Some(incident) = &mut self.incident
            && incident.kind == IncidentKind::TestBegun
        {
            incident.kind = result;
        }
    }
}

/// Each try opens the device, so the agent retries only a fault that a person or another program can end.
fn is_worth_retrying(fault: WatchdogFaultKind) -> bool {
    match fault {
        WatchdogFaultKind::Missing | WatchdogFaultKind::Busy | WatchdogFaultKind::Account => true,
        WatchdogFaultKind::Software | WatchdogFaultKind::Timeout | WatchdogFaultKind::Unfit => false,
    }
}
