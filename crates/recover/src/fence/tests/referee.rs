//! Checks each action of a simulated replica against the truth. The referee shares no code with the decision.

use std::collections::BTreeMap;

use super::world::{
    Absence, CLEARING, DEFAULTS, ReadyCondition, RunState, SimulatedMachine, StoredNode, World,
};

/// Nobody can know of what happened since the last reading, which may be this old.
const BLIND: u64 = 5;
/// A watch that runs is at most this late.
pub const LONGEST_LAG: u64 = 2;

/// The rule that was broken.
pub type Violation = &'static str;

/// What the truth says of the replica that switches a machine off.
pub struct ReplicaKnowledge {
    pub own_machine: Option<usize>,
    /// When the replica last started, got back to the API server, or last read the plug as Off.
    pub boot_may_have_begun: u64,
}

#[derive(Default)]
pub struct Referee {
    /// The referee accepts a switch-off that hits another machine.
    pub excuses_wrong_cables: bool,
    pub counts: BTreeMap<&'static str, u64>,
    /// The entries that a replica has set out to switch off. Nobody can tell whether one that died had sent its command.
    pub set_out: Vec<usize>,
    /// The plugs that the fencer has opened, and that nobody has switched since.
    pub opened: Vec<usize>,
    /// When a drill first opened a plug.
    pub drill_cut_at: Option<u64>,
    /// When each running machine was last cut.
    cut_at: BTreeMap<usize, u64>,
    /// The machines that were cut while they ran, released, and switched on again.
    cycled: Vec<usize>,
}

fn require(holds: bool, violation: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(violation) }
}

/// Whether it was so in every version of the Node for the last `seconds`.
fn has_been(
    world: &World,
    machine: &SimulatedMachine,
    seconds: u64,
    is_so: impl Fn(&StoredNode) -> bool,
) -> bool {
    let first = machine.versions.iter().rposition(|(at, _)| at + seconds <= world.now).unwrap_or(0);
    machine.versions[first..].iter().all(|(_, stored)| is_so(stored))
}

impl Referee {
    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn release(&mut self, world: &World, number: usize) -> Result<(), Violation> {
        self.count("releases");
        let machine = &world.machines[number];
        if machine.agent.is_some() && world.plugs[number].is_on {
            self.count("releases by a watchdog");
        }
        require(!machine.runs_old_pods, "released while a boot runs the old Pods")?;
        require(machine.stored().taint.is_none(), "released what was released already")
    }

    /// A command has reached a plug, which may or may not follow it.
    pub fn switch_off(
        &mut self,
        world: &World,
        number: usize,
        knowledge: &ReplicaKnowledge,
    ) -> Result<(), Violation> {
        let plug = &world.plugs[world.plug_at(number)];
        if plug.powers != number {
            return require(self.excuses_wrong_cables, "switched another machine off");
        }
        let machine = &world.machines[number];
        if machine.run == RunState::Off || machine.powered_since + BLIND > world.now {
            self.count("switches off a machine with no power");
            return Ok(());
        }
        self.count("forces");
        check_it_would_not_come_back(world, machine, plug.is_smart)?;
        self.check_the_limits(world, number, knowledge)?;
        if plug.obeys {
            self.cut_at.insert(number, world.now);
        }
        Ok(())
    }

    /// A drill's command has reached a plug.
    pub fn drill(
        &mut self,
        world: &World,
        number: usize,
        own_machine: Option<usize>,
    ) -> Result<(), Violation> {
        self.count("drills");
        self.drill_cut_at.get_or_insert(world.now);
        if world.plugs[world.plug_at(number)].powers != number {
            return require(self.excuses_wrong_cables, "switched another machine off");
        }
        let machine = &world.machines[number];
        require(own_machine != Some(number), "drilled its own node")?;
        require(!machine.has_a_last_copy, "drilled a volume's last copy")?;
        let servers = world.machines.iter().filter(|each| each.is_server).count();
        require(!machine.is_server || servers >= 3, "broke the quorum in a drill")?;
        let window = world.timers.suspect_after + LONGEST_LAG + BLIND;
        let is_heard =
            |each: &SimulatedMachine| each.heartbeats.last().is_some_and(|at| at + window >= world.now);
        let mut others = world.machines.iter().filter(|each| each.name != machine.name);
        require(others.all(is_heard), "drilled while another node was down")
    }

