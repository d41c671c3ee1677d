//! Filters nodes by required Pod affinity and anti-affinity, and finds the Pods that a replacement prefers to avoid.

use std::collections::{HashMap, HashSet};

use outlive_model::cluster::Pod;
use outlive_model::facts::Facts;
use outlive_model::object::node::Node;
use outlive_model::object::pod::PodAffinityTerm;

use super::occupancy::{Occupancy, PlacedPod};
use crate::index::ClusterIndex;

/// A domain is one value of a topology key.
type Domains<'a> = HashSet<&'a str>;

pub struct AffinityFilter<'a> {
    /// The key is a topology key.
    forbidden: HashMap<&'a str, Domains<'a>>,
    /// `None` allows any domain, because the Pod is the first of a group that has affinity to itself.
    required: Vec<(&'a str, Option<Domains<'a>>)>,
}

impl<'a> AffinityFilter<'a> {
    pub fn of(occupancy: &Occupancy<'a>, pod: &'a Pod) -> Self {
        AffinityFilter { forbidden: forbidden(occupancy, pod), required: required(occupancy, pod) }
    }

    pub fn forbids(&self, node: &Node) -> bool {
        self.forbidden
            .iter()
            .any(|(key, domains)| node.metadata.labels.get(key).is_some_and(|own| domains.contains(own)))
    }

    pub fn is_satisfied_on(&self, node: &Node) -> bool {
        self.required.iter().all(|(key, domains)| {
            let Some(own) = node.metadata.labels.get(key) else { return false };
            domains.as_ref().is_none_or(|domains| domains.contains(own))
        })
    }
}

pub fn has_affinity_to_itself(facts: &Facts, pod: &Pod) -> bool {
    let terms = affinity_terms(pod);
    !terms.is_empty() && terms.iter().all(|term| matches(facts, term, pod, pod))
}

pub fn has_anti_affinity_to(facts: &Facts, holder: &Pod, other: &Pod) -> bool {
    anti_affinity_terms(holder).iter().any(|term| matches(facts, term, holder, other))
}

/// Returns whether the Pod prefers not to share a node with some Pod that runs on this one.
pub fn prefers_to_avoid(occupancy: &Occupancy, pod: &Pod, node: usize) -> bool {
    let facts = occupancy.index.cluster.facts();
    let terms = pod.spec().affinity.pod_anti_affinity.preferred.iter().map(|each| &each.pod_affinity_term);
    terms
        .filter(|term| term.topology_key == "kubernetes.io/hostname")
        .any(|term| occupancy.pods_on(node).any(|other| matches(facts, term, pod, other)))
}

pub fn affinity_terms(pod: &Pod) -> &[PodAffinityTerm] {
    &pod.spec().affinity.pod_affinity.required
}

fn anti_affinity_terms(pod: &Pod) -> &[PodAffinityTerm] {
    &pod.spec().affinity.pod_anti_affinity.required
}

/// Anti-affinity counts both ways: the Pod's own, and that of the Pods which are there already.
fn forbidden<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod) -> HashMap<&'a str, Domains<'a>> {
    let facts = occupancy.index.cluster.facts();
    let mut forbidden: HashMap<&str, Domains> = HashMap::new();
    let mut forbid = |seen: &PlacedPod, term: &'a PodAffinityTerm| {
        if let Some(domain) = domain(occupancy, seen, term) {
            forbidden.entry(&term.topology_key).or_default().insert(domain);
        }
    };
    for term in anti_affinity_terms(pod) {
        for seen in matching(occupancy, pod, term) {
            forbid(&seen, term);
        }
    }
    for seen in occupancy.seen(occupancy.index.anti_affinity_holders(pod)) {
        for term in anti_affinity_terms(seen.pod).iter().filter(|term| matches(facts, term, seen.pod, pod)) {
            forbid(&seen, term);
        }
    }
    forbidden
}

fn required<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod) -> Vec<(&'a str, Option<Domains<'a>>)> {
    let terms = affinity_terms(pod);
    let Some(first) = terms.first() else { return Vec::new() };
    let facts = occupancy.index.cluster.facts();
    // Another Pod satisfies the affinity only if it matches every term.
    let mut partners = matching(occupancy, pod, first);
    partners.retain(|seen| terms.iter().all(|term| matches(facts, term, pod, seen.pod)));
    let is_first_of_its_group = partners.is_empty() && has_affinity_to_itself(facts, pod);
    let mut required = Vec::new();
    for term in terms {
        let domains = partners.iter().filter_map(|seen| domain(occupancy, seen, term)).collect();
        required.push((term.topology_key.as_str(), if is_first_of_its_group { None } else { Some(domains) }));
    }
    required
}

fn domain<'a>(occupancy: &Occupancy<'a>, seen: &PlacedPod, term: &PodAffinityTerm) -> Option<&'a str> {
    occupancy.index.node(seen.node).metadata.labels.get(&term.topology_key)
}

fn matches(facts: &Facts, term: &PodAffinityTerm, holder: &Pod, other: &Pod) -> bool {
    may_match(facts, term, holder, other) == Some(true)
}

/// Returns whether the term matches `other`, or `None` if that depends on a namespace that was not read.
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

/// Returns whether the Pod's placement depends on the labels of namespaces that were not read.
pub fn depends_on_unread_namespaces<'a>(index: &ClusterIndex<'a>, pod: &'a Pod) -> bool {
    let facts = index.cluster.facts();
    if !facts.namespaces.is_empty() {
        return false;
    }
    let mut own = affinity_terms(pod).iter().chain(anti_affinity_terms(pod));
    own.any(|term| {
        term.namespace_selector.as_ref().is_some_and(|each| each.matches_namespace("", None).is_none())
    }) || index.anti_affinity_holders(pod).map(|id| index.pod(id)).any(|holder| {
        anti_affinity_terms(holder).iter().any(|term| may_match(facts, term, holder, pod).is_none())
    })
}

fn matching<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod, term: &'a PodAffinityTerm) -> Vec<PlacedPod<'a>> {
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
