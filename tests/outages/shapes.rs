//! Lists the shapes. The cluster decides how each ends: only an unknowable one may state that.

use std::slice::from_ref;

use outlive_lab::CSI_DRIVER;
use serde_json::{Value, json};

use crate::layout::{HOSTNAME, Layout, ZONE, ZonedNode};
use crate::objects::{APP, NEIGHBOURS, Shape, UNREACHABLE, node_terms, required, unreachable_for};
use crate::timing::{LONG_TOLERATION, SHORT_TOLERATION};

const RWO: &str = "ReadWriteOnce";
const RWOP: &str = "ReadWriteOncePod";

/// Returns shapes that compete for nothing, so that any of them can be mixed.
pub fn catalogue(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    [
        owners(layout, home),
        tolerations(home),
        volumes(home),
        unattached_volumes(layout, home),
        host_paths(layout, home),
        nodes(layout, home),
        peers(layout, home),
        quotas(home),
    ]
    .concat()
}

/// Returns two equal shapes. The survivors have capacity for only one of them.
pub fn rivals(home: &ZonedNode) -> Vec<Shape> {
    let rival = |name| Shape::new(name, "Deployment", home).requests("memory", "10Gi").unknowable();
    vec![rival("rival-a"), rival("rival-b")]
}

/// Returns groups in which shapes wait for another shape of the group. A mix keeps each group together.
pub fn dependencies(home: &ZonedNode) -> [Vec<Shape>; 3] {
    let slow = |name, guards| Shape { guards, ..Shape::new(name, "Deployment", home) };
    let quick = |name, guards| slow(name, guards).tolerates(&[unreachable_for(SHORT_TOLERATION)]);
    [
        vec![slow("gate", &["behind-gate"]), quick("behind-gate", &[])],
        vec![quick("gate-of-itself", &["gate-of-itself", "behind-circle"]), quick("behind-circle", &[])],
        vec![
            slow("chain-first", &["chain-second"]),
            quick("chain-second", &["chain-last"]),
            Shape { back_off_margin: 10.0, ..quick("chain-last", &[]) },
        ],
    ]
}

fn owners(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    let shape = |name, kind| Shape::new(name, kind, home);
    let spare = from_ref(layout.spare());
    let operator = json!([{
        "apiVersion": "operators.example/v1", "kind": "Database", "name": APP, "uid": "1", "controller": true,
    }]);
    let ignore_disruption =
        json!({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]});
    vec![
        shape("bare-pod", "Pod"),
        shape("operator-pod", "Pod").metadata("ownerReferences", operator).unknowable(),
        shape("mirror-pod", "Pod")
            .metadata("annotations", json!({"kubernetes.io/config.mirror": "hash"}))
            .pod("nodeName", home.name.as_str())
            .tolerates(&[json!({"operator": "Exists", "effect": "NoExecute"})]),
        shape("daemon-set", "DaemonSet"),
        shape("deployment", "Deployment"),
        shape("deployment-of-two", "Deployment").also_on(spare),
        shape("recreate", "Deployment").recreate(),
        Shape { rolls_out: true, ..shape("recreate-rolled-out", "Deployment").recreate() },
        shape("replica-set", "ReplicaSet"),
        shape("replication-controller", "ReplicationController"),
        shape("stateful-set", "StatefulSet"),
        shape("stateful-set-of-two", "StatefulSet").also_on(spare),
        shape("stateful-set-no-grace", "StatefulSet").pod("terminationGracePeriodSeconds", 0),
        shape("job", "Job"),
        shape("job-no-retries", "Job").spec("backoffLimit", 0),
        shape("job-no-retries-deadline", "Job").spec("backoffLimit", 0).spec("activeDeadlineSeconds", 86_400),
        shape("job-replaces-failed", "Job").spec("podReplacementPolicy", "Failed"),
        shape("job-failure-policy", "Job").spec("podFailurePolicy", ignore_disruption),
    ]
}

