//! Holds the result of the monitor's latest round for the page and the metrics, and says whether it is stale.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_model::text::{count, few};
use outlive_predict::Forecast;
use parking_lot::RwLock;

use super::decide::Assessment;
use super::decide::history::OutageHistory;
use super::mirror::{ClusterMirror, STALE_AFTER};
use crate::doctor::FixKind;
use crate::report::page::ForecastPage;

/// An open page asks for a new copy no more often than this.
const MIN_REFRESH_SECONDS: u64 = 10;

pub struct LatestReport {
    mirror: Arc<ClusterMirror>,
    interval: Duration,
    report: RwLock<Option<RoundReport>>,
}

#[derive(Clone)]
pub struct RoundReport {
    pub assessment: Arc<Assessment>,
    pub history: Arc<OutageHistory>,
    /// Each of these keeps the monitor from a part of its work.
    pub problems: Vec<String>,
    /// The time when a round last found that the assessment is current.
    pub confirmed_at: Instant,
}

impl LatestReport {
    pub fn new(mirror: Arc<ClusterMirror>, interval: Duration) -> LatestReport {
        LatestReport { mirror, interval, report: RwLock::default() }
    }

    pub fn set(&self, report: RoundReport) {
        *self.report.write() = Some(report);
    }

    pub fn get(&self) -> Option<RoundReport> {
        self.report.read().clone()
    }

    /// Says why the report cannot be trusted. Each request asks this anew, so that a round that hangs shows too.
    pub fn why_stale(&self) -> Option<String> {
        let (Some(mirror_age), Some(report)) = (self.mirror.age(), self.get()) else {
            return Some("The monitor has not read the cluster yet".into());
        };
        if mirror_age > STALE_AFTER {
            return Some(format!("The API server last answered {} s ago", mirror_age.as_secs()));
        }
        let report_age = report.confirmed_at.elapsed();
        if report_age > self.interval + STALE_AFTER {
            return Some(format!("The last forecast is {} s old", report_age.as_secs()));
        }
        report.assessment.unread_nodes_or_pods().map(ToString::to_string)
    }

    pub fn page(&self) -> String {
        let refresh = Some(self.interval.as_secs().max(MIN_REFRESH_SECONDS));
        let stale = self.why_stale();
        let Some(report) = self.get() else {
            let (empty, history) = (Forecast::default(), OutageHistory::default());
            let page = ForecastPage::new(&empty, &empty, &history, Timestamp::now());
            return ForecastPage { refresh, stale, ..page }.html();
        };
        let at = Timestamp::now() - report.confirmed_at.elapsed();
        let page =
            ForecastPage::new(&report.assessment.losses, &report.assessment.outage, &report.history, at);
        let accounts = &report.assessment.accounts[..];
        // The verdict counts on every node that shows Ready.
        let is_the_verdict_true = !accounts.iter().any(|account| account.still_shows_ready);
        let verdict = is_the_verdict_true.then_some(&*report.assessment.verdict);
        ForecastPage { refresh, stale, verdict, accounts, notices: notices(&report), ..page }.html()
    }
}

fn notices(report: &RoundReport) -> Vec<String> {
    let assessment = &report.assessment;
    let mut notices = report.problems.clone();
    let silent = assessment.accounts.iter().filter(|account| account.still_shows_ready);
    let silent: Vec<_> = silent.map(|account| &account.node).collect();
    if !silent.is_empty() {
        notices.push(format!("pull no plug now: the forecasts below still count on {}", few(&silent)));
    }
    // The page shows the verdict's fixes first, and a notice must not repeat one.
    let has_a_fix = |kind: FixKind| assessment.verdict.fixes.iter().any(|fix| fix.code == <&str>::from(kind));
    if assessment.untuned_pods > 0 && !has_a_fix(FixKind::Tune) {
        notices.push(format!("{} not tuned; run: outlive tune -A", count(assessment.untuned_pods, "Pod")));
    }
    let piled_up: Vec<_> = assessment
        .piled_up
        .iter()
        .map(|workload| format!("{} on {}", workload.name, workload.node))
        .collect();
    if !piled_up.is_empty() && !has_a_fix(FixKind::Spread) {
        notices.push(format!(
            "all replicas share a node: {}; kubectl rollout restart spreads them",
            few(&piled_up)
        ));
    }
    notices
}
