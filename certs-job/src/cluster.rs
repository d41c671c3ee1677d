//! Reads and writes the Secret and the two webhook configurations, which are also called the registrations.

use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Resource};
use outlive_kube::connection::ClusterAccess;
use outlive_kube::http_client::crypto_provider;
use serde_json::{Value, json};

use crate::certificate::CertificatePair;
use crate::plan::{CertificateState, SecretContents};

const SECRET: &str = "outlive-tls";
const REGISTRATION: &str = "outlive";
/// This is the name of both the job's ServiceAccount and its field manager.
const OWN_NAME: &str = "outlive-certs";

pub struct CertificateStore {
    secrets: Api<Secret>,
    service_accounts: Api<ServiceAccount>,
    mutating: Api<MutatingWebhookConfiguration>,
    validating: Api<ValidatingWebhookConfiguration>,
}

/// The objects as they were read. A write fails if its object has changed since.
pub struct StoredObjects {
    secret: Option<Secret>,
    mutating: Option<StoredRegistration>,
    validating: Option<StoredRegistration>,
}

struct StoredRegistration {
    version: Option<String>,
    webhooks: Vec<WebhookBundle>,
}

struct WebhookBundle {
    name: String,
    ca_bundle: String,
}

impl WebhookBundle {
    fn new(name: String, config: &WebhookClientConfig) -> WebhookBundle {
        WebhookBundle { name, ca_bundle: text(config.ca_bundle.as_ref()) }
    }
}

impl CertificateStore {
    pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>, namespace: &str) -> Result<Self> {
        // The call fails only if a provider is already installed, and that provider works too.
        let _ = crypto_provider().install_default();
        let client = ClusterAccess::find(kubeconfig, context)?.client()?;
        Ok(Self {
            secrets: Api::namespaced(client.clone(), namespace),
            service_accounts: Api::namespaced(client.clone(), namespace),
            mutating: Api::all(client.clone()),
            validating: Api::all(client),
        })
    }

    pub async fn read(&self) -> Result<StoredObjects> {
        // The Secret is read last. If it were older than the registrations, a stale bundle could pass
        // their version check and remove a CA that another run has just published.
        let mutating =
            self.mutating.get_opt(REGISTRATION).await.context("could not read the registrations")?;
        let validating =
            self.validating.get_opt(REGISTRATION).await.context("could not read the registrations")?;
        let secret = self.secrets.get_opt(SECRET).await.context("could not read the Secret")?;
        Ok(StoredObjects {
            secret,
            mutating: mutating.map(|found| StoredRegistration {
                version: found.metadata.resource_version,
                webhooks: found
                    .webhooks
                    .into_iter()
                    .flatten()
                    .map(|webhook| WebhookBundle::new(webhook.name, &webhook.client_config))
                    .collect(),
            }),
            validating: validating.map(|found| StoredRegistration {
                version: found.metadata.resource_version,
                webhooks: found
                    .webhooks
                    .into_iter()
                    .flatten()
                    .map(|webhook| WebhookBundle::new(webhook.name, &webhook.client_config))
                    .collect(),
            }),
        })
    }

    pub async fn write_secret(&self, stored: &StoredObjects, contents: &SecretContents) -> Result<()> {
        let params = PostParams { field_manager: Some(OWN_NAME.to_owned()), ..PostParams::default() };
        match stored.secret.clone() {
            Some(secret) => self.secrets.replace(SECRET, &params, &with_contents(secret, contents)).await?,
            None => self.secrets.create(&params, &with_contents(self.new_secret().await?, contents)).await?,
        };
        Ok(())
    }

    /// Never creates a registration, because a user who deleted one wanted the webhook off.
    pub async fn write_bundles(&self, stored: &StoredObjects, bundle: &str) -> Result<()> {
        let params = PatchParams { field_manager: Some(OWN_NAME.to_owned()), ..PatchParams::default() };
        if let Some(patch) = stored.mutating.as_ref().and_then(|found| found.patch(bundle)) {
            self.mutating.patch(REGISTRATION, &params, &patch).await?;
        }
        if let Some(patch) = stored.validating.as_ref().and_then(|found| found.patch(bundle)) {
            self.validating.patch(REGISTRATION, &params, &patch).await?;
        }
        Ok(())
    }

    /// No manifest lists the Secret, so it needs an owner for an uninstall to remove it.
    async fn new_secret(&self) -> Result<Secret> {
        let owner = self.service_accounts.get_opt(OWN_NAME).await?.and_then(|account| account.owner_ref(&()));
        let labels = [("app.kubernetes.io/name", "outlive"), ("app.kubernetes.io/component", "certs")];
        Ok(Secret {
            metadata: ObjectMeta {
                name: Some(SECRET.to_owned()),
                labels: Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()),
                owner_references: owner.map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".to_owned()),
            ..Secret::default()
        })
    }
}

impl StoredObjects {
    pub fn state(&self) -> CertificateState {
        let data = self.secret.as_ref().and_then(|secret| secret.data.as_ref());
        let entry = |key: &str| text(data.and_then(|data| data.get(key)));
        let staged = CertificatePair { certificate: entry("next.crt"), key: entry("next.key") };
        let staged = if staged == CertificatePair::default() { None } else { Some(staged) };
        let webhooks = self.mutating.iter().chain(&self.validating).flat_map(|found| &found.webhooks);
        CertificateState {
            secret: SecretContents {
                serving: CertificatePair { certificate: entry("tls.crt"), key: entry("tls.key") },
                staged,
                authorities: entry("ca.crt"),
            },
            bundles: webhooks.map(|webhook| webhook.ca_bundle.clone()).collect(),
        }
    }

    /// Returns the kind of a registration that does not exist.
    pub fn missing_registration(&self) -> Option<&'static str> {
        match (&self.mutating, &self.validating) {
            (None, _) => Some("MutatingWebhookConfiguration"),
            (_, None) => Some("ValidatingWebhookConfiguration"),
            (Some(_), Some(_)) => None,
        }
    }
}

impl StoredRegistration {
    /// Returns `None` if every webhook has the bundle. Writing the typed object back instead of a patch would drop the
    /// fields of newer API servers.
    fn patch(&self, bundle: &str) -> Option<Patch<Value>> {
        let webhooks: Vec<Value> = self
            .webhooks
            .iter()
            .filter(|webhook| webhook.ca_bundle != bundle)
            .map(|webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": ByteString(bundle.into())}}))
            .collect();
        if webhooks.is_empty() {
            return None;
        }
        Some(Patch::Strategic(json!({"metadata": {"resourceVersion": self.version}, "webhooks": webhooks})))
    }
}

/// Whether a write failed only because its object was created or changed after it was read.
pub fn lost_race(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

fn with_contents(mut secret: Secret, contents: &SecretContents) -> Secret {
    let data = secret.data.get_or_insert_default();
    let staged = contents.staged.as_ref();
    for (key, value) in [
        ("tls.crt", Some(&contents.serving.certificate)),
        ("tls.key", Some(&contents.serving.key)),
        ("ca.crt", Some(&contents.authorities)),
        ("next.crt", staged.map(|pair| &pair.certificate)),
        ("next.key", staged.map(|pair| &pair.key)),
    ] {
        match value {
            Some(value) => data.insert(key.to_owned(), ByteString(value.clone().into_bytes())),
            None => data.remove(key),
        };
    }
    secret
}

fn text(bytes: Option<&ByteString>) -> String {
    bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
}
