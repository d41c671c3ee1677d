//! Runs `outlive scan`, which finds fragile workloads in a live cluster.

use anyhow::{Result, bail};
use jiff::Timestamp;
use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;
use outlive_model::{ObjectKind, vendors};
use outlive_prevent::capacity::CapacityView;
use outlive_prevent::policy::Policies;
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::rules::BARE_POD;
use outlive_prevent::running::{ConvertedDeployments, UntunedOwner, UntunedPods};

use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::files::PolicyFiles;
use super::output::ReportFlags;
use super::{ExitStatus, NamespaceFlags};
use crate::cluster::installation;
use crate::cluster::reader::ClusterReader;
use crate::doctor::Room;
use crate::fencer::api;
use crate::report::{FindingsReport, UntunedWorkload};

/// Find fragile workloads in a live cluster, without changing anything
#[derive(clap::Args)]
#[command(
    after_help = "It checks each workload against the rules. `outlive doctor` says whether the site is ready to lose
a node.

Examples:
  outlive scan -A
  outlive scan -n shop --policy policies/strict.yaml
  outlive scan -A --format json | jq '.findings[] | select(.level != \"note\")'"
)]
pub struct Args {
    #[command(flatten)]
    policy: PolicyFiles,
    #[command(flatten)]
    reporting: ReportFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    scope: NamespaceFlags,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let report = self.scan(Timestamp::now()).await?;
        self.reporting.finish(&report)
    }

    async fn scan(&self, now: Timestamp) -> Result<FindingsReport> {
        let given = self.policy.load(now)?;
        let api = self.connection.open().await?;
        let namespace = self.scope.namespace_or(api.default_namespace());
        let mut reader = ClusterReader::new(&api, namespace);
        let namespaces = reader.namespaces().await?;
        let policies = match given {
            Some(policy) => Policies::only(policy),
            None => reader.policies(&self.connection.outlive_namespace).await?,
        };
        let mut facts = reader.facts().await?.facts;
        for namespace in namespaces {
            facts.namespace_choices.set("", &namespace.name, OnNodeLoss::of(&namespace));
            facts.namespace_mistakes.set("", &namespace.name, OnNodeLoss::mistake(&namespace));
            facts.namespaces.set("", &namespace.name, Some(namespace.labels));
        }
        facts.every_node_is_fenced = api::covers_every_node(&api, &self.fencer.namespace).await;
        // If the user may not read the webhook's Deployment, the advice follows the namespaces' labels alone.
        let home = facts.webhook_namespace().unwrap_or(&self.connection.outlive_namespace);
        facts.is_audit_only = installation::is_audit_only(&api, home).await.unwrap_or_default();
        let resolver = PolicyResolver::from_facts(&facts, &policies, now);

        let mut report = FindingsReport {
            hides_notes: self.reporting.no_notes,
            is_of_a_cluster: true,
            ..FindingsReport::default()
        };
        report.notices.extend(facts.on_node_loss_warnings());
        let mut untuned = UntunedPods::default();
        let mut read_any = false;
        let mut converted = ConvertedDeployments::default();
        let mut capacity = CapacityView::default();
        for kind in ObjectKind::WORKLOADS.into_iter().chain(vendors::database_kinds()) {
            let each = |json: &str| {
                let workload = Workload::from_json(kind, json)?;
                if kind != ObjectKind::Pod {
                    capacity.set_workload(&workload);
                } else if namespace.is_empty() {
                    capacity.set_pod(&Pod::from_json(json)?);
                }
                let first_row = report.rows.len();
                let engine = resolver.engine(&workload.meta.namespace);
                report.add(engine, &workload, |_| None);
                converted.add(&workload);
                if converted.has_second_copy(&workload) {
                    name_second_copy(&mut report, first_row, &workload);
                }
                let its_namespace = &workload.meta.namespace;
                if resolver.enforces(its_namespace) && !resolver.has_an_invalid_policy(its_namespace) {
                    untuned.add(engine, workload);
                }
                Ok(())
            };
            read_any |= reader.list(kind, each).await?;
        }
        if !read_any {
            let reason = reader.unread.last().map_or("", |unread| &unread.reason);
            bail!(
                "no workloads could be read; try -n with a namespace of yours. The API server said: {reason}"
            );
        }
        for (UntunedOwner { namespace, kind, name }, pods) in untuned.found {
            report.untuned.push(UntunedWorkload { namespace, kind, name, pods });
        }
        let each_node = |json: &str| {
            let node: Node = serde_json::from_str(json)?;
            report.notices.extend(node.leftover_release_warning());
            capacity.set_node(&node);
            Ok(())
        };
        reader.list(ObjectKind::Node, each_node).await?;
        let room = if namespace.is_empty() {
            Room::of(&capacity, &resolver, &reader.unread)
        } else {
            Room::of_one_namespace(&resolver)
        };
        if let Some(room) = room {
            report.add_room(room);
        }
        report.rows.sort_by(|a, b| (&a.namespace, a.kind, &a.name).cmp(&(&b.namespace, b.kind, &b.name)));
        report.unchecked.extend(reader.unread.iter().map(ToString::to_string));
        report.notices.extend(
            policies.broken().map(|(name, problem)| format!("policy \"{name}\" is invalid: {problem}")),
        );
        report.warn_of_expiries(policies.names().map(|name| policies.get(Some(name)).as_ref()), now);
        report.scope = if namespace.is_empty() {
            "the cluster".into()
        } else {
            format!("namespace {namespace} (-A scans all)")
        };
        Ok(report)
    }
}

/// Replaces the usual advice to use a Deployment, because that Deployment exists. The Pod's rows start at
/// `first_row`.
fn name_second_copy(report: &mut FindingsReport, first_row: usize, pod: &Workload) {
    const EFFECT: &str = "it is a second copy, which runs beside the Deployment of its name";
    const REMEDY: &str = "Delete the Pod, and keep the Deployment";
    match report.rows[first_row..].iter_mut().find(|row| row.found.rule == &BARE_POD) {
        Some(row) => {
            row.found.finding.effect = EFFECT.into();
            row.found.finding.remedy = REMEDY.into();
            row.message = row.found.message(pod);
        }
        None => report
            .notices
            .push(format!("Pod/{} in {}: {EFFECT}. {REMEDY}", pod.meta.name, pod.meta.namespace)),
    }
}
