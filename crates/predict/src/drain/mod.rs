//! Whether nodes can be drained and rebooted now, and what stands in the way.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use outlive_model::cluster::Pod;
use outlive_model::facts::PodDisruptionBudget;
use outlive_model::text::{count, few};

use crate::forecast::Forecast;
use crate::forecast::pod::{AffectedPod, Outcome};
use crate::index::ClusterIndex;
use crate::outage::simulation::{Delays, play};
use crate::outage::{Outage, Timers};
use crate::what_if::{pods_of, unfold};

/// One reason why it is not safe.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DrainObstacle {
    pub harm: DrainObstacleKind,
    pub text: String,
}

/// In the order in which a person meets them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DrainObstacleKind {
    Quorum,
    Blocks,
    Loses,
    LosesScratch,
    StaysDown,
    GoesDown,
    Unknown,
}

impl DrainObstacleKind {
    /// Its name in JSON. A released code never changes.
    pub fn code(self) -> &'static str {
        match self {
            DrainObstacleKind::Quorum => "quorum",
            DrainObstacleKind::Blocks => "blocks",
            DrainObstacleKind::Loses => "loses",
            DrainObstacleKind::LosesScratch => "loses-empty-dir",
            DrainObstacleKind::StaysDown => "stays-down",
            DrainObstacleKind::GoesDown => "goes-down",
            DrainObstacleKind::Unknown => "unknown",
        }
    }
}

/// It is safe where there is no obstacle. `keeps_scratch` counts the data of an emptyDir as a loss.
pub fn drain(
    index: &ClusterIndex,
    nodes: &[usize],
    timers: Timers,
    keeps_scratch: bool,
) -> (Forecast, Vec<DrainObstacle>) {
    let mut outage = Outage::drain(index, nodes, timers);
    let pods = pods_of(index, nodes);
    let mut evicted = play(index, &outage, &pods, HashSet::new(), &Delays::new());
    evicted.retain(|each| each.fate.outcome != Outcome::PerNode);

    let mut obstacles = BTreeSet::new();
    for (budget, covered) in by_budget(index, &evicted, &mut obstacles).into_values() {
        let standing = Standing::of(index, budget);
        obstacles.extend(standing.blocks(index, budget, &covered));
        if standing.keeps > 0 {
            outage.spared.extend(covered.iter().map(|each| each.pod));
        }
    }
    for AffectedPod { pod, .. } in evicted.iter().filter(|_| keeps_scratch) {
        let scratch = index.pod(*pod).spec().volumes.iter().filter(|volume| volume.empty_dir.0);
        let names: Vec<_> = scratch.map(|volume| &volume.name).collect();
        if !names.is_empty() {
            let text = format!("{}: the data in emptyDir {}", index.name_of(*pod), few(&names));
            obstacles.insert(DrainObstacle { harm: DrainObstacleKind::LosesScratch, text });
        }
    }
    let is_left = |name: &String| {
        (0..index.cluster.nodes.len())
            .any(|node| index.node(node).name() == name && outage.is_alive(index, node))
    };
    let is_drained = |name: &String| nodes.iter().any(|&node| index.node(node).name() == name);
    for (vendor, replica_nodes) in &index.cluster.facts().replica_nodes {
        let Some(reason) = vendor.why_a_last_replica_blocks_a_drain() else { continue };
        let last: Vec<_> = replica_nodes
            .iter()
            .filter(|(_, on)| on.iter().any(is_drained) && !on.iter().any(is_left))
            .map(|(volume, _)| volume)
            .collect();
        if !last.is_empty() {
            obstacles.insert(DrainObstacle {
                harm: DrainObstacleKind::Blocks,
                text: format!("{reason}: {}", few(&last)),
            });
        }
    }
    if let Some(headless) = outage.headless {
        let takes = if headless.is_certain { "takes" } else { "may take" };
        let text = format!("the reboot {takes} {} with it", headless.what);
        obstacles.insert(DrainObstacle { harm: DrainObstacleKind::Quorum, text });
    }
    let settled = unfold(index, &outage, |delays| play(index, &outage, &pods, HashSet::new(), delays));
    let mut forecast = Forecast::new(index, outage, settled, "");
    forecast.warn_of_what_is_unknown(index, nodes.len());
    let mut obstacles: Vec<_> = obstacles.into_iter().chain(in_the_forecast(&forecast)).collect();
    obstacles.sort_by_key(|each| each.harm);
    (forecast, obstacles)
}

type Covered<'a, 'b> = BTreeMap<(&'a str, &'a str), (&'a PodDisruptionBudget, Vec<&'b AffectedPod>)>;

