//! Filters nodes by `DoNotSchedule` topology spread constraints.
//!
//! A group of Pods with the same constraints is counted once for the snapshot. Each outage then corrects those counts
//! for the dead nodes and for the replacements, so that no forecast walks over all Pods of a large Deployment.

use std::collections::HashMap;
use std::rc::Rc;

use outlive_model::cluster::Pod;
use outlive_model::object::node::Node;
use outlive_model::object::pod::SpreadConstraint;

use super::occupancy::Occupancy;
use crate::index::ClusterIndex;

/// A domain is one value of a topology key.
#[derive(Clone, Copy, Default)]
struct Domain {
    nodes: i32,
    pods: i32,
}

/// This holds one constraint's domains as they are before any outage.
pub struct SpreadDomains {
    /// Each node that counts has the position of its domain.
    domain_of: Vec<Option<u32>>,
    domains: Vec<Domain>,
}

impl SpreadDomains {
    pub fn count(index: &ClusterIndex, pod: &Pod, spread: &SpreadConstraint) -> SpreadDomains {
        let mut numbers = HashMap::new();
        let mut number = |name| {
            let next = numbers.len() as u32;
            *numbers.entry(name).or_insert(next)
        };
        let domain_of: Vec<_> =
            index.cluster.nodes.iter().map(|node| domain_name(pod, spread, node).map(&mut number)).collect();
        let mut domains = vec![Domain::default(); numbers.len()];
        for &domain in domain_of.iter().flatten() {
            domains[domain as usize].nodes += 1;
        }
        let candidates = match &spread.label_selector {
            Some(selector) => index.candidates(pod.namespace(), selector),
            None => &[],
        };
        for &other in candidates {
            if let Some(domain) = index.node_of[other].and_then(|node| domain_of[node])
                && !index.pod(other).is_terminating()
                && is_counted(pod, spread, index.pod(other))
            {
                domains[domain as usize].pods += 1;
            }
        }
        SpreadDomains { domain_of, domains }
    }

    fn of_node(&self, node: usize) -> Option<usize> {
        self.domain_of[node].map(|domain| domain as usize)
    }

    /// Returns the domains as the scheduler sees them during the outage, before any replacement.
    fn during(&self, occupancy: &Occupancy, pod: &Pod, spread: &SpreadConstraint) -> Vec<Domain> {
        let Occupancy { index, outage, .. } = *occupancy;
        let mut domains = self.domains.clone();
        // A dead node counts, unless the constraint honours taints.
        let drops_dead_nodes =
            spread.node_taints_policy == "Honor" && !pod.spec().may_return_to_a_dead_node();
        let mut changed: Vec<_> = occupancy
            .absent
            .iter()
            .copied()
            .filter(|&other| outage.failure_of(index, other).is_none())
            .collect();
        for &node in outage.failures.keys() {
            changed.extend(&index.pods_on[node]);
            if drops_dead_nodes && let Some(domain) = self.of_node(node) {
                domains[domain].nodes -= 1;
            }
        }
        for other in changed.into_iter().filter(|&other| is_counted(pod, spread, index.pod(other))) {
            let Some(domain) = index.node_of[other].and_then(|node| self.of_node(node)) else { continue };
            let counted_before = !index.pod(other).is_terminating();
            let counts_now =
                !drops_dead_nodes && occupancy.still_there(other).is_some_and(|seen| !seen.terminating);
            domains[domain].pods += i32::from(counts_now) - i32::from(counted_before);
        }
        domains
    }
}

/// This holds one constraint's domains during an outage, and keeps track of the emptiest.
#[derive(Clone)]
struct Tally {
    domains: Vec<Domain>,
    /// This many domains have a node that counts.
    eligible: usize,
    fewest_pods: i32,
    domains_with_fewest: usize,
}

impl Tally {
    fn new(domains: Vec<Domain>) -> Tally {
        let counts = || domains.iter().filter(|domain| domain.nodes > 0).map(|domain| domain.pods);
        let fewest_pods = counts().min().unwrap_or(0);
        let domains_with_fewest = counts().filter(|&pods| pods == fewest_pods).count();
        Tally { eligible: counts().count(), fewest_pods, domains_with_fewest, domains }
    }

    fn add_pod(&mut self, domain: usize) {
        if self.domains[domain].pods == self.fewest_pods {
            self.domains_with_fewest -= 1;
        }
        self.domains[domain].pods += 1;
        if self.domains_with_fewest == 0 {
            *self = Tally::new(std::mem::take(&mut self.domains));
        }
    }

