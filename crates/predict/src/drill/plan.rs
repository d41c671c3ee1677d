//! Lists the hosts and workloads that a drill measures, each with its forecast and its margin.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::condition::{Condition, PodGroup};
use super::margin::{ELECTION_SECONDS, SLACK_SECONDS, allowed_start_seconds};
use super::others;
use crate::dependencies::PlatformRole;
use crate::forecast::address::AddressFailover;
use crate::forecast::exposure::platform_behind;
use crate::forecast::pod::Outcome;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;

#[derive(Debug, Clone, PartialEq)]
pub enum Subject {
    Host(String),
    Workload(WorkloadName),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Expectation {
    /// The forecast has a row for the target.
    Forecast,
    /// The target has a Pod that belongs to the node, such as a DaemonSet's, which must be Ready again at the end.
    ReturnsWithTheNode,
    /// The forecast says that the node's loss does not touch the target.
    StaysUp,
}

/// A target is one host or workload that the drill watches. Its times are seconds after the last heartbeat.
#[derive(Debug, Clone)]
pub struct Target {
    pub subject: Subject,
    pub expectation: Expectation,
    /// This is `None` if the forecast does not expect the target back without the node.
    pub forecast_seconds: Option<i64>,
    /// The target is late if it is Ready more than this long after the forecast.
    pub margin_seconds: i64,
    /// This part of the margin is for the new Pod's own start, so a Pod that is scheduled late cannot use it.
    pub start_seconds: i64,
    pub accepted: bool,
    /// Other replicas do the work in the meantime.
    pub covered: bool,
    /// This says why the drill cannot measure the target.
    pub not_measured: Option<&'static str>,
    pub(super) conditions: BTreeSet<Condition>,
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::Host(host) => write!(out, "host {host}"),
            Subject::Workload(workload) => write!(out, "{workload}"),
        }
    }
}

impl Target {
    /// Returns the time after which the target is late.
    pub fn limit_seconds(&self) -> Option<i64> {
        Some(self.forecast_seconds? + self.margin_seconds)
    }
}

/// Returns the forecast's hosts, then its workloads, and then everything else that is Ready now.
pub fn plan(index: &ClusterIndex, node: usize, forecast: &Forecast) -> Vec<Target> {
    let election = if index.control_plane.includes(node) { ELECTION_SECONDS } else { 0 };
    let mut rows = BTreeMap::new();
    // A workload may have a Pod on the node and another that stalls. The row of the node's Pod comes first, and counts.
    for row in forecast.rows().filter(|row| row.worst_pod.outcome != Outcome::PerNode) {
        rows.entry(row.workload()).or_insert(row);
    }
    let planner = DrillPlanner { index, forecast, rows, slack: SLACK_SECONDS + election };
    let down = forecast.services.iter().flat_map(|row| &row.hosts);
    let hosts: BTreeSet<_> = down.chain(forecast.degraded.iter().flat_map(|row| &row.hosts)).collect();
    let mut targets: Vec<_> = hosts.into_iter().map(|host| planner.host(host)).collect();
    targets.extend(planner.rows.values().map(|row| planner.workload(row)));
    targets.extend(others::targets(index, node, &targets));
    targets
}

struct DrillPlanner<'a> {
    index: &'a ClusterIndex<'a>,
    forecast: &'a Forecast,
    rows: BTreeMap<WorkloadName, &'a WorkloadForecast>,
    slack: i64,
}

