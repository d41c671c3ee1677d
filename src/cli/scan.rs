//! `outlive scan`

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::output::Reporting;
use super::policy_files::PolicyFiles;
use super::{Scope, Status};
use crate::api::Connection;
use crate::api::survey::Survey;
use crate::model::ObjectKind;
use crate::model::facts::Table;
use crate::model::object::node::Node;
use crate::model::workload::Workload;
use crate::prevent::admission::Mode;
use crate::prevent::engine::Engine;
use crate::prevent::policy::Policies;
use crate::prevent::rewrite::{SELECTOR_LABEL, mark};
use crate::prevent::rules::BARE_POD;
use crate::report::{Report, Untuned};

/// Find fragile workloads in a live cluster, without changing anything
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive scan -A
  outlive scan -n shop --policy policies/strict.yaml
  outlive scan -A --format json | jq '.findings[] | select(.level != \"note\")'")]
pub struct Args {
    #[command(flatten)]
    policy: PolicyFiles,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let report = self.scan(Timestamp::now()).await?;
        self.reporting.finish(&report)
    }

    async fn scan(&self, now: Timestamp) -> Result<Report> {
        let given = self.policy.load(now)?;
        let api = self.connection.open().await?;
        let namespace = self.scope.or(api.default_namespace());
        let mut survey = Survey::new(&api, namespace);
        let namespaces = survey.namespaces().await?;
        let policies = if given.is_some() {
            Policies::default()
        } else {
            survey.policies(&self.connection.home).await?
        };
        let (facts, none) = (survey.facts().await?.facts, Table::default());
        let engine = |workload: &Workload| {
            let named =
                namespaces.get("", &workload.meta.namespace).and_then(|(_, policy)| policy.as_deref());
            Engine {
                policy: given.as_ref().unwrap_or(policies.get(named)),
                facts: &facts,
                fresh: &none,
                user: None,
                now,
            }
        };
        let enforced = |workload: &Workload| {
            let opt_in = namespaces.get("", &workload.meta.namespace).and_then(|(opt_in, _)| opt_in.as_ref());
            opt_in.is_some_and(|opt_in| opt_in.mode == Mode::Enforce)
        };

        let mut report = Report { hides_notes: self.reporting.no_notes, ..Report::default() };
        let (mut tuned, mut read_any) = (Tuned::default(), false);
        let mut converted = Converted::default();
        for kind in ObjectKind::WORKLOADS {
            let each = |workload: Workload| {
                let first_row = report.rows.len();
                report.add(engine(&workload), &workload, |_| None);
                converted.add(&workload);
                if converted.has_second_copy(&workload) {
                    name_second_copy(&mut report, first_row, &workload);
                }
                if enforced(&workload) {
                    tuned.add(engine(&workload), workload);
                }
            };
            read_any |= survey.workloads(kind, each).await?;
        }
        if !read_any {
            let reason = survey.unread.last().map_or("", |gap| &gap.reason);
            bail!(
                "no workloads could be read; try -n with a namespace of yours. The API server said: {reason}"
            );
        }
        report.rows.sort_by(|a, b| (&a.namespace, a.kind, &a.name).cmp(&(&b.namespace, b.kind, &b.name)));
        report.untuned = tuned
            .behind
            .into_iter()
            .map(|((namespace, kind, name), pods)| Untuned { namespace, kind, name, pods })
            .collect();
        let returned = |json: &str| {
            serde_json::from_str(json).map(|node: Node| report.notices.extend(node.leftover_release()))
        };
        survey.list(ObjectKind::Node, returned).await?;
        report.unchecked.extend(survey.unread.iter().map(ToString::to_string));
        report.notices.extend(
            policies.broken().map(|(name, problem)| format!("policy \"{name}\" is invalid: {problem}")),
        );
        report.scope = if namespace.is_empty() {
            "the cluster".into()
        } else {
            format!("namespace {namespace} (-A scans all)")
        };
        Ok(report)
    }
}

/// The Deployments that the rewriter or `fix` made from a Pod, by namespace and name.
#[derive(Default)]
struct Converted(HashSet<(String, String)>);

impl Converted {
    fn add(&mut self, workload: &Workload) {
        let from_a_pod = workload.template.metadata.labels.has(SELECTOR_LABEL);
        if workload.kind == ObjectKind::Deployment && from_a_pod && !workload.meta.is_terminating() {
            self.0.insert((workload.meta.namespace.clone(), workload.meta.name.clone()));
        }
    }

    /// Whether this is a bare Pod that runs beside its own Deployment, which must have been added before.
    fn has_second_copy(&self, pod: &Workload) -> bool {
        let meta = &pod.meta;
        if !pod.is_ownerless_pod() || pod.pod().runs_once() || pod.finished || meta.is_terminating() {
            return false;
        }
        // A Pod that waits for the rewriter never starts, and may hold a change that would be lost with it.
        let waits = meta.labels.has(mark::NAME) && pod.pod().node_name.is_empty();
        !waits && self.0.contains(&(meta.namespace.clone(), meta.name.clone()))
    }
}

/// The usual advice, to use a Deployment, has been followed already. The Pod's rows start at `first_row`.
fn name_second_copy(report: &mut Report, first_row: usize, pod: &Workload) {
    const EFFECT: &str = "it is a second copy, which runs beside the Deployment of its name";
    const REMEDY: &str = "Delete the Pod, and keep the Deployment";
    match report.rows[first_row..].iter_mut().find(|row| row.judged.rule == &BARE_POD) {
        Some(row) => {
            row.judged.finding.effect = EFFECT.into();
            row.judged.finding.remedy = REMEDY.into();
            row.message = row.judged.message(pod);
        }
        None => report
            .notices
            .push(format!("Pod/{} in {}: {EFFECT}. {REMEDY}", pod.meta.name, pod.meta.namespace)),
    }
}

/// Finds the running Pods that the webhook would tune if they were created now.
#[derive(Default)]
struct Tuned {
    source_workloads: HashMap<(String, ObjectKind, String), Workload>,
    behind: BTreeMap<(String, String, String), Vec<String>>,
}

impl Tuned {
    /// Controllers must come before their Pods.
    fn add(&mut self, engine: Engine, mut workload: Workload) {
        let namespace = workload.meta.namespace.clone();
        if workload.kind != ObjectKind::Pod {
            if workload.known_owner().is_none() {
                self.source_workloads
                    .insert((namespace, workload.kind, workload.meta.name.clone()), workload);
            }
            return;
        }
        if workload.pod().node_name.is_empty() || workload.finished || workload.meta.is_terminating() {
            return;
        }
        let source_workload = workload
            .source_workload()
            .and_then(|(kind, name)| self.source_workloads.get(&(namespace.clone(), kind, name.into())));
        // The scheduler has named a node since, which is no pin.
        workload.template.spec.node_name = source_workload
            .map(|source_workload| source_workload.pod().node_name.clone())
            .unwrap_or_default();
        if let Some(owner) =
            workload.meta.controller().filter(|_| !engine.tuning(&workload, source_workload).is_empty())
        {
            let (kind, name) = source_workload
                .map_or((owner.kind.as_str(), &owner.name), |source_workload| {
                    (source_workload.kind.name(), &source_workload.meta.name)
                });
            self.behind
                .entry((namespace, kind.into(), name.clone()))
                .or_default()
                .push(workload.meta.name.clone());
        }
    }
}
