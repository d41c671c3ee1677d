//! The admission policy that confines the fencer's permissions to patch and to delete Pods.

use outlive_lab::{FENCE_NAMESPACE, Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::objects::{NOT_READY, UNREACHABLE, WithField, pod, toleration};

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
const MARK: &str = r#"{"version":1,"seconds":300}"#;

#[test]
fn the_fencer_may_keep_a_pod_and_remove_an_evicted_one_and_do_nothing_else_to_pods() {
    let lab = Lab::start();
    lab.install_fencer("version: 1\n");
    let metadata = json!({"name": "app", "labels": {"app": "a"}, "annotations": {"note": "n"}});
    lab.apply("default", &pod("app").with("metadata", metadata).with("spec/nodeName", "a").to_string()).ok();
    let as_fencer = |args: &str| {
        lab.kubectl(&format!("{args} --as system:serviceaccount:{FENCE_NAMESPACE}:outlive-fence"))
    };
    // The fencer may not get a Pod, as `kubectl patch` would first.
    lab.kubectl("create clusterrole get-pods --verb get --resource pods").ok();
    let account = format!("--serviceaccount {FENCE_NAMESPACE}:outlive-fence");
    lab.kubectl(&format!("create clusterrolebinding get-pods --clusterrole get-pods {account}")).ok();
    let patch = |patch: &Value| as_fencer(&format!("patch pod app -p '{patch}'"));
    let delete = "delete pod app --force --wait=false";
    let is_refused = |output: outlive_lab::CommandOutput| {
        let is_by_the_policy = output.stderr.contains("ValidatingAdmissionPolicy 'outlive-fence'");
        !output.success() && is_by_the_policy && !output.stderr.contains("resulted in error")
    };
    eventually("the policy applies", PATIENCE, || {
        is_refused(as_fencer(&format!("{delete} --dry-run=server")))
    });

    let own = json!({"key": OUT_OF_SERVICE, "operator": "Equal", "value": "outlive-keeps-pods", "effect": "NoExecute"});
    let edit = |first: &Value, [not_ready, unreachable]: [Option<i64>; 2], mark: Option<&str>| {
        let entry = |key, seconds: Option<i64>| toleration(key, 0).with("tolerationSeconds", seconds);
        let tolerations = json!([first, entry(NOT_READY, not_ready), entry(UNREACHABLE, unreachable)]);
        json!({"metadata": {"annotations": {"outlive.dev/kept": mark}}, "spec": {"tolerations": tolerations}})
    };
    for forbidden in [
        json!({"spec": {"containers": [{"name": "app", "image": "app:2"}]}}),
        json!({"spec": {"activeDeadlineSeconds": 1}}),
        json!({"metadata": {"labels": {"app": "b"}}}),
        json!({"metadata": {"labels": null}}),
        json!({"metadata": {"annotations": {"note": null}}}),
        json!({"metadata": {"annotations": {"more": "m"}}}),
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}),
        edit(&json!({"operator": "Exists"}), [Some(300), Some(300)], None),
        edit(&own.clone().with("value", "nodeshutdown"), [Some(300), Some(300)], None),
        edit(&toleration(UNREACHABLE, 0), [Some(300), Some(300)], None),
        edit(&own, [Some(300), Some(0)], Some(MARK)),
        edit(&own, [None, Some(300)], Some(MARK)),
        edit(&own, [Some(300), Some(335)], Some(r#"{"version":1,"seconds":0}"#)),
    ] {
        assert!(is_refused(patch(&forbidden)), "{forbidden}: {}", patch(&forbidden));
    }
    patch(&edit(&own, [Some(300), Some(335)], Some(MARK))).ok();
    patch(&edit(&own, [Some(300), None], Some(MARK))).ok();
    assert!(is_refused(patch(&edit(&own, [Some(300), Some(0)], None))));
    patch(&edit(&own, [Some(300), Some(300)], None)).ok();

    // A write of the status can carry labels too.
    lab.kubectl("create clusterrole get-status --verb get --resource pods/status").ok();
    lab.kubectl(&format!("create clusterrolebinding get-status --clusterrole get-status {account}")).ok();
    let patch_status = |patch: Value| as_fencer(&format!("patch pod app --subresource status -p '{patch}'"));
    let condition = |condition: Value| json!({"status": {"conditions": [condition]}});
    assert!(is_refused(patch_status(json!({"metadata": {"labels": {"app": "b"}}}))));
    let evicted = json!({"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"});
    assert!(is_refused(patch_status(condition(evicted))));
    patch_status(condition(json!({"type": "Ready", "status": "False"}))).ok();

    let disrupt = |reason: &str| {
        let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": reason});
        let status = json!({"status": {"conditions": [condition]}});
        lab.api().patch("/api/v1/namespaces/default/pods/app/status", &status).unwrap().text().unwrap();
    };
    disrupt("DeletionByTaintManager");
    assert!(is_refused(as_fencer(delete)));
    disrupt("EvictionByEvictionAPI");
    lab.kubectl("delete pod app --wait=false").ok();
    assert!(is_refused(as_fencer(delete)));
    disrupt("DeletionByTaintManager");
    patch_status(condition(json!({"type": "Ready", "status": "Unknown"}))).ok();
    as_fencer(delete).ok();
    assert!(lab.pods().is_empty());
}
