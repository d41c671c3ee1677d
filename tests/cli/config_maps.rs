//! Tests that `check` and `fence check` find a mistake in a configuration wherever it is written.

mod chart;

use outlive_lab::install_programs;
use serde_json::{Value, json};

use crate::{POD, command, finish, folder, outlive, outlive_in, report};

/// Its mistake is in line 12.
const FENCE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: outlive-fence
data:
  config.yaml: | # Ask before you edit this.

    version: 1
    # Die Steckdosen heißen wie ihre Knoten.
    nodes:
      a: {power: [{shelly: {url: 'http://192.0.2.1'}}]}
    onLos: release
";
const UNKNOWN_KEY: &str = r#"unknown key "onLos"; did you mean "onLoss"?"#;

/// Its mistake is in line 8.
const POLICY: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: edge, namespace: outlive-system}
data:
  policy.yaml: |-
    version: 1
    rules:
      bare-pod: wran
";

/// Its mistakes are in lines 4 and 11.
const VALUES: &str = "\
policies:
  edge:
    rules:
      bare-pod: wran
fence:
  enabled: true
  config:
    version: 1
    nodes:
      a: {power: [{shelly: {url: 'http://192.0.2.1'}}]}
    onLos: release
";

fn indented(text: &str, by: &str) -> String {
    text.lines().map(|line| format!("{by}{line}\n")).collect()
}

/// The values begin in line 7.
fn helm_release(chart: &str, values: &str) -> String {
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: failover}\nspec:";
    format!("{head}\n  chart: {{spec: {{chart: {chart}}}}}\n  values:\n{}", indented(values, "    "))
}

fn error_lines(input: &str) -> Vec<u64> {
    let report = report(&["-"], input);
    report["errors"].as_array().unwrap().iter().map(|error| error["line"].as_u64().unwrap()).collect()
}

fn fence_check(input: &str) -> (i32, String) {
    let output = outlive(&["fence", "check", "-"], input);
    (output.status.unwrap(), output.stdout + &output.stderr)
}

#[test]
fn every_format_names_the_file_and_the_line_and_the_command_fails() {
    let files = folder(&[("site/fence.yaml", FENCE)]);
    for (format, expected) in [
        ("text", "site/fence.yaml:12:5"),
        ("json", "\"line\": 12"),
        ("sarif", "\"startLine\": 12"),
        ("github", "::error file=site/fence.yaml,line=12,col=5,"),
    ] {
        let output = outlive_in(files.path(), &["check", "--fail-on", "never", "--format", format, "site"]);
        assert_eq!(output.status, Some(2), "{output}");
        for part in [expected, "site/fence.yaml", "invalid fence configuration: unknown key"] {
            assert!(output.stdout.contains(part), "{part}: {output}");
        }
    }
}

#[test]
fn a_line_is_the_files_own_however_the_config_map_is_written() {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: outlive-fence}\ndata:\n  config.yaml:";
    let as_json = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "data": {"config.yaml": "version: 1\n\n\nonLos: release\n"},
        "metadata": {"name": "outlive-fence"},
    });
    for (input, line) in [
        (FENCE.to_owned(), 12),
        (FENCE.replace('\n', "\r\n"), 12),
        (FENCE.replace('\n', "\r"), 12),
        (FENCE.replace(": |", ": &shared !!str |2+"), 12),
        (FENCE.replace("onLos: release", "onLoss: a: b"), 12),
        (format!("{POD}---\n{FENCE}"), 19),
        (format!("apiVersion: v1\nkind: List\nitems:\n-\n{}", indented(FENCE, "  ")), 16),
        (format!("{head} >\n    {{version: 1,\n    mode: observe,\n    onLos: release}}\n"), 8),
        (format!("{head} \"version: 1\\n\\nonLos: release\\n\"\n"), 5),
        (format!("{head} {{version: 1}}\n"), 5),
        (format!("{as_json:#}"), 5),
    ] {
        assert_eq!(error_lines(&input), [line], "{input}");
        let (status, said) = fence_check(&input);
        assert!(status == 2 && said.starts_with(&format!("error: <stdin>:{line}: ")), "{input}: {said}");
    }
    assert_eq!(error_lines(&FENCE.replace("config.yaml", "config.yml")), [6]);
}

