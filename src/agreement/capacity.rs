//! Holds the rule `no-failover-capacity` to the forecast: where the rule fires, `what-if` finds no room.

use std::cell::Cell;

use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_predict::{ClusterIndex, Timers};
use outlive_prevent::capacity::{CapacityFacts, CapacityView, RoomLeft, room_left, shortfall_of_change};
use outlive_prevent::testing::{self, RuleFixture, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

const CASES: u32 = 600;

/// The amounts are CPUs, GiB and places for Pods.
type Size = [i64; 3];

#[derive(Debug, Clone)]
struct NodeShape {
    size: Size,
    has_ssd: bool,
    is_tainted: bool,
}

#[derive(Debug, Clone)]
struct AppShape {
    kind: ObjectKind,
    replicas: usize,
    size: Size,
    needs_ssd: bool,
    tolerates: bool,
    priority: i64,
    is_accepted: bool,
    /// These numbers choose among the nodes that fit.
    dice: Vec<usize>,
}

fn nodes() -> impl Strategy<Value = Vec<NodeShape>> {
    let node = (6..12_i64, 6..12_i64, 4..10_i64, prop::bool::weighted(0.7), prop::bool::weighted(0.15));
    let shape =
        |(cpu, gib, pods, has_ssd, is_tainted)| NodeShape { size: [cpu, gib, pods], has_ssd, is_tainted };
    vec(node.prop_map(shape), 2..5)
}

fn apps() -> impl Strategy<Value = AppShape> {
    let kind = select([vec![ObjectKind::Deployment; 6], vec![ObjectKind::DaemonSet]].concat());
    let priority = select(vec![0, 0, 0, 0, 0, 0, 0, 0, 100, -10]);
    let rarely = || prop::bool::weighted(0.15);
    (kind, 1..4_usize, 0..4_i64, 0..5_i64, rarely(), rarely(), priority, rarely(), vec(0..12_usize, 4))
        .prop_map(|(kind, replicas, cpu, gib, needs_ssd, tolerates, priority, is_accepted, dice)| AppShape {
            kind,
            replicas,
            size: [cpu, gib, 1],
            needs_ssd,
            tolerates,
            priority,
            is_accepted,
            dice,
        })
}

impl AppShape {
    fn pod_spec(&self) -> Value {
        let mut tolerations = vec![outlive_model::failover::NodeLossTaint::Unreachable.entry(300)];
        if self.tolerates {
            tolerations.push(json!({"key": "special", "operator": "Exists"}));
        }
        json!({
            "containers": [{"resources": {"requests": {"cpu": self.size[0], "memory": format!("{}Gi", self.size[1])}}}],
            "nodeSelector": if self.needs_ssd { json!({"ssd": "true"}) } else { json!({}) },
            "tolerations": tolerations,
            "priorityClassName": if self.priority == 0 { String::new() } else { format!("class{}", self.priority) },
        })
    }

    fn object(&self, name: &str) -> Value {
        let choice = if self.is_accepted { json!({"outlive.dev/on-node-loss": "accept"}) } else { json!({}) };
        json!({
            "apiVersion": "apps/v1", "kind": self.kind.name(),
            "metadata": {"name": name, "namespace": "default", "annotations": choice},
            "spec": {"replicas": self.replicas, "template": {"spec": self.pod_spec()}},
        })
    }
}

#[derive(Clone)]
struct Site {
    cluster: Cluster,
    nodes: Vec<NodeShape>,
    free: Vec<Size>,
}

impl Site {
    fn new(nodes: Vec<NodeShape>) -> Site {
        let mut cluster = Cluster::default();
        for (at, NodeShape { size: [cpu, gib, pods], has_ssd, is_tainted }) in nodes.iter().enumerate() {
            let taints =
                if *is_tainted { json!([{"key": "special", "effect": "NoSchedule"}]) } else { json!([]) };
            let node = json!({
                "metadata": {"name": format!("n{at}"), "labels": {"ssd": has_ssd.to_string()}},
                "spec": {"taints": taints},
                "status": {
                    "allocatable": {"cpu": cpu, "memory": format!("{gib}Gi"), "pods": pods},
                    "conditions": [{"type": "Ready", "status": "True"}],
                },
            });
            cluster.add(ObjectKind::Node, &node.to_string()).unwrap();
        }
        Site { cluster, free: nodes.iter().map(|node| node.size).collect(), nodes }
    }

    /// Puts each Pod on any node that fits. Returns false if a replica fits nowhere.
    fn run(&mut self, name: &str, app: &AppShape, luck: usize) -> bool {
        self.cluster.add(app.kind, &app.object(name).to_string()).unwrap();
        if app.kind == ObjectKind::DaemonSet {
            self.fitting(app).into_iter().for_each(|node| self.put(name, app, node));
            return true;
        }
        app.dice[..app.replicas].iter().all(|die| {
            let fitting = self.fitting(app);
            let node = (die + luck).checked_rem(fitting.len());
            node.map(|at| self.put(name, app, fitting[at])).is_some()
        })
    }

    fn fitting(&self, app: &AppShape) -> Vec<usize> {
        let fits = |&at: &usize| {
            let node = &self.nodes[at];
            (node.has_ssd || !app.needs_ssd)
                && (app.tolerates || !node.is_tainted)
                && self.free[at].iter().zip(app.size).all(|(&free, size)| free >= size)
        };
        (0..self.nodes.len()).filter(fits).collect()
    }

    fn put(&mut self, name: &str, app: &AppShape, node: usize) {
        self.free[node].iter_mut().zip(app.size).for_each(|(free, size)| *free -= size);
        let (kind, owner) = if app.kind == ObjectKind::Deployment {
            ("ReplicaSet", format!("{name}-x"))
        } else {
            (app.kind.name(), name.to_owned())
        };
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "controller": true});
        let name = format!("{name}-{}", self.cluster.pods.len());
        let mut pod = json!({
            "metadata": {"name": name, "namespace": "default", "ownerReferences": [owner], "labels": {"pod-template-hash": "x"}},
            "spec": app.pod_spec(),
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        pod["spec"]["nodeName"] = format!("n{node}").into();
        pod["spec"]["priority"] = app.priority.into();
        self.cluster.add(ObjectKind::Pod, &pod.to_string()).unwrap();
    }

    /// The forecast says `needs-preemption` of a Pod that has no room unless another Pod loses its own.
    fn lacks_room_without(&self, node: &str) -> bool {
        let dead = self.cluster.nodes.iter().position(|each| each.name() == node).unwrap();
        let forecast =
            outlive_predict::what_if(&ClusterIndex::new(&self.cluster), &[dead], Timers::of_version(""), "");
        let mut causes = forecast.workloads.iter().flat_map(|workload| &workload.worst_pod.causes);
        causes.any(|cause| matches!(cause.code(), "no-room" | "needs-preemption"))
    }
}

#[test]
fn where_the_rule_fires_the_forecast_finds_no_room_however_the_pods_are_placed() {
    let (confirmed, silent) = (Cell::new(0), Cell::new(0));
    let cases = (nodes(), vec(apps(), 1..5), proptest::option::of(apps()), apps());
    let result = TestRunner::new(seeded(CASES)).run(&cases, |(nodes, others, before, after)| {
        let mut without = Site::new(nodes);
        for (at, app) in others.iter().enumerate() {
            without.run(&format!("other{at}"), app, 0);
        }
        let before = before.map(|before| AppShape { kind: after.kind, ..before });
        let mut today = without.clone();
        if let Some(before) = &before {
            today.run("app", before, 0);
        }
        let (view, facts) = (CapacityView::of(&today.cluster), today.cluster.facts());
        if let RoomLeft::Short(shortfall) = room_left(&view, facts) {
            prop_assert!(today.lacks_room_without(&shortfall.node), "{shortfall}");
        }

        let fixture = RuleFixture::default();
        let demand = |app: &AppShape| {
            let object = app.object("app");
            fixture.engine().demand(&testing::workload(&object), &object.to_string())
        };
        let before = before.as_ref().and_then(demand);
        let Some(shortfall) = demand(&after).and_then(|after| {
            shortfall_of_change(&view, &CapacityFacts::of(facts), &[], before.as_ref(), &after)
        }) else {
            silent.set(silent.get() + 1);
            return Ok(());
        };
        let mut was_placed = false;
        for luck in 0..3 {
            let mut changed = without.clone();
            // A replica that fits nowhere today has no room after a node's loss either.
            if changed.run("app", &after, luck) {
                prop_assert!(changed.lacks_room_without(&shortfall.node), "{shortfall}");
                was_placed = true;
            }
        }
        confirmed.set(confirmed.get() + u32::from(was_placed));
        Ok(())
    });
    result.unwrap();
    assert!(confirmed.get() > CASES / 10 && silent.get() > CASES / 10, "{confirmed:?} {silent:?}");
}
