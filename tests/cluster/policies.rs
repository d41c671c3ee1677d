//! Policy ConfigMaps are checked when applied, layered, and reloaded live.

use std::path::Path;

use outlive_lab::{NAMESPACE, PATIENCE, eventually, repository};
use serde_json::json;

use crate::cluster::{AdmissionOutput, MODE, OUTLIVE, POLICY, TestCluster, TestNamespace, shared, unique};
use crate::objects::{WithField, deployment, pod, pod_of, seconds};

fn stateless(seconds: i64) -> String {
    format!("version: 1\ntolerations:\n  stateless: {{notReady: {seconds}, unreachable: {seconds}}}\n")
}

fn tuned(namespace: &TestNamespace) -> [i64; 2] {
    seconds(&namespace.dry_run(&pod_of("ReplicaSet")).json())
}

#[track_caller]
fn await_tuning(namespace: &TestNamespace, expected: [i64; 2]) {
    eventually(&format!("Pods get {expected:?}"), PATIENCE, || tuned(namespace) == expected);
}

#[test]
fn policies_are_layered_and_follow_every_change() {
    let cluster = TestCluster::start();
    let plain = cluster.namespace("enforce");
    let edge = cluster.labelled(&[(MODE, "enforce"), (POLICY, "edge")]);
    cluster.apply_policy("edge", "version: 1\ntolerations: {stateless: {unreachable: 120}}").assert_silent();
    await_tuning(&edge, [30, 120]);

    cluster.apply_policy("default", &(stateless(45) + "rules: {bare-pod: warn}")).assert_silent();
    await_tuning(&plain, [45, 45]);
    await_tuning(&edge, [45, 120]);
    edge.dry_run(&pod("sensor")).assert_warned("bare-pod");

    cluster.lab.kubectl(&format!("delete configmap edge -n {NAMESPACE}")).ok();
    await_tuning(&edge, [45, 45]);
    cluster.lab.kubectl(&format!("delete configmap default -n {NAMESPACE}")).ok();
    await_tuning(&plain, [30, 30]);
}

#[test]
fn a_bad_policy_that_gets_in_leaves_the_last_good_one_in_force_loudly() {
    let cluster = TestCluster::start();
    let namespace = cluster.namespace("enforce");
    let errors = || cluster.webhook.metrics().sum("outlive_policy_errors", &[]);
    cluster.apply_policy("default", &stateless(45)).ok();
    await_tuning(&namespace, [45, 45]);
    assert_eq!(errors(), 0.0);

    cluster.lab.kubectl("delete validatingwebhookconfiguration outlive").ok();
    let broken = stateless(90) + "rulez: {}";
    eventually("nothing checks policies", PATIENCE, || cluster.apply_policy("default", &broken).success());
    eventually("the error is counted", PATIENCE, || errors() == 1.0);
    assert_eq!(tuned(&namespace), [45, 45]);
    assert!(!cluster.log_lines(&["ERROR", "default", "rulez"]).is_empty(), "{}", cluster.webhook.logs());

    cluster.apply_policy("default", &stateless(90)).ok();
    await_tuning(&namespace, [90, 90]);
    eventually("the error is cleared", PATIENCE, || errors() == 0.0);
}

#[test]
fn a_namespace_whose_policy_cannot_be_read_is_neither_tuned_nor_denied_until_it_is_mended() {
    let mut cluster = TestCluster::start();
    cluster.webhook.stop();
    cluster.apply_policy("edge", &(stateless(600) + "rulez: {bare-pod: warn}")).ok();
    cluster.webhook.restart();
    let plain = cluster.namespace("enforce");
    let edge = cluster.labelled(&[(MODE, "enforce"), (POLICY, "edge")]);

    assert_eq!((tuned(&plain), plain.denies_bare_pods()), ([30, 30], true));
    assert_eq!((tuned(&edge), edge.denies_bare_pods()), ([300, 300], false));
    let told = edge.dry_run(&pod("sensor"));
    assert!(told.stderr.contains("is invalid, so nothing here is tuned or denied: line 4"), "{told}");

    cluster.apply_policy("edge", &stateless(600)).ok();
    await_tuning(&edge, [600, 600]);
    assert!(edge.denies_bare_pods());
}

#[test]
fn a_bad_policy_is_refused_with_its_line_and_the_nearest_valid_key() {
    for (policy, hints) in [
        ("version: 1\n\ntolerashuns: {}".to_owned(), ["line 3", "tolerations"]),
        ("version: 1\nrules:\n  one-off-pod: warn\n  bare-pods: deny".to_owned(), ["line 4", "bare-pod"]),
        (stateless(-1), ["line 3", "notReady"]),
        (stateless(7 * 24 * 3600 + 1), ["line 3", "notReady"]),
    ] {
        let refusal = shared().apply_policy(&unique("bad"), &policy).failed();
        let reason = refusal.stderr.split_once("denied the request: ").expect("outlive refuses it").1;
        let reason = reason.replace("bare-pods", "");
        assert!(hints.iter().all(|hint| reason.contains(hint)), "{hints:?}? {refusal}");
    }
}

