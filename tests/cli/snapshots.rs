//! Pins all that the commands print, and their exit status, on the files in `tests/fixtures/site`.
//!
//! After a change that is meant, run the tests with `INSTA_UPDATE=always` and read the diff.

use std::io::Write;
use std::path::Path;

use insta::assert_snapshot;
use outlive_lab::CommandOutput;

use crate::{command, finish, folder};

const SITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/site");
const PODS: &str = include_str!("../fixtures/site/deploy/pods.yaml");

fn run(folder: &Path, line: &str, input: &str) -> String {
    let args: Vec<_> = line.split_whitespace().collect();
    let mut command = command(&args);
    // Help shows the values of variables, and takes its width from one.
    command.env_clear().env("KUBECONFIG", "/dev/null").current_dir(folder);
    let mut child = command.spawn().unwrap();
    // The command may end without reading its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let CommandOutput { status, stdout, stderr, .. } = finish(child, &args);
    let mut text = format!("$ outlive {line}\n{stdout}");
    if !stderr.is_empty() {
        text += &format!("[stderr]\n{stderr}");
    }
    text += &format!("[exit status {}]\n\n", status.unwrap());
    text.replace(env!("CARGO_PKG_VERSION"), "[version]")
}

fn transcript(lines: &[&str]) -> String {
    lines.iter().map(|line| run(Path::new(SITE), line, "")).collect()
}

#[test]
fn every_command_has_its_help() {
    assert_snapshot!("help", transcript(&["--help", "--version", "chekc"]));
    let commands =
        "check fix scan tune what-if why monitor release status explain serve rewriter schema completions";
    let of_fence = ["status", "test", "pause", "resume", "check", "run", "watchdog"]
        .map(|name| format!("fence {name} --help"));
    assert_snapshot!("help-fence", transcript(&of_fence.each_ref().map(String::as_str)));
    for name in commands.split(' ') {
        assert_snapshot!(format!("help-{name}"), transcript(&[&format!("{name} --help")]));
    }
}

#[test]
fn check_reports_findings_in_every_format() {
    for format in ["text", "json", "sarif", "github"] {
        let line = format!("check deploy --format {format}");
        assert_snapshot!(format!("check-{format}"), transcript(&[&line]));
    }
}

#[test]
fn check_reports_what_it_cannot_read_in_every_format() {
    let lines = [
        "check broken --exclude nothing",
        "check broken --exclude nothing --format json",
        "check broken --exclude nothing --format github",
        "check missing.yaml",
    ];
    assert_snapshot!("check-errors", transcript(&lines));
    assert_snapshot!("check-errors-sarif", transcript(&["check broken --exclude nothing --format sarif"]));
}

#[test]
fn check_follows_its_flags_and_a_policy() {
    let lines = [
        "check deploy/storage.yaml",
        "check deploy/pods.yaml --fail-on never -n shop --format github",
        "check deploy --no-notes --policy policy.yaml --format github",
        "check deploy/pods.yaml --policy policy.yaml",
    ];
    assert_snapshot!("check-flags", transcript(&lines));
    assert_snapshot!("check-stdin", run(Path::new(SITE), "check -", PODS));
}

#[test]
fn a_bad_policy_is_refused_with_its_line_and_cause() {
    let policies = [
        "version: 2\n",
        "version: 1\ntoleration: {}\n",
        "rules:\n  bare-pods: warn\n",
        "rules:\n  bare-pod: denny\n",
        "rules:\n  host-path: rewrite\n",
        "rules:\n  bare-pod: warn\n  bare-pod: deny\n",
        "rules: [bare-pod]\n",
        "rules: {bare-pod: warn\n",
        "tolerations:\n  stateless: {notReady: soon}\n",
        "tolerations:\n  stateful: {unreachable: 604801}\n",
        "cluster:\n  releasesDeadNodes: perhaps\n",
        "exemptions:\n- namespace: [shop]\n",
        "exemptions:\n- namespaces: [shop]\n  until: tomorrow\n",
        "exemptions:\n- selector:\n    matchExpressions: [{key: team, operator: Is}]\n",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: edge}\ndata:\n  policy.yaml: |\n    rule: {}\n",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: edge}\ndata:\n  policy.yml: ''\n",
    ];
    let mut text = String::new();
    for policy in policies {
        let files = folder(&[("policy.yaml", policy)]);
        text += &format!("$ cat policy.yaml\n{policy}");
        text += &run(files.path(), "check - --policy policy.yaml", PODS);
    }
    text += &transcript(&["check deploy --policy missing.yaml"]);
    assert_snapshot!("policy-errors", text);
}

