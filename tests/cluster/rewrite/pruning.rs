//! A tool that prunes what is not in its files leaves the Deployment and its Pod alone.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use super::{deployments, namespace, running, settled, shared, start_rewriter, with_add_on};
use crate::cluster::TestNamespace;
use crate::objects::{WithField, deployment, pod};

const PART_OF: &str = "applyset.kubernetes.io/part-of";

/// kubectl prunes only the kinds that are in the set, so the file holds another Deployment beside the Pod.
#[track_caller]
fn apply_and_prune(namespace: &TestNamespace, flags: &str) {
    let items = [pod("p"), deployment("other")].map(|each| each.with("metadata/labels/team", "a"));
    let file = namespace.lab.folder().join(format!("{}.json", namespace.name));
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).unwrap();
    let mut kubectl =
        namespace.lab.command(namespace.lab.programs().join("kubectl"), &namespace.lab.kubeconfig());
    kubectl.env("KUBECTL_APPLYSET", "true").args(["apply", "--prune", "-n", &namespace.name, "-f"]).arg(file);
    let output = kubectl.args(flags.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn uids(objects: &[Value]) -> Vec<Value> {
    objects.iter().map(|each| each["metadata"]["uid"].clone()).collect()
}

#[test]
fn applying_with_prune_twice_keeps_the_deployment_and_its_pod() {
    for flags in ["--applyset=set", "--applyset=set --server-side", "-l team=a"] {
        let namespace = namespace(shared(), "enforce");
        apply_and_prune(&namespace, flags);
        let before = (uids(&settled(&namespace)), uids(&running(&namespace, 2)));
        apply_and_prune(&namespace, flags);
        assert_eq!((uids(&settled(&namespace)), uids(&running(&namespace, 2))), before, "{flags}");
    }
}

#[test]
fn a_deployment_stored_with_the_applysets_label_loses_it_without_a_rollout() {
    let cluster = with_add_on(Lab::start());
    let namespace = namespace(&cluster, "enforce");
    apply_and_prune(&namespace, "--applyset=set");
    namespace.kubectl("delete pod p").ok();
    let set = deployments(&namespace)[0]["metadata"]["labels"][PART_OF].clone();
    assert!(set.is_string());
    let labelled = |name: &str| {
        deployment(name)
            .with("metadata/labels", json!({"app": name, PART_OF: set}))
            .with("spec/template/metadata/labels", json!({"app": name, PART_OF: set}))
    };
    let old =
        labelled("p").with("metadata/annotations", json!({"outlive.dev/rewritten": "0123456789abcdef"}));
    let old = namespace.send("create", &old).json();
    namespace.send("create", &labelled("a-users-own")).ok();

    let _rewriter = start_rewriter(&cluster.lab);
    let now = eventually("the label is gone", PATIENCE, || {
        Some(namespace.kubectl("get deployment p -o json").json())
            .filter(|now| now["metadata"]["labels"] == json!({"app": "p"}))
    });
    assert_eq!(now["spec"], old["spec"]);
    assert_eq!(deployments(&namespace)[0]["metadata"]["labels"][PART_OF], set);
}
