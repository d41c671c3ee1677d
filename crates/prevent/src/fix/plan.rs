//! Decides what each workload of a file is to become, or why it stays as it is.

use outlive_model::ObjectKind;
use outlive_model::failover::Hold;
use outlive_model::workload::Workload;
use serde_json::Value;

use super::taken::Taken;
use crate::engine::{Engine, Judged};
use crate::finding::Level;
use crate::manifest::{self, Document, File, Written};
use crate::rewrite::{self, Options};
use crate::rules::{BARE_POD, Rule, SLOW_EVICTION};
use crate::tuning;

/// What is to change in one file.
#[derive(Debug, Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub refusals: Vec<Note>,
}

#[derive(Debug)]
pub struct Change {
    /// The object's place among the file's objects.
    pub index: usize,
    pub intended: Value,
    /// Whether a Pod becomes a Deployment.
    pub converts: bool,
    pub note: Note,
}

#[derive(Debug)]
pub struct Note {
    pub line: usize,
    /// That of the finding, where the object can be checked.
    pub level: Option<Level>,
    pub text: String,
}

impl Plan {
    pub fn new(file: &File, engine: Engine, adds_tolerations: bool, taken: &Taken) -> Plan {
        let mut planner = Planner { engine, adds_tolerations, taken, plan: Plan::default() };
        for (line, caution) in &file.unread {
            planner.refuse(*line, None, format!("A document is left alone: {caution}"));
        }
        let mut objects = manifest::objects(&file.source.text).enumerate();
        for Written { workload, outline, index, caution } in &file.workloads {
            let bare = finding(engine, workload, &BARE_POD);
            let slow = planner.slow_eviction(workload);
            let Some(worst) = bare.iter().chain(&slow).map(|found| found.level).max() else { continue };
            let line = file.source.place(outline.locate(["kind"])).line;
            if let Some(caution) = caution.clone().or_else(|| taken.patch_for(workload)) {
                let level = if caution.allows_checking() { Some(worst) } else { None };
                planner.refuse(line, level, format!("{} is left alone: {caution}", title(workload)));
                continue;
            }
            if let Some((_, Ok(Document { node, .. }))) = objects.find(|(at, _)| at == index) {
                planner.change(workload, node.to_json(), *index, line, bare);
            }
        }
        planner.plan
    }
}

struct Planner<'a> {
    engine: Engine<'a>,
    adds_tolerations: bool,
    taken: &'a Taken,
    plan: Plan,
}

impl Planner<'_> {
    fn refuse(&mut self, line: usize, level: Option<Level>, text: String) {
        self.plan.refusals.push(Note { line, level, text });
    }

    fn slow_eviction(&self, workload: &Workload) -> Option<Judged> {
        if !self.adds_tolerations {
            return None;
        }
        finding(self.engine, workload, &SLOW_EVICTION)
    }

    /// A bare Pod becomes a Deployment first, and the tolerations then go into that.
    fn change(
        &mut self,
        workload: &Workload,
        mut intended: Value,
        index: usize,
        line: usize,
        bare: Option<Judged>,
    ) {
        let title = title(workload);
        let mut current = workload.clone();
        let mut steps = Vec::new();
        let mut level = Level::Note;
        if let Some(bare) = &bare {
            match convert(self.engine, workload, &intended, self.taken) {
                Ok((json, deployment)) => {
                    intended = json;
                    current = deployment;
                }
                Err(reason) => {
                    self.refuse(
                        line,
                        Some(bare.level),
                        format!("{title} cannot become a Deployment: {reason}"),
                    );
                    return;
                }
            }
            steps.push("becomes a Deployment".to_owned());
            level = bare.level;
        }
        if current.kind != ObjectKind::Pod
            && let Some(slow) = self.slow_eviction(&current)
        {
            match add_tolerations(self.engine, &current, &slow, &mut intended) {
                Ok(()) => steps.push(format!("gets the tolerations {}", tuning::describe(&slow.finding.fix))),
                Err(reason) => self.refuse(line, Some(slow.level), format!("{title} {reason}")),
            }
            level = level.max(slow.level);
        }
        if !steps.is_empty() {
            let note = Note { line, level: Some(level), text: format!("{title} {}", steps.join(" and ")) };
            self.plan.changes.push(Change { index, intended, converts: bare.is_some(), note });
        }
    }
}

fn title(workload: &Workload) -> String {
    format!("{}/{}", workload.kind, workload.meta.display_name())
}

fn add_tolerations(
    engine: Engine,
    workload: &Workload,
    slow: &Judged,
    object: &mut Value,
) -> Result<(), String> {
    let mounts = engine.facts.mounts(workload, engine.fresh);
    if let Some(unknown) = mounts.iter().find(|mount| mount.hold == Hold::Unknown) {
        let label = &unknown.label;
        return Err(format!(
            "gets no tolerations: {label} is in no input, and an early move may not be safe for it"
        ));
    }
    json_patch::patch(object, &tuning::patch(workload, &slow.finding.fix))
        .map_err(|_| "has no Pod spec to put tolerations in".into())
}

fn finding(engine: Engine, workload: &Workload, rule: &Rule) -> Option<Judged> {
    engine.judge(workload).into_iter().find(|judged| judged.rule == rule && !judged.exempt)
}

fn convert(
    engine: Engine,
    pod: &Workload,
    json: &Value,
    taken: &Taken,
) -> Result<(Value, Workload), rewrite::Refusal> {
    // Only a Pod that was saved from a cluster has a uid, and what the API server added.
    let is_from_a_cluster = !pod.meta.uid.is_empty();
    let options = Options {
        single_node_volume: rewrite::needs_recreate(&engine.facts.mounts(pod, engine.fresh)),
        cluster_default: if is_from_a_cluster { Some(engine.policy.tuning.cluster_default) } else { None },
    };
    let json = rewrite::convert(json, options)?;
    let mut deployment =
        Workload::read(ObjectKind::Deployment, &json).or(Err(rewrite::Refusal::Unreadable))?;
    deployment.meta.namespace.clone_from(&pod.meta.namespace);
    if taken.blocks(&deployment) { Err(rewrite::Refusal::NameTaken) } else { Ok((json, deployment)) }
}
