//! A namespace's label decides what happens to the same findings.

use outlive_lab::Lab;

use crate::cluster::{AdmissionOutput, MODE, POLICY, TestCluster, TestNamespace, shared};
use crate::objects::{pod, pod_of, seconds, workload};

fn assert_nothing_shows(namespace: &TestNamespace) {
    namespace.apply(&pod("sensor")).assert_silent();
    namespace.apply(&workload("StatefulSet", "graph")).assert_silent();
    let owned = namespace.apply(&pod_of("ReplicaSet"));
    owned.assert_silent();
    assert_eq!(seconds(&owned.json()), [300, 300]);
}

#[test]
fn audit_changes_denies_and_shows_nothing() {
    assert_nothing_shows(&shared().namespace("audit"));
}

#[test]
fn warn_shows_what_enforce_would_do_and_does_none_of_it() {
    let namespace = shared().namespace("warn");
    let warnings = namespace.apply(&pod("sensor")).ok().warnings();
    assert!(warnings[0].starts_with("bare-pod: ") && warnings[1].contains("would deny"), "{warnings:?}");
    namespace.apply(&workload("StatefulSet", "graph")).assert_warned("statefulset-stuck");
    assert_eq!(seconds(&namespace.apply(&pod_of("ReplicaSet")).json()), [300, 300]);
}

#[test]
fn a_new_label_takes_effect_without_a_restart() {
    let namespace = shared().labelled(&[]);
    assert_nothing_shows(&namespace);
    namespace.relabel("enforce");
    namespace.relabel("warn");
}

#[test]
fn an_unknown_mode_acts_as_warn_and_says_so() {
    let created = shared().namespace("enforced").apply(&pod("sensor"));
    assert!(created.ok().rules().contains("bare-pod"), "{created}");
    assert!(created.warnings().iter().any(|warning| warning.contains("enforced") && warning.contains(MODE)));
}

#[test]
fn an_unknown_policy_acts_as_default_and_says_so() {
    let denial = shared().labelled(&[(MODE, "enforce"), (POLICY, "missing")]).apply(&pod("sensor"));
    denial.assert_denied("bare-pod");
    assert!(denial.warnings().iter().any(|warning| warning.contains("missing")), "{denial}");
}

#[test]
fn the_audit_flag_holds_every_namespace_at_audit() {
    let cluster = TestCluster::on(Lab::start(), "--audit");
    for mode in ["enforce", "warn"] {
        assert_nothing_shows(&cluster.namespace(mode));
    }
    let findings = [("rule", "bare-pod"), ("level", "deny"), ("mode", "audit")];
    assert_eq!(cluster.webhook.metrics().sum("outlive_findings_total", &findings), 2.0);
}
