//! Tests the examples for Flux and Argo CD, and the commands of `docs/gitops.md`. No controller of either tool runs.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use outlive_lab::{CommandOutput, Lab, NAMESPACE, PATIENCE, Plug, eventually, repository};
use serde_json::{Value, json};

use crate::cluster::{OUTLIVE, shared, unique};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const REGISTRATIONS: &str = "mutatingwebhookconfiguration/outlive validatingwebhookconfiguration/outlive";

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn parse(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

fn write(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

#[track_caller]
fn replaced(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "no {old} in {text}");
    text.replace(old, new)
}

/// Returns the folder that holds `flux`, `argocd` and `yq`.
fn tools() -> PathBuf {
    let folder = std::env::var_os("OUTLIVE_GITOPS_TOOLS");
    PathBuf::from(folder.expect("OUTLIVE_GITOPS_TOOLS must name the folder of install-gitops-tools.sh"))
        .join("bin")
}

/// Returns the first block of code under a heading of the page.
fn code_under(heading: &str) -> String {
    let page = read("docs/gitops.md");
    let (_, section) = page.split_once(&format!("# {heading}\n")).expect("the page has the heading");
    let block = section.split("```").nth(1).expect("the section has code");
    let (_language, code) = block.split_once('\n').unwrap();
    code.to_owned()
}

fn render(lab: &Lab, values: &str) -> String {
    let args = format!("template outlive manifests/chart -n {NAMESPACE} -f -");
    lab.helm_stdin(&args, values).ok().stdout.clone()
}

#[test]
fn the_examples_name_this_version_of_the_chart() {
    assert_eq!(parse(&read("examples/flux/source.yaml"))["spec"]["ref"]["tag"], VERSION);
    let application = parse(&read("examples/argocd/application.yaml"));
    assert_eq!(application["spec"]["sources"][0]["targetRevision"], VERSION);
}

#[test]
fn a_device_that_is_added_to_an_examples_values_reaches_the_fencers_config_map() {
    let lab = &shared().lab;
    let plug = Plug::new(Ipv4Addr::LOCALHOST.into(), |_| {});
    for example in ["flux", "argocd"] {
        let original = read(&format!("examples/{example}/values.yaml"));
        let file = lab.folder().join(unique(example)).join("values.yaml");
        write(&file, &original);
        let add = format!("fence add wrk-2 --tasmota {} --file '{}' --yes", plug.url(), file.display());
        lab.run(OUTLIVE, &add, &lab.kubeconfig()).ok();

        let edited = fs::read_to_string(&file).unwrap();
        assert!(original.lines().all(|line| edited.contains(line)), "{edited}");
        let objects: Vec<Value> = serde_saphyr::from_multiple(&render(lab, &edited)).unwrap();
        let config = objects.iter().find_map(|object| object["data"]["config.yaml"].as_str()).unwrap();
        assert_eq!(parse(config)["nodes"]["wrk-2"]["power"][0]["tasmota"]["url"], plug.url());
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_sync_finds_no_drift_and_keeps_what_outlive_wrote() {
    let lab = Lab::start();
    lab.namespace(NAMESPACE, &[]);
    let manifest = render(&lab, &read("examples/argocd/values.yaml"));
    assert!(!manifest.contains("helm.sh/hook"), "Argo CD does not run hooks as Helm does");
    assert!(!manifest.contains("name: outlive-fence-state\n"), "a sync must not own the fencer's state");
    let send = |verb: &str| lab.kubectl_stdin(&format!("{verb} --field-manager gitops -f -"), &manifest);
    send("apply --server-side --force-conflicts").ok();

    let certs = Path::new(OUTLIVE).with_file_name("outlive-certs");
    let certs = if certs.exists() { certs } else { outlive_lab::workspace_binary("outlive-certs") };
    lab.run(certs, "", &lab.kubeconfig_for(NAMESPACE, "outlive-certs")).ok();
    let record = format!("configmap outlive-outages -n {NAMESPACE}");
    lab.kubectl(&format!("patch {record} -p '{}'", json!({"data": {"outages.json": "a record"}}))).ok();
    let bundles = || {
        let bundles = "-o jsonpath={.items[*].webhooks[*].clientConfig.caBundle}";
        lab.kubectl(&format!("get {REGISTRATIONS} {bundles}")).ok().stdout.trim().to_owned()
    };
    let (bundles_before, authority_before) = (bundles(), lab.webhook_ca());
    assert_ne!(bundles_before, "");

    send("diff --server-side --force-conflicts").ok();
    send("apply --server-side --force-conflicts").ok();
    assert_eq!(bundles(), bundles_before);
    assert_eq!(lab.webhook_ca(), authority_before);
    assert_eq!(lab.get(&record)["data"]["outages.json"], "a record");

    // The page warns of this. Kubernetes refuses to replace a Job.
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&manifest).unwrap();
    objects.retain(|object| object.is_object() && object["kind"] != "Job");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    lab.kubectl_stdin("replace -f -", &list.to_string()).ok();
    assert_eq!(bundles(), "");
    assert_eq!(lab.get(&record)["data"], Value::Null);
}

#[test]
#[ignore = "needs OUTLIVE_GITOPS_TOOLS"]
fn slow_the_crds_of_flux_accept_the_example_and_refuse_a_misspelt_field() {
    let lab = Lab::start();
    let export = "install --export --components source-controller,kustomize-controller,helm-controller";
    let flux = lab.run(tools().join("flux"), export, &lab.kubeconfig());
    let objects: Vec<Value> = serde_saphyr::from_multiple(&flux.ok().stdout).unwrap();
    for definition in objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
        lab.kubectl_stdin("create -f -", &definition.to_string()).ok();
    }
    lab.namespace("flux-system", &[]);

    let apply = |manifest: &str| lab.kubectl_stdin("apply --server-side --validate=strict -f -", manifest);
    let example = lab.kubectl("kustomize examples/flux").ok().stdout.clone();
    let example = format!("{example}---\n{}", code_under("Secrets"));
    eventually("the API server serves the CRDs, and accepts the example", PATIENCE, || {
        let applied = apply(&example);
        anyhow::ensure!(applied.success(), "{applied}");
        Ok(())
    });

    // The release's references lead to its chart and to the file's values.
    let release = lab.get(&format!("helmrelease outlive -n {NAMESPACE}"))["spec"].take();
    let follow = |reference: &Value| {
        let [kind, name] = ["kind", "name"].map(|key| reference[key].as_str().unwrap());
        lab.get(&format!("{kind} {name} -n {NAMESPACE}"))
    };
    assert_eq!(follow(&release["chartRef"])["spec"]["ref"]["tag"], VERSION);
    let values = &release["valuesFrom"][0];
    assert_eq!(
        follow(values)["data"][values["valuesKey"].as_str().unwrap()],
        read("examples/flux/values.yaml")
    );

    for (right, wrong) in [
        ("driftDetection", "driftDetecton"),
        ("layerSelector", "layerSelecter"),
        ("decryption", "decription"),
    ] {
        let refusal = apply(&replaced(&example, right, wrong)).failed();
        assert!(refusal.stderr.contains(&format!(".spec.{wrong}")), "{refusal}");
    }
}

/// Argo CD's command line holds no CRD, but it has the types that the CRD is generated from. Reading a file into them
/// drops each unknown field and adds each required one, so a valid Application comes back as it was.
#[test]
#[ignore = "needs OUTLIVE_GITOPS_TOOLS"]
fn slow_argo_cd_knows_every_field_of_the_example_and_not_a_misspelt_one() {
    let lab = &shared().lab;
    let file = lab.folder().join("application.yaml");
    let as_argo_cd_reads = |application: &str| {
        write(&file, application);
        let args = format!("admin app generate-spec --output json --file '{}'", file.display());
        let mut read = lab.run(tools().join("argocd"), &args, &lab.kubeconfig()).json();
        // The command prints no object's namespace.
        read["metadata"]["namespace"] = json!("argocd");
        read
    };
    let example = read("examples/argocd/application.yaml");
    assert_eq!(as_argo_cd_reads(&example), parse(&example));
    for (right, wrong) in
        [("selfHeal:", "selfheal:"), ("valueFiles:", "valuesFiles:"), ("  project: default\n", "")]
    {
        let broken = replaced(&example, right, wrong);
        assert_ne!(as_argo_cd_reads(&broken), parse(&broken), "{right}");
    }
}

/// Runs the page's commands under `heading` in the folder `site`.
fn run_page(lab: &Lab, heading: &str, site: &Path, chart: &Path) -> CommandOutput {
    let folders = [tools(), lab.programs().to_owned(), Path::new(OUTLIVE).parent().unwrap().to_owned()];
    let path = std::env::join_paths(folders).unwrap();
    let script = site.join("ci.sh");
    write(&script, &code_under(heading));
    let args = format!(
        "-C '{}' 'PATH={}' 'CHART={}' VERSION={VERSION} /bin/bash -e -o pipefail ci.sh",
        site.display(),
        path.display(),
        chart.display()
    );
    lab.run("/usr/bin/env", &args, &lab.kubeconfig())
}

#[test]
#[ignore = "needs OUTLIVE_GITOPS_TOOLS"]
fn slow_the_pages_commands_pass_the_examples_values_and_stop_a_misspelt_key() {
    let lab = &shared().lab;
    let site = lab.folder().join(unique("site"));
    let check = |values: &str| {
        write(&site.join("outlive/values.yaml"), values);
        run_page(lab, "outlive's own values", &site, &repository().join("manifests/chart"))
    };
    let values = read("examples/flux/values.yaml");
    check(&values).ok();
    check(&read("examples/argocd/values.yaml")).ok();

    let line = values.lines().position(|line| line.contains("mode: observe")).unwrap() + 1;
    let refusal = check(&replaced(&values, "mode: observe", "mdoe: observe")).failed();
    assert!(refusal.stderr.contains(&format!("outlive/values.yaml:{line}:")), "{refusal}");
    let refusal = check(&replaced(&values, "spreadReplicas", "spreadReplica")).failed();
    assert!(refusal.stderr.contains("spreadReplica"), "{refusal}");
}

#[test]
#[ignore = "needs OUTLIVE_GITOPS_TOOLS"]
fn slow_the_pages_commands_check_a_chart_with_the_values_of_its_release_or_application() {
    let lab = &shared().lab;
    let site = lab.folder().join(unique("site"));
    let chart = site.join("chart");
    write(&chart.join("Chart.yaml"), &format!("{{apiVersion: v2, name: shop, version: {VERSION}}}"));
    let pod = crate::objects::pod("debug");
    write(
        &chart.join("templates/pod.yaml"),
        &["{{ if .Values.debug }}", &pod.to_string(), "{{ end }}"].join("\n"),
    );
    write(&chart.join("templates/web.yaml"), &crate::objects::deployment("web").to_string());
    write(&site.join("apps/shop/kustomization.yaml"), "resources: [release.yaml, other.yaml]");
    let release = |name: &str, debug: bool| {
        json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease",
            "metadata": {"name": name}, "spec": {"values": {"debug": debug}},
        })
    };

    for debug in [false, true] {
        write(&site.join("apps/shop/release.yaml"), &release("shop", debug).to_string());
        write(&site.join("apps/shop/other.yaml"), &release("other", !debug).to_string());
        let application = json!({"spec": {"source": {"helm": {"valuesObject": {"debug": debug}}}}});
        write(&site.join("apps/shop/application.yaml"), &application.to_string());
        for heading in ["The workloads of a HelmRelease", "The workloads of an Application"] {
            let checked = run_page(lab, heading, &site, &chart);
            assert_eq!(checked.status, Some(i32::from(debug)), "{checked}");
            assert_eq!(checked.stdout.contains("bare-pod"), debug, "{checked}");
        }
    }
}
