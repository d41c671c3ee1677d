//! Tests what is shipped: the files that the release scripts make, and each way to start the binaries.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use outlive_lab::{CommandOutput, install_programs, repository};

use crate::{finish, folder};

#[cfg(target_os = "linux")]
mod release;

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

#[cfg(target_os = "linux")]
mod watchdog_binary {
    use std::net::TcpListener;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    use serde_json::json;

    use super::*;

    const OUTLIVE: &str = env!("CARGO_BIN_EXE_outlive");
    const AGENT: &str = env!("CARGO_BIN_EXE_outlive-watchdog");

    #[test]
    fn the_small_binary_has_the_flags_of_fence_watchdog() {
        let work = folder(&[]);
        let small = run(work.path(), AGENT, &["--help"]);
        let large = run(work.path(), OUTLIVE, &["fence", "watchdog", "--help"]);
        let flags = |help: &str| -> Vec<String> {
            let flags = help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--version");
            flags.map(String::from).collect()
        };
        assert!(small.ok().stdout.contains("Usage: outlive-watchdog [OPTIONS] --device <N>"), "{small}");
        assert_eq!(flags(&small.stdout), flags(&large.ok().stdout));
    }

    #[test]
    fn the_small_binary_holds_no_other_command_no_server_and_no_mimalloc() {
        let [small, large] = [AGENT, OUTLIVE].map(|path| fs::read(path).unwrap());
        for text in ["see what is stuck", "this port serves /healthz", "WouldDeny", "mimalloc: "] {
            let is_in = |binary: &[u8]| String::from_utf8_lossy(binary).contains(text);
            assert_eq!((is_in(&small), is_in(&large)), (false, true), "{text}");
        }
    }

    /// The test holds the lock under the name that an agent of version 0.1.0 uses.
    #[test]
    fn neither_binary_starts_while_an_older_agent_runs() {
        let api_server = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("https://{}", api_server.local_addr().unwrap());
        let kubeconfig = json!({
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab"}}],
            "clusters": [{"name": "lab", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        });
        let work = folder(&[("kubeconfig", &kubeconfig.to_string())]);
        let node = format!("node-{}", std::process::id());
        let lease = format!("outlive-fence-watchdog/{node}");
        fs::write(work.path().join("lease"), &lease).unwrap();
        let digest = &run(work.path(), "sha256sum", &["lease"]).stdout[..64];
        let name = SocketAddr::from_abstract_name(format!("outlive-watchdog-{digest}")).unwrap();
        let _lock = UnixDatagram::bind_addr(&name).unwrap();

        let flags = ["--kubeconfig", "kubeconfig", "--device", "213", "--node-name", &node];
        for command in [&[AGENT][..], &[OUTLIVE, "fence", "watchdog"]] {
            // An agent that missed the lock would run for ever.
            let refused = run(work.path(), "timeout", &[&["--signal=KILL", "30"], command, &flags].concat());
            assert_eq!(refused.status, Some(2), "{refused}");
            assert!(refused.stderr.contains(&format!("another agent for {lease} runs")), "{refused}");
        }
    }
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
    for name in ["install", "rewrite", "fence", "watchdog", "monitor", "monitor-tune"] {
        let name = &format!("{name}.yaml");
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
