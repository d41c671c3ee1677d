//! Finds a node for a replacement, with the same filters as Kubernetes' scheduler.

mod affinity;
mod occupancy;
mod spread;
mod tables;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use affinity::AffinityFilter;
pub use affinity::{depends_on_unread_namespaces, has_affinity_to_itself, has_anti_affinity_to};
use occupancy::Occupancy;
use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;
use outlive_model::object::quantity::Quantities;
use outlive_model::text::count;
use spread::SpreadFilter;
pub use tables::SchedulingTables;

use crate::index::{ClusterIndex, share_free};
use crate::outage::Outage;

/// Only this many of the nodes that fit are scored. Kubernetes' scheduler also stops early in a large cluster.
const MAX_SCORED_NODES: usize = 16;

#[derive(Clone)]
pub struct Scheduler<'a> {
    index: &'a ClusterIndex<'a>,
    occupancy: Occupancy<'a>,
    /// This is the free capacity of each node for which the index's figure is out of date.
    free: HashMap<usize, Quantities>,
}

/// This maps each reason for rejecting a node to the number of nodes that it rejected.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Unschedulable(BTreeMap<String, usize>);

impl fmt::Display for Unschedulable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return out.write_str("no node is left");
        }
        let reasons: Vec<_> =
            self.0.iter().map(|(reason, &nodes)| format!("{reason} ({})", count(nodes, "node"))).collect();
        out.write_str(&reasons.join(", "))
    }
}

/// A node is rejected by a filter, or because it lacks a resource.
enum NodeRejection<'a> {
    Filter(&'static str),
    Lacks(&'a str),
}

/// A candidate is a Pod to schedule, with the filters that depend on where other Pods are.
struct Candidate<'a> {
    pod: &'a Pod,
    affinity: AffinityFilter<'a>,
    even_domains: SpreadFilter<'a>,
}

impl<'a> Scheduler<'a> {
    /// The scheduler ignores the Pods in `absent`.
    pub fn new(index: &'a ClusterIndex<'a>, outage: &'a Outage, absent: HashSet<usize>) -> Self {
        let occupancy =
            Occupancy { index, outage, released: false, scheduled: Vec::new(), absent: HashSet::new() };
        let mut scheduler = Scheduler { index, occupancy, free: HashMap::new() };
        for &pod in &absent {
            if let Some(node) = index.node_of[pod] {
                scheduler.free_mut(node).merge(&index.pod(pod).requests, i64::saturating_add);
            }
        }
        scheduler.occupancy.absent = absent;
        scheduler
    }

    pub fn is_released(&self) -> bool {
        self.occupancy.released
    }

    pub fn set_released(&mut self, released: bool) {
        self.occupancy.released = released;
    }

    /// Returns each replacement so far, as the Pod that it replaces and its new node.
    pub fn scheduled(&self) -> &[(usize, usize)] {
        &self.occupancy.scheduled
    }

    pub fn put(&mut self, pod: usize, node: usize) {
        let requests = &self.index.pod(pod).requests;
        self.free_mut(node).merge(requests, i64::saturating_sub);
        self.occupancy.scheduled.push((pod, node));
    }

    /// Returns the emptiest node that fits this Pod's replacement.
    pub fn find(&self, pod: usize) -> Result<usize, Unschedulable> {
        let candidate = self.candidate(pod);
        let mut fitting = Vec::new();
        let mut rejections = Vec::new();
        for node in self.survivors() {
            match self.fit(&candidate, node, self.free(node)) {
                Ok(()) => fitting.push((node, share_free(self.index.node(node), self.free(node)))),
                Err(rejection) => rejections.push(rejection),
            }
            if fitting.len() == MAX_SCORED_NODES {
                break;
            }
        }
        // If several nodes are equally empty, this takes the first.
        if let Some((node, _)) = fitting.into_iter().min_by(|(_, a), (_, b)| b.total_cmp(a)) {
            return Ok(node);
        }
        let mut unschedulable = Unschedulable::default();
        for rejection in rejections {
            let reason = match rejection {
                NodeRejection::Filter(filter) => filter.to_owned(),
                NodeRejection::Lacks(resource) => format!("no {resource} left"),
            };
            *unschedulable.0.entry(reason).or_default() += 1;
        }
        Err(unschedulable)
    }

