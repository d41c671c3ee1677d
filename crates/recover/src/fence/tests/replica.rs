//! A simulated replica. It does what `src/fencer` does, one call at a time, so that anything can come between two.

use std::time::Duration;

use outlive_model::object::node::Node;

use super::agent;
use super::referee::{Referee, ReplicaKnowledge, Violation};
use super::world::{CLEARING, ReadyCondition, RunState, SimulatedTaint, SimulatedWatchEvent, World};
use crate::fence::config::FenceConfig;
use crate::fence::config::device::{DeviceReading, Measurement, Power};
use crate::fence::decide::step::{FenceStep, LeaseEdit, NodeChange, PowerCommand, StateWrite};
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::next_step;
use crate::fence::observe::entity_history::EntityHistory;
use crate::fence::observe::heartbeats::LeaseSource;
use crate::fence::observe::node::{NodeObservations, WorkloadReading};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::site::SiteObservations;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::{FenceDrill, PowerCycle};

/// A safety measure that a test can take away. The replica then hides an input from the decision, or does not do
/// what the step says.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Guard {
    ExplicitOff,
    TestedWiring,
    Deadline,
    ConditionalChange,
    SomethingToFree,
    Cordon,
    OwnNode,
    Quorum,
    BootGrace,
    Identity,
    Uptime,
    Programs,
    LongForceAfter,
    LastCopy,
    SecondCommand,
    EmergencyPowerOn,
    StoredDeadline,
    MemoryOfADrill,
    ReadingsWithoutAGap,
}

#[derive(Default)]
enum NextCall {
    #[default]
    Decide,
    ReadLease(PowerReading),
    ReadPlug(PowerReading),
    Report(PowerReading),
    Change(NodeChange, Duration),
    /// The number is the state's count of writes at the time of the decision.
    Write(Box<StateWrite>, u64),
    Switch(PowerCommand),
    EmergencyPowerOn,
    EditLease(LeaseEdit),
}

#[derive(Default)]
pub struct SimulatedWorker {
    next: NextCall,
    pub observed: NodeObservations,
    entities: EntityHistory,
    entities_read_at: u64,
    pub stalled_until: u64,
    pub wait_code: Option<WaitReason>,
    last_off: u64,
    /// The last write was part of a drill.
    is_in_a_drill: bool,
}

pub struct SimulatedReplica {
    pub machine: Option<usize>,
    /// The replica has one worker for each plug.
    pub workers: Vec<SimulatedWorker>,
    pub observations: SiteObservations,
    pub watch_lag: u64,
    pub watch_is_dead: bool,
    /// The replica reaches the plugs, but no API server.
    pub is_cut_off: bool,
    /// The next write is stored, and its answer lost.
    pub loses_an_answer: bool,
    /// The API server refuses each taint, as it might because of a webhook.
    pub taints_are_refused: bool,
    without: Option<Guard>,
    started: u64,
    awake_since: u64,
    last_poll: u64,
    events_seen: usize,
}

impl SimulatedReplica {
    pub fn start(
        world: &World,
        mut config: FenceConfig,
        machine: Option<usize>,
        without: Option<Guard>,
    ) -> SimulatedReplica {
        match without {
            Some(Guard::TestedWiring) => {
                config.nodes.values_mut().for_each(|machine| machine.verified = true)
            }
            Some(Guard::BootGrace) => config.boot_grace = Duration::ZERO,
            Some(Guard::LongForceAfter) => {
                config.force_after = config.force_after.min(Duration::from_secs(45))
            }
            _ => {}
        }
        let own_node =
            machine.filter(|_| without != Some(Guard::OwnNode)).map(|own| world.machines[own].name.clone());
        let mut observations = SiteObservations::new(config, own_node);
        observations.epoch = jiff::Timestamp::from_second(world.now.cast_signed()).unwrap();
        observations.heartbeats.watchdog_namespace = agent::NAMESPACE.into();
        SimulatedReplica {
            machine,
            workers: world.plugs.iter().map(|_| SimulatedWorker::default()).collect(),
            observations,
            watch_lag: 0,
            watch_is_dead: true,
            is_cut_off: false,
            loses_an_answer: false,
            taints_are_refused: false,
            without,
            started: world.now,
            awake_since: world.now,
            last_poll: world.now,
            events_seen: 0,
        }
    }

    pub fn is_without(&self, guard: Guard) -> bool {
        self.without == Some(guard)
    }

    pub fn knows_of_a_running_drill(&self) -> bool {
        self.observations.state().record("n0").running_drill().is_some()
    }

    /// The replica's own clock starts at 0 when the replica starts.
    fn now(&self, world: &World) -> Duration {
        Duration::from_secs(world.now - self.started)
    }

