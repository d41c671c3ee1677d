//! Keeps the configuration in step with its file. If the file is bad, the last good configuration stays in use.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use outlive_kube::ApiError;
use outlive_recover::fence::config::FenceConfig;

use super::replica::FencerReplica;

const POLL: Duration = Duration::from_secs(1);

pub struct ConfigLoader {
    path: PathBuf,
    /// The content that was last applied.
    file: ConfigFileContent,
    /// The cluster keeps a copy of the last good configuration for a replica that restarts. This is what remains to be
    /// done with that copy.
    copy: Option<LastGoodTask>,
    keeps_a_copy: bool,
}

#[derive(Clone, PartialEq)]
enum ConfigFileContent {
    Text(String),
    Missing,
    Unreadable(String),
}

enum LastGoodTask {
    Load,
    /// `None` removes the copy.
    Store(Option<String>),
}

impl ConfigLoader {
    /// Without `use_last_good`, a file that cannot be used is an error.
    pub fn start(replica: &FencerReplica, path: PathBuf, use_last_good: bool) -> Result<ConfigLoader> {
        let file = read(&path);
        if !use_last_good && let Err(cause) = parse(&file) {
            bail!("{}: {cause}", path.display());
        }
        let mut settings =
            ConfigLoader { path, file, copy: Some(LastGoodTask::Load), keeps_a_copy: use_last_good };
        settings.apply(replica);
        Ok(settings)
    }

    pub async fn follow(mut self, replica: &FencerReplica) {
        let mut last_read = self.file.clone();
        loop {
            if self.keeps_a_copy && self.sync_last_good(replica).await.is_ok() {
                self.copy = None;
            }
            tokio::time::sleep(POLL).await;
            let file = read(&self.path);
            // A half-written file can be valid, with only one of a machine's two plugs. So two reads must agree.
            if file != self.file && file == last_read {
                self.file = file.clone();
                self.apply(replica);
            }
            last_read = file;
        }
    }

    fn apply(&mut self, replica: &FencerReplica) {
        let mut data = replica.data();
        match (&self.file, parse(&self.file)) {
            (ConfigFileContent::Text(text), Ok(config)) => {
                tracing::info!(mode = config.mode.name(), nodes = config.nodes.len(), "configuration loaded");
                config.warnings.iter().for_each(|warning| tracing::warn!("the configuration, {warning}"));
                data.site.config = config;
                data.config_problem = None;
                self.copy = Some(LastGoodTask::Store(Some(text.clone())));
            }
            // Whoever deletes the configuration wants the fencer to stop.
            (ConfigFileContent::Missing, _) | (_, Ok(_)) => {
                data.site.config = FenceConfig::default();
                data.config_problem =
                    Some(format!("it has no configuration: {} is missing", self.path.display()));
                self.copy = Some(LastGoodTask::Store(None));
            }
            (_, Err(cause)) => {
                data.config_problem =
                    Some(format!("its configuration is refused, and the last good one stays: {cause}"));
            }
        }
        if let Some(problem) = &data.config_problem {
            tracing::error!("{problem}");
        }
    }

    async fn sync_last_good(&self, replica: &FencerReplica) -> Result<(), ApiError> {
        let api = replica.api();
        match &self.copy {
            Some(LastGoodTask::Store(text)) => {
                replica.store(&api).set_last_good_config(text.as_deref()).await?
            }
            Some(LastGoodTask::Load) => {
                if let Some(Ok(config)) =
                    replica.store(&api).last_good_config().await?.map(|text| FenceConfig::parse(&text))
                {
                    tracing::info!(mode = config.mode.name(), "the last good configuration is in force");
                    replica.data().site.config = config;
                }
            }
            None => {}
        }
        Ok(())
    }
}

fn read(path: &Path) -> ConfigFileContent {
    match std::fs::read(path) {
        Ok(bytes) => ConfigFileContent::Text(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => ConfigFileContent::Missing,
        Err(error) => ConfigFileContent::Unreadable(error.to_string()),
    }
}

fn parse(file: &ConfigFileContent) -> Result<FenceConfig, String> {
    match file {
        ConfigFileContent::Text(text) => FenceConfig::parse(text).map_err(|problem| problem.to_string()),
        ConfigFileContent::Missing => Err("there is no such file".into()),
        ConfigFileContent::Unreadable(cause) => Err(format!("cannot read it: {cause}")),
    }
}
