//! The annotation that says which seconds of a Pod are outlive's.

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

/// It is of a later version, or someone has edited it.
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

    /// The annotation's value; `None` where no seconds are outlive's.
    pub fn text(self) -> Option<String> {
        self.not_ready.or(self.unreachable)?;
        serde_json::to_string(&self).ok()
    }
}
