//! Tests which Pods the webhook, `tune` and the monitor never tune, under the real controllers.

use std::time::{Duration, Instant};

use outlive_lab::{CSI_DRIVER, Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{MODE, OUTLIVE, POLICY, TestCluster, words};
use crate::objects::{
    NOT_READY, UNREACHABLE, WithField, claim, deployment, deployment_with_claim, seconds, toleration,
};
use crate::tune::{pod_of, tune};

/// Applies a Deployment, its claim and its volume, which all have the same name.
fn apply_on_volume(lab: &Lab, name: &str, mode: &str, source: Value) {
    let spec = source.with("accessModes", [mode]).with("capacity/storage", "1Gi");
    let volume =
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
    let claim = claim(name, mode).with("spec/volumeName", name);
    for object in [volume, claim] {
        lab.apply("shop", &object.to_string()).ok();
    }
    eventually("it is bound", PATIENCE, || {
        lab.get(&format!("pvc -n shop {name}"))["status"]["phase"] == "Bound"
    });
    lab.apply("shop", &deployment_with_claim(name, "Recreate", name).to_string()).ok();
}

/// Tunes the app's Pod as the webhook of 0.1.0 tuned a Pod with a claim.
fn tune_as_released(lab: &Lab, app: &str) {
    let name = pod_of(lab, app)["metadata"]["name"].take();
    let patch = json!({
        "metadata": {"annotations": {"outlive.dev/tuned": r#"{"version":1,"notReady":60,"unreachable":60}"#}},
        "spec": {"tolerations": [toleration(NOT_READY, 60), toleration(UNREACHABLE, 60)]},
    });
    let path = format!("/api/v1/namespaces/shop/pods/{}", name.as_str().unwrap());
    lab.api().patch(&path, &patch).unwrap().text().unwrap();
}

#[test]
fn the_writer_of_an_nfs_claim_keeps_300_seconds_and_gets_no_second_writer_while_its_kubelet_is_away() {
    let second = Duration::from_secs(1);
    let cluster =
        TestCluster::on(Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start(), "");
    let lab = &cluster.lab;
    lab.namespace("shop", &[(MODE, "enforce")]);
    let nfs = json!({"nfs": {"server": "files.example", "path": "/"}});
    let smb_driver = json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver",
        "metadata": {"name": "smb.csi.k8s.io"}, "spec": {"attachRequired": false}});
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "files"},
        "provisioner": "cluster.local/nfs-subdir-external-provisioner"});
    let unbound = claim("unbound", "ReadWriteOnce").with("spec/storageClassName", "files");
    for object in [smb_driver, class, unbound] {
        lab.apply("shop", &object.to_string()).ok();
    }
    let apps = ["disk", "nfs", "shared", "smb"];
    let now = || apps.map(|app| seconds(&pod_of(lab, app)));
    let csi = |driver: &str| json!({"csi": {"driver": driver, "volumeHandle": "one"}});
    lab.steer_to("a", || {
        apply_on_volume(lab, "disk", "ReadWriteOnce", csi(CSI_DRIVER));
        apply_on_volume(lab, "nfs", "ReadWriteOnce", nfs.clone());
        apply_on_volume(lab, "shared", "ReadWriteMany", nfs.clone());
        apply_on_volume(lab, "smb", "ReadWriteOnce", csi("smb.csi.k8s.io"));
        assert_eq!(now(), [[60; 2], [300; 2], [60; 2], [300; 2]]);
    });
    let pods_of = |app: &str| -> Vec<_> {
        lab.pods().into_iter().filter(|pod| pod["metadata"]["labels"]["app"] == app).collect()
    };
    lab.apply("shop", &deployment_with_claim("unbound", "Recreate", "unbound").to_string()).ok();
    assert_eq!(seconds(&eventually("its Pod is made", PATIENCE, || pods_of("unbound").pop())), [300; 2]);

    tune_as_released(lab, "nfs");
    assert_eq!(
        tune(lab, "-n shop"),
        [
            "disk already-tuned",
            "nfs restored second-writer",
            "shared already-tuned",
            "smb left second-writer"
        ]
    );
    assert_eq!(now(), [[60; 2], [300; 2], [60; 2], [300; 2]]);

    // The policy's 2 s stand for any toleration that ends while the kubelet is down.
    tune_as_released(lab, "smb");
    cluster.apply_policy("default", "tolerations: {stateful: {notReady: 2, unreachable: 2}}").ok();
    let monitor = lab.spawn(OUTLIVE, "monitor --tune --interval 1", &lab.kubeconfig());
    eventually("the monitor has tuned", PATIENCE, || now() == [[2; 2], [300; 2], [2; 2], [300; 2]]);
    drop(monitor);

    lab.silence("a");
    eventually("the tuned Pod has a second copy", PATIENCE, || {
        pods_of("shared")
            .iter()
            .any(|pod| pod["spec"]["nodeName"] == "b" && pod["status"]["phase"] == "Running")
    });
    let started = Instant::now();
    while started.elapsed() < 3 * second {
        assert_eq!([pods_of("nfs").len(), pods_of("smb").len()], [1, 1]);
        std::thread::sleep(second / 2);
    }
}

