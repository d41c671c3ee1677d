//! The verdict on each sort of request about a workload or its claim.

use super::review::{Operation, Request};
use super::rollout::Rollout;
use super::verdict::{Act, Action, Reference, Verdict};
use crate::model::ObjectKind;
use crate::model::facts::{DeadPod, Table};
use crate::model::workload::Workload;
use crate::prevent::engine::{Engine, Judged};
use crate::prevent::finding::{Level, MAX_MESSAGE};
use crate::prevent::rules::SLOW_EVICTION;
use crate::prevent::tuning;
use crate::text::clipped;

/// A claim that many workloads share would otherwise flood the client.
const MAX_CLAIM_WARNINGS: usize = 10;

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
        clipped(&about.kind, 32),
        clipped(&about.name, 63),
        tuning::describe(&changes),
    );
    let message = clipped(message, MAX_MESSAGE).into_owned();
    Verdict {
        acts: vec![Act { action: Action::Tune, rule: &SLOW_EVICTION, level: Level::Note, message, about }],
        patch: tuning::patch(pod, &changes),
        notices: Vec::new(),
    }
}

pub fn workload(engine: Engine, request: &Request, workload: &Workload) -> Verdict {
    // Whoever updates an object on its way out is removing finalizers.
    if workload.meta.is_terminating() && request.operation == Operation::Update {
        return Verdict::default();
    }
    change(
        engine,
        workload,
        (request.operation == Operation::Update).then_some(|| request.old_workload(workload.kind)),
    )
}

/// `old` reads the object that an update replaces, which only a denial needs.
pub fn change(
    engine: Engine,
    workload: &Workload,
    old: Option<impl FnOnce() -> Option<Workload>>,
) -> Verdict {
    let found = shown(engine.judge(workload));
    let controlled_pod = workload.kind == ObjectKind::Pod && workload.meta.controller().is_some();
    let old = old.filter(|_| found.iter().any(|each| each.level == Level::Deny));
    let before = old.map(|read| read().map(|old| engine.judge(&old)));
    let is_new = |judged: &Judged| match &before {
        None => true,
        Some(old) => old.as_ref().is_some_and(|old| old.iter().all(|each| each.rule != judged.rule)),
    };
    let act = |judged: &Judged| {
        let denies = judged.level == Level::Deny && !controlled_pod && is_new(judged);
        act(if denies { Action::Deny } else { Action::Warn }, judged, workload)
    };
    Verdict {
        acts: found.iter().map(act).collect(),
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
    let news = |workload: &'a Workload| {
        let before = without.judge(workload);
        let found = shown(engine.judge(workload)).into_iter();
        found
            .filter(move |judged| !before.contains(judged))
            .map(move |judged| act(Action::Warn, &judged, workload))
    };
    Verdict { acts: users.flat_map(news).take(MAX_CLAIM_WARNINGS).collect(), ..Verdict::default() }
}

fn shown(mut found: Vec<Judged>) -> Vec<Judged> {
    found.retain(Judged::reaches_the_client);
    found
}

fn act(action: Action, judged: &Judged, workload: &Workload) -> Act {
    let (message, about) = (judged.message(workload), Reference::to(workload));
    Act { action, rule: judged.rule, level: judged.level, message, about }
}
