//! Defines the stored outbox, which holds the messages that no hook has taken yet.
//!
//! Each replica keeps a copy in memory, and merges the stored outbox into it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::fence_history::Bookmark;
use super::message::{HookMessage, MessageBody, id_of};

pub(super) const VERSION: u32 = 1;
const MAX_WAITING: usize = 200;
/// If the outbox forgets an id too early, the hook gets that message twice. No message is lost.
const MAX_TAKEN_IDS: usize = 1000;
/// If a released node turns out never to have been off, good news about it carries a warning for this long.
const NEVER_OFF_WARNING_TIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outbox {
    version: u32,
    /// The oldest message comes first.
    waiting: Vec<HookMessage>,
    /// The ids of the messages that a hook has taken. Each has a number that gives their order.
    taken: BTreeMap<String, u64>,
    /// This is `None` until a monitor has read the fencer's history.
    #[serde(rename = "fencer")]
    pub bookmark: Option<Bookmark>,
    /// The nodes that kept running during a release. Each has the last time when the monitor saw that.
    never_off: BTreeMap<String, Timestamp>,
}

impl Default for Outbox {
    fn default() -> Outbox {
        Outbox {
            version: VERSION,
            waiting: Vec::new(),
            taken: BTreeMap::new(),
            bookmark: None,
            never_off: BTreeMap::new(),
        }
    }
}

impl Outbox {
    pub fn waiting(&self) -> &[HookMessage] {
        &self.waiting
    }

    pub fn is_taken(&self, id: &str) -> bool {
        self.taken.contains_key(id)
    }

    pub fn knows(&self, id: &str) -> bool {
        self.is_taken(id) || self.waiting.iter().any(|message| message.id == id)
    }

    pub fn add(&mut self, message: HookMessage) {
        if !self.knows(&message.id) {
            self.waiting.push(message);
            self.trim();
        }
    }

    pub fn mark_taken(&mut self, id: &str) {
        self.remember_as_taken(id);
        self.trim();
    }

    pub fn record_never_off(&mut self, node: &str, at: Timestamp) {
        let last = self.never_off.entry(node.into()).or_insert(at);
        *last = at.max(*last);
    }

    /// Says whether the node was found to have been running during a release, after `time` or in the day before it.
    pub fn was_never_off_around(&self, node: &str, time: Timestamp) -> bool {
        self.never_off.get(node).is_some_and(|&seen| time.duration_since(seen) < NEVER_OFF_WARNING_TIME)
    }

    /// Adds the stored outbox to this replica's copy. The stored order wins, so that all replicas end up with the same.
    pub fn merge(&mut self, stored: &Outbox) {
        let own = std::mem::replace(self, stored.clone());
        for (id, number) in own.taken {
            let known = self.taken.entry(id).or_default();
            *known = number.max(*known);
        }
        self.waiting.extend(own.waiting.into_iter().filter(|message| !stored.knows(&message.id)));
        for (node, at) in own.never_off {
            self.record_never_off(&node, at);
        }
        if own.bookmark.as_ref().map(Bookmark::entries_read)
            > stored.bookmark.as_ref().map(Bookmark::entries_read)
        {
            self.bookmark = own.bookmark;
        }
        self.trim();
    }

    fn remember_as_taken(&mut self, id: &str) {
        let number = self.taken.values().max().map_or(0, |last| last.saturating_add(1));
        self.taken.insert(id.into(), number);
    }

    fn trim(&mut self) {
        self.waiting.retain(|message| !self.taken.contains_key(&message.id));
        if self.waiting.len() > MAX_WAITING {
            self.leave_out_the_oldest();
        }
        if self.taken.len() > MAX_TAKEN_IDS {
            let mut by_age: Vec<_> = std::mem::take(&mut self.taken).into_iter().collect();
            by_age.sort_by_key(|&(_, number)| number);
            self.taken = by_age.into_iter().rev().take(MAX_TAKEN_IDS).collect();
        }
    }

