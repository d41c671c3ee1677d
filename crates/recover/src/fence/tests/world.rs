//! The truth of a simulated site: its machines, their plugs, and what its API server stores. Times are seconds.

use outlive_model::object::node::{
    FENCER, KUBELET_LEASES, Lease, Node, OUT_OF_SERVICE, RELEASED_AT, RELEASED_BOOT, RELEASED_BY,
};
use serde_json::{from_value, json};

use super::agent::SimulatedAgent;
use super::home_assistant::SimulatedEntities;
use crate::fence::decide;
use crate::fence::state::FencerState;

/// The fencer counts on no machine booting within 5 s.
pub const FASTEST_BOOT: u64 = 6;
/// From a release until Kubernetes has removed the old Pods.
pub const CLEARING: u64 = 8;
/// A kubelet whose server has lost power is silent for this long.
pub const RECONNECT: u64 = 50;

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Timers {
    pub heartbeat: u64,
    pub node_monitor_grace: u64,
    pub suspect_after: u64,
    pub force_after: u64,
    pub boot_grace: u64,
    pub return_after: u64,
}

/// Much happens in a short schedule with these.
pub const SHORT: Timers = Timers {
    heartbeat: 4,
    node_monitor_grace: 20,
    suspect_after: 8,
    force_after: 14,
    boot_grace: 40,
    return_after: 6,
};
/// Kubernetes' defaults, and the fencer's as the manual gives them.
pub const DEFAULTS: Timers = Timers {
    heartbeat: 10,
    node_monitor_grace: 50,
    suspect_after: 20,
    force_after: 300,
    boot_grace: 600,
    return_after: 60,
};

impl Default for Timers {
    fn default() -> Timers {
        SHORT
    }
}