fn tolerations(home: &ZonedNode) -> Vec<Shape> {
    let shape = |name, entries: &[Value]| Shape::new(name, "Deployment", home).tolerates(entries);
    let any_eviction = json!({"operator": "Exists", "effect": "NoExecute"});
    // A full wildcard ignores cordons too, so only a preference steers it.
    let preference = &node_terms(HOSTNAME, "In", &home.name)["nodeSelectorTerms"][0];
    let prefers_home = json!({"nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": preference}],
    }});
    let with_value = json!({
        "key": UNREACHABLE, "operator": "Equal", "value": "true", "effect": "NoExecute", "tolerationSeconds": 600,
    });
    vec![
        shape("short-then-long", &[unreachable_for(SHORT_TOLERATION), unreachable_for(LONG_TOLERATION)]),
        shape("long-then-short", &[unreachable_for(LONG_TOLERATION), unreachable_for(SHORT_TOLERATION)]),
        shape("equal-with-value", &[with_value]),
        shape("zero-seconds", &[unreachable_for(0)]),
        shape("no-seconds", &[unreachable_for(Value::Null)]),
        shape("wildcard-first", &[json!({"operator": "Exists"}), unreachable_for(SHORT_TOLERATION)])
            .pod("affinity", prefers_home),
        shape("wildcard-last", &[unreachable_for(SHORT_TOLERATION), any_eviction]),
    ]
}

fn volumes(home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| Shape::new(name, "Deployment", home);
    let only = |key, value| json!({"required": node_terms(key, "In", value)});
    let local = json!({"local": {"path": "/data"}, "nodeAffinity": only(HOSTNAME, &home.name)});
    let zonal = json!({"csi": {"driver": CSI_DRIVER, "volumeHandle": "zonal"}, "nodeAffinity": only(ZONE, &home.zone)});
    vec![
        shape("rwo-recreate").recreate().disk(RWO),
        shape("rwo-rolling").disk(RWO),
        shape("rwx").disk("ReadWriteMany"),
        shape("rwx-recreate").recreate().disk("ReadWriteMany"),
        shape("rwop").disk(RWOP),
        shape("in-tree-disk").volume(RWO, json!({"fc": {"wwids": ["35000000000000001"]}})),
        shape("local-volume").volume(RWO, local),
        shape("zonal-volume").volume(RWO, zonal),
        Shape::new("stateful-set-rwo", "StatefulSet", home).disk(RWO),
    ]
}

fn unattached_volumes(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| Shape::new(name, "Deployment", home);
    let on_csi = |name: &'static str, mode: &str, file_system: Option<&str>| {
        let driver = format!("{name}.lab.example");
        let attaches_nothing = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": driver},
            "spec": {"attachRequired": false},
        });
        let source = json!({"csi": {"driver": driver, "volumeHandle": name, "fsType": file_system}});
        shape(name).with(attaches_nothing).volume(mode, source)
    };
    let no_grace = |shape: Shape| shape.pod("terminationGracePeriodSeconds", 0);
    // Under the brake it moves only after the release, when no second writer can be left.
    let unfenced =
        |shape: Shape| if layout.is_braked() { shape } else { shape.unknowable_but_seen_as("recovers") };
    vec![
        on_csi("rwo-not-attached", RWO, None),
        on_csi("rwop-not-attached", RWOP, Some("ext4")),
        no_grace(on_csi("rwop-no-grace", RWOP, None)),
        unfenced(on_csi("unfenced", RWO, Some("ext4"))),
        unfenced(no_grace(on_csi("unfenced-rwop-no-grace", RWOP, Some("ext4")))),
        unfenced(shape("unfenced-inline").mounts("fc", json!({"wwids": ["35000000000000002"]}))),
    ]
}

