//! Tests `outlive tune` under the real controllers.

use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, SimulatedNode, eventually, is_serving};
use serde_json::{Value, json};

use crate::cluster::{MODE, OUTLIVE, TestCluster, words};
use crate::objects::{NOT_READY, UNREACHABLE, WithField, deployment, seconds, toleration, workload};

const TUNED: &str = "outlive.dev/tuned";
const MARK_OF_30_SECONDS: &str = r#"{"version":1,"notReady":30,"unreachable":30}"#;

pub fn pod_of(lab: &Lab, app: &str) -> Value {
    eventually("its Pod runs", PATIENCE, || {
        let mut pods = lab.pods().into_iter().filter(is_serving);
        pods.find(|pod| pod["metadata"]["labels"]["app"] == app).ok_or("not yet")
    })
}

/// Runs `tune`, and returns each workload's result, with its code if it has one.
pub fn tune(lab: &Lab, flags: &str) -> Vec<String> {
    let report = lab.run(OUTLIVE, &format!("tune -o json {flags}"), &lab.kubeconfig()).ok().json();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let line =
        |pod: &Value| format!("{} {} {}", text(&pod["name"]), text(&pod["result"]), text(&pod["code"]));
    report["pods"].as_array().unwrap().iter().map(|pod| line(pod).trim().to_owned()).collect()
}

/// Gives the app's running Pod 30 s for both taints, and `mark` as its annotation.
fn set_30_seconds(lab: &Lab, app: &str, mark: Option<&str>) {
    let name = pod_of(lab, app)["metadata"]["name"].take();
    let entries = [toleration(NOT_READY, 30), toleration(UNREACHABLE, 30)];
    let patch = json!({"metadata": {"annotations": {TUNED: mark}}, "spec": {"tolerations": entries}});
    let path = format!("/api/v1/namespaces/shop/pods/{}", name.as_str().unwrap());
    lab.api().patch(&path, &patch).unwrap().text().unwrap();
}

#[test]
fn running_pods_get_the_webhooks_seconds_follow_the_policy_and_get_the_default_back() {
    let second = Duration::from_secs(1);
    let lab = Lab::builder()
        .node(SimulatedNode::new("a").label("camera", "usb"))
        .nodes(&["b"])
        .node_monitor(second, 8 * second)
        .start();
    lab.namespace("shop", &[]);
    let with = |name: &str, field: &str, value: Value| {
        deployment(name).with(&format!("spec/template/spec/{field}"), value)
    };
    let data = with("data", "volumes", json!([{"name": "v", "hostPath": {"path": "/srv"}}])).with(
        "spec/template/spec/containers",
        json!([{"name": "app", "image": "app:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]),
    );
    let apps = [
        with("authored", "tolerations", json!([toleration(NOT_READY, 30), toleration(UNREACHABLE, 300)])),
        with("camera", "nodeSelector", json!({"camera": "usb"})),
        data,
        workload("StatefulSet", "db"),
        deployment("marked"),
        deployment("unmarked"),
        with("web", "tolerations", json!([{"key": "gpu", "operator": "Exists"}])),
    ];
    lab.steer_to("a", || {
        for app in &apps {
            lab.apply("shop", &app.to_string()).ok();
        }
        lab.apply("kube-system", &deployment("dns").to_string()).ok();
        for app in ["authored", "camera", "data", "db", "marked", "unmarked", "web", "dns"] {
            pod_of(&lab, app);
        }
    });
    set_30_seconds(&lab, "data", Some(MARK_OF_30_SECONDS));
    set_30_seconds(&lab, "marked", Some(MARK_OF_30_SECONDS));
    set_30_seconds(&lab, "unmarked", None);
    let cluster = TestCluster::on(lab, "");
    let lab = &cluster.lab;
    let outlive = |args: &str| lab.run(OUTLIVE, args, &lab.kubeconfig());
    let refused = outlive("tune -n shop");
    assert!(
        refused.status == Some(2) && refused.stderr.contains("kubectl label namespace shop"),
        "{refused}"
    );
    lab.kubectl(&format!("label namespace shop kube-system {MODE}=enforce")).ok();
    let uid = pod_of(lab, "web")["metadata"]["uid"].take();

    let expected = [
        "authored left authors-seconds",
        "camera left no-other-node",
        "data restored uses-its-node",
        "db tuned",
        "marked already-tuned",
        "unmarked left authors-seconds",
        "web tuned",
    ];
    assert_eq!(tune(lab, "-n shop --dry-run"), expected);
    assert_eq!([seconds(&pod_of(lab, "web")), seconds(&pod_of(lab, "data"))], [[300; 2], [30; 2]]);
    assert!(outlive("scan -n shop").stdout.contains("outlive tune -n shop"));
    assert_eq!(tune(lab, "-n shop"), expected);
    let now = |apps: [&str; 4]| apps.map(|app| seconds(&pod_of(lab, app)));
    assert_eq!(now(["web", "db", "data", "authored"]), [[30; 2], [60; 2], [300; 2], [30, 300]]);
    assert!(
        words(&outlive("tune -n kube-system").ok().stdout)
            .contains("starts with 300 s again. To keep it tuned, run: outlive monitor --tune")
    );

    lab.apply("shop", &deployment("new").to_string()).ok();
    for app in ["new", "web", "marked"] {
        assert_eq!(pod_of(lab, app)["metadata"]["annotations"][TUNED], MARK_OF_30_SECONDS, "{app}");
    }
    cluster.apply_policy("default", "tolerations: {stateless: {notReady: 45, unreachable: 40}}").ok();
    tune(lab, "-A");
    assert_eq!(now(["web", "new", "dns", "authored"]), [[45, 40], [45, 40], [45, 40], [30, 300]]);

    assert!(outlive("tune -A --outlive-namespace typo").stderr.contains("there is no namespace \"typo\""));
    let name = pod_of(lab, "new")["metadata"]["name"].take();
    let by_hand = json!({"spec": {"tolerations": [toleration(NOT_READY, 99), toleration(UNREACHABLE, 99)]}});
    lab.kubectl(&format!("patch pod -n shop {} --type merge -p '{by_hand}'", name.as_str().unwrap())).ok();
    assert!(tune(lab, "-n shop").contains(&"new left authors-seconds".into()));

    assert!(words(&outlive("tune -n shop --undo").ok().stdout).contains("would tune these again"));
    assert_eq!(now(["web", "db", "dns", "authored"]), [[300; 2], [300; 2], [45, 40], [30, 300]]);
    assert_eq!(pod_of(lab, "web")["metadata"]["annotations"][TUNED], Value::Null);
    assert_eq!(seconds(&pod_of(lab, "unmarked")), [30; 2]);
    assert!(
        tune(lab, "-n shop --dry-run").contains(&"marked tuned".into()),
        "what was undone looks authored"
    );
    assert_eq!(pod_of(lab, "web")["metadata"]["uid"], uid);

    lab.silence("a");
    eventually("it is tainted", PATIENCE, || {
        lab.get("node a")["spec"]["taints"].to_string().contains("NoExecute")
    });
    assert!(tune(lab, "-n shop").contains(&"web left timer-runs".into()));
}