    fn reaches_the_api(&self, world: &World) -> bool {
        !world.api_is_down
            && !self.is_cut_off
            && self.machine.is_none_or(|own| world.machines[own].reaches_the_network())
    }

    fn as_shown(&self, node: &Node) -> Node {
        let mut node = node.clone();
        match self.without {
            Some(Guard::Cordon) => node.spec.unschedulable = false,
            Some(Guard::Quorum) => node.metadata.labels = Default::default(),
            _ => {}
        }
        node
    }

    pub fn poll_and_listen(&mut self, world: &World) {
        let now = self.now(world);
        if !self.reaches_the_api(world) {
            self.observations.heartbeats.last_outage = now;
            return;
        }
        if world.now > self.last_poll + world.timers.suspect_after {
            self.awake_since = world.now;
        }
        let was_failing = world.now > self.last_poll + 1;
        self.last_poll = world.now;
        self.read_state(world);
        if self.observations.heartbeats.contact(now, now, self.observations.config.suspect_after)
            || was_failing
        {
            self.list(world);
        }
        while let Some((at, event)) = world.events.get(self.events_seen) {
            if self.watch_is_dead || at + self.watch_lag > world.now {
                break;
            }
            self.events_seen += 1;
            match event {
                SimulatedWatchEvent::Node(node) => {
                    self.observations.heartbeats.see_node(self.as_shown(node), now)
                }
                SimulatedWatchEvent::Lease(lease)
                    if self.without == Some(Guard::Programs) && lease.metadata.namespace == "kube-system" => {
                }
                SimulatedWatchEvent::Lease(lease) => {
                    self.observations.heartbeats.see_lease(lease.clone(), LeaseSource::Watch, now);
                }
            }
        }
    }

    fn read_state(&mut self, world: &World) {
        if self.observations.state().writes == world.state.writes {
            return;
        }
        let mut state = world.state.clone();
        if self.is_without(Guard::StoredDeadline)
            && let Some(FenceDrill::Running(drill)) = &mut state.record_mut("n0").drill
        {
            drill.power_on_by = jiff::Timestamp::MAX;
        }
        if self.is_without(Guard::MemoryOfADrill) {
            state.record_mut("n0").drill.get_or_insert(FenceDrill::Refused { cause: String::new() });
        }
        self.observations.see_state(state, self.now(world));
    }

    fn list(&mut self, world: &World) {
        for machine in &world.machines {
            self.observations.heartbeats.see_node(self.as_shown(&machine.node), self.now(world));
            let of_the_agent = machine.agent.as_ref().map(|agent| agent.lease(&machine.name));
            for lease in
                [Some(machine.lease.clone()), machine.program.clone(), of_the_agent].into_iter().flatten()
            {
                self.observations.heartbeats.see_lease(lease, LeaseSource::Read, self.now(world));
            }
        }
        self.events_seen = world.events.len();
        self.watch_is_dead = false;
    }

    /// Makes one call for one machine. Returns whether there is more to do just now.
    pub fn call(
        &mut self,
        world: &mut World,
        referee: &mut Referee,
        number: usize,
    ) -> Result<bool, Violation> {
        let now = self.now(world);
        let keeps_deadlines = self.without != Some(Guard::Deadline);
        let next = match std::mem::take(&mut self.workers[number].next) {
            NextCall::Decide => return Ok(self.decide(world, number)),
            NextCall::ReadPlug(reading) => {
                NextCall::Report(PowerReading { devices: vec![self.read_plug(world, number)], ..reading })
            }
            NextCall::Report(reading) => {
                if reading.all_read(Power::Off) {
                    self.workers[number].last_off = world.now;
                }
                // Each reading is shown twice, so one Off after a gap is enough.
                if self.is_without(Guard::ReadingsWithoutAGap) {
                    let ended = now.saturating_sub(Duration::from_secs(1));
                    self.workers[number].observed.see_power(PowerReading { ended, ..reading.clone() });
                }
                self.workers[number].observed.see_power(PowerReading { ended: now, ..reading });
                NextCall::Decide
            }
            NextCall::Switch(switch) => {
                if now < switch.by || !keeps_deadlines {
                    self.switch(world, referee, number, switch.to)?;
                }
                NextCall::Decide
            }
            NextCall::EmergencyPowerOn => {
                let is_taken = self.is_without(Guard::EmergencyPowerOn)
                    || self.switch(world, referee, number, Power::On)?;
                let observed = &mut self.workers[number].observed;
                observed.invalidate_power_reading();
                observed.see_emergency_power_on(is_taken, now);
                NextCall::Decide
            }
            _ if !self.reaches_the_api(world) => return Ok(false),
            NextCall::EditLease(edit) => {
                let machine = &mut world.machines[number];
                let agent = machine.agent.as_mut().unwrap();
                agent.edit(edit);
                self.observations.heartbeats.see_lease(agent.lease(&machine.name), LeaseSource::Read, now);
                world.events.push((world.now, SimulatedWatchEvent::Lease(agent.lease(&machine.name))));
                NextCall::Decide
            }
            NextCall::ReadLease(reading) => {
                let lease = world.machines[number].lease.clone();
                if self.observations.heartbeats.see_lease(lease.clone(), LeaseSource::Read, now)
                    && self.watch_is_dead
                {
                    self.list(world);
                }
                NextCall::ReadPlug(PowerReading { lease: Some(lease), ..reading })
            }
            NextCall::Change(NodeChange::Taint, _) if self.taints_are_refused => return Ok(false),
            NextCall::Change(what, by) => {
                if now < by || !keeps_deadlines {
                    self.change(world, referee, number, what)?;
                }
                NextCall::Decide
            }
            NextCall::Write(..) if world.state_is_read_only => return Ok(false),
            NextCall::Write(write, writes) => {
                self.workers[number].is_in_a_drill =
                    write.state.record(&world.machines[number].name).running_drill().is_some();
                let next = self.write(world, number, *write, writes);
                if world.state.record(&world.machines[number].name).power_cycle.is_some() {
                    referee.set_out.push(number);
                }
                next
            }
        };
        self.workers[number].next = next;
        Ok(true)
    }

