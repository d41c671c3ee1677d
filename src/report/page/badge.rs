//! Shows an outcome in a few words.

use outlive_predict::Outcome;

/// A badge shows an outcome with a sign and a word, so that it does not depend on colour alone.
#[derive(Clone)]
pub struct Badge {
    pub class: &'static str,
    pub sign: &'static str,
    pub text: String,
}

impl Badge {
    /// Shows the outcome of a row. An accepted row has no colour, because nobody has to act on it.
    pub fn of_row(accepted: bool, outcome: Outcome, seconds: Option<i64>, serving: bool) -> Badge {
        let badge = Badge::new(outcome, seconds, serving);
        if accepted {
            Badge { class: "plain", sign: "–", text: format!("{}, accepted", badge.text) }
        } else {
            badge
        }
    }

    pub fn new(outcome: Outcome, seconds: Option<i64>, serving: bool) -> Badge {
        let (class, sign) = match outcome {
            Outcome::Lost | Outcome::Stranded => ("bad", "✕"),
            Outcome::Stuck => ("warn", "‼"),
            Outcome::Unknown => ("warn", "?"),
            Outcome::Recovers if serving => ("good", "✓"),
            Outcome::Recovers => ("slow", "↻"),
            Outcome::PerNode => ("plain", "–"),
        };
        let state = seconds.map_or(outcome.name().into(), |seconds| format!("{seconds} s"));
        Badge {
            class,
            sign,
            text: if serving && outcome != Outcome::PerNode {
                format!("{state}, others serve")
            } else {
                state
            },
        }
    }
}
