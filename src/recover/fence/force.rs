//! The limits on switching off a machine that reads On, and may be healthy.

use std::time::Duration;

use super::dossier::Look;
use super::hearing::Pulse;
use super::hold::Hold;
use super::holdings::Holdings;
use super::view::View;
use crate::model::object::node::Node;

const LATE_HEARTBEAT: Duration = Duration::from_secs(12);

type IsHeard<'a> = &'a dyn Fn(&Pulse) -> bool;

pub fn check(view: &View, look: &Look, holdings: &Holdings) -> Result<(), Hold> {
    if view.memory.state().turn.as_ref().is_some_and(|turn| turn.node == view.name) {
        return Err(Hold::SwitchingOff);
    }
    if holdings.waiting.is_empty() {
        return Err(Hold::NothingToFree);
    }
    check_the_node(view, &look.node)?;
    let due = view.pulse.quiet_since + view.config.force_after;
    if let Some(booted) = end_of_boot_grace(view).filter(|&booted| look.began < booted) {
        return Err(Hold::MayBeBooting { due: booted.max(due) });
    }
    if look.began < due {
        return Err(Hold::NotYet { due });
    }
    check_the_others(view, &look.node, &|pulse| is_steady(view, pulse))?;
    check_the_turn(view)
}

/// The limits that can be told before the node is silent.
pub fn check_the_node(view: &View, node: &Node) -> Result<(), Hold> {
    if view.is_own_node() {
        return Err(Hold::OwnNode);
    }
    if node.spec.unschedulable {
        return Err(Hold::Cordoned);
    }
    if node.says_it_is_shutting_down() || view.record.shutting_down.is_some() {
        return Err(Hold::ShuttingDown);
    }
    if view.record.forced.is_some() {
        return Err(Hold::ForcedWithinTheHour);
    }
    check_the_others(view, node, &|pulse| view.hears(pulse))
}

/// Nodes fall silent and come back a heartbeat apart when the network fails. So one that is merely heard is no sign
/// that the fault is the silent node's own: it must have outlasted that node, and not have been silent since.
fn is_steady(view: &View, pulse: &Pulse) -> bool {
    let force_after = view.config.force_after;
    view.hears(pulse)
        && pulse.heard > Some(view.pulse.quiet_since + LATE_HEARTBEAT.min(force_after / 2))
        && pulse.back_since + force_after <= view.now
}

fn check_the_others(view: &View, node: &Node, is_heard: IsHeard) -> Result<(), Hold> {
    check_the_quorum(view, node, is_heard)?;
    let (heard, nodes) = heard_besides(view, is_heard, |_| true);
    if nodes <= 2 {
        return Err(Hold::TooFewNodes);
    }
    if heard * 2 <= nodes {
        return Err(Hold::NoMajority { heard, nodes });
    }
    Ok(())
}

/// Where no node has etcd's role, every control-plane node is taken for a member.
pub fn check_the_quorum(view: &View, node: &Node, is_heard: IsHeard) -> Result<(), Hold> {
    if !node.has_control_plane_role() && !node.has_role("etcd") {
        return Ok(());
    }
    let etcd_is_labelled = view.memory.hearing.nodes().any(|(each, _)| each.has_role("etcd"));
    let is_member =
        |node: &Node| if etcd_is_labelled { node.has_role("etcd") } else { node.has_control_plane_role() };
    let (members_heard, members) = heard_besides(view, is_heard, is_member);
    let (servers_heard, _) = heard_besides(view, is_heard, Node::has_control_plane_role);
    if (is_member(node) && members_heard * 2 <= members)
        || (node.has_control_plane_role() && servers_heard == 0)
    {
        return Err(Hold::NeededForQuorum);
    }
    Ok(())
}

pub fn check_the_turn(view: &View) -> Result<(), Hold> {
    let state = view.memory.state();
    if let Some(turn) = &state.turn {
        return Err(Hold::AnotherMachine(turn.node.clone()));
    }
    // With swapped plugs, a test silences another node than its own, until its verdict ends the trust in that one.
    // A test of a Node that has been deleted has no verdict.
    let is_under_test = |name: &&String| {
        state.record(name).running_test().is_some() && view.memory.hearing.node(name).is_some()
    };
    match view.config.nodes.keys().find(is_under_test) {
        Some(name) => Err(Hold::AnotherMachine(name.clone())),
        None => Ok(()),
    }
}

/// Of the nodes that count: how many others are heard, and how many there are in all.
fn heard_besides(view: &View, is_heard: IsHeard, counts: impl Fn(&Node) -> bool) -> (usize, usize) {
    let mut heard = 0;
    let mut all = 0;
    for (node, pulse) in view.memory.hearing.nodes().filter(|(node, _)| counts(node)) {
        all += 1;
        if node.name() != view.name && is_heard(pulse) {
            heard += 1;
        }
    }
    (heard, all)
}

/// `None` for a node that has been heard since it may last have begun to boot.
fn end_of_boot_grace(view: &View) -> Option<Duration> {
    let began = view.memory.hearing.awake_since.max(view.dossier.came_on.unwrap_or_default());
    if view.pulse.heard > Some(began) { None } else { Some(began + view.config.boot_grace) }
}
