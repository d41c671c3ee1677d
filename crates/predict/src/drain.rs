//! Whether nodes can be drained and rebooted now, and what stands in the way.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use outlive_model::cluster::Pod;
use outlive_model::facts::Budget;
use outlive_model::text::{count, few};

use super::forecast::Forecast;
use super::index::Index;
use super::outage::{Outage, Timers};
use super::pod_forecast::{Casualty, Outcome};
use super::scenario::{pods_of, unfold};
use super::simulation::{Delays, play};

/// One reason why it is not safe.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub harm: Harm,
    pub text: String,
}

/// In the order in which a person meets them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Quorum,
    Blocks,
    Loses,
    LosesScratch,
    StaysDown,
    GoesDown,
    Unknown,
}

impl Harm {
    /// Its name in JSON. A released code never changes.
    pub fn code(self) -> &'static str {
        match self {
            Harm::Quorum => "quorum",
            Harm::Blocks => "blocks",
            Harm::Loses => "loses",
            Harm::LosesScratch => "loses-empty-dir",
            Harm::StaysDown => "stays-down",
            Harm::GoesDown => "goes-down",
            Harm::Unknown => "unknown",
        }
    }
}

/// It is safe where there is no obstacle. `keeps_scratch` counts the data of an emptyDir as a loss.
pub fn drain(
    index: &Index,
    nodes: &[usize],
    timers: Timers,
    keeps_scratch: bool,
) -> (Forecast, Vec<Obstacle>) {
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
    for Casualty { pod, .. } in evicted.iter().filter(|_| keeps_scratch) {
        let scratch = index.pod(*pod).spec().volumes.iter().filter(|volume| volume.empty_dir.0);
        let names: Vec<_> = scratch.map(|volume| &volume.name).collect();
        if !names.is_empty() {
            let text = format!("{}: the data in emptyDir {}", index.name_of(*pod), few(&names));
            obstacles.insert(Obstacle { harm: Harm::LosesScratch, text });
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
            obstacles.insert(Obstacle { harm: Harm::Blocks, text: format!("{reason}: {}", few(&last)) });
        }
    }
    if let Some(headless) = outage.headless {
        let takes = if headless.is_certain { "takes" } else { "may take" };
        let text = format!("the reboot {takes} {} with it", headless.what);
        obstacles.insert(Obstacle { harm: Harm::Quorum, text });
    }
    let settled = unfold(index, &outage, |delays| play(index, &outage, &pods, HashSet::new(), delays));
    let mut forecast = Forecast::new(index, outage, settled, "");
    forecast.name_the_gaps(index, nodes.len());
    let mut obstacles: Vec<_> = obstacles.into_iter().chain(in_the_forecast(&forecast)).collect();
    obstacles.sort_by_key(|each| each.harm);
    (forecast, obstacles)
}

type Covered<'a, 'b> = BTreeMap<(&'a str, &'a str), (&'a Budget, Vec<&'b Casualty>)>;

/// The eviction API refuses a Pod that two budgets select, which is noted on the way.
fn by_budget<'a, 'b>(
    index: &Index<'a>,
    evicted: &'b [Casualty],
    obstacles: &mut BTreeSet<Obstacle>,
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
                obstacles.insert(Obstacle { harm: Harm::Blocks, text });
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
    fn of(index: &Index, budget: &Budget) -> Standing {
        let cluster = index.cluster;
        let is_selected =
            |pod: &&Pod| pod.namespace() == budget.metadata.namespace && budget.selects(pod.labels());
        let selected: Vec<_> = cluster.all_pods().filter(is_selected).collect();
        let workloads: BTreeMap<_, _> = selected
            .iter()
            .map(|pod| (cluster.root_owner(pod), cluster.wanted_replicas(pod).unwrap_or(1)))
            .collect();
        let ready = selected.iter().filter(|pod| pod.is_serving()).count() as i64;
        let keeps = budget.keeps(workloads.values().sum());
        Standing { ready, keeps, allows: budget.allows_now().unwrap_or(ready - keeps) }
    }

    /// A Pod that is Ready elsewhere gives its share back. One that has nowhere to go keeps it.
    fn blocks(&self, index: &Index, budget: &Budget, covered: &[&Casualty]) -> Option<Obstacle> {
        let lets_unready_go =
            budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || self.ready >= self.keeps;
        let needs_a_share = |each: &&&Casualty| {
            index.pod(each.pod).ready || (index.pod(each.pod).started && !lets_unready_go)
        };
        let (stay_away, return_it): (Vec<&&Casualty>, Vec<_>) =
            covered.iter().filter(needs_a_share).partition(|each| each.fate.outcome <= Outcome::Stranded);
        let needed = (stay_away.len() + usize::from(!return_it.is_empty())) as i64;
        if needed <= self.allows.max(0) {
            return None;
        }
        let Budget { metadata, .. } = budget;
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
        Some(Obstacle { harm: Harm::Blocks, text })
    }
}

fn in_the_forecast(forecast: &Forecast) -> Vec<Obstacle> {
    let mut obstacles = Vec::new();
    let mut add = |harm, text| obstacles.push(Obstacle { harm, text });
    for row in forecast.rows() {
        let text = format!(
            "{}: {}",
            row.title(),
            row.fate.main_cause().map(ToString::to_string).unwrap_or_default()
        );
        match row.fate.outcome {
            Outcome::Lost => add(Harm::Loses, text),
            Outcome::Stranded | Outcome::Stuck if !row.serving => add(Harm::StaysDown, text),
            Outcome::Unknown => add(Harm::Unknown, text),
            Outcome::Recovers if !row.serving && row.left > 0 => {
                add(Harm::GoesDown, format!("{}: it falls below its majority", row.title()))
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
            Harm::GoesDown,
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
        add(Harm::GoesDown, text);
    }
    for text in forecast.warnings.iter().cloned().chain(forecast.unread.iter().map(ToString::to_string)) {
        add(Harm::Unknown, text);
    }
    obstacles
}
