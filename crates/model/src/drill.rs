//! Reads and writes the two annotations that `outlive drill` puts on a Node.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::object::node::Node;
use crate::versioned::{self, StoredJsonError};

/// This annotation holds a [`DrillInProgress`]. The command sets it before the power is cut, and removes it at its end.
pub const DRILL: &str = "outlive.dev/drill";
/// This annotation holds a [`DrillResult`].
pub const LAST_DRILL: &str = "outlive.dev/last-drill";
/// A drill keeps the monitor from waking anybody, so an annotation that asks for more time than this counts for nothing.
pub const LONGEST_DRILL: SignedDuration = SignedDuration::from_hours(1);
/// The clock of the machine that runs the command may be this far ahead of the reader's.
const MAX_CLOCK_DIFFERENCE: SignedDuration = SignedDuration::from_secs(60);
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrillInProgress {
    pub started: Timestamp,
    /// From this time on, whatever is still down is an ordinary outage.
    pub until: Timestamp,
    /// The user who runs the drill.
    pub by: String,
    /// A person pulls the plug, and not the fencer.
    pub by_hand: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrillResult {
    /// The time when the drill ended.
    pub at: Timestamp,
    pub passed: bool,
    /// The last host or workload was back after this time. It is `None` if something did not come back.
    pub seconds: Option<i64>,
    pub by_hand: bool,
}

impl DrillInProgress {
    pub fn parse(annotation: &str) -> Result<DrillInProgress, StoredJsonError> {
        versioned::read(annotation, VERSION)
    }

    pub fn to_annotation(&self) -> String {
        with_version(self)
    }

    pub fn is_running(&self, now: Timestamp) -> bool {
        self.until.duration_since(self.started) <= LONGEST_DRILL
            && self.started.duration_since(now) <= MAX_CLOCK_DIFFERENCE
            && now < self.until
    }
}

impl DrillResult {
    pub fn parse(annotation: &str) -> Result<DrillResult, StoredJsonError> {
        versioned::read(annotation, VERSION)
    }

    pub fn to_annotation(&self) -> String {
        with_version(self)
    }
}

impl Node {
    /// Returns the drill that runs on the node now. An annotation that cannot be read counts for nothing.
    pub fn drill(&self, now: Timestamp) -> Option<DrillInProgress> {
        let drill = DrillInProgress::parse(self.metadata.annotations.get(DRILL)?).ok()?;
        drill.is_running(now).then_some(drill)
    }

    /// Returns `None` if the node has never had a drill.
    pub fn last_drill(&self) -> Option<Result<DrillResult, StoredJsonError>> {
        self.metadata.annotations.get(LAST_DRILL).map(DrillResult::parse)
    }
}

/// Returns the names of the nodes on which a drill runs now.
pub fn drilled_nodes(nodes: &[Node], now: Timestamp) -> BTreeSet<String> {
    nodes.iter().filter(|node| node.drill(now).is_some()).map(|node| node.name().to_owned()).collect()
}

fn with_version(fields: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct VersionedJson<T> {
        version: u32,
        #[serde(flatten)]
        fields: T,
    }
    serde_json::to_string(&VersionedJson { version: VERSION, fields }).expect("all keys are strings")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const RUNNING: &str = r#"{"version":1,"started":"2030-01-01T10:00:00Z","until":"2030-01-01T10:15:00Z","by":"ann","byHand":false}"#;

    fn node_with(key: &str, annotation: &str) -> Node {
        serde_json::from_value(json!({"metadata": {"annotations": {key: annotation}}})).unwrap()
    }

    fn runs_at(annotation: &str, time: &str) -> bool {
        let now = format!("2030-01-01T{time}Z").parse().unwrap();
        node_with("outlive.dev/drill", annotation).drill(now).is_some()
    }

    #[test]
    fn the_annotations_keep_their_format() {
        assert_eq!(DrillInProgress::parse(RUNNING).unwrap().to_annotation(), RUNNING);
        let last = r#"{"version":1,"at":"2030-01-01T10:05:00Z","passed":true,"seconds":41,"byHand":true}"#;
        let result = node_with("outlive.dev/last-drill", last).last_drill().unwrap().unwrap();
        assert_eq!((result.passed, result.seconds, result.by_hand), (true, Some(41), true));
        assert_eq!(result.to_annotation(), last);
    }

    #[test]
    fn a_drill_counts_only_between_its_start_and_its_end() {
        let times = ["09:58:00", "09:59:30", "10:14:59", "10:15:00"];
        assert_eq!(times.map(|time| runs_at(RUNNING, time)), [false, true, true, false]);
    }

    #[test]
    fn a_damaged_a_later_or_an_endless_annotation_counts_for_nothing() {
        for annotation in [
            String::new(),
            "true".into(),
            RUNNING.replace(r#""version":1"#, r#""version":2"#),
            RUNNING.replace("2030-01-01T10:15:00Z", "soon"),
            RUNNING.replace("2030-01-01T10:15:00Z", "2030-01-01T11:00:01Z"),
            RUNNING.replace("2030-01-01T10:15:00Z", "9999-01-01T00:00:00Z"),
            RUNNING.replace("2030-01-01", "2040-01-01"),
        ] {
            assert!(!runs_at(&annotation, "10:05:00"), "{annotation}");
        }
    }
}
