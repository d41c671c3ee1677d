//! The report that each replica stores about itself and about each node, and what a reader can ask of it.
//!
//! This is a stored format. A newer or an older outlive may read a report, so no JSON key may change.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::coverage::{Evidence, ExpectedRecovery};
use crate::fence::config::{FenceMode, OnLoss};
use crate::fence::decide::wait_reason::{WaitCode, WaitReason, WaitSeverity};
use crate::watchdog::lease::AgentState;

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FencerReport {
    pub version: u32,
    /// When the report was made, by the API server's clock.
    pub at: Timestamp,
    /// The node that the replica runs on.
    pub node: Option<String>,
    pub mode: FenceMode,
    pub paused: bool,
    pub suspect_after: u64,
    pub force_after: u64,
    pub on_loss: OnLoss,
    /// The replica's ServiceAccount may edit and delete Pods. An older report lacks this key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_change_pods: bool,
    /// The configuration has `powerOn: false`. An older report lacks this key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaves_power_off: bool,
    /// The names of the [`FencerFeature`]s that the replica has. They are text, because a later version may have more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub nodes: BTreeMap<String, NodeReport>,
}

/// A part of the state that an older replica would ignore, and drop at its next write.
#[derive(Debug, Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FencerFeature {
    Drills,
    NodePauses,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    pub phase: NodeState,
    /// The node's wiring in this replica's configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wiring: Option<String>,
    /// This is `None` if a device cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power: Option<PowerSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<Timestamp>,
    /// Why the node would not be released if it lost power now. This ignores the mode, and a pause of the whole fencer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_release: Option<ReportedReason>,
    /// This and `after_hang` are `None` if `no_release` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_power_loss: Option<ExpectedRecovery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_hang: Option<ExpectedRecovery>,
    /// Why the release would come late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<ReportedReason>,
    /// Why the machine would not be switched off if it hung now, apart from `no_release`.
    #[serde(rename = "noForce", skip_serializing_if = "Option::is_none")]
    pub no_power_off: Option<ReportedReason>,
    /// What the fencer is waiting for, unless the node is simply healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<ReportedReason>,
    /// This is set if the configuration gives the node a watchdog, or if one still runs there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watchdog: Option<WatchdogReport>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchdogReport {
    /// The state that the agent last wrote on its Lease.
    #[serde(rename = "duty")]
    pub agent_state: Option<AgentState>,
    pub is_the_only_device: bool,
    /// This ignores the mode and a pause.
    pub not_armed: Option<ReportedReason>,
    /// The seconds until the watchdog gives its proof, if a release would rest on that proof.
    pub releases_after: Option<u32>,
}

/// Each comment is the state's entry in `docs/fence-codes.md`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum NodeState {
    /// The node sends heartbeats.
    Heard,
    /// The node has stopped sending heartbeats, and is not released.
    Silent,
    /// The node has the out-of-service taint, from the fencer or from someone else.
    Released,
    /// `outlive fence test` is running for the node.
    Testing,
    /// The configuration names the node, but the cluster has no such node.
    Missing,
}

/// Each comment is the value's entry in `docs/fence-codes.md`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum PowerSummary {
    /// Every device of the node reads On.
    On,
    /// Every device of the node reads Off.
    Off,
    /// Some devices read On, and others read Off.
    Mixed,
}

/// A [`WaitReason`] as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedReason {
    pub code: ReportedCode,
    pub text: String,
    /// When the wait ends, if it ends at a known time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ReportedCode {
    Known(WaitCode),
    /// Another version of the fencer wrote the report.
    Unknown(String),
}

impl FencerFeature {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FencerReport {
    pub fn has_feature(&self, feature: FencerFeature) -> bool {
        self.features.iter().any(|name| name == feature.name())
    }