/// Why a machine is silent that comes back by itself.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Absence {
    Reboot,
    MainsBlip,
    KubeletRestart,
    LostItsServer,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum RunState {
    Off,
    BootsUntil(u64),
    Up,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum ReadyCondition {
    True,
    ShuttingDown,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct SimulatedTaint {
    pub at: u64,
    pub boot: u32,
    pub by_the_fencer: bool,
}

/// What a Node says.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct StoredNode {
    pub ready: ReadyCondition,
    pub boot: u32,
    pub posted: u64,
    pub cordoned: bool,
    pub taint: Option<SimulatedTaint>,
}

pub struct SimulatedMachine {
    pub name: String,
    pub address: &'static str,
    pub hardware: u32,
    pub is_server: bool,
    pub holds_a_volume: bool,
    pub has_a_pod_that_moves: bool,
    pub run: RunState,
    pub boot: u32,
    pub boot_time: u64,
    /// It has hung, or its cable is out. Its Pods write on.
    pub cut_off: bool,
    /// Only its kubelet has stopped.
    pub kubelet_is_down: bool,
    /// Its kubelet is back by itself at this time.
    pub kubelet_returns: u64,
    pub absence: Option<Absence>,
    /// Its power supply has died, so closing its relay does not start it.
    pub is_broken: bool,
    pub powered_since: u64,
    pub has_a_last_copy: bool,
    pub has_a_needed_mon: bool,
    /// The toleration of a Pod there whose eviction starts a second writer.
    pub second_writer_after: Option<u64>,
    /// The Lease of a leader that runs on it.
    pub program: Option<Lease>,
    pub agent: Option<SimulatedAgent>,
    /// The Node's annotation of what is distrusted.
    pub distrusted: Option<String>,
    pub runs_old_pods: bool,
    pub heartbeats: Vec<u64>,
    /// Every version of its Node, each with its time.
    pub versions: Vec<(u64, StoredNode)>,
    pub node: Node,
    pub lease: Lease,
}

pub struct SimulatedPlug {
    /// The machine that its cable really leads to.
    pub powers: usize,
    pub is_on: bool,
    pub answers: bool,
    pub obeys: bool,
    pub has_a_meter: bool,
    /// Its meter shows nothing, whatever flows.
    pub meter_is_stuck: bool,
    /// It tells its MAC address and its uptime, as a smart plug does and a PDU does not.
    pub is_smart: bool,
    /// When mains power last returned.
    pub started: Option<u64>,
    /// It is off the network until then.
    pub joins_at: u64,
    pub commands_to_lose: u32,
    pub readings_to_lose: u32,
    /// Its next reading is Off.
    pub lies_once: bool,
    /// The commands that it has followed; `true` is on.
    pub switched: Vec<bool>,
    /// The fencer reaches the plug only through Home Assistant.
    pub entities: Option<SimulatedEntities>,
}

impl SimulatedPlug {
    pub fn new(powers: usize) -> SimulatedPlug {
        SimulatedPlug {
            powers,
            is_on: true,
            answers: true,
            obeys: true,
            has_a_meter: true,
            meter_is_stuck: false,
            is_smart: true,
            started: None,
            joins_at: 0,
            commands_to_lose: 0,
            readings_to_lose: 0,
            lies_once: false,
            switched: Vec::new(),
            entities: None,
        }
    }
}

#[derive(Clone)]
pub enum SimulatedWatchEvent {
    Node(Node),
    Lease(Lease),
}

#[derive(Default)]
pub struct World {
    pub now: u64,
    pub machines: Vec<SimulatedMachine>,
    pub timers: Timers,
    /// The configuration gives the address of each to the machine of the same number.
    pub plugs: Vec<SimulatedPlug>,
    /// The first two plugs have each other's address.
    pub addresses_are_swapped: bool,
    pub api_is_down: bool,
    pub state: FencerState,
    /// The API server answers, but refuses every write of the state.
    pub state_is_read_only: bool,
    /// The changes that the watches deliver, each with its time.
    pub events: Vec<(u64, SimulatedWatchEvent)>,
}

impl SimulatedMachine {
    pub fn new(number: usize, is_server: bool) -> SimulatedMachine {
        let name = format!("n{number}");
        let mut lease = Lease::default();
        lease.metadata.namespace = KUBELET_LEASES.into();
        lease.metadata.name = name.clone();
        let mut machine = SimulatedMachine {
            name,
            address: "",
            hardware: 0,
            is_server,
            holds_a_volume: true,
            has_a_pod_that_moves: true,
            run: RunState::Up,
            boot: 0,
            boot_time: FASTEST_BOOT,
            cut_off: false,
            kubelet_is_down: false,
            kubelet_returns: 0,
            absence: None,
            is_broken: false,
            powered_since: 0,
            has_a_last_copy: false,
            has_a_needed_mon: false,
            second_writer_after: None,
            program: None,
            agent: None,
            distrusted: None,
            runs_old_pods: true,
            heartbeats: Vec::new(),
            versions: vec![(
                0,
                StoredNode { ready: ReadyCondition::True, boot: 0, posted: 0, cordoned: false, taint: None },
            )],
            node: Node::default(),
            lease,
        };
        machine.node = machine.render();
        machine
    }

    pub fn stored(&self) -> StoredNode {
        self.versions[self.versions.len() - 1].1
    }

    pub fn reaches_the_network(&self) -> bool {
        self.run == RunState::Up && !self.cut_off
    }

    /// A leader runs on it from now on.
    pub fn run_a_program(&mut self) {
        let mut lease = Lease::default();
        lease.metadata.namespace = "kube-system".into();
        lease.metadata.name = format!("leader-on-{}", self.name);
        lease.spec.holder_identity = format!("{}_leader", self.name);
        self.program = Some(lease);
    }

    fn render(&self) -> Node {
        let StoredNode { ready, boot, posted, cordoned, taint } = self.stored();
        let time = |second: u64| jiff::Timestamp::from_second(second as i64).unwrap();
        let (status, message) = match ready {
            ReadyCondition::True => ("True", ""),
            ReadyCondition::ShuttingDown => ("False", "node is shutting down"),
            ReadyCondition::Unknown => ("Unknown", ""),
        };
        let mut node = json!({
            "metadata": {"name": self.name, "resourceVersion": self.versions.len().to_string()},
            "spec": {"unschedulable": cordoned},
            "status": {
                "nodeInfo": {"bootID": boot.to_string(), "systemUUID": self.hardware.to_string()},
                "conditions": [{"type": "Ready", "status": status, "message": message, "lastHeartbeatTime": time(posted)}],
            },
        });
        if !self.address.is_empty() {
            node["status"]["addresses"] = json!([{"address": self.address}]);
        }
        if self.is_server {
            node["metadata"]["labels"] = json!({"node-role.kubernetes.io/control-plane": ""});
        }
        if let Some(SimulatedTaint { at, boot, by_the_fencer }) = taint {
            let by = if by_the_fencer { FENCER } else { "someone" };
            node["spec"]["taints"] = json!([{"key": OUT_OF_SERVICE, "timeAdded": time(at)}]);
            node["metadata"]["annotations"] =
                json!({RELEASED_BY: by, RELEASED_AT: time(at), RELEASED_BOOT: boot.to_string()});
        }
        if let Some(distrusted) = &self.distrusted {
            node["metadata"]["annotations"][decide::DISTRUST_ANNOTATION] = json!(distrusted);
        }
        from_value(node).unwrap()
    }
}

impl World {
    pub fn edit_node(&mut self, number: usize, edit: impl FnOnce(&mut StoredNode)) {
        let machine = &mut self.machines[number];
        let mut stored = machine.stored();
        edit(&mut stored);
        if stored != machine.stored() && !self.api_is_down {
            self.store_node(number, stored);
        }
    }

    pub fn annotate(&mut self, number: usize, distrusted: Option<String>) {
        self.machines[number].distrusted = distrusted;
        self.store_node(number, self.machines[number].stored());
    }

    fn store_node(&mut self, number: usize, stored: StoredNode) {
        let machine = &mut self.machines[number];
        machine.versions.push((self.now, stored));
        machine.node = machine.render();
        self.events.push((self.now, SimulatedWatchEvent::Node(machine.node.clone())));
    }

    /// The plug that has the address in this machine's entry.
    pub fn plug_at(&self, number: usize) -> usize {
        if self.addresses_are_swapped && number < 2 { 1 - number } else { number }
    }

    pub fn plug_answers(&self, plug: usize) -> bool {
        self.plugs[plug].answers && self.now >= self.plugs[plug].joins_at
    }

    /// Both plugs leave the network, and join it again.
    pub fn swap_addresses(&mut self) {
        self.addresses_are_swapped ^= true;
        self.plugs[..2].iter_mut().for_each(|plug| plug.joins_at = self.now + 6);
    }

    pub fn reboot(&mut self, number: usize) {
        self.set_power(number, true);
        self.machines[number].absence = Some(Absence::Reboot);
    }

    /// The plug starts again too.
    pub fn mains_blip(&mut self, number: usize) {
        self.plugs[number].started = Some(self.now);
        self.plugs[number].joins_at = self.now + 3;
        self.set_power(number, true);
        self.machines[number].absence = Some(Absence::MainsBlip);
    }

    /// The node's Pods keep running.
    pub fn silence_the_kubelet(&mut self, number: usize, seconds: u64, reason: Absence) {
        self.machines[number].kubelet_returns = self.now + seconds;
        self.machines[number].absence = Some(reason);
    }

    /// The machine's relay stays On.
    pub fn break_the_supply(&mut self, number: usize) {
        self.machines[number].is_broken = true;
        self.set_power(number, false);
    }

    pub fn switch(&mut self, plug: usize, on: bool) {
        let plug = &mut self.plugs[plug];
        if std::mem::replace(&mut plug.is_on, on) != on {
            let machine = plug.powers;
            self.set_power(machine, on);
        }
    }

    pub fn set_power(&mut self, number: usize, on: bool) {
        let machine = &mut self.machines[number];
        if machine.run == RunState::Off {
            machine.powered_since = self.now;
        }
        let starts = on && !machine.is_broken;
        machine.run = if starts { RunState::BootsUntil(self.now + machine.boot_time) } else { RunState::Off };
        machine.absence = None;
        machine.kubelet_returns = 0;
        if let Some(agent) = &mut machine.agent {
            agent.stop();
        }
        machine.runs_old_pods = false;
        machine.cut_off = false;
        machine.kubelet_is_down = false;
    }

    pub fn tick(&mut self) {
        self.now += 1;
        for plug in &mut self.plugs {
            if let Some(entities) = &mut plug.entities {
                entities.follow(plug.is_on, self.machines[plug.powers].run != RunState::Off, self.now);
            }
        }
        for number in 0..self.machines.len() {
            let machine = &mut self.machines[number];
            if machine.run == RunState::BootsUntil(self.now) {
                machine.run = RunState::Up;
                machine.boot += 1;
            }
            self.play_the_agent(number);
            if self.api_is_down {
                continue;
            }
            let machine = &mut self.machines[number];
            let reaches_the_network = machine.reaches_the_network();
            if let Some(lease) = &mut machine.program
                && reaches_the_network
                && machine.absence != Some(Absence::LostItsServer)
                && self.now.is_multiple_of(2)
            {
                lease.metadata.resource_version = self.now.to_string();
                self.events.push((self.now, SimulatedWatchEvent::Lease(lease.clone())));
            }
            if reaches_the_network && !machine.kubelet_is_down && self.now >= machine.kubelet_returns {
                self.play_the_kubelet(number);
            } else if self.now > machine.heartbeats.last().unwrap_or(&0) + self.timers.node_monitor_grace {
                self.edit_node(number, |node| node.ready = ReadyCondition::Unknown);
            }
        }
    }

    fn play_the_agent(&mut self, number: usize) {
        let machine = &mut self.machines[number];
        let reaches_the_api = machine.reaches_the_network() && !self.api_is_down;
        let Some(agent) = &mut machine.agent else { return };
        if reaches_the_api && self.now.is_multiple_of(2) && agent.renew(machine.boot, self.now) {
            self.events.push((self.now, SimulatedWatchEvent::Lease(agent.lease(&machine.name))));
        }
        if agent.has_run_out(self.now) {
            self.set_power(number, true);
        }
    }

    /// The kubelet behaves at its worst: it starts its Pods at once, renews its Lease later, and posts its status later still.
    ///
    /// A watchdog's promise says nothing of the next boot. That proof rests on the kubelet mounting an attached volume
    /// only once it has posted its status, so a machine with a watchdog keeps to that.
    fn play_the_kubelet(&mut self, number: usize) {
        let now = self.now;
        let machine = &mut self.machines[number];
        let stored = machine.stored();
        let may_mount = machine.agent.is_none() || stored.boot == machine.boot;
        machine.runs_old_pods = stored.taint.is_none() && may_mount;
        let boot = machine.boot;
        if (now + number as u64).is_multiple_of(self.timers.heartbeat) {
            machine.absence = None;
            machine.heartbeats.push(now);
            machine.lease.metadata.resource_version = now.to_string();
            self.events.push((now, SimulatedWatchEvent::Lease(machine.lease.clone())));
        } else if machine.heartbeats.last() == Some(&(now - 1))
            && (stored.boot != boot || stored.ready == ReadyCondition::Unknown)
        {
            self.edit_node(number, |node| {
                *node = StoredNode { ready: ReadyCondition::True, boot, posted: now, ..*node }
            });
        }
    }
}
