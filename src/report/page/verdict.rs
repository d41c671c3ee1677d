//! Shows the verdict of `outlive doctor`, and its fixes.

use super::text::{Sentence, plain};
use crate::doctor::Verdict;

pub struct VerdictBox {
    pub is_ready: bool,
    pub headline: String,
    /// The headline has room for one problem, and these are the others.
    pub problems: Vec<String>,
    pub fixes: Vec<Sentence>,
    pub notes: Vec<Sentence>,
    pub accepted: String,
}

impl VerdictBox {
    pub fn of(verdict: &Verdict) -> VerdictBox {
        VerdictBox {
            is_ready: verdict.ready,
            headline: plain(verdict.headline()),
            problems: verdict.unknown.iter().chain(&verdict.faults).skip(1).map(plain).collect(),
            fixes: verdict.fixes.iter().map(|fix| Sentence::new(&fix.text, fix.command.as_deref())).collect(),
            notes: verdict.notes.iter().map(Sentence::split).collect(),
            accepted: plain(verdict.accepted.join(", ")),
        }
    }
}
