//! Shows the verdict of `outlive doctor`, and its fixes.

use super::text::{Sentence, plain};
use crate::doctor::Verdict;
use crate::report::doctor::{NEXT_DRILL, drills};

pub struct VerdictBox {
    pub is_ready: bool,
    pub headline: String,
    /// The headline has room for one problem, and these are the others.
    pub problems: Vec<String>,
    pub fixes: Vec<Sentence>,
    pub notes: Vec<Sentence>,
    pub room: String,
    pub accepted: String,
    pub drills: String,
    pub next_drill: Option<Sentence>,
}

impl VerdictBox {
    pub fn of(verdict: &Verdict) -> VerdictBox {
        VerdictBox {
            is_ready: verdict.ready,
            headline: plain(verdict.headline()),
            problems: verdict.unknown.iter().chain(&verdict.faults).skip(1).map(plain).collect(),
            fixes: verdict.fixes.iter().map(|fix| Sentence::new(&fix.text, fix.command.as_deref())).collect(),
            notes: verdict.notes.iter().map(Sentence::split).collect(),
            drills: plain(drills(verdict).join(" ")),
            next_drill: verdict.next_drill.as_deref().map(|command| Sentence::new(NEXT_DRILL, Some(command))),
            room: plain(verdict.room_text().unwrap_or_default()),
            accepted: plain(verdict.accepted.join(", ")),
        }
    }
}
