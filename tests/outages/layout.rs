//! Says which nodes an outage test has, and which of them die.

use std::fmt;

use outlive_lab::SimulatedNode;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Debug, PartialEq)]
pub struct ZonedNode {
    pub name: String,
    pub zone: String,
}

pub struct Layout {
    pub victims: Vec<ZonedNode>,
    pub survivors: Vec<ZonedNode>,
    /// These empty nodes die first, so that Kubernetes has stopped evicting when the victims follow.
    pub already_dead: Vec<ZonedNode>,
}

impl Layout {
    /// Takes the zone of each victim and of each survivor.
    pub fn new(victims: &[&str], survivors: &[&str]) -> Self {
        let machines = |role: &str, zones: &[&str]| {
            let machine = |(n, zone): (usize, &&str)| ZonedNode {
                name: format!("{role}-{n}"),
                zone: (*zone).to_owned(),
            };
            zones.iter().enumerate().map(machine).collect()
        };
        Self {
            victims: machines("victim", victims),
            survivors: machines("survivor", survivors),
            already_dead: Vec::new(),
        }
    }

    /// Kills enough of the first victim's zone beforehand to trip the brake. Were all to die at once, one
    /// might or might not be tainted before the node controller has counted the rest.
    pub fn braked(self) -> Self {
        let dead = |n| ZonedNode { name: format!("dead-{n}"), zone: self.victims[0].zone.clone() };
        Self { already_dead: (0..4).map(dead).collect(), ..self }
    }

    pub fn is_braked(&self) -> bool {
        !self.already_dead.is_empty()
    }

    /// Returns whether one victim's taint waits for the other's.
    pub fn queues_taints(&self) -> bool {
        !self.is_braked() && matches!(&self.victims[..], [first, second] if first.zone == second.zone)
    }

    /// Returns the one survivor that has an SSD and spare memory.
    pub fn spare(&self) -> &ZonedNode {
        &self.survivors[0]
    }

    /// Returns one survivor from each zone except the zone of `home`.
    pub fn other_zones(&self, home: &ZonedNode) -> Vec<ZonedNode> {
        let mut found: Vec<_> =
            self.survivors.iter().filter(|other| other.zone != home.zone).cloned().collect();
        found.sort_by(|a, b| a.zone.cmp(&b.zone));
        found.dedup_by(|a, b| a.zone == b.zone);
        found
    }

    pub fn dies(&self, node: &str) -> bool {
        self.victims.iter().any(|victim| victim.name == node)
    }

    /// Victims are large and carry every label, so that any shape can start on one. Beside the survivors
    /// there is a tainted node, which only a toleration opens.
    pub fn nodes(&self) -> Vec<SimulatedNode> {
        let node = |machine: &ZonedNode| SimulatedNode::new(&machine.name).zone(&machine.zone);
        let victims = self.victims.iter().map(|victim| {
            let labelled = node(victim).label("disk", "ssd").label("pool", "reserve").label("camera", "usb");
            labelled.allocatable("cpu", "16").allocatable("memory", "64Gi")
        });
        let spare = node(self.spare()).label("disk", "ssd").allocatable("memory", "16Gi");
        let reserve = SimulatedNode::new("reserve").zone(&self.spare().zone).label("pool", "reserve");
        let reserve = reserve.taint("dedicated", "reserve", "NoSchedule");
        let plain = self.survivors[1..].iter().chain(&self.already_dead).map(node);
        victims.chain([spare, reserve]).chain(plain).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zones =
            |machines: &[ZonedNode]| Vec::from_iter(machines.iter().map(|each| &*each.zone)).join(" ");
        let brake = if self.is_braked() { ", under the brake" } else { "" };
        write!(f, "victims in zones {}, survivors in {}{brake}", zones(&self.victims), zones(&self.survivors))
    }
}
