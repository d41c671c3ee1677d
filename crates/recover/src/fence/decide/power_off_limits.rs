//! The limits on switching off a machine that reads On, and may therefore be healthy.

use std::time::Duration;

use outlive_model::object::node::Node;
use outlive_model::text::few;

use super::wait_reason::WaitReason;
use crate::fence::config::OnLoss;
use crate::fence::observe::heartbeats::NodeHeartbeats;
use crate::fence::observe::node_view::{LATE_HEARTBEAT, NodeView};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::survival::IN_FLIGHT;
use crate::fence::observe::workloads::NodeWorkloads;

/// Kubernetes itself waits this long for a node. A sign that the machine is in use extends `forceAfter` to this.
const FULL_WAIT: Duration = Duration::from_secs(300);
/// A kubelet whose server loses power is silent for up to 50 s, and k3s takes up to 75 s to restart on a server.
const AFTER_A_SERVER_FELL_SILENT: Duration = Duration::from_secs(90);
/// The slowest leaders, which are Ceph's sidecars, renew their Leases every 26 s.
const PROGRAMS_RENEW_WITHIN: Duration = Duration::from_secs(30);
/// After an outage of the network, the last node comes back at most this long after the others.
const LONGEST_RECONNECT: Duration = Duration::from_secs(120);
/// Kubernetes taints a node as unreachable 50 s after its last heartbeat at the earliest, and tolerations count from
/// then. This time is just before that.
pub const BEFORE_UNREACHABLE_TAINT: Duration = Duration::from_secs(45);

/// Says whether another node counts as alive. Each caller needs a different strength of evidence.
type IsAlive<'a> = &'a dyn Fn(&NodeHeartbeats) -> bool;

/// Passes if the fencer may switch the machine off now.
pub fn check(view: &NodeView, reading: &PowerReading, workloads: &NodeWorkloads) -> Result<(), WaitReason> {
    if workloads.waiting.is_empty() {
        return Err(WaitReason::NothingToFree);
    }
    check_storage(&workloads.last_copies, &workloads.needed_daemons)?;
    check_node(view, &reading.node)?;
    let mut waits = timed_waits(view, reading, workloads);
    waits.retain(|wait| wait.due() > Some(reading.began));
    if let Some(longest) = waits.into_iter().max_by_key(WaitReason::due) {
        return Err(longest);
    }
    check_other_nodes(view, &reading.node, &|heartbeats| is_steady(view, heartbeats))?;
    check_no_other_machine_is_switched(view)
}

/// A running machine still serves its replicas of volumes and its storage daemons, even when its kubelet has stopped.
pub fn check_storage(last_copies: &[String], needed_daemons: &[String]) -> Result<(), WaitReason> {
    if !last_copies.is_empty() {
        return Err(WaitReason::LastReplica(last_copies.to_vec()));
    }
    if !needed_daemons.is_empty() {
        return Err(WaitReason::StorageQuorum(needed_daemons.to_vec()));
    }
    Ok(())
}

/// The same limit as [`check_storage`], in words for a person who wants to test or drill a healthy node.
pub fn check_running_storage(workloads: &NodeWorkloads) -> Result<(), String> {
    if !workloads.last_copies.is_empty() {
        return Err(format!(
            "the node has the last healthy copy of {}; wait until another node has a copy too",
            few(&workloads.last_copies)
        ));
    }
    if !workloads.needed_daemons.is_empty() {
        return Err(format!(
            "the storage may stop without {}; wait until its peers on other nodes are healthy",
            few(&workloads.needed_daemons)
        ));
    }
    Ok(())
}

/// Checks the limits that are known before the node stops sending heartbeats.
pub fn check_node(view: &NodeView, node: &Node) -> Result<(), WaitReason> {
    if view.is_own_node() {
        return Err(WaitReason::OwnNode);
    }
    if node.spec.unschedulable {
        return Err(WaitReason::Cordoned);
    }
    if node.says_it_is_shutting_down() || view.record.shutting_down.is_some() {
        return Err(WaitReason::ShuttingDown);
    }
    if view.record.last_power_off.is_some() {
        return Err(WaitReason::PoweredOffWithinTheHour);
    }
    check_other_nodes(view, node, &|heartbeats| view.is_not_silent(heartbeats))
}

