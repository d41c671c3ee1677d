//! Bare Pods are denied, and the ownerless Pods that people depend on are not.

use serde_json::json;

use crate::cluster::{AdmissionOutput, TestNamespace, shared};
use crate::objects::{WithField, pod, pod_of};

#[test]
fn a_bare_pod_is_denied_with_the_reason_the_remedy_and_the_exemption() {
    let namespace = shared().namespace("enforce");
    let denial = namespace.kubectl("run sensor --image app:1");
    denial.assert_denied("bare-pod");
    for advice in ["node", "Deployment", "outlive.dev/ignore"] {
        assert!(denial.stderr.contains(advice), "{advice}? {denial}");
    }
    assert!(namespace.list("pods").is_empty());
}

#[test]
fn a_bare_pod_is_denied_without_a_name_or_with_an_owner_that_is_no_controller() {
    let namespace = shared().namespace("enforce");
    namespace.dry_run(&pod("").with("metadata/generateName", "sensor-")).assert_denied("bare-pod");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "uid": "1"});
    namespace.dry_run(&pod("sensor").with("metadata/ownerReferences", [owner])).assert_denied("bare-pod");
}

#[test]
fn the_annotation_exempts_a_pod_from_the_rules_it_names() {
    let namespace = shared().namespace("enforce");
    let ignoring = |rules| pod("sensor").with("metadata/annotations", json!({"outlive.dev/ignore": rules}));
    namespace.dry_run(&ignoring("never-evicted,bare-pod")).assert_silent();
    namespace.dry_run(&ignoring("never-evicted")).assert_denied("bare-pod");
}

#[test]
fn helm_hooks_velero_restores_and_operators_pods_pass_in_silence() {
    let namespace = shared().namespace("enforce");
    for pod in [
        pod("hook").with("metadata/annotations", json!({"helm.sh/hook": "pre-install"})),
        pod("restored").with("metadata/labels", json!({"velero.io/restore-name": "nightly"})),
        pod_of("BrokerSet"),
    ] {
        namespace.apply(&pod).assert_silent();
    }
}

#[test]
fn a_kubelets_mirror_pod_passes_untouched() {
    let namespace = shared().namespace("enforce");
    let mirror = pod("static-edge-1")
        .with("metadata/annotations", json!({"kubernetes.io/config.mirror": "1"}))
        .with("spec/nodeName", "edge-1");
    let created = namespace.send("create --as system:node:edge-1 --as-group system:nodes", &mirror);
    created.assert_silent();
    assert_eq!(crate::objects::seconds(&created.json()), [300, 300]);
}

#[test]
fn an_interactive_kubectl_run_passes_in_silence() {
    // `--rm -it` sends this same Pod, and then waits for a container that never starts here.
    let namespace = shared().namespace("enforce");
    let created = namespace.kubectl("run shell --image app:1 --stdin --attach=false -o json");
    created.assert_silent();
    assert_eq!(created.json()["spec"]["restartPolicy"], "Always");
}

#[test]
fn kubectl_debug_of_a_node_keeps_working() {
    let namespace = shared().namespace("enforce");
    namespace.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "debugged"}})).ok();
    namespace.kubectl("debug node/debugged --image app:1 --profile general").ok();
    assert_eq!(namespace.list("pods").len(), 1);
}

/// Makes four copies in four ways, and asserts that outlive warns about none of them.
#[track_caller]
pub fn make_debug_copies(namespace: &TestNamespace, original: &str) {
    for flags in [
        "--copy-to added --image tools:1",
        "--copy-to interactive --image tools:1 -it --attach=false",
        "--copy-to other-image --container app --set-image app=app:debug",
        "--copy-to other-command --container app --same-node -- sh",
    ] {
        let output = namespace.kubectl(&format!("debug {original} --profile general {flags}"));
        assert!(output.ok().warnings().is_empty(), "{output}");
    }
}

#[test]
fn a_copy_made_by_kubectl_debug_passes_and_one_made_by_hand_does_not() {
    let namespace = shared().namespace("enforce");
    let original = namespace.apply(&pod_of("ReplicaSet")).json();
    make_debug_copies(&namespace, "owned");
    assert_eq!(namespace.list("pods").len(), 5);
    let scan = namespace.outlive("scan");
    assert!(!scan.stdout.contains("bare-pod"), "{scan}");

    let by_hand = pod("by-hand").with("spec", original["spec"].clone());
    for verb in ["create", "apply", "apply --server-side"] {
        let denial = namespace.send(verb, &by_hand).failed();
        assert!(denial.stderr.contains("denied the request: bare-pod"), "{denial}");
    }
}

#[test]
fn a_run_once_pod_is_admitted_with_a_warning() {
    let namespace = shared().namespace("enforce");
    for policy in ["Never", "OnFailure"] {
        namespace.dry_run(&pod("runner").with("spec/restartPolicy", policy)).assert_warned("one-off-pod");
    }
}
