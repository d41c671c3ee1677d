//! Groups the forecasts of single Pods by workload and by node.

pub mod address;
pub mod assumptions;
pub mod cause;
pub mod degraded;
pub mod downtime;
pub mod exposure;
pub mod pod;
pub mod remedy;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use outlive_model::cluster::UnreadKind;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::few;
use outlive_model::{ObjectKind, vendors};

use crate::forecast::address::AddressLoss;
use crate::forecast::cause::Cause;
use crate::forecast::degraded::DegradedService;
use crate::forecast::downtime::{PlatformDowntime, ServiceDowntime};
use crate::forecast::pod::{AffectedPod, Outcome, PodForecast};
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;
use crate::outage::Outage;
use crate::outage::waiting::{ResolvedOutage, takeover};

#[derive(Debug, Default)]
pub struct Forecast {
    /// These workloads have Pods on the dead nodes. The worst comes first.
    pub workloads: Vec<WorkloadForecast>,
    /// These workloads run on healthy nodes, but stall because something that they need is down.
    pub dependents: Vec<WorkloadForecast>,
    /// These workloads are outside the chosen namespace, but a workload inside it waits for them.
    pub elsewhere: Vec<WorkloadForecast>,
    pub platform: Vec<PlatformDowntime>,
    pub services: Vec<ServiceDowntime>,
    pub degraded: Vec<DegradedService>,
    pub addresses: Vec<AddressLoss>,
    pub nodes: Vec<NodeImpact>,
    pub warnings: Vec<String>,
    /// This many volumes may have their last replica on the dead nodes.
    pub doubtful_volumes: usize,
    pub unread: Vec<UnreadKind>,
    /// The dump has no object of these kinds.
    pub missing: Vec<ObjectKind>,
    /// These sentences say what the fencer does about the nodes, or why it does nothing.
    pub fencer: Vec<String>,
    pub assumptions: Vec<String>,
}

/// One row of a forecast covers the Pods of one workload that are down because of one node.
#[derive(Debug, Clone, PartialEq)]
pub struct WorkloadForecast {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub node: String,
    /// The workload should have this many Pods, if that is known.
    pub replicas: Option<i64>,
    pub ready_replicas: usize,
    /// Enough other replicas keep serving during the outage.
    pub serving: bool,
    /// Only the holder of a Lease works, and it is down. A standby takes over after this many seconds.
    pub standby_seconds: Option<i64>,
    /// The owner accepts that these Pods go down with their node, so the row counts for no verdict.
    pub accepted: bool,
    pub worst_pod: PodForecast,
    /// The chain of waits ends at this other workload. It is `None` if the workload is its own root cause.
    pub root_cause: Option<WorkloadName>,
    /// During an outage, the workload needs this much longer to recover.
    pub remaining_seconds: Option<i64>,
    pub pods: Vec<String>,
}

/// The impact sums up what the loss of one node costs.
#[derive(Debug, Clone)]
pub struct NodeImpact {
    pub name: String,
    /// This names what stops with the node, such as `the control plane` or `etcd's quorum`.
    pub takes_down: Option<&'static str>,
    /// The outcomes, `down` and `slowest_seconds` leave out the accepted workloads.
    pub outcomes: BTreeMap<Outcome, usize>,
    /// This many workloads neither recover by themselves nor have another replica that serves.
    pub down: usize,
    pub slowest_seconds: Option<i64>,
    pub released_at: Option<i64>,
}

impl Forecast {
    /// A `namespace` that is not empty limits the rows.
    pub(super) fn new(
        index: &ClusterIndex,
        outage: Outage,
        settled: ResolvedOutage,
        namespace: &str,
    ) -> Forecast {
        let stalled: HashSet<_> = settled.stalled.iter().map(|each| each.pod).collect();
        let (addresses, unreachable) = address::losses(index, &outage);
        let mut forecast = Forecast {
            workloads: rows(index, &outage, settled.affected_pods, &stalled),
            dependents: rows(index, &outage, settled.stalled, &stalled),
            platform: downtime::platform(index, &outage, &settled.down),
            services: downtime::services(index, &outage, &settled.down, &unreachable),
            degraded: degraded::services(index, &outage, &settled.down),
            addresses,
            ..Forecast::default()
        };
        forecast.narrow_to(index, namespace);
        forecast.sort();
        let takes_down = outage.control_plane_down.map(|down| down.what);
        for (&node, failure) in &outage.failures {
            let mut impact = NodeImpact::new(index.node(node).name(), &forecast, takes_down);
            impact.released_at = failure.release.as_ref().map(|release| release.at);
            forecast.nodes.push(impact);
        }
        forecast.warnings = outage.warnings;
        forecast
    }

