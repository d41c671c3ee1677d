//! A simulated world with its replicas and its referee, a second at a time.

use super::referee::{Foul, Referee};
use super::replica::{Guard, Replica};
use super::world::{DEFAULTS, Machine, Plug, Run, Timers, World};
use crate::fence::config::Config;

/// The first machines have one each.
pub const PLUGS: usize = 2;
/// More calls in a row than this are a loop.
const MOST_CALLS: usize = 60;

pub struct Site {
    pub world: World,
    pub config: Config,
    pub replicas: Vec<Replica>,
    pub referee: Referee,
    without: Option<Guard>,
}

/// At the defaults it names no timer, so those of the product are what is tested.
pub fn config(timers: Timers) -> Config {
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
    Config::parse(&text).unwrap()
}

impl Site {
    /// It has no replica yet.
    pub fn new(
        timers: Timers,
        config: Config,
        nodes: usize,
        servers: &[usize],
        without: Option<Guard>,
    ) -> Site {
        let world = World {
            machines: (0..nodes).map(|number| Machine::new(number, servers.contains(&number))).collect(),
            plugs: (0..PLUGS).map(Plug::new).collect(),
            timers,
            ..World::default()
        };
        Site { world, config, replicas: Vec::new(), referee: Referee::default(), without }
    }

    pub fn add_replica(&mut self, machine: Option<usize>) {
        self.replicas.push(Replica::start(&self.world, self.config.clone(), machine, self.without));
    }

    pub fn restart(&mut self, replica: usize) {
        let machine = self.replicas[replica].machine;
        self.replicas[replica] = Replica::start(&self.world, self.config.clone(), machine, self.without);
    }

    /// `stall` is asked before each call for how many seconds it is held up.
    pub fn tick(&mut self, mut stall: impl FnMut() -> u64) -> Result<(), Foul> {
        self.world.tick();
        for place in 0..self.replicas.len() {
            match self.replicas[place].machine.map(|own| self.world.machines[own].run) {
                Some(Run::BootsUntil(up)) if up == self.world.now + 1 => self.restart(place),
                Some(Run::Off | Run::BootsUntil(_)) => {}
                Some(Run::Up) | None => {
                    self.replicas[place].poll_and_listen(&self.world);
                    for number in 0..PLUGS {
                        self.work(place, number, &mut stall)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn work(&mut self, place: usize, number: usize, stall: &mut impl FnMut() -> u64) -> Result<(), Foul> {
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
