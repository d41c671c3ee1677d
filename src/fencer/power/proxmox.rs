//! Reads and switches a virtual machine under Proxmox VE.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::select_ok;
use http::header::AUTHORIZATION;
use http::{Method, Request};
use outlive_model::text::quoted;
use outlive_recover::fence::config::device::{Measurement, Power};
use outlive_recover::fence::config::proxmox::Proxmox;
use outlive_recover::fence::config::values::DeviceUrl;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::credentials::Credentials;
use super::driver::{PowerDriver, TIME_TO_READ_A_FAST_DEVICE, TIME_TO_SWITCH_A_MACHINE};
use super::http::HttpDevice;
use super::identity;
use super::session::DeviceSession;

/// A task waits up to 10 s for the lock on the VM's configuration before it fails.
const TIME_FOR_A_TASK: Duration = Duration::from_secs(12);
const TASK_POLL_INTERVAL: Duration = Duration::from_millis(250);

impl PowerDriver for Proxmox {
    const TIME_TO_READ: Duration = TIME_TO_READ_A_FAST_DEVICE;
    const TIME_TO_SWITCH: Duration = TIME_TO_SWITCH_A_MACHINE;

    async fn read(&self, credentials: &Credentials, _: &mut DeviceSession) -> Result<Measurement> {
        let mut vm = find_vm(self, credentials).await?;
        let identity = vm.uuid().await?;
        let connections_before = vm.host.http.connections_opened;
        let state = vm.call(Method::GET, "status/current").await?;
        // A new connection may lead to another Proxmox cluster, which may use the same id.
        if vm.host.http.connections_opened != connections_before {
            ensure!(vm.uuid().await? == identity, "two VMs answer under its id");
        }
        let status = state["status"].as_str().context("it gives the VM no status")?;
        let power = match (status, state["lock"].as_str()) {
            ("running", _) => Power::On,
            ("stopped", None) => Power::Off,
            // A hibernated VM is stopped and locked, and later continues where it stopped.
            ("stopped", Some(lock)) => bail!("the VM is stopped, but has the lock {}", quoted(lock)),
            (other, _) => bail!("the VM's status is {}", quoted(other)),
        };
        Ok(Measurement { name: state["name"].as_str().map(String::from), identity, ..power.into() })
    }

    async fn switch(&self, credentials: &Credentials, _: &mut DeviceSession, to: Power) -> Result<()> {
        let mut vm = find_vm(self, credentials).await?;
        let action = match to {
            Power::On => "start",
            Power::Off => "stop",
        };
        let task = vm.call(Method::POST, &format!("status/{action}")).await?;
        let task = task.as_str().context("it started no task")?;
        let Ok(Ok(exit_status)) = tokio::time::timeout(TIME_FOR_A_TASK, vm.wait_for_task(task)).await else {
            // A task that is slow, or cannot be read, may still succeed. The next reading shows whether it did.
            return Ok(());
        };
        let has_succeeded = exit_status == "OK" || exit_status.starts_with("WARNINGS");
        ensure!(has_succeeded, "its task to {action} the VM failed: {exit_status}");
        Ok(())
    }
}

struct ProxmoxHost<'a> {
    http: HttpDevice<'a>,
    token: String,
}

impl ProxmoxHost<'_> {
    /// Returns the `data` of the answer.
    async fn call(&mut self, method: Method, path: &str) -> Result<Value> {
        let request = Request::builder().method(method).uri(format!("/api2/json{path}"));
        let request = request.header(AUTHORIZATION, format!("PVEAPIToken={}", self.token));
        let answer = self.http.send(&request.body(String::new())?).await?;
        if answer.status.is_server_error()
            && let Ok(failure) = serde_json::from_slice::<Value>(&answer.body)
            && let Some(reason) = failure["message"].as_str()
        {
            bail!("it answers HTTP {}: {}", answer.status.as_u16(), reason.trim());
        }
        answer.json()?.get_mut("data").map(Value::take).context("its answer holds no data")
    }
}

struct ProxmoxVm<'a> {
    /// This host forwards each call to the host that runs the VM.
    host: ProxmoxHost<'a>,
    /// Proxmox's name for the host that runs the VM.
    runs_on: String,
    id: u32,
}

impl ProxmoxVm<'_> {
    async fn call(&mut self, method: Method, path: &str) -> Result<Value> {
        self.host.call(method, &format!("/nodes/{}/qemu/{}/{path}", self.runs_on, self.id)).await
    }

    async fn uuid(&mut self) -> Result<Option<String>> {
        // Without `current`, Proxmox would show a change that is still pending.
        let config = self.call(Method::GET, "config?current=1").await?;
        let mut settings = config["smbios1"].as_str().unwrap_or_default().split(',');
        Ok(settings.find_map(|setting| setting.strip_prefix("uuid=")).and_then(identity::uuid))
    }

    /// Returns the task's exit status.
    async fn wait_for_task(&mut self, task: &str) -> Result<String> {
        let path =
            format!("/nodes/{}/tasks/{}/status", self.runs_on, utf8_percent_encode(task, NON_ALPHANUMERIC));
        loop {
            if let Some(exit_status) = self.host.call(Method::GET, &path).await?["exitstatus"].as_str() {
                return Ok(exit_status.into());
            }
            tokio::time::sleep(TASK_POLL_INTERVAL).await;
        }
    }
}

/// Asks all hosts at once, and takes the first that knows the VM. The VM may have moved since the last call.
async fn find_vm<'a>(settings: &'a Proxmox, credentials: &Credentials) -> Result<ProxmoxVm<'a>> {
    let mut searches = Vec::new();
    for url in &settings.url.0 {
        searches.push(Box::pin(find_vm_through(url, settings, credentials)));
    }
    let (vm, _unfinished) = select_ok(searches).await?;
    Ok(vm)
}

async fn find_vm_through<'a>(
    url: &'a DeviceUrl,
    settings: &Proxmox,
    credentials: &Credentials,
) -> Result<ProxmoxVm<'a>> {
    let http = HttpDevice::new(url, &settings.pin_sha256.0, &settings.ca_file, credentials)?;
    let mut host = ProxmoxHost { http, token: credentials.line(&settings.credentials)? };
    // A host that has lost its cluster does not learn that the VM now runs on another host.
    let members = host.call(Method::GET, "/cluster/status").await?;
    let cluster = members.as_array().into_iter().flatten().find(|member| member["type"] == "cluster");
    ensure!(cluster.is_none_or(|cluster| cluster["quorate"] == 1), "{} has no quorum", url.authority());

    let id = settings.vmid.0;
    let guests = host.call(Method::GET, "/cluster/resources?type=vm").await?;
    let guest =
        guests.as_array().into_iter().flatten().find(|guest| guest["vmid"] == id && guest["type"] == "qemu");
    let runs_on = guest.and_then(|guest| guest["node"].as_str());
    let runs_on = runs_on.with_context(|| format!("it has no VM {id}, or its token lacks VM.Audit on it"))?;
    Ok(ProxmoxVm { host, runs_on: runs_on.into(), id })
}
