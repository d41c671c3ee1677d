//! Sends one review to one server, through h2load.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use outlive_lab::cpu_time;
use serde_json::Value;

use crate::measure::{Samples, program};

const CONNECTIONS: usize = 16;
/// The p99 is measured at this many requests a second.
pub const RATE: usize = 400;

pub struct Endpoint {
    pub url: String,
    pub process: u32,
}

impl Endpoint {
    fn load(&self, review: &Path, connections: usize, requests: usize, flags: &[String]) {
        let mut command = Command::new(program("h2load"));
        command.args(["--h1", &format!("-c{connections}"), &format!("-n{requests}")]).args(flags);
        command.args(["-H", "content-type: application/json", "-d"]).arg(review).arg(&self.url);
        let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(report.contains(&format!("status codes: {requests} 2xx")), "{report}");
    }

    fn cpu_micros_of(&self, load: impl FnOnce()) -> f64 {
        let before = cpu_time(self.process).unwrap();
        load();
        (cpu_time(self.process).unwrap() - before).as_secs_f64() * 1e6
    }

    /// Returns the server's CPU time for each review, at full speed.
    pub fn cpu_micros(&self, review: &Path, requests: usize) -> f64 {
        self.cpu_micros_of(|| self.load(review, CONNECTIONS, requests, &[])) / requests as f64
    }

    /// Returns the server's CPU time for each connection that carries one review.
    pub fn handshake_micros(&self, review: &Path) -> f64 {
        self.cpu_micros_of(|| self.load(review, 200, 200, &[])) / 200.0
    }

    pub fn p99_millis(&self, review: &Path) -> f64 {
        let log = tempfile::NamedTempFile::new().unwrap();
        let flags = [format!("--rps={}", RATE / CONNECTIONS), format!("--log-file={}", log.path().display())];
        self.load(review, CONNECTIONS, 3 * RATE, &flags);
        let text = std::fs::read_to_string(log).unwrap();
        let millis = |line: &str| line.split('\t').nth(2).unwrap().parse::<f64>().unwrap() / 1000.0;
        // The first requests wait behind other connections' handshakes.
        Samples(text.lines().skip(2 * CONNECTIONS).map(millis).collect()).quantile(0.99)
    }

    /// Returns the patch, and the rules that warn.
    pub fn answer(&self, review: &Path) -> Option<(Value, Vec<String>)> {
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
