//! What a replica publishes of itself and of each node, for the commands and the metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use outlive_model::text::few;
use serde::{Deserialize, Serialize};

use super::coverage::{Coverage, CoverageGap, Evidence, ExpectedRecovery};
use crate::fence::config::device::Power;
use crate::fence::config::{FenceMode, OnLoss};
use crate::fence::decide::wait_reason::WaitReason;
use crate::fence::observe::heartbeats::NodeHeartbeats;
use crate::fence::observe::node::{NodeObservations, PowerReading};
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::site::SiteObservations;
use crate::watchdog::lease::AgentState;

pub const VERSION: u32 = 1;
/// The code that a replica gives the node that it would die with.
pub const NO_OTHER_REPLICA: &str = "no-other-replica";
pub const RELAY_STAYS_ON: &str =
    "no meter shows what it draws, so its relay would still read On if the machine died";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FencerReport {
    pub version: u32,
    /// By the API server's clock.
    pub at: Timestamp,
    /// The one that the replica runs on.
    pub node: Option<String>,
    pub mode: FenceMode,
    pub paused: bool,
    pub suspect_after: u64,
    pub force_after: u64,
    pub on_loss: OnLoss,
    /// Its account may keep Pods and finish evictions. A report of version 0.1.0 does not say so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_change_pods: bool,
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub nodes: BTreeMap<String, NodeReport>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    pub phase: NodeState,
    /// As this replica's configuration has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wiring: Option<String>,
    /// `on`, `off`, or `mixed` for devices that differ; left out where one cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<Timestamp>,
    /// Why it would not be released if it lost power now. The mode and a pause come on top.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_release: Option<ReportedReason>,
    /// Both are left out where `no_release` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_power_loss: Option<ExpectedRecovery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_hang: Option<ExpectedRecovery>,
    /// Why its release would come late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<ReportedReason>,
    /// Why else it would not be switched off if it hung now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_force: Option<ReportedReason>,
    /// What the fencer waits for, unless the node is simply heard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<ReportedReason>,
    /// Where the configuration gives it one, or one still runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watchdog: Option<WatchdogReport>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchdogReport {
    /// As its agent last wrote.
    pub duty: Option<AgentState>,
    pub is_the_only_device: bool,
    /// The mode and a pause come on top.
    pub not_armed: Option<ReportedReason>,
    /// Seconds until its proof, where a release rests on that alone.
    pub releases_after: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeState {
    Heard,
    Silent,
    Released,
    Testing,
    Missing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedReason {
    pub code: String,
    pub text: String,
    /// When what the text announces will happen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Timestamp>,
}

impl FencerReport {
    /// `standings` holds the nodes that have a device, and `problems` what the replica knows of its own.
    pub fn of(
        memory: &SiteObservations,
        standings: &BTreeMap<String, NodeReport>,
        mut problems: Vec<String>,
        missing_rights: &[String],
        may_change_pods: bool,
        now: Duration,
    ) -> FencerReport {
        let config = &memory.config;
        let mut nodes = BTreeMap::new();
        for (node, _) in memory.heartbeats.nodes() {
            nodes.insert(node.name().into(), NodeReport::without_a_device(memory, node.name(), now));
        }
        let mut no_rights = None;
        if !missing_rights.is_empty() {
            let text = format!("the fencer's account may not {}", few(missing_rights));
            no_rights = Some(ReportedReason::new("no-rights", &text));
            problems.push(text);
        }
        for name in config.nodes.keys() {
            let mut standing = match standings.get(name) {
                Some(standing) => standing.clone(),
                None => NodeReport::of(memory, name, &NodeObservations::default(), None, now),
            };
            let would_release =
                standing.no_release.as_ref().is_none_or(|why| why.code == WaitReason::OwnNode.code());
            if let Some(why) = &no_rights
                && (would_release || standing.is_covered())
            {
                standing.rule_out(why.clone());
            } else if would_release && memory.own_node.as_ref() == Some(name) {
                standing.rule_out(ReportedReason::new(
                    NO_OTHER_REPLICA,
                    "no replica of the fencer runs on another node",
                ));
            }
            nodes.insert(name.clone(), standing);
        }
        let at = memory.clock(now);
        FencerReport {
            version: VERSION,
            at,
            node: memory.own_node.clone(),
            mode: config.mode,
            paused: memory.state().pause_at(at).is_some(),
            suspect_after: config.suspect_after.as_secs(),
            force_after: config.force_after.as_secs(),
            on_loss: config.on_loss,
            may_change_pods,
            problems,
            warnings: config.warnings.iter().map(|warning| format!("its configuration, {warning}")).collect(),
            nodes,
        }
    }

    /// A report that version 0.1.0 wrote has no times for each node, so they are taken from its settings.
    pub fn fill_in_the_times(&mut self) {
        let nodes = self.nodes.values_mut().filter(|node| node.no_release.is_none());
        for node in nodes.filter(|node| node.after_power_loss.is_none()) {
            let wait = node.watchdog.as_ref().and_then(|watchdog| watchdog.releases_after);
            let reset = wait.map(|wait| ExpectedRecovery {
                by: Evidence::Watchdog,
                seconds: self.suspect_after.max(wait.into()),
            });
            let switch_off = ExpectedRecovery { by: Evidence::SwitchOff, seconds: self.force_after };
            node.after_power_loss =
                reset.or(Some(ExpectedRecovery { by: Evidence::ReadsOff, seconds: self.suspect_after }));
            node.after_hang = reset.or(node.no_force.is_none().then_some(switch_off));
        }
    }
}

impl NodeState {
    pub fn name(self) -> &'static str {
        match self {
            NodeState::Heard => "heard",
            NodeState::Silent => "silent",
            NodeState::Released => "released",
            NodeState::Testing => "testing",
            NodeState::Missing => "missing",
        }
    }
}

impl ReportedReason {
    pub fn new(code: &str, text: &str) -> ReportedReason {
        ReportedReason { code: code.into(), text: text.into(), due: None }
    }

    /// Where a release would free nothing, no watchdog is armed and no relay is opened. No person need mend that.
    pub fn is_no_fault(&self) -> bool {
        self.code == WaitReason::NothingToFree.code()
    }

    /// Whether the wait needs no person.
    pub fn ends_by_itself(&self) -> bool {
        let passing = [
            WaitReason::SwitchingOff,
            WaitReason::AwaitingHeartbeats,
            WaitReason::ConfirmingOff,
            WaitReason::AnotherMachine(String::new()),
            WaitReason::NothingToFree,
        ];
        self.due.is_some() || passing.iter().any(|hold| hold.code() == self.code)
    }

    fn of(hold: &WaitReason, memory: &SiteObservations) -> ReportedReason {
        ReportedReason {
            due: hold.due().map(|due| memory.clock(due)),
            ..ReportedReason::new(hold.code(), &hold.to_string())
        }
    }

    fn of_an_obstacle(obstacle: &CoverageGap, memory: &SiteObservations) -> ReportedReason {
        match obstacle {
            CoverageGap::Hold(hold) => ReportedReason::of(hold, memory),
            CoverageGap::RelayStaysOn(hold) => ReportedReason::new(
                hold.code(),
                &format!("{RELAY_STAYS_ON}, and it would not be switched off: {hold}"),
            ),
        }
    }
}

impl WatchdogReport {
    pub fn may_reset(&self) -> bool {
        self.duty.is_some_and(AgentState::may_reset)
    }

    pub fn fault(&self) -> Option<&ReportedReason> {
        self.not_armed.as_ref().filter(|why| !why.is_no_fault())
    }
}

impl NodeReport {
    /// Whether what it holds would come back with no person, if it lost power now.
    pub fn is_covered(&self) -> bool {
        self.no_release.as_ref().is_none_or(ReportedReason::is_no_fault)
    }

    pub fn is_well(&self) -> bool {
        self.is_covered()
            && self.phase == NodeState::Heard
            && self.watchdog.as_ref().and_then(WatchdogReport::fault).is_none()
    }

    /// Records why it would not be released at all.
    pub fn rule_out(&mut self, why: ReportedReason) {
        self.no_release = Some(why);
        self.after_power_loss = None;
        self.after_hang = None;
    }

    /// What a forecast of its death counts on. A node that is silent already, and still reads On, has hung.
    pub fn recovery(&self) -> Option<ExpectedRecovery> {
        let has_hung = self.phase == NodeState::Silent && self.power.as_deref() == Some("on");
        let mut recovery = if has_hung { self.after_hang } else { self.after_power_loss }?;
        let Some(waiting) = self.waiting.as_ref().filter(|_| self.phase == NodeState::Silent) else {
            return Some(recovery);
        };
        if let (Some(due), Some(since)) = (waiting.due, self.silent_since) {
            recovery.seconds =
                recovery.seconds.max(due.duration_since(since).as_secs().max(0).unsigned_abs());
        }
        waiting.ends_by_itself().then_some(recovery)
    }

    /// `waiting` is the last hold that the node's decision gave.
    pub fn of(
        memory: &SiteObservations,
        name: &str,
        dossier: &NodeObservations,
        waiting: Option<&WaitReason>,
        now: Duration,
    ) -> NodeReport {
        let why = |hold: WaitReason| ReportedReason::of(&hold, memory);
        let mut standing = NodeReport::without_a_device(memory, name, now);
        standing.waiting = waiting.filter(|hold| **hold != WaitReason::Heard).cloned().map(why);
        let view = match NodeView::new(memory, name, dossier, now) {
            Ok(view) => view,
            Err(hold) => return NodeReport { no_release: Some(why(hold)), waiting: None, ..standing },
        };
        let is_read = |look: &&PowerReading| !look.devices.is_empty() && view.check_readings(look).is_ok();
        standing.power = dossier.last_power_reading().filter(is_read).map(|look| {
            match (look.all_read(Power::On), look.all_read(Power::Off)) {
                (true, _) => "on".into(),
                (_, true) => "off".into(),
                _ => "mixed".into(),
            }
        });
        standing.wiring = Some(view.machine.wiring.clone());
        let coverage = Coverage::of(&view);
        if view.machine.watchdog {
            let reset = coverage.after_power_loss.as_ref().ok().filter(|each| each.by == Evidence::Watchdog);
            standing.watchdog = Some(WatchdogReport {
                duty: duty(memory, name),
                is_the_only_device: view.machine.power.is_empty(),
                releases_after: reset.and_then(|reset| reset.seconds.try_into().ok()),
                not_armed: coverage.not_armed.map(why),
            });
        }
        match coverage.after_power_loss {
            Ok(recovery) => standing.after_power_loss = Some(recovery),
            Err(obstacle) => {
                return NodeReport {
                    no_release: Some(ReportedReason::of_an_obstacle(&obstacle, memory)),
                    ..standing
                };
            }
        }
        standing.no_release = None;
        standing.after_hang = coverage.after_hang;
        if standing.phase == NodeState::Released {
            return standing;
        }
        standing.no_force = coverage.no_force.map(why);
        let loss = dossier.impact.as_ref().and_then(|outlook| outlook.loss.as_ref());
        match view.check_the_loss(loss) {
            Ok(()) => {}
            Err(hold) if loss.is_some_and(|(_, loss)| loss.comes_with_eviction) => {
                standing.delay = Some(why(hold))
            }
            Err(hold) => standing.rule_out(why(hold)),
        }
        standing
    }

    fn without_a_device(memory: &SiteObservations, name: &str, now: Duration) -> NodeReport {
        let mut phase = NodeState::Missing;
        let mut silent_since = None;
        if let Some((node, pulse)) = memory.heartbeats.node(name) {
            silent_since = start_of_the_silence(memory, pulse, now);
            phase = if memory.state().record(name).is_under_test() {
                NodeState::Testing
            } else if node.is_released() {
                NodeState::Released
            } else if silent_since.is_some() || node.is_marked_unreachable() {
                NodeState::Silent
            } else {
                NodeState::Heard
            };
        }
        let no_release = Some(ReportedReason::of(&WaitReason::NoDevice, memory));
        let still_runs = duty(memory, name).filter(|duty| duty.may_reset());
        NodeReport {
            phase,
            wiring: None,
            power: None,
            silent_since,
            no_release,
            after_power_loss: None,
            after_hang: None,
            delay: None,
            no_force: None,
            waiting: None,
            watchdog: still_runs.map(|duty| WatchdogReport {
                duty: Some(duty),
                is_the_only_device: true,
                not_armed: None,
                releases_after: None,
            }),
        }
    }
}

/// That of an earlier or a revoked boot has ended with it.
fn duty(memory: &SiteObservations, name: &str) -> Option<AgentState> {
    let (node, _) = memory.heartbeats.node(name)?;
    let sighting =
        memory.heartbeats.watchdogs.get(name).filter(|seen| !seen.lease.has_revoked(node.boot_id()))?;
    Some(sighting.status_of_boot(node.boot_id())?.duty)
}

/// `None` unless the node is silent. A replica that has never heard the node would count from its own start, so it
/// takes the time in the node's Lease.
fn start_of_the_silence(
    memory: &SiteObservations,
    pulse: &NodeHeartbeats,
    now: Duration,
) -> Option<Timestamp> {
    let suspect_after = memory.config.suspect_after;
    let seen = (now >= pulse.quiet_since + suspect_after).then(|| memory.clock(pulse.quiet_since));
    if pulse.last_watched.is_some() {
        return seen;
    }
    let Some(renewed) = pulse.renew_time.and_then(|time| Timestamp::from_second(time.as_second()).ok())
    else {
        return seen;
    };
    let is_old = renewed.checked_add(suspect_after).is_ok_and(|end| end <= memory.clock(now));
    seen.into_iter().chain(is_old.then_some(renewed)).min()
}
