//! Finds out whether the other nodes have room for the Pods of any one node.
//!
//! A shortfall is reported only if no scheduler could avoid it. So whatever is not known counts in favour of the cluster.

mod amounts;
mod arrival;
mod bounds;
mod census;
mod demand;
mod facts;
mod profile;
#[cfg(test)]
mod tests;
mod view;

use std::cmp::Reverse;
use std::fmt;

pub use amounts::Resource;
use bounds::{Missing, Pool};
use census::{Census, NewPods};
pub use demand::{Demand, may_need_more};
pub use facts::CapacityFacts;
use outlive_model::facts::Facts;
use outlive_model::text::clip;
pub use view::CapacityView;

/// The rule's message still fits its limit with a node name of this length.
const NAME_LENGTH: usize = 48;

/// At least this amount of requests would fit nowhere if the node died.
#[derive(Debug, Clone, PartialEq)]
pub struct Shortfall {
    pub node: String,
    pub resource: Resource,
    pub amount: i64,
    /// The other nodes have enough room in total, but in pieces that are too small for the Pods.
    pub is_fragmented: bool,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.resource {
            Resource::Cpu => " of requests",
            Resource::Memory => " of memory requests",
            Resource::Pods => "",
        };
        let (node, amount) = (clip(&self.node, NAME_LENGTH), self.resource.format(self.amount));
        write!(out, "if {node} died, {amount}{what} would fit nowhere")
    }
}

/// This amount stays free after the loss of the node that leaves the least of the resource.
#[derive(Debug, Clone, PartialEq)]
pub struct Headroom {
    pub node: String,
    pub resource: Resource,
    pub amount: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RoomLeft {
    /// The cluster has fewer than two nodes.
    OneNode,
    /// This node is down, released or cordoned.
    NodeOut {
        node: String,
    },
    Short(Shortfall),
    /// No shortfall is certain. The entries are in the order of [`Resource::ALL`].
    Enough([Headroom; 3]),
}

/// Returns the worst shortfall after the change, of a resource whose shortfall the change causes or makes larger.
/// `before` is `None` for a creation. The Pods of the `arriving` workloads count even if they are not scheduled yet.
pub fn shortfall_of_change(
    view: &CapacityView,
    facts: &CapacityFacts,
    arriving: &[Demand],
    before: Option<&Demand>,
    after: &Demand,
) -> Option<Shortfall> {
    if !may_need_more(before, after) || reason_for_silence(view).is_some() {
        return None;
    }
    let mut census = Census::take(view, facts, Some(after));
    let new = census.new_pods(after)?;
    let old = before.and_then(|before| census.new_pods(before)).unwrap_or_default();
    census.expect_priority(new.priority.max(old.priority));
    for other in arriving.iter().filter(|other| !other.is_of_the_same_workload(after)) {
        census.expect_pods_of(other, facts);
    }
    let (mut found, mut worsened) = (Vec::new(), Vec::new());
    for nodes in census.pools_touched_by(&new) {
        let pool = Pool::new(&census, &nodes);
        let missing = pool.missing(&new);
        if missing.iter().any(|each| *each != Missing::default()) {
            let earlier = pool.missing(&old);
            let has_grown = |&resource: &Resource| {
                missing.iter().zip(&earlier).any(|(now, then)| now.exceeds(then, resource))
            };
            worsened.extend(Resource::ALL.into_iter().filter(has_grown));
            found.extend(shortfalls(view, &missing));
        }
    }
    found.retain(|each| worsened.contains(&each.resource));
    worst(found)
}

/// Returns the cluster's worst shortfall, or else the room that is left.
pub fn room_left(view: &CapacityView, facts: &Facts) -> RoomLeft {
    if let Some(reason) = reason_for_silence(view) {
        return reason;
    }
    let census = Census::take(view, &CapacityFacts::of(facts), None);
    let in_pool =
        |nodes: &Vec<bool>| shortfalls(view, &Pool::new(&census, nodes).missing(&NewPods::default()));
    match worst(census.pools().iter().flat_map(in_pool).collect()) {
        Some(shortfall) => RoomLeft::Short(shortfall),
        None => RoomLeft::Enough(Resource::ALL.map(|resource| census.headroom(resource))),
    }
}

/// One node has nowhere to fail over to, and a recovery or a drain must never be hindered.
fn reason_for_silence(view: &CapacityView) -> Option<RoomLeft> {
    if view.nodes().count() < 2 {
        return Some(RoomLeft::OneNode);
    }
    let out = view.nodes().filter(|(_, node)| node.is_out).map(|(id, _)| view.name_of(id));
    out.min().map(|node| RoomLeft::NodeOut { node: node.into() })
}

fn shortfalls(view: &CapacityView, missing: &[Missing]) -> Vec<Shortfall> {
    let mut found = Vec::new();
    for (node, missing) in missing.iter().enumerate() {
        for resource in Resource::ALL {
            let amount = missing.of(resource);
            if amount > 0 {
                let is_fragmented = missing.in_total.of(resource) == 0;
                found.push(Shortfall { node: view.name_of(node).into(), resource, amount, is_fragmented });
            }
        }
    }
    found
}

/// Memory comes first, because a lack of it is the hardest to live with.
fn worst(found: Vec<Shortfall>) -> Option<Shortfall> {
    let rank = |each: &Shortfall| (each.resource != Resource::Memory, each.resource, Reverse(each.amount));
    found.into_iter().min_by(|one, other| (rank(one), &one.node).cmp(&(rank(other), &other.node)))
}
