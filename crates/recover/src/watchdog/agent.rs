//! What the agent on a node does next. `daemon/watchdog` carries it out, and tells what came of it.
//!
//! Two rules make the promise. The device is opened or stopped only while the stored claim is `Changing`, by this
//! process's own write. And it is fed only for a while after a write that is known to have succeeded.
//!
//! A time is a `Duration` since the machine's boot.

use std::time::Duration;

use super::fitness;
use super::lease::{Claim, Duty, Fault, FaultKind, Happened, Incident, Task, WatchdogLease};
use super::timing::Timing;

/// After a reset, so that a fault which outlasts it makes no loop of reboots.
const REST: Duration = Duration::from_secs(3600);
/// Each renewal is a write to etcd, which may be on an SD card.
const IDLE_RENEWAL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(60);

/// What stays the same while the process runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Host {
    pub boot: String,
    pub device: String,
    pub is_virtual: bool,
    pub may_suspend: bool,
    pub timing: Timing,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Read,
    /// On the version that the claim follows.
    Write(Claim),
    OpenDevice,
    StopDevice,
    SetFinalizers,
    RemoveFinalizers,
    Wait,
    Exit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Device {
    Closed,
    /// An earlier process of this boot may have left it running.
    Orphaned,
    Open,
    /// It runs, and cannot be stopped.
    Stuck,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Agent {
    host: Host,
    /// `None` where it must be read. One that does not exist has no version.
    pub(super) lease: Option<WatchdogLease>,
    /// Its last write, where that is known to have succeeded.
    pub(super) stored: Option<Claim>,
    /// When the last write that succeeded was sent, and its duty.
    pub(super) renewed: Option<(Duration, Duty)>,
    pub(super) last_answer: Duration,
    device: Device,
    has_finalizers: bool,
    /// What shows without opening the device.
    seen_fault: Option<Fault>,
    /// What a step has run into, and when.
    met_fault: Option<(Fault, Duration)>,
    rests: bool,
    incident: Option<Incident>,
    /// In a test: until when the device is fed, and since when it is not.
    fed_until: Option<Duration>,
    starves_since: Option<Duration>,
    is_revoked: bool,
    is_stopping: bool,
}

impl Agent {
    pub fn new(host: Host) -> Agent {
        Agent {
            host,
            lease: None,
            stored: None,
            renewed: None,
            last_answer: Duration::ZERO,
            device: Device::Closed,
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

    pub fn next(&self, now: Duration) -> Step {
        // A slow call must not hide that a device outlasts its test.
        if self.is_revoked || self.starves_since.is_some() {
            return Step::Wait;
        }
        let Some(lease) = &self.lease else { return Step::Read };
        let wanted = self.wanted(lease);
        let claim = self.claim(lease, self.duty(lease, wanted, now));
        let Some((renewed, _)) = self.renewed.filter(|_| self.has_stored(&claim)) else {
            return Step::Write(claim);
        };
        let renew = self.host.timing.renew;
        if now >= renewed + if claim.duty == Duty::Idle { IDLE_RENEWAL } else { renew } {
            return Step::Write(claim);
        }
        let needs_the_device = wanted.may_reset();
        match self.device {
            Device::Closed if needs_the_device && !self.has_finalizers => Step::SetFinalizers,
            Device::Closed if needs_the_device => Step::OpenDevice,
            Device::Orphaned => Step::OpenDevice,
            Device::Open if !needs_the_device => Step::StopDevice,
            Device::Closed | Device::Stuck if self.has_finalizers => Step::RemoveFinalizers,
            Device::Closed | Device::Stuck if self.is_stopping => Step::Exit,
            _ if now >= self.last_answer + renew => Step::Read,
            _ => Step::Wait,
        }
    }

    /// The last moment at which the device may be fed.
    pub fn feeds_until(&self) -> Option<Duration> {
        match self.device {
            Device::Open if self.starves_since.is_none() => Some(self.renewed?.0 + self.host.timing.feed),
            // It has promised nothing, and never will.
            Device::Stuck => Some(Duration::MAX),
            _ => None,
        }
    }

    /// Whether the node is reset if the process ends now.
    pub fn device_runs(&self) -> bool {
        self.device != Device::Closed
    }

    pub fn is_armed(&self) -> bool {
        self.stored.as_ref().is_some_and(|claim| claim.duty == Duty::Armed)
    }

    pub fn is_revoked(&self) -> bool {
        self.is_revoked
    }

    fn fault(&self) -> Option<&Fault> {
        self.met_fault.as_ref().map(|(fault, _)| fault).or(self.seen_fault.as_ref())
    }

    fn wanted(&self, lease: &WatchdogLease) -> Duty {
        if self.is_stopping || lease.is_terminating || self.fault().is_some() {
            return Duty::Idle;
        }
        match &lease.order {
            Some(Task::Test { id, .. }) if self.is_in_the_test(id) => Duty::Testing,
            Some(Task::Arm) if !self.rests => Duty::Armed,
            Some(Task::Watch) => Duty::Watching,
            _ => Duty::Idle,
        }
    }

    fn is_in_the_test(&self, id: &str) -> bool {
        self.incident
            .as_ref()
            .is_some_and(|incident| incident.id == id && incident.what == Happened::TestBegun)
    }

    fn duty(&self, lease: &WatchdogLease, wanted: Duty, now: Duration) -> Duty {
        match self.device {
            Device::Open if wanted == Duty::Testing && self.fed_until.is_none_or(|end| now < end) => {
                Duty::Changing
            }
            // A creation has no condition, so it could land at any later time.
            Device::Open if wanted.may_reset() && !lease.version.is_empty() => wanted,
            Device::Closed if !wanted.may_reset() => wanted,
            Device::Closed if !self.has_finalizers => Duty::Idle,
            _ => Duty::Changing,
        }
    }

    fn claim(&self, lease: &WatchdogLease, duty: Duty) -> Claim {
        Claim {
            boot: self.host.boot.clone(),
            follows: lease.version.clone(),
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

    fn has_stored(&self, claim: &Claim) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| Claim { follows: claim.follows.clone(), ..stored.clone() } == *claim)
    }
}

/// What it is told.
impl Agent {
    /// Before each step.
    pub fn time_is(&mut self, now: Duration) {
        self.rests &= now < REST;
        // Each try opens the device, so only what another program or a person can mend is tried again.
        self.met_fault.take_if(|(fault, at)| {
            matches!(fault.kind, FaultKind::Missing | FaultKind::Busy | FaultKind::Account)
                && now >= *at + RETRY
        });
        let is_tested = self.incident.as_ref().is_some_and(|incident| incident.what == Happened::TestBegun);
        self.fed_until = (is_tested && self.device == Device::Open)
            .then(|| self.fed_until.unwrap_or(now + self.host.timing.feeding_in_a_test()));
        let longest = self.host.timing.longest_starving();
        if self.starves_since.take_if(|since| now >= *since + longest).is_some() {
            let cause = format!(
                "{} did not reset the node within {} s; see whether the firmware blocks it",
                self.host.device,
                longest.as_secs()
            );
            self.fail(Fault::new(FaultKind::Timeout, cause), now);
        }
    }

    /// `None` where there is no Lease.
    pub fn read(&mut self, lease: Option<WatchdogLease>, now: Duration) {
        // To delete the Lease is how a person ends the rest.
        self.rests &= lease.is_some();
        let lease = lease.unwrap_or_default();
        if let Some(earlier) = lease.claim.as_ref().filter(|_| self.renewed.is_none()) {
            self.follow(earlier);
        }
        self.stored.take_if(|stored| lease.claim.as_ref() != Some(stored));
        self.see(lease, now);
    }

    /// From here on, what is stored is unknown until the answer says so.
    pub fn sends(&mut self) {
        self.lease = None;
        self.stored = None;
    }

    /// `lease` is the answer to the write of its claim, which was sent at `sent`.
    pub fn wrote(&mut self, lease: WatchdogLease, sent: Duration, now: Duration) {
        let Some(claim) = lease.claim.clone() else { return };
        if let Some((last, Duty::Watching)) = self.renewed.replace((sent, claim.duty))
            && now > last + self.host.timing.time_to_reset()
        {
            let id = format!("{} {}", self.host.boot, now.as_secs());
            self.incident =
                Some(Incident { id, what: Happened::WouldReset { seconds: (now - last).as_secs() } });
        }
        if claim.duty == Duty::Testing {
            self.starves_since = Some(now);
        }
        self.stored = Some(claim);
        self.see(lease, now);
    }

    pub fn inspected(&mut self, fault: Option<Fault>) {
        self.seen_fault = fault;
    }

    pub fn device_is(&mut self, device: Device) {
        self.device = device;
    }

    pub fn finalizers_are(&mut self, set: bool) {
        self.has_finalizers = set;
    }

    pub fn fail(&mut self, fault: Fault, now: Duration) {
        if let Some(incident) = self.incident.as_mut().filter(|each| each.what == Happened::TestBegun) {
            incident.what = Happened::TestFailed { fault: fault.clone() };
        }
        // The fault of a device that is stuck must not give way to one that passes.
        if self.device != Device::Stuck || self.met_fault.is_none() {
            self.met_fault = Some((fault, now));
        }
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// Takes over from the process that wrote `earlier`.
    fn follow(&mut self, earlier: &Claim) {
        self.rests = earlier.rests;
        self.incident = earlier.incident.clone();
        let test = self.incident.as_mut().filter(|each| each.what == Happened::TestBegun);
        match (earlier.boot == self.host.boot, test) {
            (true, test) => {
                if earlier.duty.may_reset() {
                    self.device = Device::Orphaned;
                }
                // Nobody knows how long the device has starved.
                if let Some(test) = test {
                    test.what = Happened::TestCutShort;
                } else if earlier.duty == Duty::Watching {
                    let id = format!("{} {}", earlier.boot, earlier.follows);
                    self.incident = Some(Incident { id, what: Happened::Killed });
                }
            }
            // The fencer trusts the device that is named after the reset, so that must be the one which was tested.
            (false, Some(test)) if earlier.device != self.host.device => {
                test.what =
                    Happened::TestFailed { fault: fitness::renumbered(&earlier.device, &self.host.device) };
            }
            (false, Some(test)) if earlier.duty == Duty::Testing => test.what = Happened::TestReset,
            (false, Some(test)) => test.what = Happened::TestCutShort,
            (false, None) if earlier.duty.may_reset() => {
                self.rests = true;
                self.incident = Some(Incident { id: earlier.boot.clone(), what: Happened::Reset });
            }
            (false, None) => {}
        }
    }

    fn see(&mut self, lease: WatchdogLease, now: Duration) {
        self.is_revoked |= lease.has_revoked(&self.host.boot);
        if let Some(Task::Test { boot, id }) = &lease.order
            && *boot == self.host.boot
            && self.incident.as_ref().is_none_or(|incident| incident.id != *id)
        {
            self.begin_a_test(id, now);
        }
        // The fencer has given up on it.
        if !matches!(lease.order, Some(Task::Test { .. })) {
            self.incident.take_if(|incident| incident.what == Happened::TestBegun);
        }
        self.last_answer = now;
        self.lease = Some(lease);
    }

    /// It tries the device again, whatever came of the last try.
    fn begin_a_test(&mut self, id: &str, now: Duration) {
        self.incident = Some(Incident { id: id.into(), what: Happened::TestBegun });
        self.met_fault.take_if(|_| self.device != Device::Stuck);
        if let Some(fault) = self.fault().cloned() {
            self.fail(fault, now);
        }
    }
}