    fn check_the_limits(
        &self,
        world: &World,
        number: usize,
        knowledge: &ReplicaKnowledge,
    ) -> Result<(), Violation> {
        let (now, timers) = (world.now, world.timers);
        let machine = &world.machines[number];
        require(machine.holds_a_volume, "forced a node with nothing to free")?;
        require(!machine.has_a_last_copy, "forced a volume's last copy")?;
        require(knowledge.own_machine != Some(number), "forced its own node")?;
        let known_heartbeat = machine.heartbeats.iter().rfind(|&at| at + BLIND <= now).copied().unwrap_or(0);
        let is_urgent = machine.second_writer_after.is_some();
        require(is_urgent || known_heartbeat + timers.force_after <= now, "forced before forceAfter")?;
        let may_boot = known_heartbeat + LONGEST_LAG < knowledge.boot_may_have_begun;
        require(
            !may_boot || knowledge.boot_may_have_begun + timers.boot_grace <= now,
            "forced within bootGrace",
        )?;
        require(!has_been(world, machine, BLIND, |node| node.cordoned), "forced a cordoned node")?;
        require(!has_been(world, machine, BLIND, |node| node.taint.is_some()), "forced a released node")?;
        require(
            !has_been(world, machine, BLIND, |node| node.ready == ReadyCondition::ShuttingDown),
            "forced a shutdown",
        )?;

        let is_heard = |other: &&SimulatedMachine| {
            let window = timers.suspect_after + LONGEST_LAG + BLIND;
            other.name != machine.name && other.heartbeats.last().is_some_and(|at| at + window >= now)
        };
        let all = || world.machines.iter();
        require(all().filter(is_heard).count() * 2 > all().count(), "forced without a majority")?;
        let servers = || all().filter(|each| each.is_server);
        require(
            !machine.is_server || servers().filter(is_heard).count() * 2 > servers().count(),
            "broke the quorum",
        )?;

        require(!self.cycled.contains(&number), "forced twice within the hour")?;
        let is_under_way = |(&other, &at): (&usize, &u64)| other != number && at + BLIND > now;
        require(!self.cut_at.iter().any(is_under_way), "forced two machines at a time")
    }

    pub fn switch_on(&mut self, world: &World, number: usize) -> Result<(), Violation> {
        self.count("switches on");
        let was_released_for_it = |cut_at: &u64| {
            world.machines[number]
                .stored()
                .taint
                .is_some_and(|taint| taint.by_the_fencer && taint.at >= *cut_at)
        };
        if self.opened.contains(&number) && self.cut_at.get(&number).is_some_and(was_released_for_it) {
            self.cycled.push(number);
        }
        require(self.set_out.contains(&number), "switched on what it never set out to switch off")
    }

    pub fn remove_taint(&mut self, world: &World, number: usize) -> Result<(), Violation> {
        self.count("returns");
        let machine = &world.machines[number];
        let taint =
            machine.stored().taint.filter(|taint| taint.by_the_fencer).ok_or("removed another's taint")?;
        require(taint.at + CLEARING <= world.now, "removed its taint before the old Pods were gone")?;
        require(
            machine.stored().ready == ReadyCondition::True,
            "removed its taint from a node that is not Ready",
        )?;
        let is_rebooted = |node: &StoredNode| node.boot != taint.boot;
        require(
            has_been(world, machine, world.timers.return_after, is_rebooted),
            "removed its taint too soon after the boot",
        )
    }
}

/// At the defaults, every ordinary absence is waited out. With a short `forceAfter`, those that give a sign are.
fn check_it_would_not_come_back(
    world: &World,
    machine: &SimulatedMachine,
    has_a_smart_plug: bool,
) -> Result<(), Violation> {
    let gives_a_sign = match machine.absence {
        None => return Ok(()),
        Some(Absence::Reboot) => false,
        Some(Absence::MainsBlip) => has_a_smart_plug,
        Some(Absence::KubeletRestart) => machine.program.is_some(),
        Some(Absence::LostItsServer) => true,
    };
    require(!gives_a_sign && world.timers != DEFAULTS, "switched off a machine that would have come back")
}
