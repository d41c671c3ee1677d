//! Where other Pods let a replacement go, by required affinity and anti-affinity.

use std::collections::{HashMap, HashSet};

use super::occupancy::{Occupancy, Seen};
use crate::model::cluster::Pod;
use crate::model::object::node::Node;
use crate::model::object::pod::PodTerm;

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

pub fn attracts_itself(pod: &Pod) -> bool {
    let terms = attractions(pod);
    !terms.is_empty() && terms.iter().all(|term| matches(term, pod, pod))
}

pub fn repels(holder: &Pod, other: &Pod) -> bool {
    repulsions(holder).iter().any(|term| matches(term, holder, other))
}

pub fn attractions(pod: &Pod) -> &[PodTerm] {
    &pod.spec().affinity.pod_affinity.required
}

fn repulsions(pod: &Pod) -> &[PodTerm] {
    &pod.spec().affinity.pod_anti_affinity.required
}

/// Anti-affinity counts both ways: the Pod's own, and that of the Pods which are there already.
fn shunned<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod) -> HashMap<&'a str, Domains<'a>> {
    let mut shunned: HashMap<&str, Domains> = HashMap::new();
    let mut shun = |seen: &Seen, term: &'a PodTerm| {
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
        for term in repulsions(seen.pod).iter().filter(|term| matches(term, seen.pod, pod)) {
            shun(&seen, term);
        }
    }
    shunned
}

fn sought<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod) -> Vec<(&'a str, Option<Domains<'a>>)> {
    let terms = attractions(pod);
    let Some(first) = terms.first() else { return Vec::new() };
    // A partner has to match every term.
    let mut partners = matching(occupancy, pod, first);
    partners.retain(|seen| terms.iter().all(|term| matches(term, pod, seen.pod)));
    let is_first_of_its_group = partners.is_empty() && attracts_itself(pod);
    let mut sought = Vec::new();
    for term in terms {
        let domains = partners.iter().filter_map(|seen| domain(occupancy, seen, term)).collect();
        sought.push((term.topology_key.as_str(), if is_first_of_its_group { None } else { Some(domains) }));
    }
    sought
}

fn domain<'a>(occupancy: &Occupancy<'a>, seen: &Seen, term: &PodTerm) -> Option<&'a str> {
    occupancy.index.node(seen.node).metadata.labels.get(&term.topology_key)
}

fn matches(term: &PodTerm, holder: &Pod, other: &Pod) -> bool {
    let in_scope = if term.namespace_selector.is_some() {
        true
    } else if term.namespaces.is_empty() {
        holder.namespace() == other.namespace()
    } else {
        term.namespaces.has(other.namespace())
    };
    in_scope && term.label_selector.as_ref().is_some_and(|selector| selector.matches(other.labels()))
}

fn matching<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod, term: &'a PodTerm) -> Vec<Seen<'a>> {
    let Some(selector) = &term.label_selector else { return Vec::new() };
    let index = occupancy.index;
    let candidates: Vec<usize> = if term.namespace_selector.is_some() {
        (0..index.cluster.pods.len()).collect()
    } else if term.namespaces.is_empty() {
        index.candidates(pod.namespace(), selector).to_vec()
    } else {
        term.namespaces.iter().flat_map(|namespace| index.candidates(namespace, selector)).copied().collect()
    };
    occupancy.seen(candidates.into_iter()).filter(|seen| matches(term, pod, seen.pod)).collect()
}
