mod choice;
mod dispatch;

use outlive_model::failover::NodeLossTaint;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::rewriting::{ExistingDeployment, Rewriting};
use super::verdict::AdmissionVerdict;
use super::*;
use crate::testing::{self, RuleFixture, one_of, seeded, workload};

fn pod(tolerations: Value, client_sent_some: bool) -> Value {
    let fields = if client_sent_some { json!({"f:tolerations": {}}) } else { json!({"f:containers": {}}) };
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "generateName": "web-abc-", "labels": {"pod-template-hash": "abc"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "controller": true}],
            "managedFields": [{"fieldsV1": {"f:spec": fields}}],
        },
        "spec": {"containers": [{"name": "app", "fieldOfTheFuture": [1]}], "tolerations": tolerations},
    })
}

fn tuned(pod: &Value, source_workload: Option<&Value>) -> Value {
    let verdict =
        decide::tune(RuleFixture::default().engine(), &workload(pod), source_workload.map(workload).as_ref());
    let mut patched = pod.clone();
    json_patch::patch(&mut patched, &verdict.patch).expect("the patch applies");
    patched
}

fn seconds(pod: &Value) -> Value {
    pod["spec"]["tolerations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["tolerationSeconds"].clone())
        .collect()
}

fn review(operation: &str, object: &Value, old: &Value) -> Vec<u8> {
    let kind = json!({"group": outlive_model::object::group_of(object["apiVersion"].as_str().unwrap_or("")), "kind": object["kind"]});
    let request = json!({"uid": "u", "kind": kind, "namespace": "shop", "operation": operation, "object": object, "oldObject": old});
    json!({"request": request}).to_string().into_bytes()
}

fn validate(policy: &str, operation: &str, object: &Value, old: &Value) -> AdmissionVerdict {
    let body = review(operation, object, old);
    decide::workload(
        RuleFixture::new(policy, "").engine(),
        &AdmissionRequest::parse(&body).unwrap(),
        &workload(object),
    )
}

fn recreate(volume: Value) -> Value {
    let spec = json!({"strategy": {"type": "Recreate"}, "template": {"spec": {"volumes": [volume]}}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "db"}, "spec": spec})
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_patch_applies_touches_nothing_else_and_is_idempotent(
        list in testing::tolerations(),
        empty in one_of(json!([null, [], "absent"])),
        client_sent_some: bool,
    ) {
        let mut before = pod(if list.is_empty() { empty.clone() } else { list.clone().into() }, client_sent_some);
        before["spec"].as_object_mut().unwrap().retain(|_, value| value != "absent");
        let mut after = tuned(&before, None);
        prop_assert_eq!(&tuned(&after, None), &after);
        let result = workload(&after);
        prop_assert!(NodeLossTaint::BOTH.iter().all(|taint| taint.first_match(&result.pod_spec().tolerations).is_some()));

        let entries = after["spec"]["tolerations"].take();
        let ours = NodeLossTaint::BOTH.map(|taint| taint.entry(30));
        let defaults = NodeLossTaint::BOTH.map(|taint| taint.entry(300));
        for (index, entry) in entries.as_array().unwrap().iter().enumerate() {
            let may_change = list.get(index).is_none_or(|old| defaults.contains(old));
            prop_assert!(list.get(index) == Some(entry) || (may_change && ours.contains(entry)), "{entry}");
        }
        prop_assert!(entries.as_array().unwrap().len() >= list.len());
        let mark = after["metadata"].as_object_mut().unwrap().remove("annotations");
        prop_assert_eq!(mark.is_some(), entries != before["spec"]["tolerations"]);
        before["spec"]["tolerations"] = Value::Null;
        prop_assert_eq!(after, before);
    }
}

#[test]
fn the_mark_joins_the_annotations_that_a_pod_has() {
    let mut before = pod(json!([]), false);
    before["metadata"]["annotations"] = json!({"other": "stays"});
    let mark = r#"{"version":1,"notReady":30,"unreachable":30}"#;
    assert_eq!(
        tuned(&before, None)["metadata"]["annotations"],
        json!({"other": "stays", "outlive.dev/tuned": mark})
    );
}

