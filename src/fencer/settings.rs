//! Keeps the configuration in step with its file. A bad one leaves the last good one in force.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use outlive_kube::Error;
use outlive_recover::fence::config::Config;

use super::replica::Replica;

const POLL: Duration = Duration::from_secs(1);

pub struct Settings {
    path: PathBuf,
    /// What was last acted on.
    file: File,
    /// What is left to do with the copy of the last good one that the cluster keeps for a replica that restarts.
    copy: Option<Copy>,
    keeps_a_copy: bool,
}

#[derive(Clone, PartialEq)]
enum File {
    Text(String),
    Missing,
    Unreadable(String),
}

enum Copy {
    Load,
    /// `None` removes it.
    Store(Option<String>),
}

impl Settings {
    /// Without `use_last_good`, a file that cannot be used is an error.
    pub fn start(replica: &Replica, path: PathBuf, use_last_good: bool) -> Result<Settings> {
        let file = read(&path);
        if !use_last_good && let Err(cause) = parse(&file) {
            bail!("{}: {cause}", path.display());
        }
        let mut settings = Settings { path, file, copy: Some(Copy::Load), keeps_a_copy: use_last_good };
        settings.apply(replica);
        Ok(settings)
    }

    pub async fn follow(mut self, replica: &Replica) {
        let mut last_read = self.file.clone();
        loop {
            if self.keeps_a_copy && self.tend_the_copy(replica).await.is_ok() {
                self.copy = None;
            }
            tokio::time::sleep(POLL).await;
            let file = read(&self.path);
            // A file that is half written can be valid, with one of a machine's two plugs. So it must hold still.
            if file != self.file && file == last_read {
                self.file = file.clone();
                self.apply(replica);
            }
            last_read = file;
        }
    }

    fn apply(&mut self, replica: &Replica) {
        let mut known = replica.known();
        match (&self.file, parse(&self.file)) {
            (File::Text(text), Ok(config)) => {
                tracing::info!(mode = config.mode.name(), nodes = config.nodes.len(), "configuration loaded");
                config.warnings.iter().for_each(|warning| tracing::warn!("the configuration, {warning}"));
                known.memory.config = config;
                known.config_problem = None;
                self.copy = Some(Copy::Store(Some(text.clone())));
            }
            // Whoever deletes it wants the fencer to stop.
            (File::Missing, _) | (_, Ok(_)) => {
                known.memory.config = Config::default();
                known.config_problem =
                    Some(format!("it has no configuration: {} is missing", self.path.display()));
                self.copy = Some(Copy::Store(None));
            }
            (_, Err(cause)) => {
                known.config_problem =
                    Some(format!("its configuration is refused, and the last good one stays: {cause}"));
            }
        }
        if let Some(problem) = &known.config_problem {
            tracing::error!("{problem}");
        }
    }

    async fn tend_the_copy(&self, replica: &Replica) -> Result<(), Error> {
        let api = replica.api();
        match &self.copy {
            Some(Copy::Store(text)) => replica.store(&api).set_last_good_config(text.as_deref()).await?,
            Some(Copy::Load) => {
                if let Some(Ok(config)) =
                    replica.store(&api).last_good_config().await?.map(|text| Config::parse(&text))
                {
                    tracing::info!(mode = config.mode.name(), "the last good configuration is in force");
                    replica.known().memory.config = config;
                }
            }
            None => {}
        }
        Ok(())
    }
}

fn read(path: &Path) -> File {
    match std::fs::read(path) {
        Ok(bytes) => File::Text(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => File::Missing,
        Err(error) => File::Unreadable(error.to_string()),
    }
}

fn parse(file: &File) -> Result<Config, String> {
    match file {
        File::Text(text) => Config::parse(text).map_err(|problem| problem.to_string()),
        File::Missing => Err("there is no such file".into()),
        File::Unreadable(cause) => Err(format!("cannot read it: {cause}")),
    }
}
