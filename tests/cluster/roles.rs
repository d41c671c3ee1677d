//! Runs each command with only the permissions that the chart's role gives it.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::json;

use crate::cluster::{MODE, OUTLIVE, TestCluster};
use crate::objects::{deployment, seconds};
use crate::tune::pod_of;

#[test]
fn the_reader_reads_all_and_changes_nothing_and_whoever_is_on_call_tunes_and_releases() {
    let second = std::time::Duration::from_secs(1);
    let lab = Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start();
    lab.steer_to("a", || {
        lab.apply("default", &deployment("web").to_string()).ok();
        pod_of(&lab, "web");
    });
    let cluster = TestCluster::on(lab, "");
    let lab = &cluster.lab;
    lab.kubectl(&format!("label namespace default {MODE}=enforce")).ok();
    let bindings = lab.kubectl("get clusterrolebindings -o jsonpath={..roleRef.name}").ok().stdout.clone();
    assert!(!bindings.contains("outlive-reader") && !bindings.contains("outlive-on-call"), "{bindings}");
    let [reader, on_call] = ["reader", "on-call"].map(|name| {
        lab.kubectl(&format!("create serviceaccount {name}")).ok();
        let subject = format!("--serviceaccount default:{name}");
        lab.kubectl(&format!("create clusterrolebinding {name} --clusterrole outlive-{name} {subject}")).ok();
        lab.kubeconfig_for("default", name)
    });

    for kubeconfig in [&reader, &on_call] {
        for command in ["scan -A", "what-if", "what-if a", "why"] {
            let report = lab.run(OUTLIVE, &format!("{command} -o json --fail-on never"), kubeconfig).json();
            assert_eq!(report["unchecked"], json!([]), "{command}");
        }
        let status = lab.run(OUTLIVE, "status", kubeconfig);
        assert!(status.ok().stdout.contains("you may not create Pods"), "{status}");
    }
    assert!(!lab.kubectl("get configmap -n outlive-system outlive-probe").success());

    assert_eq!(lab.run(OUTLIVE, "tune", &reader).status, Some(2));
    assert_eq!(seconds(&pod_of(lab, "web")), [300; 2]);
    lab.run(OUTLIVE, "tune", &on_call).ok();
    assert_eq!(seconds(&pod_of(lab, "web")), [30; 2]);

    let has_taint = |key| lab.get("node a")["spec"]["taints"].to_string().contains(key);
    lab.silence("a");
    eventually("it is tainted", PATIENCE, || has_taint("NoExecute"));
    let release = |kubeconfig| lab.run(OUTLIVE, "release a --powered-off", kubeconfig);
    assert_eq!((release(&reader).status, has_taint("out-of-service")), (Some(2), false));
    release(&on_call).ok();
    assert!(has_taint("out-of-service"));
}
