//! Tests that every program takes a namespace's mode from the chart's `defaultMode`, with no flag of its own.

use outlive_lab::{CommandOutput, Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::Value;

use crate::cluster::{MODE, OUTLIVE, POLICY, words};
use crate::objects::{self, deployment, pod, seconds};
use crate::tune::pod_of;

/// Each of these namespaces runs a Deployment of its own name. Only `shop` is at `enforce`, and only by default.
const APPS: [&str; 7] = ["ignored", "kube-public", "kube-system", "legacy", "outlive-fence", "shop", "trial"];
const ONLY_SHOP_IS_TUNED: [i64; 7] = [300, 300, 300, 300, 300, 30, 300];

fn create_namespaces(lab: &Lab) {
    lab.namespace("ignored", &[(MODE, "ignore")]);
    lab.namespace("trial", &[(MODE, "warn")]);
    for name in ["legacy", "outlive-fence", "shop"] {
        lab.namespace(name, &[]);
    }
}

fn apply_chart(lab: &Lab, values: &str) {
    let args = format!(
        "template outlive manifests/chart -n {NAMESPACE} --set createNamespace=true \
         --set excludedNamespaces={{legacy}} --set {values}"
    );
    lab.kubectl_stdin("apply -f -", &lab.helm(&args).ok().stdout).ok();
}

fn dry_run(lab: &Lab, namespace: &str, object: &Value) -> CommandOutput {
    let args = format!("create -n {namespace} --dry-run=server --validate=false -o json -f -");
    lab.kubectl_stdin(&args, &object.to_string())
}

fn outlive(lab: &Lab, args: &str) -> CommandOutput {
    lab.run(OUTLIVE, args, &lab.kubeconfig())
}

fn running_seconds(lab: &Lab) -> [i64; 7] {
    APPS.map(|app| seconds(&pod_of(lab, app))[0])
}

#[test]
#[ignore = "slow"]
fn slow_every_program_agrees_on_the_default_mode() {
    let lab = Lab::builder().nodes(&["a", "b"]).start();
    create_namespaces(&lab);
    for app in APPS {
        lab.apply(app, &deployment(app).to_string()).ok();
    }
    assert_eq!(running_seconds(&lab), [300; 7]);

    let _webhook = lab.install_with(OUTLIVE, "--default-mode=enforce");
    let status = outlive(&lab, "status");
    let differs = "default mode is enforce, but its registration says none";
    assert!(status.status == Some(1) && words(&status.stdout).contains(differs), "{status}");

    apply_chart(&lab, "defaultMode=enforce,monitor.enabled=true,monitor.tune=true,rewriter.enabled=true");
    let server = lab.get(&format!("deployment outlive -n {NAMESPACE}"));
    let args = server["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    assert!(args.contains(&"--default-mode=enforce".into()), "{args:?}");

    check_the_webhook(&lab);
    check_status(&lab);
    check_scan_and_doctor(&lab);
    check_tune_and_the_monitor(&lab);
    check_the_add_ons_confinement(&lab);
    check_the_other_labels(&lab);
}

fn check_the_webhook(lab: &Lab) {
    let new_pod = objects::pod_of("ReplicaSet");
    eventually("only the new Pods of shop are tuned", PATIENCE, || {
        let tuned = APPS.map(|app| seconds(&dry_run(lab, app, &new_pod).ok().json())[0]);
        if tuned == ONLY_SHOP_IS_TUNED { Ok(()) } else { Err(format!("{tuned:?}")) }
    });
    eventually("shop denies a bare Pod", PATIENCE, || !dry_run(lab, "shop", &pod("bare")).success());
    let judged = |app: &&str| !dry_run(lab, app, &pod("bare")).stderr.is_empty();
    assert_eq!(APPS.into_iter().filter(judged).collect::<Vec<_>>(), ["shop", "trial"]);
    assert_eq!(lab.kubectl("create namespace fresh").ok().stderr, "");
}

fn check_status(lab: &Lab) {
    let text = words(&outlive(lab, "status").ok().stdout);
    for line in ["Its default mode is enforce", "shop enforce (default)", "trial warn", "ignored ignore"] {
        assert!(text.contains(line), "{line}? {text}");
    }
    for name in ["kube-", "legacy", "outlive-fence"] {
        assert!(!text.contains(name), "{name}? {text}");
    }
}

fn check_scan_and_doctor(lab: &Lab) {
    let report = outlive(lab, "scan -A -o json --fail-on never").json();
    let untuned: Vec<_> =
        report["untuned"].as_array().unwrap().iter().map(|each| &each["namespace"]).collect();
    assert_eq!(untuned, ["shop"]);

    let kinds = "nodes,namespaces,pods,deployments,replicasets,mutatingwebhookconfigurations";
    let dump = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&dump, &lab.kubectl(&format!("get {kinds} -A -o json")).ok().stdout).unwrap();
    for source in [String::new(), format!("--from {}", dump.path().display())] {
        let advice = outlive(lab, &format!("doctor -o json {source}"));
        assert!(advice.stdout.contains("\"outlive tune -n shop\""), "{advice}");
        assert!(advice.stdout.contains("kubectl label namespace trial"), "{advice}");
    }
}

fn check_tune_and_the_monitor(lab: &Lab) {
    outlive(lab, "tune -A").ok();
    assert_eq!(running_seconds(lab), ONLY_SHOP_IS_TUNED);
    assert!(
        words(&outlive(lab, "tune -n legacy").failed().stderr).contains("excludedNamespaces names legacy")
    );

    lab.kubectl(&format!("label namespace shop {MODE}=ignore")).ok();
    outlive(lab, "tune -n shop --undo").ok();
    assert!(words(&outlive(lab, "tune -n shop").failed().stderr).contains("is not at enforce"));
    assert_eq!(running_seconds(lab), [300; 7]);

    lab.kubectl(&format!("label namespace shop {MODE}-")).ok();
    let as_the_monitor = lab.kubeconfig_for(NAMESPACE, "outlive-monitor");
    let monitor = lab.spawn(OUTLIVE, "monitor --tune --interval 1", &as_the_monitor);
    eventually("the monitor has tuned shop", PATIENCE, || {
        if seconds(&pod_of(lab, "shop"))[0] == 30 { Ok(()) } else { Err(monitor.logs()) }
    });
    assert_eq!(running_seconds(lab), ONLY_SHOP_IS_TUNED);
}

fn check_the_add_ons_confinement(lab: &Lab) {
    let account = |name| format!("--as system:serviceaccount:{NAMESPACE}:outlive-{name} --dry-run=server");
    let monitor_may_write = |app: &&str| {
        let name = pod_of(lab, app)["metadata"]["name"].as_str().unwrap().to_owned();
        let patch = serde_json::json!({"metadata": {"annotations": {"outlive.dev/tuned": "changed"}}});
        lab.kubectl(&format!("patch pod -n {app} {name} -p '{patch}' {}", account("monitor"))).success()
    };
    assert_eq!(APPS.into_iter().filter(monitor_may_write).collect::<Vec<_>>(), ["shop"]);

    let mut rewritten = deployment("rewritten");
    rewritten["metadata"]["annotations"] = serde_json::json!({"outlive.dev/rewritten": "{}"});
    let rewriter_may_write = |app: &&str| {
        let args = format!("create -n {app} --validate=false -f - {}", account("rewriter"));
        lab.kubectl_stdin(&args, &rewritten.to_string()).success()
    };
    assert_eq!(APPS.into_iter().filter(rewriter_may_write).collect::<Vec<_>>(), ["shop"]);
}

/// The preview, the policy's label and the annotation `on-node-loss` must all work without the mode's label.
fn check_the_other_labels(lab: &Lab) {
    lab.apply("ignored", &pod("bare").to_string()).ok();
    let preview = lab.kubectl(&format!("label namespace ignored {MODE}-")).ok().warnings();
    assert!(preview.iter().any(|line| line.contains("bare-pod (deny): Pod/bare")), "{preview:?}");

    lab.kubectl("annotate namespace ignored outlive.dev/on-node-loss=accept").ok();
    eventually("its bare Pods are accepted", PATIENCE, || dry_run(lab, "ignored", &pod("other")).success());

    let policy = "--from-literal 'policy.yaml=rules: {bare-pod: warn}'";
    lab.kubectl(&format!("-n {NAMESPACE} create configmap mild {policy}")).ok();
    lab.kubectl(&format!("label namespace shop {POLICY}=mild")).ok();
    eventually("shop follows its policy", PATIENCE, || dry_run(lab, "shop", &pod("bare")).success());
}

#[test]
fn failing_closed_follows_the_default_mode_and_never_refuses_a_controllers_pod() {
    let lab = Lab::start();
    create_namespaces(&lab);
    lab.namespace("misspelt", &[(MODE, "enfroce")]);
    lab.namespace("strict", &[(MODE, "enforce")]);
    let refusing = |object: &Value| {
        let namespaces = APPS.into_iter().chain(["misspelt", "strict"]);
        let refuses = |name: &&str| dry_run(&lab, name, object).stderr.contains("failed calling webhook");
        namespaces.filter(refuses).collect::<Vec<_>>()
    };

    apply_chart(&lab, "failClosed=true,defaultMode=enforce");
    eventually("bare Pods are refused at enforce", PATIENCE, || refusing(&pod("bare")) == ["shop", "strict"]);
    dry_run(&lab, "shop", &objects::pod_of("ReplicaSet")).ok();

    apply_chart(&lab, "failClosed=true,defaultMode=warn");
    eventually("only the label refuses them", PATIENCE, || refusing(&pod("bare")) == ["strict"]);

    let unknown = lab.helm("template outlive manifests/chart --set defaultMode=ignore");
    assert!(unknown.failed().stderr.contains("defaultMode"));
}
