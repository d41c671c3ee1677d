//! Decides whether the webhook works, from what `outlive status` read of the installation.

mod observed;
mod reasons;
mod replicas;
#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
pub use observed::{
    DryRunProbe, ObservedInstallation, OptedInNamespace, PodsAwaitingRewrite, ProbeResult, ReadResult,
    Registration, RegistrationKind,
};
use outlive_model::ObjectKind;
pub use reasons::{HealthNotice, HealthProblem, HealthUnknown, HealthWarning};
pub use replicas::WebhookReplicas;

use crate::admission::NamespaceMode;
use crate::admission::probe::WebhookEcho;

const EXPIRES_SOON: SignedDuration = SignedDuration::from_hours(7 * 24);
const STALE_SECONDS: u64 = 120;
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug)]
pub struct WebhookHealth {
    /// This is the webhook's answer to the probe, if the API server reached the webhook.
    pub webhook: Option<WebhookEcho>,
    pub probe: DryRunProbe,
    pub namespaces: Vec<OptedInNamespace>,
    pub ignored_namespaces: Vec<String>,
    pub problems: Vec<HealthProblem>,
    pub warnings: Vec<HealthWarning>,
    pub notices: Vec<HealthNotice>,
}

impl WebhookHealth {
    pub fn of(observed: &ObservedInstallation, now: Timestamp) -> Result<WebhookHealth, HealthUnknown> {
        let (probe, result) = observed.probe.as_ref().ok_or(HealthUnknown::NoProbe)?;
        let mut health = WebhookHealth {
            webhook: None,
            probe: probe.clone(),
            namespaces: observed.opted_in(),
            ignored_namespaces: observed.ignored(),
            problems: Vec::new(),
            warnings: Vec::new(),
            notices: Vec::new(),
        };
        health.check_registration(RegistrationKind::Mutating, &observed.mutating, now);
        health.check_registration(RegistrationKind::Validating, &observed.validating, now);
        health.check_policies(observed);
        health.check_namespaces(observed);
        health.check_waiting_pods(observed);
        health.check_replicas(observed);
        health.check_probe(result, now)?;
        health.check_default_mode(observed);
        health.check_deployment(observed);
        health.check_unread_pods(observed)?;
        Ok(health)
    }

    fn check_registration(
        &mut self,
        kind: RegistrationKind,
        registration: &ReadResult<Registration>,
        now: Timestamp,
    ) {
        match registration {
            ReadResult::Absent => self.problems.push(HealthProblem::NoRegistration(kind)),
            ReadResult::Failed(cause) => {
                self.notices.push(HealthNotice::RegistrationUnread { kind, cause: cause.clone() })
            }
            ReadResult::Found(Registration { webhooks, .. }) => {
                let untrusted =
                    webhooks.iter().find(|each| !has_valid_ca(&each.client_config.ca_bundle, now));
                if let Some(webhook) = untrusted {
                    self.problems.push(HealthProblem::BadCaBundle { kind, webhook: webhook.name.clone() });
                }
            }
        }
    }

    fn check_policies(&mut self, observed: &ObservedInstallation) {
        if let Some(cause) = &observed.policies_unread {
            self.notices.push(HealthNotice::PoliciesUnread(cause.clone()));
        }
        for (name, cause) in observed.policies.broken() {
            self.problems.push(HealthProblem::InvalidPolicy { name: name.into(), cause: cause.to_string() });
        }
    }

    fn check_namespaces(&mut self, observed: &ObservedInstallation) {
        for namespace in &self.namespaces {
            let mut complaints = Vec::from_iter(namespace.opt_in.complaint());
            if observed.policies_unread.is_none() {
                complaints.extend(observed.policies.unknown(namespace.opt_in.policy.as_deref()));
            }
            for complaint in complaints {
                self.problems.push(HealthProblem::BadLabel { namespace: namespace.name.clone(), complaint });
            }
            if rewrites(namespace, observed) && matches!(observed.rewriter_deployment, ReadResult::Absent) {
                self.problems.push(HealthProblem::NoRewriter { namespace: namespace.name.clone() });
            }
        }
    }

    fn check_waiting_pods(&mut self, observed: &ObservedInstallation) {
        let ReadResult::Found(waiting) = &observed.waiting else { return };
        if waiting.waited >= LONGEST_WAIT {
            self.problems.push(HealthProblem::PodsOverdue(waiting.clone()));
        } else {
            self.notices.push(HealthNotice::PodsWaiting(waiting.clone()));
        }
    }