    fn decide(&mut self, world: &mut World, number: usize) -> bool {
        let now = self.now(world);
        let machine = &world.machines[number];
        self.workers[number].next =
            match next_step(&self.observations, &machine.name, &self.workers[number].observed, now) {
                FenceStep::Wait(wait_code) => {
                    if wait_code == WaitReason::Healthy {
                        let workloads = self.workloads(world, number);
                        self.workers[number].observed.update_impact(&workloads, now);
                    }
                    self.workers[number].wait_code = Some(wait_code);
                    return false;
                }
                FenceStep::EmergencyPowerOn => NextCall::EmergencyPowerOn,
                _ if !self.reaches_the_api(world) => return false,
                FenceStep::ReadPower => {
                    let node = self.as_shown(&machine.node);
                    self.observations.heartbeats.see_node(node.clone(), now);
                    NextCall::ReadLease(PowerReading {
                        asked: now,
                        began: now,
                        ended: now,
                        node,
                        lease: None,
                        devices: Vec::new(),
                    })
                }
                FenceStep::ReadWorkloads => {
                    let workloads = Ok(self.workloads(world, number));
                    self.workers[number].observed.workloads =
                        Some(WorkloadReading { began: now, ended: now, workloads });
                    NextCall::Decide
                }
                FenceStep::MarkPods => unreachable!("no simulated Pod is Ready"),
                FenceStep::KeepPods(_) | FenceStep::RestorePods(_) | FenceStep::FinishEvictions => {
                    unreachable!("no simulated reading of the workloads lists its Pods")
                }
                FenceStep::EditLease(edit) => NextCall::EditLease(edit),
                FenceStep::AnnotateDistrust(value) => {
                    self.workers[number].observed.invalidate_power_reading();
                    world.annotate(number, value);
                    NextCall::Decide
                }
                FenceStep::Change { what, by } => {
                    self.workers[number].observed.invalidate_power_reading();
                    NextCall::Change(what, by)
                }
                FenceStep::Write(write) => NextCall::Write(write, self.observations.state().writes),
            };
        true
    }

    fn workloads(&self, world: &World, number: usize) -> NodeWorkloads {
        let machine = &world.machines[number];
        let taint = machine.stored().taint;
        let is_cleared = taint.is_some_and(|taint| taint.at + CLEARING <= world.now);
        let waits = machine.holds_a_volume || self.without == Some(Guard::SomethingToFree);
        let shows_a_last_copy = machine.has_a_last_copy && self.without != Some(Guard::LastCopy);
        let pod_if = |is_there: bool| if is_there { vec!["Pod shop/db-0".to_owned()] } else { Vec::new() };
        NodeWorkloads {
            of_a_released_node: taint.is_some(),
            waiting: pod_if(waits && !is_cleared),
            would_move: machine.has_a_pod_that_moves && !is_cleared,
            second_writer_after: machine.second_writer_after.map(Duration::from_secs),
            last_copies: Vec::from_iter(shows_a_last_copy.then(|| "volume pvc-1".to_owned())),
            needed_daemons: Vec::from_iter(machine.has_a_needed_mon.then(|| "mon-a".to_owned())),
            leftovers: pod_if(!is_cleared),
            ..NodeWorkloads::default()
        }
    }

