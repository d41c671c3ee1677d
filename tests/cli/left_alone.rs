//! Tests files that only look like plain manifests. `fix` leaves them alone, and `check` says what it could not
//! check.

use std::fs;

use outlive_lab::CommandOutput;

use crate::{POD, folder, outlive, outlive_in, report};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {selector: {matchLabels: {a: b}}, template: {spec: {containers: [{name: c, image: i}]}}}}\n";
const SOPS: &str = "sops: {mac: 'ENC[AES256_GCM,data:AA]', version: 3.9.0}\n";

/// Fixes one path in a folder with these files. Also tells whether any of them was changed.
fn fix(files: &[(&str, &str)], path: &str) -> (CommandOutput, bool) {
    let root = folder(files);
    let output = outlive_in(root.path(), &["fix", "--rule", "slow-eviction", path]);
    let changed =
        files.iter().any(|(name, text)| fs::read_to_string(root.path().join(name)).unwrap() != *text);
    (output, changed)
}

#[track_caller]
fn assert_left_alone(files: &[(&str, &str)], path: &str, status: i32, reason: &str) {
    let (output, changed) = fix(files, path);
    assert!(!changed && output.status == Some(status), "{files:?}\n{output}");
    assert!(output.stderr.contains("is left alone") && output.stderr.contains(reason), "{files:?}\n{output}");
}

#[track_caller]
fn assert_fixed(files: &[(&str, &str)], path: &str) {
    let (output, changed) = fix(files, path);
    assert!(changed && output.success(), "{files:?}\n{output}");
}

#[test]
fn no_document_of_a_sops_file_is_edited_and_what_is_readable_is_still_judged() {
    let list = format!("kind: List\nitems: [{WEB}]\n{SOPS}");
    let beside = format!("{POD}---\napiVersion: v1\nkind: Secret\ndata: {{a: 'ENC[AES256_GCM]'}}\n{SOPS}");
    assert_left_alone(&[("a.yaml", &list)], "a.yaml", 0, "SOPS");
    assert_left_alone(&[("a.yaml", &beside)], "a.yaml", 1, "SOPS");
    assert_eq!(report(&["-"], &beside)["findings"][0]["rule"], "bare-pod");
}

#[test]
fn what_sops_hides_is_named_as_not_checked() {
    for hidden in [
        "apiVersion: ENC[AES256_GCM,data:AA]\nkind: ENC[AES256_GCM,data:AA]\n".to_owned(),
        "apiVersion: apps/v1\nkind: Deployment\nspec:\n  replicas: ENC[AES256_GCM,data:AA]\n".to_owned(),
        format!("{POD}  restartPolicy: ENC[AES256_GCM,data:AA]\n"),
    ] {
        let output = outlive(&["check", "-"], &(hidden + SOPS));
        let text = &output.ok().stdout;
        assert!(text.contains("sops decrypt") && !text.contains("no findings."), "{output}");
    }
}

#[test]
fn a_static_pod_is_known_by_its_folder_or_its_content() {
    for name in ["etc/kubernetes/manifests/a.yaml", "agent/pod-manifests/a.yaml"] {
        assert_left_alone(&[(name, POD)], name, 0, "static Pods");
        outlive_in(folder(&[(name, POD)]).path(), &["check", name]).ok();
    }
    assert_fixed(&[("kubernetes/manifests/a.yaml", POD)], ".");

    let vip = include_str!("../faults/harm/static-pod.yaml");
    assert_left_alone(&[("a.yaml", vip)], ".", 0, "static Pod");
    for ordinary in
        [format!("{vip}  serviceAccountName: vip\n"), vip.replace("hostNetwork: true", "hostPID: true")]
    {
        assert_eq!(report(&["-"], &ordinary)["summary"]["deny"], 1, "{ordinary}");
    }
}

#[test]
fn a_chart_template_is_left_alone_whether_it_parses_or_not() {
    let chart = ("c/Chart.yaml", "name: c\n");
    assert_left_alone(&[chart, ("c/templates/deep/a.yaml", POD)], "c/templates/deep", 1, "Helm");
    assert_left_alone(
        &[chart, ("c/templates/a.yaml", "{{- if .Values.a }}\na: b\n{{- end }}\n")],
        ".",
        0,
        "Helm",
    );
    assert_left_alone(&[("a.yaml", &POD.replace("sensor", "'{{ .Release.Name }}'"))], ".", 1, "Helm");
    assert_fixed(&[("c/templates/a.yaml", POD)], ".");
    assert_fixed(
        &[chart, ("c/a.yaml", &POD.replace("name: sensor", "{name: s, annotations: {a: '{{ b }}'}}"))],
        ".",
    );
}

