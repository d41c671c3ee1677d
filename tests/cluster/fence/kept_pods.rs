//! A release leaves the Pods that it would harm, and removes the others without waiting for the Pod collector.

use std::time::{Duration, Instant};

use outlive_lab::{CSI_DRIVER, Lab, PATIENCE, eventually, fence_config, is_serving};
use serde_json::{Value, json};

use super::{FencedSite, LONG, NODES, assert_says};
use crate::cluster::OUTLIVE;
use crate::objects::{
    UNREACHABLE, WithField, claim, deployment, deployment_with_claim, pod, toleration, workload,
};

/// Refuses the edit of one Pod, as a site's own policy might.
const NO_EDITS: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-edits}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [UPDATE]}]
  validations: [{expression: \"object.metadata.name != 'files-0'\"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-edits}
spec: {policyName: no-edits, validationActions: [Deny]}
";

fn with_host_path(kind: &str, name: &str, path: &str) -> Value {
    let container =
        json!({"name": "app", "image": "app:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]});
    workload(kind, name)
        .with("spec/template/spec/containers", [container])
        .with("spec/template/spec/volumes", json!([{"name": "v", "hostPath": {"path": path}}]))
}

fn sidecar_and_usb_stick() -> [Value; 2] {
    [
        with_host_path("Deployment", "csi-attacher", "/var/lib/kubelet/plugins/driver.longhorn.io"),
        with_host_path("Deployment", "zigbee", "/dev/ttyUSB0"),
    ]
}

fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

fn pods_on(site: &FencedSite, node: &str) -> Vec<Value> {
    site.lab.pods().into_iter().filter(|pod| pod["spec"]["nodeName"] == node).collect()
}

/// The name of a Pod that is being deleted ends in `!`.
fn names_on(site: &FencedSite, node: &str) -> Vec<String> {
    let name = |pod: &Value| {
        let is_terminating = pod["metadata"]["deletionTimestamp"].is_string();
        format!("{}{}", pod["metadata"]["name"].as_str().unwrap(), if is_terminating { "!" } else { "" })
    };
    pods_on(site, node).iter().map(name).collect()
}

fn unreachable_seconds(site: &FencedSite, name: &str) -> Option<i64> {
    let pod = site.lab.get(&format!("pod {name} -n plant"));
    let entry = pod["spec"]["tolerations"].as_array().unwrap().iter().find(|each| each["key"] == UNREACHABLE);
    entry.unwrap()["tolerationSeconds"].as_i64()
}

fn has_deleted(lab: &Lab, user: &str, pod: &str) -> bool {
    lab.audit_log().iter().any(|event| {
        let is_by_the_user = event["user"]["username"].as_str().is_some_and(|name| name.ends_with(user));
        is_by_the_user && event["verb"] == "delete" && event["objectRef"]["name"] == pod
    })
}

#[test]
fn one_pod_holds_no_other_back_and_is_as_it_was_once_its_node_is_back() {
    // The Pod collector is off, so whatever goes was removed by outlive.
    let lab = Lab::builder()
        .nodes(&NODES)
        .controller_manager_flag("--controllers=*,-pod-garbage-collector-controller");
    let site = FencedSite::on(lab.start(), "mode: enforce");
    let lab = &site.lab;
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "report"}})
        .with("spec/podReplacementPolicy", "Failed")
        .with("spec/template/spec", pod("")["spec"].take().with("restartPolicy", "Never"));
    let pinned =
        |name: &str, node: &str| pod(name).with("spec/nodeSelector", json!({"kubernetes.io/hostname": node}));
    let [sidecar, usb_stick] = sidecar_and_usb_stick();
    let files = with_host_path("StatefulSet", "files", "/srv/files");
    site.deploy();
    site.run_on("a", 6, &list(&[sidecar, usb_stick, job, pod("bare"), pinned("pinned", "a"), files]));
    site.run_on("c", 1, &pinned("alone", "c").to_string());
    let _replicas = [(); 2].map(|()| lab.fencer(OUTLIVE, ""));
    eventually("every node can be fenced", PATIENCE, || site.outlive("fence status").success());

    site.plugs[2].set(false);
    site.await_status("/nodes/2/waiting/code", "nothing-would-move");
    assert!(!site.is_released("c"));
    site.plugs[2].set(true);
    site.await_status("/nodes/2/state", "heard");
    assert_eq!(names_on(&site, "c"), ["alone"]);

    site.plugs[0].set(false);
    lab.kubectl("delete pod queue-0 -n plant --wait=false").ok();
    let kept = ["bare", "files-0", "pinned"];
    eventually("the others are Ready elsewhere", LONG, || site.ready_on(|node| node != "a") == 7);
    eventually("only the kept Pods are left", PATIENCE, || names_on(&site, "a") == kept);
    assert!(has_deleted(lab, ":outlive-fence", "queue-0"));
    // Kubernetes would have tainted the node at 55 s, and the fencer marked it at 6 s.
    assert_eq!(kept.map(|name| unreachable_seconds(&site, name)), [Some(349), None, Some(349)]);
    assert_says(&lab.kubectl("describe node a"), "stay there with their data: plant/files-0");
    let why = site.outlive("why -o json").stdout;
    assert!(why.contains("kept-by-fencer") && !why.contains("outlasts-release"), "{why}");

    site.plugs[0].set(true);
    site.await_event("a", "Returned");
    eventually("they have their own seconds", PATIENCE, || {
        kept.map(|name| unreachable_seconds(&site, name)) == [Some(300); 3]
    });
    assert_eq!(names_on(&site, "a"), kept);
    assert!(
        pods_on(&site, "a")
            .iter()
            .all(|pod| is_serving(pod) && pod["metadata"]["annotations"]["outlive.dev/kept"].is_null())
    );

    // In a second outage the edit of one Pod is refused at first.
    site.run_something_on("a");
    lab.apply("plant", NO_EDITS).ok();
    eventually("the site's policy applies", PATIENCE, || {
        !lab.kubectl("label pod files-0 -n plant a=b --dry-run=server").success()
    });
    site.plugs[0].set(false);
    site.await_status("/nodes/0/waiting/code", "would-lose");
    assert!(!site.is_released("a"));
    lab.kubectl("delete validatingadmissionpolicybinding no-edits").ok();
    eventually("it is released", PATIENCE, || site.is_released("a") && names_on(&site, "a") == kept);
    assert!(pods_on(&site, "a").iter().all(|pod| pod["spec"]["tolerations"].as_array().unwrap().len() == 3));

    let by_hand = site.outlive("release a --powered-off --yes --timeout 30");
    assert_says(&by_hand, "loses: Pod plant/bare");
    assert_eq!(names_on(&site, "a"), [""; 0], "{by_hand}");
    assert!(has_deleted(lab, "admin", "files-0"));
}

#[test]
#[ignore = "it takes two minutes at the default timers, and needs an idle machine"]
fn slow_thirty_pods_are_back_in_30_s_and_a_bare_pod_stays_as_long_as_without_the_fencer() {
    let lab = Lab::builder()
        .nodes(&NODES)
        .controller_manager_flag("--kube-api-qps=20")
        .controller_manager_flag("--kube-api-burst=30");
    let site = FencedSite::on(lab.start(), "");
    site.lab.configure_fencer(&fence_config(
        "mode: enforce",
        &Vec::from_iter(NODES.into_iter().zip(&site.plugs)),
    ));
    let mut objects = sidecar_and_usb_stick().to_vec();
    objects.push(deployment("web").with("spec/replicas", 18));
    objects.push(pod("bare").with("spec/tolerations", [toleration(UNREACHABLE, 10)]));
    let mut storage = Vec::new();
    for number in 0..10 {
        let name = format!("db-{number}");
        let spec = json!({
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
            "csi": {"driver": CSI_DRIVER, "volumeHandle": name},
        });
        storage.push(
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}),
        );
        storage.push(claim(&name, "ReadWriteOnce").with("spec/volumeName", name.as_str()));
        let recreate = deployment_with_claim(&name, "Recreate", &name);
        let stateful_set =
            workload("StatefulSet", &name).with("spec/template", recreate["spec"]["template"].clone());
        objects.push(if number % 2 == 0 { recreate } else { stateful_set });
    }
    site.lab.apply("plant", &list(&storage)).ok();
    site.lab.kubectl("wait pvc --all -n plant --for jsonpath={.status.phase}=Bound --timeout 90s").ok();
    site.run_on("a", 31, &list(&objects));
    let _replicas = [(); 2].map(|()| site.lab.fencer(OUTLIVE, ""));
    eventually("every node can be fenced", PATIENCE, || site.outlive("fence status").success());

    site.plugs[0].set(false);
    let cut = Instant::now();
    let lease = site.lab.get("lease a -n kube-node-lease");
    let last_heartbeat: jiff::Timestamp = lease["spec"]["renewTime"].as_str().unwrap().parse().unwrap();
    let silence = || jiff::Timestamp::now().duration_since(last_heartbeat).as_secs_f64();
    eventually("it is released", PATIENCE, || site.is_released("a"));
    let released = silence();
    eventually("all are Ready elsewhere", LONG, || site.ready_on(|node| node != "a") == 30);
    let back = silence();
    println!("released after {released:.1} s, and the last Pod was Ready after {back:.1} s");

    std::thread::sleep(Duration::from_secs(60).saturating_sub(cut.elapsed()));
    assert_eq!(names_on(&site, "a"), ["bare"], "Kubernetes alone evicts it at 55 + 10 s");
    eventually("it goes by its own seconds", Duration::from_secs(20), || names_on(&site, "a").is_empty());
    assert!(back <= 30.0, "back after {back:.1} s. {:?}", site.lab.overload_warning());
}
