//! Where other Pods let a replacement go, by required affinity and anti-affinity.

use std::collections::{HashMap, HashSet};

use outlive_model::cluster::Pod;
use outlive_model::facts::Facts;
use outlive_model::object::node::Node;
use outlive_model::object::pod::PodAffinityTerm;

use super::occupancy::{Occupancy, Seen};
use crate::index::ClusterIndex;

/// The values of a topology key.
type Domains<'a> = HashSet<&'a str>;

pub struct Affinity<'a> {
    /// By topology key.
    shunned: HashMap<&'a str, Domains<'a>>,
    /// `None` allows any domain: the Pod is the first of a group that attracts itself.
    sought: Vec<(&'a str, Option<Domains<'a>>)>,
}

impl<'a> Affinity<'a> {
    pub fn of(occupancy: &Occupancy<'a>, pod: &'a Pod) -> Self {
        Affinity { shunned: shunned(occupancy, pod), sought: sought(occupancy, pod) }
    }

    pub fn shuns(&self, node: &Node) -> bool {
        self.shunned
            .iter()
            .any(|(key, domains)| node.metadata.labels.get(key).is_some_and(|own| domains.contains(own)))
    }

    pub fn finds_partners_near(&self, node: &Node) -> bool {
        self.sought.iter().all(|(key, domains)| {
            let Some(own) = node.metadata.labels.get(key) else { return false };
            domains.as_ref().is_none_or(|domains| domains.contains(own))
        })
    }
}

pub fn attracts_itself(facts: &Facts, pod: &Pod) -> bool {
    let terms = attractions(pod);
    !terms.is_empty() && terms.iter().all(|term| matches(facts, term, pod, pod))
}

pub fn repels(facts: &Facts, holder: &Pod, other: &Pod) -> bool {
    repulsions(holder).iter().any(|term| matches(facts, term, holder, other))
}

pub fn attractions(pod: &Pod) -> &[PodAffinityTerm] {
    &pod.spec().affinity.pod_affinity.required
}

fn repulsions(pod: &Pod) -> &[PodAffinityTerm] {
    &pod.spec().affinity.pod_anti_affinity.required
}

/// Anti-affinity counts both ways: the Pod's own, and that of the Pods which are there already.
fn shunned<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod) -> HashMap<&'a str, Domains<'a>> {
    let facts = occupancy.index.cluster.facts();
    let mut shunned: HashMap<&str, Domains> = HashMap::new();
    let mut shun = |seen: &Seen, term: &'a PodAffinityTerm| {
        if let Some(domain) = domain(occupancy, seen, term) {
            shunned.entry(&term.topology_key).or_default().insert(domain);
        }
    };
    for term in repulsions(pod) {
        for seen in matching(occupancy, pod, term) {
            shun(&seen, term);
        }
    }
    for seen in occupancy.seen(occupancy.index.repellers(pod)) {
        for term in repulsions(seen.pod).iter().filter(|term| matches(facts, term, seen.pod, pod)) {
            shun(&seen, term);
        }
    }
    shunned
}

fn sought<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod) -> Vec<(&'a str, Option<Domains<'a>>)> {
    let terms = attractions(pod);
    let Some(first) = terms.first() else { return Vec::new() };
    let facts = occupancy.index.cluster.facts();
    // A partner has to match every term.
    let mut partners = matching(occupancy, pod, first);
    partners.retain(|seen| terms.iter().all(|term| matches(facts, term, pod, seen.pod)));
    let is_first_of_its_group = partners.is_empty() && attracts_itself(facts, pod);
    let mut sought = Vec::new();
    for term in terms {
        let domains = partners.iter().filter_map(|seen| domain(occupancy, seen, term)).collect();
        sought.push((term.topology_key.as_str(), if is_first_of_its_group { None } else { Some(domains) }));
    }
    sought
}

fn domain<'a>(occupancy: &Occupancy<'a>, seen: &Seen, term: &PodAffinityTerm) -> Option<&'a str> {
    occupancy.index.node(seen.node).metadata.labels.get(&term.topology_key)
}

fn matches(facts: &Facts, term: &PodAffinityTerm, holder: &Pod, other: &Pod) -> bool {
    may_match(facts, term, holder, other) == Some(true)
}

/// `None` where that depends on the labels of a namespace that was not read.
fn may_match(facts: &Facts, term: &PodAffinityTerm, holder: &Pod, other: &Pod) -> Option<bool> {
    let namespace = other.namespace();
    if !term.label_selector.as_ref().is_some_and(|selector| selector.matches(other.labels())) {
        return Some(false);
    }
    match &term.namespace_selector {
        _ if term.namespaces.has(namespace) => Some(true),
        Some(selector) => selector.matches_namespace(namespace, facts.namespaces.get("", namespace)),
        None => Some(term.namespaces.is_empty() && holder.namespace() == namespace),
    }
}

/// Whether its place depends on the labels of namespaces that were not read.
pub fn hangs_on_unread_namespaces<'a>(index: &ClusterIndex<'a>, pod: &'a Pod) -> bool {
    let facts = index.cluster.facts();
    if !facts.namespaces.is_empty() {
        return false;
    }
    let mut own = attractions(pod).iter().chain(repulsions(pod));
    own.any(|term| {
        term.namespace_selector.as_ref().is_some_and(|each| each.matches_namespace("", None).is_none())
    }) || index
        .repellers(pod)
        .map(|id| index.pod(id))
        .any(|holder| repulsions(holder).iter().any(|term| may_match(facts, term, holder, pod).is_none()))
}

fn matching<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod, term: &'a PodAffinityTerm) -> Vec<Seen<'a>> {
    let Some(selector) = &term.label_selector else { return Vec::new() };
    let index = occupancy.index;
    let facts = index.cluster.facts();
    let candidates: Vec<usize> = if term.namespace_selector.is_some() {
        (0..index.cluster.pods.len()).collect()
    } else if term.namespaces.is_empty() {
        index.candidates(pod.namespace(), selector).to_vec()
    } else {
        term.namespaces.iter().flat_map(|namespace| index.candidates(namespace, selector)).copied().collect()
    };
    occupancy.seen(candidates.into_iter()).filter(|seen| matches(facts, term, pod, seen.pod)).collect()
}