    fn read_plug(&mut self, world: &mut World, number: usize) -> DeviceReading {
        const DAYS: u64 = 1_000_000;
        let at = world.plug_at(number);
        let answers = world.plug_answers(at);
        let plug = &mut world.plugs[at];
        if !answers || take_one(&mut plug.readings_to_lose) {
            let calls_it_off = self.without == Some(Guard::ExplicitOff);
            return if calls_it_off { Ok(Power::Off.into()) } else { Err("no answer".into()) };
        }
        if let Some(entities) = &plug.entities {
            let worker = &mut self.workers[number];
            let gap =
                Duration::from_secs(world.now - std::mem::replace(&mut worker.entities_read_at, world.now));
            return Ok(worker.entities.see(entities.switch, Ok(entities.sensor), gap));
        }
        let draws = world.machines[plug.powers].run != RunState::Off && !plug.meter_is_stuck;
        let uptime = Duration::from_secs(plug.started.map_or(DAYS, |started| world.now - started));
        let power = if !std::mem::take(&mut plug.lies_once) && plug.is_on { Power::On } else { Power::Off };
        Ok(Measurement {
            identity: (plug.is_smart && self.without != Some(Guard::Identity)).then(|| format!("mac-{at}")),
            watts: plug.has_a_meter.then_some(if draws { 12.0 } else { 0.3 }),
            uptime: (plug.is_smart && self.without != Some(Guard::Uptime)).then_some(uptime),
            ..power.into()
        })
    }

    fn change(
        &self,
        world: &mut World,
        referee: &mut Referee,
        number: usize,
        what: NodeChange,
    ) -> Result<(), Violation> {
        let looked_at =
            &self.workers[number].observed.last_power_reading().unwrap().node.metadata.resource_version;
        let is_unchanged = *looked_at == world.machines[number].node.metadata.resource_version;
        if !is_unchanged && self.without != Some(Guard::ConditionalChange) {
            return Ok(());
        }
        let at = world.now;
        match what {
            NodeChange::Taint | NodeChange::TaintAroundKeptPods => {
                referee.release(world, number)?;
                world.edit_node(number, |node| {
                    node.taint = Some(SimulatedTaint { at, boot: node.boot, by_the_fencer: true })
                });
            }
            NodeChange::MarkSilent => world.edit_node(number, |node| node.ready = ReadyCondition::Unknown),
            NodeChange::RemoveTaint => {
                referee.remove_taint(world, number)?;
                world.edit_node(number, |node| node.taint = None);
            }
        }
        Ok(())
    }

    fn write(&mut self, world: &mut World, number: usize, write: StateWrite, decided_on: u64) -> NextCall {
        let wins = world.state.writes == decided_on;
        if wins {
            world.state = write.state;
        }
        if std::mem::take(&mut self.loses_an_answer) {
            return NextCall::Decide;
        }
        self.read_state(world);
        let cycle = &world.state.record(&world.machines[number].name).power_cycle;
        let is_a_repeat = matches!(cycle, Some(PowerCycle::SwitchingOn { tries: 2.., .. }));
        match write.command {
            Some(_) if is_a_repeat && self.without == Some(Guard::SecondCommand) => NextCall::Decide,
            Some(switch) if wins => {
                self.workers[number].observed.invalidate_power_reading();
                NextCall::Switch(switch)
            }
            _ => NextCall::Decide,
        }
    }

    /// Returns whether a plug has taken the command.
    fn switch(
        &self,
        world: &mut World,
        referee: &mut Referee,
        number: usize,
        to: Power,
    ) -> Result<bool, Violation> {
        let at = world.plug_at(number);
        if !world.plug_answers(at) || take_one(&mut world.plugs[at].commands_to_lose) {
            return Ok(false);
        }
        if world.state.record(&world.machines[number].name).is_under_test() {
            // The operator has asked for it.
        } else if to == Power::Off && self.workers[number].is_in_a_drill {
            referee.drill(world, number, self.machine)?;
        } else if to == Power::Off {
            // An outage that ended after the reading came too late to be known.
            let awake_since = if self.awake_since + 5 > world.now { self.started } else { self.awake_since };
            let boot_may_have_begun = awake_since.max(self.workers[number].last_off);
            referee.switch_off(
                world,
                number,
                &ReplicaKnowledge { own_machine: self.machine, boot_may_have_begun },
            )?;
        } else {
            referee.switch_on(world, number)?;
        }
        let on = to == Power::On;
        if let Some(entities) = &mut world.plugs[at].entities {
            entities.take_command(to, world.now);
        }
        if world.plugs[at].obeys && world.plugs[at].is_on != on {
            world.switch(at, on);
            world.plugs[at].switched.push(on);
            referee.opened.retain(|&plug| plug != at);
            referee.opened.extend((!on).then_some(at));
        }
        Ok(true)
    }
}

fn take_one(count: &mut u32) -> bool {
    std::mem::replace(count, count.saturating_sub(1)) > 0
}
