//! Decides whether nodes can be drained and rebooted now, and lists the obstacles.

mod budget;
mod outcomes;
mod reboot_gate;
mod unsettled;
mod webhooks;

use std::collections::{BTreeSet, HashSet};

use outlive_model::ObjectKind;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::few;
use outlive_model::vendors;
use strum::{EnumIter, EnumMessage, IntoStaticStr};

use self::budget::BudgetEffects;
pub use self::reboot_gate::{blocked_reboots, down_during_a_reboot, reboot_obstacles};
pub use self::unsettled::why_unsettled;
use crate::forecast::Forecast;
use crate::forecast::pod::{AffectedPod, Outcome};
use crate::index::ClusterIndex;
use crate::outage::simulation::{CreationDelays, simulate};
use crate::outage::{Outage, Timers, storage_daemons};
use crate::what_if::{pods_of, simulate_with_waits};

/// An obstacle is one reason why a drain is not safe.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DrainObstacle {
    pub kind: DrainObstacleKind,
    pub text: String,
}

impl DrainObstacle {
    /// Returns the obstacles of a dump that lacks these kinds, although its objects call for them.
    pub fn of_missing_kinds(missing: &[ObjectKind]) -> impl Iterator<Item = DrainObstacle> {
        vendors::replica_kinds().filter(|kind| missing.contains(kind)).map(|kind| DrainObstacle {
            kind: DrainObstacleKind::Unknown,
            text: format!(
                "the drain may take the last replica of a volume. To tell, add {} to the dump",
                kind.resource()
            ),
        })
    }
}

/// The kinds are in the order in which a person meets them.
///
/// Each comment is a line in `docs/forecast-codes.md`. A released code never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumMessage, IntoStaticStr)]
pub enum DrainObstacleKind {
    /// Another node is cordoned, down, released or in a drill, or has stopped sending heartbeats.
    #[strum(serialize = "other-node-away")]
    OtherNodeAway,
    /// A Longhorn volume rebuilds a replica, or has a failed replica that waits for its rebuild.
    #[strum(serialize = "rebuilding")]
    Rebuilding,
    /// A workload's Pods on other nodes are not Ready, so the drain would take its last serving Pod or its majority.
    #[strum(serialize = "not-back")]
    NotBack,
    /// The reboot stops the control plane, or takes the quorum of the control plane or of a storage system.
    #[strum(serialize = "quorum")]
    Quorum,
    /// The drain would not finish. A PodDisruptionBudget allows too few evictions, two of them select one Pod, the
    /// storage system protects the last replica of a volume, or a webhook that must allow an eviction would be down.
    #[strum(serialize = "blocks")]
    Blocks,
    /// A bare Pod would be lost, or a Job would fail because it has no retry left.
    #[strum(serialize = "loses")]
    Loses,
    /// The data in an `emptyDir` would be lost. `--delete-emptydir-data` accepts that, as it does for kubectl.
    #[strum(serialize = "loses-empty-dir")]
    LosesEmptyDir,
    /// A workload cannot move to another node, and no other replica serves.
    #[strum(serialize = "stays-down")]
    StaysDown,
    /// A Service, a host, a StatefulSet's majority or a part of the platform would be down, at least while its Pods move.
    /// `--allow-restarts` accepts what is down only for that long.
    #[strum(serialize = "goes-down")]
    GoesDown,
    /// A workload's outcome is `unknown`, the forecast warns of something that it cannot tell, or outlive could not list a kind.
    /// A dump that lacks the replicas of its volumes counts too.
    #[strum(serialize = "unknown")]
    Unknown,
}

impl DrainObstacleKind {
    pub fn code(self) -> &'static str {
        self.into()
    }
}

/// The options say what the person who drains is willing to pay.
#[derive(Debug, Clone, Copy, Default)]
pub struct DrainOptions {
    /// The data in an emptyDir may be lost.
    pub deletes_empty_dir_data: bool,
    /// A workload may be away while its Pods move, or while its operator switches over.
    pub allows_restarts: bool,
}

/// Forecasts a drain, which is safe if it has no obstacle.
pub fn drain(
    index: &ClusterIndex,
    nodes: &[usize],
    timers: Timers,
    options: DrainOptions,
) -> (Forecast, Vec<DrainObstacle>) {
    let (forecast, mut obstacles) = drain_of_a_settled_site(index, nodes, timers, options);
    obstacles.extend(BTreeSet::from_iter(why_unsettled(index, nodes)));
    obstacles.sort_by_key(|each| each.kind);
    (forecast, obstacles)
}

