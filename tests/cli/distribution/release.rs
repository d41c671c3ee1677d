//! Tests the release's workflow and scripts. Stand-ins for cargo, docker, gh and helm record how they are called.

use std::fs;
use std::path::Path;

use outlive_lab::{CommandOutput, repository};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::run;
use crate::folder;

/// Like the real cargo, this one links glibc statically if RUSTFLAGS says so.
const CARGO: &str = r#"
case ${RUSTFLAGS:-} in *+crt-static*) flags=-static-pie ;; *) flags= ;; esac
built=target/$(uname -m)-unknown-linux-gnu/release
mkdir -p "$built"
for name in outlive outlive-certs outlive-watchdog; do cc $flags main.c -o "$built/$name"; done"#;

/// The digest is the number of the call.
const DOCKER: &str = r#"
while [ "$1" != --metadata-file ]; do shift; done
echo "{\"containerimage.digest\": \"sha256:$(grep -c ^docker calls)\"}" >"$2""#;

const GH: &str = r#"if [ "$2" = list ]; then cat releases.json; fi"#;

const PLAIN_PROGRAM: &str = "int main(void) { return 0; }";
/// glibc has had this function since version 2.36.
const TOO_NEW_PROGRAM: &str = "unsigned arc4random(void); int main(void) { return arc4random(); }";

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// Holds a copy of the scripts, in a checkout that states `version`.
struct Checkout {
    folder: TempDir,
    version: &'static str,
}

impl Checkout {
    fn new(version: &'static str) -> Self {
        let folder = folder(&[
            ("Cargo.toml", &format!("version = \"{version}\"\n")),
            ("manifests/chart/Chart.yaml", &format!("version: {version}\nappVersion: {version}\n")),
            ("LICENSE", ""),
            ("calls", ""),
            ("out/checksums.txt", ""),
            ("out/install.yaml", ""),
        ]);
        run(folder.path(), "cp", &["-R", repository().join("scripts").to_str().unwrap(), "."]).ok();
        let checkout = Self { folder, version };
        for (name, body) in [("cargo", CARGO), ("docker", DOCKER), ("gh", GH), ("helm", ""), ("rustup", "")] {
            checkout.stand_in(name, body);
        }
        checkout
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).unwrap();
    }

    fn stand_in(&self, name: &str, body: &str) {
        self.write("script", &format!("#!/bin/sh -e\necho \"{name} $*\" >>calls\n{body}\n"));
        // Linux refuses to run a file that is open for writing, and another test's child may have inherited this one.
        run(self.path(), "install", &["-m", "755", "script", name]).ok();
    }

    fn script(&self, name: &str, args: &[&str]) -> CommandOutput {
        let script = format!("scripts/release/{name}");
        run(self.path(), "env", &[&["-u", "CARGO_TARGET_DIR", "-u", "RUSTFLAGS", &script], args].concat())
    }

    fn step(&self, name: &str) -> CommandOutput {
        self.script(name, &["Some-One/Fork", &format!("v{}", self.version), "out"])
    }

    fn calls(&self) -> Vec<String> {
        fs::read_to_string(self.path().join("calls")).unwrap().lines().map(String::from).collect()
    }
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(repository().join(path)).unwrap()).unwrap()
}

#[test]
fn the_archive_links_glibc_dynamically_and_the_images_programs_do_not() {
    let checkout = Checkout::new("1.2.3");
    checkout.write("main.c", PLAIN_PROGRAM);
    checkout.script("build.sh", &[ARCH]).ok();
    run(checkout.path(), "tar", &["-xzf", &format!("dist/release/outlive_linux_{ARCH}.tar.gz")]).ok();
    let has_a_loader =
        |program: &str| run(checkout.path(), "readelf", &["-l", program]).ok().stdout.contains("INTERP");
    assert!(has_a_loader("outlive"));
    assert!(!has_a_loader(&format!("dist/{ARCH}/outlive")));
}

#[test]
fn a_program_that_needs_a_newer_glibc_is_not_packed() {
    let checkout = Checkout::new("1.2.3");
    checkout.write("main.c", TOO_NEW_PROGRAM);
    let built = checkout.script("build.sh", &[ARCH]);
    assert!(!built.success() && built.stderr.contains("needs GLIBC_2.36"), "{built}");
    assert!(!checkout.path().join("dist").exists());
}

#[test]
fn the_linking_check_refuses_a_static_glibc_and_other_libraries() {
    let checkout = Checkout::new("1.2.3");
    checkout.write("main.c", PLAIN_PROGRAM);
    for (flag, cause) in [
        ("-static", "does not link glibc dynamically"),
        ("-static-pie", "does not link glibc dynamically"),
        ("-Wl,--no-as-needed,-lresolv", "needs libresolv.so.2"),
    ] {
        run(checkout.path(), "cc", &["main.c", flag, "-o", "program"]).ok();
        let checked = checkout.script("check-linking.sh", &["program"]);
        assert!(!checked.success() && checked.stderr.contains(cause), "{flag}: {checked}");
    }
}

