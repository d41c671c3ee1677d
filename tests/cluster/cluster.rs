//! Gives a test a cluster with outlive installed, and a namespace of its own in it.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use outlive_lab::{CommandOutput, Lab, NAMESPACE, PATIENCE, Webhook, eventually};
use serde_json::{Value, json};

use crate::objects::{deployment, pod};

pub const OUTLIVE: &str = env!("CARGO_BIN_EXE_outlive");
pub const MODE: &str = "outlive.dev/mode";
pub const POLICY: &str = "outlive.dev/policy";

pub struct TestCluster {
    pub webhook: Webhook,
    pub lab: Lab,
}

/// Returns a cluster without controllers, for tests that change nothing outside their namespace and count no
/// metrics.
pub fn shared() -> &'static TestCluster {
    static SHARED: LazyLock<TestCluster> = LazyLock::new(TestCluster::start);
    &SHARED
}

/// Returns a name that no other test uses.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{:03}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl TestCluster {
    pub fn start() -> Self {
        Self::on(Lab::start(), "")
    }

    pub fn on(lab: Lab, flags: &str) -> Self {
        Self { webhook: lab.install_with(OUTLIVE, &format!("--log-format json {flags}")), lab }
    }

    pub fn namespace(&self, mode: &str) -> TestNamespace<'_> {
        self.labelled(&[(MODE, mode)])
    }

    pub fn labelled(&self, labels: &[(&str, &str)]) -> TestNamespace<'_> {
        let name = unique("test");
        self.lab.namespace(&name, labels);
        TestNamespace { lab: &self.lab, name }
    }

    /// Returns a namespace at `enforce` under a new policy, once the webhook has loaded that policy.
    pub fn namespace_under(&self, policy: &str) -> TestNamespace<'_> {
        let name = unique("policy");
        self.apply_policy(&name, policy).ok();
        let namespace = self.labelled(&[(MODE, "enforce"), (POLICY, &name)]);
        // Until the policy is loaded, a warning names it as unknown.
        eventually("the policy is loaded", PATIENCE, || {
            !namespace.dry_run(&deployment("probe")).stderr.contains(&name)
        });
        namespace
    }

    pub fn apply_policy(&self, name: &str, policy: &str) -> CommandOutput {
        let config_map = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"policy.yaml": policy},
        });
        self.lab.apply(NAMESPACE, &config_map.to_string())
    }

    pub fn reviews(&self, labels: &[(&str, &str)]) -> f64 {
        self.webhook.metrics().sum("outlive_reviews_total", labels)
    }

    /// Returns the webhook's log lines that contain all of `words`.
    pub fn log_lines(&self, words: &[&str]) -> Vec<Value> {
        let logs = self.webhook.logs();
        let lines = logs.lines().filter(|line| words.iter().all(|word| line.contains(word)));
        lines.map(|line| serde_json::from_str(line).expect("a log line is JSON")).collect()
    }
}

pub struct TestNamespace<'a> {
    pub lab: &'a Lab,
    pub name: String,
}

impl TestNamespace<'_> {
    pub fn kubectl(&self, args: &str) -> CommandOutput {
        self.lab.kubectl(&format!("-n {} {args}", self.name))
    }

    /// Runs the command line as the administrator.
    pub fn outlive(&self, args: &str) -> CommandOutput {
        self.lab.run(OUTLIVE, &format!("{args} -n {}", self.name), &self.lab.kubeconfig())
    }

    /// Applies the object. The output is the object as it was stored.
    pub fn apply(&self, object: &Value) -> CommandOutput {
        self.send("apply", object)
    }

    /// Creates the object in a dry run. The output is the object as it would be stored.
    pub fn dry_run(&self, object: &Value) -> CommandOutput {
        self.send("create --dry-run=server", object)
    }

    pub fn send(&self, verb: &str, object: &Value) -> CommandOutput {
        let args = format!("{verb} -n {} --validate=false -o json -f -", self.name);
        self.lab.kubectl_stdin(&args, &object.to_string())
    }

    /// Switches between `enforce` and any other mode, and waits until the webhook has noticed.
    pub fn relabel(&self, mode: &str) {
        self.kubectl(&format!("label namespace {} {MODE}={mode} --overwrite", self.name)).ok();
        eventually("the new mode applies", PATIENCE, || self.denies_bare_pods() == (mode == "enforce"));
    }

    pub fn denies_bare_pods(&self) -> bool {
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", self.name);
        let reply = self.lab.api().post(&path, &pod("probe")).unwrap();
        let denied = reply.status == 403 && reply.body.contains("bare-pod: ");
        assert!(denied || reply.status == 201, "{reply:?}");
        denied
    }

    pub fn list(&self, resource: &str) -> Vec<Value> {
        self.lab.api().list(&format!("/api/v1/namespaces/{}/{resource}", self.name)).unwrap()
    }
}

/// Checks the warnings and denials that outlive sent to kubectl.
pub trait AdmissionOutput {
    /// Returns the rules that the warnings and denials name.
    fn rules(&self) -> BTreeSet<String>;
    fn assert_silent(&self);
    /// Returns the only warning.
    fn assert_warned(&self, rule: &str) -> String;
    fn assert_denied(&self, rule: &str);
}

impl AdmissionOutput for CommandOutput {
    fn rules(&self) -> BTreeSet<String> {
        let denials = self.stderr.lines().filter_map(|line| Some(line.split_once("denied the request: ")?.1));
        let messages = self.warnings().into_iter().chain(denials.map(str::to_owned));
        messages.map(|message| message.split(": ").next().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn assert_silent(&self) {
        assert_eq!(self.ok().stderr, "");
    }

    #[track_caller]
    fn assert_warned(&self, rule: &str) -> String {
        let mut warnings = self.ok().warnings();
        assert!(
            warnings.len() == 1 && warnings[0].starts_with(&format!("{rule}: ")),
            "{rule}? {warnings:#?}"
        );
        assert!(warnings[0].chars().count() <= 256, "too long: {}", warnings[0]);
        warnings.remove(0)
    }

    #[track_caller]
    fn assert_denied(&self, rule: &str) {
        let denied = self.stderr.contains(&format!("denied the request: {rule}: "));
        assert!(!self.success() && denied && self.stderr.contains("(Forbidden)"), "{rule}? {self}");
    }
}

/// Joins the text into one line, so that a test does not depend on where it wraps.
pub fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
