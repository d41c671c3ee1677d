//! Decides whether the forecast of a recorded outage held.

use super::history::{RecordedOutage, RecordedWorkload, WorkloadEnd};

/// A workload may be this much later than its forecast, because no forecast knows how long a container needs to start.
pub const MARGIN_SECONDS: i64 = 30;

#[derive(Debug, PartialEq)]
pub enum ForecastResult<'a> {
    /// Every workload that had a forecast time was back by then.
    Held,
    /// These workloads were late.
    Missed(Vec<&'a RecordedWorkload>),
    /// No workload has been late so far, but the outage is not over.
    Open,
    /// The node was back before the forecast time, so the outage does not show whether a failover works.
    NodeCameBackFirst,
    /// No workload had both a forecast time and a time of its return.
    NothingToCompare,
}

impl RecordedOutage {
    pub fn forecast_result(&self) -> ForecastResult<'_> {
        let seconds_until = |time: jiff::Timestamp| time.duration_since(self.began).as_secs();
        let (lasted, node_back_after) = (self.ended.map(seconds_until), self.down_until.map(seconds_until));
        let mut late = Vec::new();
        let (mut failed_over, mut came_back_with_the_node) = (false, false);
        for workload in &self.workloads {
            let Some(forecast) = workload.forecast_seconds else { continue };
            let limit = forecast + MARGIN_SECONDS;
            match workload.end {
                Some(WorkloadEnd::BackAfter(seconds)) if seconds > limit => late.push(workload),
                Some(WorkloadEnd::BackAfter(seconds)) => {
                    // The monitor notices a node's return up to one round after it has happened.
                    if node_back_after.is_some_and(|node| node <= seconds + MARGIN_SECONDS && node < forecast)
                    {
                        came_back_with_the_node = true;
                    } else {
                        failed_over = true;
                    }
                }
                None if lasted.is_some_and(|lasted| lasted > limit) => late.push(workload),
                None | Some(WorkloadEnd::Gone) => {}
            }
        }
        if !late.is_empty() {
            ForecastResult::Missed(late)
        } else if self.ended.is_none() {
            ForecastResult::Open
        } else if came_back_with_the_node {
            ForecastResult::NodeCameBackFirst
        } else if failed_over {
            ForecastResult::Held
        } else {
            ForecastResult::NothingToCompare
        }
    }
}
