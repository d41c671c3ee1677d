//! Decides which message a replica posts next, and when. Each time here is the `Duration` since the replica started.
//!
//! Messages go in order, because "the outage is over" must not arrive before "the node is down". If the hook keeps
//! refusing a message, the replica posts a short note about that refusal. If the hook takes the note and refuses the
//! message again, the fault lies with that one message. Only then do later messages go ahead of it.

use std::collections::HashMap;
use std::time::Duration;

use super::message::HookMessage;
use super::outbox::Outbox;

/// The replica that stored a message has this long to post it. After that, any replica posts it.
const TAKE_OVER_AFTER: Duration = Duration::from_secs(15);
/// The pause after a failed post grows to this.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// A replica waits no longer than this, whatever the hook's `Retry-After` says.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(900);
/// A replica tries a skipped message again at least this often.
const MAX_SKIP: Duration = Duration::from_secs(900);
const FAILURES_BEFORE_A_REFUSAL_NOTE: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum HookAnswer {
    Taken,
    /// The hook asks for fewer requests. That says nothing about the message.
    Busy {
        retry_after: Option<Duration>,
    },
    Failed {
        cause: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct NextPost {
    pub message: HookMessage,
    /// If this is set, the replica does not post the message, but a short note that the hook refuses it.
    pub is_a_refusal_note: bool,
}

#[derive(Default)]
pub struct DeliverySchedule {
    /// The key is the id of a waiting message.
    attempts: HashMap<String, DeliveryAttempts>,
    /// The number of pauses since the hook last took a post.
    pauses: u32,
    paused_until: Duration,
}

#[derive(Default)]
struct DeliveryAttempts {
    /// Until this time, only the replica that stored the message posts it.
    take_over_at: Duration,
    failures: u32,
    refusal_note_is_next: bool,
    /// Until this time, later messages go ahead of this one.
    skipped_until: Duration,
}

/// Returns 1 s, 2 s, 4 s and so on.
fn back_off(times: u32) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(times))
}

impl DeliverySchedule {
    /// Makes this replica post the message without waiting for another. Either this replica has stored the message,
    /// or no other replica may know about it.
    pub fn take_over(&mut self, id: &str) {
        self.attempts.entry(id.into()).or_default().take_over_at = Duration::ZERO;
    }

    pub fn end_pause(&mut self) {
        self.paused_until = Duration::ZERO;
    }

    /// Gives a new hook every waiting message at once, whatever the old one has answered.
    pub fn forget_failures(&mut self) {
        self.end_pause();
        self.pauses = 0;
        for attempts in self.attempts.values_mut() {
            *attempts =
                DeliveryAttempts { take_over_at: attempts.take_over_at, ..DeliveryAttempts::default() };
        }
    }

    /// Says whether a message is due, even if it is still another replica's job to post it.
    pub fn has_a_due_message(&mut self, outbox: &Outbox, now: Duration) -> bool {
        self.follow_outbox(outbox, now);
        self.first_due(outbox, now).is_some()
    }

    pub fn next(&mut self, outbox: &Outbox, now: Duration) -> Option<NextPost> {
        self.follow_outbox(outbox, now);
        let message = self.first_due(outbox, now)?;
        let attempts = &self.attempts[&message.id];
        if now < attempts.take_over_at {
            return None;
        }
        let is_a_refusal_note = attempts.refusal_note_is_next && !outbox.is_taken(&message.refusal_note_id());
        Some(NextPost { message: message.clone(), is_a_refusal_note })
    }

    pub fn record_answer(
        &mut self,
        outbox: &mut Outbox,
        post: &NextPost,
        answer: &HookAnswer,
        now: Duration,
    ) {
        let attempts = self.attempts.entry(post.message.id.clone()).or_default();
        let note_id = post.message.refusal_note_id();
        attempts.refusal_note_is_next = false;
        match answer {
            HookAnswer::Taken => {
                outbox.mark_taken(if post.is_a_refusal_note { &note_id } else { &post.message.id });
                self.pauses = 0;
            }
            HookAnswer::Busy { retry_after } => self.pause(now, *retry_after),
            // The hook refuses the note too, so the fault lies with the hook.
            HookAnswer::Failed { .. } if post.is_a_refusal_note => self.pause(now, None),
            HookAnswer::Failed { .. } => {
                attempts.failures = attempts.failures.saturating_add(1);
                if outbox.is_taken(&note_id) {
                    attempts.skipped_until = now + back_off(attempts.failures).min(MAX_SKIP);
                } else if attempts.failures >= FAILURES_BEFORE_A_REFUSAL_NOTE {
                    attempts.refusal_note_is_next = true;
                } else {
                    self.pause(now, None);
                }
            }
        }
    }

    fn pause(&mut self, now: Duration, retry_after: Option<Duration>) {
        let own_pause = back_off(self.pauses).min(MAX_PAUSE);
        let requested_pause = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        self.paused_until = now + own_pause.max(requested_pause);
        self.pauses = self.pauses.saturating_add(1);
    }

