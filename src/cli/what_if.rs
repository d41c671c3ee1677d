//! Runs `outlive what-if`, which forecasts the loss or the drain of nodes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_model::drill::drilled_nodes;
use outlive_model::object::node::Node;
use outlive_model::text::{did_you_mean, few, quoted};
use outlive_predict::{
    ClusterIndex, DrainObstacle, DrainOptions, Forecast, Outcome, ReleaseSchedule, Timers, assumptions,
    ongoing,
};
use outlive_recover::fence::status::overview::FencerOverview;

use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::doctor::VerdictInputs;
use super::files::{Dump, read_baseline};
use super::forecasting::{ForecastOutputFlags, TimerFlags, check_namespace, find_node, seconds};
use super::output::{print, print_stderr};
use super::{ExitStatus, NamespaceFlags};
use crate::cluster;
use crate::doctor::DEFAULT_WITHIN_SECONDS;
use crate::monitor::decide::history::OutageHistory;
use crate::monitor::silent_nodes;
use crate::monitor::store::RecordConfigMap;
use crate::report::fence;
use crate::report::forecast::account::OutageAccount;
use crate::report::forecast::{drain, json, paragraph, ranking, regressions};
use crate::report::page::ForecastPage;

/// Forecast what happens, and when, if nodes die
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive what-if                   rank every node by what its loss would cost
  outlive what-if edge-1 edge-2
  outlive what-if edge-1 --release-after 120
  outlive what-if edge-1 --drain    can it be rebooted now?
  outlive what-if --zone rack-b
  outlive what-if -o html > site.html
  outlive what-if --baseline yesterday.json
  kubectl get -A -o yaml no,ns,po,deploy,rs,sts,ds,rc,job,cj,pvc,pv,sc,csidriver,quota,svc,ing,pdb \\
    > dump.yaml
  kubectl get -A -o yaml lease,limits,csinode > more.yaml
  kubectl get mutatingwebhookconfiguration,validatingwebhookconfiguration -o yaml > hooks.yaml
  kubectl get -A -o yaml ingressroutes.traefik.io > traefik.yaml              # with Traefik
  kubectl get -A -o yaml replicas.longhorn.io,settings.longhorn.io > lh.yaml  # with Longhorn
  outlive what-if edge-1 --from dump.yaml --from more.yaml --from hooks.yaml   # and the others")]
