//! `outlive what-if`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::forecasting::{Printing, TimerFlags, assumptions, check_namespace, find_node};
use super::{Scope, Status, inputs};
use crate::api::{self, Connection};
use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::object::group_of;
use crate::model::object::node::Node;
use crate::predict::{self, Index};
use crate::prevent::manifest::{self, Broken};
use crate::report::forecast::{ranking, story};
use crate::text::{did_you_mean, quoted};

/// Forecast what happens, and when, if nodes die
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive what-if                   rank every node by what its loss would cost
  outlive what-if edge-1 edge-2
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
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let (cluster, version) = if self.from.is_empty() {
            let api = self.connection.open().await?;
            (api::cluster::read(&api).await?, api.version().await)
        } else {
            let cluster = self.dump().map_err(|broken| {
                anyhow!(
                    "{}{}: {}",
                    broken.file,
                    broken.place.map(|place| format!(":{}", place.line)).unwrap_or_default(),
                    broken.cause
                )
            })?;
            ensure!(
                !cluster.nodes.is_empty() && !cluster.pods.is_empty(),
                "the dump needs nodes and Pods; see the example in --help"
            );
            let version = cluster.nodes[0].status.node_info.kubelet_version.clone();
            (cluster, version)
        };
        check_namespace(&cluster, self.scope.or(""))?;
        let (index, timers, victims) =
            (Index::new(&cluster), self.timers.over(&version), self.victims(&cluster)?);
        let mut forecast = match victims[..] {
            [] => predict::rank(&index, timers, self.scope.or("")),
            _ => predict::what_if(&index, &victims, timers, self.scope.or("")),
        };
        forecast.warnings.extend(cluster.unread.iter().map(ToString::to_string));
        forecast.assumptions = assumptions(timers);
        forecast
            .assumptions
            .extend((!self.from.is_empty()).then(|| "the dump holds every Pod, quota and CSI driver".into()));
        let names: Vec<_> = victims.iter().map(|&node| cluster.nodes[node].name()).collect();
        self.printing.finish(&forecast, |colour| match names[..] {
            [] => ranking(&forecast),
            [name] => story(&forecast, &format!("If {name} dies"), colour),
            _ => story(&forecast, &format!("If {} die", names.join(", ")), colour),
        })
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
        let (mut cluster, mut seen) = (Cluster::default(), BTreeSet::new());
        for path in inputs::files(&self.from, &[]) {
            let source = inputs::read(&path?)?;
            for object in manifest::objects(&source.text) {
                let object =
                    object.map_err(|error| Broken::at(&source, error.offset..error.offset, error.cause))?;
                let Some(part) = ObjectKind::of(group_of(&object.api_version), &object.kind) else {
                    continue;
                };
                let json = object.node.to_json();
                // Dumps overlap, and a Pod that is counted twice takes room twice.
                if seen.insert(format!(
                    "{}/{}/{}",
                    object.kind, json["metadata"]["namespace"], json["metadata"]["name"]
                )) {
                    let failed = |error| {
                        Broken::at(
                            &source,
                            object.node.span.clone(),
                            format!("this {} cannot be read: {error}", object.kind),
                        )
                    };
                    cluster.add(part, &json.to_string()).map_err(failed)?;
                }
            }
        }
        Ok(cluster)
    }
}
