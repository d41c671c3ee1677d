//! The fencer reads Ceph's other mons and a Namespace's choice, and its status names a webhook on Nodes.

use outlive_lab::{PATIENCE, eventually};
use serde_json::json;

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;
use crate::objects::deployment;

/// A release would part this Pod from its data, so the fencer keeps it unless its owner says `move`.
const WITH_DATA: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers: [{name: app, image: app, volumeMounts: [{name: v, mountPath: /v}]}]
      volumes: [{name: v, hostPath: {path: /srv/cache}}]
";

/// The match condition is never true, so the API server never calls this webhook.
const ON_NODES: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: nodes}
webhooks:
  - name: nodes.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: 'https://127.0.0.1:1/'}
    matchConditions: [{name: never, expression: 'false'}]
    rules: [{operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [nodes]}]
";

fn run_mon(site: &FencedSite, node: &str) {
    let mut mon = deployment(&format!("mon-{node}"));
    let labels = json!({"app": "rook-ceph-mon", "mon": node});
    mon["spec"]["selector"] = json!({"matchLabels": labels});
    mon["spec"]["template"]["metadata"]["labels"] = labels;
    mon["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": node});
    site.run_on(node, 1, &mon.to_string());
    // The fencer counts a mon only once it has been Ready for some minutes.
    let pod = site.lab.pods().into_iter().find(|pod| pod["metadata"]["labels"]["mon"] == node).unwrap();
    let name = pod["metadata"]["name"].as_str().unwrap();
    let patch =
        json!({"status": {"conditions": [{"type": "Ready", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}});
    site.lab.kubectl(&format!("-n plant patch pod {name} --subresource status -p '{patch}'")).ok();
}

#[test]
fn a_namespace_lets_its_pods_move_a_needed_mon_keeps_a_machine_on_and_a_webhook_on_nodes_is_named() {
    let site = FencedSite::new("");
    let lab = &site.lab;
    run_mon(&site, "a");
    run_mon(&site, "b");
    site.run_on("a", 1, WITH_DATA);
    let _replica = lab.fencer(OUTLIVE, "");

    lab.silence("a");
    site.await_status("/nodes/0/waiting/code", "nothing-to-free");
    lab.kubectl("annotate namespace plant outlive.dev/on-node-loss=move").ok();
    site.await_status("/nodes/0/waiting/code", "storage-quorum");
    assert_says(&site.outlive("fence status"), "Ceph's Pod plant/mon-a-");
    assert!(!site.event_reasons("a").contains(&"WouldSwitchOff".to_owned()));
    run_mon(&site, "c");
    site.await_event("a", "WouldSwitchOff");

    let warns_of_a_webhook = || site.status()["warnings"].to_string().contains("webhook");
    assert!(!warns_of_a_webhook());
    lab.apply("plant", ON_NODES).ok();
    assert!(warns_of_a_webhook());
    assert_says(
        &site.outlive("fence status"),
        r#"the webhook "nodes.example.com" fails closed on updates of Nodes"#,
    );

    // Without the permission, the Pod is protected again, and a machine that is off is still released.
    let mut role = lab.get("clusterrole outlive-fence");
    for rule in role["rules"].as_array_mut().unwrap() {
        rule["resources"].as_array_mut().unwrap().retain(|resource| resource != "namespaces");
    }
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"] != json!([]));
    lab.kubectl_stdin("replace -f -", &role.to_string()).ok();
    eventually("the Pod no longer waits", PATIENCE, || {
        site.status()["nodes"][0]["waiting"]["code"] == "nothing-to-free"
    });
    site.run_something_on("c");
    site.plugs[2].set(false);
    site.await_event("c", "WouldRelease");
}
