//! Measures reviews that are sent straight to outlive, OPA and the floor.

use std::path::{Path, PathBuf};

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::contestants::{Contestants, FLOOR_PORT, OPA_PORT};
use crate::load::{Endpoint, RATE};
use crate::measure::{compare, growth, interleaved, peak};
use crate::objects::{TENFOLD_VARIABLES, USUAL_VARIABLES, deployment, pod};

const ROUNDS: usize = 9;

/// This holds the servers that answer one hook, and its review at the usual size and at ten times that.
struct HookBenchmark {
    hook: &'static str,
    ours: Endpoint,
    opa: Endpoint,
    floor: Option<Endpoint>,
    usual: PathBuf,
    tenfold: PathBuf,
}

/// Writes a review with all the fields that the API server sends, of the object with the API server's defaults.
fn review(lab: &Lab, object: &Value) -> PathBuf {
    let (prefix, group, resource, user) = match object["kind"] == "Pod" {
        true => ("/api", "", "pods", "system:serviceaccount:kube-system:replicaset-controller"),
        false => ("/apis/apps", "apps", "deployments", "someone"),
    };
    let path = format!("{prefix}/v1/namespaces/default/{resource}?dryRun=All");
    let stored = lab.api().post(&path, object).unwrap().json().unwrap();
    let kind = json!({"group": group, "version": "v1", "kind": object["kind"]});
    let resource = json!({"group": group, "version": "v1", "resource": resource});
    let request = json!({
        "uid": "00000000-0000-4000-8000-000000000000", "kind": kind, "resource": resource,
        "requestKind": kind, "requestResource": resource, "namespace": "outlive", "operation": "CREATE",
        "userInfo": {"username": user, "groups": ["system:authenticated"]},
        "object": stored, "oldObject": null, "dryRun": false,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    });
    let review = json!({"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request});
    let (_, file) = tempfile::NamedTempFile::new_in(lab.folder()).unwrap().keep().unwrap();
    std::fs::write(&file, review.to_string()).unwrap();
    file
}

fn kilobytes(file: &Path) -> f64 {
    file.metadata().unwrap().len() as f64 / 1000.0
}

impl HookBenchmark {
    fn check_answers(&self) {
        for review in [&self.usual, &self.tenfold] {
            let ask = |target: &Endpoint| eventually("it answers", PATIENCE, || target.answer(review));
            let answers: Vec<_> = [&self.ours, &self.opa].into_iter().chain(&self.floor).map(ask).collect();
            let agreed = answers.iter().all(|answer| *answer == answers[0]);
            assert!(agreed && answers[0] != (Value::Null, Vec::new()), "{answers:?}");
        }
    }

    fn at_the_usual_size(&self) {
        // Each turn takes about a second.
        let [[ours], [opa], [floor]] = interleaved(ROUNDS, |contestant| match contestant {
            0 => [self.ours.cpu_micros(&self.usual, 20_000)],
            1 => [self.opa.cpu_micros(&self.usual, 2400)],
            _ => [self.floor.as_ref().map_or(0.0, |floor| floor.cpu_micros(&self.usual, 40_000))],
        });
        let work = format!("CPU per `{}`, a review of {:.1} KB", self.hook, kilobytes(&self.usual));
        compare(&work, "µs", &ours, ("OPA", &opa), Some(0.1));
        if self.floor.is_some() {
            compare("the same", "µs", &ours, ("floor", &floor), Some(2.0));
        }
        let [[ours], [opa]] = interleaved(ROUNDS, |at| [[&self.ours, &self.opa][at].p99_millis(&self.usual)]);
        compare(&format!("its p99 at {RATE} a second"), "ms", &ours, ("OPA", &opa), Some(1.0 / 3.0));
    }

    /// Returns how many times larger the review is.
    fn at_ten_times(&self) -> f64 {
        let [usual, large] = interleaved(3, |at| {
            let (review, requests) = [(&self.usual, 20_000), (&self.tenfold, 4000)][at];
            [self.ours.cpu_micros(review, requests), self.ours.p99_millis(review)]
        });
        let size = kilobytes(&self.tenfold);
        let hook = self.hook;
        let factor = size / kilobytes(&self.usual);
        growth(&format!("CPU per `{hook}`, {size:.0} KB"), "µs", &large[0], &usual[0], factor);
        growth("its p99", "ms", &large[1], &usual[1], factor);
        factor
    }
}

pub fn run() {
    let lab = Lab::start();
    // The others keep their connections too. The last row has what a new one costs.
    let Contestants { outlive, opa, floor } = &Contestants::start(&lab, "--keep-connections");
    let target = |port: u16, path: &str, process| Endpoint {
        url: format!("https://{}:{port}{path}", outlive.address.ip()),
        process,
    };
    let work = |hook, floor, object: fn(usize) -> Value| HookBenchmark {
        hook,
        ours: target(outlive.address.port(), hook, outlive.id()),
        opa: target(OPA_PORT, &format!("/v0/data/outlive{hook}"), opa.id()),
        floor,
        usual: review(&lab, &object(USUAL_VARIABLES)),
        tenfold: review(&lab, &object(TENFOLD_VARIABLES)),
    };
    let both = [
        work("/mutate", Some(target(FLOOR_PORT, "/mutate", floor.id())), |size| pod("p", "web", size)),
        work("/validate", None, |size| deployment("db", size)),
    ];
    both.iter().for_each(HookBenchmark::check_answers);

    both.iter().for_each(HookBenchmark::at_the_usual_size);
    let memory = peak(outlive.id());
    compare("peak memory in those runs", "MiB", &memory, ("OPA", &peak(opa.id())), Some(0.5));
    let factor = both.iter().map(HookBenchmark::at_ten_times).fold(f64::MAX, f64::min);
    growth("peak memory", "MiB", &peak(outlive.id()), &memory, factor);

    let HookBenchmark { ours, opa, usual, .. } = &both[0];
    let [[ours], [opa]] = interleaved(ROUNDS, |at| [[ours, opa][at].handshake_micros(usual)]);
    compare("CPU per new connection with one review", "µs", &ours, ("OPA", &opa), None);
}
