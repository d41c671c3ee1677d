//! Tests the things that refuse a replacement, although the old Pod runs.

use std::thread;
use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, SimulatedNode, eventually, has_taint};
use serde_json::{Value, json};

use crate::layout::{Layout, ZonedNode};
use crate::objects::{APP, Shape, UNREACHABLE, core, unreachable_for};
use crate::outage::OUTLIVE;
use crate::setup;
use crate::several_pods::{deploy, quick, serving};
use crate::timing::{SHORT_TOLERATION, TOLERANCE};

/// Most of these shapes change after their Pod has started. Some differ from a refused one in a detail, and recover.
pub fn shapes(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| Shape::new(name, "Deployment", home).tolerates(&[unreachable_for(SHORT_TOLERATION)]);
    let enforces = |name, level: &str| {
        shape(name).later(&format!("label namespace {name} pod-security.kubernetes.io/enforce={level}"))
    };
    let gets_a_quota = |shape: Shape, hard: &str| {
        let name = shape.name;
        shape
            .later(&format!("create quota quota -n {name} --hard {hard}"))
            .later(&format!("wait -n {name} quota/quota --for jsonpath={{.status.used}}"))
    };
    let default_limits = core(
        "LimitRange",
        json!({"name": "defaults", "namespace": "quota-has-default-limits"}),
        json!({"limits": [{"type": "Container", "default": {"memory": "10Mi"}}]}),
    );
    let priority_class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "gone"}, "value": 0});
    let fits_no_node = json!({"spec": {"template": {"spec": {"nodeSelector": {"camera": "none"}}}}});
    vec![
        enforces("pod-security-refuses", "restricted"),
        enforces("pod-security-allows", "baseline"),
        gets_a_quota(shape("quota-below-use"), "pods=0"),
        gets_a_quota(shape("quota-needs-limits"), "limits.memory=1Gi"),
        gets_a_quota(shape("quota-has-default-limits").with(default_limits), "limits.memory=1Gi"),
        shape("already-refused")
            .with(priority_class)
            .pod("priorityClassName", "gone")
            .later("delete priorityclass gone")
            .later(&format!("scale deployment {APP} -n already-refused --replicas 2"))
            .later("wait -n already-refused replicaset --all --for condition=ReplicaFailure"),
        Shape::new("template-differs", "StatefulSet", home)
            .spec("updateStrategy", json!({"type": "OnDelete"}))
            .later(&format!("patch statefulset {APP} -n template-differs -p '{fits_no_node}'")),
        on_its_own_driver(shape("attach-limit"), &layout.survivors, 0),
        on_its_own_driver(shape("attach-limit-with-room"), &layout.survivors, 1),
        on_its_own_driver(shape("no-driver-on-survivors"), &[], 0),
    ]
}

/// Only the shape's home and the `others` run the driver. Each of the others can attach `limit` of its volumes.
fn on_its_own_driver(mut shape: Shape, others: &[ZonedNode], limit: u32) -> Shape {
    let driver = format!("{}.lab.example", shape.name);
    let home = (shape.home.name.clone(), 1);
    for (node, count) in others.iter().map(|node| (node.name.clone(), limit)).chain([home]) {
        let entry = json!({"name": driver, "nodeID": node, "allocatable": {"count": count}});
        let patch = json!([{"op": "add", "path": "/spec/drivers/-", "value": entry}]);
        shape.first.push(format!("patch csinode {node} --type json -p '{patch}'"));
    }
    let source = json!({"csi": {"driver": driver, "volumeHandle": shape.name}});
    shape.volume("ReadWriteOnce", source)
}

/// These outcomes concern two workloads at once, or need a release in the forecast, so they do not fit the catalogue.
pub fn a_shared_claim_and_a_preemption() {
    let nodes =
        [SimulatedNode::new("a").allocatable("cpu", "8"), SimulatedNode::new("b"), SimulatedNode::new("c")];
    let lab = &nodes.into_iter().fold(setup::builder(), |builder, node| builder.node(node)).start();
    for (class, value) in [("high", 1000), ("highest", 2000)] {
        lab.kubectl(&format!("create priorityclass {class} --value {value}")).ok();
    }
    let large = |name| quick(name, "Deployment").requests("memory", "6Gi");
    // No survivor has the CPUs for both Deployments, so the scheduler must part them.
    let writer = quick("shared", "Deployment").requests("cpu", "3").disk("ReadWriteOnce");
    let mut reader = writer.workload.clone();
    reader["metadata"]["name"] = "reader".into();
    reader["spec"]["selector"]["matchLabels"]["app"] = "reader".into();
    reader["spec"]["template"]["metadata"]["labels"]["app"] = "reader".into();
    let mut held = quick("finalizer", "StatefulSet");
    held.workload["spec"]["template"]["metadata"]["finalizers"] = json!(["outage.example/kept"]);
    lab.steer_to("a", || {
        deploy(lab, &[&held], 1);
        deploy(lab, &[&writer.with(reader)], 2);
        deploy(lab, &[&large("urgent").pod("priorityClassName", "high")], 1);
    });
    lab.steer_to("b", || deploy(lab, &[&large("victim")], 1));
    lab.steer_to("c", || deploy(lab, &[&large("filler").pod("priorityClassName", "highest")], 1));

    let command = format!("what-if a --release-after 0 -o json {}", setup::timer_flags());
    let forecast: Value =
        serde_json::from_str(&lab.run(OUTLIVE, &command, &lab.kubeconfig()).stdout).unwrap();
    lab.silence("a");
    eventually("the node is tainted", PATIENCE, || has_taint(&lab.get("node a"), UNREACHABLE));
    lab.run(OUTLIVE, "release a --powered-off --yes --timeout 0", &lab.kubeconfig()).ok();
    eventually("the urgent Pod and one sharer are back", PATIENCE, || {
        moved(lab, "urgent") == 1 && moved(lab, "shared") == 1
    });
    thread::sleep(Duration::from_secs(TOLERANCE));

    assert_eq!((moved(lab, "shared"), moved(lab, "victim")), (1, 0));
    let outcomes = |namespace: &str| -> Vec<&Value> {
        let rows =
            ["workloads", "dependents"].into_iter().flat_map(|list| forecast[list].as_array().unwrap());
        rows.filter(|row| row["namespace"] == namespace).map(|row| &row["outcome"]).collect()
    };
    assert_eq!(outcomes("shared"), ["unknown", "unknown"], "either one may get the volume");
    assert!(forecast.to_string().contains(&format!("victim/{APP}")), "the victim is not named in {forecast}");

    assert_eq!(outcomes("finalizer"), ["unknown"]);
    eventually("the release has deleted the held Pod", PATIENCE, || {
        lab.get(&format!("pod {APP}-0 -n finalizer"))["metadata"]["deletionGracePeriodSeconds"] == 0
    });
    assert_eq!(moved(lab, "finalizer"), 0);
    let no_finalizers = json!({"metadata": {"finalizers": null}});
    lab.kubectl(&format!("patch pod {APP}-0 -n finalizer --type merge -p '{no_finalizers}'")).ok();
    eventually("the held Pod is replaced", PATIENCE, || moved(lab, "finalizer") == 1);
}

fn moved(lab: &Lab, namespace: &str) -> usize {
    serving(lab, namespace).iter().filter(|pod| pod["spec"]["nodeName"] != "a").count()
}