    /// Forgets the messages that have left the outbox, and starts the clock for the new ones.
    fn follow_outbox(&mut self, outbox: &Outbox, now: Duration) {
        self.attempts.retain(|id, _| outbox.waiting().iter().any(|message| message.id == *id));
        for message in outbox.waiting() {
            let new = DeliveryAttempts { take_over_at: now + TAKE_OVER_AFTER, ..DeliveryAttempts::default() };
            self.attempts.entry(message.id.clone()).or_insert(new);
        }
    }

    fn first_due<'a>(&self, outbox: &'a Outbox, now: Duration) -> Option<&'a HookMessage> {
        if now < self.paused_until {
            return None;
        }
        outbox.waiting().iter().find(|message| now >= self.attempts[&message.id].skipped_until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::decide::message::MessageBody;

    const REFUSAL_NOTE: &str = "refusal note";

    #[derive(PartialEq)]
    enum StoredBy {
        ThisReplica,
        AnotherReplica,
    }

    #[derive(Debug)]
    struct PostAttempt {
        text: String,
        second: u64,
        is_taken: bool,
    }

    /// Simulates three hours of posts to a hook.
    fn simulate(
        ids: &[&str],
        stored_by: StoredBy,
        hook: impl Fn(&str, u64) -> HookAnswer,
    ) -> Vec<PostAttempt> {
        let (mut outbox, mut schedule) = (Outbox::default(), DeliverySchedule::default());
        for &id in ids {
            outbox.add(HookMessage::new(
                id.into(),
                jiff::Timestamp::UNIX_EPOCH,
                "test",
                MessageBody::Text(id.into()),
            ));
            if stored_by == StoredBy::ThisReplica {
                schedule.take_over(id);
            }
        }
        let mut attempts = Vec::new();
        for second in 0..3 * 3600 {
            let now = Duration::from_secs(second);
            while let Some(post) = schedule.next(&outbox, now) {
                let text = if post.is_a_refusal_note { REFUSAL_NOTE } else { &post.message.id };
                let answer = hook(text, second);
                attempts.push(PostAttempt {
                    text: text.into(),
                    second,
                    is_taken: answer == HookAnswer::Taken,
                });
                schedule.record_answer(&mut outbox, &post, &answer, now);
            }
        }
        attempts
    }

    fn taken(attempts: &[PostAttempt]) -> Vec<&str> {
        attempts.iter().filter(|attempt| attempt.is_taken).map(|attempt| attempt.text.as_str()).collect()
    }

    fn takes_if(condition: bool) -> HookAnswer {
        if condition { HookAnswer::Taken } else { HookAnswer::Failed { cause: "it answers 400".into() } }
    }

    #[test]
    fn a_hook_that_fails_for_two_hours_gets_every_message_in_order_and_is_not_flooded() {
        let attempts = simulate(&["down", "person", "over"], StoredBy::ThisReplica, |_, second| {
            takes_if(second >= 7200)
        });
        assert_eq!(taken(&attempts), ["down", "person", "over"]);
        assert!(attempts.len() < 260 && attempts.last().unwrap().second <= 7260, "{}", attempts.len());
    }

    #[test]
    fn a_message_that_the_hook_always_refuses_is_announced_and_kept_and_blocks_no_other() {
        let attempts = simulate(&["bad 1", "bad 2", "good"], StoredBy::ThisReplica, |text, _| {
            takes_if(!text.starts_with("bad"))
        });
        assert_eq!(taken(&attempts), [REFUSAL_NOTE, REFUSAL_NOTE, "good"]);
        assert!(
            attempts.iter().any(|attempt| attempt.text == "good" && attempt.second <= 10),
            "{attempts:?}"
        );
        let in_the_last_hour =
            attempts.iter().filter(|attempt| attempt.text == "bad 1" && attempt.second >= 7200);
        assert_eq!(in_the_last_hour.count(), 4);
    }

    #[test]
    fn a_busy_hook_gets_the_pause_that_it_asks_for_and_no_refusal_note() {
        let busy = HookAnswer::Busy { retry_after: Some(Duration::from_secs(100)) };
        let attempts = simulate(&["down"], StoredBy::ThisReplica, |_, second| {
            if second < 450 { busy.clone() } else { HookAnswer::Taken }
        });
        assert_eq!(
            attempts.iter().map(|attempt| attempt.second).collect::<Vec<_>>(),
            [0, 100, 200, 300, 400, 500]
        );
        assert_eq!(taken(&attempts), ["down"]);
    }

    #[test]
    fn a_message_is_left_to_the_replica_that_stored_it_for_fifteen_seconds() {
        let attempts = simulate(&["down", "over"], StoredBy::AnotherReplica, |_, _| HookAnswer::Taken);
        assert_eq!(taken(&attempts), ["down", "over"]);
        assert_eq!(attempts.iter().map(|attempt| attempt.second).collect::<Vec<_>>(), [15, 15]);
    }
}
