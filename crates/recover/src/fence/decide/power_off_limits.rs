//! The limits on switching off a machine that reads On, and may be healthy.

use std::time::Duration;

use outlive_model::object::node::Node;

use super::wait_reason::WaitReason;
use crate::fence::config::OnLoss;
use crate::fence::observe::heartbeats::NodeHeartbeats;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::{LATE_HEARTBEAT, NodeView};
use crate::fence::observe::survival::IN_FLIGHT;
use crate::fence::observe::workloads::NodeWorkloads;

/// Kubernetes itself waits this long for a node. A sign that the machine is in use stretches `forceAfter` to it.
pub const FULL_WAIT: Duration = Duration::from_secs(300);
/// A kubelet whose server loses power is silent for up to 50 s, and k3s takes up to 75 s to restart on a server.
pub const AFTER_A_SERVER_FELL_SILENT: Duration = Duration::from_secs(90);
/// The slowest leaders, Ceph's sidecars, renew their Leases every 26 s.
const PROGRAMS_RENEW_WITHIN: Duration = Duration::from_secs(30);
/// After an outage of the network, the last node comes back at most this long after the others.
const LONGEST_RECONNECT: Duration = Duration::from_secs(120);

/// Kubernetes finds a node unreachable 50 s after its last heartbeat at the earliest, and tolerations count from then.
pub const BEFORE_THE_TAINT: Duration = Duration::from_secs(45);

type IsHeard<'a> = &'a dyn Fn(&NodeHeartbeats) -> bool;

pub fn check(view: &NodeView, look: &PowerReading, holdings: &NodeWorkloads) -> Result<(), WaitReason> {
    if holdings.waiting.is_empty() {
        return Err(WaitReason::NothingToFree);
    }
    check_the_copies(&holdings.last_copies)?;
    check_the_node(view, &look.node)?;
    let waits = waits(view, look, holdings);
    if let Some(longest) =
        waits.into_iter().filter(|wait| wait.due() > Some(look.began)).max_by_key(WaitReason::due)
    {
        return Err(longest);
    }
    check_the_others(view, &look.node, &|pulse| is_steady(view, pulse))?;
    check_the_turn(view)
}

/// A machine that runs still serves its copies of volumes, also when its kubelet has stopped.
pub fn check_the_copies(last_copies: &[String]) -> Result<(), WaitReason> {
    if last_copies.is_empty() { Ok(()) } else { Err(WaitReason::LastCopy(last_copies.to_vec())) }
}

/// Each reason to think that the machine is coming back or still working, with the time at which it ends. Of two that
/// end together, the later in this list is told.
fn waits(view: &NodeView, look: &PowerReading, holdings: &NodeWorkloads) -> Vec<WaitReason> {
    let mut waits = Vec::new();
    let full_wait = view.heartbeats.quiet_since + FULL_WAIT;
    let outlived_the_kubelet = next_heartbeat(view).max(view.now.saturating_sub(PROGRAMS_RENEW_WITHIN));
    if let Some(lease) = view.lease_renewed_since(holdings, outlived_the_kubelet) {
        waits.push(WaitReason::MayBeRestarting { lease, due: full_wait });
    }
    if !holdings.ended_by_a_power_cut.is_empty() && view.config.on_loss == OnLoss::Wait {
        waits.push(WaitReason::WouldEndPods { pods: holdings.ended_by_a_power_cut.clone(), due: full_wait });
    }
    for (server, pulse) in view.site.heartbeats.nodes().filter(|(node, _)| is_a_server(node)) {
        let is_silent = !view.is_not_silent(pulse) || pulse.quiet_since <= next_heartbeat(view);
        if let Some(since) = if is_silent { Some(pulse.quiet_since) } else { pulse.last_silence_began } {
            let due = since + AFTER_A_SERVER_FELL_SILENT;
            waits.push(WaitReason::ServerFellSilent { server: server.name().into(), due });
        }
    }
    let after_mains = end_of_boot_after_mains_returned(view, look, view.config.boot_grace);
    if let Some(due) = end_of_boot_grace(view).max(after_mains) {
        waits.push(WaitReason::MayBeBooting { due });
    }
    waits.push(WaitReason::NotYet {
        due: view.heartbeats.quiet_since + wait(view, holdings.second_writer_after),
    });
    waits
}

/// How long a silent machine is left on: for `forceAfter`, unless a Pod's short toleration would start a second writer
/// before then. Two writers do more harm than a reboot that is cut short.
pub fn wait(view: &NodeView, second_writer_after: Option<Duration>) -> Duration {
    match second_writer_after {
        Some(toleration) if toleration < FULL_WAIT => {
            view.config.force_after.min(BEFORE_THE_TAINT + toleration)
        }
        _ => view.config.force_after,
    }
}

/// When the silent node's next heartbeat was overdue. Whatever was heard later has outlasted its kubelet.
fn next_heartbeat(view: &NodeView) -> Duration {
    view.heartbeats.quiet_since + LATE_HEARTBEAT.min(view.config.force_after / 2)
}

