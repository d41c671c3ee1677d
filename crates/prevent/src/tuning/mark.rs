//! Reads and writes the annotation that records which toleration seconds outlive set on a Pod.

use outlive_model::failover::NodeLossTaint;
use outlive_model::object::meta::Meta;
use outlive_model::versioned;
use serde::{Deserialize, Serialize};

pub const TUNED: &str = "outlive.dev/tuned";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TunedMark {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_ready: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreachable: Option<i64>,
}

/// A later version of outlive wrote the annotation, or someone has edited it.
#[derive(Debug)]
pub struct UnreadableMark;

impl TunedMark {
    pub fn new(seconds: impl Fn(NodeLossTaint) -> Option<i64>) -> TunedMark {
        TunedMark {
            version: VERSION,
            not_ready: seconds(NodeLossTaint::NotReady),
            unreachable: seconds(NodeLossTaint::Unreachable),
        }
    }

    pub fn of(pod: &Meta) -> Result<Option<TunedMark>, UnreadableMark> {
        let Some(text) = pod.annotations.get(TUNED) else { return Ok(None) };
        versioned::read(text, VERSION).map(Some).map_err(|_| UnreadableMark)
    }

    pub fn seconds(self, taint: NodeLossTaint) -> Option<i64> {
        match taint {
            NodeLossTaint::NotReady => self.not_ready,
            NodeLossTaint::Unreachable => self.unreachable,
        }
    }

    /// Returns the annotation's value, or `None` if outlive set no seconds.
    pub fn text(self) -> Option<String> {
        if self.not_ready.is_none() && self.unreachable.is_none() {
            return None;
        }
        serde_json::to_string(&self).ok()
    }
}
