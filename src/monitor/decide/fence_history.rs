//! Picks the entries of the fencer's history that are news to a person.

use jiff::{SignedDuration, Timestamp};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;
use serde::{Deserialize, Serialize};

use super::history::OutageHistory;
use super::message::id_of;

/// With these the fencer changed nothing, or the monitor's own messages say the same. Any other reason is
/// posted, also one that only a later fencer knows.
const QUIET: [EventReason; 6] = [
    EventReason::NotFenced,
    EventReason::HeardAgain,
    EventReason::WouldRelease,
    EventReason::WouldSwitchOff,
    EventReason::WouldReset,
    EventReason::WorkloadsBack,
];
/// What follows one of these belongs to another outage or another test, so it is no repeat.
const NEW_START: [EventReason; 3] =
    [EventReason::HeardAgain, EventReason::Returned, EventReason::TestStarted];
const REPEAT_AFTER: SignedDuration = SignedDuration::from_hours(1);
/// So many different texts of one reason are posted for a node before all count as repeats.
const WORDINGS: usize = 3;
/// A first start still tells this much of the past of a node that is down.
const RECENT: SignedDuration = SignedDuration::from_mins(10);
/// The fencer's replicas each estimate the cluster's clock.
const CLOCKS_DIFFER_BY: SignedDuration = SignedDuration::from_secs(60);

/// How far the fencer's history has been read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bookmark {
    /// How many entries have been read since the first reading.
    progress: u64,
    /// The id and the time of the last of them.
    last: Option<String>,
    at: Timestamp,
    /// What was posted in the hour before that.
    posted: Vec<PostedEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct PostedEntry {
    node: String,
    reason: String,
    wording: String,
    at: Timestamp,
}

pub fn entry_id(entry: &HistoryEntry) -> String {
    id_of(&[&entry.at.to_string(), &entry.node, &entry.reason, &entry.message])
}

fn is_among(reasons: &[EventReason], entry: &HistoryEntry) -> bool {
    reasons.iter().any(|reason| reason.name() == entry.reason)
}

/// Moves the bookmark to the end of `entries`, and returns those to post. `started` is when this monitor started.
pub fn news<'a>(
    bookmark: &mut Option<Bookmark>,
    entries: &'a [HistoryEntry],
    started: Timestamp,
    outages: &OutageHistory,
) -> Vec<&'a HistoryEntry> {
    let mut unread: Vec<_>;
    let bookmark = match bookmark {
        Some(bookmark) => {
            unread = bookmark.unread(entries);
            bookmark.progress += unread.len() as u64;
            bookmark
        }
        None => {
            let since = |node| if outages.is_down(node) { started - RECENT } else { started };
            unread = entries.iter().filter(|entry| entry.at >= since(&entry.node)).collect();
            bookmark.insert(Bookmark { progress: 0, last: None, at: started, posted: Vec::new() })
        }
    };
    if let Some(last) = entries.last() {
        (bookmark.last, bookmark.at) = (Some(entry_id(last)), last.at);
    }
    unread.retain(|entry| bookmark.admit(entry));
    unread
}

impl Bookmark {
    pub(super) fn progress(&self) -> u64 {
        self.progress
    }

    fn unread<'a>(&self, entries: &'a [HistoryEntry]) -> Vec<&'a HistoryEntry> {
        match entries.iter().rposition(|entry| Some(entry_id(entry)) == self.last) {
            Some(place) => entries[place + 1..].iter().collect(),
            // The state was empty, deleted or restored, or its history has moved on by its whole length.
            None => {
                entries.iter().filter(|entry| self.at.duration_since(entry.at) <= CLOCKS_DIFFER_BY).collect()
            }
        }
    }

    /// Whether to post the entry. One that is posted is noted, so that its repeats are not.
    fn admit(&mut self, entry: &HistoryEntry) -> bool {
        self.posted.retain(|posted| entry.at.duration_since(posted.at).abs() < REPEAT_AFTER);
        if is_among(&NEW_START, entry) {
            self.posted.retain(|posted| posted.node != entry.node);
        }
        if is_among(&QUIET, entry) {
            return false;
        }
        // A repeat differs in its count of seconds or of tries.
        let wording = id_of(&[&entry.message.replace(|each: char| each.is_ascii_digit(), "")]);
        let alike: Vec<_> = self
            .posted
            .iter()
            .filter(|posted| posted.node == entry.node && posted.reason == entry.reason)
            .collect();
        if alike.len() >= WORDINGS || alike.iter().any(|posted| posted.wording == wording) {
            return false;
        }
        self.posted.push(PostedEntry {
            node: entry.node.clone(),
            reason: entry.reason.clone(),
            wording,
            at: entry.at,
        });
        true
    }
}
