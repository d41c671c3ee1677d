//! Single sentences about the fencer, for its own status and for other commands.

use jiff::Timestamp;
use outlive_model::text::{count, few};
use outlive_predict::NodeImpact;
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::decide::wait_reason::time;
use outlive_recover::fence::status::coverage::Evidence;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, NodeState, ReportedReason};

pub fn headline(overview: &FencerOverview) -> String {
    let replicas = count(overview.replicas.len(), "replica");
    match (overview.mode(), overview.pause()) {
        (None, _) => "The fencer is down.".into(),
        (_, Some(pause)) => {
            format!("The fencer is paused until {} by {}, and does nothing.", time(pause.until), pause.by)
        }
        (Some(FenceMode::Observe), _) => {
            format!("The fencer only observes, with {replicas}: it releases and switches nothing.")
        }
        (Some(FenceMode::Enforce), _) => format!("The fencer enforces, with {replicas}."),
    }
}

fn sentence(reason: &ReportedReason, clock: Timestamp) -> String {
    match reason.due.map(|due| due.duration_since(clock).as_secs()) {
        Some(seconds @ 1..) => format!("{} in {seconds} s", reason.text),
        Some(_) => format!("{} any moment", reason.text),
        None => reason.text.clone(),
    }
}

/// Says what is happening to a node. Returns `None` for a healthy or a missing one.
pub fn progress(overview: &FencerOverview, name: &str, node: &NodeReport) -> Option<String> {
    let clock = overview.clock;
    let state = match (node.phase, node.silent_since) {
        (NodeState::Heard | NodeState::Missing, _) => return None,
        (NodeState::Testing, _) => return Some(format!("{name} is being tested")),
        (NodeState::Released, _) => "is released".into(),
        (NodeState::Silent, Some(since)) => {
            format!(
                "has been silent for at least {} s, and is not released",
                clock.duration_since(since).as_secs()
            )
        }
        (NodeState::Silent, None) => "is silent, and not released".into(),
    };
    Some(match node.waiting.as_ref().or(node.no_release.as_ref()) {
        Some(reason) if reason.due.is_some() && overview.mode() == Some(FenceMode::Observe) => {
            format!("{name} {state}. The fencer only observes. Under enforce: {}", sentence(reason, clock))
        }
        Some(reason) if node.phase == NodeState::Silent && !reason.ends_by_itself() => {
            format!(
                "{name} {state}: {}. By hand, once you know that it is off: outlive release {name} --powered-off",
                reason.text
            )
        }
        Some(reason) => format!("{name} {state}: {}", sentence(reason, clock)),
        None => format!("{name} {state}; the fencer is about to decide"),
    })
}

/// The lines for `outlive status`. They leave out the fencer's problems, which that command lists among its own.
pub fn in_brief(overview: &FencerOverview) -> Vec<String> {
    let nodes = overview.nodes();
    let mut lines = vec![headline(overview)];
    lines.extend(nodes.iter().filter_map(|(name, node)| progress(overview, name, node)));
    let unfenced: Vec<_> =
        nodes.iter().filter(|(_, node)| !node.is_covered()).map(|(name, _)| name).collect();
    if !unfenced.is_empty() {
        lines.push(format!("{} cannot be fenced; see: outlive fence status", few(&unfenced)));
    }
    lines
}

/// The lines for `outlive why`. The fencer finds a node silent before Kubernetes does, so the lines may name more
/// nodes than `down` does.
pub fn during_an_outage(overview: &FencerOverview, down: &[&str], only: Option<&str>) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, node) in overview.nodes().iter().filter(|(name, _)| only.is_none_or(|only| only == **name)) {
        match progress(overview, name, node) {
            Some(line) => lines.push(line),
            None if down.contains(name) => {
                lines.push(format!("the heartbeats of {name} arrive, so it is left alone"))
            }
            None => {}
        }
    }
    if !lines.is_empty() || !down.is_empty() {
        lines.extend(overview.problems.iter().cloned());
    }
    lines
}

/// The lines for `outlive what-if`, which say why a node is released late, or not at all.
pub fn in_a_forecast(overview: &FencerOverview, dead: &[NodeImpact]) -> Vec<String> {
    if overview.mode() != Some(FenceMode::Enforce) || overview.pause().is_some() {
        return vec![format!("{} So this forecast does not count on it.", headline(overview))];
    }
    let nodes = overview.nodes();
    let mut lines = Vec::new();
    for NodeImpact { name, released_at, .. } in dead.iter().filter(|cost| cost.takes_down.is_none()) {
        let Some(node) = nodes.get(name.as_str()) else { continue };
        let soonest = node.expected_recovery().map(|release| release.seconds as i64 + 1);
        let evidence = node.expected_recovery().map(|release| release.by);
        lines.push(match (released_at, &node.no_release) {
            (Some(at), _) if Some(*at) > soonest => {
                format!("it releases {name} only at {at} s, once Kubernetes has evicted what a release would lose (onLoss: wait)")
            }
            (Some(at), _) if evidence == Some(Evidence::Watchdog) => {
                format!("it releases {name} at {at} s, when its watchdog lease has run out")
            }
            (Some(at), _) if evidence == Some(Evidence::SwitchOff) => format!(
                "it releases {name} only at {at} s, once it has switched it off: its relay reads On, and nothing shows \
                 that it is dead (forceAfter)"
            ),
            (Some(_), _) => continue,
            (None, Some(reason)) if reason.is_no_fault() => continue,
            (None, Some(reason)) => format!("it would not release {name}: {}", reason.text),
            (None, None) if evidence.is_none() => match &node.no_power_off {
                Some(reason) if !reason.is_no_fault() => format!("it would not release {name}, which reads On: {}", reason.text),
                _ => continue,
            },
            (None, None) => format!(
                "it would not release {name}: nothing there would move, or a Pod that cannot be kept would lose its \
                 data (onLoss: wait), or its replicas die too"
            ),
        });
    }
    lines
}
