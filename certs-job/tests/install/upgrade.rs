//! The manual's commands upgrade what 0.1.0 installed, though some fields of its objects cannot change.
//!
//! The folder `released` holds the manifests and the chart's values of that version, which is commit b8a693e.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use outlive_lab::{CommandOutput, Lab, NAMESPACE, repository};
use serde_json::{Value, json};

use crate::{certs, items, published};

const SHIPPED_IMAGE: &str = concat!("outlive:", env!("CARGO_PKG_VERSION"));
/// The image that the manual's commands name.
const NEW_IMAGE: &str = "outlive:NEW";
const OWN_IMAGE: &str = "registry.example.com:5000/home/guard:2";
const OUTAGES: &str = "configmap outlive-outages -n outlive-system";
const DEFAULT_INSTALL: &[&str] = &["Job", "CronJob outlive-certs", "Deployment outlive"];
const WITH_ADD_ONS: &[&str] = &[
    "Job",
    "CronJob outlive-certs",
    "Deployment outlive",
    "Deployment outlive-fence",
    "Deployment outlive-monitor",
    "Deployment outlive-rewriter",
    "DaemonSet outlive-watchdog",
];

fn released(file: &str) -> PathBuf {
    repository().join("certs-job/tests/install/released/b8a693e").join(file)
}

/// The one block of shell under the manual's heading "Upgrade" that holds `words`.
fn documented(words: &str) -> String {
    let manual = fs::read_to_string(repository().join("docs/operations.md")).unwrap();
    let section = manual.split("\n## ").find(|section| section.starts_with("Upgrade\n")).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let matching: Vec<_> = blocks.filter(|block| block.contains(words)).collect();
    assert_eq!(matching.len(), 1, "the manual's blocks that hold {words:?}: {matching:?}");
    matching[0].to_owned()
}

/// Runs `commands` in the lab's folder, which stands in for a user's checkout. The first failure ends them.
fn shell(lab: &Lab, commands: &str) -> CommandOutput {
    let (manifests, script) = (lab.folder().join("manifests"), lab.folder().join("commands.sh"));
    if !manifests.exists() {
        symlink(repository().join("manifests"), manifests).unwrap();
    }
    fs::write(&script, format!("cd \"$HOME\"\nPATH='{}':$PATH\n{commands}", lab.programs().display()))
        .unwrap();
    lab.run("bash", &format!("-e -o pipefail '{}'", script.display()), &lab.kubeconfig())
}

/// Asserts that exactly these workloads exist, and that each has `image`.
#[track_caller]
fn assert_running(lab: &Lab, image: &str, expected: &[&str]) {
    let mut found = Vec::new();
    for workload in items(lab, "jobs,cronjobs,deployments,daemonsets -A") {
        let (kind, name) =
            (workload["kind"].as_str().unwrap(), workload["metadata"]["name"].as_str().unwrap());
        let owner = if kind == "CronJob" { &workload["spec"]["jobTemplate"] } else { &workload };
        for container in owner["spec"]["template"]["spec"]["containers"].as_array().unwrap() {
            assert_eq!(container["image"], image, "{kind} {name}");
        }
        // A Job's name ends in a hash.
        found.push(if kind == "Job" { kind.to_owned() } else { format!("{kind} {name}") });
    }
    assert_eq!(found.len(), expected.len(), "{found:?}");
    assert!(expected.iter().all(|name| found.iter().any(|found| found == name)), "{found:?}");
}

/// Issues the certificate, and asserts that `upgrade` leaves it in place.
#[track_caller]
fn keeps_the_certificate(lab: &Lab, upgrade: impl FnOnce()) {
    certs(lab, "").ok();
    let secret = published(lab, NAMESPACE);
    upgrade();
    assert_eq!(published(lab, NAMESPACE), secret);
}

/// Writes to the ConfigMap that the monitor's manifest makes empty, and asserts that `upgrade` leaves that in place.
#[track_caller]
fn keeps_the_record_of_outages(lab: &Lab, upgrade: impl FnOnce()) {
    let data = json!({"written-by": "the monitor"});
    lab.kubectl(&format!("patch {OUTAGES} -p '{}'", json!({"data": data}))).ok();
    upgrade();
    assert_eq!(lab.get(OUTAGES)["data"], data);
}

fn kubectl_install(lab: &Lab, file: &str) {
    lab.kubectl(&format!("apply -f '{}'", released(file).display())).ok();
}

#[track_caller]
fn kubectl_upgrade(lab: &Lab, file: &str, image: &str) {
    let commands = match file {
        "install.yaml" => documented("manifests/install.yaml"),
        add_on => documented("manifests/fence.yaml").replace("fence.yaml", add_on),
    };
    assert_eq!(shell(lab, &commands.replace(NEW_IMAGE, image)).ok().warnings(), [""; 0]);
}