#[test]
fn a_blank_exemption_is_refused_and_a_stored_one_exempts_nothing_loudly() {
    let cluster = TestCluster::start();
    let namespace = cluster.namespace("enforce");
    let policy = stateless(45) + "exemptions:\n- rules: [bare-pod]\n  namespaces:\n";
    let blank = r#"line 6: "namespaces" is blank"#;
    let refusal = cluster.apply_policy("default", &policy).failed();
    assert!(refusal.stderr.contains(blank), "{refusal}");

    cluster.lab.kubectl("delete validatingwebhookconfiguration outlive").ok();
    eventually("nothing checks policies", PATIENCE, || cluster.apply_policy("default", &policy).success());
    cluster.lab.kubectl("apply -f manifests/install.yaml").ok();
    cluster.lab.run(Path::new(OUTLIVE).with_file_name("outlive-certs"), "", &cluster.lab.kubeconfig()).ok();
    await_tuning(&namespace, [45, 45]);
    eventually("bare Pods are denied", PATIENCE, || namespace.denies_bare_pods());

    let labelled = cluster.lab.kubectl(&format!("label configmap default team=a -n {NAMESPACE}"));
    labelled.ok();
    let deployed = namespace.dry_run(&deployment("web"));
    for told in [labelled, deployed, namespace.outlive("status"), namespace.outlive("scan")] {
        assert!(format!("{}{}", told.stdout, told.stderr).contains(blank), "{told}");
    }
    assert_eq!(cluster.webhook.metrics().sum("outlive_policy_errors", &[]), 1.0);
    assert!(!cluster.log_lines(&["WARN", "default", "is blank"]).is_empty());

    cluster.apply_policy("default", &stateless(90)).assert_silent();
    await_tuning(&namespace, [90, 90]);
    assert!(!namespace.dry_run(&deployment("web")).stderr.contains("blank"));
}

#[test]
fn a_policy_file_with_a_blank_exemption_opens_with_a_warning_and_exempts_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("policy.yaml");
    std::fs::write(&file, "exemptions:\n- rules: [bare-pod]\n  users:\n").unwrap();
    let mut check = std::process::Command::new(OUTLIVE);
    check.args(["check", "tests/cases/bare-pod.yaml", "--policy"]).arg(file).current_dir(repository());
    let output = check.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(r#"policy.yaml:3: "users" is blank"#));
}

#[test]
fn seconds_under_ten_get_a_warning() {
    shared().apply_policy(&unique("quick"), &stateless(10)).assert_silent();
    let hasty = shared().apply_policy(&unique("hasty"), &stateless(9));
    assert!(hasty.ok().warnings().iter().any(|warning| warning.contains("notReady")), "{hasty}");
}

#[test]
fn every_shipped_policy_is_accepted() {
    // This is a dry run, because one of the policies is `default`, which would affect other tests.
    let applied = shared().lab.kubectl("apply --dry-run=server -o json -f policies");
    applied.assert_silent();
    let policies = applied.json()["items"].as_array().unwrap().clone();
    let files = repository().join("policies").read_dir().unwrap().flatten();
    assert_eq!(policies.len(), files.filter(|file| file.path().extension() == Some("yaml".as_ref())).count());
    for policy in policies {
        assert_eq!(policy["metadata"]["namespace"], NAMESPACE);
        assert!(policy["data"]["policy.yaml"].is_string(), "{policy}");
    }
}

#[test]
fn exemptions_match_labels_users_and_groups_until_they_expire() {
    let namespace = shared().namespace_under(
        "version: 1
exemptions:
- {rules: [bare-pod], selector: {matchLabels: {team: a}}, reason: moving, until: 2999-01-01}
- {rules: [bare-pod], selector: {matchLabels: {team: b}}, reason: moved, until: 2020-01-01}
- {rules: [bare-pod], users: [ada], reason: debugging}
- {rules: [bare-pod], groups: [on-call], reason: debugging}
- {rules: [bare-pod], namespaces: [elsewhere], reason: sandbox}",
    );
    let of_team = |team| pod("sensor").with("metadata/labels", json!({"team": team}));
    namespace.dry_run(&of_team("a")).assert_silent();
    namespace.dry_run(&of_team("b")).assert_denied("bare-pod");

    let create =
        |who| namespace.send(&format!("create --dry-run=server --as-group system:masters {who}"), &pod("x"));
    create("--as ada").assert_silent();
    create("--as bob --as-group on-call").assert_silent();
    create("--as bob").assert_denied("bare-pod");
}

#[test]
fn a_policy_can_withdraw_the_builtin_and_annotation_exemptions() {
    let namespace =
        shared().namespace_under("version: 1\nbuiltinExemptions: false\nannotationExemptions: false");
    for annotations in [json!({"helm.sh/hook": "test"}), json!({"outlive.dev/ignore": "bare-pod"})] {
        namespace.dry_run(&pod("sensor").with("metadata/annotations", annotations)).assert_denied("bare-pod");
    }
}

#[test]
fn no_policy_denies_a_controllers_pod() {
    let namespace =
        shared().namespace_under("version: 1\nrules: {pinned-to-node: deny, slow-eviction: deny}");
    namespace.dry_run(&pod_of("BrokerSet").with("spec/nodeName", "edge-1")).ok();
    assert_eq!(tuned(&namespace), [30, 30]);
}