    fn check_replicas(&mut self, observed: &ObservedInstallation) {
        match &observed.replicas {
            ReadResult::Found(replicas) => {
                if let Some(node) = replicas.shared_node() {
                    self.warnings.push(HealthWarning::ReplicasShareANode { node: node.into() });
                }
            }
            ReadResult::Failed(cause) => self.notices.push(HealthNotice::ReplicasUnread(cause.clone())),
            ReadResult::Absent => {}
        }
    }

    fn check_probe(&mut self, result: &ProbeResult, now: Timestamp) -> Result<(), HealthUnknown> {
        if self.probe.kind != ObjectKind::Pod {
            let has_a_namespace = self.namespaces.iter().any(|each| !each.excluded);
            self.notices.push(if has_a_namespace {
                HealthNotice::MayNotCreatePods
            } else {
                HealthNotice::NoNamespaceOptedIn
            });
        }
        match result {
            ProbeResult::Answered(echo) => self.check_echo(echo, now),
            ProbeResult::Admitted => self.problems.push(HealthProblem::ValidatingNotReached),
            ProbeResult::CallFailed(message) => {
                self.problems.push(HealthProblem::CallFailed(message.clone()))
            }
            ProbeResult::Blocked(cause) if self.problems.is_empty() => {
                return Err(HealthUnknown::ProbeBlocked { probe: self.probe.clone(), cause: cause.clone() });
            }
            ProbeResult::Blocked(cause) => self.notices.push(HealthNotice::ProbeBlocked(cause.clone())),
        }
        Ok(())
    }

    fn check_echo(&mut self, echo: &WebhookEcho, now: Timestamp) {
        if self.probe.kind == ObjectKind::Pod && !echo.mutated {
            self.problems.push(HealthProblem::MutatingNotReached);
        }
        if let Some(expiry) = echo.certificate_expiry
            && expiry.duration_since(now) < EXPIRES_SOON
        {
            self.problems.push(HealthProblem::CertificateExpires(expiry));
        }
        if echo.cache_age_seconds > STALE_SECONDS {
            self.problems.push(HealthProblem::StaleCache { seconds: echo.cache_age_seconds });
        }
        self.webhook = Some(echo.clone());
    }

    fn check_default_mode(&mut self, observed: &ObservedInstallation) {
        let (Some(echo), Some(installed)) = (&self.webhook, observed.installation()) else { return };
        let installation = installed.default_mode.map(NamespaceMode::name);
        if echo.default_mode.as_deref() != installation {
            let webhook = echo.default_mode.clone();
            self.problems.push(HealthProblem::DefaultModeDiffers { webhook, installation });
        }
    }

    /// Checks the webhook's Deployment, which may explain why the webhook did not answer.
    fn check_deployment(&mut self, observed: &ObservedInstallation) {
        if self.webhook.is_some() {
            return;
        }
        match &observed.webhook_deployment {
            ReadResult::Absent => self.problems.push(HealthProblem::NoDeployment),
            ReadResult::Found(deployment) if deployment["status"]["readyReplicas"].is_null() => {
                self.problems.push(HealthProblem::NoReadyReplica);
            }
            ReadResult::Found(_) | ReadResult::Failed(_) => {}
        }
    }

    /// This check comes last, because a known problem is a better answer than "cannot tell".
    fn check_unread_pods(&mut self, observed: &ObservedInstallation) -> Result<(), HealthUnknown> {
        let ReadResult::Failed(cause) = &observed.waiting else { return Ok(()) };
        if self.problems.is_empty() && self.namespaces.iter().any(|each| rewrites(each, observed)) {
            return Err(HealthUnknown::PodsUnread(cause.clone()));
        }
        self.notices.push(HealthNotice::PodsUnread(cause.clone()));
        Ok(())
    }
}

fn rewrites(namespace: &OptedInNamespace, observed: &ObservedInstallation) -> bool {
    observed.policies.get(namespace.opt_in.policy.as_deref()).rewrites
}

fn has_valid_ca(bundle: &str, now: Timestamp) -> bool {
    let pem = BASE64_STANDARD.decode(bundle).unwrap_or_default();
    let mut blocks = x509_parser::pem::Pem::iter_from_buffer(&pem).map_while(Result::ok);
    blocks.any(|block| {
        block.parse_x509().is_ok_and(|authority| authority.validity().not_after.timestamp() > now.as_second())
    })
}
