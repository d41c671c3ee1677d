//! Writes the output of `outlive status`, as JSON and as text.

use comfy_table::{Table, presets};
use jiff::Timestamp;
use outlive_model::facts::IGNORE;
use outlive_model::text::{count, printable, to_safe_json};
use outlive_prevent::health::{
    HealthNotice, HealthProblem, HealthUnknown, HealthWarning, PodsAwaitingRewrite, WebhookHealth,
};
use outlive_prevent::rewrite::stored::REWRITER;
use outlive_recover::fence::status::overview::FencerOverview;
use serde::Serialize;

use super::fence;
use super::forecast::paragraph;

#[derive(Serialize)]
pub struct StatusReport {
    webhook: Option<WebhookStatusJson>,
    /// This describes the probe, such as "a Pod in shop".
    probe: String,
    namespaces: Vec<NamespaceStatusJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored: Vec<String>,
    problems: Vec<String>,
    warnings: Vec<String>,
    notices: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fencer: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WebhookStatusJson {
    mutated: bool,
    version: String,
    audit_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_mode: Option<String>,
    certificate_expiry: Option<Timestamp>,
    cache_age_seconds: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NamespaceStatusJson {
    name: String,
    mode: &'static str,
    policy: String,
    excluded: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    by_default: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_tuned: bool,
}

impl NamespaceStatusJson {
    fn mode_in_words(&self) -> String {
        if self.only_tuned {
            "tuned".into()
        } else if self.excluded {
            "excluded".into()
        } else if self.by_default {
            format!("{} (default)", self.mode)
        } else {
            self.mode.into()
        }
    }
}

impl StatusReport {
    /// `home` is outlive's namespace.
    pub fn new(health: &WebhookHealth, home: &str, fencer: Option<&FencerOverview>) -> StatusReport {
        let webhook = health.webhook.as_ref().map(|echo| WebhookStatusJson {
            mutated: echo.mutated,
            version: echo.version.clone(),
            audit_only: echo.audit_only,
            default_mode: echo.default_mode.clone(),
            certificate_expiry: echo.certificate_expiry,
            cache_age_seconds: echo.cache_age_seconds,
        });
        let is_audit_only = webhook.as_ref().is_some_and(|webhook| webhook.audit_only);
        let namespaces = health.namespaces.iter().map(|each| NamespaceStatusJson {
            name: each.name.clone(),
            mode: each.opt_in.mode.name(),
            policy: each.opt_in.policy.as_deref().unwrap_or("default").into(),
            excluded: each.excluded,
            by_default: each.by_default,
            only_tuned: each.only_tuned && !is_audit_only,
        });
        let of_the_fencer =
            fencer.iter().flat_map(|fencer| &fencer.problems).map(|each| format!("the fencer: {each}"));
        StatusReport {
            webhook,
            probe: health.probe.to_string(),
            namespaces: namespaces.collect(),
            ignored: health.ignored_namespaces.clone(),
            problems: webhook_problems(health, home).into_iter().chain(of_the_fencer).collect(),
            warnings: health.warnings.iter().map(|each| warning(each, home)).collect(),
            notices: health.notices.iter().map(|each| notice(each, home)).collect(),
            fencer: fencer.map(fence::in_brief).unwrap_or_default(),
        }
    }

    pub fn has_problems(&self) -> bool {
        !self.problems.is_empty()
    }

    pub fn json(&self) -> String {
        to_safe_json(self)
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        if let Some(webhook) = &self.webhook {
            let version = &webhook.version;
            let probe = &self.probe;
            out += &paragraph(
                "",
                &format!("The API server reaches outlive {version}: it answered the dry run of {probe}."),
            );
            if let Some(expiry) = webhook.certificate_expiry {
                out += &format!("Its certificate expires at {expiry}.\n");
            }
            if let Some(mode) = &webhook.default_mode {
                out += &format!("Its default mode is {}.\n", printable(mode));
            }
            if webhook.audit_only {
                out += "It runs with --audit, which puts every namespace in audit mode.\n";
            }
        }
        if !self.namespaces.is_empty() || !self.ignored.is_empty() {
            let mut table = Table::new();
            table.load_style(presets::NOTHING).set_header(["NAMESPACE", "MODE", "POLICY"]);
            for each in &self.namespaces {
                let mode = each.mode_in_words();
                table.add_row([&printable(&each.name), mode.as_str(), &printable(&each.policy)]);
            }
            for name in &self.ignored {
                table.add_row([&printable(name), IGNORE, "-"]);
            }
            out += &format!("\n{}\n\n", table.trim_fmt());
        }
        for each in self.namespaces.iter().filter(|each| each.only_tuned) {
            let name = &each.name;
            let text = format!(
                "{name} is tuned, and never judged. The webhook does not see it, so a new Pod there is tuned only \
                 when outlive tune or outlive monitor --tune reaches it."
            );
            out += &paragraph("", &text);
        }
        out.extend(self.fencer.iter().map(|line| paragraph("fencer: ", line)));
        out.extend(self.notices.iter().map(|notice| paragraph("notice: ", notice)));
        out.extend(self.warnings.iter().map(|warning| paragraph("warning: ", warning)));
        out.extend(self.problems.iter().map(|problem| paragraph("broken: ", problem)));
        out += "This checks only outlive itself. To see whether the site is ready to lose a node: outlive doctor\n";
        out
    }
}

/// Returns a sentence for each thing that is broken. `home` is outlive's namespace.
pub fn webhook_problems(health: &WebhookHealth, home: &str) -> Vec<String> {
    health.problems.iter().map(|each| problem(each, home)).collect()
}

fn problem(problem: &HealthProblem, home: &str) -> String {
    match problem {
        HealthProblem::NoRegistration(kind) => {
            format!("the {kind} registration is missing; install outlive")
        }
        HealthProblem::BadCaBundle { kind, webhook } => format!(
            "the caBundle of the {kind} webhook {webhook} is empty, damaged or expired; to run outlive-certs now: \
             kubectl -n {home} create job --from=cronjob/outlive-certs outlive-certs-$(date +%s)"
        ),
        HealthProblem::InvalidPolicy { name, cause } => format!("policy \"{name}\" is invalid: {cause}"),
        HealthProblem::BadLabel { namespace, complaint } => format!("namespace {namespace}: {complaint}"),
        HealthProblem::NoRewriter { namespace } => {
            format!("namespace {namespace}: its policy rewrites Pods, but the add-on is not installed")
        }
        HealthProblem::PodsOverdue(pods) => waiting(pods, home),
        HealthProblem::ValidatingNotReached => {
            "the API server admitted the probe unchecked: it does not reach the validating webhook".into()
        }
        HealthProblem::MutatingNotReached => {
            "the API server does not reach the mutating webhook, so no Pod is tuned".into()
        }
        HealthProblem::CallFailed(message) => message.clone(),
        HealthProblem::CertificateExpires(expiry) => {
            format!("the certificate expires at {expiry}; see why its renewal has not run")
        }
        HealthProblem::StaleCache { seconds } => {
            format!("the webhook's view of the cluster is {seconds} s old; see its log")
        }
        HealthProblem::DefaultModeDiffers { webhook, installation } => format!(
            "the webhook's default mode is {}, but its registration says {}, so the webhook and the commands \
             disagree. Set the chart's value defaultMode, and wait for: kubectl -n {home} rollout status \
             deployment/outlive",
            webhook.as_deref().unwrap_or("none"),
            installation.unwrap_or("none"),
        ),
        HealthProblem::NoDeployment => format!("there is no Deployment outlive in {home}"),
        HealthProblem::NoReadyReplica => format!("no replica is ready; see: kubectl get pods -n {home}"),
    }
}

fn warning(warning: &HealthWarning, home: &str) -> String {
    match warning {
        HealthWarning::ReplicasShareANode { node } => format!(
            "every replica runs on {node}, so none answers for a while if that node dies. To spread them: \
             kubectl -n {home} rollout restart deployment/outlive"
        ),
    }
}

fn notice(notice: &HealthNotice, home: &str) -> String {
    match notice {
        HealthNotice::RegistrationUnread { kind, cause } => {
            format!("the {kind} registration could not be read: {cause}")
        }
        HealthNotice::PoliciesUnread(cause) => cause.clone(),
        HealthNotice::PodsWaiting(pods) => waiting(pods, home),
        HealthNotice::ReplicasUnread(cause) => {
            format!("cannot tell whether the replicas share a node: {cause}")
        }
        HealthNotice::NoNamespaceOptedIn => {
            "no namespace here has opted in, so only the validating webhook could be probed".into()
        }
        HealthNotice::MayNotCreatePods => {
            "you may not create Pods, so only the validating webhook could be probed".into()
        }
        HealthNotice::ProbeBlocked(cause) => format!("the probe could not be sent: {cause}"),
        HealthNotice::PodsUnread(cause) => HealthUnknown::PodsUnread(cause.clone()).to_string(),
    }
}

fn waiting(
    PodsAwaitingRewrite { pods, namespace, name, waited }: &PodsAwaitingRewrite,
    home: &str,
) -> String {
    format!(
        "{} waiting for the rewriter, and not running. Pod/{name} in {namespace} has waited {} s; \
         see: kubectl describe pod -n {namespace} {name}, and: kubectl logs -n {home} deployment/{REWRITER}",
        count(*pods, "Pod"),
        waited.as_secs().max(0),
    )
}
