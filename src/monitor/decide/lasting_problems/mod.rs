//! Decides when to post that the site is no longer ready or that a power device is out of reach, and when that is over.
//!
//! A change is posted only once it has lasted, in both directions. So a rollout or a short Job causes no message.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use super::message::id_of;
use super::outbox::Outbox;
use super::posted_problems::{PostedProblems, PostedVerdict};
use super::site_reading::{DeviceReading, SiteReading};

/// A reboot or a drill explains for this long why the site is not ready. A forgotten cordon must not hide that for ever.
const MAINTENANCE_TAKES: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone, PartialEq)]
pub enum ProblemEvent {
    SiteNotReady,
    SiteReady,
    /// Devices that fail together share a message. This and the next variant hold the names of their nodes.
    DevicesOutOfReach(Vec<String>),
    DevicesAnswer(Vec<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProblemPost {
    pub id: String,
    pub event: ProblemEvent,
}

/// Holds since when this replica has seen each thing differ from what was posted.
///
/// The timers are not stored, because nobody knows what happened while no replica ran.
#[derive(Debug, Default)]
pub struct ProblemTimers {
    verdict: Option<PendingChange>,
    devices: BTreeMap<String, PendingChange>,
    /// This has the time since when each node has been cordoned, or in a drill.
    maintenance: BTreeMap<String, Duration>,
}

#[derive(Debug, Clone, Copy)]
struct PendingChange {
    is_well: bool,
    since: Duration,
}

impl PendingChange {
    /// Returns `None`, and so ends the wait, if the reading is unknown or is what was posted.
    fn follow(
        earlier: Option<Self>,
        is_well: Option<bool>,
        posted_as_well: bool,
        now: Duration,
    ) -> Option<Self> {
        let is_well = is_well?;
        if is_well == posted_as_well {
            return None;
        }
        let same_change = earlier.filter(|earlier| earlier.is_well == is_well);
        Some(same_change.unwrap_or(PendingChange { is_well, since: now }))
    }
}

impl ProblemTimers {
    /// Brings `posted` up to date, and returns what to post. `now` is the time since this replica started, and a change
    /// must have lasted for `wait`.
    ///
    /// One call returns one post at most. If two replicas make different posts at once, both have the same id, so the
    /// merge drops one together with its revision. Its timer still runs, so the next call makes that post again.
    pub fn update(
        &mut self,
        posted: &mut PostedProblems,
        outbox: Option<&Outbox>,
        reading: &SiteReading,
        now: Duration,
        wait: Duration,
    ) -> Option<ProblemPost> {
        if posted.verdict == PostedVerdict::NeverReady && reading.is_ready == Some(true) {
            posted.verdict = PostedVerdict::Ready;
        }
        self.follow(posted, reading, now);
        let event = self.due_event(now, wait)?;
        match &event {
            ProblemEvent::SiteNotReady => posted.verdict = PostedVerdict::NotReady,
            ProblemEvent::SiteReady => posted.verdict = PostedVerdict::Ready,
            ProblemEvent::DevicesOutOfReach(nodes) => posted.devices_out_of_reach.extend(nodes.clone()),
            ProblemEvent::DevicesAnswer(nodes) => {
                posted.devices_out_of_reach.retain(|node| !nodes.contains(node))
            }
        }
        Some(ProblemPost { id: next_id(posted, outbox), event })
    }

    fn follow(&mut self, posted: &PostedProblems, reading: &SiteReading, now: Duration) {
        let since = |node: &String| self.maintenance.get(node).copied().unwrap_or(now);
        self.maintenance = reading.in_maintenance.iter().map(|node| (node.clone(), since(node))).collect();
        let is_planned =
            self.maintenance.values().any(|&since| now.saturating_sub(since) < MAINTENANCE_TAKES);
        self.verdict = match posted.verdict {
            PostedVerdict::NeverReady => None,
            PostedVerdict::Ready if is_planned => None,
            PostedVerdict::Ready => PendingChange::follow(self.verdict, reading.is_ready, true, now),
            PostedVerdict::NotReady => PendingChange::follow(self.verdict, reading.is_ready, false, now),
        };
        let earlier = std::mem::take(&mut self.devices);
        for (node, device) in &reading.devices {
            let answers = match device {
                DeviceReading::Answers => Some(true),
                DeviceReading::OutOfReach { .. } => Some(false),
                DeviceReading::Explained => None,
            };
            let posted_as_well = !posted.devices_out_of_reach.contains(node);
            if let Some(change) =
                PendingChange::follow(earlier.get(node).copied(), answers, posted_as_well, now)
            {
                self.devices.insert(node.clone(), change);
            }
        }
    }

    /// The devices come first, because they may be why the verdict has changed.
    fn due_event(&self, now: Duration, wait: Duration) -> Option<ProblemEvent> {
        let is_due = |change: &PendingChange| now.saturating_sub(change.since) >= wait;
        let due_nodes = |is_well: bool| -> Vec<String> {
            let due = self.devices.iter().filter(|(_, change)| change.is_well == is_well && is_due(change));
            due.map(|(node, _)| node.clone()).collect()
        };
        let (lost, back) = (due_nodes(false), due_nodes(true));
        if !lost.is_empty() {
            return Some(ProblemEvent::DevicesOutOfReach(lost));
        }
        if !back.is_empty() {
            return Some(ProblemEvent::DevicesAnswer(back));
        }
        let change = self.verdict.filter(is_due)?;
        Some(if change.is_well { ProblemEvent::SiteReady } else { ProblemEvent::SiteNotReady })
    }
}

/// Moves on to the next revision, and returns its id. If the stored revision was lost, the outbox still knows the ids of
/// earlier messages, and would drop a new message that has one of them.
fn next_id(posted: &mut PostedProblems, outbox: Option<&Outbox>) -> String {
    loop {
        posted.revision = posted.revision.wrapping_add(1);
        let id = id_of(&["lasting problem", &posted.revision.to_string()]);
        if !outbox.is_some_and(|outbox| outbox.knows(&id)) {
            return id;
        }
    }
}
