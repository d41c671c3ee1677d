//! Under its own ServiceAccount, the fencer reads all that makes a Pod wait for a release, and where Longhorn's replicas are.

use outlive_lab::{PATIENCE, eventually};
use serde_json::json;

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;

const ON_A: &str = "
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: 0 0 1 1 *
  concurrencyPolicy: Forbid
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreated}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: recreated}}
  template: {metadata: {labels: {app: recreated}}, spec: {containers: [{name: app, image: app}]}}
";

const ON_B: &str = "
apiVersion: v1
kind: Pod
metadata:
  name: virt-launcher
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: vm, uid: '1', controller: true}]
spec: {restartPolicy: Never, containers: [{name: app, image: app}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unfenced}
spec:
  selector: {matchLabels: {app: unfenced}}
  template:
    metadata: {labels: {app: unfenced}}
    spec:
      containers: [{name: app, image: app, volumeMounts: [{name: v, mountPath: /v}]}]
      volumes: [{name: v, iscsi: {targetPortal: 127.0.0.1, iqn: 'iqn.2001-04.com.example:a', lun: 0}}]
";

#[test]
fn a_cron_job_a_rollout_a_quota_an_operators_pod_and_an_unfenced_volume_each_wait_for_a_release() {
    let site = FencedSite::new("");
    let lab = &site.lab;
    site.run_on("a", 1, ON_A);
    let run = lab.kubectl("create job backup-1 --from cronjob/backup -n plant --dry-run=client -o json");
    site.run_on("a", 1, &run.ok().stdout);
    site.run_on("b", 2, ON_B);
    site.run_something_on("b");
    lab.namespace("counted", &[]);
    lab.steer_to("c", || {
        lab.kubectl("create deployment web --image web -n counted").ok();
        eventually("it runs", PATIENCE, || site.ready_on(|node| node == "c") == 1);
    });
    lab.kubectl("create quota full --hard count/pods=1 -n counted").ok();
    eventually("the quota is counted", PATIENCE, || {
        lab.get("quota full -n counted")["status"]["used"]["count/pods"] == "1"
    });
    let _replica = lab.fencer(OUTLIVE, "");

    site.plugs[0].set(false);
    lab.kubectl("set image deployment/recreated app=app:2 -n plant").ok();
    site.plugs[1].set(false);
    site.plugs[2].set(false);
    let [a, b, c] = ["a", "b", "c"].map(|node| {
        site.await_event(node, "WouldRelease");
        let mut history = site.status()["history"].take();
        history.as_array_mut().unwrap().retain(|entry| entry["node"] == node);
        history.to_string()
    });
    assert!(a.contains("frees Pod plant/backup-") && a.contains("Pod plant/recreated-"), "{a}");
    assert!(b.contains("frees Pod plant/unfenced-") && b.contains("Pod plant/virt-launcher"), "{b}");
    assert!(!b.contains("on-b") && !b.contains("loses"), "{b}");
    assert!(c.contains("frees Pod counted/web-"), "{c}");
}

const REPLICAS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: replicas.longhorn.io}
spec:
  group: longhorn.io
  scope: Namespaced
  names: {plural: replicas, kind: Replica}
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

#[test]
fn a_last_replica_or_replicas_that_cannot_be_read_keep_a_machine_on_but_hold_back_no_release() {
    let site = FencedSite::new("mode: enforce");
    let lab = &site.lab;
    site.deploy();
    lab.apply("plant", REPLICAS).ok();
    // No Pod uses this volume.
    let spec = json!({"volumeName": "pvc-archive", "nodeID": "a", "healthyAt": "2030-01-01T00:00:00Z"});
    let copy = json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Replica", "metadata": {"name": "r"}, "spec": spec});
    eventually("the kind is served", PATIENCE, || lab.apply("plant", &copy.to_string()).success());
    let _replica = lab.fencer(OUTLIVE, "");

    lab.silence("a");
    site.await_status("/nodes/0/waiting/code", "last-copy");
    assert_says(&site.outlive("fence status"), "Longhorn volume pvc-archive");

    let mut role = lab.get("clusterrole outlive-fence");
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"] != json!(["replicas"]));
    lab.kubectl_stdin("replace -f -", &role.to_string()).ok();
    eventually("it names the cause", PATIENCE, || {
        site.status()["nodes"][0]["waiting"].to_string().contains("replicas cannot be read")
    });
    assert!(site.plugs[0].commands().is_empty());

    site.plugs[0].set(false);
    eventually("it is released", PATIENCE, || site.is_released("a"));
}
