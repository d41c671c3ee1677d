//! Where other Pods let a replacement go: required affinity and anti-affinity, and `DoNotSchedule` spread.

use std::collections::{HashMap, HashSet};

use super::scheduler::{Scheduler, selects};
use crate::model::cluster::Pod;
use crate::model::failover::Taint;
use crate::model::object::node::Node;
use crate::model::object::pod::{PodTerm, Spread};
use crate::model::object::selector::Selector;

/// For each rule, a topology key and what it makes of that key's values.
pub struct Neighbours<'a> {
    shunned: HashMap<&'a str, HashSet<&'a str>>,
    /// `None` allows any value: the Pod is the first of a group that attracts itself.
    sought: Vec<(&'a str, Option<HashSet<&'a str>>)>,
    even: Vec<(&'a str, HashSet<&'a str>)>,
}

/// A Pod that the scheduler sees, on its node.
struct Seen<'a> {
    pod: &'a Pod,
    node: usize,
    terminating: bool,
}

impl<'a> Neighbours<'a> {
    pub fn of(scheduler: &Scheduler<'a>, id: usize) -> Self {
        let (index, pod) = (scheduler.index, scheduler.index.pod(id));
        let (affinity, mut shunned) = (&pod.view.pod().affinity, HashMap::<_, HashSet<_>>::new());
        let value =
            |seen: &Seen, term: &PodTerm| index.node(seen.node).metadata.labels.get(&term.topology_key);
        for term in affinity.pod_anti_affinity.required.iter() {
            shunned
                .entry(term.topology_key.as_str())
                .or_default()
                .extend(matching(scheduler, pod, term).filter_map(|seen| value(&seen, term)));
        }
        for seen in seen(scheduler, index.repellers(pod)) {
            for term in seen
                .pod
                .view
                .pod()
                .affinity
                .pod_anti_affinity
                .required
                .iter()
                .filter(|term| matches(term, seen.pod, pod))
            {
                shunned.entry(&term.topology_key).or_default().extend(value(&seen, term));
            }
        }
        // A partner has to match every term.
        let terms = &affinity.pod_affinity.required;
        let suits = |other: &Pod| terms.iter().all(|term| matches(term, pod, other));
        let partners: Vec<_> = terms
            .first()
            .into_iter()
            .flat_map(|term| matching(scheduler, pod, term))
            .filter(|seen| suits(seen.pod))
            .collect();
        let first_of_its_group = partners.is_empty() && suits(pod);
        let near = |term: &'a PodTerm| {
            (
                term.topology_key.as_str(),
                (!first_of_its_group).then(|| partners.iter().filter_map(|seen| value(seen, term)).collect()),
            )
        };
        Neighbours {
            shunned,
            sought: terms.iter().map(near).collect(),
            even: strict_spreads(pod)
                .map(|spread| (spread.topology_key.as_str(), even_domains(scheduler, pod, spread)))
                .collect(),
        }
    }

    pub fn allow(&self, node: &Node) -> Result<(), &'static str> {
        let label = |key: &str| node.metadata.labels.get(key);
        let within =
            |key: &str, values: &HashSet<&str>| label(key).is_some_and(|value| values.contains(value));
        match () {
            () if self.shunned.iter().any(|(key, values)| within(key, values)) => Err("Pod anti-affinity"),
            () if !self.sought.iter().all(|(key, values)| {
                values.as_ref().map_or(label(key).is_some(), |values| within(key, values))
            }) =>
            {
                Err("Pod affinity")
            }
            () if !self.even.iter().all(|(key, values)| within(key, values)) => {
                Err("DoNotSchedule spread, which counts the dead node")
            }
            () => Ok(()),
        }
    }
}

/// Whether a later placement can open a node to it.
pub fn depends_on_others(pod: &Pod) -> bool {
    !pod.view.pod().affinity.pod_affinity.required.is_empty() || strict_spreads(pod).next().is_some()
}

pub fn attracts_itself(pod: &Pod) -> bool {
    let terms = &pod.view.pod().affinity.pod_affinity.required;
    !terms.is_empty() && terms.iter().all(|term| matches(term, pod, pod))
}

pub fn repels(holder: &Pod, other: &Pod) -> bool {
    holder.view.pod().affinity.pod_anti_affinity.required.iter().any(|term| matches(term, holder, other))
}

fn strict_spreads(pod: &Pod) -> impl Iterator<Item = &Spread> {
    pod.view
        .pod()
        .topology_spread_constraints
        .iter()
        .filter(|spread| spread.when_unsatisfiable != "ScheduleAnyway")
}

fn matches(term: &PodTerm, holder: &Pod, other: &Pod) -> bool {
    let in_scope = match &*term.namespaces {
        _ if term.namespace_selector.is_some() => true,
        [] => holder.namespace() == other.namespace(),
        _ => term.namespaces.has(other.namespace()),
    };
    in_scope && term.label_selector.as_ref().is_some_and(|selector| selector.matches(&other.view.meta.labels))
}

