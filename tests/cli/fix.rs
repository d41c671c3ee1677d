//! `outlive fix`

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::{POD, folder, outlive};

#[test]
fn a_file_is_replaced_behind_its_link_keeps_its_mode_and_is_then_left_alone() {
    let files = folder(&[("pod.yaml", POD)]);
    let (file, link) = (files.path().join("pod.yaml"), files.path().join("link.yaml"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("pod.yaml", &link).unwrap();
    let args = ["fix", link.to_str().unwrap()];
    assert!(outlive(&args, "").ok().stderr.contains("Pod/sensor becomes a Deployment"));
    let fixed = file.metadata().unwrap();
    assert_eq!(
        (fixed.mode() & 0o777, link.is_symlink(), files.path().read_dir().unwrap().count()),
        (0o640, true, 2)
    );
    outlive(&["check", file.to_str().unwrap()], "").ok();
    assert!(outlive(&args, "").ok().stderr.contains("Changed 0 workloads"));
    assert_eq!(file.metadata().unwrap().ino(), fixed.ino());
}

#[test]
fn diff_only_shows() {
    let files = folder(&[("pod.yaml", POD)]);
    let output = outlive(&["fix", "--diff", files.path().to_str().unwrap()], "");
    assert!(
        output.status == Some(1)
            && output.stdout.contains("\n-kind: Pod\n")
            && output.stdout.contains("\n+kind: Deployment\n"),
        "{output}"
    );
    assert_eq!(fs::read_to_string(files.path().join("pod.yaml")).unwrap(), POD);
}

#[test]
fn standard_input_comes_out_whole_when_it_is_refused_or_broken() {
    for (input, status, words) in
        [(format!("{POD}  nodeName: a\n"), 1, "spec.nodeName"), (format!("{POD}---\n["), 2, "<stdin>:8")]
    {
        let output = outlive(&["fix", "-"], &input);
        assert!(
            output.status == Some(status) && output.stdout == input && output.stderr.contains(words),
            "{output}"
        );
    }
}

#[test]
fn a_diff_in_ci_carries_no_command() {
    let files = folder(&[("pod.yaml", &format!("note: |\n  ::error::x\n  ##[error]y\n{POD}"))]);
    let output = crate::command(&["fix", "--diff", files.path().to_str().unwrap()])
        .env("CI", "true")
        .output()
        .unwrap();
    let diff = String::from_utf8(output.stdout).unwrap();
    assert!(diff.contains("error]y") && !diff.contains("##[") && !diff.contains(" ::error"), "{diff}");
}
