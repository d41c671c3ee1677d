//! Gives the verdict on each kind of request about a workload or its claim.

use outlive_model::ObjectKind;
use outlive_model::facts::{DeadPod, Table};
use outlive_model::text::clipped;
use outlive_model::workload::Workload;

use super::review::{AdmissionRequest, Operation};
use super::rollout::StartedRollout;
use super::verdict::{Action, AdmissionVerdict, InvolvedObject, RuleAction};
use crate::engine::{RuleEngine, RuleFinding};
use crate::finding::{Level, MAX_MESSAGE};
use crate::rules::{SLOW_EVICTION, UNSPREAD_REPLICAS};
use crate::tuning::{self, TolerationChange};

/// Without this limit, a claim that many workloads share would flood the client with warnings.
const MAX_CLAIM_WARNINGS: usize = 10;
const MAX_KIND_SHOWN: usize = 32;
const MAX_NAME_SHOWN: usize = 63;

/// Returns the verdict that shortens a new Pod's tolerations.
pub fn tune(engine: RuleEngine, pod: &Workload, source_workload: Option<&Workload>) -> AdmissionVerdict {
    tune_with(pod, &engine.tuning(pod, source_workload))
}

pub fn tune_with(pod: &Workload, changes: &[TolerationChange]) -> AdmissionVerdict {
    if changes.is_empty() {
        return AdmissionVerdict::default();
    }
    let about = InvolvedObject::to_controller_of(pod);
    let message = format!(
        "{}: a Pod of {}/{} spec.tolerations: enforce mode sets {}, so that it leaves a dead node in time",
        SLOW_EVICTION.id,
        clipped(&about.kind, MAX_KIND_SHOWN),
        clipped(&about.name, MAX_NAME_SHOWN),
        tuning::describe(changes),
    );
    let message = clipped(message, MAX_MESSAGE).into_owned();
    AdmissionVerdict {
        actions: vec![RuleAction {
            action: Action::Tune,
            rule: &SLOW_EVICTION,
            level: Level::Note,
            message,
            about,
        }],
        patch: [tuning::patch(pod, changes), vec![tuning::marking(pod, changes)]].concat(),
        notices: Vec::new(),
    }
}

/// Returns the action that gives a new Pod a preference for separate nodes.
pub fn spread(pod: &Workload) -> RuleAction {
    let about = InvolvedObject::to_controller_of(pod);
    let message = format!(
        "{}: a Pod of {}/{} spec.affinity: enforce mode adds a preference for separate nodes, so that the \
         replicas do not die together",
        UNSPREAD_REPLICAS.id,
        clipped(&about.kind, MAX_KIND_SHOWN),
        clipped(&about.name, MAX_NAME_SHOWN),
    );
    RuleAction { action: Action::Tune, rule: &UNSPREAD_REPLICAS, level: Level::Note, message, about }
}

pub fn workload(engine: RuleEngine, request: &AdmissionRequest, workload: &Workload) -> AdmissionVerdict {
    if request.operation != Operation::Update {
        return creation(engine, workload);
    }
    // An update of a terminating object removes finalizers, which the webhook must not block.
    if workload.meta.is_terminating() {
        return AdmissionVerdict::default();
    }
    update(engine, workload, || request.old_workload(workload.kind))
}

pub fn creation(engine: RuleEngine, workload: &Workload) -> AdmissionVerdict {
    verdict(engine, workload, &for_client(engine.findings(workload)), |_| true)
}

/// Denies an update only for a finding that the old object did not have. Only a denial needs the old object, so
/// `read_old` is not called otherwise.
pub fn update(
    engine: RuleEngine,
    workload: &Workload,
    read_old: impl FnOnce() -> Option<Workload>,
) -> AdmissionVerdict {
    let findings = for_client(engine.findings(workload));
    if findings.iter().any(|each| each.level == Level::Deny)
        && let Some(old) = read_old()
    {
        let before = engine.findings(&old);
        let is_new = |finding: &RuleFinding| before.iter().all(|each| each.rule != finding.rule);
        return verdict(engine, workload, &findings, is_new);
    }
    verdict(engine, workload, &findings, |_| false)
}

fn verdict(
    engine: RuleEngine,
    workload: &Workload,
    findings: &[RuleFinding],
    is_new: impl Fn(&RuleFinding) -> bool,
) -> AdmissionVerdict {
    let is_controlled_pod = workload.kind == ObjectKind::Pod && workload.meta.controller().is_some();
    let action_for = |finding: &RuleFinding| {
        let denies = finding.level == Level::Deny && !is_controlled_pod && is_new(finding);
        let action = if denies { Action::Deny } else { Action::Warn };
        rule_action(action, finding, workload)
    };
    AdmissionVerdict {
        actions: findings.iter().map(action_for).collect(),
        patch: Vec::new(),
        notices: engine.annotation_complaints(workload),
    }
}

pub fn rollout(
    engine: RuleEngine,
    workload: &Workload,
    rollout: &StartedRollout,
    dead_pod: &DeadPod,
) -> Option<RuleAction> {
    let finding = engine.rollout(workload, dead_pod).filter(RuleFinding::reaches_the_client)?;
    let denies = finding.level == Level::Deny && !rollout.hangs_already;
    Some(rule_action(if denies { Action::Deny } else { Action::Warn }, &finding, workload))
}

/// Warns of the findings that a new claim brings to the workloads that wait for it. The claim is in
/// `engine.fresh_claims`. The webhook never denies a claim.
pub fn claim<'a>(engine: RuleEngine, users: impl Iterator<Item = &'a Workload>) -> AdmissionVerdict {
    let none = Table::default();
    let without = RuleEngine { fresh_claims: &none, ..engine };
    let mut verdict = AdmissionVerdict::default();
    for workload in users {
        let before = without.findings(workload);
        for finding in for_client(engine.findings(workload)) {
            if before.contains(&finding) {
                continue;
            }
            verdict.actions.push(rule_action(Action::Warn, &finding, workload));
            if verdict.actions.len() == MAX_CLAIM_WARNINGS {
                return verdict;
            }
        }
    }
    verdict
}

fn for_client(mut found: Vec<RuleFinding>) -> Vec<RuleFinding> {
    found.retain(RuleFinding::reaches_the_client);
    found
}

pub(super) fn rule_action(action: Action, finding: &RuleFinding, workload: &Workload) -> RuleAction {
    let message = finding.message(workload);
    RuleAction {
        action,
        rule: finding.rule,
        level: finding.level,
        message,
        about: InvolvedObject::to(workload),
    }
}
