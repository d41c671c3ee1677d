//! Posts each message in the outbox until the hook has taken it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::decide::delivery::{HookAnswer, NextPost};
use super::metrics::CounterByResult;
use super::notify::Notification;
use super::receivers::Receivers;
use super::record_keeper::{MonitorState, RecordKeeper};
use crate::report::notice;

const POLL: Duration = Duration::from_millis(500);
/// The sender skips its syncs for this long after one has failed. Otherwise each message would wait for a time-out.
const SKIP_SYNCS_FOR: Duration = Duration::from_secs(10);
/// Kubernetes kills a Pod 30 s after its SIGTERM.
const TIME_TO_FINISH: Duration = Duration::from_secs(20);
const PAUSE_WHILE_FINISHING: Duration = Duration::from_secs(2);

/// Runs for ever.
pub async fn run(keeper: Arc<RecordKeeper>, receivers: Arc<Receivers>, attempts: CounterByResult) {
    loop {
        // Without a hook, the messages wait in the outbox.
        let post = if receivers.hook().is_some() { next_post(&keeper).await } else { None };
        // The hook may have changed during the sync in `next_post`.
        let (Some(post), Some(hook)) = (post, receivers.hook()) else {
            tokio::time::sleep(POLL).await;
            continue;
        };
        let answer = hook.post(&notification(&post, Timestamp::now())).await;
        record_answer(&keeper, &post, &answer);
        let is_taken = answer == HookAnswer::Taken;
        attempts.get_or_create(&[("result", if is_taken { "ok" } else { "failed" })]).inc();
        if is_taken {
            sync_unless_failing(&keeper).await;
        }
    }
}

/// Waits at shutdown until the hook has taken every message, or the record has stored it for the next replica.
pub async fn finish(keeper: &RecordKeeper) {
    let hand_over = async {
        while !keeper.sync().await && !keeper.lock().waiting().is_empty() {
            keeper.lock().schedule.end_pause();
            tokio::time::sleep(PAUSE_WHILE_FINISHING).await;
        }
    };
    if tokio::time::timeout(TIME_TO_FINISH, hand_over).await.is_err() {
        for message in keeper.lock().waiting() {
            tracing::error!(text = ?notice::text(message), "could neither post nor store a message before shutdown");
        }
    }
}

/// A note about a refused message is as urgent as that message, because the reader gets nothing else.
fn notification(post: &NextPost, now: Timestamp) -> Notification {
    let message = &post.message;
    let (event, node) = if post.is_a_refusal_note {
        // The hook may have refused the message because of the node's name.
        ("message-refused", None)
    } else if message.event.is_empty() {
        ("unknown", message.node.clone())
    } else {
        (message.event.as_str(), message.node.clone())
    };
    Notification {
        event: event.into(),
        node,
        text: notice::text_to_post(post, now),
        is_urgent: message.is_urgent(),
    }
}

async fn next_post(keeper: &RecordKeeper) -> Option<NextPost> {
    let is_due = {
        let MonitorState { record, schedule, .. } = &mut *keeper.lock();
        schedule.has_a_due_message(record.outbox.as_ref()?, keeper.uptime())
    };
    if !is_due {
        return None;
    }
    // Another replica may have posted the message since the last sync.
    sync_unless_failing(keeper).await;
    let MonitorState { record, schedule, .. } = &mut *keeper.lock();
    schedule.next(record.outbox.as_ref()?, keeper.uptime())
}

fn record_answer(keeper: &RecordKeeper, post: &NextPost, answer: &HookAnswer) {
    let MonitorState { record, schedule, hook_problem, .. } = &mut *keeper.lock();
    schedule.record_answer(record.outbox.get_or_insert_default(), post, answer, keeper.uptime());
    *hook_problem = match answer {
        HookAnswer::Taken => None,
        HookAnswer::Busy { .. } => Some("it answers 429 Too Many Requests".into()),
        HookAnswer::Failed { cause } => Some(cause.clone()),
    };
    if let Some(error) = hook_problem.as_deref() {
        tracing::warn!(error, "the hook did not accept a message; retrying");
    }
}

async fn sync_unless_failing(keeper: &RecordKeeper) {
    let is_failing =
        keeper.lock().sync_failure.as_ref().is_some_and(|failure| failure.at.elapsed() < SKIP_SYNCS_FOR);
    if is_failing {
        keeper.lock().take_over_all_messages();
    } else {
        keeper.sync().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::decide::message::HookMessage;

    #[test]
    fn a_danger_that_an_earlier_version_stored_is_urgent_and_so_is_the_note_that_it_was_refused() {
        let stored = r#"{"id": "1", "at": "1970-01-01T00:00:00Z", "body": {"danger": "Check the data."}}"#;
        let message: HookMessage = serde_json::from_str(stored).unwrap();
        for (is_a_refusal_note, event) in [(false, "unknown"), (true, "message-refused")] {
            let sent = notification(&NextPost { message: message.clone(), is_a_refusal_note }, message.at);
            assert_eq!((sent.event.as_str(), sent.is_urgent), (event, true));
        }
    }
}
