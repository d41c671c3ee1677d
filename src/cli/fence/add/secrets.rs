//! Gathers the password and the CA that a device needs, and says how they get into the fencer's Secret.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use outlive_model::text::printable;

use super::ask;
use super::cluster::StoredObject;
use super::flags::{WantedDevice, ca_key};
use crate::doctor::command;
use crate::report::forecast::paragraph;

/// Holds the values of the Secret that one device needs, by their keys.
pub struct DeviceSecrets<'a> {
    wanted: &'a WantedDevice<'a>,
    key: &'a str,
    pub values: BTreeMap<String, String>,
}

impl<'a> DeviceSecrets<'a> {
    /// Other devices may share a key that the user chose, so the Secret's value for it is used and never changed.
    pub fn gather(wanted: &'a WantedDevice<'a>, key: &'a str, secret: Option<&StoredObject>) -> Result<Self> {
        let mut values = BTreeMap::new();
        if let Some(path) = wanted.ca_file() {
            let cannot_read = || format!("cannot read {}", printable(&path.to_string_lossy()));
            let text =
                encoding_rs::UTF_8.decode(&std::fs::read(path).with_context(cannot_read)?).0.into_owned();
            values.insert(ca_key(key), text);
        }
        if wanted.needs_credentials() {
            let line = match wanted.chosen_key().and_then(|key| secret?.secret_value(key)) {
                Some(stored) => stored,
                None => ask::credentials(wanted.driver, wanted.user())?,
            };
            values.insert(key.into(), line);
        }
        Ok(DeviceSecrets { wanted, key, values })
    }

    /// Returns the values that the Secret does not have yet.
    pub fn missing_from(&self, secret: &StoredObject) -> Result<BTreeMap<String, String>> {
        let mut missing = self.values.clone();
        missing.retain(|key, value| secret.secret_value(key).as_ref() != Some(value));
        let ca_key = ca_key(self.key);
        let changes_a_shared_ca = self.wanted.chosen_key().is_some()
            && missing.contains_key(&ca_key)
            && secret.secret_value(&ca_key).is_some();
        anyhow::ensure!(
            !changes_a_shared_ca,
            "{secret} has another CA under {ca_key}, which other devices may use; choose another --credentials"
        );
        Ok(missing)
    }

    /// Says in words what a key must hold.
    pub fn content_of(&self, key: &str) -> String {
        let name = ask::secret_name(self.wanted.driver);
        match self.wanted.user() {
            _ if key != self.key => "the CA's certificate".into(),
            Some(user) => format!("\"{user}:\" and the {name}"),
            None => format!("the {name}"),
        }
    }

    /// Returns the commands that store the values. No secret is in a command's arguments. Each key has a field manager
    /// of its own, so that a command creates the Secret or adds to it, and keeps the other keys.
    pub fn commands_to_store(&self, namespace: &str, secret: &str) -> Option<String> {
        let store = |key: &str, file: &str| {
            let pattern = "kubectl -n {} create secret generic {} --from-file={}={} --dry-run=client -o yaml \\\n    \
                           | kubectl apply --server-side --force-conflicts --field-manager=outlive-{} -f -";
            command(pattern, &[namespace, secret, key, file, key])
        };
        let mut text = String::new();
        if self.wanted.needs_credentials() {
            let name = ask::secret_name(self.wanted.driver);
            let lead = format!("The {name} is not stored. This command stores it; type it, and press Enter:");
            let line = match self.wanted.user() {
                Some(user) => command("printf '%s:%s' {} \"$secret\"", &[user])?,
                None => "printf '%s' \"$secret\"".into(),
            };
            let store = store(self.key, "/dev/stdin")?;
            text += &format!("{}  (IFS= read -rs secret; {line}) \\\n    | {store}\n", paragraph("", &lead));
        }
        if let Some(path) = self.wanted.ca_file() {
            let store = store(&ca_key(self.key), &printable(&path.to_string_lossy()))?;
            text += &format!("This command stores the CA's certificate:\n  {store}\n");
        }
        Some(text)
    }
}
