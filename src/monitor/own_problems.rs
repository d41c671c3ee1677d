//! Posts a message when this replica cannot do its work. Otherwise a person would think that no news is good news.
//!
//! Each replica reports its own problems, because the other replicas may not have them. An outage of the API server
//! is the exception: the first replica posts it, and the others post it only if it lasts.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::decide::message::{HookMessage, MessageBody, id_of};
use super::decide::site_history::SiteHistory;
use super::first_replica::is_the_first;
use super::latest_report::LatestReport;
use super::mirror::{ClusterMirror, STALE_AFTER};
use super::record_keeper::RecordKeeper;
use crate::report::notice::MonitorProblem;

const POST_AFTER: Duration = Duration::from_secs(60);
/// No replica can tell whether the first one has died with the API server, so the others call too after this long.
const REMIND_AFTER: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_secs(1);

/// Follows one kind of problem. Each time here is the `Duration` since the replica started.
#[derive(Default)]
struct ProblemTracker {
    since: Option<Duration>,
    posted: Option<MonitorProblem>,
    /// Another replica is the first to post an outage of the API server.
    is_a_later_replica: bool,
    /// The watches resume one by one when the API server returns, and that is still the same event.
    includes_no_api_server: bool,
}

impl ProblemTracker {
    /// Takes the problem if it is present now. Returns the message to post, if there is one.
    fn update(&mut self, problem: Option<MonitorProblem>, now: Duration) -> Option<HookMessage> {
        let Some(problem) = problem else {
            self.since = None;
            self.includes_no_api_server = false;
            return self
                .posted
                .take()
                .map(|posted| message("monitor-problem-over", posted.end_text().into()));
        };
        if self.posted.as_ref().is_some_and(|posted| !problem.is_worse_than(posted)) {
            return None;
        }
        let since = *self.since.get_or_insert(now);
        self.includes_no_api_server |= problem == MonitorProblem::NO_API_SERVER;
        let is_a_reminder = self.is_a_later_replica && self.includes_no_api_server;
        let wait = if is_a_reminder { REMIND_AFTER } else { POST_AFTER };
        if now < since + wait {
            return None;
        }
        let start = message("monitor-problem", problem.start_text(wait)).urgent_if(problem.is_urgent());
        self.posted = Some(problem);
        Some(start)
    }
}

fn message(event: &str, text: String) -> HookMessage {
    // The id is random, so that another replica's message about its own problem is not taken for this one.
    let id = format!("{:016x}", fastrand::u64(..));
    HookMessage::new(id, Timestamp::now(), event, MessageBody::Text(text))
}

/// Returns an id that all replicas give to the end of the outage of the API server that they have just recorded.
fn shared_id_of_the_end(site: &SiteHistory, posted_at: Timestamp) -> Option<String> {
    let outage = site.outages.first().filter(|outage| outage.ended >= posted_at)?;
    Some(id_of(&["API server is back", &outage.earliest_known_time().to_string()]))
}

