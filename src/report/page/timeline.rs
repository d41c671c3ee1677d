//! Draws a bar for each workload, from its node's last heartbeat until the workload is back.

use std::collections::BTreeMap;

use outlive_predict::{Forecast, Outcome, WorkloadForecast};

use super::badge::Badge;
use super::text::plain;

/// The last recovery is at this share of the axis. The bar of a workload that needs a person runs past it.
const AXIS_PERCENT: i64 = 88;

pub struct Timeline {
    pub bars: Vec<TimelineBar>,
    pub more_bars: usize,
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
    /// During an outage, the present is at this percent of the axis.
    pub now: Option<i64>,
}

impl Timeline {
    /// `down_for` says how many seconds ago each node that is really down sent its last heartbeat.
    pub fn of(rows: &[&WorkloadForecast], most_bars: usize, down_for: &BTreeMap<&str, i64>) -> Timeline {
        let ends = rows.iter().filter_map(|row| row.worst_pod.seconds.or(row.worst_pod.evicted_at));
        let longest = ends.chain(down_for.values().copied()).max().unwrap_or(0).max(1);
        let bar = |row: &&WorkloadForecast| TimelineBar::of(row, longest, down_for.get(&*row.node).copied());
        Timeline {
            bars: rows.iter().take(most_bars).map(bar).collect(),
            more_bars: rows.len().saturating_sub(most_bars),
        }
    }

    pub fn marks_now(&self) -> bool {
        self.bars.iter().any(|bar| bar.now.is_some())
    }
}

/// Orders the rows so that each comes right under the row that it waits for.
pub fn in_order(forecast: &Forecast) -> Vec<&WorkloadForecast> {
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
    fn of(row: &WorkloadForecast, longest: i64, down_for: Option<i64>) -> TimelineBar {
        let pod = &row.worst_pod;
        let percent = |seconds: i64| seconds.clamp(0, longest) * AXIS_PERCENT / longest;
        let end = if pod.outcome.needs_a_person() { 100 } else { pod.seconds.map_or(0, percent) };
        let tainted = pod.tainted_at.map_or(0, percent).min(end);
        let evicted = pod.evicted_at.map_or(tainted, percent).clamp(tainted, end);
        let mut badge = Badge::of_row(row.accepted, pod.outcome, pod.seconds, row.serving);
        // The account above the timeline counts from now, so a time that does not must say so.
        if let (Some(seconds), Some(_)) = (pod.seconds, down_for) {
            let time = format!("{seconds} s");
            badge.text = badge.text.replacen(&time, &format!("{time} after the last heartbeat"), 1);
        }
        TimelineBar {
            title: plain(row.title()),
            badge,
            cause: pod.main_cause().map(plain).unwrap_or_default(),
            is_behind_another: row.root_cause.is_some(),
            detection: tainted,
            toleration: evicted - tainted,
            waiting: end - evicted,
            is_open_ended: pod.outcome.needs_a_person(),
            now: down_for.map(percent),
        }
    }
}
