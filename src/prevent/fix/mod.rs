//! Mends manifests in their text. An edit counts only if the result reads back as exactly what was intended.

mod emit;
mod nest;
mod reconcile;
mod splice;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::Value;

use self::splice::Splices;
use crate::model::ObjectKind;
use crate::model::failover::Hold;
use crate::model::workload::Workload;
use crate::prevent::engine::{Engine, Judged};
use crate::prevent::finding::Level;
use crate::prevent::manifest::{self, Caution, Document, File, Manifests, Written};
use crate::prevent::rewrite::{self, Options};
use crate::prevent::rules::{BARE_POD, Rule, SLOW_EVICTION};
use crate::prevent::tuning;

/// What is to change in one file.
#[derive(Debug, Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub refusals: Vec<Note>,
}

#[derive(Debug)]
pub struct Change {
    /// The object's place among the file's objects.
    index: usize,
    intended: Value,
    converts: bool,
    pub note: Note,
}

#[derive(Debug)]
pub struct Note {
    pub line: usize,
    /// That of the finding, where the object can be judged.
    pub level: Option<Level>,
    pub text: String,
}

/// The names to which other objects among the inputs have a claim.
#[derive(Default)]
pub struct Taken {
    /// By namespace and name, whether each Deployment came from a Pod.
    deployments: HashMap<(String, String), bool>,
    /// By a Pod's name, a file that looks like a patch for it and belongs to no known kustomization.
    patched_pods: HashMap<String, String>,
}

impl Taken {
    pub fn of(manifests: &Manifests) -> Taken {
        let mut taken = Taken::default();
        for file in &manifests.files {
            for Written { workload, caution, .. } in &file.workloads {
                let meta = &workload.meta;
                if workload.kind == ObjectKind::Deployment {
                    let converted = workload.template.metadata.labels.has(rewrite::SELECTOR_LABEL);
                    taken.deployments.insert((meta.namespace.clone(), meta.name.clone()), converted);
                } else if workload.kind == ObjectKind::Pod && matches!(caution, Some(Caution::Partial(_))) {
                    taken.patched_pods.insert(meta.name.clone(), file.source.name.clone());
                }
            }
        }
        taken
    }

    /// Variants of one Pod, as in overlays, become variants of one Deployment.
    fn blocks(&self, deployment: &Workload) -> bool {
        let key = (deployment.meta.namespace.clone(), deployment.meta.name.clone());
        self.deployments.get(&key) == Some(&false)
    }

    fn patch_for(&self, workload: &Workload) -> Option<Caution> {
        if workload.kind != ObjectKind::Pod {
            return None;
        }
        self.patched_pods.get(&workload.meta.name).cloned().map(Caution::TargetOf)
    }
}

impl Plan {
    pub fn new(file: &File, engine: Engine, tolerations: bool, taken: &Taken) -> Plan {
        let mut plan = Plan::default();
        let mut objects = manifest::objects(&file.source.text).enumerate();
        for (line, caution) in &file.unread {
            plan.refusals.push(Note {
                line: *line,
                level: None,
                text: format!("A document is left alone: {caution}"),
            });
        }
        for Written { workload, outline, index, caution } in &file.workloads {
            let bare = finding(engine, workload, &BARE_POD);
            let slow = if tolerations { finding(engine, workload, &SLOW_EVICTION) } else { None };
            let Some(worst) = bare.iter().chain(&slow).map(|judged| judged.level).max() else { continue };
            let (workload, line) = (&**workload, file.source.place(outline.locate(["kind"])).line);
            let title = format!("{}/{}", workload.kind, workload.meta.display_name());
            if let Some(caution) = caution.clone().or_else(|| taken.patch_for(workload)) {
                let level = caution.allows_judging().then_some(worst);
                plan.refusals.push(Note { line, level, text: format!("{title} is left alone: {caution}") });
                continue;
            }
            let Some((_, Ok(Document { node, .. }))) = objects.find(|(at, _)| at == index) else { continue };
            let note = |level, text: &str| Note { line, level: Some(level), text: format!("{title} {text}") };
            let (mut intended, mut current, mut done, mut level) =
                (node.to_json(), workload.clone(), Vec::new(), Level::Note);
            if let Some(judged) = &bare {
                match convert(engine, workload, &intended, taken) {
                    Ok(deployment) => (intended, current) = deployment,
                    Err(reason) => {
                        plan.refusals
                            .push(note(judged.level, &format!("cannot become a Deployment: {reason}")));
                        continue;
                    }
                }
                done.push("becomes a Deployment".to_owned());
                level = judged.level;
            }
            if let Some(slow) = finding(engine, &current, &SLOW_EVICTION)
                .filter(|_| tolerations && current.kind != ObjectKind::Pod)
            {
                match add_tolerations(engine, &current, &slow, &mut intended) {
                    Ok(()) => {
                        done.push(format!("gets the tolerations {}", tuning::describe(&slow.finding.fix)))
                    }
                    Err(reason) => plan.refusals.push(note(slow.level, &reason)),
                }
                level = level.max(slow.level);
            }
            if !done.is_empty() {
                plan.changes.push(Change {
                    index: *index,
                    intended,
                    converts: bare.is_some(),
                    note: note(level, &done.join(" and ")),
                });
            }
        }
        plan
    }

    /// The new text, or why the file is better left alone.
    pub fn apply(&self, text: &str) -> Result<String, &'static str> {
        const MISMATCH: &str = "the edited text would not read back as intended, as when an anchor is shared or a comment is in the way; edit it by hand";
        // The editor finds lines by their line feed.
        if text.contains('\r') && !text.contains('\n') {
            return Ok(self.apply(&text.replace('\r', "\n"))?.replace('\n', "\r"));
        }
        let read =
            |text: &str| manifest::objects(text).collect::<Result<Vec<Document>, _>>().or(Err(MISMATCH));
        let objects = read(text)?;
        let mut expected: Vec<_> = objects.iter().map(|object| object.node.to_json()).collect();
        let mut splices = Splices::new(text);
        for change in &self.changes {
            expected[change.index] = change.intended.clone();
            if change.converts {
                nest::nest(&mut splices, &objects[change.index].node);
            }
        }
        let nested = splices.finish().ok_or(MISMATCH)?;
        let (objects, mut splices) = (read(&nested)?, Splices::new(&nested));
        for change in &self.changes {
            reconcile::reconcile(
                &mut splices,
                &objects.get(change.index).ok_or(MISMATCH)?.node,
                &change.intended,
            );
        }
        let edited = splices.finish().ok_or(MISMATCH)?;
        read(&edited)?
            .iter()
            .map(|object| object.node.to_json())
            .eq(expected)
            .then_some(edited)
            .ok_or(MISMATCH)
    }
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
    let options = Options {
        single_node_volume: rewrite::needs_recreate(&engine.facts.mounts(pod, engine.fresh)),
        // Only a Pod that was saved from a cluster has a uid, and what the API server added.
        cluster_default: (!pod.meta.uid.is_empty()).then_some(engine.policy.tuning.cluster_default),
    };
    let json = rewrite::convert(json, options)?;
    let mut deployment =
        Workload::read(ObjectKind::Deployment, &json).or(Err(rewrite::Refusal::Unreadable))?;
    deployment.meta.namespace.clone_from(&pod.meta.namespace);
    if taken.blocks(&deployment) { Err(rewrite::Refusal::NameTaken) } else { Ok((json, deployment)) }
}
