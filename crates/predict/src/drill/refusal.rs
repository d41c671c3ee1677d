//! Lists the reasons why a node must not be drilled now.

use std::collections::{BTreeSet, HashSet};

use outlive_model::cluster::UnreadKind;
use outlive_model::text::few;

use crate::drain::why_unsettled;
use crate::forecast::pod::Outcome;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::outage::{Outage, Timers, storage_daemons};

/// A drill keeps the monitor quiet for at most an hour, and the node must have time to return within that hour.
const LONGEST_FORECAST_SECONDS: i64 = 20 * 60;

/// Each text names the cause, and says what to do about it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum DrillRefusal {
    #[error("{node} is not in service, so nothing would fail over. See: outlive why")]
    NotInService { node: String },
    #[error("{node} is cordoned, so it may be under maintenance. Run: kubectl uncordon {node}")]
    Cordoned { node: String },
    #[error("the drill would stop {what}. Only a site with three working servers can lose one")]
    ControlPlane { what: &'static str },
    #[error("{system} would lose its quorum. Wait until its daemons on the other nodes are Ready")]
    StorageQuorum { system: &'static str },
    #[error("the node has the last healthy copy of {volumes}. Add a replica on another node first")]
    LastCopy { volumes: String },
    #[error("{0}. A drill needs every node in service, and the site recovered")]
    Unsettled(String),
    #[error("{name} would be {}: {cause}. {advice}", outcome.name())]
    Workload { name: String, outcome: Outcome, cause: String, advice: String },
    #[error("outlive cannot tell what becomes of {name}: {cause}. {advice}")]
    UnknownWorkload { name: String, cause: String, advice: String },
    #[error("{name} may not come back without the node. See: outlive what-if {node} --verbose")]
    Service { name: String, node: String },
    #[error("{name} needs {seconds} s, which is too long for a drill. Shorten its wait with: outlive tune")]
    TooSlow { name: String, seconds: i64 },
    #[error("the node may have the last copy of a volume. Let outlive read the storage system's replicas")]
    UnknownCopies,
    #[error("{0}. Without that, the cost of the drill is not known. Get the role outlive-on-call")]
    Unread(UnreadKind),
}

/// `forecast` is that of this node's loss, with the warnings about what is unknown.
pub fn refusals(index: &ClusterIndex, node: usize, timers: Timers, forecast: &Forecast) -> Vec<DrillRefusal> {
    let mut refusals = Vec::new();
    let drilled = index.node(node);
    if !drilled.is_ready() || drilled.is_released() || index.silent_nodes.contains(drilled.name()) {
        return vec![DrillRefusal::NotInService { node: drilled.name().into() }];
    }
    if drilled.spec.unschedulable {
        refusals.push(DrillRefusal::Cordoned { node: drilled.name().into() });
    }
    refusals.extend(why_unsettled(index, &[node]).into_iter().map(|each| DrillRefusal::Unsettled(each.text)));
    refusals.extend(forecast.unread.iter().cloned().map(DrillRefusal::Unread));
    if forecast.doubtful_volumes > 0 {
        refusals.push(DrillRefusal::UnknownCopies);
    }
    let outage = Outage::new(index, &[node], timers);
    refusals.extend(storage_quorums(index, &outage, node));
    refusals.extend(last_copies(index, &outage, node));
    match outage.control_plane_down {
        // Nothing moves without the control plane, so a list of the workloads would only repeat this cause.
        Some(down) => refusals.push(DrillRefusal::ControlPlane { what: down.what }),
        None => refusals.extend(losses(forecast, drilled.name())),
    }
    refusals
}

fn storage_quorums(index: &ClusterIndex, outage: &Outage, node: usize) -> Vec<DrillRefusal> {
    let system =
        |&pod: &usize| Some(storage_daemons::role_without_quorum(index, outage, index.pod(pod))?.system_name);
    let systems: BTreeSet<_> = index.pods_on[node].iter().filter_map(system).collect();
    systems.into_iter().map(|system| DrillRefusal::StorageQuorum { system }).collect()
}

fn last_copies(index: &ClusterIndex, outage: &Outage, node: usize) -> Vec<DrillRefusal> {
    let survivors = (0..index.cluster.nodes.len()).filter(|&other| outage.is_alive(index, other));
    let survivors: HashSet<_> = survivors.map(|other| index.node(other).name()).collect();
    let is_last = |holders: &[String]| {
        holders.iter().any(|holder| holder == index.node(node).name())
            && !holders.iter().any(|holder| survivors.contains(holder.as_str()))
    };
    let mut refusals = Vec::new();
    for (vendor, replica_nodes) in &index.cluster.facts().replica_nodes {
        let last = replica_nodes.iter().filter(|(_, holders)| is_last(holders));
        let volumes: Vec<_> = last.map(|(volume, _)| format!("{} volume {volume}", vendor.name())).collect();
        if !volumes.is_empty() {
            refusals.push(DrillRefusal::LastCopy { volumes: few(&volumes) });
        }
    }
    refusals
}

fn losses(forecast: &Forecast, node: &str) -> Vec<DrillRefusal> {
    let workloads: Vec<_> = forecast.unaccepted_rows().filter_map(loss_of).collect();
    // A Service is usually down because of one of those workloads.
    if !workloads.is_empty() {
        return workloads;
    }
    let mut names = Vec::new();
    for row in forecast.platform.iter().filter(|row| !row.accepted && row.downtime.outcome.needs_a_person()) {
        names.push(format!("the cluster's {}, {},", row.role.name(), row.name));
    }
    for row in forecast.services.iter().filter(|row| !row.accepted && row.downtime.outcome.needs_a_person()) {
        names.push(format!("Service {}/{}", row.namespace, row.name));
    }
    names.into_iter().map(|name| DrillRefusal::Service { name, node: node.into() }).collect()
}

fn loss_of(row: &WorkloadForecast) -> Option<DrillRefusal> {
    let pod = &row.worst_pod;
    let name = row.title();
    let cause = pod.main_cause().map(ToString::to_string).unwrap_or_default();
    let remedy = pod.remedy.as_ref().map(ToString::to_string);
    let advice = match (pod.outcome, remedy) {
        // The remedy for an outage is a release by hand, but a drill must end with nobody's help.
        (Outcome::Stuck, _) => "Only a release frees it, and no fencer would release this node now".into(),
        (_, Some(remedy)) => format!("Next: {remedy}"),
        (_, None) => "Fix that, or annotate it with outlive.dev/on-node-loss=accept".into(),
    };
    let is_covered = row.has_another_replica() && !pod.may_write_twice;
    match pod.outcome {
        Outcome::PerNode => None,
        Outcome::Recovers => {
            let seconds = pod.seconds.filter(|&seconds| seconds > LONGEST_FORECAST_SECONDS)?;
            Some(DrillRefusal::TooSlow { name, seconds })
        }
        Outcome::Stranded | Outcome::Stuck | Outcome::Unknown if is_covered => None,
        Outcome::Unknown => Some(DrillRefusal::UnknownWorkload { name, cause, advice }),
        Outcome::Lost | Outcome::Stranded | Outcome::Stuck => {
            Some(DrillRefusal::Workload { name, outcome: pod.outcome, cause, advice })
        }
    }
}