/// Runs for ever. It starts before the API server's first answer, so that it can report that none comes.
pub async fn run(
    keeper: Arc<RecordKeeper>,
    mirror: Arc<ClusterMirror>,
    latest: Arc<LatestReport>,
    namespace: String,
) {
    // A container's host name is the name of its Pod.
    let own_pod = std::env::var("HOSTNAME").unwrap_or_default();
    let mut last_call_at = Timestamp::MAX;
    let mut cluster = ProblemTracker::default();
    let mut permissions = ProblemTracker::default();
    let mut record = ProblemTracker::default();
    let mut fencer = ProblemTracker::default();
    loop {
        tokio::time::sleep(POLL).await;
        let now = keeper.uptime();
        let mut messages = Vec::new();
        if let Some(since) = stale_since(&mirror, now) {
            if cluster.since.is_none() {
                cluster.is_a_later_replica = !is_the_first(&mirror.snapshot().cluster, &namespace, &own_pod);
            }
            let known = cluster.since.unwrap_or(since);
            let silent_since = keeper.api_server_silence().map(|silence| now.saturating_sub(silence));
            cluster.since =
                Some(if cluster.posted.is_some() { known } else { start_of(known, since, silent_since) });
            if let Some(call) = cluster.update(Some(MonitorProblem::Stale(mirror.stale_kinds())), now) {
                last_call_at = call.at;
                messages.push(call);
            }
            // Without an API server everything else fails too, and one message is enough.
            for tracker in [&mut permissions, &mut record, &mut fencer] {
                tracker.since = None;
            }
        } else {
            if let Some(mut end) = cluster.update(None, now) {
                keeper.sync().await;
                end.id =
                    shared_id_of_the_end(&keeper.lock().record.history.site, last_call_at).unwrap_or(end.id);
                messages.push(end);
            }
            let unread = latest.get().and_then(|report| report.assessment.unread_nodes_or_pods().cloned());
            let state = keeper.lock();
            let forbidden = unread.map(|unread| MonitorProblem::Forbidden(unread.to_string()));
            let not_stored = state
                .sync_failure
                .as_ref()
                .map(|failure| MonitorProblem::RecordNotStored(failure.cause.clone()));
            let fencer_unread = state.fencer_problem.clone().map(MonitorProblem::FencerStateUnread);
            messages.extend(permissions.update(forbidden, now));
            messages.extend(record.update(not_stored, now));
            messages.extend(fencer.update(fencer_unread, now));
        }
        for message in messages {
            keeper.lock().queue(message);
        }
    }
}

/// A quiet watch confirms its data only every 25 s, so the first read without an answer dates an outage better. An API
/// server that comes and goes must not put the call off for ever, so the start is never later than the stale data.
fn start_of(known: Duration, last_current: Duration, silent_since: Option<Duration>) -> Duration {
    silent_since.map_or(known, |silent| known.max(silent.min(last_current + STALE_AFTER)))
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
    fn a_later_replica_calls_after_five_minutes_without_an_api_server_and_after_one_for_its_own_problem() {
        for (kinds, second, words) in
            [(Vec::new(), 300, "over 5 minutes"), (vec![outlive_model::ObjectKind::Pod], 60, "over a minute")]
        {
            let mut tracker = ProblemTracker { is_a_later_replica: true, ..ProblemTracker::default() };
            let problem = MonitorProblem::Stale(kinds);
            let mut posts = (0..1000)
                .filter_map(|at| Some((at, tracker.update(Some(problem.clone()), Duration::from_secs(at))?)));
            let (at, call) = posts.next().unwrap();
            assert_eq!((at, call.is_urgent(), posts.count()), (second, true, 0));
            assert!(crate::report::notice::text(&call).contains(words), "{call:?}");
        }
    }

    #[test]
    fn replicas_give_one_id_to_the_end_of_an_outage_and_never_that_of_an_earlier_one() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let [mut first, mut second] = <[SiteHistory; 2]>::default();
        first.record_api_server_outage(time(0), time(400));
        second.clone_from(&first);
        second.record_api_server_outage(time(9), time(405));
        let id = shared_id_of_the_end(&first, time(60));
        assert!(id.is_some() && id == shared_id_of_the_end(&second, time(300)));
        assert_eq!(shared_id_of_the_end(&first, time(500)), None);
    }

    #[test]
    fn a_later_replica_does_not_call_while_its_watches_resume() {
        let mut tracker = ProblemTracker { is_a_later_replica: true, ..ProblemTracker::default() };
        for second in 0..200 {
            let kinds = if second < 100 { Vec::new() } else { vec![outlive_model::ObjectKind::Pod] };
            let problem = (second < 110).then_some(MonitorProblem::Stale(kinds));
            assert_eq!(tracker.update(problem, Duration::from_secs(second)), None);
        }
    }

    #[test]
    fn the_minute_counts_from_the_first_read_without_an_answer_and_cannot_be_put_off() {
        let last_current = Duration::from_secs(100);
        for (silent_since, start) in [(None, 100), (Some(90), 100), (Some(123), 123), (Some(500), 140)] {
            let found = start_of(last_current, last_current, silent_since.map(Duration::from_secs));
            assert_eq!(found.as_secs(), start);
        }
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
