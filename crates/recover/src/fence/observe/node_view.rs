//! One node at one moment, as a decision sees it.

use std::time::Duration;

use outlive_model::cluster::Loss;
use outlive_model::object::node::Node;
use outlive_model::text::clip;

use super::heartbeats::Pulse;
use super::node::{Dossier, Look};
use super::site::Memory;
use super::workloads::Holdings;
use crate::fence::config::device::Power;
use crate::fence::config::{Config, Machine, Mode, OnLoss};
use crate::fence::decide::step::{Change, First, Step, Switch, Write};
use crate::fence::decide::wait_reason::Hold;
use crate::fence::event::{Note, Reason};
use crate::fence::state::{Boots, Meter, Record, State};
use crate::watchdog::observed_lease::Sighting;

/// Nothing is done on a reading, or a copy of the state, that is older. No machine boots in so short a time.
pub const FRESH: Duration = Duration::from_secs(5);
/// How often a machine is read while something happens to it, and when nothing has for a while.
pub const BUSY_PERIOD: Duration = Duration::from_secs(1);
const CALM_PERIOD: Duration = Duration::from_secs(10);
const CALM_AFTER: Duration = Duration::from_secs(120);
/// A kubelet renews its Lease every 10 s, with a little jitter.
pub const LATE_HEARTBEAT: Duration = Duration::from_secs(12);
const MAX_MESSAGE: usize = 600;

pub struct View<'a> {
    pub name: &'a str,
    pub config: &'a Config,
    pub machine: &'a Machine,
    /// As last seen, by a watch or a read.
    pub node: &'a Node,
    pub pulse: &'a Pulse,
    pub record: &'a Record,
    pub memory: &'a Memory,
    pub dossier: &'a Dossier,
    pub now: Duration,
}

impl<'a> View<'a> {
    pub fn new(memory: &'a Memory, name: &'a str, dossier: &'a Dossier, now: Duration) -> Result<Self, Hold> {
        let config = &memory.config;
        let machine = config.nodes.get(name).ok_or(Hold::NoDevice)?;
        if let Some(cause) = &memory.state_problem {
            return Err(Hold::StateUnread(cause.clone()));
        }
        if memory.hearing.last_contact().is_none_or(|last| now > last + FRESH) {
            return Err(Hold::NoApiServer);
        }
        let (node, pulse) = memory.hearing.node(name).ok_or(Hold::NoSuchNode)?;
        Ok(View {
            name,
            config,
            machine,
            node,
            pulse,
            record: memory.state().record(name),
            memory,
            dossier,
            now,
        })
    }

    pub fn is_silent(&self) -> bool {
        !self.is_not_silent(self.pulse)
    }

    /// Unlike [`View::hears`], this holds for a node that a new replica has not had the time to hear.
    pub fn is_not_silent(&self, pulse: &Pulse) -> bool {
        self.now < pulse.quiet_since + self.config.suspect_after
    }

    /// Whether a heartbeat is overdue. The devices are read from then on, so that their evidence is in by `suspectAfter`.
    pub fn is_late(&self) -> bool {
        self.now >= self.pulse.quiet_since + LATE_HEARTBEAT.min(self.config.suspect_after * 3 / 5)
    }

    /// For how long a look proves that no heartbeat came.
    pub fn silence(&self, look: &Look) -> Duration {
        look.began.saturating_sub(self.pulse.quiet_since)
    }

    pub fn hears(&self, pulse: &Pulse) -> bool {
        pulse.heard.is_some_and(|heard| self.now < heard + self.config.suspect_after)
    }

    pub fn boots_of_the_nodes_that_are_heard(&self) -> Boots {
        let heard = self.memory.hearing.nodes().filter(|(_, pulse)| self.hears(pulse));
        heard.map(|(node, _)| (node.name().into(), node.boot().into())).collect()
    }

