//! Runs `outlive doctor`, which says whether the site would recover from any one node's death by itself.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::cluster::Cluster;
use outlive_model::text::to_safe_json;
use outlive_predict::{ClusterIndex, Forecast, Timers};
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
use crate::doctor::{self, DEFAULT_WITHIN_SECONDS, Site, Verdict, WebhookCheck};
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
        let (cluster, missing, version, fencer, inputs) = if self.from.is_empty() {
            let api = self.connection.open().await?;
            let mut cluster = cluster::snapshot::read_into(&api, Cluster::with_templates()).await?;
            let fencer = self.fencer.store(&api).overview().await;
            let inputs =
                VerdictInputs::read(&api, &self.connection, &mut cluster, fencer.as_ref().err()).await?;
            (cluster, Vec::new(), api.version().await, fencer.ok().flatten(), inputs)
        } else {
            let Dump { cluster, missing } = Dump::read(&self.from)?;
            let version = cluster.nodes[0].status.node_info.kubelet_version.clone();
            (cluster, missing, version, None, VerdictInputs::of_a_dump())
        };
        let timers = self.timers.or_defaults_of(&version);
        let mut index = ClusterIndex::new(&cluster);
        index.releases = fencer.as_ref().map(FencerOverview::releases).unwrap_or_default();
        let losses = Forecast { missing, ..doctor::losses(&index, timers) };
        let verdict = inputs.verdict(&index, timers, &losses, fencer.as_ref(), self.within.seconds);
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

/// A verdict needs these facts, besides those of a forecast.
pub struct VerdictInputs {
    policies: Policies,
    webhook: WebhookCheck,
    notes: Vec<String>,
}

impl VerdictInputs {
    /// The cluster must keep its templates. This also records in it whether the webhook only audits.
    pub async fn read(
        api: &Api,
        connection: &ConnectionFlags,
        cluster: &mut Cluster,
        fencer_error: Option<&impl Display>,
    ) -> Result<VerdictInputs> {
        connection.check_outlive_namespace(api).await?;
        let home = cluster.facts().webhook_namespace().unwrap_or(&connection.outlive_namespace).to_owned();
        let mut reader = ClusterReader::new(api, "");
        let policies = reader.policies(&home).await?;
        let mut notes = Vec::from_iter(
            reader
                .unread
                .iter()
                .map(|unread| format!("the fixes assume the default policy, because {unread}")),
        );
        notes.extend(
            fencer_error
                .map(|error| format!("the times assume no fencer, because it could not be read: {error}")),
        );
        cluster.set_audit_only(installation::is_audit_only(api, &home).await.unwrap_or_default());
        let mut webhook = WebhookCheck::NotProbed;
        if cluster.facts().installation.is_some() {
            let now = Timestamp::now();
            webhook = report::doctor::webhook_check(cluster::health::observe(api, &home, "", now).await, now);
        }
        Ok(VerdictInputs { policies, webhook, notes })
    }

    pub fn of_a_dump() -> VerdictInputs {
        let note = "a dump shows no fencer and no policy, so this assumes no fencer and the default policy";
        VerdictInputs {
            policies: Policies::default(),
            webhook: WebhookCheck::NotProbed,
            notes: vec![note.into()],
        }
    }

    pub fn verdict(
        self,
        index: &ClusterIndex,
        timers: Timers,
        losses: &Forecast,
        fencer: Option<&FencerOverview>,
        within_seconds: i64,
    ) -> Verdict {
        let resolver = &PolicyResolver::new(index.cluster, &self.policies, Timestamp::now());
        let webhook = &self.webhook;
        let mut verdict =
            Verdict::of(&Site { index, resolver, timers, losses, fencer, webhook, within_seconds });
        verdict.notes.extend(self.notes);
        verdict
    }
}
