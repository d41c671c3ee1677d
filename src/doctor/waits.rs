//! Reads from a forecast what stops serving with each node, and for how long.

use std::collections::BTreeMap;

use outlive_model::cluster::Cluster;
use outlive_predict::{Cause, Forecast, Outcome, PlatformRole, WorkloadForecast, WorkloadName};

/// The longer wait is the greater one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Seconds(i64),
    ForAPerson,
}

/// A subject is something that stops serving.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// This names what stops, such as `etcd's quorum`.
    ControlPlane(&'static str),
    Platform(PlatformRole, WorkloadName),
    Host {
        namespace: String,
        host: String,
    },
    Service {
        namespace: String,
        name: String,
    },
    Workload(WorkloadName),
}

/// The first key is the dead node. What an owner has accepted is left out.
#[derive(Default)]
pub struct Waits(BTreeMap<String, BTreeMap<Subject, Wait>>);

impl Subject {
    pub fn name(&self) -> String {
        match self {
            Subject::ControlPlane(what) => (*what).into(),
            Subject::Host { host, .. } => host.clone(),
            Subject::Service { namespace, name } => format!("Service {namespace}/{name}"),
            Subject::Platform(_, name) | Subject::Workload(name) => name.path(),
        }
    }
}

impl Wait {
    pub const NONE: Wait = Wait::Seconds(0);

    fn new(outcome: Outcome, seconds: Option<i64>) -> Wait {
        match seconds {
            Some(seconds) if outcome == Outcome::Recovers => Wait::Seconds(seconds),
            Some(_) | None => Wait::ForAPerson,
        }
    }

    pub fn exceeds(self, seconds: i64) -> bool {
        self > Wait::Seconds(seconds)
    }

    pub fn seconds(self) -> Option<i64> {
        match self {
            Wait::Seconds(seconds) => Some(seconds),
            Wait::ForAPerson => None,
        }
    }

    /// Returns how long the row's workload does not serve.
    pub fn of_row(cluster: &Cluster, row: &WorkloadForecast) -> Wait {
        let pod = &row.worst_pod;
        if row.accepted || pod.outcome == Outcome::PerNode || is_the_certificate_job(cluster, row) {
            return Wait::NONE;
        }
        let own = Wait::new(pod.outcome, pod.seconds);
        if harms_others(row) {
            return own;
        }
        // A Job serves nobody, so it only has to run again. Its other Pods do not do the work of one that is stuck.
        if is_a_job(&row.kind) {
            return if pod.outcome == Outcome::Recovers { Wait::NONE } else { own };
        }
        if row.serving {
            return Wait::NONE;
        }
        // A new Pod must wait for the Lease as the standby does, so an early replacement gains nothing.
        row.standby_seconds.map_or(own, Wait::Seconds)
    }
}

/// Returns whether the new Pod may be a second writer, or takes another workload's place. Nobody can accept that.
pub fn harms_others(row: &WorkloadForecast) -> bool {
    let pod = &row.worst_pod;
    pod.may_write_twice || pod.causes.iter().any(|cause| matches!(cause, Cause::NeedsPreemption { .. }))
}

pub fn is_a_job(kind: &str) -> bool {
    matches!(kind, "Job" | "CronJob")
}

/// That Job runs for a few seconds, and `outlive status` reports a certificate that was not renewed.
fn is_the_certificate_job(cluster: &Cluster, row: &WorkloadForecast) -> bool {
    let is_at_home = cluster.facts().webhook_namespace().is_none_or(|home| home == row.namespace);
    is_a_job(&row.kind) && is_at_home && row.name.starts_with("outlive-certs")
}

impl Waits {
    pub fn of(cluster: &Cluster, forecast: &Forecast) -> Waits {
        let mut waits = Waits::default();
        waits.add_forecast(cluster, forecast);
        waits
    }

    pub fn add_forecast(&mut self, cluster: &Cluster, forecast: &Forecast) {
        for impact in &forecast.nodes {
            if let Some(what) = impact.takes_down {
                self.add(&impact.name, Subject::ControlPlane(what), Wait::ForAPerson);
            }
        }
        for row in forecast.rows() {
            self.add(&row.node, Subject::Workload(row.workload()), Wait::of_row(cluster, row));
        }
        for row in forecast.platform.iter().filter(|row| !row.accepted) {
            let wait = Wait::new(row.downtime.outcome, row.downtime.seconds);
            self.add(&row.downtime.node, Subject::Platform(row.role, row.name.clone()), wait);
        }
        for row in forecast.services.iter().filter(|row| !row.accepted) {
            let node = &row.downtime.node;
            let wait = Wait::new(row.downtime.outcome, row.downtime.seconds);
            for host in &row.hosts {
                self.add(node, Subject::Host { namespace: row.namespace.clone(), host: host.clone() }, wait);
            }
            // The Service of an agent on one node has no use while that node is down.
            if row.hosts.is_empty() && row.downtime.outcome != Outcome::PerNode {
                self.add(
                    node,
                    Subject::Service { namespace: row.namespace.clone(), name: row.name.clone() },
                    wait,
                );
            }
        }
    }

    fn add(&mut self, node: &str, subject: Subject, wait: Wait) {
        if wait > Wait::NONE {
            let longest = self.0.entry(node.into()).or_default().entry(subject).or_insert(wait);
            *longest = wait.max(*longest);
        }
    }

    pub fn get(&self, node: &str, subject: &Subject) -> Wait {
        self.0.get(node).and_then(|waits| waits.get(subject)).copied().unwrap_or(Wait::NONE)
    }

    pub fn longest(&self, node: &str) -> Wait {
        self.0.get(node).and_then(|waits| waits.values().max()).copied().unwrap_or(Wait::NONE)
    }

    /// Returns what takes longer than `within` seconds after the node's death.
    pub fn late(&self, node: &str, within: i64) -> impl Iterator<Item = (&Subject, Wait)> + use<'_> {
        let all = self.0.get(node).into_iter().flatten().map(|(subject, &wait)| (subject, wait));
        all.filter(move |(_, wait)| wait.exceeds(within))
    }
}