#[test]
fn tune_scan_and_the_monitor_respect_the_charts_audit_and_excluded_namespaces_and_an_invalid_policy() {
    let lab = Lab::builder().nodes(&["a", "b"]).start();
    let apps = ["broken", "kube-system", "legacy", "shop"];
    for name in apps {
        if name != "kube-system" {
            lab.namespace(name, &[]);
        }
        lab.apply(name, &deployment(name).to_string()).ok();
    }
    let now = || apps.map(|app| seconds(&pod_of(&lab, app))[0]);
    assert_eq!(now(), [300; 4]);
    let install = |flags: &str| {
        let args =
            format!("template outlive manifests/chart -n {NAMESPACE} --set createNamespace=true {flags}");
        lab.kubectl_stdin("apply -f -", &lab.helm(&args).ok().stdout).ok();
    };
    let outlive = |args: &str| lab.run(OUTLIVE, args, &lab.kubeconfig());
    let advised = || {
        let report = outlive("scan -A -o json --fail-on never").json();
        report["untuned"].as_array().unwrap().iter().map(|each| each["namespace"].clone()).collect::<Vec<_>>()
    };
    let assert_refused = |args: &str, cause: &str| {
        let output = outlive(args);
        assert!(output.status == Some(2) && words(&output.stderr).contains(cause), "{output}");
    };

    install("--set audit=true");
    lab.kubectl(&format!("label namespace {} {MODE}=enforce", apps.join(" "))).ok();
    lab.kubectl(&format!("label namespace broken {POLICY}=broken")).ok();
    lab.kubectl(&format!("-n {NAMESPACE} create configmap broken --from-literal policy.yaml=rulez")).ok();
    assert_refused("tune -A", "puts every namespace in audit mode");
    assert_eq!(advised(), [""; 0]);
    let monitor = lab.spawn(OUTLIVE, "monitor --tune --interval 1", &lab.kubeconfig());
    eventually("the monitor refuses", PATIENCE, || {
        monitor.logs().contains("puts every namespace in audit mode")
    });
    drop(monitor);
    assert_eq!(now(), [300; 4]);
    outlive("tune -A --undo").ok();

    install("--set excludedNamespaces={legacy}");
    assert_eq!(advised(), ["kube-system", "shop"]);
    assert_refused("tune -n legacy", "excludedNamespaces names legacy");
    let report = words(&outlive("tune -A").ok().stdout);
    assert!(report.contains("namespace legacy: the chart's excludedNamespaces names it"), "{report}");
    assert_eq!(now(), [300, 30, 300, 30]);

    // The monitor takes namespaces in alphabetical order, so it has passed the others when it reaches `shop`.
    outlive("tune -A --undo").ok();
    let _monitor = lab.spawn(OUTLIVE, "monitor --tune --interval 1", &lab.kubeconfig());
    eventually("the monitor has tuned", PATIENCE, || now()[3] == 30);
    assert_eq!(now(), [300, 30, 300, 30]);
}
