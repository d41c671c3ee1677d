//! Reads and writes the Secret and the registrations.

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
use serde_json::{Value, json};

use crate::certificate::{self, Pair};
use crate::plan::{Contents, State};

const SECRET: &str = "outlive-tls";
const REGISTRATION: &str = "outlive";
/// Both the ServiceAccount and the field manager.
const SELF: &str = "outlive-certs";

pub struct Cluster {
    secrets: Api<Secret>,
    accounts: Api<ServiceAccount>,
    mutating: Api<MutatingWebhookConfiguration>,
    validating: Api<ValidatingWebhookConfiguration>,
}

/// The objects as they were read. A write fails if its object has changed since.
pub struct Snapshot {
    secret: Option<Secret>,
    mutating: Option<Registration>,
    validating: Option<Registration>,
}

struct Registration {
    version: Option<String>,
    /// Each webhook by name.
    webhooks: Vec<(String, WebhookClientConfig)>,
}

impl Cluster {
    pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>, namespace: &str) -> Result<Self> {
        // This fails only if a provider is installed already, which serves as well.
        let _ = certificate::provider().install_default();
        let client = ClusterAccess::find(kubeconfig, context)?.client()?;
        Ok(Self {
            secrets: Api::namespaced(client.clone(), namespace),
            accounts: Api::namespaced(client.clone(), namespace),
            mutating: Api::all(client.clone()),
            validating: Api::all(client),
        })
    }

    pub async fn read(&self) -> Result<Snapshot> {
        // The Secret comes last. Were it older than the registrations, a stale bundle could pass
        // their version check and take back a CA that another run has just published.
        let mutating =
            self.mutating.get_opt(REGISTRATION).await.context("could not read the registrations")?;
        let validating =
            self.validating.get_opt(REGISTRATION).await.context("could not read the registrations")?;
        let secret = self.secrets.get_opt(SECRET).await.context("could not read the Secret")?;
        Ok(Snapshot {
            secret,
            mutating: mutating.map(|found| Registration {
                version: found.metadata.resource_version,
                webhooks: found.webhooks.into_iter().flatten().map(|w| (w.name, w.client_config)).collect(),
            }),
            validating: validating.map(|found| Registration {
                version: found.metadata.resource_version,
                webhooks: found.webhooks.into_iter().flatten().map(|w| (w.name, w.client_config)).collect(),
            }),
        })
    }

    pub async fn write_secret(&self, snapshot: &Snapshot, contents: &Contents) -> Result<()> {
        let params = PostParams { field_manager: Some(SELF.to_owned()), ..PostParams::default() };
        match snapshot.secret.clone() {
            Some(secret) => self.secrets.replace(SECRET, &params, &filled(secret, contents)).await?,
            None => self.secrets.create(&params, &filled(self.new_secret().await?, contents)).await?,
        };
        Ok(())
    }

    /// Never creates a registration: one that was deleted was meant to be off.
    pub async fn write_bundles(&self, snapshot: &Snapshot, bundle: &str) -> Result<()> {
        let params = PatchParams { field_manager: Some(SELF.to_owned()), ..PatchParams::default() };
        if let Some(patch) = snapshot.mutating.as_ref().and_then(|found| found.patch(bundle)) {
            self.mutating.patch(REGISTRATION, &params, &patch).await?;
        }
        if let Some(patch) = snapshot.validating.as_ref().and_then(|found| found.patch(bundle)) {
            self.validating.patch(REGISTRATION, &params, &patch).await?;
        }
        Ok(())
    }

    /// No manifest lists the Secret, so it needs an owner for an uninstall to remove it.
    async fn new_secret(&self) -> Result<Secret> {
        let owner = self.accounts.get_opt(SELF).await?.and_then(|account| account.owner_ref(&()));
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

impl Snapshot {
    pub fn state(&self) -> State {
        let data = self.secret.as_ref().and_then(|secret| secret.data.as_ref());
        let entry = |key: &str| text(data.and_then(|data| data.get(key)));
        let staged = Pair { certificate: entry("next.crt"), key: entry("next.key") };
        let staged = if staged == Pair::default() { None } else { Some(staged) };
        let webhooks = self.mutating.iter().chain(&self.validating).flat_map(|found| &found.webhooks);
        State {
            secret: Contents {
                serving: Pair { certificate: entry("tls.crt"), key: entry("tls.key") },
                staged,
                authorities: entry("ca.crt"),
            },
            bundles: webhooks.map(|(_, config)| text(config.ca_bundle.as_ref())).collect(),
        }
    }

    /// The kind of a registration that does not exist.
    pub fn missing_registration(&self) -> Option<&'static str> {
        match (&self.mutating, &self.validating) {
            (None, _) => Some("MutatingWebhookConfiguration"),
            (_, None) => Some("ValidatingWebhookConfiguration"),
            _ => None,
        }
    }
}

impl Registration {
    /// A patch, because writing the typed object back would drop the fields of newer API servers.
    fn patch(&self, bundle: &str) -> Option<Patch<Value>> {
        let webhooks: Vec<Value> = self
            .webhooks
            .iter()
            .filter(|(_, config)| text(config.ca_bundle.as_ref()) != bundle)
            .map(|(name, _)| json!({"name": name, "clientConfig": {"caBundle": ByteString(bundle.into())}}))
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

fn filled(mut secret: Secret, contents: &Contents) -> Secret {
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
