//! Decides which message one replica posts next, and when. A time is a `Duration` since that replica's start.
//!
//! Messages go in order, since "the outage is over" must not come before "it is down". A message is passed over
//! only when the hook has shown that it refuses that one alone: it took a short stand-in, and refused it again.

use std::collections::HashMap;
use std::time::Duration;

use super::message::HookMessage;
use super::outbox::Outbox;

/// The replica that stored a message has this long to post it. After that, any replica does.
const TAKE_OVER_AFTER: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// For a message that is passed over, and for a hook that names its own pause.
const LONGEST_REST: Duration = Duration::from_secs(900);
const FAILURES_BEFORE_A_STAND_IN: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum HookAnswer {
    Taken,
    /// The hook asks for fewer requests, which says nothing of the message.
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
    /// Only a short note that the hook refuses the message is to be posted.
    pub is_a_stand_in: bool,
}

#[derive(Default)]
pub struct DeliverySchedule {
    messages: HashMap<String, DeliveryAttempts>,
    /// How often the hook has been given a pause since it last took something.
    pauses: u32,
    paused_until: Duration,
}

#[derive(Default)]
struct DeliveryAttempts {
    /// Until then the message is left to the replica that stored it.
    left_until: Duration,
    failures: u32,
    stand_in_is_next: bool,
    passed_over_until: Duration,
}

/// 1 s, 2 s, 4 s and so on.
fn doubling(times: u32) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(times))
}

impl DeliverySchedule {
    /// This replica has stored the message, or cannot count on another to find it.
    pub fn claim(&mut self, id: &str) {
        self.messages.entry(id.into()).or_default().left_until = Duration::ZERO;
    }

    /// Cuts the hook's pause short, for a replica that is about to stop.
    pub fn hurry(&mut self) {
        self.paused_until = Duration::ZERO;
    }

    /// Whether a message is due, from this replica or from another.
    pub fn has_work(&mut self, outbox: &Outbox, now: Duration) -> bool {
        self.first(outbox, now).is_some()
    }

    pub fn next(&mut self, outbox: &Outbox, now: Duration) -> Option<NextPost> {
        let message = self.first(outbox, now)?;
        let tries = &self.messages[&message.id];
        let is_a_stand_in = tries.stand_in_is_next && !outbox.is_taken(&message.stand_in_id());
        (now >= tries.left_until).then(|| NextPost { message: message.clone(), is_a_stand_in })
    }

    pub fn note(&mut self, outbox: &mut Outbox, post: &NextPost, answer: &HookAnswer, now: Duration) {
        let tries = self.messages.entry(post.message.id.clone()).or_default();
        let stand_in_id = post.message.stand_in_id();
        tries.stand_in_is_next = false;
        match answer {
            HookAnswer::Taken => {
                outbox.mark_taken(if post.is_a_stand_in { &stand_in_id } else { &post.message.id });
                self.pauses = 0;
            }
            HookAnswer::Busy { retry_after } => self.pause(now, retry_after.unwrap_or_default()),
            HookAnswer::Failed { .. } if post.is_a_stand_in => self.pause(now, Duration::ZERO),
            HookAnswer::Failed { .. } => {
                tries.failures = tries.failures.saturating_add(1);
                if outbox.is_taken(&stand_in_id) {
                    tries.passed_over_until = now + doubling(tries.failures).min(LONGEST_REST);
                } else if tries.failures >= FAILURES_BEFORE_A_STAND_IN {
                    tries.stand_in_is_next = true;
                } else {
                    self.pause(now, Duration::ZERO);
                }
            }
        }
    }

    fn pause(&mut self, now: Duration, asked_for: Duration) {
        self.paused_until = now + doubling(self.pauses).min(LONGEST_PAUSE).max(asked_for.min(LONGEST_REST));
        self.pauses = self.pauses.saturating_add(1);
    }

