//! Decides, from what was read of an installation, whether its webhook works.

mod observed;
mod reasons;
mod replicas;
#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
pub use observed::{Namespace, Observed, Phase, Probe, ProbeResult, Read, Registration, Waiting};
use outlive_model::ObjectKind;
pub use reasons::{Doubt, Notice, Problem, Warning};
pub use replicas::Replicas;

use crate::admission::probe::Echo;

const EXPIRES_SOON: SignedDuration = SignedDuration::from_hours(7 * 24);
const STALE_SECONDS: u64 = 120;
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug)]
pub struct Health {
    /// What the webhook answered, where the API server reached it.
    pub webhook: Option<Echo>,
    pub probe: Probe,
    pub namespaces: Vec<Namespace>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
    pub notices: Vec<Notice>,
}

impl Health {
    pub fn of(observed: &Observed, now: Timestamp) -> Result<Health, Doubt> {
        let (probe, result) = observed.probe.as_ref().ok_or(Doubt::NoProbe)?;
        let mut health = Health {
            webhook: None,
            probe: probe.clone(),
            namespaces: observed.opted_in(),
            problems: Vec::new(),
            warnings: Vec::new(),
            notices: Vec::new(),
        };
        health.check_registration(Phase::Mutating, &observed.mutating, now);
        health.check_registration(Phase::Validating, &observed.validating, now);
        health.check_policies(observed);
        health.check_namespaces(observed);
        health.check_waiting_pods(observed);
        health.check_replicas(observed);
        health.check_probe(result, now)?;
        health.check_deployment(observed);
        health.check_unread_pods(observed)?;
        Ok(health)
    }

    fn check_registration(&mut self, phase: Phase, registration: &Read<Registration>, now: Timestamp) {
        match registration {
            Read::Absent => self.problems.push(Problem::NoRegistration(phase)),
            Read::Failed(cause) => {
                self.notices.push(Notice::RegistrationUnread { phase, cause: cause.clone() })
            }
            Read::Found(Registration { webhooks }) => {
                let untrusted =
                    webhooks.iter().find(|each| !has_valid_authority(&each.client_config.ca_bundle, now));
                if let Some(webhook) = untrusted {
                    self.problems.push(Problem::BadCaBundle { phase, webhook: webhook.name.clone() });
                }
            }
        }
    }

    fn check_policies(&mut self, observed: &Observed) {
        if let Some(cause) = &observed.policies_unread {
            self.notices.push(Notice::PoliciesUnread(cause.clone()));
        }
        for (name, cause) in observed.policies.broken() {
            self.problems.push(Problem::InvalidPolicy { name: name.into(), cause: cause.to_string() });
        }
    }

    fn check_namespaces(&mut self, observed: &Observed) {
        for namespace in &self.namespaces {
            let mut complaints = Vec::from_iter(namespace.opt_in.complaint());
            if observed.policies_unread.is_none() {
                complaints.extend(observed.policies.unknown(namespace.opt_in.policy.as_deref()));
            }
            for complaint in complaints {
                self.problems.push(Problem::BadLabel { namespace: namespace.name.clone(), complaint });
            }
            if rewrites(namespace, observed) && matches!(observed.rewriter_deployment, Read::Absent) {
                self.problems.push(Problem::NoRewriter { namespace: namespace.name.clone() });
            }
        }
    }

    fn check_waiting_pods(&mut self, observed: &Observed) {
        let Read::Found(waiting) = &observed.waiting else { return };
        if waiting.waited >= LONGEST_WAIT {
            self.problems.push(Problem::PodsOverdue(waiting.clone()));
        } else {
            self.notices.push(Notice::PodsWaiting(waiting.clone()));
        }
    }

    fn check_replicas(&mut self, observed: &Observed) {
        match &observed.replicas {
            Read::Found(replicas) => {
                if let Some(node) = replicas.shared_node() {
                    self.warnings.push(Warning::ReplicasShareANode { node: node.into() });
                }
            }
            Read::Failed(cause) => self.notices.push(Notice::ReplicasUnread(cause.clone())),
            Read::Absent => {}
        }
    }

    fn check_probe(&mut self, result: &ProbeResult, now: Timestamp) -> Result<(), Doubt> {
        if self.probe.kind != ObjectKind::Pod {
            let has_a_namespace = self.namespaces.iter().any(|each| !each.excluded);
            self.notices.push(if has_a_namespace {
                Notice::MayNotCreatePods
            } else {
                Notice::NoNamespaceOptedIn
            });
        }
        match result {
            ProbeResult::Answered(echo) => self.check_echo(echo, now),
            ProbeResult::Admitted => self.problems.push(Problem::ValidatingNotReached),
            ProbeResult::CallFailed(message) => self.problems.push(Problem::CallFailed(message.clone())),
            ProbeResult::Blocked(cause) if self.problems.is_empty() => {
                return Err(Doubt::ProbeBlocked { probe: self.probe.clone(), cause: cause.clone() });
            }
            ProbeResult::Blocked(cause) => self.notices.push(Notice::ProbeBlocked(cause.clone())),
        }
        Ok(())
    }

    fn check_echo(&mut self, echo: &Echo, now: Timestamp) {
        if self.probe.kind == ObjectKind::Pod && !echo.mutated {
            self.problems.push(Problem::MutatingNotReached);
        }
        if let Some(expiry) = echo.certificate_expiry
            && expiry.duration_since(now) < EXPIRES_SOON
        {
            self.problems.push(Problem::CertificateExpires(expiry));
        }
        if echo.cache_age_seconds > STALE_SECONDS {
            self.problems.push(Problem::StaleCache { seconds: echo.cache_age_seconds });
        }
        self.webhook = Some(echo.clone());
    }

    /// It may explain why the webhook did not answer.
    fn check_deployment(&mut self, observed: &Observed) {
        if self.webhook.is_some() {
            return;
        }
        match &observed.webhook_deployment {
            Read::Absent => self.problems.push(Problem::NoDeployment),
            Read::Found(deployment) if deployment["status"]["readyReplicas"].is_null() => {
                self.problems.push(Problem::NoReadyReplica);
            }
            Read::Found(_) | Read::Failed(_) => {}
        }
    }

    /// It comes last, because a known problem is a better answer than a doubt.
    fn check_unread_pods(&mut self, observed: &Observed) -> Result<(), Doubt> {
        let Read::Failed(cause) = &observed.waiting else { return Ok(()) };
        if self.problems.is_empty() && self.namespaces.iter().any(|each| rewrites(each, observed)) {
            return Err(Doubt::PodsUnread(cause.clone()));
        }
        self.notices.push(Notice::PodsUnread(cause.clone()));
        Ok(())
    }
}

fn rewrites(namespace: &Namespace, observed: &Observed) -> bool {
    observed.policies.get(namespace.opt_in.policy.as_deref()).rewrites
}

fn has_valid_authority(bundle: &str, now: Timestamp) -> bool {
    let pem = BASE64_STANDARD.decode(bundle).unwrap_or_default();
    let mut blocks = x509_parser::pem::Pem::iter_from_buffer(&pem).map_while(Result::ok);
    blocks.any(|block| {
        block.parse_x509().is_ok_and(|authority| authority.validity().not_after.timestamp() > now.as_second())
    })
}
