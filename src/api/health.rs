//! Finds out whether the webhook works, by sending it a dry run through the API server.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use super::survey::Survey;
use super::waiting::Waiting;
use super::{Api, Error, Query};
use crate::model::ObjectKind;
use crate::model::object::meta::{MODE_LABEL, MetaOnly};
use crate::model::object::selector::Selector;
use crate::model::object::{List, fields};
use crate::prevent::admission::OptIn;
use crate::prevent::admission::probe::{self, Echo};
use crate::prevent::rewrite::stored::REWRITER;

const EXPIRES_SOON: SignedDuration = SignedDuration::from_hours(7 * 24);
const STALE_SECONDS: u64 = 120;
/// Another admission rule may refuse the probe in one namespace, but rarely in several.
const NAMESPACES_TRIED: usize = 5;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// What the webhook answered, where the API server reached it.
    pub webhook: Option<Echo>,
    /// Such as "a Pod in shop".
    pub probe: String,
    pub namespaces: Vec<Namespace>,
    pub problems: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Namespace {
    pub name: String,
    pub mode: &'static str,
    pub policy: String,
    /// The registration leaves it out, whatever its label says.
    pub excluded: bool,
    /// Its policy rewrites bare Pods.
    #[serde(skip)]
    rewrites: bool,
}

fields! {
    pub struct Registration {
        pub webhooks: List<Webhook>,
    }

    pub struct Webhook {
        pub name: String,
        pub client_config: ClientConfig,
        pub namespace_selector: Selector,
    }

    pub struct ClientConfig {
        pub ca_bundle: String,
    }
}

impl Health {
    /// `only` names the namespace to probe and to list, or is empty.
    pub async fn of(api: &Api, home: &str, only: &str, now: Timestamp) -> Result<Health> {
        let mut health = Health::default();
        let selector = health.read_registrations(api, now).await?;
        health.read_namespaces(api, home, only, &selector).await?;
        let unlisted = health.read_waiting_pods(api, home, only, now).await.err();
        health.send_probe(api, home).await?;
        match &health.webhook {
            Some(echo) => {
                let expiry =
                    echo.certificate_expiry.filter(|expiry| expiry.duration_since(now) < EXPIRES_SOON);
                health.problems.extend(expiry.map(|expiry| {
                    format!("the certificate expires at {expiry}; see why its renewal has not run")
                }));
                let stale = (echo.cache_age_seconds > STALE_SECONDS).then_some(echo.cache_age_seconds);
                health.problems.extend(
                    stale.map(|age| format!("the webhook's view of the cluster is {age} s old; see its log")),
                );
            }
            None => health.read_deployment(api, home).await,
        }
        if let Some(error) = unlisted {
            let doubt = format!("cannot tell whether Pods wait for the rewriter; try -n: {error}");
            if health.problems.is_empty() && health.namespaces.iter().any(|each| each.rewrites) {
                bail!(doubt);
            }
            health.notices.push(doubt);
        }
        Ok(health)
    }

    async fn read_waiting_pods(&mut self, api: &Api, home: &str, only: &str, now: Timestamp) -> Result<()> {
        match Waiting::find(api, only, now).await? {
            Some(waiting) if waiting.is_overdue() => self.problems.push(waiting.sentence(home)),
            Some(waiting) => self.notices.push(waiting.sentence(home)),
            None => {}
        }
        Ok(())
    }