    pub fn fits(&self, pod: usize, node: usize) -> bool {
        self.fit(&self.candidate(pod), node, self.free(node)).is_ok()
    }

    /// Returns whether the Pod's selectors and volumes allow the node, even if the node is down.
    pub fn allows(&self, pod: &Pod, node: &Node) -> bool {
        pod.selects(node) && self.volumes_reach(pod, node)
    }

    /// Returns whether the Pod would fit on some node if Pods of lower priority were preempted.
    pub fn could_preempt(&self, pod: usize) -> bool {
        let candidate = self.candidate(pod);
        let fits_without_lesser_pods = |node: usize| {
            let mut free = self.free(node).clone();
            for lesser in self.occupancy.pods_on(node).filter(|other| other.priority < candidate.pod.priority)
            {
                free.merge(&lesser.requests, i64::saturating_add);
            }
            self.fit(&candidate, node, &free).is_ok()
        };
        candidate.pod.preempts && self.survivors().any(fits_without_lesser_pods)
    }

    pub fn free(&self, node: usize) -> &Quantities {
        self.free.get(&node).unwrap_or(&self.index.free[node])
    }

    fn free_mut(&mut self, node: usize) -> &mut Quantities {
        self.free.entry(node).or_insert_with(|| self.index.free[node].clone())
    }

    fn survivors(&self) -> impl Iterator<Item = usize> {
        self.index
            .ready_nodes
            .iter()
            .copied()
            .filter(|node| !self.occupancy.outage.failures.contains_key(node))
    }

    fn candidate(&self, pod: usize) -> Candidate<'a> {
        let pod = self.index.pod(pod);
        Candidate {
            pod,
            affinity: AffinityFilter::of(&self.occupancy, pod),
            even_domains: SpreadFilter::of(&self.occupancy, pod),
        }
    }

    fn fit(&self, candidate: &Candidate<'a>, id: usize, free: &Quantities) -> Result<(), NodeRejection<'a>> {
        let pod = candidate.pod;
        let node = self.index.node(id);
        let tolerations = &pod.spec().tolerations;
        let require = |holds: bool, filter| if holds { Ok(()) } else { Err(NodeRejection::Filter(filter)) };
        let is_cordoned = node.spec.unschedulable && !pod.spec().tolerates_a_cordon();
        require(!is_cordoned, "cordoned")?;
        require(!node.spec.taints.iter().any(|taint| taint.keeps_off(tolerations)), "a taint")?;
        require(pod.selects(node), "its selector or node affinity")?;
        require(self.volumes_reach(pod, node), "its volume's topology")?;
        require(!candidate.affinity.forbids(node), "Pod anti-affinity")?;
        require(candidate.affinity.is_satisfied_on(node), "Pod affinity")?;
        require(candidate.even_domains.include(node), "DoNotSchedule spread, which counts the dead node")?;
        if pod.spec().host_ports().next().is_some() {
            require(
                !self.occupancy.pods_on(id).any(|other| share_a_host_port(pod, other)),
                "its host port is taken",
            )?;
        }
        match pod.requests.iter().find(|&(name, amount)| amount > 0 && amount > free.get(name)) {
            Some((name, _)) => Err(NodeRejection::Lacks(name)),
            None => Ok(()),
        }
    }

    fn volumes_reach(&self, pod: &Pod, node: &Node) -> bool {
        let facts = self.index.cluster.facts();
        let volume = |claim| facts.volume_of(facts.claims.get(pod.namespace(), claim)?);
        pod.spec().claim_names().filter_map(volume).all(|volume| volume.is_usable_on(&node.metadata))
    }
}

/// Returns whether this Pod may fit on more nodes after another Pod is scheduled.
pub fn depends_on_others(pod: &Pod) -> bool {
    !affinity::affinity_terms(pod).is_empty() || spread::strict_spreads(pod).next().is_some()
}

pub fn share_a_host_port(one: &Pod, other: &Pod) -> bool {
    one.spec().host_ports().any(|port| other.spec().host_ports().any(|taken| taken.clashes_with(&port)))
}
