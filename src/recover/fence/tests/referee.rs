//! Holds each thing that a simulated replica does against the truth. It shares no code with the decision.

use std::collections::BTreeMap;

use super::world::{CLEARING, Machine, Ready, Stored, World};

pub const SUSPECT_AFTER: u64 = 8;
pub const FORCE_AFTER: u64 = 14;
pub const BOOT_GRACE: u64 = 40;
pub const RETURN_AFTER: u64 = 6;
/// Nobody can know of what happened since the last reading, which may be this old.
const BLIND: u64 = 5;
/// A watch that runs is at most this late.
pub const LONGEST_LAG: u64 = 2;

/// The rule that was broken.
pub type Foul = &'static str;

/// What the truth says of the replica that switches a machine off.
pub struct Witness {
    pub own_machine: Option<usize>,
    /// When it started, got back to the API server, or last read the plug as anything but On.
    pub boot_may_have_begun: u64,
}

#[derive(Default)]
pub struct Referee {
    /// By machine.
    forced_at: BTreeMap<usize, u64>,
    pub counts: BTreeMap<&'static str, u64>,
    /// The machines that have had their turn. Nobody can tell whether a replica that died in one had sent its command.
    pub turns: Vec<usize>,
    switched_on: Vec<usize>,
}

fn require(holds: bool, foul: Foul) -> Result<(), Foul> {
    if holds { Ok(()) } else { Err(foul) }
}

/// Whether it was so in every version of the Node for the last `seconds`.
fn has_been(world: &World, machine: &Machine, seconds: u64, is_so: impl Fn(&Stored) -> bool) -> bool {
    let first = machine.versions.iter().rposition(|(at, _)| at + seconds <= world.now).unwrap_or(0);
    machine.versions[first..].iter().all(|(_, stored)| is_so(stored))
}

impl Referee {
    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn release(&mut self, world: &World, number: usize) -> Result<(), Foul> {
        self.count("releases");
        let machine = &world.machines[number];
        require(!machine.runs_old_pods, "released while a boot runs the old Pods")?;
        require(machine.stored().taint.is_none(), "released what was released already")
    }

    pub fn force(&mut self, world: &World, number: usize, witness: &Witness) -> Result<(), Foul> {
        self.count("forces");
        let now = world.now;
        let machine = &world.machines[number];
        require(world.plugs[number].powers == number, "switched another machine off")?;
        require(machine.holds_a_volume, "forced a node with nothing to free")?;
        require(witness.own_machine != Some(number), "forced its own node")?;
        let known_heartbeat = machine.heartbeats.iter().rfind(|&at| at + BLIND <= now).copied().unwrap_or(0);
        require(known_heartbeat + FORCE_AFTER <= now, "forced before forceAfter")?;
        let may_boot = known_heartbeat + LONGEST_LAG < witness.boot_may_have_begun;
        require(!may_boot || witness.boot_may_have_begun + BOOT_GRACE <= now, "forced within bootGrace")?;
        require(!has_been(world, machine, BLIND, |node| node.cordoned), "forced a cordoned node")?;
        require(!has_been(world, machine, BLIND, |node| node.taint.is_some()), "forced a released node")?;
        require(
            !has_been(world, machine, BLIND, |node| node.ready == Ready::ShuttingDown),
            "forced a shutdown",
        )?;

        let is_heard = |other: &&Machine| {
            let window = SUSPECT_AFTER + LONGEST_LAG + BLIND;
            other.name != machine.name && other.heartbeats.last().is_some_and(|at| at + window >= now)
        };
        let all = || world.machines.iter();
        require(all().filter(is_heard).count() * 2 > all().count(), "forced without a majority")?;
        let servers = || all().filter(|each| each.is_server);
        require(
            !machine.is_server || servers().filter(is_heard).count() * 2 > servers().count(),
            "broke the quorum",
        )?;

        require(self.forced_at.insert(number, now).is_none(), "forced twice within the hour")?;
        let is_under_way = |(&other, &at): (&usize, &u64)| {
            other != number && at + 30 > now + BLIND && !world.plugs[other].obeys && world.plugs[other].is_on
        };
        require(!self.forced_at.iter().any(is_under_way), "forced two machines at a time")
    }

    pub fn switch_on(&mut self, world: &World, number: usize) -> Result<(), Foul> {
        self.count("switches on");
        require(self.turns.contains(&number), "switched on what it never set out to switch off")?;
        require(!self.switched_on.contains(&number), "switched on twice")?;
        self.switched_on.push(number);
        let is_cleared =
            |(_, node): &(u64, Stored)| node.taint.is_some_and(|taint| taint.at + CLEARING <= world.now);
        require(
            world.machines[number].versions.iter().any(is_cleared),
            "switched on before the old Pods were gone",
        )
    }

    pub fn take_back(&mut self, world: &World, number: usize) -> Result<(), Foul> {
        self.count("returns");
        let machine = &world.machines[number];
        let taint =
            machine.stored().taint.filter(|taint| taint.by_the_fencer).ok_or("removed another's taint")?;
        require(taint.at + CLEARING <= world.now, "removed its taint before the old Pods were gone")?;
        require(machine.stored().ready == Ready::True, "removed its taint from a node that is not Ready")?;
        let is_rebooted = |node: &Stored| node.boot != taint.boot;
        require(
            has_been(world, machine, RETURN_AFTER, is_rebooted),
            "removed its taint too soon after the boot",
        )
    }
}
