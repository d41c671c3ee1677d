//! The commands that need no cluster, run as a user runs them.

mod baseline;
mod browser;
mod check;
mod config_maps;
mod distribution;
mod doctor;
mod faults;
mod fence_add;
mod fix;
mod host_paths;
mod left_alone;
mod render;
mod repository;
mod snapshots;

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use outlive_lab::CommandOutput;
use serde_json::Value;

const POD: &str =
    "apiVersion: v1\nkind: Pod\nmetadata:\n  name: sensor\nspec:\n  containers: [{name: c, image: i}]\n";

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outlive"));
    command.args(args).current_dir(env!("CARGO_MANIFEST_DIR")).env("KUBECONFIG", "/dev/null");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn outlive(args: &[&str], input: &str) -> CommandOutput {
    let mut child = command(args).spawn().unwrap();
    // It may end without reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    finish(child, args)
}

fn outlive_in(folder: &Path, args: &[&str]) -> CommandOutput {
    finish(command(args).current_dir(folder).spawn().unwrap(), args)
}

fn finish(child: Child, args: &[&str]) -> CommandOutput {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput {
        command: args.join(" "),
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn report(args: &[&str], input: &str) -> Value {
    serde_json::from_str(&outlive(&[&["check", "--format", "json"], args].concat(), input).stdout).unwrap()
}

/// A folder with these files.
fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

#[test]
fn explain_prints_the_manuals_page_and_offers_the_nearest_rule() {
    assert_eq!(
        outlive(&["explain", "bare-pod"], "").ok().stdout,
        include_str!("../../docs/rules/bare-pod.md")
    );
    let unknown = outlive(&["explain", "rwo-recreat"], "");
    assert_eq!((unknown.status, unknown.stderr.contains("did you mean \"rwo-recreate\"")), (Some(2), true));
}

#[test]
fn every_command_has_an_example_and_completes() {
    let (help, completions) = (outlive(&["--help"], "").stdout, outlive(&["completions", "bash"], "").stdout);
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let names: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(names.len() >= 8, "{names:?}");
    for name in names {
        assert!(outlive(&[name, "--help"], "").ok().stdout.contains("Example"), "{name}");
        assert!(completions.contains(name), "{name}");
    }
}

#[test]
fn a_cluster_command_without_a_cluster_says_so() {
    let output = outlive(&["scan"], "");
    assert_eq!((output.status, output.stderr.contains("--kubeconfig")), (Some(2), true), "{output}");
}
