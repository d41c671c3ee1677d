//! Tests `check` on the contents of a GitOps repository, and how its report reads.

use serde_json::{Value, json};

use crate::{POD, folder, outlive, outlive_in, report};

fn deployment(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}, namespace: shop}}\nspec:\n  {spec}\n  \
         selector: {{matchLabels: {{app: a}}}}\n  \
         template: {{metadata: {{labels: {{app: a}}}}, spec: {{containers: [{{name: c, image: i}}]}}}}\n"
    )
}

fn rules(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|each| each["rule"].as_str().unwrap()).collect()
}

#[test]
fn a_charts_templates_are_counted_and_are_no_error() {
    let files =
        folder(&[("web/Chart.yaml", "name: web"), ("web/templates/a.yaml", "{{- if .Values.a }}\n: [")]);
    let output = outlive_in(files.path(), &["check", "."]);
    let text = &output.ok().stdout;
    assert!(
        text.contains("1 chart not rendered; add --render") && text.contains("nothing was checked"),
        "{text}"
    );
}

#[test]
fn a_kustomization_that_changes_the_files_is_named_as_not_checked() {
    let flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {patches: []}}";
    let files = folder(&[
        ("app/kustomization.yaml", "resources: [a.yaml]"),
        ("app/a.yaml", POD),
        ("flux.yaml", flux),
    ]);
    let text = outlive_in(files.path(), &["check", "."]).stdout;
    assert!(text.contains("1 kustomization not rendered") && text.contains("of 1 Kustomization"), "{text}");
}

#[test]
fn an_ansible_template_is_named_and_is_no_error() {
    let files =
        folder(&[("role/tasks/main.yml", "[]"), ("role/templates/a.yaml", "a:\n  {% for b in c %}\n")]);
    let output = outlive_in(files.path(), &["check", "."]);
    assert!(output.ok().stdout.contains("not checked: role/templates/a.yaml"), "{output}");
}

#[test]
fn what_makes_workloads_is_named_by_kind_and_count() {
    let release = "---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}\n";
    let operated = "---\n{apiVersion: db.example/v1, kind: Redis, metadata: {name: a}, spec: {replicas: 1}}";
    let text = outlive(&["check", "-"], &[release, release, operated].concat()).ok().stdout.clone();
    assert!(text.contains("2 HelmRelease, 1 Redis") && text.ends_with("outlive scan -A\n"), "{text}");
    assert!(!text.contains("no findings"), "{text}");
}

#[test]
fn a_variable_is_its_default_and_without_one_nothing_is_said_of_its_field() {
    let replicas = |value| report(&["-"], &deployment("web", &format!("replicas: {value}")));
    assert!(rules(&replicas("${N:=1}")).contains(&"single-replica"));
    assert!(rules(&replicas("${N:=3}")).contains(&"unspread-replicas"));
    let unknown = replicas("${N}");
    assert!(!rules(&unknown).contains(&"single-replica"), "{unknown}");
    assert!(unknown["unchecked"][0].as_str().unwrap().contains("/spec/replicas"), "{unknown}");
    assert_eq!(replicas("many")["errors"].as_array().unwrap().len(), 1);
}

#[test]
fn a_database_of_three_instances_passes_on_local_disks() {
    let database = |instances| {
        let spec = format!("{{instances: {instances}, storage: {{storageClass: local-path}}}}");
        report(
            &["-"],
            &format!("apiVersion: postgresql.cnpg.io/v1\nkind: Cluster\nmetadata: {{name: a}}\nspec: {spec}"),
        )
    };
    assert_eq!(rules(&database(1)), ["pinned-to-node", "single-replica"]);
    assert_eq!(database(1)["findings"][0]["certain"], false);
    assert_eq!((rules(&database(3)).len(), &database(3)["summary"]["workloads"]), (0, &json!(1)));
}

#[test]
fn notes_take_a_line_for_each_rule_until_they_are_asked_for_and_the_end_says_what_to_do() {
    let input = [POD.into(), deployment("one", ""), deployment("two", "")].concat();
    let brief = outlive(&["check", "-"], &input).stdout;
    assert!(brief.contains("note[single-replica]: 2 × ") && !brief.contains("Deployment/two"), "{brief}");
    assert!(brief.contains("\nFirst, bare-pod (1 finding), starting with Pod/sensor"), "{brief}");
    assert!(outlive(&["check", "--notes", "-"], &input).stdout.contains("Deployment/two"));
    assert_eq!(rules(&report(&["-"], &input)).iter().filter(|rule| **rule == "single-replica").count(), 2);
}

#[test]
fn slow_eviction_is_silent_only_where_the_webhook_tunes() {
    for (name, mode, fires) in
        [("shop", "enforce", false), ("shop", "audit", true), ("kube-system", "enforce", true)]
    {
        let namespace = format!(
            "apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}, labels: {{outlive.dev/mode: {mode}}}}}\n"
        );
        let found = report(&["-"], &(namespace + &deployment("web", "").replace("shop", name)));
        assert_eq!(rules(&found).contains(&"slow-eviction"), fires, "{name} at {mode}");
    }
}

#[test]
fn an_exemption_names_workloads_is_listed_and_warns_before_it_ends() {
    let check = |days: i64| {
        let until = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);
        let policy = format!(
            "exemptions: [{{workloads: [Deployment/old-*], reason: goes soon, until: '{until:.0}'}}]"
        );
        let files = folder(&[("policy.yaml", &policy)]);
        let path = files.path().join("policy.yaml");
        report(
            &["--policy", path.to_str().unwrap(), "-"],
            &(deployment("old-1", "") + &deployment("new", "")),
        )
    };
    let soon = check(13);
    assert!(soon["findings"].as_array().unwrap().iter().all(|each| each["name"] == "new"), "{soon}");
    let listed = &soon["exemptions"][0];
    assert_eq!([&listed["name"], &listed["by"], &listed["reason"]], ["old-1", "policy", "goes soon"]);
    assert!(listed["until"].is_string());
    assert_eq!([soon, check(15)].map(|found| found["notices"].as_array().unwrap().len()), [1, 0]);
}