/// A Pod that writes to a hostPath can move, but its data does not.
fn host_paths(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| Shape::new(name, "Deployment", home);
    let folder = json!({"path": "/srv/data"});
    let moves = if layout.is_braked() { "stuck" } else { "recovers" };
    vec![
        shape("host-path-inline").mounts("hostPath", folder.clone()).unknowable_but_seen_as(moves),
        shape("host-path-rwop").volume(RWOP, json!({"hostPath": folder})).unknowable_but_seen_as("stuck"),
        shape("host-path-rwop-read-only").volume(RWOP, json!({"hostPath": folder})).read_only(),
    ]
}

fn nodes(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| Shape::new(name, "Deployment", home);
    let selects = |name, key: &str, value: &str| shape(name).pod("nodeSelector", json!({key: value}));
    let port = |number: u16| json!([{"containerPort": number, "hostPort": number}]);
    vec![
        shape("node-name").pod("nodeName", home.name.as_str()),
        selects("hostname-selector", HOSTNAME, &home.name),
        selects("selector-met", "disk", "ssd"),
        selects("selector-unmet", "camera", "usb"),
        selects("taint-in-the-way", "pool", "reserve"),
        selects("taint-tolerated", "pool", "reserve")
            .tolerates(&[json!({"key": "dedicated", "operator": "Exists"})]),
        shape("zone-affinity").pod("affinity", required("nodeAffinity", node_terms(ZONE, "In", &home.zone))),
        shape("room").requests("cpu", "3"),
        shape("no-room").requests("cpu", "5"),
        shape("host-port-free").container("ports", port(8001)),
        shape("host-port-taken").container("ports", port(8002)).neighbours(&layout.survivors, &port(8002)),
    ]
}

fn peers(layout: &Layout, home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| Shape::new(name, "Deployment", home);
    let own = json!({"matchLabels": {"app": APP}});
    let among_own = |name, kind, key: &str| {
        shape(name).pod("affinity", required(kind, json!([{"labelSelector": own, "topologyKey": key}])))
    };
    let beside = |name: &'static str, nodes: &[ZonedNode]| {
        let term = json!({
            "labelSelector": {"matchLabels": {"for": name}}, "namespaces": [NEIGHBOURS], "topologyKey": HOSTNAME,
        });
        shape(name).neighbours(nodes, &Value::Null).pod("affinity", required("podAffinity", json!([term])))
    };
    let spread = |name, key: &str, taints: &str| {
        let constraint = json!({
            "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own,
            "nodeTaintsPolicy": taints,
        });
        shape(name).pod("topologySpreadConstraints", [constraint])
    };
    vec![
        beside("affinity-met", &[home.clone(), layout.spare().clone()]),
        beside("affinity-dies-too", from_ref(home)),
        // The release clears its way, but nothing tells the scheduler to look again.
        among_own("affinity-to-itself", "podAffinity", HOSTNAME).unknowable(),
        among_own("anti-affinity-room", "podAntiAffinity", HOSTNAME).also_on(from_ref(layout.spare())),
        among_own("anti-affinity-full", "podAntiAffinity", HOSTNAME).also_on(&layout.survivors),
        among_own("anti-affinity-zone", "podAntiAffinity", ZONE).also_on(&layout.other_zones(home)),
        spread("spread-hosts", HOSTNAME, "Ignore").also_on(&layout.survivors),
        spread("spread-hosts-honor-taints", HOSTNAME, "Honor").also_on(&layout.survivors),
        spread("spread-zones", ZONE, "Ignore").also_on(&layout.other_zones(home)),
    ]
}

fn quotas(home: &ZonedNode) -> Vec<Shape> {
    let shape = |name| {
        let early = Shape::new(name, "Deployment", home).tolerates(&[unreachable_for(SHORT_TOLERATION)]);
        early.pod("terminationGracePeriodSeconds", 7)
    };
    vec![
        shape("quota-with-room").quota("pods", "2"),
        shape("quota-of-pods").quota("pods", "1"),
        shape("quota-of-cpu").requests("cpu", "100m").quota("requests.cpu", "150m"),
        shape("quota-of-objects").quota("count/pods", "1"),
    ]
}
