//! A simulated world with its replicas and its referee, a second at a time.

use super::referee::{Referee, Violation};
use super::replica::{Guard, SimulatedReplica};
use super::world::{DEFAULTS, RunState, SimulatedMachine, SimulatedPlug, Timers, World};
use crate::fence::config::FenceConfig;

/// Only the first machines have a plug.
pub const PLUGS: usize = 2;
/// More calls in a row than this are a loop.
const MOST_CALLS: usize = 60;

pub struct SimulatedSite {
    pub world: World,
    pub config: FenceConfig,
    pub replicas: Vec<SimulatedReplica>,
    pub referee: Referee,
    pub last_replica_goes_first: bool,
    without: Option<Guard>,
}

/// For the default timers, the configuration names none, so that the product's own defaults are tested.
pub fn config(timers: Timers) -> FenceConfig {
    let mut text = "version: 1\nmode: enforce\nacceptResetOnApiOutage: true\n".to_owned();
    if timers != DEFAULTS {
        let Timers { suspect_after, force_after, boot_grace, return_after, .. } = timers;
        text += &format!(
            "suspectAfter: {suspect_after}\nforceAfter: {force_after}\nbootGrace: {boot_grace}\n\
             returnAfter: {return_after}\n"
        );
    }
    text += "nodes:\n";
    for number in 0..PLUGS {
        text +=
            &format!("  n{number}: {{verified: true, power: [tasmota: {{url: 'http://plug-{number}'}}]}}\n");
    }
    FenceConfig::parse(&text).unwrap()
}

impl SimulatedSite {
    /// The new site has no replica yet.
    pub fn new(
        timers: Timers,
        config: FenceConfig,
        nodes: usize,
        servers: &[usize],
        without: Option<Guard>,
    ) -> SimulatedSite {
        let world = World {
            machines: (0..nodes)
                .map(|number| SimulatedMachine::new(number, servers.contains(&number)))
                .collect(),
            plugs: (0..PLUGS).map(SimulatedPlug::new).collect(),
            timers,
            ..World::default()
        };
        SimulatedSite {
            world,
            config,
            replicas: Vec::new(),
            referee: Referee::default(),
            last_replica_goes_first: false,
            without,
        }
    }

    pub fn add_replica(&mut self, machine: Option<usize>) {
        self.replicas.push(SimulatedReplica::start(&self.world, self.config.clone(), machine, self.without));
    }

    pub fn restart(&mut self, replica: usize) {
        let machine = self.replicas[replica].machine;
        self.replicas[replica] =
            SimulatedReplica::start(&self.world, self.config.clone(), machine, self.without);
    }

    /// The change reaches every replica at once.
    pub fn reconfigure(&mut self, edit: impl Fn(&mut FenceConfig)) {
        edit(&mut self.config);
        self.replicas.iter_mut().for_each(|replica| edit(&mut replica.observations.config));
    }

    /// `stall` is asked before each call for how many seconds it is held up.
    pub fn tick(&mut self, mut stall: impl FnMut() -> u64) -> Result<(), Violation> {
        self.world.tick();
        let mut places = Vec::from_iter(0..self.replicas.len());
        if self.last_replica_goes_first {
            places.reverse();
        }
        for place in places {
            match self.replicas[place].machine.map(|own| self.world.machines[own].run) {
                Some(RunState::BootsUntil(up)) if up == self.world.now + 1 => self.restart(place),
                Some(RunState::Off | RunState::BootsUntil(_)) => {}
                Some(RunState::Up) | None => {
                    self.replicas[place].poll_and_listen(&self.world);
                    for number in 0..PLUGS {
                        self.work(place, number, &mut stall)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn work(
        &mut self,
        place: usize,
        number: usize,
        stall: &mut impl FnMut() -> u64,
    ) -> Result<(), Violation> {
        let replica = &mut self.replicas[place];
        for _ in 0..MOST_CALLS {
            let is_stalled = replica.workers[number].stalled_until > self.world.now;
            if is_stalled || !replica.call(&mut self.world, &mut self.referee, number)? {
                return Ok(());
            }
            replica.workers[number].stalled_until = self.world.now + stall();
        }
        Err("never comes to rest")
    }
}
