//! Reviews sent straight to outlive, OPA and the floor by h2load.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::measure::{Samples, compare, cpu_seconds, interleaved, peak_mib, program};
use crate::objects::{claim, deployment, pod};
use crate::{OUTLIVE, api_server};

pub const OPA_PORT: u16 = 9001;
pub const FLOOR_PORT: u16 = 9002;

struct Target {
    url: String,
    process: u32,
    /// Enough to take about a second.
    requests: usize,
}

impl Target {
    fn load(&self, review: &Path, requests: usize, flags: &[&str]) {
        let mut command = Command::new(program("h2load"));
        command
            .args(["--h1", "-c16", &format!("-n{requests}"), "-H", "content-type: application/json", "-d"])
            .arg(review)
            .args(flags);
        let report = String::from_utf8(command.arg(&self.url).output().unwrap().stdout).unwrap();
        assert!(report.contains(&format!("status codes: {requests} 2xx")), "{report}");
    }

    fn cpu_micros(&self, review: &Path) -> f64 {
        let before = cpu_seconds(self.process);
        self.load(review, self.requests, &[]);
        (cpu_seconds(self.process) - before) * 1e6 / self.requests as f64
    }

    /// At 400 requests a second.
    fn p99_millis(&self, review: &Path) -> f64 {
        let log = tempfile::NamedTempFile::new().unwrap();
        self.load(review, 800, &["--rps=25", &format!("--log-file={}", log.path().display())]);
        let text = std::fs::read_to_string(log).unwrap();
        // Each connection's first request follows its handshake.
        Samples(
            text.lines()
                .skip(16)
                .map(|line| line.split('\t').nth(2).unwrap().parse::<f64>().unwrap() / 1000.0)
                .collect(),
        )
        .quantile(0.99)
    }

    /// The patch, and the rules that warn.
    fn answer(&self, review: &Path) -> Option<(Value, Vec<String>)> {
        let mut curl = Command::new(program("curl"));
        curl.args([
            "-sk",
            "--noproxy",
            "*",
            "-H",
            "content-type: application/json",
            "--data-binary",
            &format!("@{}", review.display()),
            &self.url,
        ]);
        let response =
            serde_json::from_slice::<Value>(&curl.output().unwrap().stdout).ok()?["response"].take();
        let patch = response["patch"]
            .as_str()
            .map(|patch| serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap());
        let warnings = response["warnings"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|each| each.as_str().unwrap().split(':').next().unwrap().to_owned());
        Some((patch.unwrap_or_default(), warnings.collect()))
    }
}

/// The review of an object as the API server completes it.
fn review(lab: &Lab, file: &str, path: &str, object: &Value) -> std::path::PathBuf {
    let stored = lab.api().post(&format!("{path}?dryRun=All"), object).unwrap().json().unwrap();
    let kind = json!({"group": if object["kind"] == "Pod" { "" } else { "apps" }, "version": "v1", "kind": object["kind"]});
    let request = json!({
        "uid": "00000000-0000-4000-8000-000000000000", "kind": kind, "namespace": "outlive", "operation": "CREATE",
        "userInfo": {"username": "someone", "groups": ["system:authenticated"]}, "object": stored,
    });
    let file = lab.folder().join(file);
    std::fs::write(
        &file,
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string(),
    )
    .unwrap();
    file
}

pub fn run() {
    let lab = api_server::lab();
    let webhook = lab.install(OUTLIVE);
    lab.namespace("outlive", &[("outlive.dev/mode", "enforce")]);
    lab.apply("outlive", &claim("db").to_string()).ok();
    let facts = json!({"cluster": {"namespaces": {"outlive": "enforce", "opa": "enforce"}, "claims": {"outlive": {"db": ["ReadWriteOnce"]}}}});
    let (ip, tls, data) = (webhook.address.ip(), webhook.tls_dir.display(), lab.folder().join("data.json"));
    std::fs::write(&data, facts.to_string()).unwrap();
    let flags = format!(
        "--addr {ip}:{OPA_PORT} --tls-cert-file {tls}/tls.crt --tls-private-key-file {tls}/tls.key benches/webhook/webhook.rego {}",
        data.display()
    );
    let opa = lab.spawn(
        program("opa"),
        &format!("run --server --skip-version-check --log-level error {flags}"),
        &lab.kubeconfig(),
    );
    let floor = lab.spawn(
        std::env::current_exe().unwrap(),
        &format!("floor {ip}:{FLOOR_PORT} {tls}"),
        &lab.kubeconfig(),
    );

    let pods = "/api/v1/namespaces/default/pods";
    let (small, large) = (
        review(&lab, "pod.json", pods, &pod("p", "web", 22)),
        review(&lab, "large.json", pods, &pod("p", "web", 400)),
    );
    let workload = review(
        &lab,
        "deployment.json",
        "/apis/apps/v1/namespaces/default/deployments",
        &deployment("db", 22),
    );
    let target = |port: u16, path: &str, process, requests| Target {
        url: format!("https://{ip}:{port}{path}"),
        process,
        requests,
    };
    let ours = |path| target(webhook.address.port(), path, webhook.id(), 16_000);
    let mutate = [
        ours("/mutate"),
        target(OPA_PORT, "/v0/data/outlive/mutate", opa.id(), 2400),
        target(FLOOR_PORT, "/mutate", floor.id(), 16_000),
    ];
    let validate = [ours("/validate"), target(OPA_PORT, "/v0/data/outlive/validate", opa.id(), 2400)];
    for (targets, review) in [(&mutate[..], &small), (&validate[..], &workload)] {
        let answers: Vec<_> = targets
            .iter()
            .map(|target| eventually("it answers", PATIENCE, || target.answer(review)))
            .collect();
        assert!(
            answers.iter().all(|answer| *answer == answers[0]) && answers[0] != (Value::Null, Vec::new()),
            "{answers:?}"
        );
    }

    let size = |file: &Path| file.metadata().unwrap().len() as f64 / 1000.0;
    let [ours, theirs, least] =
        interleaved(|at| [mutate[at].cpu_micros(&small), mutate[at].p99_millis(&small)]);
    compare(
        &format!("CPU per `/mutate`, {:.1} KB", size(&small)),
        "µs",
        &ours[0],
        ("OPA", &theirs[0]),
        Some(0.1),
    );
    compare("the same", "µs", &ours[0], ("floor", &least[0]), Some(2.0));
    compare("its p99 at 400 a second", "ms", &ours[1], ("OPA", &theirs[1]), Some(1.0 / 3.0));
    let [checks, theirs] =
        interleaved(|at| [validate[at].cpu_micros(&workload), validate[at].p99_millis(&workload)]);
    compare(
        &format!("CPU per `/validate`, {:.1} KB", size(&workload)),
        "µs",
        &checks[0],
        ("OPA", &theirs[0]),
        Some(0.1),
    );
    compare("its p99 at 400 a second", "ms", &checks[1], ("OPA", &theirs[1]), Some(1.0 / 3.0));
    let [memory, theirs] = [webhook.id(), opa.id()].map(|process| Samples(vec![peak_mib(process).unwrap()]));
    compare("peak memory in those runs", "MiB", &memory, ("OPA", &theirs), Some(0.5));
    let [[tenfold]] = interleaved(|_| {
        [Target { requests: 4000, url: mutate[0].url.clone(), ..mutate[0] }.cpu_micros(&large)]
    });
    compare(
        &format!("CPU per `/mutate`, {:.0} KB", size(&large)),
        "µs",
        &tenfold,
        ("the usual size", &ours[0]),
        Some(size(&large) / size(&small)),
    );
    api_server::run(&lab);
}