#[test]
#[ignore = "needs jq"]
fn a_draft_is_made_once_and_a_second_run_replaces_its_files() {
    let create = "gh release create v1.2.3 --repo Some-One/Fork --draft --verify-tag --generate-notes";
    let upload = "gh release upload v1.2.3 --repo Some-One/Fork --clobber out/checksums.txt out/install.yaml";
    for (releases, expected) in [
        (json!([]), &[create, upload][..]),
        (json!([{"tagName": "v1.2.3-rc.1", "isDraft": false}]), &[create, upload]),
        (json!([{"tagName": "v1.2.3", "isDraft": true}]), &[upload]),
    ] {
        let checkout = Checkout::new("1.2.3");
        checkout.write("releases.json", &releases.to_string());
        checkout.step("draft.sh").ok();
        assert_eq!(checkout.calls()[1..], *expected, "{releases}");
    }
}

#[test]
#[ignore = "needs jq"]
fn nothing_changes_if_the_version_is_published_or_github_cannot_tell() {
    let published = Checkout::new("1.2.3");
    published.write("releases.json", r#"[{"tagName": "v1.2.3", "isDraft": false}]"#);
    let unreachable = Checkout::new("1.2.3");
    unreachable.stand_in("gh", "echo 'HTTP 502' >&2; exit 1");
    for (checkout, cause) in [(published, "v1.2.3 is already published"), (unreachable, "HTTP 502")] {
        let drafted = checkout.step("draft.sh");
        assert!(!drafted.success() && drafted.stderr.contains(cause), "{drafted}");
        let calls = checkout.calls();
        assert!(calls.len() == 1 && calls[0].starts_with("gh release list "), "{calls:?}");
    }
}

#[test]
#[ignore = "needs jq"]
fn the_image_with_the_agents_takes_its_programs_from_the_image_just_pushed() {
    let checkout = Checkout::new("1.2.3");
    assert_eq!(
        checkout.step("push-images.sh").ok().stdout,
        "image=ghcr.io/some-one/fork\ndigest=sha256:1\n\
         agents-image=ghcr.io/some-one/fork-fence-agents\nagents-digest=sha256:2\n"
    );
    let calls = checkout.calls();
    let sources = [
        "--target prebuilt ",
        "/Dockerfile.fence-agents --build-arg OUTLIVE_IMAGE=ghcr.io/some-one/fork@sha256:1 ",
    ];
    assert_eq!(calls.len(), 2);
    for ((call, source), name) in calls.iter().zip(sources).zip(["fork", "fork-fence-agents"]) {
        let pushed =
            format!("--platform linux/amd64,linux/arm64 --push --tag ghcr.io/some-one/{name}:1.2.3 ");
        assert!(call.contains(source) && call.contains(&pushed) && !call.contains("latest"), "{call}");
    }
}

#[test]
fn a_candidate_is_a_prerelease_and_never_the_latest() {
    for (version, flags) in [("1.2.3-rc.1", "--prerelease --latest=false"), ("1.2.3", "--prerelease=false")] {
        let checkout = Checkout::new(version);
        checkout.step("publish.sh").ok();
        let expected = [
            format!("helm push out/outlive-{version}.tgz oci://ghcr.io/some-one/fork/chart"),
            format!("gh release edit v{version} --repo Some-One/Fork --draft=false {flags}"),
        ];
        assert_eq!(checkout.calls(), expected);
    }
}

#[test]
fn the_release_stays_a_draft_if_the_chart_cannot_be_pushed() {
    let checkout = Checkout::new("1.2.3");
    checkout.stand_in("helm", "exit 1");
    assert!(!checkout.step("publish.sh").success());
    assert_eq!(checkout.calls(), ["helm push out/outlive-1.2.3.tgz oci://ghcr.io/some-one/fork/chart"]);
}

#[test]
fn the_workflow_waits_for_the_checks_and_publishes_last() {
    let jobs = &yaml(".github/workflows/release.yaml")["jobs"];
    assert_eq!(jobs["checks"]["uses"], "./.github/workflows/ci.yaml");
    assert!(jobs["publish"]["needs"].as_array().unwrap().contains(&json!("checks")));

    let mut order = Vec::new();
    for step in jobs["publish"]["steps"].as_array().unwrap() {
        if let Some(command) = step["run"].as_str() {
            order.push(command.trim_start_matches("scripts/release/").split(' ').next().unwrap());
        } else if step["uses"].as_str().unwrap().starts_with("actions/attest") {
            assert_eq!(step["if"], "${{ !github.event.repository.private }}");
            order.push("attest");
        }
    }
    assert_eq!(
        order,
        ["assemble.sh", "draft.sh", "push-images.sh", "attest", "attest", "attest", "publish.sh"]
    );
}
