//! Tests what the user is told, and which Deployment results, when a bare Pod is applied.

use outlive_lab::{PATIENCE, eventually};
use serde_json::{Value, json};

use super::{bare_pods, deployments, namespace, running, settled, shared};
use crate::cluster::AdmissionOutput;
use crate::objects::{WithField, claim, claim_volumes, deployment, pod, seconds};

#[test]
fn a_bare_pod_becomes_a_deployment_whose_pod_runs() {
    let namespace = namespace(shared(), "enforce");
    namespace.kubectl("create priorityclass rewritten --value 7").ok();
    let sensor = pod("sensor")
        .with("metadata/labels/app", "sensor")
        .with("metadata/annotations/note", "kept")
        .with("spec/priorityClassName", "rewritten");
    assert!(namespace.apply(&sensor).assert_warned("bare-pod").contains("will become Deployment sensor"));

    let [made] = &settled(&namespace)[..] else { panic!("not one Deployment") };
    let template = &made["spec"]["template"];
    assert_eq!((&made["metadata"]["name"], &made["spec"]["replicas"]), (&json!("sensor"), &json!(1)));
    assert_eq!(made["metadata"]["annotations"]["outlive.dev/requested-by"], "admin");
    assert_eq!(template["metadata"]["annotations"], json!({"note": "kept"}));
    for injected in ["priority", "preemptionPolicy", "tolerations", "volumes", "schedulingGates"] {
        assert_eq!(template["spec"][injected], Value::Null, "{injected}");
    }
    let runs = &running(&namespace, 1)[0];
    assert_eq!((&runs["metadata"]["labels"]["app"], seconds(runs)), (&json!("sensor"), [30, 30]));
}

#[test]
fn odd_names_and_pods_with_the_same_labels_or_none_each_get_their_own_pod() {
    let namespace = namespace(shared(), "enforce");
    let twin = |name: &str| pod(name).with("metadata/labels/app", "web");
    namespace.apply(&deployment("web")).ok();
    for each in
        [twin("one"), twin("a.b.c"), pod(&"x".repeat(242)), pod("").with("metadata/generateName", "made-")]
    {
        namespace.send("create", &each).ok();
    }
    assert_eq!(settled(&namespace).len(), 5);
    running(&namespace, 5);
}

#[test]
fn the_longest_name_runs_or_is_denied_where_the_controller_cannot_handle_it() {
    let namespace = namespace(shared(), "enforce");
    let minor = namespace.lab.api().get("/version").unwrap().json().unwrap()["minor"]
        .as_str()
        .unwrap()
        .parse::<u32>()
        .unwrap();
    let output = namespace.apply(&pod(&"x".repeat(253)));
    if minor < 34 {
        assert!(output.failed().stderr.contains("Shorten the name"));
    } else {
        output.ok();
        running(&namespace, 1);
    }
}

#[test]
fn the_same_file_changes_nothing_and_a_changed_one_updates_the_deployment() {
    let namespace = namespace(shared(), "enforce");
    namespace.apply(&pod("p")).ok();
    settled(&namespace);
    namespace.kubectl("scale deployment p --replicas 2").ok();
    let before = deployments(&namespace).remove(0);
    assert!(namespace.apply(&pod("p")).assert_warned("bare-pod").contains("will stay as it is"));
    assert_eq!(settled(&namespace)[0]["metadata"]["generation"], before["metadata"]["generation"]);

    let changed = pod("p").with("spec/containers", json!([{"name": "app", "image": "app:2"}]));
    assert!(namespace.apply(&changed).assert_warned("bare-pod").contains("will update Deployment p"));
    let after = settled(&namespace).remove(0);
    assert_eq!(after["spec"]["template"]["spec"]["containers"][0]["image"], "app:2");
    assert_eq!(
        (&after["metadata"]["uid"], &after["spec"]["replicas"]),
        (&before["metadata"]["uid"], &json!(2))
    );
}

#[test]
fn a_single_node_volume_means_recreate_and_its_warning() {
    let namespace = namespace(shared(), "enforce");
    for (name, mode, rules) in
        [("a", "ReadWriteOnce", &["bare-pod", "rwo-recreate"][..]), ("b", "ReadWriteMany", &["bare-pod"])]
    {
        namespace.apply(&claim(name, mode)).ok();
        assert_eq!(
            Vec::from_iter(
                namespace.apply(&pod(name).with("spec/volumes", claim_volumes(name))).ok().rules()
            ),
            rules
        );
    }
    let strategies: Vec<_> =
        settled(&namespace).iter().map(|each| each["spec"]["strategy"]["type"].clone()).collect();
    assert_eq!(strategies, ["Recreate", "RollingUpdate"]);
}

