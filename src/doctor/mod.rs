//! Answers one question: would every host and workload be back in time, with nobody awake, whichever one node died?
//!
//! `waits` reads from the forecast what stops serving, and `faults` finds what is wrong already. `plan` tries each
//! `change` on a copy of the cluster, and ranks the changes by their `gain`. `leftovers` has advice for the rest.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

mod change;
mod change_advice;
mod cordons;
mod drills;
mod faults;
mod fencing;
mod fix;
mod gain;
mod leftovers;
mod manager;
pub mod piled_up;
mod plan;
mod room;
#[cfg(test)]
mod tests;
mod waits;
mod webhook;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use fix::{Fix, FixKind, command};
pub use manager::Manager;
use outlive_model::drill::DrillResult;
use outlive_model::text::{count, few};
use outlive_predict::{ClusterIndex, Forecast, Outcome, Timers, rank_nodes};
use outlive_prevent::resolver::PolicyResolver;
use outlive_recover::fence::status::overview::FencerOverview;
pub use room::Room;
use serde::Serialize;
pub use webhook::WebhookCheck;

use self::faults::Faults;
use self::waits::{Wait, Waits, is_a_job};

pub const DEFAULT_WITHIN_SECONDS: i64 = 120;

/// A verdict is made from these facts.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The cluster keeps its templates, and `releases` holds the fencer's times.
    pub index: &'a ClusterIndex<'a>,
    pub resolver: &'a PolicyResolver<'a>,
    pub timers: Timers,
    /// This is the ranking that [`losses`] returns.
    pub losses: &'a Forecast,
    pub fencer: Option<&'a FencerOverview>,
    pub webhook: &'a WebhookCheck,
    pub within_seconds: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub ready: bool,
    pub within_seconds: i64,
    /// The nodes are in the order of their names.
    pub nodes: Vec<NodeVerdict>,
    /// The most useful fix comes first.
    pub fixes: Vec<Fix>,
    /// This is `None` if the policy turns the rule `no-failover-capacity` off.
    pub room: Option<Room>,
    /// Once the site is ready, this command proves that for one node.
    pub next_drill: Option<String>,
    /// The owners of these workloads accept that they go down with a node.
    pub accepted: Vec<String>,
    /// These things are wrong already, such as a node that is down.
    pub faults: Vec<String>,
    /// outlive needs these facts for a verdict, and could not get them.
    pub unknown: Vec<String>,
    /// These sentences do not change the verdict. They name what was not checked, for example.
    pub notes: Vec<String>,
    /// Something is wrong already that makes the nodes' times differ from those of an ordinary day.
    #[serde(skip)]
    pub times_are_distorted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeVerdict {
    pub name: String,
    pub ready: bool,
    /// Every host and workload serves again this long after the node's death, although a replica may still be away. It
    /// is `None` if something needs a person, or if the node is down already.
    pub seconds: Option<i64>,
    /// This is `None` if the node has never had a drill.
    pub last_drill: Option<DrillResult>,
    #[serde(skip)]
    pub is_cordoned: bool,
}

/// Ranks all nodes over all namespaces, with the warnings of what is unknown.
pub fn losses(index: &ClusterIndex, timers: Timers) -> Forecast {
    let mut losses = rank_nodes(index, timers, "");
    losses.warn_of_what_is_unknown(index, 1);
    losses
}

impl Verdict {
    pub fn of(site: &Site) -> Verdict {
        let waits = Waits::of(site.index.cluster, site.losses);
        let mut faults = Faults::of(site);
        let nodes = node_verdicts(site, &waits);
        let mut notes = notes(site);
        let is_every_node_ready = nodes.iter().all(|node| node.ready);
        if faults.known.is_empty() && faults.unknown.is_empty() && is_every_node_ready {
            faults.check_that_the_dump_is_whole(site);
            notes.splice(0..0, stuck_replicas(site.losses));
        }
        if !faults.distort_the_forecast {
            notes.extend(later_replacements(site, &waits));
        }
        let room = Room::of_site(site);
        let mut fixes = faults.fixes;
        if !faults.distort_the_forecast && !is_every_node_ready {
            let plan = plan::make(site, &waits, room.as_ref());
            notes.extend(plan.note);
            for fix in plan.fixes {
                if !fixes.contains(&fix) {
                    fixes.push(fix);
                }
            }
        }
        let ready = faults.known.is_empty() && faults.unknown.is_empty() && is_every_node_ready;
        Verdict {
            ready,
            next_drill: if ready && drills::cordon_note(site.index.cluster).is_none() {
                drills::next_drill(&nodes, site.fencer)
            } else {
                None
            },
            within_seconds: site.within_seconds,
            nodes,
            fixes,
            room,
            accepted: accepted(site.losses),
            faults: faults.known,
            unknown: faults.unknown,
            notes,
            times_are_distorted: faults.distort_the_forecast,
        }
    }

