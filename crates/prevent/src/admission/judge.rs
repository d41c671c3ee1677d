//! The verdict on each kind of request about a workload or its claim.

use outlive_model::ObjectKind;
use outlive_model::facts::{DeadPod, Table};
use outlive_model::text::clipped;
use outlive_model::workload::Workload;

use super::review::{Operation, Request};
use super::rollout::Rollout;
use super::verdict::{Act, Action, Reference, Verdict};
use crate::engine::{Engine, Judged};
use crate::finding::{Level, MAX_MESSAGE};
use crate::rules::SLOW_EVICTION;
use crate::tuning;

/// A claim that many workloads share would otherwise flood the client.
const MAX_CLAIM_WARNINGS: usize = 10;
const MAX_KIND_SHOWN: usize = 32;
const MAX_NAME_SHOWN: usize = 63;

/// A new Pod's tolerations.
pub fn tune(engine: Engine, pod: &Workload, source_workload: Option<&Workload>) -> Verdict {
    let changes = engine.tuning(pod, source_workload);
    if changes.is_empty() {
        return Verdict::default();
    }
    let about = Reference::to_controller_of(pod);
    let message = format!(
        "{}: a Pod of {}/{} spec.tolerations: enforce mode sets {}, so that it leaves a dead node in time",
        SLOW_EVICTION.id,
        clipped(&about.kind, MAX_KIND_SHOWN),
        clipped(&about.name, MAX_NAME_SHOWN),
        tuning::describe(&changes),
    );
    let message = clipped(message, MAX_MESSAGE).into_owned();
    Verdict {
        acts: vec![Act { action: Action::Tune, rule: &SLOW_EVICTION, level: Level::Note, message, about }],
        patch: [tuning::patch(pod, &changes), vec![tuning::marking(pod, &changes)]].concat(),
        notices: Vec::new(),
    }
}

pub fn workload(engine: Engine, request: &Request, workload: &Workload) -> Verdict {
    if request.operation != Operation::Update {
        return creation(engine, workload);
    }
    // Whoever updates an object on its way out is removing finalizers.
    if workload.meta.is_terminating() {
        return Verdict::default();
    }
    update(engine, workload, || request.old_workload(workload.kind))
}

pub fn creation(engine: Engine, workload: &Workload) -> Verdict {
    verdict(engine, workload, &shown(engine.judge(workload)), |_| true)
}

/// An update is denied only for a finding that it is known to bring. Only a denial needs the old object read.
pub fn update(engine: Engine, workload: &Workload, read_old: impl FnOnce() -> Option<Workload>) -> Verdict {
    let findings = shown(engine.judge(workload));
    if findings.iter().any(|each| each.level == Level::Deny)
        && let Some(old) = read_old()
    {
        let before = engine.judge(&old);
        let is_new = |finding: &Judged| before.iter().all(|each| each.rule != finding.rule);
        return verdict(engine, workload, &findings, is_new);
    }
    verdict(engine, workload, &findings, |_| false)
}

fn verdict(
    engine: Engine,
    workload: &Workload,
    findings: &[Judged],
    is_new: impl Fn(&Judged) -> bool,
) -> Verdict {
    let is_controlled_pod = workload.kind == ObjectKind::Pod && workload.meta.controller().is_some();
    let act_on = |finding: &Judged| {
        let denies = finding.level == Level::Deny && !is_controlled_pod && is_new(finding);
        let action = if denies { Action::Deny } else { Action::Warn };
        act(action, finding, workload)
    };
    Verdict {
        acts: findings.iter().map(act_on).collect(),
        patch: Vec::new(),
        notices: engine.annotation_complaint(workload).into_iter().collect(),
    }
}

pub fn rollout(engine: Engine, workload: &Workload, rollout: &Rollout, dead_pod: &DeadPod) -> Option<Act> {
    let judged = engine.rollout(workload, dead_pod).filter(Judged::reaches_the_client)?;
    let denies = judged.level == Level::Deny && !rollout.hangs_already;
    Some(act(if denies { Action::Deny } else { Action::Warn }, &judged, workload))
}

/// What a new claim, which is in `engine.fresh`, makes certain about the workloads that wait for it.
/// The claim itself is never denied.
pub fn claim<'a>(engine: Engine, users: impl Iterator<Item = &'a Workload>) -> Verdict {
    let none = Table::default();
    let without = Engine { fresh: &none, ..engine };
    let mut verdict = Verdict::default();
    for workload in users {
        let before = without.judge(workload);
        for finding in shown(engine.judge(workload)) {
            if before.contains(&finding) {
                continue;
            }
            verdict.acts.push(act(Action::Warn, &finding, workload));
            if verdict.acts.len() == MAX_CLAIM_WARNINGS {
                return verdict;
            }
        }
    }
    verdict
}

fn shown(mut found: Vec<Judged>) -> Vec<Judged> {
    found.retain(Judged::reaches_the_client);
    found
}

fn act(action: Action, judged: &Judged, workload: &Workload) -> Act {
    let message = judged.message(workload);
    Act { action, rule: judged.rule, level: judged.level, message, about: Reference::to(workload) }
}
