//! Says how much room is left after the loss of a node. `doctor` and `scan` both report this.

use outlive_model::ObjectKind;
use outlive_model::cluster::UnreadKind;
use outlive_model::text::few;
use outlive_predict::{Remedy, WorkloadForecast};
use outlive_prevent::capacity::{CapacityView, Headroom, Resource, RoomLeft, Shortfall, room_left};
use outlive_prevent::finding::{Finding, Level};
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::rules::NO_FAILOVER_CAPACITY;
use serde::Serialize;

use super::Site;
use super::fix::{Fix, FixKind, sentence};

const REMEDY: &str = "Request less or add a node. With a node autoscaler, turn this rule off in the policy";

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Room {
    /// These whole sentences give the room that is left, the shortfall, or why neither is known.
    pub text: String,
    /// This has an entry for each resource, unless there is a shortfall or nothing was checked.
    pub left: Vec<ResourceAmount>,
    pub shortfall: Option<ResourceAmount>,
    /// A shortfall is also a finding of the rule `no-failover-capacity`.
    #[serde(skip)]
    pub finding: Option<(Level, Finding)>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ResourceAmount {
    /// The amount holds after the loss of this node.
    pub node: String,
    pub resource: &'static str,
    /// The unit is a thousandth of a CPU, a byte or a Pod.
    pub amount: i64,
}

impl Room {
    /// Returns `None` if the policy turns the rule off. The site belongs to no namespace, so the policy is `default`.
    pub fn of(view: &CapacityView, resolver: &PolicyResolver, unread: &[UnreadKind]) -> Option<Room> {
        let level = level(resolver)?;
        let needed: Vec<_> = unread
            .iter()
            .map(|each| each.kind)
            .filter(|&kind| is_needed(kind))
            .map(ObjectKind::plural)
            .collect();
        if !needed.is_empty() {
            return Some(Room::not_checked(&format!("{} could not be read", few(&needed))));
        }
        Some(match room_left(view, resolver.engine("").facts) {
            RoomLeft::OneNode => Room::not_checked("the cluster has no second node"),
            RoomLeft::NodeOut { node } => Room::not_checked(&format!("{node} is down, released or cordoned")),
            RoomLeft::Short(shortfall) => Room::short(&shortfall, level),
            RoomLeft::Enough(left) => Room::enough(&left),
        })
    }

    /// The Pods of one namespace do not show how full the nodes are.
    pub fn of_one_namespace(resolver: &PolicyResolver) -> Option<Room> {
        level(resolver)?;
        Some(Room::not_checked("that needs all namespaces (-A)"))
    }

    pub(super) fn of_site(site: &Site) -> Option<Room> {
        let cluster = site.index.cluster;
        let mut room = Room::of(&CapacityView::of(cluster), site.resolver, &cluster.unread)?;
        // A Pod needs more than a share of the sums, such as a node without another replica.
        let mut misfits: Vec<_> = site
            .losses
            .rows()
            .filter(|row| !row.accepted && lacks_room(row))
            .map(|row| row.workload().path())
            .collect();
        misfits.sort();
        misfits.dedup();
        if !room.left.is_empty() && !misfits.is_empty() {
            room.text += &format!(" These are sums, and {} may still fit on no other node.", few(&misfits));
        }
        Some(room)
    }

    fn not_checked(reason: &str) -> Room {
        Room { text: format!("The room to fail over was not checked, because {reason}."), ..Room::default() }
    }

    fn short(shortfall: &Shortfall, level: Level) -> Room {
        let (node, resource) = (shortfall.node.to_string(), shortfall.resource.name());
        let effect = shortfall.to_string();
        Room {
            text: sentence(&effect),
            left: Vec::new(),
            shortfall: Some(ResourceAmount { node, resource, amount: shortfall.amount }),
            finding: Some((level, Finding::new(format!("/status/allocatable/{resource}"), effect, REMEDY))),
        }
    }

    fn enough(left: &[Headroom; 3]) -> Room {
        let [cpu, memory, pods] = left.each_ref().map(|each| each.resource.format(each.amount));
        let amount_of = |each: &Headroom| ResourceAmount {
            node: each.node.to_string(),
            resource: each.resource.name(),
            amount: each.amount,
        };
        Room {
            text: format!(
                "After the loss of any one node, the others together have room for {cpu}, {memory} and {pods} more; {}.",
                tightest(left)
            ),
            left: left.iter().map(amount_of).collect(),
            ..Room::default()
        }
    }

    /// Returns one fix for all the workloads that a shortfall leaves without a node.
    pub(super) fn fix(&self, workloads: &[String]) -> Fix {
        let text = format!(
            "Add a node or capacity, or lower what the Pods ask of a node. {} Until then, {} can stay down after a \
             failure.",
            self.text,
            few(workloads)
        );
        Fix::new(FixKind::AddRoom, text, None)
    }
}

/// Returns whether the forecast advises more capacity for the workload.
pub(super) fn lacks_room(row: &WorkloadForecast) -> bool {
    matches!(
        row.worst_pod.remedy,
        Some(Remedy::AddRoom | Remedy::AddRoomOrLoosen | Remedy::AddRoomOrPriority)
    )
}

fn level(resolver: &PolicyResolver) -> Option<Level> {
    let engine = resolver.engine("");
    let level = engine.policy.level(&NO_FAILOVER_CAPACITY, &Finding::default(), engine.facts);
    (level != Level::Ignore).then_some(level)
}

/// Besides Nodes and Pods, these kinds say which Pods are accepted or pinned, and so would not move.
fn is_needed(kind: ObjectKind) -> bool {
    matches!(kind, ObjectKind::Node | ObjectKind::Namespace)
        || ObjectKind::WORKLOADS.contains(&kind)
        || ObjectKind::STORAGE.contains(&kind)
}

/// Names the node whose loss leaves the least of each resource.
fn tightest(left: &[Headroom; 3]) -> String {
    let mut by_node: Vec<(&str, Vec<&str>)> = Vec::new();
    for each in left {
        let resource = match each.resource {
            Resource::Cpu => "CPU",
            Resource::Memory => "memory",
            Resource::Pods => "Pods",
        };
        match by_node.iter_mut().find(|(node, _)| **node == *each.node) {
            Some((_, resources)) => resources.push(resource),
            None => by_node.push((&each.node, vec![resource])),
        }
    }
    let mut text = format!("{} is the tightest", left[0].node);
    if by_node.len() > 1 {
        text += &format!(" for {}", by_node[0].1.join(" and "));
        for (node, resources) in &by_node[1..] {
            text += &format!(", {node} for {}", resources.join(" and "));
        }
    }
    text
}
