//! Defines the stored list of the lasting problems that the monitor has posted, and not yet posted the end of.
//!
//! `lasting_problems` decides what goes into it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PostedProblems {
    version: u32,
    /// This number grows with each post. A message's id comes from it, so replicas that make the same post store
    /// only one message.
    pub(super) revision: u64,
    pub(super) verdict: PostedVerdict,
    /// These nodes have a power device that is out of reach.
    pub(super) devices_out_of_reach: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum PostedVerdict {
    /// The site is still being set up, so its verdict is no news.
    NeverReady,
    Ready,
    NotReady,
}

impl Default for PostedProblems {
    fn default() -> PostedProblems {
        PostedProblems {
            version: VERSION,
            revision: 0,
            verdict: PostedVerdict::NeverReady,
            devices_out_of_reach: BTreeSet::new(),
        }
    }
}

impl PostedProblems {
    /// Keeps the later revision. If both have the same, the stored one wins, as its message does in the outbox.
    pub fn merge(&mut self, stored: &PostedProblems) {
        let was_ready = [self.verdict, stored.verdict] != [PostedVerdict::NeverReady; 2];
        if stored.revision >= self.revision {
            *self = stored.clone();
        }
        // The first green verdict is not posted, so it has no revision.
        if was_ready && self.verdict == PostedVerdict::NeverReady {
            self.verdict = PostedVerdict::Ready;
        }
    }
}
