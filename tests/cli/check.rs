//! Tests `outlive check`.

use serde_json::{Value, json};

use crate::{POD, command, folder, outlive, report};

#[test]
fn text_shows_the_line_a_caret_the_remedy_and_a_summary() {
    let output = outlive(&["check", "--no-notes", "tests/cases/recreate-claim-comes-last.yaml"], "");
    assert_eq!((output.status, output.stdout.as_str()), (Some(1), include_str!("../fixtures/check.txt")));
}

#[test]
fn json_has_the_promised_fields() {
    let mut finding = report(&["-n", "plant", "-"], POD)["findings"][0].take();
    let message = finding["message"].take();
    let help = finding["help"].take();
    assert!(message.as_str().unwrap().starts_with("bare-pod: Pod/sensor") && help.is_string());
    let expected = json!({
        "rule": "bare-pod", "level": "deny", "kind": "Pod", "namespace": "plant", "name": "sensor", "certain": true,
        "message": null, "help": null, "file": "<stdin>", "line": 2, "column": 1, "field": "kind",
    });
    assert_eq!(finding, expected);
}

#[test]
fn the_exit_status_follows_fail_on() {
    let status = |case: &str, level| {
        outlive(&["check", "--fail-on", level, &format!("tests/cases/{case}.yaml")], "").status.unwrap()
    };
    let statuses = |case| ["note", "warn", "deny", "never"].map(|level| status(case, level));
    assert_eq!(
        ["deployment-one-replica", "ci-runner", "bare-pod"].map(statuses),
        [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]
    );
}

#[test]
fn a_broken_or_missing_file_gives_status_2_and_the_rest_is_still_checked() {
    let files =
        folder(&[("a.yaml", "a: 1\nb: [\n"), ("b.yml", POD), (".hidden.yaml", "["), ("notes.txt", "[")]);
    let path = files.path().to_str().unwrap();
    let found = report(&[path, "missing.yaml", &format!("{path}/b.yml")], "");
    assert_eq!(found["findings"].as_array().unwrap().len(), 1);
    let errors: Vec<_> = found["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| (error["file"].clone(), error["line"].clone()))
        .collect();
    assert_eq!(errors, [(json!(format!("{path}/a.yaml")), json!(2)), (json!("missing.yaml"), Value::Null)]);
    assert_eq!(outlive(&["check", path], "").status, Some(2));
    assert_eq!(outlive(&["check", path, "--exclude", &format!("{path}/a.yaml")], "").status, Some(1));
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let files = folder(&[]);
    std::fs::File::create(files.path().join("huge.yaml")).unwrap().set_len(1 << 40).unwrap();
    assert!(
        outlive(&["check", files.path().to_str().unwrap()], "")
            .failed()
            .stdout
            .contains("over the limit of 512 MiB")
    );
}

#[test]
fn a_policy_is_a_config_map_or_plain_and_its_errors_have_the_files_lines() {
    let level = |policy: &str| {
        report(&["--policy", policy, "tests/cases/rolling-rwo.yaml", "--no-notes"], "")["findings"][0]["level"].clone()
    };
    let bad = "kind: ConfigMap\ndata:\n  policy.yaml: |\n    version: 1\n    rule: {}\n";
    let files = folder(&[("plain.yaml", "rules: {rwo-rolling: ignore}"), ("bad.yaml", bad)]);
    let path = |name| files.path().join(name).to_str().unwrap().to_owned();
    assert_eq!((level("policies/strict.yaml"), level(&path("plain.yaml"))), (json!("deny"), Value::Null));
    let output = outlive(&["check", "--policy", &path("bad.yaml"), "-"], POD);
    assert!(
        output.status == Some(2)
            && output.stderr.contains("bad.yaml:5: unknown key \"rule\"; did you mean \"rules\""),
        "{output}"
    );
}

#[test]
fn exempted_findings_and_what_was_not_checked_are_counted() {
    let found = report(
        &["tests/cases/exempted.yaml", "-"],
        "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: r}}",
    );
    assert_eq!(found["summary"]["exemptedByRule"], json!({"rwo-recreate": 1}));
    assert_eq!(found["unchecked"], json!(["Rollout/r in default has no Pod template of its own"]));
}

#[test]
fn names_stay_text_in_every_format() {
    let name = "a\u{1b}[31m\u{9b}\n::error::x%0A##[group]\u{202e}";
    let spec = json!({"containers": [{"name": "c", "image": "i"}]});
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": name}, "spec": spec}).to_string();
    let files = folder(&[(&format!("{name},.json"), &pod), (&format!("{name}.yaml"), "[\u{1b}")]);
    for format in ["text", "json", "sarif", "github"] {
        let output = outlive(&["check", "--format", format, files.path().to_str().unwrap()], "");
        let all = output.stdout + &output.stderr;
        assert!(!all.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !all.contains("##["), "{all}");
        let commands = all.lines().filter(|line| line.trim_start().starts_with("::")).count();
        assert_eq!(commands, if format == "github" { 2 } else { 0 }, "{all}");
        assert!(format != "github" || (all.contains("x%250A") && all.contains("%2C.json,line=1,")), "{all}");
    }
    assert_eq!(report(&["-"], &pod)["findings"][0]["name"], name);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let files = folder(&[("pods.yaml", &format!("{POD}---\n").repeat(500))]);
    let mut child = command(&["check", files.path().to_str().unwrap()]).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn our_own_manifests_get_no_warning() {
    let found = report(&["--no-notes", "manifests/install.yaml", "manifests/rewrite.yaml"], "");
    assert_eq!((&found["findings"], &found["summary"]["workloads"]), (&json!([]), &json!(4)));
}

#[test]
#[ignore = "needs OUTLIVE_CORPUS"]
fn all_of_the_corpus_is_read_and_can_be_fixed() {
    let corpus = std::env::var("OUTLIVE_CORPUS").expect("set OUTLIVE_CORPUS");
    let found = report(&[&corpus], "");
    assert_eq!((&found["errors"], &found["summary"]["notManifests"]), (&json!([]), &json!(0)));
    assert!(found["summary"]["workloads"].as_u64() > Some(0));
    let fixed = outlive(&["fix", "--diff", "--rule", "slow-eviction", "--fail-on", "never", &corpus], "");
    assert!(fixed.ok().stdout.contains("+kind: Deployment"));
}

#[test]
fn a_tag_that_runs_into_a_comma_is_an_error_and_no_crash() {
    let output = outlive(&["check", "-"], "a: 1\nb: [!t, c]\n");
    assert!(
        output.status == Some(2) && output.stdout.contains("<stdin>:2") && output.stderr.is_empty(),
        "{output}"
    );
}

#[test]
fn hidden_notes_are_still_counted_and_still_fail() {
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {},
        template: {spec: {containers: [{name: c, image: i}]}}}}";
    let all = report(&["-"], web);
    let hidden = report(&["--no-notes", "-"], web);
    assert_eq!((&hidden["summary"], &hidden["summary"]["note"]), (&all["summary"], &2.into()));
    assert_eq!(hidden["findings"].as_array().unwrap().len(), 0);
    let output = outlive(&["check", "--no-notes", "--fail-on", "note", "-"], web);
    assert_eq!((output.status, output.stdout.contains("0 warn, 2 note")), (Some(1), true), "{output}");
}

