//! A Pod that is applied again while the webhook is down does not stay beside its Deployment.

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use super::{bare_pods, deployments, namespace, running, settled, start_rewriter, with_add_on};
use crate::cluster::{POLICY, TestNamespace};
use crate::objects::{WithField, deployment, pod};

fn names(namespace: &TestNamespace) -> Vec<Value> {
    bare_pods(namespace).iter().map(|pod| pod["metadata"]["name"].clone()).collect()
}

#[test]
fn the_rewriter_removes_the_same_pod_beside_its_deployment_and_no_other_bare_pod() {
    let mut cluster = with_add_on(Lab::builder().nodes(&["a"]).start());
    cluster.apply_policy("lenient", "rules: {bare-pod: warn}").ok();
    let [rewriting, lenient] = [(); 2].map(|()| namespace(&cluster, "enforce").name);
    let lab = &cluster.lab;
    let [rewriting, lenient] = [rewriting, lenient].map(|name| TestNamespace { lab, name });
    let labelled = |name| pod(name).with("metadata/labels/app", name);
    let mut rewriter = start_rewriter(lab);
    for name in ["changed", "exempt", "older", "paused", "same"] {
        rewriting.apply(&labelled(name)).ok();
    }
    lenient.apply(&labelled("same")).ok();
    running(&rewriting, 5);
    running(&lenient, 1);
    rewriting.kubectl("scale deployment paused --replicas 0").ok();
    lenient.kubectl(&format!("label namespace {} {POLICY}=lenient --overwrite", lenient.name)).ok();
    let spec_of_same = || deployments(&rewriting).remove(4)["spec"].take();
    let before = spec_of_same();

    cluster.webhook.stop();
    lenient.apply(&labelled("same")).ok();
    for each in [
        labelled("changed").with("spec/containers", json!([{"name": "app", "image": "app:2"}])),
        labelled("exempt").with("metadata/annotations", json!({"outlive.dev/ignore": "bare-pod"})),
        deployment("theirs"),
        labelled("theirs"),
        labelled("paused"),
        labelled("same"),
    ] {
        rewriting.apply(&each).ok();
    }
    // The rewriter takes Pods in the order of their creation, so it has decided on the others by then.
    let kept = ["changed", "exempt", "paused", "theirs"];
    eventually("the copy is gone", PATIENCE, || names(&rewriting) == kept);
    assert_eq!(names(&lenient), ["same"]);
    assert_eq!(spec_of_same(), before);
    eventually("an Event says so", PATIENCE, || {
        let is_about_it = |event: &Value| {
            event["reason"] == "SecondCopyRemoved" && event["involvedObject"]["name"] == "same"
        };
        rewriting.list("events").iter().any(is_about_it)
    });

    // A copy that runs already when the rewriter starts is removed too, unless the chart's `audit` is set.
    rewriter.stop();
    rewriting.kubectl(&format!("delete pod {}", kept.join(" "))).ok();
    rewriting.apply(&labelled("older")).ok();
    eventually("it runs", PATIENCE, || bare_pods(&rewriting)[0]["status"]["phase"] == "Running");
    let audit = r#"[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--audit"}]"#;
    lab.kubectl(&format!("-n {NAMESPACE} patch deployment outlive --type json -p '{audit}'")).ok();
    rewriter.restart();
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(names(&rewriting), ["older"]);
    lab.kubectl("apply -f manifests/install.yaml").ok();
    rewriter.restart();
    settled(&rewriting);
}