/// This leaves out the obstacles that [`why_unsettled`] finds.
fn drain_of_a_settled_site(
    index: &ClusterIndex,
    nodes: &[usize],
    timers: Timers,
    options: DrainOptions,
) -> (Forecast, Vec<DrainObstacle>) {
    let mut outage = Outage::drain(index, nodes, timers);
    let pods = pods_of(index, nodes);
    let mut evicted = simulate(index, &outage, &pods, HashSet::new(), &CreationDelays::new());
    evicted.retain(|each| each.forecast.outcome != Outcome::PerNode);

    let BudgetEffects { mut obstacles, spared } = budget::effects(index, &outage, &evicted);
    outage.spared = spared;
    let webhooks = webhooks::effects(index, &outage, &evicted);
    obstacles.extend(webhooks.obstacles);
    if !options.deletes_empty_dir_data {
        obstacles.extend(evicted.iter().filter_map(|each| empty_dir_loss(index, each)));
    }
    obstacles.extend(last_replicas(index, &outage, nodes));
    obstacles.extend(storage_quorums(index, &outage, &pods));
    if let Some(down) = outage.control_plane_down {
        let stops = if down.is_certain { "stops" } else { "may stop" };
        let text = format!("the reboot {stops} {}", down.what);
        obstacles.insert(DrainObstacle { kind: DrainObstacleKind::Quorum, text });
    }
    let is_redundant =
        |pod: &usize| storage_daemons::redundant_role(index, &outage, index.pod(*pod)).is_some();
    let redundant =
        evicted.iter().map(|each| each.pod).filter(is_redundant).map(|pod| index.name_of(pod)).collect();
    let settled =
        simulate_with_waits(index, &outage, |delays| simulate(index, &outage, &pods, HashSet::new(), delays));
    let mut forecast = Forecast::new(index, outage, settled, "");
    forecast.warn_of_what_is_unknown(index, nodes.len());
    let mut obstacles: Vec<_> =
        obstacles.into_iter().chain(outcomes::obstacles(&forecast, &redundant, options)).collect();
    obstacles.sort_by_key(|each| each.kind);
    // These warnings come last, because they are no obstacles.
    forecast.warnings.extend(webhooks.warnings);
    (forecast, obstacles)
}

fn empty_dir_loss(index: &ClusterIndex, evicted: &AffectedPod) -> Option<DrainObstacle> {
    let pod = index.pod(evicted.pod);
    let empty_dirs = pod.spec().volumes.iter().filter(|volume| volume.empty_dir.0).map(|volume| &volume.name);
    let names: Vec<_> = empty_dirs.filter(|name| !vendors::is_scratch_space(&pod.workload, name)).collect();
    // With either choice, the owner says that the data on the node may be lost.
    let may_be_lost = matches!(index.cluster.on_node_loss(pod), Some(OnNodeLoss::Move | OnNodeLoss::Accept));
    if names.is_empty() || may_be_lost {
        return None;
    }
    let text = format!("{}: the data in emptyDir {}", index.name_of(evicted.pod), few(&names));
    Some(DrainObstacle { kind: DrainObstacleKind::LosesEmptyDir, text })
}

/// An owner can accept that one daemon is down, but not that the whole storage system stops.
fn storage_quorums(index: &ClusterIndex, outage: &Outage, pods: &[usize]) -> BTreeSet<DrainObstacle> {
    let obstacle = |&pod: &usize| {
        let system = storage_daemons::role_without_quorum(index, outage, index.pod(pod))?.system_name;
        let text = format!(
            "{system} loses its quorum without {}: too few of its other daemons serve",
            index.name_of(pod)
        );
        Some(DrainObstacle { kind: DrainObstacleKind::Quorum, text })
    };
    pods.iter().filter_map(obstacle).collect()
}

/// Some storage systems block the drain of a node that has the last replica of a volume.
fn last_replicas(index: &ClusterIndex, outage: &Outage, nodes: &[usize]) -> Vec<DrainObstacle> {
    let stays_up = |name: &String| {
        (0..index.cluster.nodes.len())
            .any(|node| index.node(node).name() == name && outage.is_alive(index, node))
    };
    let is_drained = |name: &String| nodes.iter().any(|&node| index.node(node).name() == name);
    let mut obstacles = Vec::new();
    for (vendor, replica_nodes) in &index.cluster.facts().replica_nodes {
        let Some(reason) = vendor.why_a_last_replica_blocks_a_drain() else { continue };
        let volumes: Vec<_> = replica_nodes
            .iter()
            .filter(|(_, on)| on.iter().any(is_drained) && !on.iter().any(stays_up))
            .map(|(volume, _)| volume)
            .collect();
        if !volumes.is_empty() {
            let text = format!("{reason}: {}", few(&volumes));
            obstacles.push(DrainObstacle { kind: DrainObstacleKind::Blocks, text });
        }
    }
    obstacles
}
