//! Filters nodes by `DoNotSchedule` topology spread constraints.

use std::collections::{HashMap, HashSet};

use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;
use outlive_model::object::pod::SpreadConstraint;
use outlive_model::object::selector::LabelSelector;

use super::occupancy::Occupancy;

/// Each entry is a constraint's topology key, and the domains in which one more Pod keeps the skew within its limit.
pub struct SpreadFilter<'a>(Vec<(&'a str, HashSet<&'a str>)>);

impl<'a> SpreadFilter<'a> {
    pub fn of(occupancy: &Occupancy<'a>, pod: &'a Pod) -> Self {
        let domains = |spread: &'a SpreadConstraint| {
            (spread.topology_key.as_str(), even_domains(occupancy, pod, spread))
        };
        SpreadFilter(strict_spreads(pod).map(domains).collect())
    }

    pub fn include(&self, node: &Node) -> bool {
        self.0
            .iter()
            .all(|(key, domains)| node.metadata.labels.get(key).is_some_and(|own| domains.contains(own)))
    }
}

pub fn strict_spreads(pod: &Pod) -> impl Iterator<Item = &SpreadConstraint> {
    pod.spec()
        .topology_spread_constraints
        .iter()
        .filter(|spread| spread.when_unsatisfiable != "ScheduleAnyway")
}

fn even_domains<'a>(
    occupancy: &Occupancy<'a>,
    pod: &'a Pod,
    spread: &'a SpreadConstraint,
) -> HashSet<&'a str> {
    let index = occupancy.index;
    let domain = |node: usize| counted_domain(occupancy, pod, spread, node);
    let mut counts: HashMap<&str, i64> =
        (0..index.cluster.nodes.len()).filter_map(domain).map(|name| (name, 0)).collect();
    let mut own = 0;
    if let Some(selector) = &spread.label_selector
        && (!selector.is_empty() || !spread.match_label_keys.is_empty())
    {
        for seen in occupancy.seen(index.candidates(pod.namespace(), selector).iter().copied()) {
            if !seen.terminating
                && is_counted(pod, spread, selector, seen.pod)
                && let Some(name) = domain(seen.node)
            {
                *counts.entry(name).or_default() += 1;
            }
        }
        own = i64::from(is_counted(pod, spread, selector, pod));
    }
    let has_enough_domains = counts.len() as i64 >= spread.min_domains.unwrap_or(1);
    let least = if has_enough_domains { counts.values().copied().min().unwrap_or(0) } else { 0 };
    counts.retain(|_, pods| *pods + own - least <= spread.max_skew);
    counts.into_keys().collect()
}

/// Returns a node's domain, if the node counts. A dead node counts, unless the constraint honours taints.
fn counted_domain<'a>(
    occupancy: &Occupancy<'a>,
    pod: &Pod,
    spread: &SpreadConstraint,
    id: usize,
) -> Option<&'a str> {
    let node = occupancy.index.node(id);
    if spread.node_affinity_policy != "Ignore" && !pod.selects(node) {
        return None;
    }
    if spread.node_taints_policy == "Honor" {
        let is_dead = occupancy.outage.failures.contains_key(&id) && !pod.spec().may_return_to_a_dead_node();
        if is_dead || node.spec.taints.iter().any(|taint| taint.keeps_off(&pod.spec().tolerations)) {
            return None;
        }
    }
    if !strict_spreads(pod).all(|each| node.metadata.labels.has(&each.topology_key)) {
        return None;
    }
    node.metadata.labels.get(&spread.topology_key)
}

fn is_counted(pod: &Pod, spread: &SpreadConstraint, selector: &LabelSelector, other: &Pod) -> bool {
    let has_the_same =
        |key: &String| !pod.labels().has(key) || pod.labels().get(key) == other.labels().get(key);
    other.namespace() == pod.namespace()
        && selector.matches(other.labels())
        && spread.match_label_keys.iter().all(has_the_same)
}