    /// Returns how many Pods a domain may already have, so that this Pod keeps the skew within its limit.
    fn most_pods(&self, pod: &Pod, spread: &SpreadConstraint) -> i64 {
        let has_enough_domains = self.eligible as i64 >= spread.min_domains.unwrap_or(1);
        let least = if has_enough_domains { self.fewest_pods } else { 0 };
        spread.max_skew.saturating_add(i64::from(least - i32::from(is_counted(pod, spread, pod))))
    }
}

/// These are one group's counts during an outage, with one tally for each constraint.
#[derive(Clone)]
pub struct SpreadCounts {
    tallies: Vec<Rc<Tally>>,
    /// The counts include this many of the replacements that have a node.
    replacements: usize,
}

/// One constraint allows the domains that have at most `most_pods`.
struct SpreadLimit<'a> {
    nodes: &'a SpreadDomains,
    tally: Rc<Tally>,
    most_pods: i64,
}

#[derive(Default)]
pub struct SpreadFilter<'a>(Vec<SpreadLimit<'a>>);

impl<'a> SpreadFilter<'a> {
    /// `known` holds each group's counts from earlier calls, and is brought up to date.
    pub fn of(occupancy: &Occupancy<'a>, id: usize, known: &mut HashMap<usize, SpreadCounts>) -> Self {
        let index = occupancy.index;
        let pod = index.replacement(id);
        let Some((group, before)) = index.spread_group(id) else { return SpreadFilter::default() };
        let constraints = || strict_spreads(pod).zip(before);
        let counts = known.entry(group).or_insert_with(|| SpreadCounts {
            tallies: constraints()
                .map(|(spread, nodes)| Rc::new(Tally::new(nodes.during(occupancy, pod, spread))))
                .collect(),
            replacements: 0,
        });
        let mut limits = Vec::new();
        for ((spread, nodes), tally) in constraints().zip(&mut counts.tallies) {
            for &(other, node) in &occupancy.scheduled[counts.replacements..] {
                if let Some(domain) = nodes.of_node(node)
                    && is_counted(pod, spread, index.replacement(other))
                {
                    Rc::make_mut(tally).add_pod(domain);
                }
            }
            limits.push(SpreadLimit {
                nodes,
                most_pods: tally.most_pods(pod, spread),
                tally: Rc::clone(tally),
            });
        }
        counts.replacements = occupancy.scheduled.len();
        SpreadFilter(limits)
    }

    pub fn include(&self, node: usize) -> bool {
        self.0.iter().all(|SpreadLimit { nodes, tally, most_pods }| {
            nodes.of_node(node).is_some_and(|domain| i64::from(tally.domains[domain].pods) <= *most_pods)
        })
    }
}

pub fn strict_spreads(pod: &Pod) -> impl Iterator<Item = &SpreadConstraint> {
    pod.spec()
        .topology_spread_constraints
        .iter()
        .filter(|spread| spread.when_unsatisfiable != "ScheduleAnyway")
}

/// Returns whether the two Pods' constraints count the same Pods on the same nodes.
pub fn spread_alike(one: &Pod, other: &Pod) -> bool {
    let (own, others) = (one.spec(), other.spec());
    let mut label_keys = strict_spreads(one).flat_map(|spread| &*spread.match_label_keys);
    one.namespace() == other.namespace()
        && own.topology_spread_constraints == others.topology_spread_constraints
        && own.node_selector == others.node_selector
        && own.affinity.node_affinity == others.affinity.node_affinity
        && own.tolerations == others.tolerations
        && label_keys.all(|key| one.labels().get(key) == other.labels().get(key))
}

/// Returns a node's domain, if the node counts.
fn domain_name<'a>(pod: &Pod, spread: &SpreadConstraint, node: &'a Node) -> Option<&'a str> {
    if spread.node_affinity_policy != "Ignore" && !pod.selects(node) {
        return None;
    }
    if spread.node_taints_policy == "Honor"
        && node.spec.taints.iter().any(|taint| taint.keeps_off(&pod.spec().tolerations))
    {
        return None;
    }
    if !strict_spreads(pod).all(|each| node.metadata.labels.has(&each.topology_key)) {
        return None;
    }
    node.metadata.labels.get(&spread.topology_key)
}

fn is_counted(pod: &Pod, spread: &SpreadConstraint, other: &Pod) -> bool {
    let Some(selector) = &spread.label_selector else { return false };
    let has_the_same =
        |key: &String| !pod.labels().has(key) || pod.labels().get(key) == other.labels().get(key);
    other.namespace() == pod.namespace()
        && (!selector.is_empty() || !spread.match_label_keys.is_empty())
        && selector.matches(other.labels())
        && spread.match_label_keys.iter().all(has_the_same)
}
