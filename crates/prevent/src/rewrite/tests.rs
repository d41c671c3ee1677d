use proptest::prelude::*;
use serde_json::{Value, json};

use super::mark::{RewriteMark, RewritePermission};
use super::*;
use crate::testing::{self, one_of, seeded};

const SERVED: RewriteOptions = RewriteOptions { single_node_volume: false, cluster_default: Some(300) };

fn pod(metadata: &str, spec: &str) -> Value {
    testing::json(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: p, {metadata}}}, spec: {{{spec}}}}}"
    ))
}

#[test]
fn what_the_api_server_added_goes_and_what_is_unknown_stays() {
    let served = pod(
        "uid: u, future: 1, labels: {app: a}, annotations: {note: hi, kubectl.kubernetes.io/last-applied-configuration: x}",
        "priority: 0, preemptionPolicy: Never, overhead: {cpu: 1}, future: {a: [1]},
         schedulingGates: [{name: mine}, {name: outlive.dev/rewrite}],
         tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
         volumes: [{name: kube-api-access-x1, projected: {}}, {name: tmp, emptyDir: {}}],
         initContainers: [{name: i, volumeMounts: [{name: kube-api-access-x1}]}],
         containers: [{name: c, volumeMounts: [{name: tmp}, {name: kube-api-access-x1}]}]",
    );
    let expected =
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: p, future: 1, labels: {app: a}}, spec: {
        replicas: 1, selector: {matchLabels: {outlive.dev/pod: p}}, template: {
          metadata: {labels: {app: a, outlive.dev/pod: p}, annotations: {note: hi}},
          spec: {future: {a: [1]}, schedulingGates: [{name: mine}], volumes: [{name: tmp, emptyDir: {}}],
            initContainers: [{name: i}], containers: [{name: c, volumeMounts: [{name: tmp}]}]}}}}";
    assert_eq!(convert(&served, SERVED), Ok(testing::json(expected)));
    let from_a_file = convert(&served, RewriteOptions { cluster_default: None, ..SERVED }).unwrap();
    assert_eq!(from_a_file["spec"]["template"]["spec"]["tolerations"], served["spec"]["tolerations"]);
}

#[test]
fn a_port_of_the_host_means_recreate() {
    let strategy = |spec| convert(&pod("", spec), SERVED).unwrap()["spec"]["strategy"]["type"].clone();
    assert_eq!(strategy("containers: [{ports: [{containerPort: 80}]}]"), Value::Null);
    assert_eq!(strategy("containers: [{ports: [{containerPort: 80, hostPort: 80}]}]"), "Recreate");
    assert_eq!(strategy("hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]"), "Recreate");
}

#[test]
fn long_names_that_share_a_prefix_get_different_selectors() {
    let selector = |tail: &str| {
        let mut long = pod("", "");
        long["metadata"]["name"] = ("a".repeat(100) + tail).into();
        convert(&long, SERVED).unwrap()["spec"]["selector"]["matchLabels"]["outlive.dev/pod"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_ne!(selector("x"), selector("y"));
    assert_eq!(selector("x").len(), 63);
}

#[test]
fn a_stored_deployment_of_the_first_format_is_still_recognised_as_unchanged() {
    let stored = testing::json(
        "{metadata: {annotations: {outlive.dev/rewritten: 7936dd85b5b4f43b}}, spec: {template: {
            metadata: {creationTimestamp: null, labels: {outlive.dev/pod: p}},
            spec: {containers: [{name: c, image: i}]}}}}",
    );
    let wanted = convert(&pod("", "containers: [{name: c, image: i}]"), SERVED).unwrap();
    assert_eq!(stored::needed_write(&wanted, Some(&stored)), Ok(stored::NeededWrite::Nothing));
}

#[test]
fn no_tools_prune_label_reaches_the_deployment() {
    let labelled = pod(
        "labels: {app: a, applyset.kubernetes.io/part-of: s, objectset.rio.cattle.io/hash: h, qbec.io/application: q,
          kluctl.io/discriminator: d, kubecfg.ksonnet.io/garbage-collect-tag: t, tanka.dev/environment: e}",
        "",
    );
    let made = convert(&labelled, SERVED).unwrap();
    assert_eq!(made["metadata"]["labels"], json!({"app": "a"}));
    let expected = "{app: a, outlive.dev/pod: p, qbec.io/application: q, kluctl.io/discriminator: d,
        kubecfg.ksonnet.io/garbage-collect-tag: t, tanka.dev/environment: e}";
    assert_eq!(made["spec"]["template"]["metadata"]["labels"], testing::json(expected));
}