#[test]
fn a_300_that_the_user_wrote_stays_where_it_can_be_told_from_the_default() {
    let [not_ready, unreachable] = NodeLossTaint::BOTH.map(|taint| taint.entry(300));
    let gpu = json!({"key": "gpu", "operator": "Exists", "tolerationSeconds": 1});
    let after = |list: Value, sent, source_workload: Option<&Value>| {
        seconds(&tuned(&pod(list, sent), source_workload))
    };
    assert_eq!(after(json!([not_ready, unreachable]), false, None), json!([30, 30]));
    assert_eq!(after(json!([not_ready, unreachable]), true, None), json!([300, 300]));
    assert_eq!(after(json!([unreachable, not_ready]), true, None), json!([300, 30]));
    assert_eq!(after(json!([gpu, unreachable, not_ready]), true, None), json!([1, 300, 30]));
    assert_eq!(after(json!([gpu, not_ready, unreachable]), true, None), json!([1, 30, 30]));
    let template = json!({"spec": {"tolerations": [gpu, not_ready]}});
    let source_workload =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": template}});
    assert_eq!(
        after(json!([gpu, not_ready, unreachable]), true, Some(&source_workload)),
        json!([1, 300, 30])
    );
}

#[test]
fn an_update_is_denied_only_for_a_finding_that_it_brings() {
    let bad = recreate(json!({"rbd": {}}));
    let good = recreate(json!({"emptyDir": {}}));
    let action = |operation, old| validate("rules: {rwo-recreate: deny}", operation, &bad, old).action();
    assert_eq!(action("CREATE", &Value::Null), Some(Action::Deny));
    assert_eq!(action("UPDATE", &good), Some(Action::Deny));
    assert_eq!(action("UPDATE", &bad), Some(Action::Warn));
    assert_eq!(action("UPDATE", &Value::Null), Some(Action::Warn));
}

#[test]
fn neither_an_uncertain_finding_nor_a_controllers_pod_is_denied() {
    let unknown = recreate(json!({"persistentVolumeClaim": {"claimName": "later"}}));
    assert_eq!(
        validate("rules: {rwo-recreate: deny}", "CREATE", &unknown, &Value::Null).action(),
        Some(Action::Warn)
    );
    let mut owned = pod(json!([]), false);
    owned["metadata"]["ownerReferences"][0] =
        json!({"apiVersion": "x.example/v1", "kind": "StatefulSet", "controller": true});
    assert_eq!(
        validate("rules: {slow-eviction: deny}", "CREATE", &owned, &Value::Null).action(),
        Some(Action::Warn)
    );
}

#[test]
fn the_mode_decides_only_what_the_client_sees() {
    let bare = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}});
    let [audit, warn, enforce] =
        NamespaceMode::ALL.map(|mode| Reply::for_mode(mode, validate("", "CREATE", &bare, &Value::Null)));
    assert!(audit.audit["deny"].starts_with("bare-pod: Pod/p"));
    assert_eq!((&audit.audit["deny"], &audit.audit["deny"]), (&warn.audit["deny"], &enforce.audit["deny"]));
    assert_eq!((audit.denial, audit.warnings.len()), (None, 0));
    assert_eq!((warn.denial, &warn.warnings[0]), (None, &audit.audit["deny"]));
    let sent: Value = serde_json::from_slice(&enforce.to_json("u").unwrap()).unwrap();
    assert_eq!(
        (&sent["response"]["allowed"], &sent["response"]["status"]["code"]),
        (&json!(false), &json!(403))
    );

    let tune = || decide::tune(RuleFixture::default().engine(), &workload(&pod(json!([]), false)), None);
    assert_eq!(NamespaceMode::ALL.map(|mode| Reply::for_mode(mode, tune()).patch.len()), [0, 0, 2]);
}

