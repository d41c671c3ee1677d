//! Tests `check --render` with the real helm and kubectl.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use outlive_lab::install_programs;
use serde_json::Value;

use crate::{POD, command, finish, folder};

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";

/// Returns the exit status, each finding as its file and name, and each error as its file and message.
fn render(root: &Path, programs: &Path, flags: &[&str]) -> (i32, Vec<String>, Vec<String>) {
    let args = [&["check", "--render", "--format", "json", "."], flags].concat();
    let output = finish(command(&args).current_dir(root).env("PATH", programs).spawn().unwrap(), &args);
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    let list = |list: &str, field: &str| {
        let text =
            |each: &Value, field: &str| each[field].as_str().unwrap().trim_start_matches("./").to_owned();
        let line = |each| format!("{}: {}", text(each, "file"), text(each, field));
        report[list].as_array().unwrap().iter().map(line).collect()
    };
    (output.status.unwrap(), list("findings", "name"), list("errors", "message"))
}

#[test]
fn a_finding_names_its_template_or_its_overlay_and_a_base_is_not_judged_again() {
    let files = folder(&[
        ("chart/Chart.yaml", CHART),
        ("chart/values.yaml", "name: charted"),
        ("chart/templates/pod.yaml", &POD.replace("sensor", "{{ .Values.name }}")),
        ("base/kustomization.yaml", "resources: [pod.yaml]"),
        ("base/pod.yaml", POD),
        ("prod/kustomization.yaml", "{namePrefix: prod-, resources: [../base]}"),
    ]);
    let (status, mut findings, errors) = render(files.path(), &install_programs(), &[]);
    findings.sort();
    assert_eq!(findings, ["chart/templates/pod.yaml: charted", "prod/kustomization.yaml: prod-sensor"]);
    assert_eq!((status, errors), (1, vec![]));
    let with_the_base_named = render(files.path(), &install_programs(), &["base"]).1;
    assert!(with_the_base_named.contains(&"base/kustomization.yaml: sensor".into()));
}

#[test]
fn what_fails_or_would_be_fetched_is_an_error_and_the_rest_is_checked() {
    let files = folder(&[
        ("chart/Chart.yaml", CHART),
        ("chart/templates/pod.yaml", "{{ required \"set a name\" .Values.name }}"),
        ("far/kustomization.yaml", "resources: ['https://git.example/a.yaml']"),
        ("pod.yaml", POD),
    ]);
    let (status, findings, errors) = render(files.path(), &install_programs(), &[]);
    assert_eq!((status, findings, errors.len()), (2, vec!["pod.yaml: sensor".into()], 2), "{errors:?}");
    assert!(errors[1].starts_with("chart/Chart.yaml") && errors[1].contains("set a name"), "{errors:?}");
    assert!(errors[0].contains("nothing is fetched"), "{errors:?}");
}

#[test]
fn a_program_that_is_missing_or_hangs_is_named() {
    let files = folder(&[("Chart.yaml", CHART), ("templates/pod.yaml", POD)]);
    let programs = folder(&[]);
    let errors = |flags| render(files.path(), programs.path(), flags).2.concat();
    assert!(errors(&[]).contains("helm is not on the PATH"));
    let helm = programs.path().join("helm");
    fs::write(&helm, "#!/bin/sh\nexec /bin/sleep 600\n").unwrap();
    fs::set_permissions(&helm, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(errors(&["--render-timeout", "1"]).contains("helm did not finish within 1 s"));
}

#[test]
fn a_source_comment_in_a_template_hides_nothing_and_exclude_reaches_templates() {
    let vendored = POD.replace("metadata:", "# Source: other/templates/x.yaml\nmetadata:");
    let files = folder(&[
        ("chart/Chart.yaml", CHART),
        ("chart/templates/a.yaml", &format!("---\n# Source: other/templates/y.yaml\n{vendored}")),
        ("chart/templates/tests/b.yaml", &POD.replace("sensor", "probe")),
    ]);
    let findings = |flags| render(files.path(), &install_programs(), flags).1;
    let sensor = "chart/templates/a.yaml: sensor";
    assert_eq!(findings(&[]), [sensor, "chart/templates/tests/b.yaml: probe"]);
    assert_eq!(findings(&["--exclude", "chart/templates/tests"]), [sensor]);
    assert_eq!(findings(&["--exclude", "b.*"]), [sensor]);
}

#[test]
fn the_kustomizations_under_an_overlay_that_fails_are_rendered_and_render_is_not_advised_again() {
    let files = folder(&[
        ("base/kustomization.yaml", "resources: [pod.yaml]"),
        ("base/pod.yaml", POD),
        ("site/kustomization.yaml", "{namePrefix: site-, resources: [../base]}"),
        ("top/kustomization.yaml", "{resources: [../site, missing.yaml], patches: [{path: patch.yaml}]}"),
        ("top/patch.yaml", POD),
    ]);
    let (status, findings, errors) = render(files.path(), &install_programs(), &[]);
    assert_eq!((status, findings), (2, vec!["site/kustomization.yaml: site-sensor".into()]));
    assert!(errors.len() == 1 && errors[0].starts_with("top/kustomization.yaml"), "{errors:?}");
    let args = ["check", "--render", "."];
    let child = command(&args).current_dir(files.path()).env("PATH", install_programs()).spawn().unwrap();
    let output = finish(child, &args).to_string();
    assert!(output.contains("it is a patch of") && !output.contains("with --render"), "{output}");
}

#[test]
fn a_finding_of_a_shared_base_is_shown_once_but_a_namesake_is_shown_too() {
    let files = folder(&[
        ("base/kustomization.yaml", "resources: [pod.yaml]"),
        ("base/pod.yaml", POD),
        ("dev/kustomization.yaml", "{namespace: dev, resources: [../base]}"),
        ("other/kustomization.yaml", "resources: [pod.yaml]"),
        ("other/pod.yaml", POD),
        ("prod/kustomization.yaml", "{namePrefix: prod-, resources: [../base]}"),
    ]);
    let findings = render(files.path(), &install_programs(), &[]).1;
    assert_eq!(findings, ["dev/kustomization.yaml: sensor", "other/kustomization.yaml: sensor"]);
}