#[test]
fn a_file_counts_once_and_is_excluded_by_whichever_path_leads_to_it() {
    let files = folder(&[("a.yaml", POD), ("b.yaml", POD)]);
    let links = folder(&[]);
    let [real, linked] = [&files, &links].map(|folder| folder.path().to_str().unwrap());
    std::os::unix::fs::symlink(real, format!("{linked}/folder")).unwrap();
    std::os::unix::fs::symlink(format!("{real}/a.yaml"), format!("{linked}/link.yaml")).unwrap();
    let read = |args: &[&str]| -> Vec<String> {
        let found = report(args, "");
        assert_eq!(found["errors"].as_array().unwrap().len(), 0, "{found}");
        let name =
            |each: &serde_json::Value| each["file"].as_str().unwrap().rsplit('/').next().unwrap().into();
        found["findings"].as_array().unwrap().iter().map(name).collect()
    };
    let through = format!("{linked}/folder/");
    let a = format!("{real}/./a.yaml");
    assert_eq!(read(&[linked, &through, real, &a]), ["link.yaml", "b.yaml"]);
    assert_eq!(read(&[&through, "--exclude", &format!("{linked}/link.yaml")]), ["b.yaml"]);
    assert_eq!(read(&[real, "--exclude", &format!("{through}b.yaml")]), ["a.yaml"]);
}

#[test]
fn the_report_does_not_depend_on_the_number_of_threads() {
    let run = |threads| {
        let mut command =
            crate::command(&["check", "-o", "json", "tests/cases", "tests/fixtures", "no-such-file"]);
        String::from_utf8(command.env("RAYON_NUM_THREADS", threads).output().unwrap().stdout).unwrap()
    };
    let alone = run("1");
    assert!(alone.contains("rwo-recreate") && alone.contains("no-such-file"));
    assert_eq!([run("2"), run("7")], [alone.clone(), alone]);
}
