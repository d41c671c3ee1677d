//! The limits on switching off a machine that reads On, and may be healthy.

use std::time::Duration;

use super::dossier::Look;
use super::hold::Hold;
use super::holdings::Holdings;
use super::state::Test;
use super::view::View;
use crate::model::object::node::Node;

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
    check_the_quorum(view, node)?;
    let (heard, nodes) = heard_besides(view, |_| true);
    if nodes <= 2 {
        return Err(Hold::TooFewNodes);
    }
    if heard * 2 <= nodes {
        return Err(Hold::NoMajority { heard, nodes });
    }
    Ok(())
}

/// Where no node has etcd's role, every control-plane node is taken for a member.
pub fn check_the_quorum(view: &View, node: &Node) -> Result<(), Hold> {
    if !node.has_control_plane_role() && !node.has_role("etcd") {
        return Ok(());
    }
    let etcd_is_labelled = view.memory.hearing.nodes().any(|(each, _)| each.has_role("etcd"));
    let is_member =
        |node: &Node| if etcd_is_labelled { node.has_role("etcd") } else { node.has_control_plane_role() };
    let (members_heard, members) = heard_besides(view, is_member);
    let (servers_heard, _) = heard_besides(view, Node::has_control_plane_role);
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
    // With swapped plugs, a test silences another node than its own.
    let is_switched_off = |name: &&String| matches!(state.record(name).test, Some(Test::SwitchedOff { .. }));
    match view.config.nodes.keys().find(is_switched_off) {
        Some(name) => Err(Hold::AnotherMachine(name.clone())),
        None => Ok(()),
    }
}

/// Of the nodes that count: how many others are heard, and how many there are in all.
fn heard_besides(view: &View, counts: impl Fn(&Node) -> bool) -> (usize, usize) {
    let mut heard = 0;
    let mut all = 0;
    for (node, pulse) in view.memory.hearing.nodes().filter(|(node, _)| counts(node)) {
        all += 1;
        if node.name() != view.name && view.hears(pulse) {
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
