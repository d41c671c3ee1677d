//! Finds a blackout after it is over. No monitor runs during one, so the evidence is that every node has a new boot ID.

use jiff::{SignedDuration, Timestamp};
use outlive_model::object::node::Node;

use super::history::OutageHistory;
use super::message::id_of;
use super::outage_events::ClusterView;
use super::site_history::{Boot, MAX_BOOTS, PreviousBoot, SiteOutage, SiteOutageKind};

/// Restarts that are further apart than this do not belong to one blackout.
const SLOWEST_START: SignedDuration = SignedDuration::from_mins(10);
/// The node controller may start this much later than the monitor. It marks a silent node one grace period after that.
const CONTROLLER_STARTS_WITHIN: SignedDuration = SignedDuration::from_secs(40);

#[derive(Debug, Clone, PartialEq)]
pub struct Blackout {
    /// This is the id of the message. It comes from the boots before the blackout, so every replica has the same.
    pub id: String,
    /// Only a monitor outside the cluster can see when a blackout begins.
    pub began: Option<Timestamp>,
    /// The time when the monitor saw the first node run again.
    pub power_back: Timestamp,
    pub restarted: Vec<String>,
    pub not_back: Vec<String>,
}

/// A node that has recently restarted.
struct Restart<'a> {
    node: &'a Node,
    boot: &'a Boot,
    previous: &'a PreviousBoot,
}

/// Records each node's boot. If the boots show a blackout that the history does not have, this adds and returns it.
pub fn find_blackout(history: &mut OutageHistory, view: &ClusterView) -> Option<Blackout> {
    let nodes = &view.index.cluster.nodes;
    // The boots of a larger cluster would crowd the outages out of the ConfigMap.
    if nodes.len() > MAX_BOOTS / 2 {
        return None;
    }
    for node in nodes {
        history.site.record_boot(node, view.assessment.at);
    }
    let mut blackout = blackout_in_the_boots(history, view)?;
    let entry = SiteOutage { kind: SiteOutageKind::Blackout, began: None, ended: blackout.power_back };
    if history.site.has_blackout(&entry) {
        return None;
    }
    history.site.add(entry);
    blackout.began =
        history.site.outages.iter().find(|outage| outage.kind == SiteOutageKind::Blackout)?.began;
    Some(blackout)
}

fn blackout_in_the_boots(history: &OutageHistory, view: &ClusterView) -> Option<Blackout> {
    let mut restarts = Vec::new();
    let mut not_back = Vec::new();
    let mut boots_before = vec!["Blackout"];
    for node in &view.index.cluster.nodes {
        if let Some(restart) = recent_restart(history, node, view.assessment.at) {
            boots_before.push(&restart.previous.id);
            restarts.push(restart);
        } else if node.is_marked_unreachable() {
            boots_before.push(node.boot_id());
            not_back.push(node.name().to_owned());
        } else {
            // The node has kept running, or Kubernetes has not yet noticed that it is silent.
            return None;
        }
    }
    let power_back = restarts.iter().map(|restart| restart.boot.first_seen).min()?;
    let unplanned = restarts.iter().filter(|restart| !restart.boot.cordoned).count();
    let were_down_together = restarts.iter().all(|restart| was_down_at(power_back, restart, history, view));
    if unplanned < 2 || !were_down_together || became_ready_far_apart(&restarts) {
        return None;
    }
    let restarted = restarts.iter().map(|restart| restart.node.name().to_owned()).collect();
    Some(Blackout { id: id_of(&boots_before), began: None, power_back, restarted, not_back })
}

fn recent_restart<'a>(history: &'a OutageHistory, node: &'a Node, now: Timestamp) -> Option<Restart<'a>> {
    let boot = history.site.boots.get(node.name())?;
    let previous = boot.previous.as_ref()?;
    (now.duration_since(boot.first_seen) <= SLOWEST_START).then_some(Restart { node, boot, previous })
}

/// Tells a blackout from restarts in turn, in which a node still runs when the first one is back.
fn was_down_at(
    power_back: Timestamp,
    restart: &Restart,
    history: &OutageHistory,
    view: &ClusterView,
) -> bool {
    let silent_by = power_back + CONTROLLER_STARTS_WITHIN;
    if restart.boot.first_seen <= silent_by + SignedDuration::from_secs(view.timers.grace_period) {
        return true;
    }
    // A node that starts later than that has had an outage of its own.
    let latest_outage = history.outages.iter().find(|outage| outage.node == restart.node.name());
    latest_outage.is_some_and(|outage| {
        outage.began <= silent_by && outage.down_until.is_none_or(|until| until >= power_back)
    })
}

/// A monitor that was stopped for a long time sees all restarts of that time at once. The Ready conditions show whether
/// they happened together. A condition from the start of the previous boot shows nothing: a restart need not change it.
fn became_ready_far_apart(restarts: &[Restart]) -> bool {
    let mut times = Vec::new();
    for restart in restarts {
        let changed_at = restart.node.readiness().and_then(|ready| ready.last_transition_time);
        times.extend(changed_at.filter(|&at| at > restart.previous.first_seen + SLOWEST_START));
    }
    match (times.iter().min(), times.iter().max()) {
        (Some(&first), Some(&last)) => last.duration_since(first) > SLOWEST_START,
        _ => false,
    }
}
