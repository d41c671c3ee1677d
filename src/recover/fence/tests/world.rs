//! The truth of a simulated site: its machines, their plugs, and what its API server stores. Times are seconds.

use serde_json::{from_value, json};

use crate::model::object::node::{
    FENCER, Lease, Node, OUT_OF_SERVICE, RELEASED_AT, RELEASED_BOOT, RELEASED_BY,
};
use crate::recover::fence::hearing::KUBELET_LEASES;
use crate::recover::fence::state::State;

pub const HEARTBEAT: u64 = 4;
/// The fencer counts on no machine booting within 5 s.
pub const FASTEST_BOOT: u64 = 6;
/// From a release until Kubernetes has removed the old Pods.
pub const CLEARING: u64 = 8;
const NODE_MONITOR_GRACE: u64 = 20;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Run {
    Off,
    BootsUntil(u64),
    Up,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Ready {
    True,
    ShuttingDown,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Taint {
    pub at: u64,
    pub boot: u32,
    pub by_the_fencer: bool,
}

/// What a Node says.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Stored {
    pub ready: Ready,
    pub boot: u32,
    pub posted: u64,
    pub cordoned: bool,
    pub taint: Option<Taint>,
}

pub struct Machine {
    pub name: String,
    pub hardware: u32,
    pub is_server: bool,
    pub holds_a_volume: bool,
    pub run: Run,
    pub boot: u32,
    pub boot_time: u64,
    /// It has hung, or its cable is out. Its Pods write on.
    pub cut_off: bool,
    /// Only its kubelet has stopped.
    pub kubelet_is_down: bool,
    pub runs_old_pods: bool,
    pub heartbeats: Vec<u64>,
    /// Every version of its Node, each with its time.
    pub versions: Vec<(u64, Stored)>,
    pub node: Node,
    pub lease: Lease,
}

pub struct Plug {
    /// The machine that its cable really leads to.
    pub powers: usize,
    pub is_on: bool,
    pub answers: bool,
    pub obeys: bool,
}

#[derive(Clone)]
pub enum Event {
    Node(Node),
    Lease(Lease),
}

#[derive(Default)]
pub struct World {
    pub now: u64,
    pub machines: Vec<Machine>,
    /// The configuration gives each to the machine of the same number.
    pub plugs: Vec<Plug>,
    pub api_is_down: bool,
    pub state: State,
    /// For the watches.
    pub events: Vec<(u64, Event)>,
}

impl Machine {
    pub fn new(number: usize, is_server: bool) -> Machine {
        let name = format!("n{number}");
        let mut lease = Lease::default();
        lease.metadata.namespace = KUBELET_LEASES.into();
        lease.metadata.name = name.clone();
        let mut machine = Machine {
            name,
            hardware: 0,
            is_server,
            holds_a_volume: true,
            run: Run::Up,
            boot: 0,
            boot_time: FASTEST_BOOT,
            cut_off: false,
            kubelet_is_down: false,
            runs_old_pods: true,
            heartbeats: Vec::new(),
            versions: vec![(
                0,
                Stored { ready: Ready::True, boot: 0, posted: 0, cordoned: false, taint: None },
            )],
            node: Node::default(),
            lease,
        };
        machine.node = machine.render();
        machine
    }

    pub fn stored(&self) -> Stored {
        self.versions[self.versions.len() - 1].1
    }

    pub fn reaches_the_network(&self) -> bool {
        self.run == Run::Up && !self.cut_off
    }

    fn render(&self) -> Node {
        let Stored { ready, boot, posted, cordoned, taint } = self.stored();
        let time = |second: u64| jiff::Timestamp::from_second(second as i64).unwrap();
        let (status, message) = match ready {
            Ready::True => ("True", ""),
            Ready::ShuttingDown => ("False", "node is shutting down"),
            Ready::Unknown => ("Unknown", ""),
        };
        let mut node = json!({
            "metadata": {"name": self.name, "resourceVersion": self.versions.len().to_string()},
            "spec": {"unschedulable": cordoned},
            "status": {
                "nodeInfo": {"bootID": boot.to_string(), "systemUUID": self.hardware.to_string()},
                "conditions": [{"type": "Ready", "status": status, "message": message, "lastHeartbeatTime": time(posted)}],
            },
        });
        if self.is_server {
            node["metadata"]["labels"] = json!({"node-role.kubernetes.io/control-plane": ""});
        }
        if let Some(Taint { at, boot, by_the_fencer }) = taint {
            let by = if by_the_fencer { FENCER } else { "someone" };
            node["spec"]["taints"] = json!([{"key": OUT_OF_SERVICE, "timeAdded": time(at)}]);
            node["metadata"]["annotations"] =
                json!({RELEASED_BY: by, RELEASED_AT: time(at), RELEASED_BOOT: boot.to_string()});
        }
        from_value(node).unwrap()
    }
}

impl World {
    pub fn edit_node(&mut self, number: usize, edit: impl FnOnce(&mut Stored)) {
        let machine = &mut self.machines[number];
        let mut stored = machine.stored();
        edit(&mut stored);
        if stored != machine.stored() && !self.api_is_down {
            machine.versions.push((self.now, stored));
            machine.node = machine.render();
            self.events.push((self.now, Event::Node(machine.node.clone())));
        }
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
        machine.run = if on { Run::BootsUntil(self.now + machine.boot_time) } else { Run::Off };
        machine.runs_old_pods = false;
        machine.cut_off = false;
        machine.kubelet_is_down = false;
    }

    pub fn tick(&mut self) {
        self.now += 1;
        for number in 0..self.machines.len() {
            let machine = &mut self.machines[number];
            if machine.run == Run::BootsUntil(self.now) {
                machine.run = Run::Up;
                machine.boot += 1;
            }
            if self.api_is_down {
                continue;
            }
            if machine.reaches_the_network() && !machine.kubelet_is_down {
                self.play_the_kubelet(number);
            } else if self.now > machine.heartbeats.last().unwrap_or(&0) + NODE_MONITOR_GRACE {
                self.edit_node(number, |node| node.ready = Ready::Unknown);
            }
        }
    }

    /// At its worst: it starts its Pods at once, renews its Lease later, and posts its status later still.
    fn play_the_kubelet(&mut self, number: usize) {
        let now = self.now;
        let machine = &mut self.machines[number];
        let stored = machine.stored();
        machine.runs_old_pods = stored.taint.is_none();
        let boot = machine.boot;
        if (now + number as u64).is_multiple_of(HEARTBEAT) {
            machine.heartbeats.push(now);
            machine.lease.metadata.resource_version = now.to_string();
            self.events.push((now, Event::Lease(machine.lease.clone())));
        } else if machine.heartbeats.last() == Some(&(now - 1))
            && (stored.boot != boot || stored.ready == Ready::Unknown)
        {
            self.edit_node(number, |node| *node = Stored { ready: Ready::True, boot, posted: now, ..*node });
        }
    }
}