    fn narrow_to(&mut self, index: &ClusterIndex, namespace: &str) {
        if namespace.is_empty() {
            return;
        }
        self.services.retain(|service| service.namespace == namespace);
        self.degraded.retain(|service| service.namespace == namespace);
        // An address in another namespace may be the ingress controller's, through which this one's hosts enter.
        let has_hosts = index.cluster.routes.iter().any(|route| route.namespace == namespace);
        self.addresses.retain(|loss| loss.namespace == namespace || has_hosts);
        let mut others: Vec<_> = self.workloads.extract_if(.., |row| row.namespace != namespace).collect();
        others.extend(self.dependents.extract_if(.., |row| row.namespace != namespace));
        let roots: HashSet<_> = self.rows().filter_map(|row| row.root_cause.clone()).collect();
        others.retain(|row| roots.contains(&row.workload()));
        self.elsewhere = others;
    }

    /// Recounts each node's impact after rows were removed.
    pub(super) fn count_again(&mut self) {
        let again = |impact: &NodeImpact| NodeImpact {
            released_at: impact.released_at,
            ..NodeImpact::new(&impact.name, self, impact.takes_down)
        };
        self.nodes = self.nodes.iter().map(again).collect();
    }

    /// Returns the part of the forecast that this node causes.
    pub fn for_node(&self, node: &str) -> Forecast {
        fn those<T: Clone>(all: &[T], is_wanted: impl Fn(&T) -> bool) -> Vec<T> {
            all.iter().filter(|each| is_wanted(each)).cloned().collect()
        }
        Forecast {
            workloads: those(&self.workloads, |row| row.node == node),
            dependents: those(&self.dependents, |row| row.node == node),
            elsewhere: self.elsewhere.clone(),
            platform: those(&self.platform, |row| row.downtime.node == node),
            services: those(&self.services, |row| row.downtime.node == node),
            degraded: those(&self.degraded, |row| row.node == node),
            addresses: those(&self.addresses, |row| row.node == node),
            nodes: those(&self.nodes, |impact| impact.name == node),
            warnings: self.warnings.clone(),
            doubtful_volumes: self.doubtful_volumes,
            unread: self.unread.clone(),
            missing: self.missing.clone(),
            fencer: self.fencer.clone(),
            assumptions: self.assumptions.clone(),
        }
    }

