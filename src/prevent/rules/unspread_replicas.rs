//! Replicas that may all land on one node.

use super::{Rule, Subject};
use crate::model::ObjectKind;
use crate::model::object::pod::PodTerm;
use crate::model::object::selector::Selector;
use crate::prevent::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "unspread-replicas",
    default: Level::Note,
    summary: "several replicas that may share one node",
    explanation: "\
The scheduler's own spreading is a weak preference, which free room easily outweighs. A topology spread
constraint or a Pod anti-affinity, required or preferred, satisfies this rule when its selector matches
the template's own labels. So does a host port. Replicas that are pinned, or that share a single-node
volume, cannot be spread and are left to those rules.",
    help: "Add a topologySpreadConstraints entry with topologyKey: kubernetes.io/hostname, maxSkew: 1 and a \
           labelSelector for the template's labels. With whenUnsatisfiable: ScheduleAnyway it never holds \
           a replacement back.",
    check,
};

fn check(subject: &Subject) -> Option<Finding> {
    let (workload, pod) = (subject.workload, subject.workload.pod());
    let tied = subject.pin.as_ref().is_some_and(|pin| !pin.per_replica);
    if !(workload.kind.replaces_at_once() || workload.kind == ObjectKind::StatefulSet)
        || subject.replicas().1 < 2
        || tied
        || subject.shares_a_held_volume()
        || pod.host_ports().next().is_some()
    {
        return None;
    }
    let selects = |selector: &Option<Selector>| {
        selector.as_ref().is_some_and(|selector| selector.matches(&workload.template.metadata.labels))
    };
    let repels = |term: &PodTerm| {
        let here = term.namespaces.is_empty()
            || term.namespace_selector.is_some()
            || term.namespaces.has(&workload.meta.namespace);
        here && selects(&term.label_selector)
    };
    let (spread, anti) = (&pod.topology_spread_constraints, &pod.affinity.pod_anti_affinity);
    let mut terms =
        anti.required.iter().chain(anti.preferred.iter().map(|each| &each.pod_affinity_term)).peekable();
    let has_terms = terms.peek().is_some();
    if spread.iter().any(|each| selects(&each.label_selector)) || terms.any(repels) {
        return None;
    }
    let mismatch = |field| {
        let effect = "it does not select these Pods, so one node's death may take every replica";
        Finding::new(workload.pod_field(field), effect, "Select the template's own labels")
    };
    Some(match () {
        () if !spread.is_empty() => mismatch("topologySpreadConstraints"),
        () if has_terms => mismatch("affinity/podAntiAffinity"),
        () => Finding::new(
            "/spec/replicas",
            "the replicas may share a node, so its death may take them all",
            "Add a topology spread constraint on the hostname",
        ),
    })
}
