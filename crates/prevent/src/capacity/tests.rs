//! Tests the shortfalls of small clusters against figures that are worked out in each test.

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use serde_json::{Value, json};

use super::*;
use crate::testing::{RuleFixture, json, workload};

const GIB: i64 = 1 << 30;

struct Site {
    view: CapacityView,
    fixture: RuleFixture,
    arriving: Vec<Demand>,
}

fn merged(mut object: Value, patch: &str) -> Value {
    json_patch::merge(&mut object, &json(patch));
    object
}

fn pod_spec(gib: f64) -> Value {
    json!({"containers": [{"resources": {"requests": {"memory": format!("{gib}Gi")}}}]})
}

/// `spec` is a part of the Pods' spec.
fn deployment(replicas: i64, gib: f64, spec: &str) -> Value {
    let spec = json!({"replicas": replicas, "template": {"spec": merged(pod_spec(gib), spec)}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "new", "namespace": "shop"}, "spec": spec})
}

impl Site {
    /// The nodes `a`, `b` and `c` have 4 GiB, 4 CPUs and 10 places each.
    fn new() -> Site {
        let mut site =
            Site { view: CapacityView::default(), fixture: RuleFixture::default(), arriving: Vec::new() };
        for name in ["a", "b", "c"] {
            site.node(name, "{}");
        }
        site
    }

