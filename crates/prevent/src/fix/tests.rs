use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::fixer::FileEdit;
use super::*;
use crate::finding::Level;
use crate::manifest::{self, Manifests, ParsedFile, SourceFile, Surroundings};
use crate::policy::Policy;
use crate::rewrite::{self, RewriteOptions};
use crate::testing::{self, one_of, seeded};

fn manifests(text: &str) -> Manifests {
    let mut manifests = Manifests::default();
    manifests.add(ParsedFile::new(
        SourceFile::new("f".into(), text.into()),
        "default",
        &Surroundings::default(),
    ));
    assert_eq!(manifests.broken, [], "{text}");
    manifests
}

fn fixed(text: &str, tolerations: bool) -> Result<String, String> {
    let manifests = manifests(text);
    let fix =
        Fixer::new(&manifests, &Policy::default(), Timestamp::MIN, tolerations).fix(&manifests.files[0]);
    match fix.edit {
        FileEdit::NewText(text) => Ok(text),
        FileEdit::Refused(cause) => Err(cause),
        FileEdit::Unchanged | FileEdit::UnreadableTemplate => Ok(text.into()),
    }
}

#[test]
fn a_finding_remains_unless_its_fix_was_written() {
    let manifests = manifests(
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}",
    );
    let policy = Policy::default();
    let fixer = Fixer::new(&manifests, &policy, Timestamp::MIN, false);
    for (delivery, changed, remaining, errors) in [
        (FixDelivery::Written, 1, None, 0),
        (FixDelivery::Shown, 1, Some(Level::Deny), 0),
        (FixDelivery::Failed("the disk is full".into()), 0, Some(Level::Deny), 1),
    ] {
        let mut summary = FixSummary::new(&manifests);
        let messages = summary.record("f", fixer.fix(&manifests.files[0]), delivery);
        assert_eq!(messages, vec!["Pod/a becomes a Deployment (f:1)"; changed]);
        assert_eq!(
            (summary.changed, summary.worst_remaining, summary.broken.len()),
            (changed, remaining, errors)
        );
    }
}

#[test]
fn a_pod_keeps_its_comments_its_order_and_its_quotes() {
    let before = include_str!("../../../../tests/fixtures/fix/pod.yaml");
    let after = include_str!("../../../../tests/fixtures/fix/pod.fixed.yaml");
    assert_eq!(fixed(before, true).unwrap(), after);
    assert_eq!(fixed(&before.replace('\n', "\r\n"), true).unwrap(), after.replace('\n', "\r\n"));
    assert_eq!(fixed(&before.replace('\n', "\r"), true).unwrap(), after.replace('\n', "\r"));
}

#[test]
fn an_edit_that_would_reach_another_object_through_an_anchor_is_refused() {
    let text = "kind: List\nitems:\n\
        - {apiVersion: apps/v1, kind: Deployment, spec: {selector: {}, template: &t {spec: {containers: [{name: c, image: i}]}}}}\n\
        - {apiVersion: apps/v1, kind: DaemonSet, spec: {selector: {}, template: *t}}\n";
    assert!(fixed(text, true).unwrap_err().contains("would not read back as intended"));
}

#[test]
fn a_pod_is_left_alone_where_a_deployment_has_its_name() {
    let text = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}\n---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}";
    assert_eq!(fixed(text, false).unwrap(), text);
}

/// Writes an object in one of the styles that people and tools use. Block styles get numbered comments.
fn written(object: &Value, style: usize) -> String {
    let block = |object: &Value, step| {
        let lines: Vec<_> = object
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| emit::block_entry(key, value, 0, step))
            .collect();
        lines
            .join("\n")
            .lines()
            .enumerate()
            .map(|(number, line)| {
                format!(
                    "{line}{}\n",
                    if line.contains("image") { format!(" # c{number}") } else { String::new() }
                )
            })
            .collect::<String>()
    };
    match style {
        0 => block(object, 2),
        1 => block(object, 4),
        2 => block(&json!({"kind": "List", "items": [object]}), 2),
        3 => serde_json::to_string_pretty(object).unwrap() + "\n",
        4 => object.to_string() + "\n",
        _ => object
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| format!("{key}: {}\n", emit::flow(value)))
            .collect(),
    }
}

fn object() -> impl Strategy<Value = Value> {
    let metadata = one_of(json!([
        {"name": "p"},
        {"annotations": {"a": "x: y # z"}, "name": "p", "labels": {"on": "yes"}},
        {"generateName": "p-", "labels": {}, "creationTimestamp": null},
        {"name": "p", "uid": "u", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}\n"}},
    ]));
    let spec = one_of(json!([
        {"containers": [{"name": "c", "image": "i"}]},
        {"priority": 0, "containers": [{"image": "i", "ports": [{"hostPort": 80}]}], "overhead": {"cpu": 1}},
        {"containers": [{"volumeMounts": [{"name": "kube-api-access-a"}], "image": "i"}],
         "volumes": [{"name": "kube-api-access-a", "projected": {}}, {"name": "d", "persistentVolumeClaim": {"claimName": "d"}}]},
    ]));
    (metadata, spec, proptest::option::of(testing::tolerations()), 0..3, any::<bool>()).prop_map(|(metadata, mut spec, tolerations, kind, backwards)| {
        if let Some(list) = tolerations {
            spec["tolerations"] = if list.len() == 4 { Value::Null } else { list.into() };
        }
        let object = match kind {
            0 => json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": {"selector": {}, "template": {"spec": spec}}}),
            _ => json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {}}),
        };
        if backwards { Value::Object(object.as_object().unwrap().clone().into_iter().rev().collect()) } else { object }
    })
}

