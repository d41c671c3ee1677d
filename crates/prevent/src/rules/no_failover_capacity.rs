//! The rule `no-failover-capacity` finds a change that leaves too little room for the Pods of a dead node.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "no-failover-capacity",
    default: Level::Warn,
    scope: RuleScope::WithTheNodes,
    is_about_downtime: false,
    summary: "a change that leaves the other nodes too little room for the Pods of some one node",
    explanation: "\
When a node dies, its Pods need room on the other nodes. A cluster that has filled up runs well until
that day, and then some Pods stay Pending. The rule compares the Pods' requests for CPU and memory,
and their number, with what the other nodes have left. It names the node, the resource and the least
amount that would fit nowhere.

The webhook fires only if the change causes the shortfall or makes it larger: a new workload, more
replicas, larger requests, a narrower choice of nodes, or a DaemonSet that takes room on every node.
It judges Deployments, StatefulSets and DaemonSets. `scan` and `doctor` report the shortfall
of the cluster as it is, or else the room that is left. The rule is silent on one node, and while any
node is down, released or cordoned.

Only the Pods of Deployments and StatefulSets count as moving. Every other Pod takes room where it runs,
but needs none elsewhere. The same holds for a Pod that is pinned by its spec or its volume, a Pod
whose volume is not known yet, and a Pod with `outlive.dev/on-node-loss: accept`.
Pods that are finished or terminating do not count,
and neither do placeholders with a negative priority. A Pod of higher priority can preempt
others, but its victims then need room too, unless they are accepted.

One `kubectl apply` sends the next workload before the last one has its Pods. So the webhook also
counts the replicas that a Deployment or a StatefulSet without claims still lacks, for 30 seconds
after its last change, unless it is paused or cannot create Pods. No other unscheduled Pod counts.

The rule fires only if the shortfall is certain wherever the scheduler puts the new Pods. It takes
each set of nodes that selectors, node affinity and taints keep some Pods in. There it adds up the
requests, and it counts how many of the largest Pods fit on each node. So silence does not prove that
everything fits: the rule does not count Pod affinity, spread constraints, volume zones or devices,
and it skips a workload whose PriorityClass no Pod has yet. `outlive what-if` places every Pod.",
    help: "Lower the requests or the replicas, or add a node. If a node autoscaler adds room when it is needed, \
           set this rule to `ignore` in the policy.",
    check,
};

fn check(RuleInput { shortfall, .. }: &RuleInput) -> Option<Finding> {
    Some(Finding::new(
        "/spec",
        (*shortfall)?.to_string(),
        "Request less or add a node. With a node autoscaler, turn this rule off in the policy",
    ))
}