/// Lists each reason to think that the machine is coming back or still working, with the time at which it ends. If
/// two end together, the status shows the one that is later in this list.
fn timed_waits(view: &NodeView, reading: &PowerReading, workloads: &NodeWorkloads) -> Vec<WaitReason> {
    let mut waits = Vec::new();
    let quiet_since = view.heartbeats.quiet_since;

    // A program that has outlasted the kubelet shows that the machine runs, as it does while k3s restarts.
    let after_the_kubelet = missed_heartbeat_at(view).max(view.now.saturating_sub(PROGRAMS_RENEW_WITHIN));
    if let Some(lease) = view.lease_renewed_since(workloads, after_the_kubelet) {
        waits.push(WaitReason::MayBeRestarting { lease, due: quiet_since + FULL_WAIT });
    }

    // Such a Pod survives if its node is only cut off, so the node gets all the time that Kubernetes would give it.
    if !workloads.ended_by_a_power_cut.is_empty() && view.config.on_loss == OnLoss::Wait {
        let pods = workloads.ended_by_a_power_cut.clone();
        waits.push(WaitReason::WouldEndPods { pods, due: quiet_since + FULL_WAIT });
    }

    // A healthy kubelet is silent while it looks for another server.
    for (server, heartbeats) in view.site.heartbeats.nodes().filter(|(node, _)| node.is_server()) {
        let is_silent =
            !view.is_not_silent(heartbeats) || heartbeats.quiet_since <= missed_heartbeat_at(view);
        let fell_silent_at =
            if is_silent { Some(heartbeats.quiet_since) } else { heartbeats.last_silence_began };
        if let Some(at) = fell_silent_at {
            let due = at + AFTER_A_SERVER_FELL_SILENT;
            waits.push(WaitReason::ServerFellSilent { server: server.name().into(), due });
        }
    }

    // A power-off in the middle of a boot would only start the boot again.
    let after_mains_returned = end_of_boot_after_mains_returned(view, reading, view.config.boot_grace);
    if let Some(due) = end_of_boot_grace(view).max(after_mains_returned) {
        waits.push(WaitReason::MayBeBooting { due });
    }

    // Silence alone cannot tell a hang from a reboot.
    waits.push(WaitReason::NotYet { due: quiet_since + base_wait(view, workloads.second_writer_after) });
    waits
}

/// How long after its last heartbeat a healthy node would be switched off if it hung now. This counts those of
/// [`timed_waits`] that are known in advance, so a change to one function needs a look at the other.
pub fn expected_wait(view: &NodeView) -> Duration {
    let impact = view.observed.impact.as_ref();
    let mut wait = base_wait(view, impact.and_then(|impact| impact.second_writer_after));
    if view.node.is_server() {
        wait = wait.max(AFTER_A_SERVER_FELL_SILENT);
    }
    if impact.is_some_and(|impact| impact.power_cut_ends_a_pod) && view.config.on_loss == OnLoss::Wait {
        wait = wait.max(FULL_WAIT);
    }
    wait
}

/// A silent machine is left on for `forceAfter`, unless a Pod's short toleration would start a second writer before
/// then. Two writers do more harm than a reboot that is cut short.
fn base_wait(view: &NodeView, second_writer_after: Option<Duration>) -> Duration {
    match second_writer_after {
        Some(toleration) if toleration < FULL_WAIT => {
            view.config.force_after.min(BEFORE_UNREACHABLE_TAINT + toleration)
        }
        _ => view.config.force_after,
    }
}

/// When the silent node's next heartbeat was overdue. Whatever was active later has outlasted the node's kubelet.
fn missed_heartbeat_at(view: &NodeView) -> Duration {
    view.heartbeats.quiet_since + LATE_HEARTBEAT.min(view.config.force_after / 2)
}

/// Returns `None` if the node has sent a heartbeat since the last moment at which it may have begun to boot.
fn end_of_boot_grace(view: &NodeView) -> Option<Duration> {
    let began = view.site.heartbeats.in_contact_since.max(view.observed.came_on.unwrap_or_default());
    if view.heartbeats.last_watched > Some(began) { None } else { Some(began + view.config.boot_grace) }
}

