//! The messages that no hook has taken yet, as they are stored.
//!
//! Each replica keeps a copy in memory, and merges the stored one into it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::fence_history::Bookmark;
use super::message::{HookMessage, MessageBody, id_of};

pub(super) const VERSION: u32 = 1;
const WAITING: usize = 200;
/// An id that is forgotten too early leads to a second copy, and never to a loss.
const TAKEN: usize = 1000;
/// For this long after a node was found to have run through its release, good news of it carries a warning.
const WARN_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outbox {
    version: u32,
    /// The oldest comes first.
    waiting: Vec<HookMessage>,
    /// The ids that a hook has taken, each with a number that gives their order.
    taken: BTreeMap<String, u64>,
    /// How far the fencer's history has been read; `None` before the first reading.
    pub fencer: Option<Bookmark>,
    /// The nodes that ran through a release, each with the last time at which that was seen.
    never_off: BTreeMap<String, Timestamp>,
}

impl Default for Outbox {
    fn default() -> Outbox {
        Outbox {
            version: VERSION,
            waiting: Vec::new(),
            taken: BTreeMap::new(),
            fencer: None,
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
            self.tidy();
        }
    }

    pub fn mark_taken(&mut self, id: &str) {
        self.note_as_taken(id);
        self.tidy();
    }

    pub fn note_never_off(&mut self, node: &str, at: Timestamp) {
        let last = self.never_off.entry(node.into()).or_insert(at);
        *last = at.max(*last);
    }

    /// Whether the node was found to have run through a release after `time`, or in the day before it.
    pub fn was_never_off_around(&self, node: &str, time: Timestamp) -> bool {
        self.never_off.get(node).is_some_and(|&seen| time.duration_since(seen) < WARN_FOR)
    }

    /// Adds what is stored to what this replica knows. The stored order counts, so that replicas come to agree.
    pub fn merge(&mut self, stored: &Outbox) {
        let own = std::mem::replace(self, stored.clone());
        for (id, number) in own.taken {
            let known = self.taken.entry(id).or_default();
            *known = number.max(*known);
        }
        self.waiting.extend(own.waiting.into_iter().filter(|message| !stored.knows(&message.id)));
        for (node, at) in own.never_off {
            self.note_never_off(&node, at);
        }
        if own.fencer.as_ref().map(Bookmark::progress) > stored.fencer.as_ref().map(Bookmark::progress) {
            self.fencer = own.fencer;
        }
        self.tidy();
    }

    fn note_as_taken(&mut self, id: &str) {
        let number = self.taken.values().max().map_or(0, |last| last.saturating_add(1));
        self.taken.insert(id.into(), number);
    }

    fn tidy(&mut self) {
        self.waiting.retain(|message| !self.taken.contains_key(&message.id));
        if self.waiting.len() > WAITING {
            self.sum_up_the_oldest();
        }
        if self.taken.len() > TAKEN {
            let mut by_age: Vec<_> = std::mem::take(&mut self.taken).into_iter().collect();
            by_age.sort_by_key(|&(_, number)| number);
            self.taken = by_age.into_iter().rev().take(TAKEN).collect();
        }
    }

    /// Puts one message that counts them in the place of the oldest ones.
    fn sum_up_the_oldest(&mut self) {
        let mut oldest = self.waiting.clone();
        oldest.sort_by_key(|message| matches!(message.body, MessageBody::Danger(_)));
        oldest.truncate(self.waiting.len() + 1 - WAITING);
        let (mut count, mut at) = (0, Timestamp::MAX);
        for message in &oldest {
            count += if let MessageBody::LeftOut(many) = message.body { many } else { 1 };
            at = at.min(message.at);
            self.note_as_taken(&message.id);
        }
        self.waiting.retain(|message| !self.taken.contains_key(&message.id));
        let id = id_of(&oldest.iter().map(|message| message.id.as_str()).collect::<Vec<_>>());
        if !self.knows(&id) {
            self.waiting.insert(0, HookMessage { id, at, body: MessageBody::LeftOut(count) });
        }
    }
}

#[cfg(test)]
mod tests {
    use outlive_prevent::testing::seeded;
    use proptest::prelude::*;

    use super::*;

    fn message(id: usize, body: fn(String) -> MessageBody) -> HookMessage {
        HookMessage { id: id.to_string(), at: Timestamp::UNIX_EPOCH, body: body(id.to_string()) }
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

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn replicas_agree_on_what_waits_whichever_writes_are_lost(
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