pub struct Args {
    /// The nodes that die together; without any, each node is tried alone
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Every node of this zone dies too; may be repeated
    #[arg(long = "zone", value_name = "ZONE")]
    zones: Vec<String>,
    /// Read a dump from kubectl get, or - for standard input, in place of a cluster; may be repeated
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// The nodes are released this long after their last heartbeat [default: when the fencer would, if it enforces]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    release_after: Option<i64>,
    /// The nodes are drained and rebooted; exit with 0 only if that is safe now
    #[arg(long, conflicts_with_all = ["release_after", "namespace", "fail_on"])]
    drain: bool,
    /// With --drain, the data in an emptyDir is no loss
    #[arg(long, requires = "drain")]
    delete_emptydir_data: bool,
    /// With --drain, a workload may be away while its Pod moves, or while its operator switches over
    #[arg(long, requires = "drain")]
    allow_restarts: bool,
    /// Report only what is worse than in this earlier output of --format json
    #[arg(long, value_name = "FILE", conflicts_with = "drain")]
    baseline: Option<PathBuf>,
    /// The form of the report
    #[arg(long, short = 'o', value_enum, default_value = "text", help_heading = "Output")]
    format: WhatIfFormat,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WhatIfFormat {
    Text,
    Json,
    Html,
}

struct ForecastInput {
    cluster: Cluster,
    /// This is the version of Kubernetes.
    version: String,
    fencer: Option<FencerOverview>,
    missing: Vec<ObjectKind>,
    /// Only a drain asks which nodes have stopped sending heartbeats.
    silent_nodes: BTreeSet<String>,
    /// The page shows the outages that the monitor has recorded.
    history: OutageHistory,
    /// Only a page of the whole site has a verdict. The page is still of use if the verdict failed.
    verdict_inputs: Option<Result<VerdictInputs>>,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        ensure!(
            self.format != WhatIfFormat::Html || self.baseline.is_none(),
            "--format html shows the whole forecast, so it cannot be used with --baseline"
        );
        let baseline = self.baseline.as_deref().map(read_baseline).transpose()?;
        let ForecastInput { cluster, version, fencer, missing, silent_nodes, history, verdict_inputs } =
            self.read_cluster().await?;
        let namespace = self.scope.namespace_or("");
        check_namespace(&cluster, namespace)?;
        let failing_nodes = self.failing_nodes(&cluster)?;
        for warning in cluster.on_node_loss_warnings() {
            print_stderr(paragraph("warning: ", &warning).trim_end());
        }
        // `--release-after` replaces the fencer's own times.
        let fencer = if self.release_after.is_some() { None } else { fencer };
        let mut index = ClusterIndex::new(&cluster);
        if let Some(releases) =
            self.release_after.map(ReleaseSchedule::After).or(fencer.as_ref().map(FencerOverview::releases))
        {
            index.releases = releases;
        }
        let timers = self.timers.or_defaults_of(&version);
        if self.drain {
            index.silent_nodes = silent_nodes;
            index.drilled_nodes = drilled_nodes(&cluster.nodes, Timestamp::now());
            return self.drain(&index, &failing_nodes, timers, missing);
        }
        let mut forecast = if failing_nodes.is_empty() {
            outlive_predict::rank_nodes(&index, timers, namespace)
        } else {
            outlive_predict::what_if(&index, &failing_nodes, timers, namespace)
        };
        forecast.warn_of_what_is_unknown(&index, failing_nodes.len().max(1));
        forecast.missing = missing;
        let verdict = verdict_inputs.map(|inputs| {
            inputs.map(|inputs| {
                inputs.verdict(&index, timers, &forecast, fencer.as_ref(), DEFAULT_WITHIN_SECONDS)
            })
        });
        let down: Vec<_> = cluster.nodes.iter().filter(|node| !node.is_ready()).map(Node::name).collect();
        if !down.is_empty() {
            forecast.warnings.push(format!("down already, and counted as away: {}", few(&down)));
        }
        forecast.fencer =
            fencer.as_ref().map(|fencer| fence::in_a_forecast(fencer, &forecast.nodes)).unwrap_or_default();
        let is_any_released = forecast.nodes.iter().any(|impact| impact.released_at.is_some());
        forecast.assumptions =
            assumptions(timers, if is_any_released { &index.releases } else { &ReleaseSchedule::Never });
        if !self.from.is_empty() {
            forecast.assumptions.push("of each kind that it has, the dump holds every object".into());
        }
        let names: Vec<_> = failing_nodes.iter().map(|&node| cluster.nodes[node].name()).collect();
        let worse = baseline.as_ref().map(|baseline| baseline.narrow(&mut forecast));
        let unscheduled =
            baseline.map(|baseline| baseline.unscheduled(&index, namespace)).unwrap_or_default();
        forecast
            .warnings
            .extend(unscheduled.iter().map(|name| format!("{name} is down: no node can take its Pods")));
        let is_any_down = !unscheduled.is_empty();
        let status = self.printing.finish(&forecast, |colour| match (self.format, worse, &names[..]) {
            (WhatIfFormat::Json, ..) => json(&forecast, None),
            (WhatIfFormat::Html, ..) => {
                let now = Timestamp::now();
                let outage = ongoing::why(&index, timers, now, namespace);
                let only = format!("only namespace {namespace} is shown; a node's loss may cost others more");
                let mut notices = if namespace.is_empty() { Vec::new() } else { vec![only] };
                if let Some(Err(error)) = &verdict {
                    notices.push(format!("there is no verdict: {error:#}"));
                }
                ForecastPage {
                    together: names.len() > 1,
                    notices,
                    verdict: verdict.as_ref().and_then(|verdict| verdict.as_ref().ok()),
                    accounts: &OutageAccount::all(&index, &outage, fencer.as_ref(), timers, now),
                    ..ForecastPage::new(&forecast, &outage, &history, now)
                }
                .html()
            }
            (_, Some(worse), _) => regressions(&forecast, &worse, is_any_down, colour),
            (.., []) => ranking(&forecast),
            (.., [name]) => self.printing.story(&forecast, &format!("If {name} dies"), colour),
            _ => self.printing.story(&forecast, &format!("If {} die", names.join(", ")), colour),
        })?;
        Ok(if is_any_down { status.max(self.printing.status_of(Outcome::Stranded)) } else { status })
    }

