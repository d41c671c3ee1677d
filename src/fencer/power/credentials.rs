//! Reads the folder of credentials. Each call reads its file again, so a changed Secret needs no restart.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use outlive_model::text::quoted;
use outlive_recover::fence::config::values::FileName;

pub struct Credentials {
    folder: Option<PathBuf>,
    /// These credentials were typed in, and are in no file.
    given: BTreeMap<String, String>,
}

pub struct DeviceLogin {
    pub user: String,
    pub password: String,
}

impl Credentials {
    pub fn new(folder: Option<PathBuf>) -> Credentials {
        Credentials { folder, given: BTreeMap::new() }
    }

    pub fn in_memory(given: BTreeMap<String, String>) -> Credentials {
        Credentials { folder: None, given }
    }

    pub fn text(&self, FileName(name): &FileName) -> Result<String> {
        if let Some(text) = self.given.get(name) {
            return Ok(text.clone());
        }
        let cannot_read = || format!("cannot read the credentials {}", quoted(name));
        let folder =
            self.folder.as_ref().with_context(|| format!("{}: set --credentials-dir", cannot_read()))?;
        let bytes = std::fs::read(folder.join(name));
        let bytes = bytes.with_context(|| {
            format!("{}, a key of the Secret or a file in {}", cannot_read(), folder.display())
        })?;
        // The decoder drops a byte order mark, which some editors write.
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    pub fn line(&self, name: &FileName) -> Result<String> {
        let text = self.text(name)?;
        let line = text.trim_end_matches(['\r', '\n']);
        ensure!(
            !line.is_empty() && !line.contains(char::is_control),
            "the credentials {} must be one line of text",
            quoted(&name.0)
        );
        Ok(line.into())
    }

    pub fn login(&self, name: &Option<FileName>) -> Result<Option<DeviceLogin>> {
        let Some(name) = name else { return Ok(None) };
        let line = self.line(name)?;
        let (user, password) = line
            .split_once(':')
            .with_context(|| format!("the credentials {} must be USER:PASSWORD", quoted(&name.0)))?;
        Ok(Some(DeviceLogin { user: user.into(), password: password.into() }))
    }
}