/// The eviction API refuses a Pod that two budgets select, which is noted on the way.
fn by_budget<'a, 'b>(
    index: &ClusterIndex<'a>,
    evicted: &'b [AffectedPod],
    obstacles: &mut BTreeSet<DrainObstacle>,
) -> Covered<'a, 'b> {
    let mut covered = Covered::new();
    for casualty in evicted {
        let pod = index.pod(casualty.pod);
        match index.cluster.facts().budgets_of(pod.namespace(), pod.labels()).collect::<Vec<_>>()[..] {
            [] => {}
            [budget] => covered
                .entry((pod.namespace(), &budget.metadata.name))
                .or_insert((budget, Vec::new()))
                .1
                .push(casualty),
            ref several => {
                let names: Vec<_> = several.iter().map(|budget| &budget.metadata.name).collect();
                let text = format!(
                    "{} is under the budgets {}, and only one may select a Pod",
                    index.name_of(casualty.pod),
                    few(&names)
                );
                obstacles.insert(DrainObstacle { harm: DrainObstacleKind::Blocks, text });
            }
        }
    }
    covered
}

/// A budget as it stands now.
struct Standing {
    ready: i64,
    keeps: i64,
    allows: i64,
}

impl Standing {
    fn of(index: &ClusterIndex, budget: &PodDisruptionBudget) -> Standing {
        let cluster = index.cluster;
        let is_selected =
            |pod: &&Pod| pod.namespace() == budget.metadata.namespace && budget.selects(pod.labels());
        let selected: Vec<_> = cluster.all_pods().filter(is_selected).collect();
        let workloads: BTreeMap<_, _> = selected
            .iter()
            .map(|pod| (cluster.root_owner(pod), cluster.wanted_replicas(pod).unwrap_or(1)))
            .collect();
        let ready = selected.iter().filter(|pod| pod.is_serving()).count() as i64;
        let keeps = budget.required_ready_pods(workloads.values().sum());
        Standing { ready, keeps, allows: budget.disruptions_allowed().unwrap_or(ready - keeps) }
    }

    /// A Pod that is Ready elsewhere gives its share back. One that has nowhere to go keeps it.
    fn blocks(
        &self,
        index: &ClusterIndex,
        budget: &PodDisruptionBudget,
        covered: &[&AffectedPod],
    ) -> Option<DrainObstacle> {
        let lets_unready_go =
            budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || self.ready >= self.keeps;
        let needs_a_share = |each: &&&AffectedPod| {
            index.pod(each.pod).ready || (index.pod(each.pod).started && !lets_unready_go)
        };
        let (stay_away, return_it): (Vec<&&AffectedPod>, Vec<_>) =
            covered.iter().filter(needs_a_share).partition(|each| each.fate.outcome <= Outcome::Stranded);
        let needed = (stay_away.len() + usize::from(!return_it.is_empty())) as i64;
        if needed <= self.allows.max(0) {
            return None;
        }
        let PodDisruptionBudget { metadata, .. } = budget;
        let why = if self.allows > 0 {
            format!(
                "lets {} go, and {} no other node",
                count(self.allows as usize, "Pod"),
                match stay_away.len() {
                    1 => "1 has".into(),
                    several => format!("{several} have"),
                }
            )
        } else {
            format!(
                "lets no Pod go: it keeps {}, and {} Ready",
                self.keeps,
                match self.ready {
                    1 => "1 is".into(),
                    several => format!("{several} are"),
                }
            )
        };
        let text = format!("{}: budget {} {why}", index.name_of(covered[0].pod), metadata.name);
        Some(DrainObstacle { harm: DrainObstacleKind::Blocks, text })
    }
}

fn in_the_forecast(forecast: &Forecast) -> Vec<DrainObstacle> {
    let mut obstacles = Vec::new();
    let mut add = |harm, text| obstacles.push(DrainObstacle { harm, text });
    for row in forecast.rows() {
        let text = format!(
            "{}: {}",
            row.title(),
            row.worst_pod.main_cause().map(ToString::to_string).unwrap_or_default()
        );
        match row.worst_pod.outcome {
            Outcome::Lost => add(DrainObstacleKind::Loses, text),
            Outcome::Stranded | Outcome::Stuck if !row.serving => add(DrainObstacleKind::StaysDown, text),
            Outcome::Unknown => add(DrainObstacleKind::Unknown, text),
            Outcome::Recovers if !row.serving && row.ready_replicas > 0 => {
                add(DrainObstacleKind::GoesDown, format!("{}: it falls below its majority", row.title()))
            }
            _ => {}
        }
    }
    let how_long = |outcome| {
        if outcome == Outcome::Recovers {
            "until its Pods have moved"
        } else {
            "perhaps until the reboot is over"
        }
    };
    for row in &forecast.platform {
        add(
            DrainObstacleKind::GoesDown,
            format!("the cluster's {}, {}, {}", row.role.name(), row.name, how_long(row.gap.outcome)),
        );
    }
    let mut services: Vec<_> = forecast.services.iter().collect();
    services.sort_by_key(|service| service.hosts.is_empty());
    for service in services {
        let hosts: Vec<_> = service.hosts.iter().collect();
        let through = if hosts.is_empty() { String::new() } else { format!("{} through ", few(&hosts)) };
        let text = format!(
            "{through}Service {}/{}, {}",
            service.namespace,
            service.name,
            how_long(service.gap.outcome)
        );
        add(DrainObstacleKind::GoesDown, text);
    }
    for text in forecast.warnings.iter().cloned().chain(forecast.unread.iter().map(ToString::to_string)) {
        add(DrainObstacleKind::Unknown, text);
    }
    obstacles
}
