//! `outlive fence add` edits the fencer's ConfigMap and Secret, unless a tool manages them.

use std::net::Ipv4Addr;
use std::path::Path;

use outlive_lab::{FENCE_NAMESPACE, Lab, Plug};
use serde_json::json;

use super::assert_says;
use crate::cluster::OUTLIVE;

#[test]
fn a_device_goes_into_the_cluster_unless_a_tool_manages_its_objects() {
    let lab = Lab::start();
    for node in ["srv-1", "srv-2", "srv-3"] {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}});
        lab.kubectl_stdin("create -f -", &node.to_string()).ok();
    }
    let [first, second, third] = [(); 3].map(|()| Plug::new(Ipv4Addr::LOCALHOST.into(), |_| {}));
    let shell = |script: &str| {
        let path = std::env::join_paths([lab.programs(), Path::new(OUTLIVE).parent().unwrap()]).unwrap();
        let mut shell = lab.command("/bin/bash", &lab.kubeconfig());
        let output = shell.env("PATH", path).current_dir(lab.folder()).args(["-c", script]).output().unwrap();
        assert!(output.status.success(), "`{script}` failed: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let add = |args: &str| lab.run(OUTLIVE, &format!("fence add --yes {args}"), &lab.kubeconfig());
    let kubectl = |args: &str| lab.kubectl(&format!("-n {FENCE_NAMESPACE} {args}")).ok().stdout.clone();
    let data = |kind: &str| lab.get(&format!("-n {FENCE_NAMESPACE} {kind} outlive-fence"))["data"].take();

    assert_says(&add(&format!("srv-1 --tasmota {}", first.url())), "install the fencer first");
    lab.namespace(FENCE_NAMESPACE, &[]);
    assert_says(&add(&format!("srv1 --tasmota {}", first.url())), "no node \"srv1\"; did you mean \"srv-1\"");

    kubectl("create secret generic outlive-fence --from-literal=plugs=admin:old");
    let printed =
        shell(&format!("echo new | outlive fence add srv-1 --tasmota {} --user admin --yes", first.url()));
    assert!(!printed.contains("admin:new"), "{printed}");
    add(&format!("srv-2 --tasmota {} --credentials plugs", second.url())).ok();
    // These are admin:old and admin:new in Base64.
    let mut secrets = json!({"plugs": "YWRtaW46b2xk", "srv-1-tasmota": "YWRtaW46bmV3"});
    let entry = |node: &str, plug: &Plug, key: &str| {
        format!(
            "  {node}:\n    power:\n    - tasmota:\n        url: \"{}\"\n        credentials: {key}\n",
            plug.url()
        )
    };
    let nodes = entry("srv-1", &first, "srv-1-tasmota") + &entry("srv-2", &second, "plugs");
    let config = json!({"config.yaml": format!("version: 1\nnodes:\n{nodes}")});
    assert_eq!((&data("configmap"), &data("secret")), (&config, &secrets));

    // The command that --file prints must add its key, and keep the others.
    let add_third =
        format!("echo new | outlive fence add srv-3 --tasmota {} --user admin --yes", third.url());
    let printed = shell(&format!("{add_third} --file values.yaml"));
    let store = &printed[printed.find("(IFS=").unwrap()..printed.find("-f -\n").unwrap() + "-f -".len()];
    shell(&format!("echo old | {store}"));
    secrets["srv-3-tasmota"] = "YWRtaW46b2xk".into();
    assert_eq!(data("secret"), secrets);

    kubectl("label secret outlive-fence kustomize.toolkit.fluxcd.io/name=secrets");
    for (mark, tool) in [
        ("label configmap outlive-fence app.kubernetes.io/managed-by=Helm", "Helm"),
        ("label configmap outlive-fence helm.toolkit.fluxcd.io/name=outlive", "Flux"),
        ("annotate configmap outlive-fence argocd.argoproj.io/tracking-id=outlive:/ConfigMap:a/b", "Argo CD"),
    ] {
        kubectl(mark);
        let printed = shell(&format!("{add_third}; test $? = 1"));
        assert!(printed.contains("fence:\n  config:\n    nodes:\n      srv-3:\n"), "{printed}");
        let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains(&format!("{tool} manages it, so give srv-3 this entry")), "{printed}");
        assert!(words.contains("Flux manages it, so add the key srv-3-tasmota"), "{printed}");
    }
    assert_eq!((data("configmap"), data("secret")), (config, secrets));
    assert!([first, second, third].iter().all(|plug| plug.commands().is_empty()));
}