#[test]
fn fix_shows_a_diff_filters_standard_input_and_rewrites_files() {
    // The test works on copies, so that a bug in `--diff` cannot change the fixtures.
    let workloads = include_str!("../fixtures/site/deploy/workloads.yaml");
    let syntax = include_str!("../fixtures/site/broken/syntax.yaml");
    let files = folder(&[("pods.yaml", PODS), ("workloads.yaml", workloads), ("broken.yaml", syntax)]);
    let fix = |line| run(files.path(), line, "");

    let diffs = fix("fix --diff pods.yaml") + &fix("fix --diff --rule slow-eviction workloads.yaml");
    assert_snapshot!("fix-diff", diffs);
    assert_snapshot!("fix-stdin", run(files.path(), "fix -", PODS));
    assert_snapshot!("fix-errors", fix("fix broken.yaml") + &fix("fix --rule host-path pods.yaml"));

    let twice = fix("fix pods.yaml") + &fix("fix pods.yaml");
    let fixed = std::fs::read_to_string(files.path().join("pods.yaml")).unwrap();
    assert_snapshot!("fix-in-place", format!("{twice}$ cat pods.yaml\n{fixed}"));
}

#[test]
fn explain_lists_the_rules_and_prints_a_page() {
    assert_snapshot!("explain", transcript(&["explain", "explain rwo-recreate", "explain rwo-recreat"]));
}

#[test]
fn schema_describes_a_policy() {
    assert_snapshot!("schema", transcript(&["schema"]));
}

#[test]
fn what_if_gives_every_outcome_of_one_nodes_death() {
    assert_snapshot!(
        "what-if-node-text",
        transcript(&["what-if edge-1 --from dump.yaml", "what-if edge-1 --from dump.yaml -v"])
    );
    let site = [
        "what-if k3s-2",
        "what-if k3s-2 -n shop -v",
        "what-if",
        "what-if k3s-2 --drain",
        "what-if k3s-3 --drain",
    ];
    let site = site.map(|line| format!("{line} --from k3s.yaml"));
    assert_snapshot!("what-if-site", transcript(&site.each_ref().map(String::as_str)));
    let lines =
        ["what-if k3s-2 -n shop -o json --from k3s.yaml", "what-if k3s-1 --drain -o json --from k3s.yaml"];
    assert_snapshot!("what-if-site-json", transcript(&lines));
    assert_snapshot!("what-if-node-json", transcript(&["what-if edge-1 --from dump.yaml -o json"]));
}

#[test]
fn what_if_takes_several_nodes_a_zone_and_the_control_plane() {
    let cases = [
        ("several", "edge-1 edge-2"),
        ("zone", "--zone rack-a"),
        ("brake", "edge-2 edge-3 edge-4"),
        ("control-plane", "server edge-2"),
    ];
    for (name, nodes) in cases {
        let text = format!("what-if {nodes} --from dump.yaml -n recovers");
        let json = format!("{text} -o json");
        assert_snapshot!(format!("what-if-{name}"), transcript(&[&text, &json]));
    }
}

#[test]
fn what_if_ranks_the_nodes() {
    let lines = ["what-if --from dump.yaml", "what-if --from dump.yaml -n lost -o json"];
    assert_snapshot!("what-if-ranking", transcript(&lines));
}

#[test]
fn what_if_follows_its_flags_and_refuses_what_it_does_not_know() {
    let lines = [
        "what-if edge-3 --from dump.yaml",
        "what-if edge-1 --from dump.yaml -n recovers-late --grace-period 20s --monitor-period 2 --quota-sync 1m",
        "what-if edge-1 edge-3 --from dump.yaml -n per-node --taint-interval 20 --fail-on note",
        "what-if edge1 --from dump.yaml",
        "what-if --zone rack-c --from dump.yaml",
        "what-if edge-1 --from dump.yaml -n stuk",
        "what-if edge-1 --from deploy/storage.yaml",
        "what-if edge-1 --from broken/syntax.yaml",
        "what-if edge-1 --from dump.yaml --grace-period soon",
    ];
    assert_snapshot!("what-if-flags", transcript(&lines));
}

#[test]
fn fence_check_names_the_line_and_reads_a_file_however_it_was_saved() {
    let good = "\u{feff}version: 1\r\nsuspectAfter: 10\r\nnodes:\r\n  a: {power: [tasmota: {url: 'http://plug'}]}\r\n";
    let files = folder(&[("good.yaml", good), ("bad.yaml", "version: 1\nnodes:\n  a:\n    verfied: true\n")]);
    let check = |name: &str| run(files.path(), &format!("fence check {name}"), "");
    assert_snapshot!("fence-check", ["good.yaml", "bad.yaml", "absent.yaml"].map(check).concat());
}

#[test]
fn fence_check_refuses_a_bmcs_password_over_http() {
    let config =
        "version: 1\nnodes:\n  a:\n    power:\n      - redfish: {url: 'http://bmc', credentials: bmc}\n";
    let transcript = run(folder(&[("config.yaml", config)]).path(), "fence check config.yaml", "");
    assert!(transcript.contains("error: config.yaml:5: redfish bmc is refused: over http"), "{transcript}");
    assert!(transcript.contains("[exit status 2]"), "{transcript}");
}