#[test]
fn what_cannot_be_rewritten_is_denied_with_the_reason() {
    let namespace = namespace(shared(), "enforce");
    namespace.apply(&deployment("taken")).ok();
    for (refused, reason) in [
        (pod("p").with("spec/nodeName", "a"), "Remove it, or use a nodeSelector"),
        (pod("p").with("spec/activeDeadlineSeconds", 60), "activeDeadlineSeconds"),
        (pod("taken"), "outlive did not make it"),
        (pod("p").with("metadata/annotations", json!({"meta.helm.sh/release-name": "r"})), "Helm manages it"),
        (
            pod("p").with("metadata/annotations", json!({"argocd.argoproj.io/tracking-id": "t"})),
            "Argo CD manages it",
        ),
        (
            pod("p").with("metadata/labels", json!({"kustomize.toolkit.fluxcd.io/name": "k"})),
            "Flux manages it",
        ),
    ] {
        let output = namespace.apply(&refused);
        output.assert_denied("bare-pod");
        assert!(output.stderr.contains(reason), "{output}");
    }
}

#[test]
fn a_copy_made_by_kubectl_debug_never_becomes_a_deployment() {
    let namespace = namespace(shared(), "enforce");
    namespace.apply(&deployment("web")).ok();
    let original = running(&namespace, 1).remove(0);
    crate::bare_pods::make_debug_copies(&namespace, original["metadata"]["name"].as_str().unwrap());
    let copies = bare_pods(&namespace);
    let names: Vec<_> = copies.iter().map(|copy| &copy["metadata"]["name"]).collect();
    assert_eq!(names, ["added", "interactive", "other-command", "other-image"]);
    assert!(copies.iter().all(|copy| copy["spec"]["schedulingGates"].is_null()));
    assert_eq!(deployments(&namespace).len(), 1);

    let strict = shared().namespace_under("{builtinExemptions: false, rules: {bare-pod: rewrite}}");
    strict.apply(&deployment("web")).ok();
    let original = running(&strict, 1).remove(0);
    let name = original["metadata"]["name"].as_str().unwrap();
    let denial = strict.kubectl(&format!("debug {name} --copy-to copy --image tools:1 --profile general"));
    assert!(denial.failed().stderr.contains("it is a copy made by kubectl debug"));
}

#[test]
fn without_the_add_on_rewrite_denies_and_says_why() {
    let output = crate::cluster::shared().namespace_under("rules: {bare-pod: rewrite}").apply(&pod("p"));
    output.assert_denied("bare-pod");
    assert!(output.stderr.contains("manifests/rewrite.yaml"), "{output}");
}

#[test]
fn a_dry_run_and_a_pod_that_pod_security_forbids_leave_nothing() {
    let namespace = namespace(shared(), "enforce");
    namespace.dry_run(&pod("dry")).assert_warned("bare-pod");
    namespace
        .kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce=baseline", namespace.name))
        .ok();
    let host = pod("host").with("spec/hostPID", true);
    eventually("Pod Security holds", PATIENCE, || {
        namespace.dry_run(&host).stderr.contains("violates PodSecurity")
    });
    let _ = namespace.apply(&host).failed();
    namespace.apply(&pod("later")).ok();
    assert_eq!(
        settled(&namespace).iter().map(|each| &each["metadata"]["name"]).collect::<Vec<_>>(),
        ["later"]
    );
}

#[test]
fn audit_and_warn_only_report() {
    let audit = namespace(shared(), "audit");
    let warn = namespace(shared(), "warn");
    audit.apply(&pod("p")).assert_silent();
    assert!(warn.apply(&pod("p")).assert_warned("bare-pod").contains("would become Deployment p"));
    for namespace in [audit, warn] {
        eventually("it is recorded", PATIENCE, || {
            namespace.list("events").iter().any(|event| event["reason"] == "WouldRewrite")
        });
        assert_eq!(
            (&bare_pods(&namespace)[0]["spec"]["schedulingGates"], deployments(&namespace).len()),
            (&Value::Null, 0)
        );
    }
}

#[test]
#[ignore = "needs OUTLIVE_CORPUS"]
fn every_bare_pod_of_the_corpus_converts_or_is_refused_with_a_reason() {
    let corpus = std::path::PathBuf::from(std::env::var_os("OUTLIVE_CORPUS").expect("set OUTLIVE_CORPUS"));
    let mut converted = 0;
    for file in corpus.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        for document in
            text.split("\n---").filter(|document| document.lines().any(|line| line.trim_end() == "kind: Pod"))
        {
            let namespace = namespace(shared(), "enforce");
            let mut pod =
                namespace.lab.kubectl_stdin("create --dry-run=client -o json -f -", document).json();
            pod["metadata"]["namespace"] = namespace.name.as_str().into();
            let output = namespace.apply(&pod);
            if output.success() {
                assert_eq!(settled(&namespace).len(), 1, "{}", file.display());
                converted += 1;
            } else {
                assert!(output.stderr.contains("cannot be rewritten: "), "{output}");
            }
        }
    }
    println!("{converted} Pods converted");
    assert!(converted > 0);
}
