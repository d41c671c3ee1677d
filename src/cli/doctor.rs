//! Runs `outlive doctor`, which says whether the site would recover from any one node's death by itself.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::cluster::Cluster;
use outlive_model::text::to_safe_json;
use outlive_predict::{ClusterIndex, Forecast, rank_nodes};
use outlive_prevent::health::WebhookHealth;
use outlive_prevent::policy::Policies;
use outlive_prevent::resolver::PolicyResolver;
use outlive_recover::fence::status::overview::FencerOverview;

use super::ExitStatus;
use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::files::Dump;
use super::forecasting::{TimerFlags, seconds};
use super::output::{TextOrJson, print};
use crate::cluster::reader::ClusterReader;
use crate::cluster::{self, installation};
use crate::doctor::{DEFAULT_WITHIN_SECONDS, Site, Verdict, webhook_problems_without_a_probe};
use crate::report;

/// Say whether everything would be back in time if any one node died, and what to fix first
#[derive(clap::Args)]
#[command(after_help = "It changes nothing, and needs nothing installed.
Exit status: 0 ready, 1 not ready, 2 cannot tell.

Examples:
  outlive doctor
  outlive doctor --within 5m
  outlive doctor --from dump.yaml   outlive what-if --help shows how to make a dump")]
pub struct Args {
    #[command(flatten)]
    within: WithinFlag,
    /// Read a dump from kubectl get, or - for standard input, in place of a cluster; may be repeated
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// The format of the report
    #[arg(long, short = 'o', value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct WithinFlag {
    /// Every host and workload must be back this long after a node's death, such as 90s or 5m
    #[arg(id = "within", long, value_name = "DURATION", value_parser = seconds, default_value_t = DEFAULT_WITHIN_SECONDS)]
    pub seconds: i64,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let verdict = if self.from.is_empty() {
            let api = self.connection.open().await?;
            verdict_of_cluster(&api, &self.connection, &self.fencer, self.timers, self.within.seconds).await?
        } else {
            verdict_of_dump(&Dump::read(&self.from)?, self.timers, self.within.seconds)
        };
        print(match self.format {
            TextOrJson::Text => report::doctor::text(&verdict),
            TextOrJson::Json => to_safe_json(&verdict),
        })?;
        Ok(if verdict.ready {
            ExitStatus::Clean
        } else if verdict.unknown.is_empty() {
            ExitStatus::Found
        } else {
            ExitStatus::Failed
        })
    }
}

pub async fn verdict_of_cluster(
    api: &Api,
    connection: &ConnectionFlags,
    fencer: &FencerNamespaceFlag,
    timers: TimerFlags,
    within_seconds: i64,
) -> Result<Verdict> {
    connection.check_outlive_namespace(api).await?;
    let now = Timestamp::now();
    let mut cluster = cluster::snapshot::read_into(api, Cluster::with_templates()).await?;
    let home = cluster.facts().webhook_namespace().unwrap_or(&connection.outlive_namespace).to_owned();
    let mut notes = Vec::new();
    let mut reader = ClusterReader::new(api, "");
    let policies = reader.policies(&home).await?;
    notes.extend(
        reader.unread.iter().map(|unread| format!("the fixes assume the default policy, because {unread}")),
    );
    drop(reader);
    cluster.set_audit_only(installation::is_audit_only(api, &home).await.unwrap_or_default());
    let fencer = fencer.store(api).overview().await.unwrap_or_else(|error| {
        notes.push(format!("the times assume no fencer, because it could not be read: {error}"));
        None
    });
    let mut webhook_problems = Vec::new();
    if cluster.facts().installation.is_some() {
        match probe_webhook(api, &home, now).await {
            Ok(problems) => webhook_problems = problems,
            Err(error) => {
                notes.push(format!("only the Pods of the webhook were checked: {error:#}"));
                webhook_problems = webhook_problems_without_a_probe(&cluster);
            }
        }
    }
    let timers = timers.or_defaults_of(&api.version().await);
    let mut index = ClusterIndex::new(&cluster);
    index.releases = fencer.as_ref().map(FencerOverview::releases).unwrap_or_default();
    let mut losses = rank_nodes(&index, timers, "");
    losses.warn_of_what_is_unknown(&index, 1);
    let mut verdict = Verdict::of(&Site {
        index: &index,
        resolver: &PolicyResolver::new(&cluster, &policies, now),
        timers,
        losses: &losses,
        fencer: fencer.as_ref(),
        webhook_problems: &webhook_problems,
        within_seconds,
    });
    verdict.notes.extend(notes);
    Ok(verdict)
}

/// Returns the problems that `outlive status` would print.
async fn probe_webhook(api: &Api, home: &str, now: Timestamp) -> Result<Vec<String>> {
    let observed = cluster::health::observe(api, home, "", now).await?;
    Ok(report::status::webhook_problems(&WebhookHealth::of(&observed, now)?, home))
}

pub fn verdict_of_dump(Dump { cluster, missing }: &Dump, timers: TimerFlags, within_seconds: i64) -> Verdict {
    let timers = timers.or_defaults_of(&cluster.nodes[0].status.node_info.kubelet_version);
    let index = ClusterIndex::new(cluster);
    let mut losses = Forecast { missing: missing.clone(), ..rank_nodes(&index, timers, "") };
    losses.warn_of_what_is_unknown(&index, 1);
    let mut verdict = Verdict::of(&Site {
        index: &index,
        resolver: &PolicyResolver::new(cluster, &Policies::default(), Timestamp::now()),
        timers,
        losses: &losses,
        fencer: None,
        webhook_problems: &webhook_problems_without_a_probe(cluster),
        within_seconds,
    });
    verdict.notes.push(
        "a dump shows no fencer and no policy, so this assumes no fencer and the default policy".into(),
    );
    verdict
}
