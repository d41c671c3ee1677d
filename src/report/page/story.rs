//! One outage, real or forecast: its verdict, its timeline, and the remedies that would gain most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use outlive_model::text::{count, few};
use outlive_predict::{Cause, Forecast, Outcome, Remedy, WorkloadForecast};

use super::{Badge, plain};
use crate::report::forecast::summary::{by_itself, for_a_person, next_step, unreachable};

const REMEDIES: usize = 4;
/// A toleration of so many seconds is the API server's default.
const UNTUNED: i64 = 300;
/// The share of the axis up to the last recovery. What waits for a person runs on past it.
const AXIS_PERCENT: i64 = 88;

pub struct Story {
    pub nodes: String,
    pub verdict: Badge,
    pub unreachable: String,
    pub by_itself: String,
    pub for_a_person: String,
    pub next: Option<String>,
    pub bars: Vec<Bar>,
    pub more_bars: usize,
    pub remedies: Vec<Gain>,
}

pub struct Bar {
    pub title: String,
    pub badge: Badge,
    pub cause: String,
    pub is_behind_another: bool,
    /// In percent of the axis.
    pub detection: i64,
    pub toleration: i64,
    pub waiting: i64,
    pub is_open_ended: bool,
}

pub struct Gain {
    pub remedy: String,
    pub gain: String,
}

impl Story {
    pub fn of(forecast: &Forecast, most_bars: usize) -> Story {
        let rows = in_order(forecast);
        let longest = rows
            .iter()
            .filter_map(|row| row.worst_pod.seconds.or(row.worst_pod.evicted_at))
            .max()
            .unwrap_or(0)
            .max(1);
        let names: Vec<_> = forecast.nodes.iter().map(|cost| &cost.name).collect();
        Story {
            nodes: plain(few(&names)),
            verdict: verdict(forecast),
            unreachable: plain(unreachable(forecast)),
            by_itself: by_itself(forecast),
            for_a_person: for_a_person(forecast),
            next: next_step(forecast).map(plain),
            bars: rows.iter().take(most_bars).map(|row| Bar::of(row, longest)).collect(),
            more_bars: rows.len().saturating_sub(most_bars),
            remedies: gains(&rows),
        }
    }
}

/// Green only where nothing is away, and nothing was left unchecked that could have been read.
fn verdict(forecast: &Forecast) -> Badge {
    let with = |outcome, serving, text: String| Badge { text, ..Badge::new(outcome, None, serving) };
    let away = forecast
        .rows()
        .filter(|row| !row.serving && !row.worst_pod.is_already_replaced())
        .filter_map(|row| row.worst_pod.seconds);
    let longest = away.chain(forecast.services.iter().filter_map(|row| row.gap.seconds)).max();
    match (forecast.outcomes().min().filter(|outcome| outcome.needs_a_person()), longest) {
        (Some(Outcome::Unknown), _) => with(Outcome::Unknown, false, "not known".into()),
        (Some(outcome), _) => with(outcome, false, "needs a person".into()),
        (None, Some(seconds)) => with(Outcome::Recovers, false, format!("all back at {seconds} s")),
        (None, None) if !forecast.unread.is_empty() => {
            with(Outcome::Unknown, false, "not all was checked".into())
        }
        (None, None) => with(Outcome::Recovers, true, "nothing goes away".into()),
    }
}

/// Each row comes right under the one that it waits for.
fn in_order(forecast: &Forecast) -> Vec<&WorkloadForecast> {
    let mut rows: Vec<_> = forecast.rows().filter(|row| row.worst_pod.outcome != Outcome::PerNode).collect();
    let root = |row: &WorkloadForecast| row.root_cause.clone().unwrap_or_else(|| row.workload());
    let mut worst = BTreeMap::new();
    for row in &rows {
        let kept = worst.entry(root(row)).or_insert(row.worst_pod.rank());
        *kept = row.worst_pod.rank().min(*kept);
    }
    rows.sort_by_cached_key(|row| (worst[&root(row)], root(row), row.root_cause.is_some()));
    rows
}

impl Bar {
    fn of(row: &WorkloadForecast, longest: i64) -> Bar {
        let fate = &row.worst_pod;
        let percent = |seconds: i64| seconds.clamp(0, longest) * AXIS_PERCENT / longest;
        let end = if fate.outcome.needs_a_person() { 100 } else { fate.seconds.map_or(0, percent) };
        let tainted = fate.tainted_at.map_or(0, percent).min(end);
        let evicted = fate.evicted_at.map_or(tainted, percent).clamp(tainted, end);
        Bar {
            title: plain(row.title()),
            badge: Badge::new(fate.outcome, fate.seconds, row.serving),
            cause: fate.main_cause().map(plain).unwrap_or_default(),
            is_behind_another: row.root_cause.is_some(),
            detection: tainted,
            toleration: evicted - tainted,
            waiting: end - evicted,
            is_open_ended: fate.outcome.needs_a_person(),
        }
    }
}

/// A remedy for a root cause gains all that waits on it too. What spares a person counts before what saves time.
fn gains(rows: &[&WorkloadForecast]) -> Vec<Gain> {
    let mut gained: BTreeMap<(bool, String), Vec<String>> = BTreeMap::new();
    for root in rows.iter().filter(|row| row.root_cause.is_none()) {
        let is_untuned = |cause: &Cause| matches!(cause, Cause::EvictedAfter { seconds: UNTUNED, .. });
        let remedy = match &root.worst_pod.remedy {
            Some(Remedy::Release { .. }) => {
                "let the fencer release dead nodes; see: outlive fence status".into()
            }
            Some(remedy) => remedy.to_string(),
            None if root.worst_pod.causes.iter().any(is_untuned) => {
                format!(
                    "shorten its wait, or see why not: with its namespace at enforce, run outlive tune -n {}",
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
        Gain {
            remedy: plain(remedy),
            gain: plain(format!("{verb} {}: {}", count(names.len(), "workload"), few(&names))),
        }
    };
    gained.into_iter().take(REMEDIES).map(gain).collect()
}
