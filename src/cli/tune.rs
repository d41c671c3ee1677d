//! Runs `outlive tune`, which changes the tolerations of running Pods.

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use outlive_model::cluster::Cluster;
use outlive_model::text::{did_you_mean, quoted};
use outlive_predict::ClusterIndex;
use outlive_prevent::resolver::PolicyResolver;

use super::connection::ConnectionFlags;
use super::output::{TextOrJson, print, print_stderr};
use super::{ExitStatus, NamespaceFlags};
use crate::cluster::reader::{ClusterReader, progress};
use crate::cluster::{self, installation};
use crate::report::tune::{TuneReport, TunedPod};
use crate::tune::apply::Tuner;
use crate::tune::decide::{self, TuneGoal};

const PODS_AT_ONCE: usize = 8;
/// Without a terminal, the command prints a line of progress after this many Pods.
const PROGRESS_EVERY: usize = 500;

/// Give running Pods the policy's tolerations, with no restart
#[derive(clap::Args)]
#[command(after_help = "It acts in namespaces at enforce. kube-system is one only if its label says so.
It follows the chart's defaultMode, audit and excludedNamespaces, as the webhook does.

Examples:
  kubectl label namespace shop kube-system outlive.dev/mode=enforce
  outlive tune -A --dry-run
  outlive tune -A
  outlive tune -n shop --undo")]
pub struct Args {
    /// Check and show, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Restore the cluster's default, whatever the namespace's label says
    #[arg(long)]
    undo: bool,
    /// The format of the report
    #[arg(long, short = 'o', value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    scope: NamespaceFlags,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        self.connection.check_outlive_namespace(&api).await?;
        let namespace = self.scope.namespace_or(api.default_namespace());
        let cluster = cluster::snapshot::read_into(&api, Cluster::with_templates()).await?;
        let mut reader = ClusterReader::new(&api, "");
        let home = cluster.facts().webhook_namespace().unwrap_or(&self.connection.outlive_namespace);
        let policies = reader.policies(home).await?;
        if let Some(unread) = decide::unread_required_kind(&cluster).or(reader.unread.first()) {
            bail!("nothing was changed, because {unread}");
        }
        drop(reader);
        let index = ClusterIndex::new(&cluster);
        let resolver = PolicyResolver::new(&cluster, &policies, Timestamp::now());
        let goal = if self.undo { TuneGoal::Undo } else { TuneGoal::Tune };
        if goal == TuneGoal::Tune && installation::is_audit_only(&api, home).await? {
            bail!("nothing was changed, because the chart's value audit puts every namespace in audit mode");
        }
        check_scope(&cluster, &resolver, goal, namespace)?;

        let tuner = Tuner { api: &api, index: &index, resolver: &resolver, goal, dry_run: self.dry_run };
        let report = TuneReport {
            pods: apply_all(&tuner, namespace).await,
            goal,
            dry_run: self.dry_run,
            complaints: resolver.complaints(namespace),
            monitor_tunes: installation::monitor_tunes(&api, home).await,
        };
        print(if self.format == TextOrJson::Json { report.json() } else { report.text() })?;
        Ok(if report.pods.iter().any(|tuned_pod| tuned_pod.result.is_err()) {
            ExitStatus::Failed
        } else {
            ExitStatus::Clean
        })
    }
}

/// Fails if no namespace in scope can be tuned, so that tuning nothing does not look like a success.
fn check_scope(cluster: &Cluster, resolver: &PolicyResolver, goal: TuneGoal, namespace: &str) -> Result<()> {
    let all = || cluster.facts().namespaces.within("").map(|(name, _)| name);
    ensure!(
        namespace.is_empty() || all().any(|name| name == namespace),
        "there is no namespace {}{}",
        quoted(namespace),
        did_you_mean(namespace, all())
    );
    let in_scope = || all().filter(|name| namespace.is_empty() || *name == namespace);
    if goal == TuneGoal::Undo || in_scope().any(|name| resolver.enforces(name)) {
        return Ok(());
    }
    let facts = cluster.facts();
    let is_excluded_by_name =
        facts.installation.as_ref().is_some_and(|installation| installation.excludes_by_name(namespace));
    if let Some(excluded) = in_scope().filter(|name| is_excluded_by_name || facts.is_excluded(name)).min() {
        bail!("nothing was changed, because the chart's excludedNamespaces names {excluded}");
    }
    let label = |name| format!("kubectl label namespace {name} outlive.dev/mode=enforce --overwrite");
    if namespace.is_empty() {
        bail!("no namespace is at enforce; run: {}", label("NAME"));
    }
    bail!("namespace {namespace} is not at enforce; use -A for all that are, or run: {}", label(namespace))
}

async fn apply_all(tuner: &Tuner<'_>, namespace: &str) -> Vec<TunedPod> {
    let plan = decide::plan(tuner.index, tuner.resolver, tuner.goal, namespace);
    let total = plan.len();
    let bar = progress("Tuning: {human_pos} of {human_len} Pods");
    bar.set_length(total as u64);
    let apply = async |(id, planned): (usize, decide::TuneDecision)| {
        let result = if planned.edit().is_some() { tuner.apply(id).await } else { Ok(Some(planned)) };
        // A Pod that is gone by now gets no line in the report.
        let result = result.map_err(|error| error.to_string()).transpose()?;
        Some(TunedPod::new(tuner.index, id, tuner.resolver, result))
    };
    let mut results = stream::iter(plan).map(apply).buffered(PODS_AT_ONCE).enumerate();
    let mut pods = Vec::new();
    while let Some((position, tuned_pod)) = results.next().await {
        pods.extend(tuned_pod);
        bar.inc(1);
        if (position + 1) % PROGRESS_EVERY == 0 && !std::io::stderr().is_terminal() {
            print_stderr(format_args!("{} of {total} Pods", position + 1));
        }
    }
    pods
}