    /// Replaces the oldest messages with one message that says how many were left out.
    fn leave_out_the_oldest(&mut self) {
        let mut oldest = self.waiting.clone();
        // The sort is stable, so it moves the urgent messages to the end and keeps the order otherwise.
        oldest.sort_by_key(HookMessage::is_urgent);
        oldest.truncate(self.waiting.len() + 1 - MAX_WAITING);
        let mut count = 0;
        let mut at = Timestamp::MAX;
        for message in &oldest {
            count += match message.body {
                MessageBody::LeftOut(number) => number,
                MessageBody::Text(_) | MessageBody::Danger(_) => 1,
            };
            at = at.min(message.at);
            // Otherwise a merge with another replica's copy would bring the message back.
            self.remember_as_taken(&message.id);
        }
        self.waiting.retain(|message| !self.taken.contains_key(&message.id));
        let id = id_of(&oldest.iter().map(|message| message.id.as_str()).collect::<Vec<_>>());
        if !self.knows(&id) {
            self.waiting.insert(0, HookMessage::new(id, at, "left-out", MessageBody::LeftOut(count)));
        }
    }
}

#[cfg(test)]
mod tests {
    use outlive_prevent::testing::seeded;
    use proptest::prelude::*;

    use super::*;

    fn message(id: usize, body: fn(String) -> MessageBody) -> HookMessage {
        HookMessage::new(id.to_string(), Timestamp::UNIX_EPOCH, "test", body(id.to_string()))
    }

    #[test]
    fn a_full_outbox_counts_what_it_leaves_out_and_keeps_a_danger() {
        let mut outbox = Outbox::default();
        outbox.add(message(0, MessageBody::Danger));
        (1..1500).for_each(|id| outbox.add(message(id, MessageBody::Text)));
        let bodies: Vec<_> = outbox.waiting().iter().map(|message| message.body.clone()).collect();
        assert_eq!(
            bodies[..3],
            [MessageBody::LeftOut(1301), MessageBody::Danger("0".into()), MessageBody::Text("1302".into())]
        );
        assert_eq!((bodies.len(), outbox.taken.len()), (200, 1000));
    }

    #[test]
    fn a_full_outbox_keeps_an_urgent_message() {
        let mut outbox = Outbox::default();
        outbox.add(message(0, MessageBody::Text).urgent_if(true));
        (1..300).for_each(|id| outbox.add(message(id, MessageBody::Text)));
        assert_eq!(outbox.waiting()[1].id, "0");
    }

    #[test]
    fn a_message_without_the_later_fields_is_read_and_its_danger_is_urgent() {
        for (body, is_urgent) in [("text", false), ("danger", true)] {
            let stored =
                format!(r#"{{"id":"1","at":"2030-01-01T00:00:00Z","body":{{"{body}":"a is down."}}}}"#);
            let message: HookMessage = serde_json::from_str(&stored).unwrap();
            assert_eq!(message.is_urgent(), is_urgent);
            assert_eq!(serde_json::to_string(&message).unwrap(), stored);
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn replicas_agree_on_the_waiting_messages_whichever_writes_are_lost(
            steps in proptest::collection::vec((0..2_usize, 0..6_usize, 0..12_usize), 0..60)
        ) {
            let (mut replicas, mut stored) = (<[Outbox; 2]>::default(), Outbox::default());
            let (mut added, mut taken) = (Vec::new(), Vec::new());
            for (replica, step, id) in steps {
                let own = &mut replicas[replica];
                match step {
                    0 | 1 => {
                        own.add(message(id, MessageBody::Text));
                        added.push(id.to_string());
                    }
                    2 => {
                        let first = own.waiting().first().map(|message| message.id.clone());
                        first.iter().for_each(|id| own.mark_taken(id));
                        taken.extend(first);
                    }
                    3 => own.merge(&stored),
                    4 => {
                        own.merge(&stored);
                        stored = own.clone();
                    }
                    _ => stored = Outbox::default(),
                }
            }
            for replica in [0, 1, 0] {
                replicas[replica].merge(&stored);
                stored = replicas[replica].clone();
            }
            prop_assert_eq!(&replicas[0], &replicas[1]);
            for id in &added {
                let copies = stored.waiting().iter().filter(|message| message.id == *id).count();
                prop_assert_eq!(copies, usize::from(!taken.contains(id)));
            }
        }
    }
}