    pub(super) fn sort(&mut self) {
        for rows in [&mut self.workloads, &mut self.dependents, &mut self.elsewhere] {
            rows.sort_by(|a, b| {
                let severity =
                    |row: &WorkloadForecast| (row.worst_pod.outcome, row.serving, row.worst_pod.rank());
                let by_name = || (&a.namespace, &a.name, &a.node).cmp(&(&b.namespace, &b.name, &b.node));
                severity(a).cmp(&severity(b)).then_with(by_name)
            });
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &WorkloadForecast> {
        self.workloads.iter().chain(&self.dependents)
    }

    /// Returns the rows that count for a verdict, because no owner has accepted them.
    pub fn unaccepted_rows(&self) -> impl Iterator<Item = &WorkloadForecast> {
        self.rows().filter(|row| !row.accepted)
    }

    /// Returns the outcome of everything that the forecast reports, and that no owner has accepted.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        let platform = self.platform.iter().filter(|row| !row.accepted).map(|row| &row.downtime);
        let services = self.services.iter().filter(|row| !row.accepted).map(|row| &row.downtime);
        let control_plane_down =
            self.nodes.iter().filter_map(|impact| impact.takes_down).map(|_| Outcome::Stranded);
        self.unaccepted_rows()
            .map(|row| row.worst_pod.outcome)
            .chain(platform.chain(services).map(|downtime| downtime.outcome))
            .chain(control_plane_down)
            .chain((self.doubtful_volumes > 0).then_some(Outcome::Unknown))
    }

    /// Warns of what outlive could not check, for outages in which `dead` nodes are down at once.
    pub fn warn_of_what_is_unknown(&mut self, index: &ClusterIndex, dead: usize) {
        self.unread.clone_from(&index.cluster.unread);
        let few_copies = index.dependencies.unlocated_replicas.iter().filter(|&(_, &copies)| copies <= dead);
        let volumes: Vec<_> =
            few_copies.map(|(volume, _)| volume).collect::<BTreeSet<_>>().into_iter().collect();
        self.doubtful_volumes = volumes.len();
        if !volumes.is_empty() {
            self.warnings.push(format!(
                "every replica of {} may be down, and then Pods on healthy nodes stall too. To tell, outlive must read {}",
                few(&volumes),
                vendors::replica_resources()
            ));
        }
        let unmet: Vec<_> = index.dependencies.unknown_services.iter().collect();
        if !unmet.is_empty() {
            self.warnings.push(format!(
                "outlive.dev/needs takes SERVICE or NAMESPACE/SERVICE, and there is no Service {}",
                few(&unmet)
            ));
        }
    }

    pub fn unchecked(&self) -> impl Iterator<Item = ObjectKind> {
        self.unread.iter().map(|each| each.kind).chain(self.missing.iter().copied())
    }
}

/// Returns whether there are Pods, and their owners accept that each of them goes down with its node.
fn are_accepted(index: &ClusterIndex, pods: &[usize]) -> bool {
    let is_accepted = |&pod: &usize| index.cluster.on_node_loss(index.pod(pod)) == Some(OnNodeLoss::Accept);
    !pods.is_empty() && pods.iter().all(is_accepted)
}

fn rows(
    index: &ClusterIndex,
    outage: &Outage,
    affected_pods: Vec<AffectedPod>,
    stalled: &HashSet<usize>,
) -> Vec<WorkloadForecast> {
    let mut worst: HashMap<_, (AffectedPod, Vec<usize>)> = HashMap::new();
    for affected in affected_pods {
        let pod = affected.pod;
        let key = (index.workload_of[pod], affected.node.clone());
        if let Some((kept, pods)) = worst.get_mut(&key) {
            pods.push(pod);
            let may_write_twice = kept.forecast.may_write_twice || affected.forecast.may_write_twice;
            if affected.forecast.rank() < kept.forecast.rank() {
                *kept = affected;
            }
            kept.forecast.may_write_twice = may_write_twice;
        } else {
            worst.insert(key, (affected, vec![pod]));
        }
    }
    worst
        .into_values()
        .map(|(affected, pods)| WorkloadForecast::new(index, outage, affected, &pods, stalled))
        .collect()
}

impl WorkloadForecast {
    fn new(
        index: &ClusterIndex,
        outage: &Outage,
        affected: AffectedPod,
        pods: &[usize],
        stalled: &HashSet<usize>,
    ) -> WorkloadForecast {
        let AffectedPod { pod: id, node, forecast } = affected;
        let pod = index.pod(id);
        let WorkloadName { kind, namespace, name } = index.name_of(id);
        let ready_replicas = outage.serving(index, id).filter(|pod| !stalled.contains(pod)).count();
        let mut remaining_seconds = None;
        if forecast.outcome == Outcome::Recovers
            && let Some(age) = outage.age()
        {
            let down_for = age - outage.since(index, &node);
            remaining_seconds =
                Some(forecast.seconds.map_or(0, |seconds| seconds.saturating_sub(down_for).max(0)));
        }
        let has_enough = ready_replicas > 0
            && !outage.lacks_its_majority(index, id)
            && !forecast.waits_for_a_promotion()
            && !forecast.has_a_blocked_lease();
        let standby_seconds =
            if has_enough { takeover(index, outage, id).map(|each| each.seconds) } else { None };
        // The owner cannot accept a loss for the workloads that its Pod would preempt.
        let preempts = forecast.causes.iter().any(|cause| matches!(cause, Cause::NeedsPreemption { .. }));
        WorkloadForecast {
            replicas: if pod.belongs_to_its_node() { None } else { index.cluster.wanted_replicas(pod) },
            ready_replicas,
            serving: has_enough && standby_seconds.is_none(),
            standby_seconds,
            // `accept` is about downtime, and two writers destroy data.
            accepted: are_accepted(index, pods) && !preempts && !forecast.may_write_twice,
            root_cause: forecast
                .root
                .filter(|&root| index.workload_of[root] != index.workload_of[id])
                .map(|root| index.name_of(root)),
            remaining_seconds,
            kind,
            namespace,
            name,
            node,
            worst_pod: forecast,
            pods: pods.iter().map(|&pod| index.pod(pod).name().to_owned()).collect(),
        }
    }

    /// Returns whether another replica does the work, at once or when it has taken over the Lease.
    pub fn has_another_replica(&self) -> bool {
        self.serving || self.standby_seconds.is_some()
    }

    pub fn workload(&self) -> WorkloadName {
        WorkloadName { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Returns a title such as `Deployment shop/web`.
    pub fn title(&self) -> String {
        self.workload().to_string()
    }
}

impl NodeImpact {
    fn new(name: &str, forecast: &Forecast, takes_down: Option<&'static str>) -> NodeImpact {
        let mut impact = NodeImpact {
            name: name.into(),
            takes_down,
            outcomes: Outcome::ALL.map(|outcome| (outcome, 0)).into(),
            down: 0,
            slowest_seconds: None,
            released_at: None,
        };
        for row in forecast.workloads.iter().filter(|row| row.node == name && !row.accepted) {
            *impact.outcomes.entry(row.worst_pod.outcome).or_default() += 1;
            impact.slowest_seconds = impact.slowest_seconds.max(row.worst_pod.seconds);
        }
        let down = forecast.unaccepted_rows().filter(|row| {
            row.node == name && row.worst_pod.outcome.needs_a_person() && !row.has_another_replica()
        });
        impact.down = down.map(|row| (&row.kind, &row.namespace, &row.name)).collect::<HashSet<_>>().len();
        impact
    }
}
