//! A Pod that is applied again either updates its Deployment or is denied. Its change is never dropped silently.

use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use super::{bare_pods, deployments, namespace, settled, shared, start_rewriter, with_add_on};
use crate::cluster::AdmissionOutput;
use crate::objects::{WithField, pod};

fn changed(name: &str) -> Value {
    pod(name).with("spec/containers", json!([{"name": "app", "image": "app:2"}]))
}

#[test]
fn the_same_file_undoes_edits_of_the_template_but_not_a_restart() {
    let namespace = namespace(shared(), "enforce");
    let file = pod("p").with("metadata/labels/tier", "web");
    let template = || settled(&namespace)[0]["spec"]["template"].clone();
    namespace.apply(&file).ok();
    settled(&namespace);
    namespace.kubectl("rollout restart deployment/p").ok();
    let restarted = template();
    assert!(namespace.apply(&file).assert_warned("bare-pod").contains("will stay as it is"));
    assert_eq!(template(), restarted);

    for edit in [
        "set image deployment/p app=app:2",
        "set env deployment/p DEBUG=1",
        r#"patch deployment p -p '{"spec": {"template": {"metadata": {"labels": {"tier": "db"}}}}}'"#,
    ] {
        namespace.kubectl(edit).ok();
        assert!(namespace.apply(&file).assert_warned("bare-pod").contains("will update"), "{edit}");
        assert_eq!(template(), restarted, "{edit}");
    }
}

#[test]
fn a_change_to_an_unchanged_pod_that_waits_is_carried_out_or_denied() {
    let cluster = with_add_on(Lab::start());
    let namespace = namespace(&cluster, "enforce");
    namespace.kubectl("create role creator --verb create --resource pods,deployments").ok();
    namespace.kubectl("create rolebinding creator --role creator --user creator").ok();
    let mut rewriter = start_rewriter(&cluster.lab);
    for name in ["a", "b"] {
        namespace.apply(&pod(name)).ok();
    }
    settled(&namespace);
    rewriter.stop();

    namespace.apply(&pod("a")).ok();
    namespace.apply(&changed("a")).ok();
    // Its creator may not update the Deployment, so neither may this Pod.
    namespace.send("create --as creator", &pod("b")).ok();
    let denial = namespace.apply(&changed("b")).failed();
    assert!(denial.stderr.contains("Try again once it is gone"), "{denial}");

    let _rewriter = start_rewriter(&cluster.lab);
    let image = |each: &Value| each["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    assert_eq!(settled(&namespace).iter().map(image).collect::<Vec<_>>(), ["app:2", "app:1"]);
}

#[test]
fn a_pod_whose_deployment_cannot_be_looked_up_is_denied_with_the_advice_to_try_again() {
    let cluster = with_add_on(Lab::start());
    let namespace = namespace(&cluster, "enforce");
    let mut role = cluster.lab.get("clusterrole outlive");
    for rule in role["rules"].as_array_mut().unwrap() {
        if rule["resources"].as_array().unwrap().contains(&json!("deployments")) {
            rule["verbs"] = json!(["watch"]);
        }
    }
    namespace.send("replace", &role).ok();
    eventually("the permission is gone", PATIENCE, || namespace.denies_bare_pods());
    let denial = namespace.apply(&changed("p"));
    denial.assert_denied("bare-pod");
    assert!(denial.stderr.contains("could not be looked up. Try again"), "{denial}");
    assert!(bare_pods(&namespace).is_empty());
}

#[test]
fn with_the_rewriter_dead_the_pod_waits_and_status_fails_after_a_minute() {
    let cluster = with_add_on(Lab::start());
    let namespace = namespace(&cluster, "enforce");
    let told = namespace.apply(&pod("p")).assert_warned("bare-pod");
    assert!(told.contains("will become Deployment p once the rewriter gets to it"), "{told}");
    assert!(deployments(&namespace).is_empty());
    assert!(namespace.outlive("status").ok().stdout.contains("notice: 1 Pod waiting"));

    let failed = eventually("status fails", Duration::from_secs(60) + PATIENCE, || {
        std::thread::sleep(Duration::from_secs(2));
        Some(namespace.outlive("status -o json")).filter(|output| output.status == Some(1))
    });
    let problem = serde_json::from_str::<Value>(&failed.stdout).unwrap()["problems"][0].to_string();
    let (_, waited) = problem.split_once(&format!("Pod/p in {} has waited ", namespace.name)).unwrap();
    assert!(waited.split(' ').next().unwrap().parse::<u32>().unwrap() >= 60, "{problem}");

    // A user who may not list Pods is not told that all is well.
    namespace.kubectl("create serviceaccount blind").ok();
    namespace.kubectl("create clusterrole blind --verb get,list --resource namespaces,configmaps").ok();
    namespace.kubectl("create clusterrole prober --verb create --resource pods").ok();
    for role in ["blind", "prober"] {
        let account = format!("--serviceaccount {}:blind", namespace.name);
        namespace.kubectl(&format!("create clusterrolebinding {role} --clusterrole {role} {account}")).ok();
    }
    let blind = cluster.lab.kubeconfig_for(&namespace.name, "blind");
    let unknown = cluster.lab.run(crate::cluster::OUTLIVE, "status", &blind);
    assert!(unknown.status == Some(2) && unknown.stderr.contains("whether Pods wait"), "{unknown}");

    let _rewriter = start_rewriter(&cluster.lab);
    settled(&namespace);
    assert!(!namespace.outlive("status").ok().stdout.contains("waiting"));
}

#[test]
fn scan_names_a_pod_applied_while_the_webhook_was_down_as_a_second_copy() {
    let mut cluster = with_add_on(Lab::start());
    let name = {
        let namespace = namespace(&cluster, "enforce");
        let mut rewriter = start_rewriter(&cluster.lab);
        for name in ["twice", "exempt", "waits"] {
            namespace.apply(&pod(name)).ok();
        }
        settled(&namespace);
        rewriter.stop();
        namespace.apply(&changed("waits")).ok();
        namespace.name
    };
    cluster.webhook.stop();
    let namespace = crate::cluster::TestNamespace { lab: &cluster.lab, name };
    let exempt = pod("exempt").with("metadata/annotations", json!({"outlive.dev/ignore": "bare-pod"}));
    for each in [pod("twice"), exempt, pod("namesake"), crate::objects::deployment("namesake")] {
        namespace.apply(&each).ok();
    }

    let output = namespace.outlive("scan -o json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let is_named = |text: &Value| {
        text.as_str().is_some_and(|text| text.contains("second copy") && text.contains("Delete the Pod"))
    };
    let findings = report["findings"].as_array().unwrap().iter();
    let copies: Vec<_> =
        findings.filter(|each| is_named(&each["message"])).map(|each| &each["name"]).collect();
    assert_eq!(copies, ["twice"], "{output}");
    assert_eq!(output.status, Some(1));
    let [notice] = &report["notices"].as_array().unwrap()[..] else { panic!("not one notice: {output}") };
    assert!(is_named(notice) && notice.as_str().unwrap().starts_with("Pod/exempt"), "{output}");
    assert!(namespace.outlive("scan").stdout.contains("it is a second copy"));
}
