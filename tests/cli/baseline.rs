//! Tests `what-if --baseline`.

use outlive_lab::CommandOutput;

use crate::{folder, outlive};

const SITE: &str = include_str!("../fixtures/site/k3s.yaml");

fn against(baseline: &str, dump: &str, flags: &[&str]) -> CommandOutput {
    let scratch = folder(&[("baseline.json", baseline)]);
    let path = scratch.path().join("baseline.json");
    outlive(&[&["what-if", "--from", "-", "--baseline", path.to_str().unwrap()], flags].concat(), dump)
}

fn report(dump: &str) -> String {
    outlive(&["what-if", "--from", "-", "-o", "json"], dump).stdout
}

#[test]
fn known_problems_pass_wherever_their_pods_have_moved_and_a_new_one_fails() {
    let baseline = report(SITE);
    let moved = SITE
        .replace("nodeName: k3s-2", "nodeName: other")
        .replace("nodeName: k3s-3", "nodeName: k3s-2")
        .replace("nodeName: other", "nodeName: k3s-3");
    for dump in [SITE, &moved] {
        assert!(against(&baseline, dump, &["--fail-on", "note"]).ok().stdout.contains("Nothing is worse"));
    }
    let bare =
        "---\n{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: shop}, spec: {nodeName: k3s-3}}";
    let worse = against(&baseline, &format!("{SITE}{bare}"), &["-o", "json"]);
    let rows: serde_json::Value = serde_json::from_str(&worse.stdout).unwrap();
    assert_eq!((worse.status, rows["workloads"].as_array().unwrap().len()), (Some(1), 1), "{worse}");
    assert_eq!(rows["services"].to_string(), "[]");
}

#[test]
fn a_slower_recovery_is_reported_and_is_a_note() {
    let slower =
        against(&report(SITE), &SITE.replace("tolerationSeconds: 30}", "tolerationSeconds: 90}"), &[]);
    assert!(
        slower
            .ok()
            .stdout
            .contains("Deployment home/feeds, if k3s-2 dies: was back at 85 s, and is back at 145 s"),
        "{slower}"
    );
}

#[test]
fn a_report_with_the_first_versions_fields_is_a_baseline_and_another_file_is_not() {
    let released = against(include_str!("../fixtures/site/k3s-earlier.json"), SITE, &[]);
    assert!(released.ok().stdout.contains("are not compared"), "{released}");
    for text in ["", "{}", r#"{"findings": []}"#, "workloads: []"] {
        let refused = against(text, SITE, &[]);
        assert!(
            refused.status == Some(2) && refused.stderr.contains("is not the output of outlive what-if"),
            "{refused}"
        );
    }
}

#[test]
fn a_workload_that_no_node_takes_any_more_has_no_row_and_is_worse() {
    let site = |place: &str| {
        format!("{SITE}---\n{{apiVersion: v1, kind: Pod, metadata: {{name: new, namespace: shop}}, {place}}}")
    };
    let baseline = report(&site("spec: {nodeName: k3s-3}"));
    let waiting = site(
        "spec: {}, status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
    );
    let down = against(&baseline, &waiting, &[]);
    assert!(down.status == Some(1) && down.stdout.contains("Pod shop/new is down"), "{down}");
    against(&report(&waiting), &waiting, &[]).ok();
}