/// A plug that started after the node's last heartbeat has lost mains power, and so has its machine. Returns the time
/// until which that machine may be booting, unless that time is over.
pub fn end_of_boot_after_mains_returned(
    view: &NodeView,
    reading: &PowerReading,
    time_to_boot: Duration,
) -> Option<Duration> {
    let uptime = reading.shortest_uptime()?;
    let has_heartbeat_since =
        view.heartbeats.last_watched.is_some_and(|at| at.saturating_add(uptime) > reading.ended + IN_FLIGHT);
    if has_heartbeat_since || uptime >= time_to_boot {
        None
    } else {
        Some(reading.ended + time_to_boot - uptime)
    }
}

/// When the network fails, the nodes fall silent and come back a heartbeat apart. So another node shows that the fault
/// is the silent node's own only if it has outlasted that node, and has not been silent itself for a while.
fn is_steady(view: &NodeView, heartbeats: &NodeHeartbeats) -> bool {
    view.sends_heartbeats(heartbeats)
        && heartbeats.last_watched > Some(missed_heartbeat_at(view))
        && heartbeats.back_since + view.config.force_after.min(LONGEST_RECONNECT) <= view.now
}

/// Without a majority of live nodes, the fencer may be the one that is cut off.
pub fn check_other_nodes(view: &NodeView, node: &Node, is_alive: IsAlive) -> Result<(), WaitReason> {
    check_quorum(view, node, is_alive)?;
    let nodes = count_nodes(view, is_alive, |_| true);
    if nodes.all <= 2 {
        return Err(WaitReason::TooFewNodes);
    }
    if !nodes.others_are_a_majority() {
        return Err(WaitReason::NoMajority { healthy: nodes.others_alive, nodes: nodes.all });
    }
    Ok(())
}

/// Passes if the control plane works without the node.
pub fn check_quorum(view: &NodeView, node: &Node, is_alive: IsAlive) -> Result<(), WaitReason> {
    if !node.is_server() {
        return Ok(());
    }
    // If no node has etcd's role, every control-plane node counts as a member.
    let etcd_is_labelled = view.site.heartbeats.nodes().any(|(each, _)| each.has_role("etcd"));
    let is_member =
        |node: &Node| if etcd_is_labelled { node.has_role("etcd") } else { node.has_control_plane_role() };
    let members = count_nodes(view, is_alive, is_member);
    let api_servers = count_nodes(view, is_alive, Node::has_control_plane_role);
    let etcd_needs_it = is_member(node) && !members.others_are_a_majority();
    let is_last_api_server = node.has_control_plane_role() && api_servers.others_alive == 0;
    if etcd_needs_it || is_last_api_server {
        return Err(WaitReason::NeededForQuorum);
    }
    Ok(())
}

pub fn check_no_other_machine_is_switched(view: &NodeView) -> Result<(), WaitReason> {
    let state = view.site.state();
    if let Some(lock) = &state.power_off_lock
        && lock.node != view.name
    {
        return Err(WaitReason::AnotherMachine(lock.node.clone()));
    }
    // With swapped plugs, a test silences a different node, which stays trusted until the test ends. The test of a
    // deleted Node never ends, so it does not count.
    for name in view.config.nodes.keys() {
        if state.record(name).running_test().is_some() && view.site.heartbeats.node(name).is_some() {
            return Err(WaitReason::AnotherMachine(name.clone()));
        }
    }
    Ok(())
}

struct LiveNodeCount {
    /// The node under decision is included here.
    all: usize,
    others_alive: usize,
}

impl LiveNodeCount {
    fn others_are_a_majority(&self) -> bool {
        self.others_alive * 2 > self.all
    }
}

fn count_nodes(view: &NodeView, is_alive: IsAlive, is_counted: impl Fn(&Node) -> bool) -> LiveNodeCount {
    let mut count = LiveNodeCount { all: 0, others_alive: 0 };
    for (node, heartbeats) in view.site.heartbeats.nodes().filter(|(node, _)| is_counted(node)) {
        count.all += 1;
        if node.name() != view.name && is_alive(heartbeats) {
            count.others_alive += 1;
        }
    }
    count
}
