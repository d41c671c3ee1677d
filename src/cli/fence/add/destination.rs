//! Gives a file and a cluster one interface, as the two places that can hold the fencer's configuration.

use anyhow::{Context, Result};
use outlive_prevent::fix::new_document;
use outlive_recover::fence::config::FenceConfig;
use serde_json::json;

use super::cluster::{InstalledFencer, StoredObject};
use super::edit;
use super::file::{ConfigFile, IN_VALUES};
use super::plan::{ConfigChange, ParsedConfig};
use crate::doctor::Manager;
use crate::report::forecast::paragraph;

pub enum Destination {
    File(Box<ConfigFile>),
    Cluster { fencer: Box<InstalledFencer>, config_map: Box<StoredObject> },
}

impl std::fmt::Display for Destination {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Destination::File(file) => file.fmt(out),
            Destination::Cluster { config_map, .. } => config_map.fmt(out),
        }
    }
}

pub enum PreparedEdit {
    NewText(String),
    /// The command cannot make the edit, and prints these instructions.
    ByHand(String),
}

impl Destination {
    pub fn config(&self) -> Result<ParsedConfig> {
        let config = match self {
            Destination::File(file) => file.config(),
            Destination::Cluster { config_map, .. } => ParsedConfig::of_text(config_map.config()),
        };
        config.with_context(|| format!("the configuration in {self} is not valid"))
    }

    /// Returns `None` for a file, because the command then uses no cluster.
    pub async fn secret(&self) -> Result<Option<StoredObject>> {
        match self {
            Destination::File(_) => Ok(None),
            Destination::Cluster { fencer, .. } => fencer.secret().await.map(Some),
        }
    }

    pub fn prepare(&self, node: &str, change: &ConfigChange) -> PreparedEdit {
        let by_hand = |why: &str, path: &[&str]| {
            let nodes = json!({"nodes": {node: change.after.written["nodes"][node]}});
            PreparedEdit::ByHand(format!(
                "{}\n{}\n",
                paragraph("", why),
                new_document(&edit::nested(path, &nodes))
            ))
        };
        let (edited, path) = match self {
            Destination::File(file) => (file.edited(change), file.path_to_config()),
            Destination::Cluster { config_map, .. } => {
                if let Some(manager) = config_map.manager()
                    && let Some(instruction) = manager.instruction(&format!("give {node} this entry"))
                {
                    let why = format!(
                        "The command does not edit {self}. {instruction} With --file, the command makes this edit in \
                         a file for you."
                    );
                    return by_hand(&why, path_in_the_source(&manager));
                }
                let reads_back =
                    |text: &String| FenceConfig::parse(text).is_ok_and(|read| change.is_made_in(&read));
                (edit::in_plain_text(config_map.config(), &change.steps).filter(reads_back), &[][..])
            }
        };
        if let Some(text) = edited {
            return PreparedEdit::NewText(text);
        }
        let why = format!(
            "The command cannot edit {self} safely. That happens with a shared anchor, or with a configuration in a \
             string that does not start with \"|\". Give {node} this entry by hand."
        );
        by_hand(&why, path)
    }

    pub async fn write(&self, text: &str) -> Result<()> {
        match self {
            Destination::File(file) => file.write(text),
            Destination::Cluster { config_map, .. } => config_map.write_config(text).await,
        }
    }
}

/// Returns the keys that lead to the configuration in the file from which a tool makes the ConfigMap.
fn path_in_the_source(manager: &Manager) -> &'static [&'static str] {
    match manager {
        Manager::Helm | Manager::FluxHelmRelease(_) | Manager::ArgoCd(_) => IN_VALUES,
        Manager::FluxKustomization(_) | Manager::Other(_) | Manager::K3sManifest | Manager::K3sTraefik => &[],
    }
}
