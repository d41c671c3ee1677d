//! The values for Pods, Secrets, the monitor's flags and its page reach the objects that a real API server stores.

use outlive_lab::Lab;
use serde_json::{Value, json};

use crate::{helm_upgrade, items};

fn monitor(lab: &Lab) -> Value {
    lab.get("deployment outlive-monitor -n outlive-system")["spec"]["template"]["spec"].take()
}

fn has(list: &Value, item: impl Into<Value>) -> bool {
    list.as_array().unwrap().contains(&item.into())
}

#[test]
fn every_pod_gets_the_labels_and_annotations_and_keeps_its_selector() {
    let lab = Lab::start();
    let values = json!({
        "podLabels": {"team": "1", "app.kubernetes.io/component": "mine"},
        "podAnnotations": {"example.com/owner": "ada: {x}"},
        "rewriter": {"enabled": true},
        "monitor": {"enabled": true, "existingSecret": "ntfy"},
        "fence": {"enabled": true, "existingSecret": "plugs", "watchdog": {"enabled": true}},
    });
    let output = helm_upgrade(&lab, &values);
    assert!(output.ok().stdout.trim_end().ends_with("\n  outlive doctor"), "{output}");

    let mut components = Vec::new();
    for workload in items(&lab, "jobs,cronjobs,deployments,daemonsets -A") {
        let owner = if workload["kind"] == "CronJob" { &workload["spec"]["jobTemplate"] } else { &workload };
        let metadata = &owner["spec"]["template"]["metadata"];
        assert_eq!(metadata["labels"]["team"], "1", "{metadata}");
        assert_eq!(metadata["annotations"], json!({"example.com/owner": "ada: {x}"}));
        components.push(metadata["labels"]["app.kubernetes.io/component"].as_str().unwrap().to_owned());
    }
    components.sort();
    components.dedup();
    assert_eq!(components, ["certs", "fence", "monitor", "rewriter", "watchdog", "webhook"]);

    assert_eq!(monitor(&lab)["volumes"][0]["secret"]["secretName"], "ntfy");
    let fencer = lab.get("deployment outlive-fence -n outlive-fence");
    assert_eq!(fencer["spec"]["template"]["spec"]["volumes"][1]["secret"]["secretName"], "plugs");
}

#[test]
fn the_monitor_gets_each_flag_once_and_its_page_leaves_loopback_only_with_the_service() {
    let lab = Lab::start();
    let page_objects = || items(&lab, "services,networkpolicies -A -l app.kubernetes.io/component=monitor");
    let mut values = json!({"monitor": {
        "enabled": true, "within": "3m", "notifyAfter": "1h", "notifyFormat": "json",
        "heartbeatUrl": "https://check.example/a?b=c",
    }});
    helm_upgrade(&lab, &values).ok();
    let container = monitor(&lab)["containers"][0].take();
    for flag in ["--within=3m", "--notify-after=1h", "--page-listen=127.0.0.1:8090"] {
        assert!(has(&container["args"], flag), "{container}");
    }
    for (name, value) in [
        ("OUTLIVE_NOTIFY_FORMAT", "json"),
        ("OUTLIVE_HEARTBEAT_URL", "https://check.example/a?b=c"),
        ("OUTLIVE_NOTIFY_DIR", container["volumeMounts"][0]["mountPath"].as_str().unwrap()),
    ] {
        assert!(has(&container["env"], json!({"name": name, "value": value})), "{container}");
    }
    assert!(page_objects().is_empty());

    values["monitor"]["extraArgs"] = json!(["--within=5m", "--notify-after", "2h"]);
    values["monitor"]["service"] = json!({"enabled": true, "port": 80});
    helm_upgrade(&lab, &values).ok();
    let container = monitor(&lab)["containers"][0].take();
    for flag in ["--within", "--notify-after"] {
        assert_eq!(container["args"].to_string().matches(flag).count(), 1, "{container}");
    }
    assert!(has(&container["args"], "--within=5m") && has(&container["args"], "--page-listen=[::]:8090"));
    assert!(has(&container["ports"], json!({"name": "page", "containerPort": 8090, "protocol": "TCP"})));
    let [service, policy] = page_objects().try_into().unwrap();
    assert_eq!(
        service["spec"]["ports"],
        json!([{"name": "page", "port": 80, "targetPort": "page", "protocol": "TCP"}])
    );
    let kube_system =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}});
    assert_eq!(
        policy["spec"]["ingress"],
        json!([
            {"ports": [{"port": 8080, "protocol": "TCP"}]},
            {"ports": [{"port": 8090, "protocol": "TCP"}], "from": [kube_system]},
        ])
    );

    values["monitor"]["service"]["allowFrom"] = json!([]);
    assert!(helm_upgrade(&lab, &values).ok().stdout.contains("Every Pod can read it."));
    assert_eq!(page_objects().len(), 1);
}