impl DrillPlanner<'_> {
    fn workload(&self, row: &WorkloadForecast) -> Target {
        let name = row.workload();
        let group = PodGroup::Workload(name.clone());
        let ready: Vec<_> = group.pods(self.index.cluster).filter(|pod| pod.is_serving()).collect();
        let not_measured = if matches!(row.kind.as_str(), "Job" | "CronJob") {
            Some("a Job may finish between two readings")
        } else if !ready.iter().any(|pod| row.pods.iter().any(|name| name == pod.name())) {
            Some("it was not Ready before the drill")
        } else if row.worst_pod.outcome == Outcome::Lost {
            Some("nothing creates it again")
        } else {
            None
        };
        // During a rollout more Pods are Ready than the workload keeps.
        let wanted = row.replicas.and_then(|replicas| usize::try_from(replicas).ok()).unwrap_or(ready.len());
        let mut conditions = self.conditions_on_others(row);
        conditions.insert(if row.worst_pod.waits_for_a_promotion() {
            Condition::Ready(PodGroup::Primary(name.clone()), 1)
        } else {
            Condition::Ready(group.clone(), wanted.min(ready.len()))
        });
        let start_seconds = self.start_seconds(&name);
        let awaited_starts: i64 = self.awaited_by(row).iter().map(|other| self.start_seconds(other)).sum();
        Target {
            subject: Subject::Workload(name),
            expectation: Expectation::Forecast,
            forecast_seconds: row.worst_pod.seconds,
            margin_seconds: row.worst_pod.margin_seconds + self.slack + awaited_starts + start_seconds,
            start_seconds,
            accepted: row.accepted,
            covered: row.has_another_replica(),
            not_measured,
            conditions,
        }
    }

    fn start_seconds(&self, workload: &WorkloadName) -> i64 {
        let group = PodGroup::Workload(workload.clone());
        let ready = group.pods(self.index.cluster).filter(|pod| pod.is_serving());
        ready.map(allowed_start_seconds).max().unwrap_or(0)
    }

    /// Returns the workloads that this one waits for, directly or through others.
    fn awaited_by(&self, row: &WorkloadForecast) -> BTreeSet<WorkloadName> {
        let mut awaited = BTreeSet::new();
        let mut open: Vec<_> = row.worst_pod.waits_for.iter().collect();
        while let Some(name) = open.pop() {
            if let Some(other) = self.rows.get(name)
                && awaited.insert(name.clone())
            {
                open.extend(&other.worst_pod.waits_for);
            }
        }
        awaited.remove(&row.workload());
        awaited
    }

    /// A Pod that stalls on a healthy node may show Ready all the time, so it is back only once what it needs is back.
    fn conditions_on_others(&self, row: &WorkloadForecast) -> BTreeSet<Condition> {
        if !self.forecast.dependents.iter().any(|stalled| stalled.workload() == row.workload()) {
            return BTreeSet::new();
        }
        let serves = |name: WorkloadName| {
            let has_a_primary = self.rows[&name].worst_pod.waits_for_a_promotion();
            Condition::Ready(
                if has_a_primary { PodGroup::Primary(name) } else { PodGroup::Workload(name) },
                1,
            )
        };
        self.awaited_by(row).into_iter().map(serves).collect()
    }

    fn host(&self, host: &String) -> Target {
        let mut down: Vec<_> = self.forecast.services.iter().filter(|row| row.hosts.contains(host)).collect();
        let degraded: Vec<_> = self.forecast.degraded.iter().filter(|row| row.hosts.contains(host)).collect();
        let accepted = match down[..] {
            [] => degraded.iter().all(|row| row.accepted),
            _ => down.iter().all(|row| row.accepted),
        };
        // One path of a host may be accepted, and must not hide that the other paths are back.
        down.retain(|row| accepted || !row.accepted);
        let mut services: BTreeSet<_> = down.iter().map(|row| (&*row.namespace, &*row.name)).collect();
        services.extend(degraded.iter().map(|row| (&*row.namespace, &*row.name)));
        let groups = self.groups_behind(host, &services);

        let mut conditions: BTreeSet<_> = self.address_conditions(&services).collect();
        let mut limit = 0;
        for group in groups {
            let ready: Vec<_> = group.pods(self.index.cluster).filter(|pod| pod.is_serving()).collect();
            for pod in &ready {
                let (kind, name) = self.index.cluster.root_owner(pod);
                let name =
                    WorkloadName { kind: kind.into(), namespace: pod.namespace().into(), name: name.into() };
                if let Some(row) = self.rows.get(&name).filter(|row| !row.serving) {
                    conditions.extend(self.conditions_on_others(row));
                    limit = limit.max(self.workload(row).limit_seconds().unwrap_or(0));
                }
            }
            if !ready.is_empty() {
                conditions.extend([Condition::Ready(group.clone(), 1), Condition::NoDeadPod(group.clone())]);
            }
        }
        let times = down.iter().map(|row| row.downtime.seconds).chain(degraded.iter().map(|row| row.seconds));
        let forecast_seconds = times.collect::<Option<Vec<_>>>().and_then(|times| times.into_iter().max());
        Target {
            subject: Subject::Host(host.clone()),
            expectation: Expectation::Forecast,
            forecast_seconds,
            margin_seconds: self.slack.max(limit - forecast_seconds.unwrap_or(limit)),
            start_seconds: 0,
            accepted,
            covered: down.is_empty(),
            not_measured: conditions.is_empty().then_some("no Pod was Ready behind it before the drill"),
            conditions,
        }
    }

    /// Returns the Pods that a request for the host passes: those of its ingress controller, and those of its Services.
    fn groups_behind(&self, host: &str, services: &BTreeSet<(&str, &str)>) -> BTreeSet<PodGroup> {
        let graph = &self.index.dependencies;
        let service = |&(namespace, name): &(&str, &str)| PodGroup::Service {
            namespace: namespace.into(),
            name: name.into(),
        };
        let mut groups: BTreeSet<_> = services.iter().map(service).collect();
        let routes = || self.index.cluster.routes.iter().filter(|route| route.host == host);
        for (id, provider) in graph.providers.iter().enumerate() {
            if provider.roles.contains(&PlatformRole::Ingress)
                && routes().any(|route| graph.enters_through(route, id) != Some(false))
            {
                groups.extend(provider.pods.iter().map(|&pod| PodGroup::Workload(self.index.name_of(pod))));
            }
        }
        groups
    }

    fn address_conditions(&self, services: &BTreeSet<(&str, &str)>) -> impl Iterator<Item = Condition> {
        self.forecast.addresses.iter().filter_map(move |loss| {
            let AddressFailover::Moves { lease, .. } = &loss.failover else { return None };
            let service = (loss.namespace.as_str(), loss.name.as_str());
            let provider = self.index.exposure.provider_of(service)?;
            let is_an_ingress = platform_behind(self.index, provider, PlatformRole::Ingress).is_some();
            (is_an_ingress || services.contains(&service)).then(|| Condition::LeaseHeld(lease.clone()))
        })
    }
}
