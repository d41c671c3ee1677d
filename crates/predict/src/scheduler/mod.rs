//! Finds a node for a replacement, with the same filters as Kubernetes' scheduler.

mod affinity;
mod attach_limit;
mod occupancy;
mod preemption;
mod spread;
mod tables;

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use affinity::AffinityFilter;
pub use affinity::{depends_on_unread_namespaces, has_affinity_to_itself, has_anti_affinity_to};
pub use attach_limit::csi_volumes;
use occupancy::Occupancy;
use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;
use outlive_model::object::quantity::Quantities;
use outlive_model::text::count;
use spread::{SpreadCounts, SpreadFilter};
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
    spread_counts: RefCell<HashMap<usize, SpreadCounts>>,
    /// Until the scheduler changes, every replacement like this one fails in the same way.
    last_failure: RefCell<Option<Rc<Failure>>>,
}

/// No node takes the replacement of this Pod.
struct Failure {
    pod: usize,
    why: Unschedulable,
    /// These nodes lack only capacity.
    full_nodes: Vec<usize>,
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

/// A node is rejected by a filter, because it lacks a resource, or because it can attach no more volumes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum NodeRejection<'a> {
    Filter(&'static str),
    Lacks(&'a str),
    AttachLimit { driver: &'a str },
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
        let mut scheduler = Scheduler {
            index,
            occupancy,
            free: HashMap::new(),
            spread_counts: RefCell::default(),
            last_failure: RefCell::default(),
        };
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
        self.spread_counts.get_mut().clear();
        *self.last_failure.get_mut() = None;
    }

    /// Returns each replacement so far, as the Pod that it replaces and its new node.
    pub fn scheduled(&self) -> &[(usize, usize)] {
        &self.occupancy.scheduled
    }

    pub fn put(&mut self, pod: usize, node: usize) {
        let requests = &self.index.replacement(pod).requests;
        *self.last_failure.get_mut() = None;
        self.free_mut(node).merge(requests, i64::saturating_sub);
        self.occupancy.scheduled.push((pod, node));
    }

    /// Returns the emptiest node that fits this Pod's replacement. As in Kubernetes' scheduler, a preference for
    /// separate nodes outweighs free capacity.
    pub fn find(&self, pod: usize) -> Result<usize, Unschedulable> {
        self.search(pod).map_err(|failure| failure.why.clone())
    }

    fn search(&self, pod: usize) -> Result<usize, Rc<Failure>> {
        if let Some(failure) = &*self.last_failure.borrow()
            && schedule_alike(self.index.replacement(failure.pod), self.index.replacement(pod))
        {
            return Err(Rc::clone(failure));
        }
        let candidate = self.candidate(pod);
        let mut fitting = Vec::new();
        let mut rejections: BTreeMap<_, usize> = BTreeMap::new();
        let mut full_nodes = Vec::new();
        for node in self.survivors() {
            match self.fit(&candidate, node, self.free(node)) {
                Ok(()) => fitting.push((node, share_free(self.index.node(node), self.free(node)))),
                Err(rejection) => {
                    if matches!(rejection, NodeRejection::Lacks(_)) {
                        full_nodes.push(node);
                    }
                    *rejections.entry(rejection).or_default() += 1;
                }
            }
            if fitting.len() == MAX_SCORED_NODES {
                break;
            }
        }
        // If several nodes are equally empty, this takes the first.
        fitting.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let preferred = fitting
            .iter()
            .find(|(node, _)| !affinity::prefers_to_avoid(&self.occupancy, candidate.pod, *node));
        if let Some(&(node, _)) = preferred.or(fitting.first()) {
            return Ok(node);
        }
        let reason = |rejection| match rejection {
            NodeRejection::Filter(filter) => filter.to_owned(),
            NodeRejection::Lacks(resource) => format!("no {resource} left"),
            NodeRejection::AttachLimit { driver } => format!("no more volumes of {driver} can be attached"),
        };
        let why = Unschedulable(rejections.into_iter().map(|(each, nodes)| (reason(each), nodes)).collect());
        let failure = Rc::new(Failure { pod, why, full_nodes });
        self.last_failure.replace(Some(Rc::clone(&failure)));
        Err(failure)
    }

    /// Returns every node that would take this Pod's replacement.
    pub fn choices(&self, pod: usize) -> impl Iterator<Item = usize> {
        self.fitting(pod, self.index.ready_nodes.iter().copied())
    }

    /// Returns those of the nodes that survive, and would take this Pod's replacement.
    pub fn fitting(&self, pod: usize, nodes: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        let candidate = LazyCell::new(move || self.candidate(pod));
        nodes.filter(move |&node| {
            self.occupancy.outage.is_alive(self.index, node)
                && self.fit(&candidate, node, self.free(node)).is_ok()
        })
    }

    /// Returns whether the winner's replacement uses the attachments that the loser's needs on this node.
    pub fn took_its_attachments(&self, winner: &Pod, loser: &'a Pod, node: usize) -> bool {
        attach_limit::full_driver(&self.occupancy, loser, node)
            .is_some_and(|full| csi_volumes(self.index.cluster, winner).any(|(driver, _)| driver == full))
    }

    pub fn fits(&self, pod: usize, node: usize) -> bool {
        self.fit(&self.candidate(pod), node, self.free(node)).is_ok()
    }

    /// Returns whether the Pod's selectors and volumes allow the node, even if the node is down.
    pub fn allows(&self, pod: &Pod, node: &Node) -> bool {
        pod.selects(node) && self.volumes_reach(pod, node)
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

    fn candidate(&self, id: usize) -> Candidate<'a> {
        let pod = self.index.replacement(id);
        Candidate {
            pod,
            affinity: AffinityFilter::of(&self.occupancy, pod),
            even_domains: SpreadFilter::of(&self.occupancy, id, &mut self.spread_counts.borrow_mut()),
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
        require(candidate.even_domains.include(id), "DoNotSchedule spread, which counts the dead node")?;
        if pod.spec().host_ports().next().is_some() {
            require(
                !self.occupancy.pods_on(id).any(|other| share_a_host_port(pod, other)),
                "its host port is taken",
            )?;
        }
        if let Some(driver) = attach_limit::full_driver(&self.occupancy, pod, id) {
            return Err(NodeRejection::AttachLimit { driver });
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

/// Returns whether every filter gives the two Pods the same answer.
fn schedule_alike(one: &Pod, other: &Pod) -> bool {
    one.labels() == other.labels()
        && one.requests == other.requests
        && one.spec().affinity == other.spec().affinity
        && spread::spread_alike(one, other)
        && one.spec().claim_names().eq(other.spec().claim_names())
        && one.spec().host_ports().eq(other.spec().host_ports())
}

pub fn share_a_host_port(one: &Pod, other: &Pod) -> bool {
    one.spec().host_ports().any(|port| other.spec().host_ports().any(|taken| taken.clashes_with(&port)))
}
