//! Models one machine, its Lease and the fencers. The real `Agent` and `ObservedLease` make the decisions.
//!
//! The clock stands still, and a second that passes makes each remembered time older. So the states are finite.

use std::time::Duration;

use crate::watchdog::agent::{Agent, AgentHost, AgentStep, DeviceState};
use crate::watchdog::lease::{AgentState, AgentStatus, DesiredState, WatchdogLease};
use crate::watchdog::observed_lease::{ObservedLease, ProofOfDeath};
use crate::watchdog::timing::Timing;

const SECOND: Duration = Duration::from_secs(1);
const NOW: Duration = Duration::from_secs(100);
const API_CAME_BACK: Duration = Duration::ZERO;
/// A boot lives for up to 6 s, in which a fast clock counts 7.3 s. So the wait is 8 s.
pub const TIMING: Timing =
    Timing { renew: SECOND, feed: Duration::from_secs(2), timeout: SECOND, delay: SECOND, drift_percent: 10 };

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ModelEvent {
    SecondPasses,
    AgentDecides,
    /// The agent opens or stops the device, however long ago it decided to.
    AgentActs,
    WriteLands,
    AnswerArrives,
    /// The write may have landed, may land later, or is lost.
    AgentGivesUp,
    LateWriteLands,
    FeederReadsTheClock,
    FeederFeeds,
    AgentRestarts,
    PowerFails,
    MachineBoots,
    KubeletNamesItsBoot,
    LeaseIsDeleted,
    DesiredStateChanges,
    /// A restore of etcd brings back an old promise, and the fencers notice that the API server was away.
    RestoreAfterAnOutage,
    /// The fencers notice no outage, and find the old promise when they list the Leases again.
    RestoreInAMoment,
    /// This is the fault that the protocol guards against.
    RestoreIsTakenForARenewal,
    FencerSees(usize),
    FencersClockGains(usize),
    FencerRevokes(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct World {
    lease: Option<WatchdogLease>,
    /// This is `None` while the machine is off.
    pub machine: Option<ModelMachine>,
    boots: u8,
    /// The Node's status names this boot. No other boot runs the Node's Pods.
    pub named_boot: String,
    late_write: Option<AgentStatus>,
    fencers: Vec<ModelFencer>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ModelMachine {
    pub boot: String,
    agent: Agent,
    activity: Activity,
    is_about_to_feed: bool,
    /// The device has been unfed for this long. This is `None` while the device is stopped.
    unfed: Option<Duration>,
    is_open: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Activity {
    Nothing,
    Opening,
    Stopping,
    Sending { status: AgentStatus, sent: Duration },
    AwaitingTheAnswer { lease: WatchdogLease, sent: Duration },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct ModelFencer {
    observed: ObservedLease,
    has_gained: bool,
}

impl World {
    pub fn new(fencers: usize) -> World {
        World {
            lease: Some(WatchdogLease {
                resource_version: "0".into(),
                desired: Some(DesiredState::Arm),
                ..Default::default()
            }),
            machine: Some(ModelMachine::new("1")),
            boots: 1,
            named_boot: "1".into(),
            late_write: None,
            fencers: vec![ModelFencer::new(NOW); fencers],
        }
    }

    /// Returns whether a fencer whose wait is too short by `shortened_by` would release the node now.
    pub fn is_released(&self, shortened_by: Duration) -> bool {
        self.fencers.iter().any(|fencer| self.proof(fencer, shortened_by) == ProofOfDeath::Dead)
    }

    /// Returns `None` if the event cannot happen in this state.
    pub fn after(&self, event: ModelEvent, shortened_by: Duration) -> Option<World> {
        let mut world = self.clone();
        world.happen(event, shortened_by)?;
        world.forget_what_cannot_matter();
        world.renumber_the_versions();
        Some(world)
    }

    fn proof(&self, fencer: &ModelFencer, shortened_by: Duration) -> ProofOfDeath {
        fencer.observed.proof(&self.named_boot, API_CAME_BACK, NOW + shortened_by)
    }

    fn happen(&mut self, event: ModelEvent, shortened_by: Duration) -> Option<()> {
        match event {
            ModelEvent::SecondPasses => self.pass_a_second(),
            ModelEvent::AgentDecides => self.machine.as_mut()?.decide(&self.lease)?,
            ModelEvent::AgentActs => self.machine.as_mut()?.act()?,
            ModelEvent::WriteLands => {
                let Activity::Sending { status, sent } = self.machine.as_ref()?.activity.clone() else {
                    return None;
                };
                let lease = self.store(status)?;
                self.machine.as_mut()?.activity = Activity::AwaitingTheAnswer { lease, sent };
            }
            ModelEvent::AnswerArrives => {
                let machine = self.machine.as_mut()?;
                let Activity::AwaitingTheAnswer { lease, sent } = machine.finish_activity() else {
                    return None;
                };
                machine.agent.on_written(lease, sent, NOW);
            }
            ModelEvent::AgentGivesUp => self.give_up()?,
            ModelEvent::LateWriteLands => {
                let status = self.late_write.take()?;
                self.store(status)?;
            }
            ModelEvent::FeederReadsTheClock => {
                let machine = self.machine.as_mut()?;
                machine.is_about_to_feed |= NOW <= machine.agent.feeds_until()?;
            }
            ModelEvent::FeederFeeds => {
                self.machine.as_mut().filter(|machine| machine.is_about_to_feed)?.feed()
            }
            ModelEvent::AgentRestarts => {
                self.give_up()?;
                self.machine.as_mut()?.restart_the_agent();
            }
            ModelEvent::PowerFails => {
                self.give_up()?;
                self.machine = None;
            }
            ModelEvent::MachineBoots if self.machine.is_none() && self.boots == 1 => {
                self.boots = 2;
                self.machine = Some(ModelMachine::new("2"));
            }
            ModelEvent::MachineBoots => return None,
            ModelEvent::KubeletNamesItsBoot => self.named_boot = self.machine.as_ref()?.boot.clone(),
            ModelEvent::LeaseIsDeleted => self.lease = None,
            ModelEvent::DesiredStateChanges => {
                let lease = self.edit()?;
                lease.desired = lease.desired.take().xor(Some(DesiredState::Arm));
            }
            ModelEvent::RestoreAfterAnOutage => {
                self.restore();
                self.fencers.iter_mut().for_each(ModelFencer::notice_an_outage);
            }
            ModelEvent::RestoreInAMoment | ModelEvent::RestoreIsTakenForARenewal => {
                let lease = self.restore();
                let is_from_a_watch = event == ModelEvent::RestoreIsTakenForARenewal;
                self.fencers.iter_mut().for_each(|fencer| fencer.see(lease.clone(), is_from_a_watch));
            }
            ModelEvent::FencerSees(number) => {
                self.fencers[number].see(self.lease.clone()?, true);
            }
            ModelEvent::FencersClockGains(number) => {
                let fencer = self.fencers.get_mut(number).filter(|fencer| !fencer.has_gained)?;
                fencer.has_gained = true;
                fencer.age();
            }
            ModelEvent::FencerRevokes(number) => {
                let fencer = &self.fencers[number];
                let is_current =
                    fencer.observed.lease.resource_version == self.lease.as_ref()?.resource_version;
                if self.proof(fencer, shortened_by) != ProofOfDeath::Revocable || !is_current {
                    return None;
                }
                self.edit()?.revoked_boot = Some(self.named_boot.clone());
            }
        }
        Some(())
    }

    fn pass_a_second(&mut self) {
        self.fencers.iter_mut().for_each(ModelFencer::age);
        let Some(machine) = &mut self.machine else { return };
        machine.age();
        if machine.unfed > Some(TIMING.timeout + TIMING.delay) {
            self.give_up();
            self.machine = None;
        }
    }

    /// The snapshot was taken just after the fencer told the agent to disarm.
    fn restore(&mut self) -> WatchdogLease {
        let status = AgentStatus {
            boot: "1".into(),
            written_on_version: "older".into(),
            state: AgentState::Armed,
            wait_seconds: TIMING.wait_seconds(),
            device: String::new(),
            is_virtual: false,
            may_suspend: false,
            is_resting: false,
            fault: None,
            incident: None,
        };
        let restored =
            WatchdogLease { resource_version: "old".into(), status: Some(status), ..Default::default() };
        self.lease.insert(restored).clone()
    }

    fn give_up(&mut self) -> Option<()> {
        if let Activity::Sending { status, .. } = self.machine.as_mut()?.finish_activity() {
            self.late_write = Some(status);
        }
        Some(())
    }

    fn accepts(&self, status: &AgentStatus) -> bool {
        self.lease.as_ref().map_or("", |lease| &lease.resource_version) == status.written_on_version
    }

    fn store(&mut self, status: AgentStatus) -> Option<WatchdogLease> {
        if !self.accepts(&status) {
            return None;
        }
        self.lease.get_or_insert_default();
        self.edit()?.status = Some(status);
        self.lease.clone()
    }

    fn edit(&mut self) -> Option<&mut WatchdogLease> {
        let lease = self.lease.as_mut()?;
        lease.resource_version = "new".into();
        Some(lease)
    }

    fn forget_what_cannot_matter(&mut self) {
        // No version comes back, but a Lease can be absent again.
        if self
            .late_write
            .as_ref()
            .is_some_and(|status| !status.written_on_version.is_empty() && !self.accepts(status))
        {
            self.late_write = None;
        }
        // A fencer that has seen an earlier status cannot revoke, and begins anew with the next that it sees.
        let status = self.lease.as_ref().and_then(|lease| lease.status.as_ref());
        for fencer in &mut self.fencers {
            let seen = &fencer.observed.lease;
            if seen.status.is_none() || (seen.status.as_ref() != status && seen.revoked_boot.is_none()) {
                *fencer = ModelFencer::new(fencer.observed.last_seen);
            }
        }
        // The agent may read at any time.
        if let Some(machine) = &mut self.machine {
            machine.agent.last_answer = Duration::ZERO;
        }
    }

    /// Versions are only ever compared for equality.
    fn renumber_the_versions(&mut self) {
        let mut leases = Vec::from_iter(&mut self.lease);
        let mut statuses = Vec::from_iter(&mut self.late_write);
        leases.extend(self.fencers.iter_mut().map(|fencer| &mut fencer.observed.lease));
        if let Some(ModelMachine { agent, activity, .. }) = &mut self.machine {
            leases.extend(&mut agent.lease);
            statuses.extend(&mut agent.stored);
            match activity {
                Activity::Sending { status, .. } => statuses.push(status),
                Activity::AwaitingTheAnswer { lease, .. } => leases.push(lease),
                _ => {}
            }
        }
        let mut versions = Vec::new();
        for WatchdogLease { resource_version: version, status, .. } in leases {
            versions.push(version);
            statuses.extend(status);
        }
        versions.extend(statuses.into_iter().map(|status| &mut status.written_on_version));
        let mut seen: Vec<String> = Vec::new();
        for version in versions.into_iter().filter(|version| !version.is_empty()) {
            let number = seen.iter().position(|each| each == version).unwrap_or(seen.len());
            seen.push(std::mem::replace(version, number.to_string()));
        }
    }
}

impl ModelMachine {
    fn new(boot: &str) -> ModelMachine {
        let host = AgentHost {
            boot: boot.into(),
            device: String::new(),
            is_virtual: false,
            may_suspend: false,
            timing: TIMING,
        };
        let agent = Agent::new(host);
        ModelMachine {
            boot: boot.into(),
            agent,
            activity: Activity::Nothing,
            is_about_to_feed: false,
            unfed: None,
            is_open: false,
        }
    }

    fn decide(&mut self, stored: &Option<WatchdogLease>) -> Option<()> {
        if self.activity != Activity::Nothing {
            return None;
        }
        self.agent.advance_to(NOW);
        match self.agent.next_step(NOW) {
            AgentStep::Read => self.agent.on_read(stored.clone(), NOW),
            AgentStep::Write(status) => {
                self.agent.before_write();
                self.activity = Activity::Sending { status, sent: NOW };
            }
            AgentStep::OpenDevice => self.activity = Activity::Opening,
            AgentStep::StopDevice => self.activity = Activity::Stopping,
            AgentStep::SetFinalizers => self.agent.set_has_finalizers(true),
            AgentStep::RemoveFinalizers => self.agent.set_has_finalizers(false),
            AgentStep::Wait | AgentStep::Exit => return None,
        }
        Some(())
    }

    /// Both opening and stopping the device prevent the reset, however late they come.
    fn act(&mut self) -> Option<()> {
        self.is_open = match self.finish_activity() {
            Activity::Opening => true,
            Activity::Stopping => false,
            _ => return None,
        };
        self.unfed = self.is_open.then_some(Duration::ZERO);
        self.agent.set_device_state(if self.is_open { DeviceState::Open } else { DeviceState::Closed });
        Some(())
    }

    fn finish_activity(&mut self) -> Activity {
        std::mem::replace(&mut self.activity, Activity::Nothing)
    }

    fn feed(&mut self) {
        self.is_about_to_feed = false;
        if self.is_open && self.unfed <= Some(TIMING.timeout) {
            self.unfed = Some(Duration::ZERO);
        }
    }

    /// The kernel feeds a device that is closed without the magic letter.
    fn restart_the_agent(&mut self) {
        self.feed();
        *self = ModelMachine { unfed: self.unfed, ..ModelMachine::new(&self.boot) };
    }

    fn age(&mut self) {
        let age = |time: &mut Duration| *time = (*time - SECOND).max(NOW - TIMING.feed - SECOND);
        self.unfed = self.unfed.map(|unfed| unfed + SECOND);
        if let Some(renewal) = &mut self.agent.last_renewal {
            age(&mut renewal.sent_at);
        }
        if let Activity::Sending { sent, .. } | Activity::AwaitingTheAnswer { sent, .. } = &mut self.activity
        {
            age(sent);
        }
    }
}

impl ModelFencer {
    /// Returns a fencer that has seen no status.
    fn new(last_seen: Duration) -> ModelFencer {
        ModelFencer {
            observed: ObservedLease { last_seen, ..ObservedLease::new(WatchdogLease::default(), NOW) },
            has_gained: false,
        }
    }

    fn see(&mut self, lease: WatchdogLease, is_from_a_watch: bool) {
        self.has_gained &= !self.observed.update(lease, is_from_a_watch, NOW);
    }

    /// All that the fencer has seen so far is from before the API server came back.
    fn notice_an_outage(&mut self) {
        self.observed.last_seen = API_CAME_BACK;
        self.observed.renewed_after = self.observed.renewed_after.min(Some(API_CAME_BACK));
    }

    fn age(&mut self) {
        let since = &mut self.observed.status_since;
        *since = (*since - SECOND).max(NOW - TIMING.wait_seconds() * SECOND);
    }
}