    /// Returns the sentences on the room to fail over, unless a fix has them already.
    pub fn room_text(&self) -> Option<String> {
        let room = self.room.as_ref()?;
        if self.fixes.iter().any(|fix| fix.code == <&str>::from(FixKind::AddRoom)) {
            return None;
        }
        let advice = if room.shortfall.is_some() { " Request less or add a node." } else { "" };
        Some(format!("{}{advice}", room.text))
    }

    /// Returns the verdict in one or two sentences.
    pub fn headline(&self) -> String {
        let within = self.within_seconds;
        if self.ready {
            return format!(
                "Ready: every host and workload would be back within {within} s, whichever node died."
            );
        }
        if let Some(unknown) = self.unknown.first() {
            return format!("Cannot tell: {unknown}.");
        }
        if let Some(fault) = self.faults.first() {
            let stuck = self.nodes.iter().filter(|node| node.seconds.is_none());
            let stuck: Vec<_> = stuck.map(|node| node.name.as_str()).collect();
            if stuck.is_empty() || self.times_are_distorted {
                return format!("Not ready: {fault}.");
            }
            return format!("Not ready: {fault}. Also, {} would need a person after a failure.", few(&stuck));
        }
        let late = self.nodes.iter().filter(|node| !node.ready).count();
        format!("Not ready: {late} of {} would take longer than {within} s.", count(self.nodes.len(), "node"))
    }
}

fn node_verdicts(site: &Site, waits: &Waits) -> Vec<NodeVerdict> {
    let mut verdicts = Vec::new();
    for node in &site.index.cluster.nodes {
        let longest = if node.is_ready() { waits.longest(node.name()) } else { Wait::ForAPerson };
        verdicts.push(NodeVerdict {
            name: node.name().into(),
            ready: !longest.exceeds(site.within_seconds),
            seconds: longest.seconds(),
            last_drill: node.last_drill().and_then(Result::ok),
            is_cordoned: node.spec.unschedulable,
        });
    }
    verdicts.sort_by(|a, b| a.name.cmp(&b.name));
    verdicts
}

fn accepted(losses: &Forecast) -> Vec<String> {
    let rows = losses.rows().filter(|row| row.accepted && row.worst_pod.outcome != Outcome::PerNode);
    rows.map(|row| row.workload().path()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Returns a note on the replicas that do not come back by themselves, although their workloads keep serving.
fn stuck_replicas(losses: &Forecast) -> Option<String> {
    let stuck = losses.rows().filter(|row| {
        row.serving
            && !row.accepted
            && !is_a_job(&row.kind)
            && !matches!(row.worst_pod.outcome, Outcome::Recovers | Outcome::PerNode)
    });
    let names = Vec::from_iter(stuck.map(|row| row.workload().path()).collect::<BTreeSet<_>>());
    (!names.is_empty()).then(|| {
        format!(
            "a replica of {} can stay down until a person acts, while the other replicas serve. \
             outlive what-if NODE says why",
            few(&names)
        )
    })
}

/// Returns a note if `what-if` shows a time for a node that is over the limit, and longer than the verdict's.
fn later_replacements(site: &Site, waits: &Waits) -> Option<String> {
    let later = site.losses.nodes.iter().filter_map(|impact| {
        let (serving, replaced) = (waits.longest(&impact.name).seconds()?, impact.slowest_seconds?);
        (replaced > serving.max(site.within_seconds)).then_some((replaced, Reverse(&impact.name), serving))
    });
    let (replaced, Reverse(node), serving) = later.max()?;
    Some(format!(
        "these times end when every host and workload serves again, which is after {serving} s for {node}. \
         outlive what-if shows {replaced} s there, because it also waits for Jobs, and for replicas that others cover"
    ))
}

fn notes(site: &Site) -> Vec<String> {
    let mut notes = site.index.cluster.on_node_loss_warnings();
    notes.extend(site.webhook.note());
    notes.extend(drills::unreadable_results(site.index.cluster));
    notes.extend(drills::cordon_note(site.index.cluster));
    if !site.losses.missing.is_empty() {
        let kinds: Vec<_> = site.losses.missing.iter().map(|kind| kind.plural()).collect();
        notes.push(format!("not checked, because the dump has none: {}", kinds.join(", ")));
    }
    if let Some(fencer) = site.fencer
        && !fencing::is_relied_on(site)
    {
        let problems = fencer.problems.iter();
        notes.extend(problems.map(|problem| format!("the times do not count on the fencer: {problem}")));
    }
    notes
}
