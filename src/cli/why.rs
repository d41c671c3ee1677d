//! Runs `outlive why`, which explains an outage that has already begun.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use outlive_model::cluster::Cluster;
use outlive_model::text::{age, few};
use outlive_predict::{ClusterIndex, Forecast, Outcome, ongoing};
use outlive_recover::fence::status::overview::FencerOverview;

use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::forecasting::{ForecastOutputFlags, TimerFlags, check_namespace, find_node};
use super::output::TextOrJson;
use super::{ExitStatus, NamespaceFlags};
use crate::cluster;
use crate::monitor::silent_nodes;
use crate::report::fence;
use crate::report::forecast::account::{OutageAccount, stopped_but_shows_ready};
use crate::report::forecast::{json, paragraph, warnings_and_notes};

const NO_SERVER: &str = "If a control-plane node is down, ask another. Without a majority of them, nothing is \
    evicted or released until one is back";

const MOST_ACTIONS: usize = 3;

/// Explain what is stuck on the nodes that are not Ready, and what to do
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outlive why\n  outlive why edge-1 -n shop")]
pub struct Args {
    /// Only this node
    node: Option<String>,
    /// The form of the report
    #[arg(long, short = 'o', value_enum, default_value = "text", help_heading = "Output")]
    format: TextOrJson,
    #[command(flatten)]
    printing: ForecastOutputFlags,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    scope: NamespaceFlags,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        let mut cluster =
            cluster::snapshot::read(&api).await.map_err(|error| match error.downcast_ref() {
                Some(outlive_kube::ApiError::Unreachable { .. }) => anyhow!("{error}. {NO_SERVER}"),
                _ => error,
            })?;
        check_namespace(&cluster, self.scope.namespace_or(""))?;
        let timers = self.timers.or_defaults_of(&api.version().await);
        let fencer = self.fencer.overview(&api).await;
        let now = api.clock().await.unwrap_or_else(|_| Timestamp::now());
        let silent = silent_nodes::read(&api, fencer.as_ref(), now).await;
        let mut unnoticed = silent_nodes::mark(&mut cluster, &silent, timers);
        let mut index = ClusterIndex::new(&cluster);
        index.releases = fencer.as_ref().map(FencerOverview::releases).unwrap_or_default();
        let mut forecast = ongoing::why(&index, timers, now, self.scope.namespace_or(""));
        let mut accounts = OutageAccount::all(&index, &forecast, fencer.as_ref(), timers, now);
        if let Some(name) = &self.node {
            accounts.retain(|account| account.node == *name);
            unnoticed.retain(|node| node == name);
            forecast = forecast.for_node(name);
            // A deleted Node can still be what a workload waits for.
            if forecast.workloads.is_empty() {
                find_node(&cluster, name)?;
            }
        }
        if let Some(overview) = &fencer {
            let down: Vec<_> = forecast.nodes.iter().map(|impact| impact.name.as_str()).collect();
            forecast.fencer = fence::during_an_outage(overview, &down, self.node.as_deref());
        }
        let mut heading = self.heading(&cluster, &forecast, &accounts, &unnoticed, now);
        for sentence in self.what_happens_next(&accounts) {
            heading += &format!(". {}", sentence.trim_end_matches('.'));
        }
        let status = self.printing.finish(&forecast, |colour| {
            if self.format == TextOrJson::Json {
                return json(&forecast, None);
            }
            if !forecast.nodes.is_empty() || forecast.outcomes().next().is_some() {
                return self.printing.story(&forecast, &heading, colour);
            }
            paragraph("", &format!("{heading}.")) + &warnings_and_notes(&forecast)
        })?;
        Ok(if unnoticed.is_empty() { status } else { status.max(self.printing.status_of(Outcome::Unknown)) })
    }

    /// Says what outlive does about the nodes, and whether a person must act. The report below it has the details.
    fn what_happens_next(&self, accounts: &[OutageAccount]) -> Vec<String> {
        let actions = accounts.iter().filter_map(|account| account.action.clone());
        let mut sentences: Vec<_> = actions.take(MOST_ACTIONS).collect();
        // One namespace cannot show that nothing else needs a person.
        let covers_everything = self.scope.namespace_or("").is_empty();
        let worst =
            accounts.iter().max_by_key(|account| (account.must_act_now, account.is_too_early_to_tell));
        if let Some(worst) = worst.filter(|worst| worst.must_act_now || covers_everything) {
            sentences.push(worst.verdict().into());
        }
        sentences
    }

    /// The `unnoticed` nodes have stopped sending heartbeats, but Kubernetes still shows them as Ready.
    fn heading(
        &self,
        cluster: &Cluster,
        forecast: &Forecast,
        accounts: &[OutageAccount],
        unnoticed: &[String],
        now: Timestamp,
    ) -> String {
        let all = forecast.nodes.iter().map(|impact| &impact.name);
        let down: Vec<_> = all.filter(|name| !unnoticed.contains(name)).collect();
        let named = forecast.workloads.iter().map(|row| row.node.as_str());
        let deleted: BTreeSet<_> =
            named.filter(|name| !name.is_empty() && cluster.node(name).is_none()).collect();
        let mut parts = Vec::new();
        // The page and the messages count from the last heartbeat too. A drained node has no account.
        let began = |name: &String| match accounts.iter().find(|account| account.node == *name) {
            Some(account) => Some(account.began),
            None => cluster.node(name)?.down_since(),
        };
        let first = down.iter().copied().filter_map(began).min();
        let since = first.map(|time| format!(", and down since {time:.0} ({} ago)", age(time, now)));
        let since = since.unwrap_or_default();
        match down[..] {
            [] => {}
            [name] => parts.push(format!("{name} is not Ready{since}")),
            _ => parts.push(format!("{} are not Ready{since}", few(&down))),
        }
        parts.extend(deleted.iter().map(|name| format!("the Node {name} is gone")));
        parts.extend(unnoticed.iter().map(|name| stopped_but_shows_ready(name)));
        if !parts.is_empty() {
            return parts.join(", and ");
        }
        if forecast.outcomes().next().is_some() {
            return "No node is down, but workloads wait".into();
        }
        match &self.node {
            Some(name) => format!("{name} is Ready"),
            None => "Every node is Ready".into(),
        }
    }
}
