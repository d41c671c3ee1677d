//! Nobody gains a permission through the rewriter.

use outlive_lab::Lab;
use serde_json::{Value, json};

use super::{
    await_failure_event, bare_pods, deployments, namespace, running, settled, shared, start_rewriter,
    with_add_on,
};
use crate::cluster::TestNamespace;
use crate::objects::{WithField, deployment, pod};

/// Lets the user `pods` do anything with Pods, and the user `creator` create Deployments too.
fn grant(namespace: &TestNamespace) {
    namespace.kubectl("create role pods --verb * --resource pods,pods/status").ok();
    namespace.kubectl("create rolebinding pods --role pods --user pods --user creator").ok();
    namespace.kubectl("create role creator --verb create --resource deployments").ok();
    namespace.kubectl("create rolebinding creator --role creator --user creator").ok();
}

fn changed(name: &str) -> Value {
    pod(name).with("spec/containers", json!([{"name": "app", "image": "app:2"}]))
}

fn marked(pod: Value, permission: &str, user: &str) -> Value {
    pod.with("metadata/labels", json!({"outlive.dev/rewrite": permission}))
        .with("metadata/annotations", json!({"outlive.dev/requested-by": user}))
        .with("spec/schedulingGates", json!([{"name": "outlive.dev/rewrite"}]))
}

#[track_caller]
fn assert_forbidden(output: outlive_lab::CommandOutput, words: &str) {
    assert!(!output.success() && output.stderr.contains(words), "{output}");
}

#[test]
fn creating_and_changing_a_deployment_each_need_their_own_permission() {
    let namespace = namespace(shared(), "enforce");
    grant(&namespace);
    assert_forbidden(namespace.send("create --as pods", &pod("p")), "may not create Deployments");
    namespace.send("create --as creator", &pod("p")).ok();
    assert_eq!(settled(&namespace)[0]["metadata"]["annotations"]["outlive.dev/requested-by"], "creator");
    namespace.send("create --as creator", &pod("p")).ok();
    settled(&namespace);
    assert_forbidden(namespace.send("create --as creator", &changed("p")), "may not update that Deployment");
    assert_forbidden(
        namespace.send("create --as creator", &marked(changed("p"), "create", "creator")),
        "may not update",
    );
}

#[test]
fn a_mark_copied_by_hand_gains_nothing_while_the_webhook_is_down() {
    let mut cluster = with_add_on(Lab::start());
    cluster.webhook.stop();
    let _rewriter = start_rewriter(&cluster.lab);
    let enforced = namespace(&cluster, "enforce");
    let audited = namespace(&cluster, "audit");
    grant(&enforced);
    let create = |user: &str, pod: Value| enforced.send(&format!("create --as {user}"), &pod);
    assert_forbidden(create("pods", marked(pod("p"), "create", "pods")), "may not create Deployments");
    assert_forbidden(create("pods", marked(pod("p"), "keep", "pods")), "may not create Deployments");
    assert_forbidden(create("creator", marked(pod("p"), "create", "admin")), "must hold your own user name");
    assert_forbidden(create("creator", marked(pod("p"), "update", "creator")), "may not update");

    create("creator", marked(pod("p"), "create", "creator")).ok();
    let before = settled(&enforced);
    create("creator", marked(changed("p"), "create", "creator")).ok();
    await_failure_event(&enforced, "was not admitted to change it");
    assert_eq!(deployments(&enforced), before);

    // The user also cannot edit a Pod that waits, or mark a Pod afterwards.
    assert_forbidden(enforced.kubectl("set image pod/p app=app:3 --as pods"), "may not create");
    assert_forbidden(
        enforced.kubectl("label pod p outlive.dev/rewrite=update --overwrite --as creator"),
        "may not update",
    );
    let through_status = r#"patch pod p --subresource status -p '{"metadata":{"labels":{"outlive.dev/rewrite":"update"}}}' --as creator"#;
    assert_forbidden(enforced.kubectl(through_status), "may not update");
    assert_forbidden(
        enforced.kubectl(r#"patch pod p -p '{"spec":{"schedulingGates":null}}'"#),
        "would start bare",
    );
    create("pods", marked(pod("q"), "create", "pods").with("metadata/labels", json!({}))).ok();
    assert_forbidden(enforced.kubectl("label pod q outlive.dev/rewrite=create --as pods"), "may not create");

    audited.apply(&marked(pod("p"), "create", "admin")).ok();
    await_failure_event(&audited, "only in namespaces that outlive enforces");
    assert_eq!((bare_pods(&audited).len(), deployments(&audited).len()), (1, 0));
}

#[test]
fn the_rewriters_service_account_cannot_touch_what_is_not_its_own() {
    let namespace_of_a_deployment = namespace(shared(), "enforce");
    namespace_of_a_deployment.apply(&deployment("web")).ok();
    let namespace = namespace(shared(), "enforce");
    let as_rewriter = "--as system:serviceaccount:outlive-system:outlive-rewriter";
    namespace.apply(&pod("once").with("spec/restartPolicy", "Never")).ok();
    namespace.apply(&deployment("theirs")).ok();
    assert_forbidden(namespace.kubectl(&format!("delete pod once {as_rewriter}")), "only marked Pods");
    let owned = running(&namespace_of_a_deployment, 1).remove(0)["metadata"]["name"].take();
    let delete = format!("delete pod {} {as_rewriter}", owned.as_str().unwrap());
    assert_forbidden(namespace_of_a_deployment.kubectl(&delete), "only marked Pods");
    let claimed = deployment("theirs").with("metadata/annotations", json!({"outlive.dev/rewritten": "x"}));
    assert_forbidden(namespace.send(&format!("replace {as_rewriter}"), &claimed), "its own Deployments");
}
