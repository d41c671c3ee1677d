//! `outlive what-if`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::forecasting::{Printing, TimerFlags, assumptions, check_namespace, find_node};
use super::{Scope, Status, inputs};
use crate::cluster::{self, Connection};
use crate::forecast::{self, Index, Part, Snapshot};
use crate::manifest::{self, Broken};
use crate::object::group_of;
use crate::object::node::Node;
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
        let (snapshot, gaps, version) = if self.from.is_empty() {
            let api = self.connection.open().await?;
            let (snapshot, gaps) = cluster::snapshot::read(&api).await?;
            (snapshot, gaps, api.version().await)
        } else {
            let snapshot = self.dump().map_err(|broken| {
                anyhow!(
                    "{}{}: {}",
                    broken.file,
                    broken.place.map(|place| format!(":{}", place.line)).unwrap_or_default(),
                    broken.cause
                )
            })?;
            ensure!(
                !snapshot.nodes.is_empty() && !snapshot.pods.is_empty(),
                "the dump needs nodes and Pods; see the example in --help"
            );
            let version = snapshot.nodes[0].status.node_info.kubelet_version.clone();
            (snapshot, Vec::new(), version)
        };
        check_namespace(&snapshot, self.scope.or(""))?;
        let (index, timers, victims) =
            (Index::new(&snapshot), self.timers.over(&version), self.victims(&snapshot)?);
        let mut forecast = match victims[..] {
            [] => forecast::rank(&index, timers, self.scope.or("")),
            _ => forecast::what_if(&index, &victims, timers, self.scope.or("")),
        };
        forecast.warnings.extend(gaps.iter().map(ToString::to_string));
        forecast.assumptions = assumptions(timers);
        forecast
            .assumptions
            .extend((!self.from.is_empty()).then(|| "the dump holds every Pod, quota and CSI driver".into()));
        let names: Vec<_> = victims.iter().map(|&node| snapshot.nodes[node].name()).collect();
        self.printing.finish(&forecast, |colour| match names[..] {
            [] => ranking(&forecast),
            [name] => story(&forecast, &format!("If {name} dies"), colour),
            _ => story(&forecast, &format!("If {} die", names.join(", ")), colour),
        })
    }

    fn victims(&self, snapshot: &Snapshot) -> Result<Vec<usize>> {
        let mut victims =
            self.nodes.iter().map(|name| find_node(snapshot, name)).collect::<Result<BTreeSet<_>>>()?;
        for zone in &self.zones {
            let members: Vec<_> =
                (0..snapshot.nodes.len()).filter(|&node| snapshot.nodes[node].zone() == Some(zone)).collect();
            let known = snapshot.nodes.iter().filter_map(Node::zone);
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

    fn dump(&self) -> Result<Snapshot, Broken> {
        let (mut snapshot, mut seen) = (Snapshot::default(), BTreeSet::new());
        for path in inputs::files(&self.from, &[]) {
            let source = inputs::read(&path?)?;
            for object in manifest::objects(&source.text) {
                let object =
                    object.map_err(|error| Broken::at(&source, error.offset..error.offset, error.cause))?;
                let Some(part) = Part::of(group_of(&object.api_version), &object.kind) else { continue };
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
                    snapshot.add(part, &json.to_string()).map_err(failed)?;
                }
            }
        }
        Ok(snapshot)
    }
}
