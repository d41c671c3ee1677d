//! `outlive what-if`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::connection::{Connection, FencerHome};
use super::files::inputs;
use super::forecasting::{Printing, TimerFlags, assumptions, check_namespace, find_node, seconds};
use super::{Scope, Status};
use crate::api::{self};
use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::object::group_of;
use crate::model::object::node::Node;
use crate::predict::{self, Index, Releases};
use crate::prevent::manifest::{self, Broken};
use crate::recover::fence::overview::Overview;
use crate::report::fence;
use crate::report::forecast::{ranking, story};
use crate::text::{did_you_mean, quoted};

/// Forecast what happens, and when, if nodes die
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive what-if                   rank every node by what its loss would cost
  outlive what-if edge-1 edge-2
  outlive what-if edge-1 --release-after 120
  outlive what-if --zone rack-b
  kubectl get -A -o yaml no,po,deploy,rs,sts,ds,rc,job,pvc,pv,csidriver,quota > dump.yaml
  outlive what-if edge-1 --from dump.yaml")]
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
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    fencer: FencerHome,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let (cluster, version, fencer) = self.read_cluster().await?;
        let namespace = self.scope.or("");
        check_namespace(&cluster, namespace)?;
        let victims = self.victims(&cluster)?;
        let fencer = fencer.filter(|_| self.release_after.is_none());
        let mut index = Index::new(&cluster);
        if let Some(releases) =
            self.release_after.map(Releases::After).or(fencer.as_ref().map(Overview::releases))
        {
            index.releases = releases;
        }
        let timers = self.timers.over(&version);
        let mut forecast = if victims.is_empty() {
            predict::rank(&index, timers, namespace)
        } else {
            predict::what_if(&index, &victims, timers, namespace)
        };
        forecast.warnings.extend(cluster.unread.iter().map(ToString::to_string));
        forecast.fencer =
            fencer.map(|fencer| fence::in_a_forecast(&fencer, &forecast.nodes)).unwrap_or_default();
        let is_any_released = forecast.nodes.iter().any(|cost| cost.released_at.is_some());
        forecast.assumptions =
            assumptions(timers, if is_any_released { &index.releases } else { &Releases::Never });
        if !self.from.is_empty() {
            forecast.assumptions.push("the dump holds every Pod, quota and CSI driver".into());
        }
        let names: Vec<_> = victims.iter().map(|&node| cluster.nodes[node].name()).collect();
        self.printing.finish(&forecast, |colour| match names[..] {
            [] => ranking(&forecast),
            [name] => story(&forecast, &format!("If {name} dies"), colour),
            _ => story(&forecast, &format!("If {} die", names.join(", ")), colour),
        })
    }

    /// Returns its version of Kubernetes and its fencer too.
    async fn read_cluster(&self) -> Result<(Cluster, String, Option<Overview>)> {
        if self.from.is_empty() {
            let api = self.connection.open().await?;
            return Ok((
                api::cluster::read(&api).await?,
                api.version().await,
                self.fencer.overview(&api).await,
            ));
        }
        let cluster = self.dump().map_err(|broken| match broken.place {
            Some(place) => anyhow!("{}:{}: {}", broken.file, place.line, broken.cause),
            None => anyhow!("{}: {}", broken.file, broken.cause),
        })?;
        ensure!(!cluster.nodes.is_empty(), "the dump has no nodes; see the example in --help");
        ensure!(!cluster.pods.is_empty(), "the dump has no Pods; see the example in --help");
        let version = cluster.nodes[0].status.node_info.kubelet_version.clone();
        Ok((cluster, version, None))
    }

    fn victims(&self, cluster: &Cluster) -> Result<Vec<usize>> {
        let mut victims =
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
            victims.extend(members);
        }
        Ok(victims.into_iter().collect())
    }

    fn dump(&self) -> Result<Cluster, Broken> {
        let mut cluster = Cluster::default();
        let mut seen = BTreeSet::new();
        for path in inputs::files(&self.from, &[]) {
            let source = inputs::read(&path?)?;
            for object in manifest::objects(&source.text) {
                let object =
                    object.map_err(|error| Broken::at(&source, error.offset..error.offset, error.cause))?;
                let Some(kind) = ObjectKind::of(group_of(&object.api_version), &object.kind) else {
                    continue;
                };
                let json = object.node.to_json();
                // Dumps overlap, and a Pod that is counted twice takes room twice.
                let meta = &json["metadata"];
                if !seen.insert((kind, meta["namespace"].to_string(), meta["name"].to_string())) {
                    continue;
                }
                if let Err(error) = cluster.add(kind, &json.to_string()) {
                    let cause = format!("this {kind} cannot be read: {error}");
                    return Err(Broken::at(&source, object.node.span.clone(), cause));
                }
            }
        }
        Ok(cluster)
    }
}