#[test]
fn the_uid_is_kept_when_the_rest_of_the_request_is_malformed() {
    let parse = |body: &str| AdmissionRequest::parse(body.as_bytes()).unwrap_err();
    assert!(
        matches!(parse(r#"{"request": {"uid": "u", "kind": 7}}"#), MalformedReview::Request { uid, .. } if uid == "u")
    );
    assert!(
        matches!(parse(r#"{"request": {}}"#), MalformedReview::NoUid(cause) if cause.contains("missing field `uid`"))
    );
}

#[test]
fn an_error_in_the_object_leaves_the_later_fields_readable() {
    let parse = |object: &str, rest: &str| {
        let body = format!(
            r#"{{"request": {{"kind": {{"kind": "Pod"}}, "object": {object}, "uid": "u", "namespace": "shop", {rest}}}}}"#
        );
        let AdmissionRequest { uid, namespace, item, .. } = AdmissionRequest::parse(body.as_bytes()).unwrap();
        assert_eq!((&*uid, &*namespace), ("u", "shop"));
        item
    };
    let create = r#""operation": "CREATE""#;
    assert!(parse(r#"{"spec": {"nodeName": 7}}"#, create).unwrap_err().contains("expected a string"));
    assert_eq!(parse("[]", create), Err("it is not a JSON object".into()));
    assert!(matches!(parse("{}", create), Ok(ReviewedObject::Workload(pod)) if pod.meta.namespace == "shop"));
    assert_eq!(parse("null", r#""operation": "DELETE""#), Ok(ReviewedObject::Other));
    assert_eq!(parse("{}", r#""operation": "UPDATE", "subResource": "status""#), Ok(ReviewedObject::Other));
}

#[test]
fn a_rewrite_that_could_not_be_carried_out_is_denied_with_the_advice_to_try_again() {
    let fixture = RuleFixture::new("rules: {bare-pod: rewrite}", "");
    let spec = json!({"containers": [{"name": "app"}]});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    let verdict = |pod: &Value, existing, step: fn(&Rewriting) -> AdmissionVerdict| {
        let body = review("CREATE", pod, &Value::Null);
        let request = &AdmissionRequest::parse(&body).unwrap();
        let pod = &workload(pod);
        step(&Rewriting {
            engine: fixture.engine(),
            request,
            pod,
            rewriter_installed: true,
            name_too_long: false,
            existing: &existing,
        })
    };
    let assert_try_again = |pod: &Value, existing| {
        let rule_action = verdict(pod, existing, |rewriting| rewriting.validate(true)).actions.remove(0);
        assert!(
            rule_action.action == Action::Deny && rule_action.message.ends_with("Try again"),
            "{rule_action:?}"
        );
    };
    assert_eq!(verdict(&pod, ExistingDeployment::Unknown, |rewriting| rewriting.mutate()).patch, []);
    assert_try_again(&pod, ExistingDeployment::None);

    let mark = verdict(&pod, ExistingDeployment::None, |rewriting| rewriting.mutate()).patch;
    json_patch::patch(&mut pod, &mark).unwrap();
    assert_try_again(&pod, ExistingDeployment::Unknown);
    let made_meanwhile = json!({"metadata": {"annotations": {"outlive.dev/rewritten": "another"}}});
    assert_try_again(&pod, ExistingDeployment::Found(made_meanwhile));
    let told = verdict(&pod, ExistingDeployment::None, |rewriting| rewriting.validate(true))
        .actions
        .remove(0)
        .message;
    assert!(told.starts_with("bare-pod: Pod/p will become Deployment p"), "{told}");
}

#[test]
fn a_debug_copy_is_known_under_kubectls_other_file_names() {
    let is_denied = |manager: &str, field: &str| {
        let entry = json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": {field: {}}}});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "managedFields": [entry]}});
        validate("", "CREATE", &pod, &Value::Null).action() == Some(Action::Deny)
    };
    for manager in ["kubectl", "kubectl.exe", "kubectl1.34.3", "kubectl-v1.30", "oc"] {
        assert!(!is_denied(manager, "f:priority"), "{manager}");
        assert!(is_denied(manager, "f:containers"), "{manager} copied no stored Pod");
    }
    for manager in ["kubectl-create", "kubectl-run", "kubectl-replace", "helm", ""] {
        assert!(is_denied(manager, "f:priority"), "{manager}");
    }
}
