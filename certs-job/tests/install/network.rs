//! The chart's ports, and the webhook on its node's network.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::json;

use crate::items;

const TEMPLATE: &str = "template outlive manifests/chart -n outlive-system --set createNamespace=true";

#[test]
fn on_the_host_network_it_takes_the_given_ports_and_rolls_out_without_a_spare_node() {
    let lab = Lab::builder().nodes(&["a", "b"]).start();
    for tag in ["old", "new"] {
        let manifest =
            lab.helm(&format!("{TEMPLATE},hostNetwork=true,port=9443,metricsPort=9080,image.tag={tag}"));
        assert_eq!(lab.kubectl_stdin("apply -f -", &manifest.ok().stdout).ok().warnings(), [""; 0]);
        eventually("both replicas run the image", PATIENCE, || {
            let pods = items(&lab, "pods -n outlive-system -l app.kubernetes.io/component=webhook");
            let running = pods.iter().filter(|pod| pod["status"]["phase"] == "Running");
            running.filter(|pod| pod["spec"]["containers"][0]["image"] == format!("outlive:{tag}")).count()
                == 2
        });
    }

    let pod = &items(&lab, "pods -n outlive-system -l app.kubernetes.io/component=webhook")[0]["spec"];
    let container = &pod["containers"][0];
    assert_eq!(pod["hostNetwork"], true);
    assert_eq!(
        container["args"].as_array().unwrap()[1..3],
        ["--listen=[::]:9443", "--probe-listen=[::]:9080"]
    );
    let service = lab.get("service outlive -n outlive-system");
    let mut routes = Vec::new();
    for port in service["spec"]["ports"].as_array().unwrap() {
        let target =
            container["ports"].as_array().unwrap().iter().find(|each| each["name"] == port["targetPort"]);
        routes.push(json!([port["port"], target.unwrap()["hostPort"]]));
    }
    assert_eq!(routes, [json!([8443, 9443]), json!([8080, 9080])]);
}

#[test]
fn a_port_that_cannot_work_is_refused() {
    let lab = Lab::start();
    lab.helm(&format!("{TEMPLATE},port=10250")).ok();
    for (values, cause) in [
        ("port=8080", "must differ"),
        ("port=10250,hostNetwork=true", "the kubelet's"),
        ("port=443", "port"),
        ("port=null", "port"),
    ] {
        let refusal = lab.helm(&format!("{TEMPLATE},{values}")).failed();
        assert!(refusal.stderr.contains(cause), "{refusal}");
    }
}
