//! A virtual machine under Proxmox VE.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::select_ok;
use http::header::AUTHORIZATION;
use http::{Method, Request};
use outlive_model::text::quoted;
use outlive_recover::fence::config::device::{DeviceUrl, Measurement, Power, Proxmox};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::credentials::Credentials;
use super::http::{Server, json};
use super::session::Session;
use super::{Driver, identity};

/// A task waits up to 10 s for the lock on the VM's configuration before it fails.
const TIME_FOR_A_TASK: Duration = Duration::from_secs(12);
const POLL: Duration = Duration::from_millis(250);

impl Driver for Proxmox {
    async fn read(&self, credentials: &Credentials, _: &mut Session) -> Result<Measurement> {
        let mut guest = find(self, credentials).await?;
        let identity = guest.uuid().await?;
        let connections = guest.host.server.connections_opened;
        let vm = guest.call(Method::GET, "status/current").await?;
        if guest.host.server.connections_opened != connections {
            ensure!(guest.uuid().await? == identity, "two VMs answer under its id");
        }
        let power = match (vm["status"].as_str().context("it gives the VM no status")?, vm["lock"].as_str()) {
            ("running", _) => Power::On,
            ("stopped", None) => Power::Off,
            // A hibernated VM goes on where it stopped.
            ("stopped", Some(lock)) => bail!("the VM is stopped, but has the lock {}", quoted(lock)),
            (other, _) => bail!("the VM's status is {}", quoted(other)),
        };
        Ok(Measurement { identity, ..power.into() })
    }

    async fn switch(&self, credentials: &Credentials, _: &mut Session, to: Power) -> Result<()> {
        let mut guest = find(self, credentials).await?;
        let action = if to == Power::On { "start" } else { "stop" };
        let task = guest.call(Method::POST, &format!("status/{action}")).await?;
        let task = task.as_str().context("it started no task")?;
        match tokio::time::timeout(TIME_FOR_A_TASK, guest.await_task(task)).await {
            Ok(Ok(outcome)) if outcome != "OK" && !outcome.starts_with("WARNINGS") => {
                bail!("its task to {action} the VM failed: {outcome}")
            }
            // A task that is slow, or cannot be read, may still succeed. The next reading shows that.
            _ => Ok(()),
        }
    }
}

struct Host<'a> {
    server: Server<'a>,
    token: String,
}

impl Host<'_> {
    async fn call(&mut self, method: Method, path: &str) -> Result<Value> {
        let request = Request::builder().method(method).uri(format!("/api2/json{path}"));
        let request = request.header(AUTHORIZATION, format!("PVEAPIToken={}", self.token));
        let answer = self.server.send(request, String::new()).await?;
        if answer.status().is_server_error()
            && let Ok(failure) = serde_json::from_slice::<Value>(answer.body())
            && let Some(reason) = failure["message"].as_str()
        {
            bail!("it answers HTTP {}: {}", answer.status().as_u16(), reason.trim());
        }
        let mut answer = json(&answer)?;
        answer.get_mut("data").map(Value::take).context("its answer holds no data")
    }
}

struct Guest<'a> {
    /// It passes each call on to `node`.
    host: Host<'a>,
    node: String,
    id: u32,
}

impl Guest<'_> {
    async fn call(&mut self, method: Method, path: &str) -> Result<Value> {
        self.host.call(method, &format!("/nodes/{}/qemu/{}/{path}", self.node, self.id)).await
    }

    /// Without `current`, Proxmox would show a change that is still pending.
    async fn uuid(&mut self) -> Result<Option<String>> {
        let config = self.call(Method::GET, "config?current=1").await?;
        let mut settings = config["smbios1"].as_str().unwrap_or_default().split(',');
        Ok(settings.find_map(|setting| setting.strip_prefix("uuid=")).and_then(identity::uuid))
    }

    /// Returns its exit status.
    async fn await_task(&mut self, task: &str) -> Result<String> {
        let path =
            format!("/nodes/{}/tasks/{}/status", self.node, utf8_percent_encode(task, NON_ALPHANUMERIC));
        loop {
            if let Some(outcome) = self.host.call(Method::GET, &path).await?["exitstatus"].as_str() {
                return Ok(outcome.into());
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Takes the first host that answers. The VM may have moved since the last call.
async fn find<'a>(vm: &'a Proxmox, credentials: &Credentials) -> Result<Guest<'a>> {
    let mut tries = Vec::new();
    for url in &vm.url.0 {
        tries.push(Box::pin(find_at(url, vm, credentials)));
    }
    Ok(select_ok(tries).await?.0)
}

async fn find_at<'a>(url: &'a DeviceUrl, vm: &Proxmox, credentials: &Credentials) -> Result<Guest<'a>> {
    let server = Server::new(url, &vm.pin_sha256.0, &vm.ca_file, credentials)?;
    let mut host = Host { server, token: credentials.line(&vm.credentials)? };
    // A host that has lost its cluster does not learn that the VM now runs on another.
    let members = host.call(Method::GET, "/cluster/status").await?;
    let cluster = members.as_array().into_iter().flatten().find(|each| each["type"] == "cluster");
    ensure!(cluster.is_none_or(|cluster| cluster["quorate"] == 1), "{} has no quorum", url.authority());

    let id = vm.vmid.0;
    let guests = host.call(Method::GET, "/cluster/resources?type=vm").await?;
    let guest =
        guests.as_array().into_iter().flatten().find(|each| each["vmid"] == id && each["type"] == "qemu");
    let node = guest.and_then(|guest| guest["node"].as_str());
    let node = node.with_context(|| format!("it has no VM {id}, or its token lacks VM.Audit on it"))?;
    Ok(Guest { host, node: node.into(), id })
}
