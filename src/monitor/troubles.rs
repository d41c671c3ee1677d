//! Posts what keeps this replica from its work, since its silence would otherwise read as an all-clear.
//!
//! Each replica tells of its own troubles, as another may not share them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::decide::message::{HookMessage, MessageBody};
use super::latest_report::LatestReport;
use super::mirror::{ClusterMirror, STALE_AFTER};
use super::record_keeper::RecordKeeper;
use crate::report::notice::MonitorProblem;

const TELL_AFTER: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(1);

/// Follows one kind of trouble. A time is a `Duration` since the start.
#[derive(Default)]
struct ProblemTracker {
    since: Option<Duration>,
    told: Option<MonitorProblem>,
}

impl ProblemTracker {
    /// `present` is the trouble as it is now, with a time at which it had begun. Returns the text to post.
    fn see(&mut self, present: Option<(MonitorProblem, Duration)>, now: Duration) -> Option<String> {
        let Some((trouble, since)) = present else {
            self.since = None;
            return self.told.take().map(|trouble| trouble.end().into());
        };
        if self.told.is_some() || now < *self.since.get_or_insert(since) + TELL_AFTER {
            return None;
        }
        Some(self.told.insert(trouble).start())
    }
}

/// Runs for ever, from before the first answer of the API server.
pub async fn run(keeper: Arc<RecordKeeper>, mirror: Arc<ClusterMirror>, board: Arc<LatestReport>) {
    let [mut cluster, mut permissions, mut record, mut fencer] = <[ProblemTracker; 4]>::default();
    loop {
        tokio::time::sleep(POLL).await;
        let now = keeper.uptime();
        let stale_since = match mirror.age() {
            None => Some(Duration::ZERO),
            Some(age) => (age > STALE_AFTER).then(|| now.saturating_sub(age)),
        };
        let stale = stale_since.map(|since| (MonitorProblem::Stale(mirror.kinds_behind()), since));
        let mut texts = vec![cluster.see(stale, now)];
        let forbidden =
            board.read().and_then(|posted| posted.assessment.blindness().map(ToString::to_string));
        let mut memory = keeper.lock();
        let unrecorded = memory.record_problem.clone().map(|(cause, _)| MonitorProblem::NoRecord(cause));
        for (tracker, trouble) in [
            (&mut permissions, forbidden.map(MonitorProblem::Forbidden)),
            (&mut record, unrecorded),
            (&mut fencer, memory.fencer_problem.clone().map(MonitorProblem::NoFencerState)),
        ] {
            // Without an API server these all fail, and one message says enough.
            if stale_since.is_some() {
                tracker.since = None;
            } else {
                texts.push(tracker.see(trouble.map(|trouble| (trouble, now)), now));
            }
        }
        for text in texts.into_iter().flatten() {
            let id = format!("{:016x}", fastrand::u64(..));
            memory.queue(HookMessage { id, at: Timestamp::now(), body: MessageBody::Text(text) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trouble_is_told_once_it_has_lasted_a_minute_and_again_at_its_end() {
        let mut tracker = ProblemTracker::default();
        let mut told = Vec::new();
        for second in 0..400 {
            let now = Duration::from_secs(second);
            let is_present = (10..50).contains(&second) || (100..300).contains(&second);
            let trouble = is_present.then(|| (MonitorProblem::NoRecord(format!("try {second}")), now));
            told.extend(tracker.see(trouble, now).map(|_| second));
        }
        assert_eq!(told, [160, 300]);
    }
}