    /// A Lease that a program on the node has renewed after `since`.
    pub fn program_heard_since(&self, holdings: &Holdings, since: Duration) -> Option<String> {
        self.memory.hearing.program_on(self.name, |namespace, name| holdings.has_pod(namespace, name), since)
    }

    pub fn is_own_node(&self) -> bool {
        self.memory.own_node.as_deref() == Some(self.name)
    }

    pub fn watchdog(&self) -> Option<&'a Sighting> {
        self.memory.hearing.watchdogs.get(self.name)
    }

    /// The last look, unless the record has changed since it began.
    pub fn current_look(&self) -> Option<&'a Look> {
        self.dossier.look().filter(|look| look.asked >= self.memory.changed(self.name))
    }

    pub fn look_every(&self, period: Duration) -> First<&'a Look> {
        self.current_look().filter(|look| self.now < look.ended + period).ok_or(Step::Look)
    }

    pub fn period(&self) -> Duration {
        let last_news = self.pulse.quiet_since.max(self.memory.changed(self.name));
        // A person may switch the machine off and on while a force is pending, and its boot must not be missed.
        if self.now < last_news + self.config.force_after.max(self.config.boot_grace) + CALM_AFTER {
            BUSY_PERIOD
        } else {
            CALM_PERIOD
        }
    }

    /// What the node holds, from a survey that began at `since` or later.
    pub fn holdings(&self, since: Duration, period: Duration) -> First<Result<&'a Holdings, Hold>> {
        let survey =
            self.dossier.survey.as_ref().filter(|survey| survey.began >= since).ok_or(Step::Survey)?;
        // A look takes up to `FRESH` after its slow devices, and must not outdate the survey that came before it.
        let slow_devices = self.dossier.last_look().map_or(Duration::ZERO, |look| look.began - look.asked);
        let keeps = slow_devices + if survey.holdings.is_ok() { period + FRESH } else { FRESH };
        if self.now >= survey.ended + keeps {
            return Err(Step::Survey);
        }
        Ok(survey.holdings.as_ref().map_err(|cause| Hold::HoldingsUnread(cause.clone())))
    }

    /// Until when something may be done on a look.
    pub fn deadline(&self, look: &Look) -> First<Duration> {
        let deadline = look.began + FRESH;
        if self.now < deadline {
            Ok(deadline)
        } else if look.ended >= deadline {
            Err(Hold::SlowReading.into())
        } else {
            Err(Step::Look)
        }
    }

    pub fn is_distrusted(&self) -> bool {
        let distrusted = &self.record.distrusted;
        !distrusted.is_empty()
            && self.machine.power.iter().any(|device| distrusted.contains(&device.to_string()))
    }

    pub fn check_trust(&self) -> Result<(), Hold> {
        if self.machine.power.is_empty() {
            Err(Hold::NoPowerDevice)
        } else if self.is_distrusted() {
            Err(Hold::Distrusted { node: self.name.into() })
        } else if self.wirings_differ() {
            Err(Hold::WiringsDiffer)
        } else if self.is_tested_or_verified() {
            Ok(())
        } else {
            Err(Hold::Untested { node: self.name.into() })
        }
    }

    pub fn is_tested_or_verified(&self) -> bool {
        self.machine.verified || self.record.is_tested(self.machine, self.node)
    }

    /// Whether another replica that runs has other devices for the node. One of the two is wrong.
    pub fn wirings_differ(&self) -> bool {
        let clock = self.memory.clock(self.now);
        let running = self.memory.other_replicas.iter().filter(|replica| clock <= replica.until);
        running
            .filter_map(|replica| replica.by_node.get(self.name))
            .any(|wiring| !self.machine.has_wiring(wiring))
    }

    /// What the meters of its present wiring have shown, if they ever showed a draw.
    pub fn meter(&self) -> Option<&'a Meter> {
        self.record.meter.as_ref().filter(|meter| meter.wiring == self.machine.wiring)
    }

    /// Whether its meters have shown the machine drawing power in this boot while it was heard, and can be believed.
    pub fn is_metered(&self) -> bool {
        self.meter().is_some_and(|meter| !meter.is_unreliable && meter.drew_in_boot == self.node.boot())
    }

    /// Whether every device has answered, and is the very one that is trusted.
    pub fn check_readings(&self, look: &Look) -> Result<(), Hold> {
        self.check_answers(look)?;
        self.check_identities(look)
    }

    /// Refuses a look in which another device answered than the one that is trusted.
    pub fn check_identities(&self, look: &Look) -> Result<(), Hold> {
        for (device, reading) in self.machine.power.iter().zip(&look.readings) {
            let device = device.to_string();
            if let (Some(trusted), Ok(measured)) = (self.record.identities.get(&device), reading)
                && measured.identity.as_ref() != Some(trusted)
            {
                return Err(Hold::DeviceChanged { device, node: self.name.into() });
            }
        }
        Ok(())
    }

    pub fn check_answers(&self, look: &Look) -> Result<(), Hold> {
        for (device, reading) in self.machine.power.iter().zip(&look.readings) {
            if let Err(cause) = reading {
                return Err(Hold::Unreadable { device: device.to_string(), cause: cause.clone() });
            }
        }
        Ok(())
    }

    /// A release that would lose something waits, unless the configuration says otherwise.
    pub fn check_the_loss(&self, loss: Option<&(String, Loss)>) -> Result<(), Hold> {
        match loss.filter(|_| self.config.on_loss == OnLoss::Wait) {
            Some((pod, loss)) => Err(Hold::WouldLose { pod: pod.clone(), loss: loss.clone() }),
            None => Ok(()),
        }
    }

    pub fn check_not_paused(&self) -> Result<(), Hold> {
        match self.memory.state().pause_at(self.memory.clock(self.now)) {
            Some(pause) => Err(Hold::Paused { until: pause.until }),
            None => Ok(()),
        }
    }

    /// `evidence` says what showed that a device does not power the node.
    pub fn distrust(&self, evidence: &str) -> Write {
        let message = format!(
            "{evidence}. The node will not be fenced until its wiring is put right and passes: outlive fence test {}",
            self.name
        );
        self.tell(self.write(|record| record.distrust(self.machine)), Reason::WiringWrong, &message)
    }

    /// `would` is what it is about to do, such as "release it".
    pub fn check_enforcing(&self, would: &'static str) -> Result<(), Hold> {
        if self.config.mode == Mode::Enforce { Ok(()) } else { Err(Hold::Observing { would }) }
    }

    pub fn change(&self, what: Change, look: &Look) -> First<Step> {
        Ok(Step::Change { what, by: self.deadline(look)? })
    }

    pub fn switch(&self, to: Power, entries: Vec<usize>, look: &Look) -> First<Option<Switch>> {
        Ok(Some(Switch { to, entries, by: self.deadline(look)? }))
    }

    /// The mark of the next write.
    pub fn mark(&self) -> u64 {
        self.memory.state().writes + 1
    }

    pub fn write(&self, edit: impl FnOnce(&mut Record)) -> Write {
        self.write_state(|state| edit(state.record_mut(self.name)))
    }

    pub fn write_state(&self, edit: impl FnOnce(&mut State)) -> Write {
        let mut state = self.memory.state().clone();
        state.writes = self.mark();
        edit(&mut state);
        Write { state, note: None, switch: None }
    }

    pub fn tell(&self, write: Write, reason: Reason, message: &str) -> Write {
        self.tell_of(self.name, write, reason, message)
    }

    pub fn tell_of(&self, node: &str, mut write: Write, reason: Reason, message: &str) -> Write {
        let note = Note { node: node.into(), reason, message: clip(message, MAX_MESSAGE) };
        write.state.remember(&note, self.memory.clock(self.now));
        write.note = Some(note);
        write
    }
}
