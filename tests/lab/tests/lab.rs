//! Checks that the lab behaves like a cluster, and leaves nothing behind.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::Value;

const DATABASE: &str = "
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.lab.example, volumeHandle: data}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], volumeName: data, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: 'app:1', volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]
";

fn pods(lab: &Lab) -> Vec<Value> {
    lab.api().list("/api/v1/namespaces/default/pods").unwrap()
}

/// Returns the node of a running Pod that is not being deleted.
fn serving_node(lab: &Lab) -> Option<String> {
    let running = |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
    let pod =
        pods(lab).into_iter().find(|pod| running(pod) && pod["metadata"]["deletionTimestamp"].is_null())?;
    pod["spec"]["nodeName"].as_str().map(str::to_owned)
}

#[test]
fn a_dead_node_keeps_its_disk_until_it_returns() {
    let lab = Lab::builder()
        .nodes(&["a", "b"])
        .node_monitor(Duration::from_secs(1), Duration::from_secs(6))
        .start();
    lab.apply("default", DATABASE).ok();
    let first = eventually("the Pod runs", PATIENCE, || serving_node(&lab));

    lab.silence(&first);
    eventually("the replacement waits for the disk", PATIENCE, || {
        lab.api().get("/api/v1/namespaces/default/events").unwrap().body.contains("Multi-Attach")
    });
    assert_eq!((pods(&lab).len(), serving_node(&lab)), (2, None));

    lab.revive(&first);
    assert_ne!(eventually("the replacement runs", PATIENCE, || serving_node(&lab)), first);
    assert_eq!(pods(&lab).len(), 1);
}

#[test]
fn objects_and_permissions_survive_a_restart_of_the_api_server() {
    let lab = Lab::start();
    lab.namespace("shop", &[("team", "a")]);
    let account = lab.kubeconfig_for("shop", "default");
    lab.restart_api_server();

    assert_eq!(lab.get("namespace shop")["metadata"]["labels"]["team"], "a");
    assert_eq!(lab.helm("list --short").ok().stdout, "");
    let refusal = lab.run(lab.programs().join("kubectl"), "get secrets", &account).failed();
    assert!(refusal.stderr.contains("Forbidden"), "{refusal}");
    eventually("the refusal is in the audit log", PATIENCE, || {
        lab.audit_log().iter().any(|event| {
            event["user"]["username"] == "system:serviceaccount:shop:default"
                && event["responseStatus"]["code"] == 403
        })
    });
}

/// Counts the programs that work in `folder`, even if it has been removed.
fn programs_in(folder: &str) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let folders = processes.filter_map(|process| process.path().join("cwd").read_link().ok());
    folders.filter(|cwd| cwd.to_string_lossy().starts_with(folder)).count()
}

#[test]
fn nothing_is_left_when_the_labs_owner_is_killed() {
    // The test runs itself a second time, as the owner.
    if std::env::var_os("OUTLIVE_LAB_TEST_OWNER").is_some() {
        let lab = Lab::start();
        println!("\nfolder={}", lab.folder().canonicalize().unwrap().display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut owner = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "nothing_is_left_when_the_labs_owner_is_killed", "--nocapture"])
        .env("OUTLIVE_LAB_TEST_OWNER", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines().map_while(Result::ok);
    let folder = lines.find_map(|line| line.strip_prefix("folder=").map(str::to_owned)).unwrap();
    assert_eq!(programs_in(&folder), 2);

    owner.kill().unwrap();
    owner.wait().unwrap();
    eventually("etcd and the API server are gone", PATIENCE, || programs_in(&folder) == 0);
    eventually("the folder is gone", PATIENCE, || !Path::new(&folder).exists());
}