    fn drain(
        &self,
        index: &ClusterIndex,
        nodes: &[usize],
        timers: Timers,
        missing: Vec<ObjectKind>,
    ) -> Result<ExitStatus> {
        ensure!(!nodes.is_empty(), "name the nodes to drain, as in: outlive what-if NODE --drain");
        let options = DrainOptions {
            deletes_empty_dir_data: self.delete_emptydir_data,
            allows_restarts: self.allow_restarts,
        };
        let (forecast, mut obstacles) = outlive_predict::drain(index, nodes, timers, options);
        obstacles.extend(DrainObstacle::of_missing_kinds(&missing));
        let forecast = Forecast { missing, ..forecast };
        print(match self.format {
            WhatIfFormat::Text => drain(&forecast, &obstacles, options, self.printing.verbose),
            WhatIfFormat::Json => json(&forecast, Some(&obstacles)),
            WhatIfFormat::Html => bail!("--drain needs --format text or --format json"),
        })?;
        Ok(if obstacles.is_empty() { ExitStatus::Clean } else { ExitStatus::Found })
    }

    async fn read_cluster(&self) -> Result<ForecastInput> {
        if self.from.is_empty() {
            let api = self.connection.open().await?;
            let stored = if self.format == WhatIfFormat::Html {
                RecordConfigMap::read(&api, &self.connection.outlive_namespace).await.ok()
            } else {
                None
            };
            let empty = if self.shows_a_verdict() { Cluster::with_templates() } else { Cluster::default() };
            let mut cluster = cluster::snapshot::read_into(&api, empty).await?;
            let fencer = self.fencer.store(&api).overview().await;
            let mut verdict_inputs = None;
            if self.shows_a_verdict() {
                verdict_inputs = Some(
                    VerdictInputs::read(&api, &self.connection, &mut cluster, fencer.as_ref().err()).await,
                );
            }
            let fencer = fencer.ok().flatten();
            let mut silent = BTreeSet::new();
            if self.drain {
                silent.extend(silent_nodes::read(&api, fencer.as_ref(), Timestamp::now()).await.into_keys());
            }
            return Ok(ForecastInput {
                silent_nodes: silent,
                verdict_inputs,
                history: stored.and_then(|stored| stored.contents().history).unwrap_or_default(),
                cluster,
                version: api.version().await,
                fencer,
                missing: Vec::new(),
            });
        }
        let Dump { cluster, missing } = Dump::read(&self.from)?;
        let version = cluster.nodes[0].status.node_info.kubelet_version.clone();
        Ok(ForecastInput {
            cluster,
            version,
            fencer: None,
            missing,
            silent_nodes: BTreeSet::new(),
            history: OutageHistory::default(),
            verdict_inputs: self.shows_a_verdict().then(|| Ok(VerdictInputs::of_a_dump())),
        })
    }

    /// The verdict is about the whole site as it is, so it could contradict any other forecast.
    fn shows_a_verdict(&self) -> bool {
        self.format == WhatIfFormat::Html
            && self.nodes.is_empty()
            && self.zones.is_empty()
            && self.scope.namespace_or("").is_empty()
            && self.release_after.is_none()
    }

    fn failing_nodes(&self, cluster: &Cluster) -> Result<Vec<usize>> {
        let mut failing_nodes =
            self.nodes.iter().map(|name| find_node(cluster, name)).collect::<Result<BTreeSet<_>>>()?;
        for zone in &self.zones {
            let members: Vec<_> =
                (0..cluster.nodes.len()).filter(|&node| cluster.nodes[node].zone() == Some(zone)).collect();
            let known = cluster.nodes.iter().filter_map(Node::zone);
            ensure!(
                !members.is_empty(),
                "no node has the label topology.kubernetes.io/zone={}{}",
                quoted(zone),
                did_you_mean(zone, known)
            );
            failing_nodes.extend(members);
        }
        Ok(failing_nodes.into_iter().collect())
    }
}