fn matching<'a>(
    scheduler: &Scheduler<'a>,
    pod: &'a Pod,
    term: &'a PodTerm,
) -> impl Iterator<Item = Seen<'a>> {
    let within = |namespace: &'a str| {
        term.label_selector
            .as_ref()
            .map_or(&[][..], |selector| scheduler.index.candidates(namespace, selector))
    };
    let candidates: Vec<usize> = match &*term.namespaces {
        _ if term.namespace_selector.is_some() => (0..scheduler.index.cluster.pods.len()).collect(),
        [] => within(pod.namespace()).to_vec(),
        names => names.iter().flat_map(|name| within(name)).copied().collect(),
    };
    seen(scheduler, candidates.into_iter()).filter(move |seen| matches(term, pod, seen.pod))
}

/// These Pods where they still exist, and all replacements so far.
fn seen<'a>(scheduler: &Scheduler<'a>, old: impl Iterator<Item = usize>) -> impl Iterator<Item = Seen<'a>> {
    let index = scheduler.index;
    let still_there = move |id: usize| {
        let (pod, node) = (index.pod(id), index.node_of[id].filter(|_| !scheduler.absent.contains(&id))?);
        if !scheduler.outage.deaths.contains_key(&node) {
            // On a live node a Terminating Pod is gone long before this matters.
            return (!pod.is_terminating() || !index.node(node).is_ready()).then_some(Seen {
                pod,
                node,
                terminating: pod.is_terminating(),
            });
        }
        let first = Taint::Unreachable.first_match(&pod.view.pod().tolerations);
        let evicted = first.is_none_or(|(_, entry)| entry.toleration_seconds.is_some());
        let tainted = scheduler.outage.deaths[&node].tainted_at.is_some();
        let gone = (scheduler.released && (!pod.outlasts_release() || (evicted && tainted)))
            || (evicted && pod.view.pod().vanishes_on_eviction());
        (!gone).then_some(Seen { pod, node, terminating: evicted })
    };
    old.filter_map(still_there).chain(scheduler.placed.iter().map(move |&(pod, node)| Seen {
        pod: index.pod(pod),
        node,
        terminating: false,
    }))
}

/// The domains in which one more Pod keeps the skew within bounds.
fn even_domains<'a>(scheduler: &Scheduler<'a>, pod: &'a Pod, spread: &'a Spread) -> HashSet<&'a str> {
    let (index, labels, tolerations) = (scheduler.index, &pod.view.meta.labels, &pod.view.pod().tolerations);
    let domain = |id: usize| {
        let node = index.node(id);
        let tainted = || {
            let dead =
                scheduler.outage.deaths.contains_key(&id) && !pod.view.pod().may_return_to_a_dead_node();
            dead || node.spec.taints.iter().any(|taint| taint.keeps_off(tolerations))
        };
        let counted = (spread.node_affinity_policy == "Ignore" || selects(pod, node))
            && !(spread.node_taints_policy == "Honor" && tainted())
            && strict_spreads(pod).all(|each| node.metadata.labels.has(&each.topology_key));
        node.metadata.labels.get(&spread.topology_key).filter(|_| counted)
    };
    let mut counts: HashMap<&str, i64> =
        (0..index.cluster.nodes.len()).filter_map(domain).map(|value| (value, 0)).collect();
    let same_keys = |other: &Pod| {
        spread
            .match_label_keys
            .iter()
            .all(|key| !labels.has(key) || labels.get(key) == other.view.meta.labels.get(key))
    };
    let counts_pod = |selector: &Selector, other: &Pod| {
        other.namespace() == pod.namespace() && selector.matches(&other.view.meta.labels) && same_keys(other)
    };
    let selector = spread
        .label_selector
        .as_ref()
        .filter(|selector| !selector.is_empty() || !spread.match_label_keys.is_empty());
    if let Some(selector) = selector {
        let all = seen(scheduler, index.candidates(pod.namespace(), selector).iter().copied());
        for value in all
            .filter(|seen| !seen.terminating && counts_pod(selector, seen.pod))
            .filter_map(|seen| domain(seen.node))
        {
            *counts.entry(value).or_default() += 1;
        }
    }
    let enough_domains = counts.len() as i64 >= spread.min_domains.unwrap_or(1);
    let least = counts.values().copied().min().filter(|_| enough_domains).unwrap_or(0);
    let own = i64::from(selector.is_some_and(|selector| counts_pod(selector, pod)));
    counts
        .into_iter()
        .filter(|(_, pods)| pods + own - least <= spread.max_skew)
        .map(|(value, _)| value)
        .collect()
}