#[test]
fn only_the_expressions_that_came_from_label_keys_are_removed() {
    let authored =
        "{key: tenant, operator: NotIn, values: [other]}, {key: absent, operator: In, values: [x]},
        {key: app, operator: In, values: [a]}";
    let merged = "{key: track, operator: In, values: [before]}, {key: tenant, operator: NotIn, values: [t]}";
    let spec = |expressions: &str| {
        format!(
            "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{
                matchLabelKeys: [track, absent], mismatchLabelKeys: [tenant],
                labelSelector: {{matchExpressions: [{expressions}]}}}}]}}}}"
        )
    };
    let saved =
        pod("labels: {app: a, track: relabelled, tenant: t}", &spec(&format!("{authored}, {merged}")));
    assert_eq!(
        convert(&saved, SERVED).unwrap()["spec"]["template"]["spec"],
        pod("", &spec(authored))["spec"]
    );
}

#[test]
fn the_same_pod_updates_a_deployment_that_now_needs_recreate() {
    let rolling = convert(&pod("", ""), SERVED).unwrap();
    let mark =
        RewriteMark { permission: RewritePermission::Create, requested_by: "ada".into(), options: SERVED };
    let stored = stored::to_write(rolling.clone(), None, &mark, "u").unwrap();
    let recreate = convert(&pod("", ""), RewriteOptions { single_node_volume: true, ..SERVED }).unwrap();
    assert_eq!(stored::needed_write(&rolling, stored.as_ref()), Ok(stored::NeededWrite::Nothing));
    assert_eq!(stored::needed_write(&recreate, stored.as_ref()), Ok(stored::NeededWrite::Update));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_mark_applies_is_idempotent_and_does_not_change_the_deployment(
        labels in one_of(json!([null, {}, {"a/b": "c"}, {"outlive.dev/rewrite": "update"}])),
        annotations in one_of(json!([null, {"x": "y"}, {"outlive.dev/requested-by": "someone else"}])),
        gates in one_of(json!([[{"name": "mine"}], [{"name": "outlive.dev/rewrite"}], "absent"])),
        tolerations in testing::tolerations(),
    ) {
        let mut before = pod("", "");
        (before["metadata"]["labels"], before["metadata"]["annotations"]) = (labels, annotations);
        (before["spec"]["schedulingGates"], before["spec"]["tolerations"]) = (gates, tolerations.into());
        before["spec"].as_object_mut().unwrap().retain(|_, value| value != "absent");
        let mark = RewriteMark { permission: RewritePermission::Keep, requested_by: "ada".into(), options: SERVED };
        let marked = |pod: &Value| {
            let mut pod = pod.clone();
            let patch = mark.patch(&pod);
            json_patch::patch(&mut pod, &patch).map(|()| pod).unwrap()
        };
        let after = marked(&before);
        prop_assert_eq!(RewriteMark::of(&after), Some(mark.clone()));
        prop_assert_eq!(&marked(&after), &after);
        prop_assert_eq!(convert(&after, SERVED).unwrap(), convert(&before, SERVED).unwrap());
    }
}

#[test]
fn a_host_path_or_a_single_node_claim_means_recreate() {
    let strategy = |spec| convert(&pod("", spec), SERVED).unwrap()["spec"]["strategy"]["type"].clone();
    assert_eq!(
        strategy("containers: [{volumeMounts: [{name: h}]}], volumes: [{name: h, hostPath: {path: /srv}}]"),
        "Recreate"
    );
    let needs = |mode: &str| {
        let manifest = format!(
            "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: v}}, spec: {{nfs: {{}}}}}}\n---\n\
             {{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: c}}, spec: {{accessModes: [{mode}], volumeName: v}}}}\n---\n\
             {{apiVersion: v1, kind: Pod, spec: {{volumes: [{{persistentVolumeClaim: {{claimName: c}}}}]}}}}"
        );
        let fixture = testing::RuleFixture::new("", &manifest);
        needs_recreate(&fixture.facts.mounts(&fixture.workloads[0], &Default::default()))
    };
    assert_eq!([needs("ReadWriteOnce"), needs("ReadWriteMany")], [true, false]);
}
