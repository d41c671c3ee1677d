//! Shows the forecast for the loss of a node: its summary, its timeline, and the remedies that would help most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use outlive_model::text::{count, few};
use outlive_predict::{Cause, Forecast, Remedy, WorkloadForecast};

use super::card::Card;
use super::text::{NodeLink, Sentence, plain};
use super::timeline::{Timeline, in_order};
use crate::doctor::NodeVerdict;
use crate::report::forecast::summary::{
    accepted, advice, by_itself, degraded, for_a_person, next_step, unreachable,
};

const REMEDIES: usize = 4;
/// The API server's default toleration lasts this many seconds.
const UNTUNED: i64 = 300;

pub struct NodeStory {
    pub link: NodeLink,
    pub card: Card,
    pub unreachable: String,
    pub degraded: Option<String>,
    pub accepted: Option<String>,
    pub by_itself: String,
    pub for_a_person: String,
    pub next: Option<Sentence>,
    pub timeline: Timeline,
    pub remedies: Vec<RemedyGain>,
}

pub struct RemedyGain {
    pub remedy: Sentence,
    pub gain: String,
}

impl NodeStory {
    pub fn of(forecast: &Forecast, verdict: Option<&NodeVerdict>, most_bars: usize) -> NodeStory {
        let rows = in_order(forecast);
        let names: Vec<_> = forecast.nodes.iter().map(|impact| &impact.name).collect();
        let next = next_step(forecast).map(ToString::to_string).or_else(|| advice(forecast));
        NodeStory {
            link: NodeLink::new(&few(&names)),
            card: Card::of(forecast, verdict),
            unreachable: plain(unreachable(forecast)),
            degraded: degraded(forecast).map(plain),
            accepted: accepted(forecast).map(plain),
            by_itself: by_itself(forecast),
            for_a_person: plain(for_a_person(forecast)),
            next: next.map(Sentence::split),
            timeline: Timeline::of(&rows, most_bars, &BTreeMap::new()),
            remedies: gains(&rows),
        }
    }
}

/// Ranks the remedies. A remedy for a root cause also helps every workload that waits for it. Remedies for workloads
/// that need a person come before remedies that only save time.
fn gains(rows: &[&WorkloadForecast]) -> Vec<RemedyGain> {
    let mut gained: BTreeMap<(bool, String), Vec<String>> = BTreeMap::new();
    for root in rows.iter().filter(|row| row.root_cause.is_none() && !row.accepted) {
        let is_untuned = |cause: &Cause| matches!(cause, Cause::EvictedAfter { seconds: UNTUNED, .. });
        let remedy = match &root.worst_pod.remedy {
            Some(Remedy::Release { .. }) => {
                "let the fencer release dead nodes; see: outlive fence status".into()
            }
            Some(remedy) => remedy.to_string(),
            None if root.worst_pod.causes.iter().any(is_untuned) => {
                format!(
                    "to shorten its wait, set its namespace to enforce and run: outlive tune -n {}",
                    root.namespace
                )
            }
            None => continue,
        };
        let name = root.workload();
        let waiting = rows.iter().filter(|row| row.root_cause.as_ref() == Some(&name));
        let names = [root].into_iter().chain(waiting).map(|row| row.workload().path());
        gained.entry((!root.worst_pod.outcome.needs_a_person(), remedy)).or_default().extend(names);
    }
    let mut gained: Vec<_> = gained.into_iter().collect();
    gained.sort_by_key(|((saves_time, _), names)| (*saves_time, Reverse(names.len())));
    let gain = |((saves_time, remedy), names): ((bool, String), Vec<String>)| {
        let verb = if saves_time { "speeds up" } else { "frees" };
        RemedyGain {
            remedy: Sentence::split(remedy),
            gain: plain(format!("{verb} {}: {}", count(names.len(), "workload"), few(&names))),
        }
    };
    gained.into_iter().take(REMEDIES).map(gain).collect()
}
