//! Picks the entries of the fencer's history that the monitor posts.

use jiff::{SignedDuration, Timestamp};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;
use serde::{Deserialize, Serialize};

use super::history::OutageHistory;
use super::message::id_of;

/// With these reasons the fencer has changed nothing, or the monitor's own messages say the same. The monitor posts
/// every other reason, even one that only a later version of the fencer knows.
const NOT_POSTED: [EventReason; 6] = [
    EventReason::NotFenced,
    EventReason::HeardAgain,
    EventReason::WouldRelease,
    EventReason::WouldSwitchOff,
    EventReason::WouldReset,
    EventReason::WorkloadsBack,
];
/// An entry after one of these belongs to another outage, test or drill, so it is not a repeat.
const RESETS_REPEATS: [EventReason; 4] =
    [EventReason::HeardAgain, EventReason::Returned, EventReason::TestStarted, EventReason::DrillStarted];
const ENDS_AN_OUTAGE: [EventReason; 4] =
    [EventReason::HeardAgain, EventReason::Returned, EventReason::TestPassed, EventReason::TestFailed];
const REPEAT_AFTER: SignedDuration = SignedDuration::from_hours(1);
/// The monitor posts this many different texts for one node and reason. Any further text counts as a repeat.
const MAX_WORDINGS: usize = 3;
/// At its very first start, the monitor posts this much of the past of a node that is still down.
const REPLAY_AT_FIRST_START: SignedDuration = SignedDuration::from_mins(10);
/// Each of the fencer's replicas estimates the cluster's clock, so their entries can be this far out of order.
const MAX_CLOCK_DIFFERENCE: SignedDuration = SignedDuration::from_secs(60);

/// Says how far the monitor has read the fencer's history. The outbox stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The number of entries since the first reading. A merge keeps the bookmark with the higher number.
    #[serde(rename = "progress")]
    entries_read: u64,
    #[serde(rename = "last")]
    last_entry_id: Option<String>,
    #[serde(rename = "at")]
    last_entry_at: Timestamp,
    /// The entries that the monitor posted in the hour before the last entry.
    posted: Vec<PostedEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct PostedEntry {
    node: String,
    reason: String,
    /// A hash of the entry's text without its digits.
    wording: String,
    at: Timestamp,
}

pub fn entry_id(entry: &HistoryEntry) -> String {
    id_of(&[&entry.at.to_string(), &entry.node, &entry.reason, &entry.message])
}

/// Returns `None` for a reason that only a later version of the fencer knows.
pub fn reason_of(entry: &HistoryEntry) -> Option<EventReason> {
    EventReason::ALL.into_iter().find(|reason| reason.name() == entry.reason)
}

/// Returns the node's entries since it last came back, with the latest first.
pub fn entries_of_the_outage<'a>(entries: &'a [HistoryEntry], node: &str) -> Vec<&'a HistoryEntry> {
    let of_the_node = entries.iter().rev().filter(|entry| entry.node == node);
    of_the_node.take_while(|entry| !has_one_of(&ENDS_AN_OUTAGE, entry)).collect()
}

pub fn has_one_of(reasons: &[EventReason], entry: &HistoryEntry) -> bool {
    reason_of(entry).is_some_and(|reason| reasons.contains(&reason))
}

/// Returns the entries to post, and moves the bookmark to the end of `entries`.
pub fn entries_to_post<'a>(
    bookmark: &mut Option<Bookmark>,
    entries: &'a [HistoryEntry],
    monitor_started: Timestamp,
    outages: &OutageHistory,
) -> Vec<&'a HistoryEntry> {
    let unread = match bookmark {
        Some(bookmark) => {
            let unread = bookmark.unread(entries);
            bookmark.entries_read += unread.len() as u64;
            unread
        }
        None => unread_at_first_start(entries, monitor_started, outages),
    };
    let bookmark = bookmark.get_or_insert(Bookmark {
        entries_read: 0,
        last_entry_id: None,
        last_entry_at: monitor_started,
        posted: Vec::new(),
    });
    if let Some(last) = entries.last() {
        bookmark.last_entry_id = Some(entry_id(last));
        bookmark.last_entry_at = last.at;
    }
    let mut to_post = Vec::new();
    for entry in unread {
        bookmark.forget_posts_before(entry);
        if !has_one_of(&NOT_POSTED, entry) && !bookmark.is_a_repeat(entry) {
            bookmark.remember_post(entry);
            to_post.push(entry);
        }
    }
    to_post
}

fn unread_at_first_start<'a>(
    entries: &'a [HistoryEntry],
    monitor_started: Timestamp,
    outages: &OutageHistory,
) -> Vec<&'a HistoryEntry> {
    let is_recent = |entry: &&HistoryEntry| {
        let replay = if outages.is_down(&entry.node) { REPLAY_AT_FIRST_START } else { SignedDuration::ZERO };
        entry.at >= monitor_started - replay
    };
    entries.iter().filter(is_recent).collect()
}

/// The digits are left out, because a repeated entry differs in its count of seconds or of attempts.
fn wording_of(entry: &HistoryEntry) -> String {
    id_of(&[&entry.message.replace(|character: char| character.is_ascii_digit(), "")])
}

impl Bookmark {
    pub(super) fn entries_read(&self) -> u64 {
        self.entries_read
    }

    fn unread<'a>(&self, entries: &'a [HistoryEntry]) -> Vec<&'a HistoryEntry> {
        if let Some(last_read) = entries.iter().rposition(|entry| Some(entry_id(entry)) == self.last_entry_id)
        {
            return entries[last_read + 1..].iter().collect();
        }
        // The fencer's state was empty, deleted or restored, or newer entries have pushed the last one out.
        entries
            .iter()
            .filter(|entry| self.last_entry_at.duration_since(entry.at) <= MAX_CLOCK_DIFFERENCE)
            .collect()
    }

    /// Forgets the posts that neither this entry nor a later one can be a repeat of.
    fn forget_posts_before(&mut self, entry: &HistoryEntry) {
        self.posted.retain(|posted| entry.at.duration_since(posted.at).abs() < REPEAT_AFTER);
        if has_one_of(&RESETS_REPEATS, entry) {
            self.posted.retain(|posted| posted.node != entry.node);
        }
    }

    fn is_a_repeat(&self, entry: &HistoryEntry) -> bool {
        let wording = wording_of(entry);
        let similar: Vec<_> = self
            .posted
            .iter()
            .filter(|posted| posted.node == entry.node && posted.reason == entry.reason)
            .collect();
        similar.len() >= MAX_WORDINGS || similar.iter().any(|posted| posted.wording == wording)
    }

    fn remember_post(&mut self, entry: &HistoryEntry) {
        self.posted.push(PostedEntry {
            node: entry.node.clone(),
            reason: entry.reason.clone(),
            wording: wording_of(entry),
            at: entry.at,
        });
    }
}