/// Does what Kubernetes' `ToleratesTaint` does, for a NoExecute taint without a value.
fn tolerates(entry: &Value, key: &str) -> bool {
    (entry["key"].is_null() || entry["key"] == key)
        && (entry["effect"].is_null() || entry["effect"] == "NoExecute")
        && (entry["operator"] == "Exists" || entry["value"].is_null())
}

fn add_missing_tolerations(pod_spec: &mut Value, seconds: i64) {
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let mut entries = pod_spec["tolerations"].as_array().cloned().unwrap_or_default();
        if !entries.iter().any(|entry| tolerates(entry, key)) {
            entries.push(json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}));
            pod_spec["tolerations"] = entries.into();
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_fix_is_idempotent_and_changes_only_what_it_names(object in object(), style in 0..6usize, tolerations: bool, crlf: bool, last: bool) {
        let head = "# head\nkind:   Service  # odd spacing\n---\n";
        let tail = if last { "" } else { "\n---\n\n# tail\na:  [1,2]" };
        let ending = |text: &str| if crlf { text.replace('\n', "\r\n") } else { text.into() };
        let before = ending(&format!("{head}{}{tail}", written(&object, style).trim_end()));
        let after = fixed(&before, tolerations).map_err(|cause| TestCaseError::fail(format!("{cause}\n{before}")))?;
        prop_assert_eq!(&fixed(&after, tolerations).unwrap(), &after);
        prop_assert!(after.starts_with(&ending(head)) && after.ends_with(&ending(tail)), "{after}");
        prop_assert!(!crlf || !after.replace("\r\n", "").contains(['\r', '\n']), "{after}");
        let comments = |text: &str| text.lines().filter_map(|line| Some(line.split_once(" # c")?.1.to_owned())).collect::<Vec<_>>();
        prop_assert_eq!(comments(&after), comments(&before));
        if style == 3 || style == 4 {
            serde_json::from_str::<Value>(after.split("---").nth(1).unwrap()).unwrap();
        }

        let result = manifest::objects(&after).nth(1).unwrap().unwrap().node.to_json();
        let mut expected = object.clone();
        if object["kind"] == "Pod" {
            let options = RewriteOptions {
                single_node_volume: object["spec"]["volumes"].is_array(),
                cluster_default: if object["metadata"]["uid"].is_string() { Some(300) } else { None },
            };
            expected = rewrite::convert(&object, options).unwrap();
        }
        // The inputs lack the claim, and a workload with an unknown volume gets no tolerations.
        let has_claim = object["spec"]["volumes"].is_array() || object["spec"]["template"]["spec"]["volumes"].is_array();
        if tolerations && !has_claim {
            let seconds = if object["kind"] == "StatefulSet" { 60 } else { 30 };
            add_missing_tolerations(&mut expected["spec"]["template"]["spec"], seconds);
        }
        prop_assert_eq!(result, expected);
    }
}

#[test]
fn comments_stay_with_what_they_are_about() {
    let fix = |spec: &str| {
        let head = "apiVersion: apps/v1\nkind: Deployment\nspec:\n selector: {}\n template:\n  spec:\n   containers:\n   - image: i\n";
        fixed(&format!("{head}{spec}"), true).unwrap().split_off(head.len())
    };
    for (spec, starts) in [
        ("     # ports: []\n", "     # ports: []\n   tolerations:\n"),
        ("   tolerations: [] # none\n", "   tolerations: # none\n   - key:"),
        (
            "   tolerations:\n   - # gpu-only\n     key: a\n",
            "   tolerations:\n   - # gpu-only\n     key: a\n   - key: node.",
        ),
        (
            "   tolerations: [\n    {key: a} # why\n   ]\n",
            "   tolerations: [\n    {key: a}, # why\n    {\"key\": \"node.",
        ),
    ] {
        assert!(fix(spec).starts_with(starts), "{}", fix(spec));
    }
    let pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  # above\n  annotations:\n    a: b\n    # below\nspec: {containers: [{name: c, image: i}]}\n";
    assert!(
        fixed(pod, false)
            .unwrap()
            .ends_with("      # above\n      annotations:\n        a: b\n        # below\n    spec: {containers: [{name: c, image: i}]}\n")
    );
}

#[test]
fn a_comment_in_flow_style_is_not_dropped_in_silence() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {\n  name: w, # the name\n  annotations: {a: b}\n}\nspec: {containers: [{name: c, image: i}]}\n";
    assert!(fixed(pod, false).unwrap_err().contains("a comment is in the way"));
}