    /// An older report has no times for its nodes, so this works them out from the report's settings.
    pub(super) fn fill_in_missing_times(&mut self) {
        for node in self.nodes.values_mut() {
            if node.no_release.is_some() || node.after_power_loss.is_some() {
                continue;
            }
            if let Some(wait) = node.watchdog.as_ref().and_then(|watchdog| watchdog.releases_after) {
                let reset =
                    ExpectedRecovery { by: Evidence::Watchdog, seconds: self.suspect_after.max(wait.into()) };
                node.after_power_loss = Some(reset);
                node.after_hang = Some(reset);
            } else {
                let switch_off = ExpectedRecovery { by: Evidence::SwitchOff, seconds: self.force_after };
                node.after_power_loss =
                    Some(ExpectedRecovery { by: Evidence::ReadsOff, seconds: self.suspect_after });
                node.after_hang = if node.no_power_off.is_none() { Some(switch_off) } else { None };
            }
        }
    }
}

impl NodeReport {
    /// Whether the node's workloads would come back without a person if it lost power now.
    pub fn is_covered(&self) -> bool {
        self.no_release.as_ref().is_none_or(ReportedReason::is_no_fault)
    }

    pub fn is_well(&self) -> bool {
        self.is_covered()
            && self.phase == NodeState::Heard
            && self.watchdog.as_ref().and_then(WatchdogReport::fault).is_none()
    }

    pub fn has_a_device(&self) -> bool {
        !self.is_ruled_out_by(WaitCode::NoDevice)
    }

    /// Whether this is the reason why the node would not be released.
    pub fn is_ruled_out_by(&self, code: WaitCode) -> bool {
        self.no_release.as_ref().is_some_and(|reason| reason.has_code(code))
    }

    /// Records why the node would not be released at all.
    pub(super) fn rule_out(&mut self, reason: ReportedReason) {
        self.no_release = Some(reason);
        self.after_power_loss = None;
        self.after_hang = None;
    }

    /// The release that a forecast of the node's death can count on.
    pub fn expected_recovery(&self) -> Option<ExpectedRecovery> {
        if self.phase != NodeState::Silent {
            return self.after_power_loss;
        }
        let has_hung = self.power == Some(PowerSummary::On);
        let mut release = if has_hung { self.after_hang? } else { self.after_power_loss? };
        if let Some(waiting) = &self.waiting {
            if !waiting.ends_by_itself() {
                return None;
            }
            if let (Some(due), Some(since)) = (waiting.due, self.silent_since) {
                release.seconds =
                    release.seconds.max(due.duration_since(since).as_secs().max(0).unsigned_abs());
            }
        }
        Some(release)
    }
}

impl WatchdogReport {
    pub fn may_reset(&self) -> bool {
        self.agent_state.is_some_and(AgentState::may_reset)
    }

    pub fn fault(&self) -> Option<&ReportedReason> {
        self.not_armed.as_ref().filter(|reason| !reason.is_no_fault())
    }
}

impl NodeState {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl PowerSummary {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl ReportedReason {
    pub(super) fn without_due_time(reason: &WaitReason) -> ReportedReason {
        ReportedReason { code: ReportedCode::Known(reason.code()), text: reason.to_string(), due: None }
    }

    pub fn is_no_fault(&self) -> bool {
        self.severity() == WaitSeverity::NoFault
    }

    pub fn has_code(&self, code: WaitCode) -> bool {
        self.code == ReportedCode::Known(code)
    }

    /// Whether the wait needs no person.
    pub fn ends_by_itself(&self) -> bool {
        self.due.is_some() || self.severity() != WaitSeverity::MayNeedAPerson
    }

    fn severity(&self) -> WaitSeverity {
        match self.code {
            ReportedCode::Known(code) => code.properties().severity,
            ReportedCode::Unknown(_) => WaitSeverity::MayNeedAPerson,
        }
    }
}

impl ReportedCode {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Known(code) => code.name(),
            Self::Unknown(text) => text,
        }
    }
}

impl From<String> for ReportedCode {
    fn from(text: String) -> ReportedCode {
        match text.parse() {
            Ok(code) => Self::Known(code),
            Err(_) => Self::Unknown(text),
        }
    }
}

impl From<ReportedCode> for String {
    fn from(code: ReportedCode) -> String {
        code.as_str().into()
    }
}