#[test]
fn a_file_that_a_kustomization_names_as_a_patch_is_neither_judged_nor_edited() {
    for kustomization in [
        "patches: [{path: p/web.yaml}]",
        "patchesStrategicMerge: [./p/web.yaml]",
        "transformers: ['{kind: PatchTransformer, path: p/web.yaml}']",
    ] {
        let files = [("o/kustomization.yaml", kustomization), ("o/p/web.yaml", WEB)];
        assert_left_alone(&files, "o/p/web.yaml", 0, "a patch of o/kustomization.yaml");
        let output = outlive_in(folder(&files).path(), &["check", "--fail-on", "note", "o/p"]);
        assert!(output.ok().stdout.contains("not checked: Deployment/web at o/p/web.yaml:1"), "{output}");
    }
}

#[test]
fn a_partial_object_is_not_checked_but_a_terse_one_is() {
    let no_selector = WEB.replace("selector: {matchLabels: {a: b}},", "");
    for partial in
        [&no_selector, &WEB.replace(", image: i", ""), &WEB.replace("image: i", "image: i, $patch: replace")]
    {
        let found = report(&["-"], partial);
        assert_eq!(
            (&found["summary"]["workloads"], found["unchecked"].as_array().unwrap().len()),
            (&0.into(), 1)
        );
        assert_left_alone(&[("a.yaml", partial)], ".", 0, "a patch or incomplete");
    }
    assert_fixed(&[("a.yaml", WEB)], ".");
    assert_fixed(&[("a.yaml", &no_selector.replace("apps/v1", "extensions/v1beta1"))], ".");
    let base = ("b/kustomization.yaml", "{resources: [a.yaml], commonLabels: {a: b}}");
    assert_fixed(&[base, ("b/a.yaml", &no_selector)], ".");
}

/// Runs the test on a base with one Pod, and an overlay that ends with these settings.
fn with_overlay(settings: &str, test: impl Fn(&[(&str, &str)])) {
    test(&[
        ("base/pod.yaml", POD),
        ("base/kustomization.yaml", "resources: [pod.yaml]"),
        ("overlays/prod/kustomization.yaml", &format!("resources: [../../base]\n{settings}")),
        ("overlays/prod/patch.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: sensor, labels: {a: b}}}"),
        ("overlays/prod/replace.yaml", "[{source: {kind: Secret}, targets: [{select: {kind: Pod}}]}]"),
        ("parts/kustomization.yaml", "{kind: Component, patches: [{target: {kind: Pod}, patch: '[]'}]}"),
    ])
}

#[test]
fn a_pod_that_an_overlay_refers_to_stays_a_pod_though_only_the_base_is_given() {
    for settings in [
        "patches: [{target: {kind: Pod}, patch: '[]'}]",
        "patches: [{target: {name: 'sen.*'}, patch: '[]'}]",
        "patches: [{target: {kind: Deployment}, patch: '[]'}]",
        "patches: [{patch: '{kind: Pod, metadata: {name: sensor}}'}]",
        "patchesStrategicMerge: [patch.yaml]",
        "patchesJson6902: [{target: {version: v1, kind: Pod, name: sensor}, patch: '[]'}]",
        "replacements: [{source: {kind: Pod, name: sensor}, targets: [{select: {kind: Service}}]}]",
        "replacements: [{path: replace.yaml}]",
        "vars: [{name: A, objref: {kind: Pod, name: sensor}}]",
        "components: [../../parts]",
        "namePrefix: a-\npatches: [{target: {kind: Pod, name: a-sensor}, patch: '[]'}]",
    ] {
        with_overlay(settings, |files| {
            assert_left_alone(files, "base/pod.yaml", 1, "overlays/prod/kustomization.yaml")
        });
    }
}

#[test]
fn an_overlay_that_refers_to_other_objects_does_not_hold_a_pod_back() {
    for settings in [
        "",
        "patches: [{target: {kind: Pod, name: sensor-2}, patch: '[]'}]",
        "patches: [{target: {kind: PodMonitor}, patch: '[]'}]",
        "patches: [{target: {kind: Deployment, name: web}, patch: '[]'}]",
    ] {
        with_overlay(settings, |files| assert_fixed(files, "base"));
    }
}

#[test]
fn an_overlay_is_found_anywhere_in_the_repository_and_a_cycle_ends() {
    let overlay = "{resources: [../../../../../apps/x], patches: [{target: {kind: Pod}, patch: '[]'}]}";
    let files = [
        (".git/HEAD", ""),
        ("apps/x/pod.yaml", POD),
        ("apps/x/kustomization.yaml", "resources: [pod.yaml, .]"),
        ("a/b/c/d/e/kustomization.yml", overlay),
    ];
    assert_left_alone(&files, "apps", 1, "a/b/c/d/e/kustomization.yml");
}

#[test]
fn a_pod_with_a_stray_patch_among_the_inputs_stays_a_pod() {
    let patch = "{apiVersion: v1, kind: Pod, metadata: {name: sensor, labels: {a: b}}}";
    assert_left_alone(&[("pod.yaml", POD), ("patch.yaml", patch)], ".", 1, "patch.yaml would treat it");
}
