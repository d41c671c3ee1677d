//! Tests `why` and `release` after the old Pods are gone, with the real controllers and the chart's ClusterRole.

use std::path::PathBuf;
use std::time::Duration;

use outlive_lab::{CSI_DRIVER, Lab, PATIENCE, eventually, is_serving};
use serde_json::{Value, json};

use crate::cluster::{OUTLIVE, words};
use crate::objects::{WithField, claim, deployment, deployment_with_claim};

struct ClusterInOutage {
    lab: Lab,
    on_call: PathBuf,
}

impl ClusterInOutage {
    /// Runs a Deployment for each volume, and one that is pinned, on node `a`, and cuts its power.
    fn after_a_power_cut(volumes: &[(&str, Value)]) -> ClusterInOutage {
        let second = Duration::from_secs(1);
        let lab = Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start();
        lab.kubectl("apply -f manifests/install.yaml -l app.kubernetes.io/component=roles").ok();
        lab.kubectl("create serviceaccount on-call").ok();
        lab.kubectl("create clusterrolebinding on-call --clusterrole outlive-on-call --serviceaccount default:on-call").ok();

        let pinned = deployment("pinned")
            .with("spec/template/spec/nodeSelector", json!({"kubernetes.io/hostname": "a"}));
        let mut objects = vec![pinned];
        for (name, source) in volumes {
            let spec = source.clone().with("accessModes", ["ReadWriteOnce"]).with("capacity/storage", "1Gi");
            objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}));
            objects.push(claim(name, "ReadWriteOnce").with("spec/volumeName", *name));
            objects.push(deployment_with_claim(name, "Recreate", name));
        }
        lab.steer_to("a", || {
            lab.apply("default", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
                .ok();
            eventually("all run", PATIENCE, || {
                lab.pods().iter().filter(|pod| is_serving(pod)).count() == volumes.len() + 1
            });
        });
        lab.silence("a");
        let cluster = ClusterInOutage { on_call: lab.kubeconfig_for("default", "on-call"), lab };
        cluster.await_outcomes(
            &[
                &[("pinned", "stranded")],
                &volumes.iter().map(|(name, _)| (*name, "stuck")).collect::<Vec<_>>()[..],
            ]
            .concat(),
        );
        cluster
    }

    fn outlive(&self, args: &str) -> outlive_lab::CommandOutput {
        self.lab.run(OUTLIVE, args, &self.on_call)
    }

    /// Waits until `why` lists just these workloads, in this order, with nothing left unread.
    #[track_caller]
    fn await_outcomes(&self, expected: &[(&str, &str)]) {
        eventually(&format!("why says {expected:?}"), PATIENCE, || {
            let output = self.outlive("why -o json");
            let answer: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
            let rows = answer["workloads"].as_array().into_iter().flatten();
            let seen: Vec<_> =
                rows.map(|row| (row["name"].as_str().unwrap(), row["outcome"].as_str().unwrap())).collect();
            let right =
                seen == expected && output.status == Some(1) && !output.stdout.contains("could not be read");
            if right { Ok(()) } else { Err(output) }
        });
    }
}

fn fc() -> Value {
    json!({"fc": {"wwids": ["35000000000000001"], "fsType": "ext4"}})
}

#[test]
fn in_tree_volumes_are_seen_and_what_is_pinned_is_still_down_after_the_release() {
    let by_port = json!({"fc": {"targetWWNs": ["500a0982991b8dc5"], "lun": 2}});
    let iscsi =
        json!({"iscsi": {"targetPortal": "127.0.0.1:3260", "iqn": "iqn.2030-01.example:disk", "lun": 1}});
    let cluster =
        ClusterInOutage::after_a_power_cut(&[("fc-id", fc()), ("fc-port", by_port), ("iscsi", iscsi)]);
    cluster.lab.kubectl("delete pod -l app=fc-id --force").ok();
    eventually("the new Pod is seen to wait", PATIENCE, || {
        words(&cluster.outlive("why").stdout)
            .contains("waits on Multi-Attach: the attachment of volume fc-id is still on a")
    });

    let released = cluster.outlive("release a --powered-off");
    for name in ["fc-id", "fc-port", "iscsi"] {
        assert!(released.stdout.contains(&format!("{name} (claim default/{name})")), "{released}");
        assert!(released.stdout.contains(&format!("Deployment default/{name} is Ready")), "{released}");
    }
    assert!(released.stdout.contains("stays down: Deployment default/pinned"), "{released}");
    assert!(!released.stdout.contains("warning"), "{released}");
    assert_eq!(cluster.lab.get("node a")["status"]["volumesAttached"], Value::Null);
    cluster.await_outcomes(&[("pinned", "stranded")]);
    cluster.outlive("release a --undo").ok();
}

#[test]
fn deleting_the_node_is_no_all_clear() {
    let csi = json!({"csi": {"driver": CSI_DRIVER, "volumeHandle": "disk"}});
    let cluster = ClusterInOutage::after_a_power_cut(&[("csi", csi), ("fc", fc())]);
    cluster.lab.kubectl("delete node a").ok();
    cluster.await_outcomes(&[("csi", "unknown"), ("fc", "unknown"), ("pinned", "unknown")]);
    // As the Pod collector does a minute later.
    cluster.lab.kubectl("delete pods --all --force").ok();
    cluster.await_outcomes(&[("pinned", "stranded"), ("csi", "stuck"), ("fc", "unknown")]);
    assert!(cluster.outlive("why a").stdout.contains("the Node a is gone"));
    assert_eq!(cluster.outlive("why -n defualt").status, Some(2));
}

#[test]
fn a_node_that_has_stopped_is_reported_before_kubernetes_marks_it() {
    let grace_period = Duration::from_secs(600);
    let lab = Lab::builder().nodes(&["a", "b"]).node_monitor(Duration::from_secs(1), grace_period).start();
    let why = || lab.run(OUTLIVE, "why", &lab.kubeconfig());
    let pinned =
        deployment("pinned").with("spec/template/spec/nodeSelector", json!({"kubernetes.io/hostname": "a"}));
    lab.apply("default", &pinned.to_string()).ok();
    eventually("it runs", PATIENCE, || lab.pods().iter().any(is_serving));
    assert_eq!(why().ok().stdout, "Every node is Ready.\n");

    lab.silence("a");
    eventually("why sees the silence", PATIENCE, || {
        std::thread::sleep(Duration::from_secs(2));
        why().status == Some(1)
    });
    let said = words(&why().stdout);
    for part in [
        "a has stopped sending heartbeats, though it still shows Ready",
        "stranded Deployment default/pinned",
    ] {
        assert!(said.contains(part), "{said}");
    }
}
