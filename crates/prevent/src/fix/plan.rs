//! Decides how each workload of a file changes, or why it stays as it is.

use outlive_model::ObjectKind;
use outlive_model::failover::VolumeLock;
use outlive_model::workload::Workload;
use serde_json::Value;

use super::taken::TakenNames;
use crate::engine::{RuleEngine, RuleFinding};
use crate::finding::Level;
use crate::manifest::{self, FileWorkload, ManifestFile, ManifestObject};
use crate::rewrite::{self, RewriteOptions};
use crate::rules::{BARE_POD, Rule, SLOW_EVICTION};
use crate::tuning;

/// A plan covers one file.
#[derive(Debug, Default)]
pub struct FixPlan {
    pub changes: Vec<WorkloadChange>,
    pub refusals: Vec<FixMessage>,
}

#[derive(Debug)]
pub struct WorkloadChange {
    /// This is the object's index among the file's objects.
    pub index: usize,
    pub intended: Value,
    /// The change turns a Pod into a Deployment.
    pub converts: bool,
    pub note: FixMessage,
}

#[derive(Debug)]
pub struct FixMessage {
    pub line: usize,
    /// This is the finding's level. It is `None` if the object cannot be checked.
    pub level: Option<Level>,
    pub text: String,
}

impl FixPlan {
    pub fn new(
        file: &ManifestFile,
        engine: RuleEngine,
        adds_tolerations: bool,
        taken: &TakenNames,
    ) -> FixPlan {
        let mut planner = Planner { engine, adds_tolerations, taken, plan: FixPlan::default() };
        for (line, caution) in &file.unread {
            planner.refuse(*line, None, format!("A document is left alone: {caution}"));
        }
        let mut objects = manifest::objects(&file.source.text).enumerate();
        for FileWorkload { workload, outline, index, caution } in &file.workloads {
            let bare = finding(engine, workload, &BARE_POD);
            let slow = planner.slow_eviction(workload);
            let Some(worst) = bare.iter().chain(&slow).map(|found| found.level).max() else { continue };
            let line = file.source.location(outline.locate(["kind"])).line;
            if let Some(caution) = caution.clone().or_else(|| taken.patch_for(workload)) {
                let level = if caution.allows_checking() { Some(worst) } else { None };
                planner.refuse(line, level, format!("{} is left alone: {caution}", title(workload)));
                continue;
            }
            if let Some((_, Ok(ManifestObject { node, .. }))) = objects.find(|(at, _)| at == index) {
                planner.change(workload, node.to_json(), *index, line, bare);
            }
        }
        planner.plan
    }
}

struct Planner<'a> {
    engine: RuleEngine<'a>,
    adds_tolerations: bool,
    taken: &'a TakenNames,
    plan: FixPlan,
}

impl Planner<'_> {
    fn refuse(&mut self, line: usize, level: Option<Level>, text: String) {
        self.plan.refusals.push(FixMessage { line, level, text });
    }

    fn slow_eviction(&self, workload: &Workload) -> Option<RuleFinding> {
        if !self.adds_tolerations {
            return None;
        }
        if !self.engine.tunes(workload, None) {
            return None;
        }
        // An accepted workload is tuned like any other, although its finding is exempt.
        self.engine.findings(workload).into_iter().find(|found| found.rule == &SLOW_EVICTION)
    }

    /// Plans the change of one workload. A bare Pod becomes a Deployment first, which then gets the tolerations.
    fn change(
        &mut self,
        workload: &Workload,
        mut intended: Value,
        index: usize,
        line: usize,
        bare: Option<RuleFinding>,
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
            let note =
                FixMessage { line, level: Some(level), text: format!("{title} {}", steps.join(" and ")) };
            self.plan.changes.push(WorkloadChange { index, intended, converts: bare.is_some(), note });
        }
    }
}

fn title(workload: &Workload) -> String {
    format!("{}/{}", workload.kind, workload.meta.display_name())
}

fn add_tolerations(
    engine: RuleEngine,
    workload: &Workload,
    slow: &RuleFinding,
    object: &mut Value,
) -> Result<(), String> {
    let mounts = engine.facts.mounts(workload, engine.fresh_claims);
    if let Some(unknown) = mounts.iter().find(|mount| mount.lock == VolumeLock::Unknown) {
        let label = &unknown.label;
        return Err(format!(
            "gets no tolerations: {label} is not among the inputs, and an early move may not be safe for it"
        ));
    }
    json_patch::patch(object, &tuning::patch(workload, &slow.finding.fix))
        .map_err(|_| "has no Pod spec to put tolerations in".into())
}

fn finding(engine: RuleEngine, workload: &Workload, rule: &Rule) -> Option<RuleFinding> {
    engine.findings(workload).into_iter().find(|found| found.rule == rule && !found.exempt)
}

fn convert(
    engine: RuleEngine,
    pod: &Workload,
    json: &Value,
    taken: &TakenNames,
) -> Result<(Value, Workload), rewrite::RewriteRefusal> {
    // Only a Pod that was saved from a cluster has a uid, and has the fields that the API server adds.
    let is_from_a_cluster = !pod.meta.uid.is_empty();
    let options = RewriteOptions {
        single_node_volume: rewrite::needs_recreate(&engine.facts.mounts(pod, engine.fresh_claims)),
        cluster_default: if is_from_a_cluster { Some(engine.policy.tuning.cluster_default) } else { None },
    };
    let json = rewrite::convert(json, options)?;
    let mut deployment =
        Workload::read(ObjectKind::Deployment, &json).or(Err(rewrite::RewriteRefusal::Unreadable))?;
    deployment.meta.namespace.clone_from(&pod.meta.namespace);
    if taken.blocks(&deployment) { Err(rewrite::RewriteRefusal::NameTaken) } else { Ok((json, deployment)) }
}