    fn node(&mut self, name: &str, patch: &str) {
        let status = json!({
            "allocatable": {"cpu": 4, "memory": "4Gi", "pods": 10},
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        let node =
            json!({"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}, "status": status});
        self.view.set_node(&serde_json::from_value(merged(node, patch)).unwrap());
    }

    /// Adds a Pod of the Deployment `app`.
    fn pod(&mut self, app: &str, node: &str, gib: f64, patch: &str) {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-x"), "controller": true});
        let metadata = json!({
            "name": format!("{app}-{node}"), "namespace": "shop",
            "labels": {"pod-template-hash": "x"}, "ownerReferences": [owner],
        });
        let mut pod = merged(json!({"metadata": metadata, "spec": pod_spec(gib)}), patch);
        pod["spec"]["nodeName"] = node.into();
        self.view.set_pod(&Pod::from_json(&pod.to_string()).unwrap());
    }

    /// The Pods of 1 GiB take 8 GiB, which is all that two nodes have.
    fn just_full() -> Site {
        let mut site = Site::new();
        for (app, nodes) in [("one", "abc"), ("two", "abc"), ("three", "ab")] {
            nodes.chars().for_each(|node| site.pod(app, &node.to_string(), 1.0, "{}"));
        }
        site
    }

    fn demand(&self, object: &Value) -> Option<Demand> {
        self.fixture.engine().demand(&workload(object), &object.to_string())
    }

    fn change(&self, before: Option<&Value>, after: &Value) -> Option<String> {
        let before = before.and_then(|before| self.demand(before));
        let found = shortfall_of_change(
            &self.view,
            &CapacityFacts::of(&self.fixture.facts),
            &self.arriving,
            before.as_ref(),
            &self.demand(after)?,
        );
        found.map(|shortfall| shortfall.to_string())
    }

    fn room(&self) -> RoomLeft {
        room_left(&self.view, &self.fixture.facts)
    }

    fn is_short(&self) -> bool {
        matches!(self.room(), RoomLeft::Short(_))
    }
}

fn lacks(node: &str, amount: &str) -> Option<String> {
    Some(format!("if {node} died, {amount} of memory requests would fit nowhere"))
}

#[test]
fn a_site_that_fills_up_is_warned_at_the_first_pod_too_many() {
    let empty = Site::new();
    assert_eq!(empty.change(None, &deployment(8, 1.0, "{}")), None);
    assert_eq!(empty.change(None, &deployment(9, 1.0, "{}")), lacks("a", "1 GiB"));
    assert!(!Site::just_full().is_short());
    assert_eq!(Site::just_full().change(None, &deployment(3, 0.5, "{}")), lacks("a", "1.5 GiB"));
}

#[test]
fn cpu_and_places_for_pods_run_out_too() {
    let site = Site::new();
    let busy = deployment(17, 0.0, "{containers: [{resources: {limits: {cpu: 500m}}}]}");
    assert_eq!(site.change(None, &busy).unwrap(), "if a died, 0.5 CPU of requests would fit nowhere");
    assert_eq!(site.change(None, &deployment(23, 0.0, "{}")).unwrap(), "if a died, 3 Pods would fit nowhere");
}

#[test]
fn only_a_change_that_makes_it_worse_is_blamed() {
    let mut site = Site::just_full();
    site.pod("new", "c", 1.0, "{}");
    site.pod("new", "b", 1.0, "{}");
    let running = deployment(2, 1.0, "{}");
    let to = |after: Value| site.change(Some(&running), &after);
    assert!(site.is_short());
    assert_eq!(to(running.clone()), None);
    assert_eq!(to(deployment(1, 1.0, "{}")), None);
    assert_eq!(to(deployment(3, 0.5, "{}")), None);
    assert_eq!(to(deployment(2, 1.0, "{tolerations: [{key: gpu, operator: Exists}]}")), None);
    assert_eq!(to(deployment(3, 1.0, "{}")), lacks("a", "3 GiB"));
    assert_eq!(site.change(None, &deployment(1, 0.0, "{}")), None, "it asks for no memory");
}

#[test]
fn selectors_and_taints_make_a_smaller_pool() {
    let mut site = Site::new();
    site.node("b", "{metadata: {labels: {disk: ssd}}}");
    site.node("c", "{metadata: {labels: {disk: ssd}}}");
    let narrow = deployment(5, 1.0, "{nodeSelector: {disk: ssd}}");
    assert_eq!(site.change(Some(&deployment(5, 1.0, "{}")), &narrow), lacks("b", "1 GiB"));

    site.node("c", "{spec: {taints: [{key: gpu, effect: NoSchedule}]}}");
    assert_eq!(site.change(None, &deployment(5, 1.0, "{}")), lacks("a", "1 GiB"));
    assert_eq!(site.change(None, &deployment(5, 1.0, "{tolerations: [{key: gpu, operator: Exists}]}")), None);
}

#[test]
fn a_daemon_set_takes_the_room_of_both_survivors() {
    let daemons = merged(deployment(1, 0.25, "{}"), "{kind: DaemonSet}");
    assert_eq!(Site::new().change(None, &daemons), None);
    // Each survivor keeps 3.75 GiB, which holds three of the eight Pods.
    assert_eq!(Site::just_full().change(None, &daemons), lacks("a", "2 GiB"));
}

#[test]
fn a_pod_that_is_larger_than_the_room_of_any_survivor_fits_nowhere() {
    let mut site = Site::new();
    site.pod("small", "a", 2.0, "{}");
    site.pod("small", "b", 2.0, "{}");
    assert_eq!(site.change(None, &deployment(1, 3.0, "{}")), lacks("c", "3 GiB"));
    site.pod("large", "c", 3.0, "{}");
    let shortfall =
        Shortfall { node: "c".into(), resource: Resource::Memory, amount: 3 * GIB, is_fragmented: true };
    assert_eq!(site.room(), RoomLeft::Short(shortfall));
    // It can preempt one small Pod, which then fits beside the other.
    site.pod("large", "c", 3.0, "{spec: {priority: 10}}");
    assert!(!site.is_short());
}

#[test]
fn a_pod_that_would_not_move_needs_no_room_elsewhere() {
    let storage = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: here, namespace: shop}, spec: {accessModes: [ReadWriteOnce], volumeName: here}}\n---\n\
        {apiVersion: v1, kind: PersistentVolume, metadata: {name: here}, spec: {local: {}}}\n---\n\
        {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: net, namespace: shop}, spec: {accessModes: [ReadWriteOnce], volumeName: net}}\n---\n\
        {apiVersion: v1, kind: PersistentVolume, metadata: {name: net}, spec: {nfs: {}}}";
    // The node `a` is larger than the others, so only its own loss can leave this Pod without room.
    let with = |patch: &str| {
        let mut site = Site { fixture: RuleFixture::new("", storage), ..Site::new() };
        site.node("a", "{status: {allocatable: {memory: 16Gi}}}");
        site.pod("new", "a", 9.0, patch);
        site
    };
    assert!(with("{}").is_short());
    assert!(with("{spec: {volumes: [{persistentVolumeClaim: {claimName: net}}]}}").is_short());
    for patch in [
        "{metadata: {ownerReferences: []}}",
        "{metadata: {labels: {pod-template-hash: null}}}",
        "{metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, controller: true}]}}",
        "{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, controller: true}]}}",
        "{metadata: {annotations: {kubernetes.io/config.mirror: x}}}",
        "{metadata: {annotations: {outlive.dev/on-node-loss: accept}}}",
        "{metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}}",
        "{status: {phase: Succeeded}}",
        "{spec: {priority: -1}}",
        "{spec: {nodeSelector: {kubernetes.io/hostname: a}}}",
        "{spec: {volumes: [{persistentVolumeClaim: {claimName: here}}]}}",
        "{spec: {volumes: [{persistentVolumeClaim: {claimName: unknown}}]}}",
    ] {
        assert!(!with(patch).is_short(), "{patch}");
    }
    let accepting =
        merged(deployment(1, 9.0, "{}"), "{metadata: {annotations: {outlive.dev/on-node-loss: accept}}}");
    for owner in [accepting, deployment(1, 9.0, "{nodeName: a}")] {
        let mut site = with("{}");
        site.view.set_workload(&workload(&owner));
        assert!(!site.is_short(), "{owner}");
        site.view.remove_workload(ObjectKind::Deployment, "shop", "new");
        assert!(site.is_short());
    }
}

#[test]
fn preemption_helps_only_if_the_victim_needs_no_room() {
    let urgent = deployment(8, 1.0, "{priorityClassName: system-cluster-critical}");
    let beside = |patch: &str, new: &Value| {
        let mut site = Site::new();
        site.pod("victim", "c", 1.0, patch);
        site.change(None, new)
    };
    let accepted = "{metadata: {annotations: {outlive.dev/on-node-loss: accept}}}";
    assert_eq!(beside("{}", &urgent), lacks("a", "1 GiB"));
    assert_eq!(beside(accepted, &urgent), None);
    assert_eq!(beside(accepted, &deployment(8, 1.0, "{}")), lacks("a", "1 GiB"));
    let placeholder = "{spec: {priority: -10, priorityClassName: spare}}";
    assert_eq!(beside(placeholder, &deployment(8, 1.0, "{}")), None);
    assert_eq!(beside(placeholder, &deployment(12, 1.0, "{priorityClassName: spare}")), None);
}

#[test]
fn one_replica_on_each_node_has_nowhere_to_go_and_needs_no_room() {
    let ports = "{containers: [{ports: [{hostPort: 80}], resources: {requests: {memory: 3Gi}}}]}";
    assert_eq!(Site::new().change(None, &deployment(3, 3.0, ports)), None);
    assert_eq!(Site::new().change(None, &deployment(3, 3.0, "{}")), lacks("a", "3 GiB"));
}

#[test]
fn the_rule_is_silent_on_one_node_and_while_a_node_is_out() {
    let too_much = deployment(20, 1.0, "{}");
    for patch in [
        "{spec: {unschedulable: true}}",
        "{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}",
        "{status: {conditions: [{type: Ready, status: Unknown}]}}",
    ] {
        let mut site = Site::new();
        site.node("b", patch);
        assert_eq!(
            (site.change(None, &too_much), site.room()),
            (None, RoomLeft::NodeOut { node: "b".into() })
        );
    }
    let mut site = Site::new();
    site.view.retain_nodes(|name| name == "a");
    assert_eq!((site.change(None, &too_much), site.room()), (None, RoomLeft::OneNode));
}

#[test]
fn the_room_that_is_left_follows_each_change() {
    let left = |site: &Site| match site.room() {
        RoomLeft::Enough(all) => all.map(|each| each.resource.format(each.amount)),
        other => panic!("{other:?}"),
    };
    let mut site = Site::just_full();
    assert_eq!(left(&site), ["8 CPU", "0 MiB", "12 Pods"]);
    site.pod("one", "a", 0.5, "{}");
    site.view.remove_pod("shop", "two-b");
    assert_eq!(left(&site), ["8 CPU", "1.5 GiB", "13 Pods"]);
    site.view.remove_pod("shop", "one-c");
    site.view.remove_pod("shop", "two-c");
    site.view.remove_node("c");
    site.node("d", "{status: {allocatable: {memory: 2Gi}}}");
    // The Pods need 4.5 GiB, and the two smaller nodes have 6.
    assert_eq!(left(&site), ["8 CPU", "1.5 GiB", "15 Pods"]);
    assert_eq!(site.view.slot_count(), 3, "the new node has the slot of the old one");
    for name in ["one-a", "one-b", "two-a", "three-a", "three-b"] {
        site.view.remove_pod("shop", name);
    }
    assert_eq!(site.view.profiles().count(), 0);
}

#[test]
fn absurd_amounts_do_not_overflow() {
    let huge = deployment(i64::MAX, 1e30, "{}");
    assert!(Site::just_full().change(None, &huge).is_some());
}

#[test]
fn a_kind_whose_pods_do_not_name_it_is_not_judged() {
    for kind in [
        "{apiVersion: argoproj.io/v1alpha1, kind: Rollout}",
        "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig}",
    ] {
        let mut site = Site::new();
        site.pod("new", "a", 4.0, "{metadata: {labels: {pod-template-hash: null}}}");
        let with = |replicas| merged(deployment(replicas, 1.0, "{}"), kind);
        assert_eq!(site.change(Some(&with(4)), &with(5)), None, "{kind}");
    }
}

#[test]
fn a_new_workload_moves_only_if_its_volume_is_known_to_follow() {
    let with_class = |class: &str| {
        let storage = format!(
            "apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {{name: net}}\nprovisioner: driver.longhorn.io\n---\n\
             apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: data, namespace: shop}}\n\
             spec: {{accessModes: [ReadWriteOnce], storageClassName: {class}}}"
        );
        Site { fixture: RuleFixture::new("", &storage), ..Site::new() }
    };
    let new = deployment(9, 1.0, "{volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}");
    assert_eq!(with_class("net").change(None, &new), lacks("a", "1 GiB"));
    assert_eq!(with_class("other").change(None, &new), None);
    assert_eq!(Site::new().change(None, &new), None, "the claim does not exist yet");
}

#[test]
fn replicas_that_are_on_their_way_count_once() {
    let after = |patch: &str, scheduled: &[&str]| {
        let mut site = Site::new();
        let earlier = merged(merged(deployment(6, 1.0, "{}"), "{metadata: {name: earlier}}"), patch);
        site.arriving.extend(Demand::arriving(&workload(&earlier), &earlier.to_string()));
        scheduled.iter().for_each(|node| site.pod("earlier", node, 1.0, "{}"));
        site.change(None, &deployment(3, 1.0, "{}"))
    };
    assert_eq!(after("{}", &[]), lacks("a", "1 GiB"));
    assert_eq!(after("{}", &["a", "b"]), lacks("a", "1 GiB"));
    for patch in [
        "{metadata: {name: new}}",
        "{metadata: {annotations: {outlive.dev/on-node-loss: accept}}}",
        "{spec: {paused: true}}",
        "{status: {conditions: [{type: ReplicaFailure, status: 'True'}]}}",
        "{spec: {template: {spec: {containers: [{resources: {requests: {memory: 5Gi}}}]}}}}",
    ] {
        assert_eq!(after(patch, &[]), None, "{patch}");
    }
}

#[test]
fn a_small_change_is_told_the_worst_shortfall_as_doctor_gives_it() {
    let mut site = Site::new();
    site.pod("small", "a", 2.5, "{}");
    site.pod("small", "b", 2.5, "{}");
    site.pod("large", "c", 3.5, "{}");
    // The total grows from 0.5 to 0.75 GiB, but the large Pod as a whole fits nowhere.
    assert_eq!(site.change(None, &deployment(1, 0.25, "{}")), lacks("c", "3.5 GiB"));
}