#[test]
fn a_message_that_names_a_second_line_names_the_files_own() {
    let shared_plug = FENCE.replace("onLos: release", "  b: {power: [{shelly: {url: 'http://192.0.2.1'}}]}");
    let error = &report(&["-"], &shared_plug)["errors"][0];
    assert_eq!(error["line"], 12);
    assert!(error["message"].as_str().unwrap().contains(r#"in line 11 to "a""#), "{error}");
}

#[test]
fn valid_configurations_pass_and_their_warnings_are_notices() {
    let fence = FENCE.replace("onLos: release", "suspectAfter: 5");
    let output = outlive(&["check", "-"], &format!("{fence}---\n{}", POLICY.replace("wran", "warn")));
    assert!(output.ok().stdout.contains("no findings. Checked 2 configurations of outlive."), "{output}");
    let notices = report(&["-"], &fence)["notices"].to_string();
    assert!(notices.contains("<stdin>:12: suspectAfter is under 15 s"), "{notices}");
    assert!(outlive(&["check", "policies"], "").ok().stdout.contains("Checked 5 configurations"));
}

#[test]
fn a_policy_is_known_by_its_namespace_its_label_or_its_words_and_other_programs_files_are_not() {
    let elsewhere = POLICY.replace("outlive-system", "ops");
    let foreign = elsewhere.replace("bare-pod", "host");
    let labelled = foreign.replace("namespace: ops", "labels: {app.kubernetes.io/name: outlive}");
    for input in [POLICY.replace("bare-pod", "host"), elsewhere, labelled] {
        assert_eq!(error_lines(&input), [8], "{input}");
    }
    let blank = POLICY.replace("rules:\n      bare-pod: wran", "exemptions:\n      - namespaces: []");
    assert_eq!(error_lines(&blank), [8]);
    for input in [
        foreign.replace("version: 1", "kind: DeschedulerPolicy"),
        foreign.replace("version: 1", "{not YAML"),
        foreign,
        FENCE.replace("outlive-fence", "garden-fence"),
        helm_release("grafana", VALUES),
    ] {
        outlive(&["check", "-"], &input).ok();
    }
}

#[test]
fn what_a_variable_or_sops_hides_is_named_as_not_checked_and_the_rest_is_checked() {
    let with_variables =
        FENCE.replace("'http://192.0.2.1'", "http://${PLUG}").replace("version: 1", "version: ${V:=1}");
    assert_eq!(error_lines(&with_variables), [12]);
    let ciphertext = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]";
    let valid_values = VALUES.replace("wran", "warn").replace("onLos:", "onLoss:");
    for (input, advice) in [
        (with_variables.replace("onLos: release", "onLoss: ${ON_LOSS}"), "flux envsubst"),
        (FENCE.replace("onLos: release", "${MORE}"), "flux envsubst"),
        (POLICY.replace("wran", "${LEVEL}"), "flux envsubst"),
        (POLICY.replace("wran", "{{ level }}"), "template"),
        (format!("{}{ciphertext}\nsops: {{mac: x}}\n", FENCE.split('|').next().unwrap()), "sops decrypt"),
        (helm_release("outlive", &valid_values.replace("release", ciphertext)), "sops decrypt"),
    ] {
        let output = outlive(&["check", "--format", "json", "-"], &input);
        assert!(output.ok().json()["unchecked"][0].as_str().unwrap().contains(advice), "{output}");
    }
    let (status, said) = fence_check(&with_variables.replace("onLos:", "onLoss:"));
    assert!(status == 0 && said.contains("checked only in part"), "{said}");
}

#[test]
fn the_values_of_a_helm_release_are_checked_and_may_be_a_part() {
    assert_eq!(error_lines(&helm_release("outlive", VALUES)), [10, 17]);
    let part = helm_release("outlive", "fence: {config: {onLoss: release}}");
    assert_eq!(error_lines(&part), [7]);
    let with_more = part + "  valuesFrom: [{kind: Secret, name: more}]\n";
    assert_eq!(error_lines(&with_more), [0; 0]);
    assert_eq!(error_lines(&with_more.replace("onLoss", "onLos")), [7]);
    assert_eq!(error_lines(&helm_release("outlive", "fence: {config: {}}")), [0; 0]);
}

#[test]
fn a_generators_file_is_checked_in_place_and_in_kustomizes_output() {
    let generator = "configMapGenerator: [{name: outlive-fence, files: [config.yaml=site.yaml]}]";
    let files = folder(&[("kustomization.yaml", generator), ("site.yaml", "version: 1\nonLos: release\n")]);
    let errors = |path: &[&str]| -> Value {
        let args = [&["check", "--format", "json"], path].concat();
        let mut command = command(&args);
        command.current_dir(files.path()).env("PATH", install_programs());
        let output = finish(command.spawn().unwrap(), &args).failed();
        serde_json::from_str::<Value>(&output.stdout).unwrap()["errors"].take()
    };
    let message = format!("invalid fence configuration: {UNKNOWN_KEY}");
    assert_eq!(errors(&["site.yaml"]), json!([{"file": "site.yaml", "line": 2, "message": message}]));
    assert_eq!(
        errors(&["--render", "kustomization.yaml"]),
        json!([{"file": "kustomization.yaml", "line": null, "message": message}])
    );
}

#[test]
fn fence_check_reads_a_config_map_among_others_or_values() {
    for (input, line) in [
        (format!("{POLICY}---\n{FENCE}---\n{POD}"), 21),
        (VALUES.into(), 11),
        (helm_release("outlive", VALUES), 17),
    ] {
        assert_eq!(fence_check(&input), (2, format!("error: <stdin>:{line}: {UNKNOWN_KEY}\n")));
        let repaired = input.replace("onLos: release", "mode: enforce");
        assert_eq!(
            fence_check(&repaired),
            (0, "The fencer's configuration in <stdin> is valid: mode enforce, 1 node.\n".into())
        );
    }
}

#[test]
fn fence_check_never_passes_a_file_without_exactly_one_configuration() {
    for input in ["", "# to do\n", POD, POLICY, "replicas: 3\n", "fence: {enabled: true, config: {}}\n"] {
        let (status, said) = fence_check(input);
        assert!(status == 2 && said.contains("holds no configuration of the fencer"), "{input}: {said}");
    }
    let (status, said) = fence_check(&format!("{FENCE}---\n{FENCE}"));
    assert!(status == 2 && said.contains("<stdin>:14: this is a second configuration"), "{said}");
}
