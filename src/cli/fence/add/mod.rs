//! `outlive fence add` reads a power device, and adds its entry to the fencer's configuration. It switches nothing.

mod ask;
mod cluster;
mod destination;
mod edit;
mod file;
mod flags;
mod plan;
mod secrets;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use outlive_model::text::{printable, quoted};
use outlive_recover::fence::config::device::PowerDevice;

use self::cluster::{InstalledFencer, StoredObject};
use self::destination::{Destination, PreparedEdit};
use self::file::ConfigFile;
use self::flags::{DeviceFlags, Driver, WantedDevice};
use self::plan::IfItHasOne;
use self::secrets::DeviceSecrets;
use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::output::{print, print_stderr};
use crate::fencer::power::{PowerClient, shown_pin};
use crate::report::forecast::paragraph;

/// Read a node's power device, and add it to the configuration
#[derive(clap::Args)]
#[command(
    after_help = "The command only reads the device, and asks before it writes. It asks for a password or token at a
hidden prompt, or reads it from standard input. Without --file, it edits the fencer's ConfigMap and
Secret, unless a tool such as Helm, Flux or Argo CD manages them.

Exit status: 0 added or there already, 1 you must add what it printed, 2 refused or failed.

Examples:
  outlive fence add edge-1 --shelly http://192.168.1.22
  outlive fence add edge-2 --tasmota http://192.168.1.21 --user admin --file values.yaml
  outlive fence add edge-3 --proxmox https://pve-1:8006 --vmid 103 --ca-file pve-root-ca.pem"
)]
pub struct Args {
    /// The node that the device powers
    node: String,
    /// Edit this file, and use no cluster: a configuration, its ConfigMap, Helm values or a HelmRelease
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Do not ask before writing; this never accepts a certificate
    #[arg(long, short)]
    yes: bool,
    /// Keep the node's other devices, because the machine has several power supplies
    #[arg(long, conflicts_with = "replace")]
    second_supply: bool,
    /// Change this device's settings if the node has it, or else remove the node's other devices
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    device: DeviceFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

/// What the command will write once the user agrees, and what it leaves to the user.
#[derive(Default)]
struct PendingWrites<'a> {
    config: Option<String>,
    secret: Option<(&'a StoredObject, BTreeMap<String, String>)>,
    instructions: String,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let node = &self.node;
        let wanted = self.device.check()?;
        let destination = self.open().await?;
        let config = destination.config()?;

        let shown_pins = shown_pins(&wanted).await?;
        let pins: Vec<_> = shown_pins.iter().map(|(_, pin)| pin.clone()).collect();
        let key = match wanted.chosen_key() {
            Some(key) => key.into(),
            None => {
                let key = format!("{node}-{}", wanted.driver);
                config.free_key(&key, &wanted.entry(&key, &pins)?.device)
            }
        };
        let entry = wanted.entry(&key, &pins)?;
        let change = plan::plan(&config, node, &entry, self.choice())?;
        // An entry that is there already has these pins, so the user has accepted them before.
        if change.is_some() {
            self.confirm_pins(&wanted, &shown_pins)?;
        }

        let needs_the_secret = wanted.needs_credentials() || wanted.ca_file().is_some();
        let secret = if needs_the_secret { destination.secret().await? } else { None };
        let secrets = DeviceSecrets::gather(&wanted, &key, secret.as_ref())?;
        self.read_and_show(&wanted, &entry.device, &secrets).await?;

        let mut pending = PendingWrites::default();
        match &change {
            None => print(paragraph("", &format!("{node} has this device already, in {destination}.")))?,
            Some(change) => {
                print(text::removals(node, change))?;
                match destination.prepare(node, change) {
                    PreparedEdit::NewText(text) => pending.config = Some(text),
                    PreparedEdit::ByHand(instructions) => pending.instructions = instructions,
                }
            }
        }
        if let Some(secret) = &secret {
            pending.add_secrets(secret, &secrets)?;
        }
        if let Destination::File(file) = &destination
            && !file.exists()
        {
            print(paragraph("note: ", &format!("{file} does not exist yet, so the command creates it.")))?;
        }
        self.write(&destination, &pending).await?;

        print(&pending.instructions)?;
        let first_step = match &destination {
            Destination::File(file) => {
                let namespace = file.namespace().unwrap_or(&self.fencer.namespace);
                let name = file.chart_value("existingSecret").unwrap_or(cluster::DEFAULT_NAME);
                let by_hand = || paragraph("", &format!("Store the credentials in the Secret {name}."));
                print(secrets.commands_to_store(namespace, name).unwrap_or_else(by_hand))?;
                format!("bring {file} into the cluster")
            }
            Destination::Cluster { .. } if pending.instructions.is_empty() => {
                "wait until `outlive fence status` shows the device, which can take two minutes".into()
            }
            Destination::Cluster { .. } => "make that change".into(),
        };
        print(text::next_step(node, &first_step, &config.parsed))?;
        Ok(if pending.instructions.is_empty() { ExitStatus::Clean } else { ExitStatus::Found })
    }

