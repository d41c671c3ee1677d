//! `outlive what-if`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::connection::{Connection, FencerHome};
use super::files::Dump;
use super::forecasting::{Printing, TimerFlags, assumptions, check_namespace, find_node, seconds};
use super::{Scope, Status};
use crate::api::{self};
use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::object::node::Node;
use crate::predict::{self, Forecast, Index, Releases};
use crate::recover::fence::overview::Overview;
use crate::report::fence;
use crate::report::forecast::ranking;
use crate::text::{did_you_mean, quoted};

/// Forecast what happens, and when, if nodes die
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive what-if                   rank every node by what its loss would cost
  outlive what-if edge-1 edge-2
  outlive what-if edge-1 --release-after 120
  outlive what-if edge-1 --drain    can it be rebooted now?
  outlive what-if --zone rack-b
  kubectl get -A -o yaml no,ns,po,deploy,rs,sts,ds,rc,job,cj,pvc,pv,sc,csidriver,quota,svc,ing,pdb \\
    > dump.yaml
  kubectl get -A -o yaml lease,mutatingwebhookconfiguration,validatingwebhookconfiguration \\
    > more.yaml
  outlive what-if edge-1 --from dump.yaml --from more.yaml")]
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

struct Reading {
    cluster: Cluster,
    /// Of Kubernetes.
    version: String,
    fencer: Option<Overview>,
    missing: Vec<ObjectKind>,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let Reading { cluster, version, fencer, missing } = self.read_cluster().await?;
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
        if self.drain {
            ensure!(!victims.is_empty(), "name the nodes to drain, as in: outlive what-if NODE --drain");
            let (forecast, obstacles) = predict::drain(&index, &victims, timers, !self.delete_emptydir_data);
            return self.printing.finish_drain(&Forecast { missing, ..forecast }, &obstacles);
        }
        let mut forecast = if victims.is_empty() {
            predict::rank(&index, timers, namespace)
        } else {
            predict::what_if(&index, &victims, timers, namespace)
        };
        forecast.name_the_gaps(&index, victims.len().max(1));
        forecast.missing = missing;
        forecast.fencer =
            fencer.map(|fencer| fence::in_a_forecast(&fencer, &forecast.nodes)).unwrap_or_default();
        let is_any_released = forecast.nodes.iter().any(|cost| cost.released_at.is_some());
        forecast.assumptions =
            assumptions(timers, if is_any_released { &index.releases } else { &Releases::Never });
        if !self.from.is_empty() {
            forecast.assumptions.push("of each kind that it has, the dump holds every object".into());
        }
        let names: Vec<_> = victims.iter().map(|&node| cluster.nodes[node].name()).collect();
        self.printing.finish(&forecast, |colour| match names[..] {
            [] => ranking(&forecast),
            [name] => self.printing.story(&forecast, &format!("If {name} dies"), colour),
            _ => self.printing.story(&forecast, &format!("If {} die", names.join(", ")), colour),
        })
    }

    async fn read_cluster(&self) -> Result<Reading> {
        if self.from.is_empty() {
            let api = self.connection.open().await?;
            return Ok(Reading {
                cluster: api::cluster::read(&api).await?,
                version: api.version().await,
                fencer: self.fencer.overview(&api).await,
                missing: Vec::new(),
            });
        }
        let Dump { cluster, missing } = Dump::read(&self.from)?;
        let version = cluster.nodes[0].status.node_info.kubelet_version.clone();
        Ok(Reading { cluster, version, fencer: None, missing })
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
}
