//! Shows one real or forecast outage: its verdict, its timeline, and the remedies that would help most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use outlive_model::text::{count, few};
use outlive_predict::{Cause, Forecast, Outcome, Remedy, WorkloadForecast};

use super::{Badge, plain};
use crate::report::forecast::summary::{
    accepted, advice, by_itself, degraded, for_a_person, next_step, unreachable,
};

const REMEDIES: usize = 4;
/// The API server's default toleration lasts this many seconds.
const UNTUNED: i64 = 300;
/// The last recovery is at this share of the axis. The bar of a workload that needs a person runs past it.
const AXIS_PERCENT: i64 = 88;

pub struct OutageView {
    pub nodes: String,
    pub verdict: Badge,
    pub unreachable: String,
    pub degraded: Option<String>,
    pub accepted: Option<String>,
    pub by_itself: String,
    pub for_a_person: String,
    pub next: Option<String>,
    pub bars: Vec<TimelineBar>,
    pub more_bars: usize,
    pub remedies: Vec<RemedyGain>,
}

pub struct TimelineBar {
    pub title: String,
    pub badge: Badge,
    pub cause: String,
    pub is_behind_another: bool,
    /// The three lengths are in percent of the axis.
    pub detection: i64,
    pub toleration: i64,
    pub waiting: i64,
    pub is_open_ended: bool,
}

pub struct RemedyGain {
    pub remedy: String,
    pub gain: String,
}

impl OutageView {
    pub fn of(forecast: &Forecast, most_bars: usize) -> OutageView {
        let rows = in_order(forecast);
        let longest = rows
            .iter()
            .filter_map(|row| row.worst_pod.seconds.or(row.worst_pod.evicted_at))
            .max()
            .unwrap_or(0)
            .max(1);
        let names: Vec<_> = forecast.nodes.iter().map(|impact| &impact.name).collect();
        OutageView {
            nodes: plain(few(&names)),
            verdict: verdict(forecast),
            unreachable: plain(unreachable(forecast)),
            degraded: degraded(forecast).map(plain),
            accepted: accepted(forecast).map(plain),
            by_itself: by_itself(forecast),
            for_a_person: plain(for_a_person(forecast)),
            next: next_step(forecast).map(ToString::to_string).or_else(|| advice(forecast)).map(plain),
            bars: rows.iter().take(most_bars).map(|row| TimelineBar::of(row, longest)).collect(),
            more_bars: rows.len().saturating_sub(most_bars),
            remedies: gains(&rows),
        }
    }
}

/// The verdict is green only if nothing goes down, and every kind could be read.
fn verdict(forecast: &Forecast) -> Badge {
    let with = |outcome, serving, text: String| Badge { text, ..Badge::new(outcome, None, serving) };
    let away = forecast
        .unaccepted_rows()
        .filter(|row| !row.serving && !row.worst_pod.is_already_replaced())
        .filter_map(|row| row.standby_seconds.or(row.worst_pod.seconds));
    let longest = away
        .chain(forecast.services.iter().filter(|row| !row.accepted).filter_map(|row| row.downtime.seconds))
        .max();
    match (forecast.outcomes().min().filter(|outcome| outcome.needs_a_person()), longest) {
        (Some(Outcome::Unknown), _) => with(Outcome::Unknown, false, "not known".into()),
        (Some(outcome), _) => with(outcome, false, "needs a person".into()),
        (None, Some(seconds)) => with(Outcome::Recovers, false, format!("all back at {seconds} s")),
        (None, None) if !forecast.unread.is_empty() => {
            with(Outcome::Unknown, false, "not all was checked".into())
        }
        (None, None) if accepted(forecast).is_some() => {
            with(Outcome::Recovers, true, "only what is accepted goes away".into())
        }
        (None, None) => with(Outcome::Recovers, true, "nothing goes away".into()),
    }
}

/// Orders the rows so that each comes right under the row that it waits for.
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

impl TimelineBar {
    fn of(row: &WorkloadForecast, longest: i64) -> TimelineBar {
        let pod = &row.worst_pod;
        let percent = |seconds: i64| seconds.clamp(0, longest) * AXIS_PERCENT / longest;
        let end = if pod.outcome.needs_a_person() { 100 } else { pod.seconds.map_or(0, percent) };
        let tainted = pod.tainted_at.map_or(0, percent).min(end);
        let evicted = pod.evicted_at.map_or(tainted, percent).clamp(tainted, end);
        TimelineBar {
            title: plain(row.title()),
            badge: Badge::of_row(row.accepted, pod.outcome, pod.seconds, row.serving),
            cause: pod.main_cause().map(plain).unwrap_or_default(),
            is_behind_another: row.root_cause.is_some(),
            detection: tainted,
            toleration: evicted - tainted,
            waiting: end - evicted,
            is_open_ended: pod.outcome.needs_a_person(),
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
            remedy: plain(remedy),
            gain: plain(format!("{verb} {}: {}", count(names.len(), "workload"), few(&names))),
        }
    };
    gained.into_iter().take(REMEDIES).map(gain).collect()
}
