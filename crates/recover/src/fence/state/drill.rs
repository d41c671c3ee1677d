//! The stored progress and result of the fencer's part in `outlive drill`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Generation;

/// All times are by the API server's clock.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FenceDrill {
    /// The request expires at `until`, so that no machine is switched off long after its operator has left.
    Asked { until: Timestamp, by: String, wiring: String },
    /// The power is cut, or is about to be. The node's `power_cycle` has the details.
    Running(RunningDrill),
    /// The devices read On again. The node may still be booting, and may still be released.
    Ended {
        cut_at: Timestamp,
        /// Why the drill shows nothing about a failover, if it does not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        problem: Option<String>,
    },
    /// The fencer did not begin the drill, and switched nothing.
    Refused { cause: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunningDrill {
    /// The write that began the drill.
    #[serde(rename = "mark")]
    pub generation: Generation,
    pub by: String,
    pub wiring: String,
    /// When the last command to switch off was sent.
    pub cut_at: Timestamp,
    /// The power is on again by this time, whether or not the node was released.
    pub power_on_by: Timestamp,
    /// Every device has read Off.
    pub went_off: bool,
    /// Why the power must return at once, if it must.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
}