pub fn is_a_server(node: &Node) -> bool {
    node.has_control_plane_role() || node.has_role("etcd")
}

/// The limits that can be told before the node is silent.
pub fn check_the_node(view: &NodeView, node: &Node) -> Result<(), WaitReason> {
    if view.is_own_node() {
        return Err(WaitReason::OwnNode);
    }
    if node.spec.unschedulable {
        return Err(WaitReason::Cordoned);
    }
    if node.says_it_is_shutting_down() || view.record.shutting_down.is_some() {
        return Err(WaitReason::ShuttingDown);
    }
    if view.record.forced.is_some() {
        return Err(WaitReason::ForcedWithinTheHour);
    }
    check_the_others(view, node, &|pulse| view.is_not_silent(pulse))
}

/// Nodes fall silent and come back a heartbeat apart when the network fails. So one that is merely heard is no sign
/// that the fault is the silent node's own: it must have outlasted that node, and not have been silent since.
fn is_steady(view: &NodeView, pulse: &NodeHeartbeats) -> bool {
    view.sends_heartbeats(pulse)
        && pulse.last_watched > Some(next_heartbeat(view))
        && pulse.back_since + view.config.force_after.min(LONGEST_RECONNECT) <= view.now
}

pub fn check_the_others(view: &NodeView, node: &Node, is_heard: IsHeard) -> Result<(), WaitReason> {
    check_the_quorum(view, node, is_heard)?;
    let (heard, nodes) = heard_besides(view, is_heard, |_| true);
    if nodes <= 2 {
        return Err(WaitReason::TooFewNodes);
    }
    if heard * 2 <= nodes {
        return Err(WaitReason::NoMajority { heard, nodes });
    }
    Ok(())
}

/// Where no node has etcd's role, every control-plane node is taken for a member.
pub fn check_the_quorum(view: &NodeView, node: &Node, is_heard: IsHeard) -> Result<(), WaitReason> {
    if !is_a_server(node) {
        return Ok(());
    }
    let etcd_is_labelled = view.site.heartbeats.nodes().any(|(each, _)| each.has_role("etcd"));
    let is_member =
        |node: &Node| if etcd_is_labelled { node.has_role("etcd") } else { node.has_control_plane_role() };
    let (members_heard, members) = heard_besides(view, is_heard, is_member);
    let (servers_heard, _) = heard_besides(view, is_heard, Node::has_control_plane_role);
    if (is_member(node) && members_heard * 2 <= members)
        || (node.has_control_plane_role() && servers_heard == 0)
    {
        return Err(WaitReason::NeededForQuorum);
    }
    Ok(())
}

pub fn check_the_turn(view: &NodeView) -> Result<(), WaitReason> {
    let state = view.site.state();
    if let Some(turn) = state.turn.as_ref().filter(|turn| turn.node != view.name) {
        return Err(WaitReason::AnotherMachine(turn.node.clone()));
    }
    // With swapped plugs, a test silences another node than its own, until its verdict ends the trust in that one.
    // A test of a Node that has been deleted has no verdict.
    let is_under_test = |name: &&String| {
        state.record(name).running_test().is_some() && view.site.heartbeats.node(name).is_some()
    };
    match view.config.nodes.keys().find(is_under_test) {
        Some(name) => Err(WaitReason::AnotherMachine(name.clone())),
        None => Ok(()),
    }
}

/// Of the nodes that count: how many others are heard, and how many there are in all.
fn heard_besides(view: &NodeView, is_heard: IsHeard, counts: impl Fn(&Node) -> bool) -> (usize, usize) {
    let mut heard = 0;
    let mut all = 0;
    for (node, pulse) in view.site.heartbeats.nodes().filter(|(node, _)| counts(node)) {
        all += 1;
        if node.name() != view.name && is_heard(pulse) {
            heard += 1;
        }
    }
    (heard, all)
}

/// `None` for a node that has been heard since it may last have begun to boot.
fn end_of_boot_grace(view: &NodeView) -> Option<Duration> {
    let began = view.site.heartbeats.in_contact_since.max(view.observed.came_on.unwrap_or_default());
    if view.heartbeats.last_watched > Some(began) { None } else { Some(began + view.config.boot_grace) }
}

/// A plug that started after the node was last heard has lost mains power, and so has its machine. Returns the end of
/// the time that such a boot may take, unless that is over.
pub fn end_of_boot_after_mains_returned(
    view: &NodeView,
    look: &PowerReading,
    time_to_boot: Duration,
) -> Option<Duration> {
    let uptime = look.shortest_uptime()?;
    let is_heard_since = view
        .heartbeats
        .last_watched
        .is_some_and(|heard| heard.saturating_add(uptime) > look.ended + IN_FLIGHT);
    if is_heard_since || uptime >= time_to_boot { None } else { Some(look.ended + time_to_boot - uptime) }
}
