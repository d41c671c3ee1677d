//! A workload with nothing to serve while its one Pod moves.

use super::{Rule, Subject};
use crate::model::ObjectKind;
use crate::prevent::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "single-replica",
    default: Level::Note,
    summary: "one replica, so that node loss is downtime",
    explanation: "\
However short the tolerations, nothing serves from the moment the node dies until the replacement is
ready. Where a HorizontalPodAutoscaler scales the workload, its `minReplicas` counts in place of `replicas`.",
    help: "Run two or more replicas on different nodes, if the application allows it. Replicas cannot share a \
           single-node volume.",
    check,
};

fn check(subject: &Subject) -> Option<Finding> {
    let kind = subject.workload.kind;
    if !(kind.replaces_at_once() || kind == ObjectKind::StatefulSet) || subject.replicas().0 != 1 {
        return None;
    }
    let cause = if subject.autoscaler.is_some() {
        "its autoscaler may leave one replica"
    } else {
        "it has one replica"
    };
    let remedy = match () {
        () if subject.shares_a_held_volume() => "Run two, on storage that they can share",
        () if subject.pin.is_some() => "Run two, on different nodes",
        () if subject.autoscaler.is_some() => "Set minReplicas to 2",
        () => "Run two, if the application allows",
    };
    Some(Finding::new(
        "/spec/replicas",
        format!("{cause}, so nothing serves until a dead node's Pod is replaced"),
        remedy,
    ))
}
