//! The surviving nodes as replacements fill them, and the scheduler's filters on one node.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::affinity::Neighbours;
use super::index::{Index, share_free};
use super::outage::Outage;
use crate::model::cluster::Pod;
use crate::model::object::node::Node;
use crate::model::object::quantity::Quantities;
use crate::text::count;

/// Like the scheduler in a large cluster, it scores only so many of the nodes that fit.
const SCORED: usize = 16;

#[derive(Clone)]
pub struct Scheduler<'a> {
    pub index: &'a Index<'a>,
    pub outage: &'a Outage,
    /// The dead nodes have been released, so their Pods are gone.
    pub released: bool,
    /// Each replacement, by the Pod that it replaces, with its node.
    pub placed: Vec<(usize, usize)>,
    /// Pods to leave out, because a replacement in `placed` stands for them.
    pub absent: HashSet<usize>,
    free: HashMap<usize, Quantities>,
}

/// Why each node was turned down, and how many for each reason.
pub struct NoRoom(BTreeMap<String, usize>);

impl std::fmt::Display for NoRoom {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let reasons: Vec<_> =
            self.0.iter().map(|(reason, &nodes)| format!("{reason} ({})", count(nodes, "node"))).collect();
        out.write_str(&if reasons.is_empty() { "no node is left".into() } else { reasons.join(", ") })
    }
}

enum Misfit<'a> {
    Rule(&'static str),
    Lacks(&'a str),
}

impl<'a> Scheduler<'a> {
    pub fn new(index: &'a Index<'a>, outage: &'a Outage, absent: HashSet<usize>) -> Self {
        let mut scheduler = Scheduler {
            index,
            outage,
            released: false,
            placed: Vec::new(),
            absent: HashSet::new(),
            free: HashMap::new(),
        };
        for (pod, node) in absent.iter().filter_map(|&pod| Some((pod, index.node_of[pod]?))) {
            scheduler.free_mut(node).merge(&index.pod(pod).requests, i64::saturating_add);
        }
        Scheduler { absent, ..scheduler }
    }

    pub fn put(&mut self, pod: usize, node: usize) {
        let requests = &self.index.pod(pod).requests;
        self.free_mut(node).merge(requests, i64::saturating_sub);
        self.placed.push((pod, node));
    }

    /// The node that the scheduler would give this Pod's replacement.
    pub fn find(&self, id: usize) -> Result<usize, NoRoom> {
        let (pod, neighbours) = (self.index.pod(id), Neighbours::of(self, id));
        let (mut fitting, mut misfits) = (Vec::new(), Vec::new());
        for node in self.survivors() {
            match self.fit(pod, node, &neighbours, self.free(node)) {
                Ok(()) => fitting.push((node, share_free(self.index.node(node), self.free(node)))),
                Err(misfit) => misfits.push(misfit),
            }
            if fitting.len() == SCORED {
                break;
            }
        }
        fitting.into_iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(node, _)| node).ok_or_else(|| {
            let mut reasons = BTreeMap::new();
            for misfit in misfits {
                let reason = match misfit {
                    Misfit::Rule(rule) => rule.to_owned(),
                    Misfit::Lacks(resource) => format!("no {resource} left"),
                };
                *reasons.entry(reason).or_default() += 1;
            }
            NoRoom(reasons)
        })
    }

    pub fn fits(&self, id: usize, node: usize) -> bool {
        self.fit(self.index.pod(id), node, &Neighbours::of(self, id), self.free(node)).is_ok()
    }

    /// Whether its selectors and its volumes allow the node, dead or alive.
    pub fn allows(&self, id: usize, node: usize) -> bool {
        let (pod, node) = (self.index.pod(id), self.index.node(node));
        selects(pod, node) && self.volumes_reach(pod, node)
    }

    /// Whether it would fit somewhere if Pods of lower priority made way.
    pub fn could_preempt(&self, id: usize) -> bool {
        let (pod, neighbours) = (self.index.pod(id), Neighbours::of(self, id));
        let fits_without_lesser = |node: usize| {
            let mut free = self.free(node).clone();
            let lesser = self.tenants(node).filter(|other| other.priority < pod.priority);
            lesser.for_each(|other| free.merge(&other.requests, i64::saturating_add));
            self.fit(pod, node, &neighbours, &free).is_ok()
        };
        pod.preempts && self.survivors().any(fits_without_lesser)
    }

    fn survivors(&self) -> impl Iterator<Item = usize> {
        self.index.by_room.iter().copied().filter(|node| !self.outage.deaths.contains_key(node))
    }

    fn tenants(&self, node: usize) -> impl Iterator<Item = &'a Pod> {
        let old = self.index.pods_on[node].iter().copied().filter(|pod| !self.absent.contains(pod));
        let old = old.map(|pod| self.index.pod(pod)).filter(|pod| !pod.is_terminating());
        old.chain(self.placed.iter().filter(move |(_, on)| *on == node).map(|&(pod, _)| self.index.pod(pod)))
    }

    fn fit(
        &self,
        pod: &'a Pod,
        id: usize,
        neighbours: &Neighbours,
        free: &Quantities,
    ) -> Result<(), Misfit<'a>> {
        let (node, spec) = (self.index.node(id), pod.view.pod());
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(Misfit::Rule(rule)) };
        let past_cordon = || {
            spec.tolerations
                .iter()
                .any(|each| each.tolerates("node.kubernetes.io/unschedulable", "", "NoSchedule"))
        };
        require(!node.spec.unschedulable || past_cordon(), "cordoned")?;
        require(!node.spec.taints.iter().any(|taint| taint.keeps_off(&spec.tolerations)), "a taint")?;
        require(selects(pod, node), "its selector or node affinity")?;
        require(self.volumes_reach(pod, node), "its volume's topology")?;
        neighbours.allow(node).map_err(Misfit::Rule)?;
        let taken =
            |port| self.tenants(id).any(|other| other.view.pod().host_ports().any(|each| each == port));
        require(!spec.host_ports().any(taken), "its host port is taken")?;
        pod.requests
            .iter()
            .find(|&(name, amount)| amount > 0 && amount > free.get(name))
            .map_or(Ok(()), |(name, _)| Err(Misfit::Lacks(name)))
    }

    fn volumes_reach(&self, pod: &Pod, node: &Node) -> bool {
        let facts = &self.index.cluster.inventory.facts;
        let affinity = |claim| {
            facts
                .volumes
                .get("", facts.claims.get(pod.namespace(), claim)?.volume.as_deref()?)?
                .affinity
                .as_ref()
        };
        pod.view.pod().claim_names().filter_map(affinity).all(|nodes| nodes.matches(&node.metadata))
    }

    pub fn free(&self, node: usize) -> &Quantities {
        self.free.get(&node).unwrap_or(&self.index.free[node])
    }

    fn free_mut(&mut self, node: usize) -> &mut Quantities {
        self.free.entry(node).or_insert_with(|| self.index.free[node].clone())
    }
}

pub fn selects(pod: &Pod, node: &Node) -> bool {
    let spec = pod.view.pod();
    spec.node_selector.iter().all(|(key, value)| node.metadata.labels.get(key) == Some(value))
        && spec.affinity.node_affinity.required.as_ref().is_none_or(|nodes| nodes.matches(&node.metadata))
}
