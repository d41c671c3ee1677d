//! Finds a replacement its node, by the filters of Kubernetes' scheduler.

mod affinity;
mod occupancy;
mod spread;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use affinity::Affinity;
pub use affinity::{attracts_itself, hangs_on_unread_namespaces, repels};
use occupancy::Occupancy;
use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;
use outlive_model::object::quantity::Quantities;
use outlive_model::text::count;
use spread::EvenDomains;

use crate::index::{ClusterIndex, share_free};
use crate::outage::Outage;

/// Like the scheduler in a large cluster, it scores only so many of the nodes that fit.
const SCORED: usize = 16;

#[derive(Clone)]
pub struct Scheduler<'a> {
    index: &'a ClusterIndex<'a>,
    occupancy: Occupancy<'a>,
    /// What is left on the nodes that differ from the index.
    free: HashMap<usize, Quantities>,
}

/// Why the nodes were turned down, and how many for each reason.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NoRoom(BTreeMap<String, usize>);

impl fmt::Display for NoRoom {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return out.write_str("no node is left");
        }
        let reasons: Vec<_> =
            self.0.iter().map(|(reason, &nodes)| format!("{reason} ({})", count(nodes, "node"))).collect();
        out.write_str(&reasons.join(", "))
    }
}

/// Why one node is turned down.
enum Misfit<'a> {
    Filter(&'static str),
    Lacks(&'a str),
}

/// A Pod, and what the other Pods mean for it.
struct Candidate<'a> {
    pod: &'a Pod,
    affinity: Affinity<'a>,
    even_domains: EvenDomains<'a>,
}

impl<'a> Scheduler<'a> {
    /// `absent` holds Pods to leave out.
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

    /// Each replacement so far, by the Pod that it replaces, with its node.
    pub fn scheduled(&self) -> &[(usize, usize)] {
        &self.occupancy.scheduled
    }

    pub fn put(&mut self, pod: usize, node: usize) {
        let requests = &self.index.pod(pod).requests;
        self.free_mut(node).merge(requests, i64::saturating_sub);
        self.occupancy.scheduled.push((pod, node));
    }

    /// The node that the scheduler would give this Pod's replacement: the emptiest that fits.
    pub fn find(&self, pod: usize) -> Result<usize, NoRoom> {
        let candidate = self.candidate(pod);
        let mut fitting = Vec::new();
        let mut misfits = Vec::new();
        for node in self.survivors() {
            match self.fit(&candidate, node, self.free(node)) {
                Ok(()) => fitting.push((node, share_free(self.index.node(node), self.free(node)))),
                Err(misfit) => misfits.push(misfit),
            }
            if fitting.len() == SCORED {
                break;
            }
        }
        // Of equal nodes this takes the first.
        if let Some((node, _)) = fitting.into_iter().min_by(|(_, a), (_, b)| b.total_cmp(a)) {
            return Ok(node);
        }
        let mut no_room = NoRoom::default();
        for misfit in misfits {
            let reason = match misfit {
                Misfit::Filter(filter) => filter.to_owned(),
                Misfit::Lacks(resource) => format!("no {resource} left"),
            };
            *no_room.0.entry(reason).or_default() += 1;
        }
        Err(no_room)
    }

    pub fn fits(&self, pod: usize, node: usize) -> bool {
        self.fit(&self.candidate(pod), node, self.free(node)).is_ok()
    }

    /// Whether its selectors and its volumes allow the node, dead or alive.
    pub fn allows(&self, pod: &Pod, node: &Node) -> bool {
        pod.selects(node) && self.volumes_reach(pod, node)
    }

    /// Whether it would fit somewhere if Pods of lower priority made way.
    pub fn could_preempt(&self, pod: usize) -> bool {
        let candidate = self.candidate(pod);
        let fits_without_lesser_pods = |node: usize| {
            let mut free = self.free(node).clone();
            for lesser in self.occupancy.tenants(node).filter(|other| other.priority < candidate.pod.priority)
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
        self.index.ready_nodes.iter().copied().filter(|node| !self.occupancy.outage.deaths.contains_key(node))
    }

    fn candidate(&self, pod: usize) -> Candidate<'a> {
        let pod = self.index.pod(pod);
        Candidate {
            pod,
            affinity: Affinity::of(&self.occupancy, pod),
            even_domains: EvenDomains::of(&self.occupancy, pod),
        }
    }

    fn fit(&self, candidate: &Candidate<'a>, id: usize, free: &Quantities) -> Result<(), Misfit<'a>> {
        let pod = candidate.pod;
        let node = self.index.node(id);
        let tolerations = &pod.spec().tolerations;
        let require = |holds: bool, filter| if holds { Ok(()) } else { Err(Misfit::Filter(filter)) };
        let is_cordoned = node.spec.unschedulable && !pod.spec().tolerates_a_cordon();
        require(!is_cordoned, "cordoned")?;
        require(!node.spec.taints.iter().any(|taint| taint.keeps_off(tolerations)), "a taint")?;
        require(pod.selects(node), "its selector or node affinity")?;
        require(self.volumes_reach(pod, node), "its volume's topology")?;
        require(!candidate.affinity.shuns(node), "Pod anti-affinity")?;
        require(candidate.affinity.finds_partners_near(node), "Pod affinity")?;
        require(candidate.even_domains.include(node), "DoNotSchedule spread, which counts the dead node")?;
        if pod.spec().host_ports().next().is_some() {
            require(
                !self.occupancy.tenants(id).any(|other| share_a_host_port(pod, other)),
                "its host port is taken",
            )?;
        }
        match pod.requests.iter().find(|&(name, amount)| amount > 0 && amount > free.get(name)) {
            Some((name, _)) => Err(Misfit::Lacks(name)),
            None => Ok(()),
        }
    }

    fn volumes_reach(&self, pod: &Pod, node: &Node) -> bool {
        let facts = self.index.cluster.facts();
        let volume = |claim| facts.volume_of(facts.claims.get(pod.namespace(), claim)?);
        pod.spec().claim_names().filter_map(volume).all(|volume| volume.is_usable_on(&node.metadata))
    }
}

/// Whether scheduling another Pod can open a node to it.
pub fn depends_on_others(pod: &Pod) -> bool {
    !affinity::attractions(pod).is_empty() || spread::strict_spreads(pod).next().is_some()
}

pub fn share_a_host_port(one: &Pod, other: &Pod) -> bool {
    one.spec().host_ports().any(|port| other.spec().host_ports().any(|taken| taken.clashes_with(&port)))
}