    fn first<'a>(&mut self, outbox: &'a Outbox, now: Duration) -> Option<&'a HookMessage> {
        self.messages.retain(|id, _| outbox.waiting().iter().any(|message| message.id == *id));
        for message in outbox.waiting() {
            let new = DeliveryAttempts { left_until: now + TAKE_OVER_AFTER, ..DeliveryAttempts::default() };
            self.messages.entry(message.id.clone()).or_insert(new);
        }
        if now < self.paused_until {
            return None;
        }
        outbox.waiting().iter().find(|message| now >= self.messages[&message.id].passed_over_until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::decide::message::MessageBody;

    const STAND_IN: &str = "stand-in";

    /// Plays some hours against a hook, and returns each try with its second and whether it was taken.
    fn play(ids: &[&str], is_own: bool, hook: impl Fn(&str, u64) -> HookAnswer) -> Vec<(String, u64, bool)> {
        let (mut outbox, mut schedule) = (Outbox::default(), DeliverySchedule::default());
        for &id in ids {
            outbox.add(HookMessage {
                id: id.into(),
                at: jiff::Timestamp::UNIX_EPOCH,
                body: MessageBody::Text(id.into()),
            });
            if is_own {
                schedule.claim(id);
            }
        }
        let mut tries = Vec::new();
        for second in 0..3 * 3600 {
            let now = Duration::from_secs(second);
            while let Some(post) = schedule.next(&outbox, now) {
                let text = if post.is_a_stand_in { STAND_IN } else { &post.message.id };
                let answer = hook(text, second);
                tries.push((text.into(), second, answer == HookAnswer::Taken));
                schedule.note(&mut outbox, &post, &answer, now);
            }
        }
        tries
    }

    fn taken(tries: &[(String, u64, bool)]) -> Vec<&str> {
        tries.iter().filter(|(_, _, is_taken)| *is_taken).map(|(text, ..)| text.as_str()).collect()
    }

    fn takes_if(condition: bool) -> HookAnswer {
        if condition { HookAnswer::Taken } else { HookAnswer::Failed { cause: "it answers 400".into() } }
    }

    #[test]
    fn a_hook_that_fails_for_two_hours_gets_all_in_order_and_is_not_flooded() {
        let tries = play(&["down", "person", "over"], true, |_, second| takes_if(second >= 7200));
        assert_eq!(taken(&tries), ["down", "person", "over"]);
        assert!(tries.len() < 260 && tries.last().unwrap().1 <= 7260, "{}", tries.len());
    }

    #[test]
    fn a_message_that_the_hook_refuses_for_good_is_announced_and_kept_and_blocks_no_other() {
        let tries = play(&["bad 1", "bad 2", "good"], true, |text, _| takes_if(!text.starts_with("bad")));
        assert_eq!(taken(&tries), [STAND_IN, STAND_IN, "good"]);
        assert!(tries.iter().any(|(text, second, _)| text == "good" && *second <= 10), "{tries:?}");
        let in_the_last_hour = tries.iter().filter(|(text, second, _)| text == "bad 1" && *second >= 7200);
        assert_eq!(in_the_last_hour.count(), 4);
    }

    #[test]
    fn a_busy_hook_gets_the_pause_that_it_asks_for_and_no_stand_in() {
        let busy = HookAnswer::Busy { retry_after: Some(Duration::from_secs(100)) };
        let tries =
            play(&["down"], true, |_, second| if second < 450 { busy.clone() } else { HookAnswer::Taken });
        assert_eq!(
            tries.iter().map(|(_, second, _)| *second).collect::<Vec<_>>(),
            [0, 100, 200, 300, 400, 500]
        );
        assert_eq!(taken(&tries), ["down"]);
    }

    #[test]
    fn what_another_replica_has_stored_is_left_to_it_for_fifteen_seconds() {
        let tries = play(&["down", "over"], false, |_, _| HookAnswer::Taken);
        assert_eq!(tries, [("down".into(), 15, true), ("over".into(), 15, true)]);
    }
}
