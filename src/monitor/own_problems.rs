//! Posts a message when this replica cannot do its work. Otherwise a person would think that no news is good news.
//!
//! Each replica reports its own problems, because the other replicas may not have them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::decide::message::{HookMessage, MessageBody};
use super::latest_report::LatestReport;
use super::mirror::{ClusterMirror, STALE_AFTER};
use super::record_keeper::RecordKeeper;
use crate::report::notice::MonitorProblem;

const POST_AFTER: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(1);

/// Follows one kind of problem. Each time here is the `Duration` since the replica started.
#[derive(Default)]
struct ProblemTracker {
    since: Option<Duration>,
    posted: Option<MonitorProblem>,
}

impl ProblemTracker {
    /// Takes the problem if it is present now. Returns the message to post, if there is one.
    fn update(&mut self, problem: Option<MonitorProblem>, now: Duration) -> Option<HookMessage> {
        let Some(problem) = problem else {
            self.since = None;
            return self
                .posted
                .take()
                .map(|posted| message("monitor-problem-over", posted.end_text().into()));
        };
        if self.posted.as_ref().is_some_and(|posted| !problem.is_worse_than(posted)) {
            return None;
        }
        let since = *self.since.get_or_insert(now);
        if now < since + POST_AFTER {
            return None;
        }
        let start = message("monitor-problem", problem.start_text()).urgent_if(problem.is_urgent());
        self.posted = Some(problem);
        Some(start)
    }
}

fn message(event: &str, text: String) -> HookMessage {
    // The id is random, so that another replica's message about its own problem is not taken for this one.
    let id = format!("{:016x}", fastrand::u64(..));
    HookMessage::new(id, Timestamp::now(), event, MessageBody::Text(text))
}

/// Runs for ever. It starts before the API server's first answer, so that it can report that none comes.
pub async fn run(keeper: Arc<RecordKeeper>, mirror: Arc<ClusterMirror>, latest: Arc<LatestReport>) {
    let mut cluster = ProblemTracker::default();
    let mut permissions = ProblemTracker::default();
    let mut record = ProblemTracker::default();
    let mut fencer = ProblemTracker::default();
    loop {
        tokio::time::sleep(POLL).await;
        let now = keeper.uptime();
        let mut messages = Vec::new();
        if let Some(since) = stale_since(&mirror, now) {
            // The problem began with the API server's last answer, and not when the data became stale.
            cluster.since.get_or_insert(since);
            messages.extend(cluster.update(Some(MonitorProblem::Stale(mirror.stale_kinds())), now));
            // Without an API server everything else fails too, and one message is enough.
            for tracker in [&mut permissions, &mut record, &mut fencer] {
                tracker.since = None;
            }
        } else {
            let unread = latest.get().and_then(|report| report.assessment.unread_nodes_or_pods().cloned());
            let state = keeper.lock();
            let forbidden = unread.map(|unread| MonitorProblem::Forbidden(unread.to_string()));
            let not_stored = state
                .sync_failure
                .as_ref()
                .map(|failure| MonitorProblem::RecordNotStored(failure.cause.clone()));
            let fencer_unread = state.fencer_problem.clone().map(MonitorProblem::FencerStateUnread);
            messages.extend(cluster.update(None, now));
            messages.extend(permissions.update(forbidden, now));
            messages.extend(record.update(not_stored, now));
            messages.extend(fencer.update(fencer_unread, now));
        }
        for message in messages {
            keeper.lock().queue(message);
        }
    }
}

/// Returns the time of the last current data, if the mirror is stale.
fn stale_since(mirror: &ClusterMirror, now: Duration) -> Option<Duration> {
    match mirror.age() {
        None => Some(Duration::ZERO),
        Some(age) if age > STALE_AFTER => Some(now.saturating_sub(age)),
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_is_posted_when_it_has_lasted_a_minute_and_again_at_its_end() {
        let mut tracker = ProblemTracker::default();
        let mut posted_at = Vec::new();
        for second in 0..400 {
            let is_present = (10..50).contains(&second) || (100..300).contains(&second);
            let problem = is_present.then(|| MonitorProblem::RecordNotStored(format!("try {second}")));
            if tracker.update(problem, Duration::from_secs(second)).is_some() {
                posted_at.push(second);
            }
        }
        assert_eq!(posted_at, [160, 300]);
    }

    #[test]
    fn a_blind_monitor_calls_and_calls_once_more_when_the_api_server_dies() {
        let mut tracker = ProblemTracker::default();
        let mut posted = Vec::new();
        for second in 0..400 {
            let is_dead = (100..200).contains(&second) || second >= 300;
            let kinds = if is_dead { Vec::new() } else { vec![outlive_model::ObjectKind::Service] };
            let message = tracker.update(Some(MonitorProblem::Stale(kinds)), Duration::from_secs(second));
            posted.extend(message.map(|message| (second, message.is_urgent())));
        }
        assert_eq!(posted, [(60, true), (100, true)]);
        assert!(MonitorProblem::Forbidden("no Pods".into()).is_urgent());
    }
}
