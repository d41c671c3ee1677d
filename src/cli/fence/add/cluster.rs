//! Reads and writes the ConfigMap and the Secret of the fencer in a cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_model::object::meta::MetaOnly;
use outlive_model::text::quoted;
use outlive_recover::fence::config::KEY;
use serde_json::{Value, json};

use crate::cli::fence::store::no_such_node;
use crate::cluster;
use crate::doctor::Manager;

/// The Deployment has this name. So do the ConfigMap and the Secret, unless the Deployment mounts others.
pub const DEFAULT_NAME: &str = "outlive-fence";

pub async fn check_node(api: &Api, node: &str) -> Result<()> {
    let nodes: Vec<MetaOnly> = cluster::node::list(api).await.context("cannot list the nodes")?;
    let names = || nodes.iter().map(|each| each.metadata.name.as_str());
    ensure!(names().any(|name| name == node), no_such_node(node, names()));
    Ok(())
}

pub struct InstalledFencer {
    api: Api,
    namespace: String,
    /// This is null if the fencer runs outside the cluster.
    deployment: Value,
}

impl InstalledFencer {
    pub async fn find(api: Api, namespace: &str) -> Result<InstalledFencer> {
        // A user who may not read the namespace can still have permissions in it.
        if let Ok(None) = api.get::<Value>(&ObjectKind::Namespace.object_path("", namespace)).await {
            bail!("there is no namespace {}; install the fencer first, or use --file", quoted(namespace));
        }
        let deployment = api.get(&ObjectKind::Deployment.object_path(namespace, DEFAULT_NAME)).await;
        let deployment = deployment.context("cannot read the fencer's Deployment")?.unwrap_or_default();
        Ok(InstalledFencer { api, namespace: namespace.into(), deployment })
    }

    pub async fn config_map(&self) -> Result<StoredObject> {
        self.read(ObjectKind::ConfigMap, "/configMap/name").await
    }

    pub async fn secret(&self) -> Result<StoredObject> {
        self.read(ObjectKind::Secret, "/secret/secretName").await
    }

    /// `pointer` leads from one of the Deployment's volumes to the object's name.
    async fn read(&self, kind: ObjectKind, pointer: &str) -> Result<StoredObject> {
        let volumes = self.deployment["spec"]["template"]["spec"]["volumes"].as_array().into_iter().flatten();
        let mut own = volumes.filter(|volume| volume["name"] == "config" || volume["name"] == "credentials");
        let name = own.find_map(|volume| volume.pointer(pointer)?.as_str()).unwrap_or(DEFAULT_NAME);
        let mut object = StoredObject {
            api: self.api.clone(),
            kind,
            namespace: self.namespace.clone(),
            name: name.into(),
            json: Value::Null,
        };
        let found = self.api.get(&kind.object_path(&self.namespace, name)).await;
        object.json = found.with_context(|| format!("cannot read {object}"))?.unwrap_or_default();
        Ok(object)
    }
}

/// A ConfigMap or a Secret, as it was when it was read.
pub struct StoredObject {
    api: Api,
    kind: ObjectKind,
    namespace: String,
    pub name: String,
    /// This is null if the object does not exist.
    json: Value,
}

impl std::fmt::Display for StoredObject {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "the {} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}

impl StoredObject {
    pub fn config(&self) -> &str {
        self.json["data"][KEY].as_str().unwrap_or_default()
    }

    /// Decodes a value of a Secret as the fencer does.
    pub fn secret_value(&self, key: &str) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(self.json["data"][key].as_str()?).ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    pub fn manager(&self) -> Option<Manager> {
        Manager::of_object(&self.json)
    }

    /// Whether `kubectl apply` wrote the object, so that the user has a file of it.
    pub fn was_applied(&self) -> bool {
        self.json["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].is_string()
    }

    pub async fn write_config(&self, text: &str) -> Result<()> {
        self.write(json!({KEY: text})).await
    }

    pub async fn write_secret_values(&self, values: &BTreeMap<String, String>) -> Result<()> {
        self.write(values.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value))).collect())
            .await
    }

    /// Sets these keys and keeps the others. It fails if the object has changed since it was read.
    async fn write(&self, data: Value) -> Result<()> {
        let written = if self.json.is_null() {
            let object = json!({"apiVersion": "v1", "kind": self.kind.name(), "metadata": {"name": self.name}, "data": data});
            self.api.create(&self.kind.path(&self.namespace), &object).await.map(drop)
        } else {
            let version = &self.json["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "data": data});
            self.api.patch(&self.kind.object_path(&self.namespace, &self.name), &patch).await
        };
        match written {
            Err(error) if error.has_code(409) => bail!("{self} has changed meanwhile; run the command again"),
            other => other.with_context(|| format!("cannot write {self}")),
        }
    }
}
