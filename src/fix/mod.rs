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
use crate::engine::{Engine, Judged};
use crate::finding::Level;
use crate::manifest::{self, File, Manifests, Object, Written};
use crate::rewrite::{self, Options};
use crate::rules::{BARE_POD, Rule, SLOW_EVICTION};
use crate::tolerations;
use crate::workload::{Kind, Workload};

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
    pub level: Level,
    pub text: String,
}

/// The Deployments of all inputs, by namespace and name, and whether each came from a Pod.
pub struct Taken(HashMap<(String, String), bool>);

impl Taken {
    pub fn of(manifests: &Manifests) -> Taken {
        let all = manifests.files.iter().flat_map(|file| &file.workloads).map(|written| &*written.workload);
        let entry = |each: &Workload| {
            let converted = each.template.metadata.labels.has(rewrite::SELECTOR_LABEL);
            ((each.meta.namespace.clone(), each.meta.name.clone()), converted)
        };
        Taken(all.filter(|each| each.kind == Kind::Deployment).map(entry).collect())
    }

    /// Variants of one Pod, as in overlays, become variants of one Deployment.
    fn blocks(&self, deployment: &Workload) -> bool {
        self.0.get(&(deployment.meta.namespace.clone(), deployment.meta.name.clone())) == Some(&false)
    }
}

impl Plan {
    pub fn new(file: &File, engine: Engine, tolerations: bool, taken: &Taken) -> Plan {
        let mut plan = Plan::default();
        let mut objects = manifest::objects(&file.source.text).enumerate();
        for Written { workload, outline, index } in &file.workloads {
            let bare = finding(engine, workload, &BARE_POD);
            if bare.is_none() && !(tolerations && finding(engine, workload, &SLOW_EVICTION).is_some()) {
                continue;
            }
            let Some((_, Ok(Object { node, .. }))) = objects.find(|(at, _)| at == index) else { continue };
            let (workload, line) = (&**workload, file.source.place(outline.locate(["kind"])).line);
            let title = format!("{}/{}", workload.kind, workload.meta.display_name());
            let note = |level, text: &str| Note { line, level, text: format!("{title} {text}") };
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
            if let Some(slow) =
                finding(engine, &current, &SLOW_EVICTION).filter(|_| tolerations && current.kind != Kind::Pod)
            {
                match json_patch::patch(&mut intended, &tolerations::patch(&current, &slow.finding.fix)) {
                    Ok(()) => done
                        .push(format!("gets the tolerations {}", tolerations::describe(&slow.finding.fix))),
                    Err(_) => plan.refusals.push(note(slow.level, "has no Pod spec to put tolerations in")),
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
        let read = |text: &str| manifest::objects(text).collect::<Result<Vec<Object>, _>>().or(Err(MISMATCH));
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
    let mut deployment = Workload::read(Kind::Deployment, &json).or(Err(rewrite::Refusal::Unreadable))?;
    deployment.meta.namespace.clone_from(&pod.meta.namespace);
    if taken.blocks(&deployment) { Err(rewrite::Refusal::NameTaken) } else { Ok((json, deployment)) }
}
