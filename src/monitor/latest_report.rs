//! The monitor's latest findings, for the page and the metrics, with how far they can be trusted.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_model::text::{count, few};
use outlive_predict::Forecast;

use super::decide::Assessment;
use super::decide::history::OutageHistory;
use super::mirror::{ClusterMirror, STALE_AFTER};
use crate::report::page::ForecastPage;

/// A page that reloads more often than this cannot be read.
const LEAST_REFRESH: u64 = 30;

pub struct LatestReport {
    mirror: Arc<ClusterMirror>,
    interval: Duration,
    posted: RwLock<Option<RoundReport>>,
}

#[derive(Clone)]
pub struct RoundReport {
    pub assessment: Arc<Assessment>,
    pub history: Arc<OutageHistory>,
    /// What keeps the monitor from part of its work.
    pub problems: Vec<String>,
    /// When a round last found it current.
    pub confirmed: Instant,
}

impl LatestReport {
    pub fn new(mirror: Arc<ClusterMirror>, interval: Duration) -> LatestReport {
        LatestReport { mirror, interval, posted: RwLock::default() }
    }

    pub fn post(&self, posted: RoundReport) {
        *self.posted.write().unwrap_or_else(PoisonError::into_inner) = Some(posted);
    }

    pub fn read(&self) -> Option<RoundReport> {
        self.posted.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// It is asked at each request, so that a round which hangs shows too.
    pub fn staleness(&self) -> Option<String> {
        let (Some(age), Some(posted)) = (self.mirror.age(), self.read()) else {
            return Some("The monitor has not read the cluster yet".into());
        };
        let since_a_round = posted.confirmed.elapsed();
        if age > STALE_AFTER {
            Some(format!("The API server was last heard {} s ago", age.as_secs()))
        } else if since_a_round > self.interval + STALE_AFTER {
            Some(format!("The last forecast is {} s old", since_a_round.as_secs()))
        } else {
            posted.assessment.blindness().map(ToString::to_string)
        }
    }

    pub fn page(&self) -> String {
        let refresh = Some(self.interval.as_secs().max(LEAST_REFRESH));
        let stale = self.staleness();
        let Some(RoundReport { assessment, history, problems: mut notices, confirmed }) = self.read() else {
            let (nothing, history) = (Forecast::default(), OutageHistory::default());
            return ForecastPage {
                refresh,
                stale,
                ..ForecastPage::new(&nothing, &nothing, &history, Timestamp::now())
            }
            .html();
        };
        if assessment.untuned > 0 {
            notices.push(format!("{} not tuned; run: outlive tune -A", count(assessment.untuned, "Pod")));
        }
        let piled_up: Vec<_> =
            assessment.piled_up.iter().map(|(name, node)| format!("{name} on {node}")).collect();
        if !piled_up.is_empty() {
            notices.push(format!(
                "all replicas share a node: {}; kubectl rollout restart spreads them",
                few(&piled_up)
            ));
        }
        let at = Timestamp::now() - confirmed.elapsed();
        ForecastPage {
            refresh,
            stale,
            notices,
            ..ForecastPage::new(&assessment.losses, &assessment.outage, &history, at)
        }
        .html()
    }
}