    async fn open(&self) -> Result<Destination> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        ensure!(
            self.node.bytes().all(is_allowed) && self.node.starts_with(|c: char| c.is_ascii_alphanumeric()),
            "{} cannot be a node's name, which has only small letters, digits, \"-\" and \".\"",
            quoted(&self.node)
        );
        if let Some(path) = &self.file {
            return Ok(Destination::File(ConfigFile::open(path)?.into()));
        }
        let api = self.connection.open().await?;
        cluster::check_node(&api, &self.node).await?;
        let fencer = InstalledFencer::find(api, &self.fencer.namespace).await?;
        Ok(Destination::Cluster { config_map: fencer.config_map().await?.into(), fencer: fencer.into() })
    }

    fn choice(&self) -> IfItHasOne {
        if self.replace {
            IfItHasOne::Replace
        } else if self.second_supply {
            IfItHasOne::SecondSupply
        } else {
            IfItHasOne::Refuse
        }
    }

    fn confirm_pins(&self, wanted: &WantedDevice, shown_pins: &[(String, String)]) -> Result<()> {
        if shown_pins.is_empty() {
            return Ok(());
        }
        for (address, pin) in shown_pins {
            print(format!("The certificate of {} has this SHA-256:\n  {pin}\n", printable(address)))?;
        }
        if matches!(wanted.driver, Driver::Proxmox | Driver::HomeAssistant) {
            print(paragraph(
                "note: ",
                "a pin fails once the certificate is renewed, and --ca-file does not.",
            ))?;
        }
        ensure!(
            !self.yes && ask::has_a_terminal(),
            "the certificate is not trusted, so nothing was sent to the device. If the device itself shows the same \
             SHA-256, give it with --pin-sha256. Or give the certificate's CA with --ca-file"
        );
        ask::confirm("Does the device itself show the same SHA-256?")
    }

    async fn read_and_show(
        &self,
        wanted: &WantedDevice<'_>,
        device: &PowerDevice,
        secrets: &DeviceSecrets<'_>,
    ) -> Result<()> {
        let reading = PowerClient::with_credentials(secrets.values.clone()).read(device).await;
        let measured = reading.map_err(|cause| {
            let wants_a_login = !wanted.needs_credentials() && cause.contains("credentials");
            let hint =
                if wants_a_login { ". To log in, add --user NAME; a plug's user is admin" } else { "" };
            anyhow!("cannot read {device}, so nothing was changed: {cause}{hint}")
        })?;
        if let Some(doubt) = &measured.doubt {
            bail!(
                "{device} must show the draw of a running machine, so nothing was changed: {}",
                printable(doubt)
            );
        }
        print(text::reading(device, &measured))?;
        for warning in text::warnings(&self.node, device, &measured) {
            print_stderr(paragraph("warning: ", &warning).trim_end());
        }
        Ok(())
    }

    /// Writes the Secret first, so that the fencer never has an entry without its password.
    async fn write(&self, destination: &Destination, pending: &PendingWrites<'_>) -> Result<()> {
        let node = &self.node;
        let question = match (&pending.config, &pending.secret) {
            (None, None) => return Ok(()),
            (Some(_), None) => format!("Add it for {node} to {destination}?"),
            (None, Some((secret, _))) => format!("Store its credentials in {secret}?"),
            (Some(_), Some((secret, _))) => {
                format!("Add it for {node} to {destination}, and its credentials to {secret}?")
            }
        };
        if !self.yes {
            ensure!(
                ask::has_a_terminal(),
                "there is no terminal to ask, so nothing was changed; to go ahead, add --yes"
            );
            ask::confirm(&question)?;
        }
        if let Some((secret, values)) = &pending.secret {
            secret.write_secret_values(values).await?;
            for key in values.keys() {
                print(paragraph("", &format!("Stored the key {key} in {secret}.")))?;
            }
        }
        if let Some(text) = &pending.config {
            destination.write(text).await?;
            print(paragraph("", &format!("Added the device of {node} to {destination}.")))?;
            if let Destination::Cluster { config_map, .. } = destination
                && config_map.was_applied()
            {
                let note = "you made this ConfigMap with kubectl apply. Add the device to your file too, with --file, \
                            or the next apply removes it.";
                print(paragraph("note: ", note))?;
            }
        }
        Ok(())
    }
}

impl<'a> PendingWrites<'a> {
    fn add_secrets(&mut self, secret: &'a StoredObject, secrets: &DeviceSecrets) -> Result<()> {
        let missing = secrets.missing_from(secret)?;
        if missing.is_empty() {
            return print(paragraph("", &format!("Its credentials are in {secret} already.")));
        }
        let additions: Vec<_> =
            missing.keys().map(|key| format!("the key {key} with {}", secrets.content_of(key))).collect();
        let change = format!("add {}", additions.join(", and "));
        match secret.manager().and_then(|manager| manager.instruction(&change)) {
            Some(instruction) => {
                self.instructions +=
                    &paragraph("", &format!("The command does not edit {secret}. {instruction}"));
            }
            None => self.secret = Some((secret, missing)),
        }
        Ok(())
    }
}

/// Returns each address whose certificate nothing verifies, with the pin of the certificate that it shows.
async fn shown_pins(wanted: &WantedDevice<'_>) -> Result<Vec<(String, String)>> {
    let mut pins = Vec::new();
    for url in wanted.unverified_urls() {
        let pin = shown_pin(url)
            .await
            .with_context(|| format!("cannot read the certificate of {}", url.origin()))?;
        pins.push((url.origin(), pin.0));
    }
    Ok(pins)
}
