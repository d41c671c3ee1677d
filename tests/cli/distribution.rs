//! Tests what is shipped: the files that the release scripts make, and each way to start the binaries.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use outlive_lab::{CommandOutput, install_programs, repository};

use crate::{finish, folder};

/// Runs a program in `folder`. That folder and the lab's kubectl and helm come first on the PATH.
fn run(folder: &Path, program: impl AsRef<Path>, args: &[&str]) -> CommandOutput {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [folder.into(), install_programs()].into_iter().chain(std::env::split_paths(&path));
    let path: OsString = std::env::join_paths(folders).unwrap();
    let mut command = Command::new(program.as_ref());
    command.args(args).current_dir(folder).env("PATH", path).env("KUBECONFIG", "/dev/null");
    finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), args)
}

#[test]
fn kubectl_runs_it_as_a_plugin_under_that_name() {
    let bin = folder(&[("pod.yaml", crate::POD)]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_outlive"), bin.path().join("kubectl-outlive")).unwrap();
    let kubectl = |args| run(bin.path(), "kubectl", args);
    assert!(kubectl(&["outlive", "scan", "--help"]).ok().stdout.contains("Usage: kubectl outlive scan"));
    let checked = kubectl(&["outlive", "check", "pod.yaml"]);
    assert!(checked.status == Some(1) && checked.stdout.contains("bare-pod"), "{checked}");
}

#[test]
#[ignore = "needs syft; `.ci/run full` installs it"]
fn a_release_takes_its_names_from_its_repository_and_its_sums_hold() {
    let work = folder(&[("binary", "stands in for the binary")]);
    let script =
        |name: &str, args: &[&str]| run(work.path(), repository().join("scripts/release").join(name), args);
    let read = |name: &str| fs::read_to_string(work.path().join("out").join(name)).unwrap();
    let version = env!("CARGO_PKG_VERSION");
    for platform in ["linux_arm64", "darwin_amd64"] {
        script("pack.sh", &[platform, "binary", "out"]).ok();
    }
    let mistagged = script("assemble.sh", &["Some-One/Fork", "v99.0.0", "out"]);
    assert!(!mistagged.success() && mistagged.stderr.contains("Cargo.toml lacks"), "{mistagged}");
    script("assemble.sh", &["Some-One/Fork", &format!("v{version}"), "out"]).ok();

    let image = format!("\"ghcr.io/some-one/fork:{version}\"");
    for name in ["install.yaml", "rewrite.yaml", "fence.yaml", "monitor.yaml"] {
        let committed = fs::read_to_string(repository().join("manifests").join(name)).unwrap();
        let images = |text: &str| text.matches("image: ").count();
        assert_eq!(read(name).matches(&image).count(), images(&committed), "{name}");
    }
    let chart = format!("out/outlive-{version}.tgz");
    assert!(
        run(work.path(), "helm", &["template", "-n", "outlive-system", "outlive", &chart])
            .ok()
            .stdout
            .contains(&image)
    );

    let sums = run(&work.path().join("out"), "sha256sum", &["--check", "checksums.txt"]);
    assert_eq!(sums.ok().stdout.lines().count() + 1, fs::read_dir(work.path().join("out")).unwrap().count());
    let sum = &run(work.path(), "sha256sum", &["out/outlive_linux_arm64.tar.gz"]).stdout[..64];
    let entry = format!(
        "{{os: linux, arch: arm64}}\n      \
         uri: https://github.com/Some-One/Fork/releases/download/v{version}/outlive_linux_arm64.tar.gz\n      \
         sha256: {sum}\n"
    );
    assert!(read("outlive.yaml").contains(&entry), "{}", read("outlive.yaml"));
    assert!(read("outlive.spdx.json").contains("pkg:cargo/rustls@"));
}