/// Installs a chart that renders these files, and whose defaults are those of 0.1.0.
fn helm_install(lab: &Lab, files: &[&str], values: &Value) {
    let chart = lab.folder().join("released");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: outlive, version: 0.1.0}").unwrap();
    fs::copy(released("values.yaml"), chart.join("values.yaml")).unwrap();
    for file in files {
        let manifest = fs::read_to_string(released(file)).unwrap();
        // Helm makes the release's own namespace.
        let objects: Vec<_> =
            manifest.split("\n---\n").filter(|text| !text.contains("templates/namespace.yaml")).collect();
        fs::write(chart.join("templates").join(file), objects.join("\n---\n")).unwrap();
    }
    fs::write(lab.folder().join("values.yaml"), values.to_string()).unwrap();
    shell(lab, "helm install outlive ./released -n outlive-system --create-namespace -f values.yaml").ok();
}

#[test]
fn kubectl_upgrades_b8a693e_with_its_add_ons_and_then_changes_only_the_image() {
    let lab = Lab::start();
    let files = ["install.yaml", "rewrite.yaml", "fence.yaml", "monitor.yaml"];
    files.iter().for_each(|file| kubectl_install(&lab, file));
    assert_running(&lab, "outlive:0.1.0", WITH_ADD_ONS);

    keeps_the_certificate(&lab, || {
        keeps_the_record_of_outages(&lab, || {
            for image in [NEW_IMAGE, OWN_IMAGE] {
                files.iter().for_each(|file| kubectl_upgrade(&lab, file, image));
                kubectl_upgrade(&lab, "watchdog.yaml", image);
                assert_running(&lab, image, WITH_ADD_ONS);
            }
            kubectl_install(&lab, "monitor-tune.yaml");
            kubectl_upgrade(&lab, "monitor-tune.yaml", OWN_IMAGE);
            assert_running(&lab, OWN_IMAGE, WITH_ADD_ONS);
        });
    });

    // kubectl deletes nothing that has left a manifest, so such an object would need a step in the changelog.
    let objects = |path: PathBuf| -> BTreeSet<String> {
        let names =
            lab.kubectl(&format!("create --dry-run=client --validate=false -o name -f '{}'", path.display()));
        names.ok().stdout.lines().filter(|name| !name.starts_with("job.")).map(str::to_owned).collect()
    };
    for file in files.into_iter().chain(["monitor-tune.yaml"]) {
        let (before, mut today) =
            (objects(released(file)), objects(repository().join("manifests").join(file)));
        // The changelog has the step for this move.
        if file == "fence.yaml" {
            today.extend(objects(repository().join("manifests/watchdog.yaml")));
        }
        assert!(before.is_subset(&today), "{file} has lost {:?}", before.difference(&today));
    }
}

#[test]
fn the_manuals_kubectl_commands_take_any_edit_of_the_jobs_template() {
    let lab = Lab::start();
    shell(&lab, "kubectl apply -f manifests/install.yaml").ok();

    let edit = "sed s/IfNotPresent/Always/";
    let refusal = shell(&lab, &format!("{edit} manifests/install.yaml | kubectl apply -f -")).failed();
    assert!(refusal.stderr.contains("field is immutable"), "{refusal}");

    let edited =
        documented("manifests/install.yaml").replace("| kubectl apply", &format!("| {edit} | kubectl apply"));
    shell(&lab, &edited).ok();
    assert_running(&lab, NEW_IMAGE, DEFAULT_INSTALL);
    let job = items(&lab, "jobs -n outlive-system").remove(0);
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"], "Always");
}

#[test]
fn helm_upgrades_b8a693e_with_its_add_ons_and_then_changes_the_image_and_the_jobs_template() {
    let lab = Lab::start();
    let values = json!({"rewriter": {"enabled": true}, "fence": {"enabled": true}, "monitor": {"enabled": true, "tune": true}});
    helm_install(&lab, &["install.yaml", "rewrite.yaml", "fence.yaml", "monitor-tune.yaml"], &values);
    // No value asks for a watchdog, so only this node keeps the agent installed.
    let node = json!({"metadata": {"name": "edge", "labels": {"outlive.dev/watchdog": "true"}}});
    lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();

    keeps_the_certificate(&lab, || {
        keeps_the_record_of_outages(&lab, || {
            lab.helm("upgrade outlive manifests/chart -n outlive-system --reset-then-reuse-values").ok();
            assert_running(&lab, SHIPPED_IMAGE, WITH_ADD_ONS);
            lab.helm("rollback outlive 1 -n outlive-system").ok();
            assert_running(&lab, "outlive:0.1.0", WITH_ADD_ONS);

            let upgrade = documented("helm upgrade");
            shell(&lab, &upgrade).ok();
            assert_running(&lab, NEW_IMAGE, WITH_ADD_ONS);

            let own_image =
                "--set image.repository=registry.example.com:5000/home/guard --set-string image.tag=2";
            for flags in [own_image.to_owned(), format!("{own_image} --set certificates.validDays=90")] {
                shell(&lab, &format!("{} {flags}", upgrade.trim_end())).ok();
                assert_running(&lab, OWN_IMAGE, WITH_ADD_ONS);
            }
        });
    });
    let job = items(&lab, "jobs -n outlive-system").remove(0);
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["args"], json!(["--valid-days", "90"]));
}
