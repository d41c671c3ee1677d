//! One machine, its Lease and the fencers, and all that can happen to them. The real `Agent` and `Sighting` decide.
//!
//! The clock stands still, and a second that passes makes each remembered time older. So there are only so many states.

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
pub enum Event {
    SecondPasses,
    AgentDecides,
    /// It opens or stops the device, however long ago it decided to.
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
    OrderChanges,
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
    /// `None` while it is off.
    pub machine: Option<Machine>,
    boots: u8,
    /// The boot that the Node names. No other runs its Pods.
    pub named_boot: String,
    late_write: Option<AgentStatus>,
    fencers: Vec<Fencer>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Machine {
    pub boot: String,
    agent: Agent,
    doing: Doing,
    is_about_to_feed: bool,
    /// `None` while the device is stopped.
    unfed: Option<Duration>,
    is_open: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Doing {
    Nothing,
    Opening,
    Stopping,
    Sending { claim: AgentStatus, sent: Duration },
    AwaitingTheAnswer { lease: WatchdogLease, sent: Duration },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Fencer {
    sighting: ObservedLease,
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
            machine: Some(Machine::new("1")),
            boots: 1,
            named_boot: "1".into(),
            late_write: None,
            fencers: vec![Fencer::new(NOW); fencers],
        }
    }

    /// Whether a fencer that waits `haste` too little would release the node now.
    pub fn is_released(&self, haste: Duration) -> bool {
        self.fencers.iter().any(|fencer| self.proof(fencer, haste) == ProofOfDeath::Dead)
    }

    /// `None` where it cannot happen.
    pub fn after(&self, event: Event, haste: Duration) -> Option<World> {
        let mut world = self.clone();
        world.happen(event, haste)?;
        world.forget_what_cannot_matter();
        world.renumber_the_versions();
        Some(world)
    }

    fn proof(&self, fencer: &Fencer, haste: Duration) -> ProofOfDeath {
        fencer.sighting.proof(&self.named_boot, API_CAME_BACK, NOW + haste)
    }

    fn happen(&mut self, event: Event, haste: Duration) -> Option<()> {
        match event {
            Event::SecondPasses => self.pass_a_second(),
            Event::AgentDecides => self.machine.as_mut()?.decide(&self.lease)?,
            Event::AgentActs => self.machine.as_mut()?.act()?,
            Event::WriteLands => {
                let Doing::Sending { claim, sent } = self.machine.as_ref()?.doing.clone() else {
                    return None;
                };
                let lease = self.store(claim)?;
                self.machine.as_mut()?.doing = Doing::AwaitingTheAnswer { lease, sent };
            }
            Event::AnswerArrives => {
                let machine = self.machine.as_mut()?;
                let Doing::AwaitingTheAnswer { lease, sent } = machine.stop_doing() else { return None };
                machine.agent.wrote(lease, sent, NOW);
            }
            Event::AgentGivesUp => self.give_up()?,
            Event::LateWriteLands => {
                let claim = self.late_write.take()?;
                self.store(claim)?;
            }
            Event::FeederReadsTheClock => {
                let machine = self.machine.as_mut()?;
                machine.is_about_to_feed |= NOW <= machine.agent.feeds_until()?;
            }
            Event::FeederFeeds => self.machine.as_mut().filter(|machine| machine.is_about_to_feed)?.feed(),
            Event::AgentRestarts => {
                self.give_up()?;
                self.machine.as_mut()?.restart_the_agent();
            }
            Event::PowerFails => {
                self.give_up()?;
                self.machine = None;
            }
            Event::MachineBoots if self.machine.is_none() && self.boots == 1 => {
                self.boots = 2;
                self.machine = Some(Machine::new("2"));
            }
            Event::MachineBoots => return None,
            Event::KubeletNamesItsBoot => self.named_boot = self.machine.as_ref()?.boot.clone(),
            Event::LeaseIsDeleted => self.lease = None,
            Event::OrderChanges => {
                let lease = self.edit()?;
                lease.desired = lease.desired.take().xor(Some(DesiredState::Arm));
            }
            Event::RestoreAfterAnOutage => {
                self.restore();
                self.fencers.iter_mut().for_each(Fencer::notice_an_outage);
            }
            Event::RestoreInAMoment | Event::RestoreIsTakenForARenewal => {
                let lease = self.restore();
                let is_from_a_watch = event == Event::RestoreIsTakenForARenewal;
                self.fencers.iter_mut().for_each(|fencer| fencer.see(lease.clone(), is_from_a_watch));
            }
            Event::FencerSees(number) => {
                self.fencers[number].see(self.lease.clone()?, true);
            }
            Event::FencersClockGains(number) => {
                let fencer = self.fencers.get_mut(number).filter(|fencer| !fencer.has_gained)?;
                fencer.has_gained = true;
                fencer.age();
            }
            Event::FencerRevokes(number) => {
                let fencer = &self.fencers[number];
                let is_current =
                    fencer.sighting.lease.resource_version == self.lease.as_ref()?.resource_version;
                if self.proof(fencer, haste) != ProofOfDeath::Revocable || !is_current {
                    return None;
                }
                self.edit()?.revoked_boot = Some(self.named_boot.clone());
            }
        }
        Some(())
    }

    fn pass_a_second(&mut self) {
        self.fencers.iter_mut().for_each(Fencer::age);
        let Some(machine) = &mut self.machine else { return };
        machine.age();
        if machine.unfed > Some(TIMING.timeout + TIMING.delay) {
            self.give_up();
            self.machine = None;
        }
    }

    /// The snapshot was taken just after the fencer told the agent to disarm.
    fn restore(&mut self) -> WatchdogLease {
        let claim = AgentStatus {
            boot: "1".into(),
            follows: "older".into(),
            duty: AgentState::Armed,
            wait: TIMING.wait(),
            device: String::new(),
            is_virtual: false,
            may_suspend: false,
            rests: false,
            fault: None,
            incident: None,
        };
        let restored =
            WatchdogLease { resource_version: "old".into(), status: Some(claim), ..Default::default() };
        self.lease.insert(restored).clone()
    }

    fn give_up(&mut self) -> Option<()> {
        if let Doing::Sending { claim, .. } = self.machine.as_mut()?.stop_doing() {
            self.late_write = Some(claim);
        }
        Some(())
    }

    fn takes(&self, claim: &AgentStatus) -> bool {
        self.lease.as_ref().map_or("", |lease| &lease.resource_version) == claim.follows
    }

    fn store(&mut self, claim: AgentStatus) -> Option<WatchdogLease> {
        if !self.takes(&claim) {
            return None;
        }
        self.lease.get_or_insert_default();
        self.edit()?.status = Some(claim);
        self.lease.clone()
    }

    fn edit(&mut self) -> Option<&mut WatchdogLease> {
        let lease = self.lease.as_mut()?;
        lease.resource_version = "new".into();
        Some(lease)
    }

    fn forget_what_cannot_matter(&mut self) {
        // No version comes back, but a Lease can be absent again.
        if self.late_write.as_ref().is_some_and(|claim| !claim.follows.is_empty() && !self.takes(claim)) {
            self.late_write = None;
        }
        // A fencer that has seen an earlier claim cannot revoke, and begins anew with the next that it sees.
        let claim = self.lease.as_ref().and_then(|lease| lease.status.as_ref());
        for fencer in &mut self.fencers {
            let seen = &fencer.sighting.lease;
            if seen.status.is_none() || (seen.status.as_ref() != claim && seen.revoked_boot.is_none()) {
                *fencer = Fencer::new(fencer.sighting.last_seen);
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
        let mut claims = Vec::from_iter(&mut self.late_write);
        leases.extend(self.fencers.iter_mut().map(|fencer| &mut fencer.sighting.lease));
        if let Some(Machine { agent, doing, .. }) = &mut self.machine {
            leases.extend(&mut agent.lease);
            claims.extend(&mut agent.stored);
            match doing {
                Doing::Sending { claim, .. } => claims.push(claim),
                Doing::AwaitingTheAnswer { lease, .. } => leases.push(lease),
                _ => {}
            }
        }
        let mut versions = Vec::new();
        for WatchdogLease { resource_version: version, status: claim, .. } in leases {
            versions.push(version);
            claims.extend(claim);
        }
        versions.extend(claims.into_iter().map(|claim| &mut claim.follows));
        let mut met: Vec<String> = Vec::new();
        for version in versions.into_iter().filter(|version| !version.is_empty()) {
            let number = met.iter().position(|each| each == version).unwrap_or(met.len());
            met.push(std::mem::replace(version, number.to_string()));
        }
    }
}

impl Machine {
    fn new(boot: &str) -> Machine {
        let host = AgentHost {
            boot: boot.into(),
            device: String::new(),
            is_virtual: false,
            may_suspend: false,
            timing: TIMING,
        };
        let agent = Agent::new(host);
        Machine {
            boot: boot.into(),
            agent,
            doing: Doing::Nothing,
            is_about_to_feed: false,
            unfed: None,
            is_open: false,
        }
    }

    fn decide(&mut self, stored: &Option<WatchdogLease>) -> Option<()> {
        if self.doing != Doing::Nothing {
            return None;
        }
        self.agent.time_is(NOW);
        match self.agent.next(NOW) {
            AgentStep::Read => self.agent.read(stored.clone(), NOW),
            AgentStep::Write(claim) => {
                self.agent.sends();
                self.doing = Doing::Sending { claim, sent: NOW };
            }
            AgentStep::OpenDevice => self.doing = Doing::Opening,
            AgentStep::StopDevice => self.doing = Doing::Stopping,
            AgentStep::SetFinalizers => self.agent.finalizers_are(true),
            AgentStep::RemoveFinalizers => self.agent.finalizers_are(false),
            AgentStep::Wait | AgentStep::Exit => return None,
        }
        Some(())
    }

    /// Either saves the machine, however late it comes.
    fn act(&mut self) -> Option<()> {
        self.is_open = match self.stop_doing() {
            Doing::Opening => true,
            Doing::Stopping => false,
            _ => return None,
        };
        self.unfed = self.is_open.then_some(Duration::ZERO);
        self.agent.device_is(if self.is_open { DeviceState::Open } else { DeviceState::Closed });
        Some(())
    }

    fn stop_doing(&mut self) -> Doing {
        std::mem::replace(&mut self.doing, Doing::Nothing)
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
        *self = Machine { unfed: self.unfed, ..Machine::new(&self.boot) };
    }

    fn age(&mut self) {
        let age = |time: &mut Duration| *time = (*time - SECOND).max(NOW - TIMING.feed - SECOND);
        self.unfed = self.unfed.map(|unfed| unfed + SECOND);
        if let Some((renewed, _)) = &mut self.agent.renewed {
            age(renewed);
        }
        if let Doing::Sending { sent, .. } | Doing::AwaitingTheAnswer { sent, .. } = &mut self.doing {
            age(sent);
        }
    }
}

impl Fencer {
    /// It knows of no claim.
    fn new(last_seen: Duration) -> Fencer {
        Fencer {
            sighting: ObservedLease { last_seen, ..ObservedLease::new(WatchdogLease::default(), NOW) },
            has_gained: false,
        }
    }

    fn see(&mut self, lease: WatchdogLease, is_from_a_watch: bool) {
        self.has_gained &= !self.sighting.update(lease, is_from_a_watch, NOW);
    }

    /// All that it has seen so far is from before the API server came back.
    fn notice_an_outage(&mut self) {
        self.sighting.last_seen = API_CAME_BACK;
        self.sighting.renewed_after = self.sighting.renewed_after.min(Some(API_CAME_BACK));
    }

    fn age(&mut self) {
        let since = &mut self.sighting.status_since;
        *since = (*since - SECOND).max(NOW - TIMING.wait() * SECOND);
    }
}