    /// Returns the selector of the namespaces that the API server calls the webhook for.
    async fn read_registrations(&mut self, api: &Api, now: Timestamp) -> Result<Selector> {
        let mut selector = Selector::default();
        for sort in ["mutating", "validating"] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{sort}webhookconfigurations/outlive");
            match api.get::<Registration>(&path).await {
                Ok(None) => {
                    self.problems.push(format!("the {sort} registration is missing; install outlive"))
                }
                Ok(Some(Registration { webhooks })) => {
                    if let Some(webhook) =
                        webhooks.iter().find(|each| !has_valid_authority(&each.client_config.ca_bundle, now))
                    {
                        let name = &webhook.name;
                        self.problems.push(format!("the caBundle of the {sort} webhook {name} is empty, damaged or expired; run outlive-certs"));
                    }
                    if let Some(pods) = webhooks.first().filter(|_| sort == "mutating") {
                        selector = pods.namespace_selector.clone();
                    }
                }
                Err(error) if error.has_code(403) => {
                    self.notices.push(format!("the {sort} registration could not be read: {error}"))
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(selector)
    }

    async fn read_namespaces(
        &mut self,
        api: &Api,
        home: &str,
        only: &str,
        selector: &Selector,
    ) -> Result<()> {
        let (mut survey, mut labelled) = (Survey::new(api, ""), Vec::<MetaOnly>::new());
        let policies = survey.policies(home).await?;
        let policies_known = survey.unread.is_empty();
        self.notices.extend(survey.unread.iter().map(ToString::to_string));
        if only.is_empty() {
            let keep = |json: &str| serde_json::from_str(json).map(|namespace| labelled.push(namespace));
            api.list(&Query::all(ObjectKind::Namespace).labels(MODE_LABEL), keep)
                .await
                .context("cannot list namespaces; try -n")?;
        } else {
            labelled.push(
                api.get(&ObjectKind::Namespace.object_path("", only))
                    .await?
                    .with_context(|| format!("there is no namespace \"{only}\""))?,
            );
        }
        self.problems.extend(
            policies.broken().map(|(name, problem)| format!("policy \"{name}\" is invalid: {problem}")),
        );
        for MetaOnly { metadata } in labelled.into_iter().filter(|each| !each.metadata.is_terminating()) {
            let Some(opt_in) = OptIn::of(&metadata.labels) else { continue };
            let (name, policy) = (metadata.name, opt_in.policy.as_deref());
            let unknown = policies.unknown(policy).filter(|_| policies_known);
            self.problems.extend(
                opt_in
                    .complaint()
                    .into_iter()
                    .chain(unknown)
                    .map(|complaint| format!("namespace {name}: {complaint}")),
            );
            if policies.get(policy).rewrites
                && matches!(
                    api.get::<MetaOnly>(&ObjectKind::Deployment.object_path(home, REWRITER)).await,
                    Ok(None)
                )
            {
                self.problems.push(format!(
                    "namespace {name}: its policy rewrites Pods, but the add-on is not installed"
                ));
            }
            let excluded = !selector.matches(&metadata.labels);
            self.namespaces.push(Namespace {
                name,
                mode: opt_in.mode.name(),
                policy: policy.unwrap_or("default").into(),
                excluded,
                rewrites: policies.get(policy).rewrites,
            });
        }
        Ok(())
    }

    async fn send_probe(&mut self, api: &Api, home: &str) -> Result<()> {
        let judged = self.namespaces.iter().filter(|each| !each.excluded).take(NAMESPACES_TRIED);
        let mut probes: Vec<_> =
            judged.map(|each| ("Pod", ObjectKind::Pod, each.name.clone(), probe::pod())).collect();
        if probes.is_empty() {
            self.notices.push(
                "no namespace here has opted in, so only the validating webhook could be probed".into(),
            );
            probes.push(("ConfigMap", ObjectKind::ConfigMap, home.into(), probe::config_map()));
        }
        let mut obstacle = String::new();
        for (kind, resource, namespace, object) in probes {
            self.probe = format!("a {kind} in {namespace}");
            let problem = match api
                .create(&format!("{}?dryRun=All", resource.path(&namespace)), &object)
                .await
            {
                Ok(_) => Some(
                    "the API server admitted the probe unjudged: it does not reach the validating webhook"
                        .into(),
                ),
                Err(Error::Refused { message, .. }) if let Some(echo) = Echo::in_denial(&message) => {
                    let missed = !self.webhook.insert(echo).mutated && kind == "Pod";
                    missed.then(|| {
                        "the API server does not reach the mutating webhook, so no Pod is tuned".into()
                    })
                }
                Err(Error::Refused { message, .. })
                    if message.contains("failed calling webhook") && message.contains("outlive.dev") =>
                {
                    Some(message)
                }
                Err(error) => {
                    obstacle = error.to_string();
                    continue;
                }
            };
            self.problems.extend(problem);
            return Ok(());
        }
        if self.problems.is_empty() {
            bail!(
                "cannot tell: the dry run of {} was refused before it came to outlive: {obstacle}",
                self.probe
            );
        }
        self.notices.push(format!("the probe could not be sent: {obstacle}"));
        Ok(())
    }

    async fn read_deployment(&mut self, api: &Api, home: &str) {
        self.problems.extend(
            match api.get::<Value>(&ObjectKind::Deployment.object_path(home, "outlive")).await {
                Ok(None) => Some(format!("there is no Deployment outlive in {home}")),
                Ok(Some(deployment)) if deployment["status"]["readyReplicas"].is_null() => {
                    Some(format!("no replica is ready; see: kubectl get pods -n {home}"))
                }
                _ => None,
            },
        );
    }
}

fn has_valid_authority(bundle: &str, now: Timestamp) -> bool {
    let pem = BASE64_STANDARD.decode(bundle).unwrap_or_default();
    let mut blocks = x509_parser::pem::Pem::iter_from_buffer(&pem).map_while(Result::ok);
    blocks.any(|block| {
        block.parse_x509().is_ok_and(|authority| authority.validity().not_after.timestamp() > now.as_second())
    })
}
