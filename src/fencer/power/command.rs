//! Reads and switches a machine through any ClusterLabs fence agent. The agent gets its options and its password on
//! standard input.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use outlive_recover::fence::config::command::FenceAgent;
use outlive_recover::fence::config::device::{Measurement, Power};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use super::credentials::Credentials;
use super::driver::{PowerDriver, TIME_TO_READ_A_SLOW_DEVICE, TIME_TO_SWITCH_A_MACHINE};
use super::session::DeviceSession;

impl PowerDriver for FenceAgent {
    const TIME_TO_READ: Duration = TIME_TO_READ_A_SLOW_DEVICE;
    const TIME_TO_SWITCH: Duration = TIME_TO_SWITCH_A_MACHINE;

    async fn read(&self, credentials: &Credentials, _: &mut DeviceSession) -> Result<Measurement> {
        let output = run(self, credentials, "status").await?;
        // The exit status 2 alone is no proof, because Python also exits with 2 when the script is missing.
        let says_off = output.stdout.lines().any(|line| line.trim() == "Status: OFF");
        match output.status {
            Some(0) if !says_off => Ok(Power::On.into()),
            Some(2) if says_off => Ok(Power::Off.into()),
            _ => Err(output.failure()),
        }
    }

    async fn switch(&self, credentials: &Credentials, _: &mut DeviceSession, to: Power) -> Result<()> {
        let output = run(self, credentials, to.name()).await?;
        if output.status == Some(0) { Ok(()) } else { Err(output.failure()) }
    }

    fn hint_after_a_timeout(&self) -> Option<&'static str> {
        if lacks_a_cipher(self) {
            return Some("set the option \"cipher\", often to 3, so that ipmitool need not search for one");
        }
        None
    }
}

/// Over IPMI 2.0, ipmitool asks the BMC for its ciphers unless it is given one. An old BMC never answers that.
fn lacks_a_cipher(settings: &FenceAgent) -> bool {
    let name = settings.agent.0.rsplit('/').next().unwrap_or_default();
    let runs_ipmitool = name.starts_with("fence_ipmilan")
        || matches!(name, "fence_idrac" | "fence_ilo3" | "fence_ilo4" | "fence_ilo5" | "fence_imm");
    runs_ipmitool && !settings.options.0.contains_key("cipher")
}

struct FenceAgentOutput {
    /// The status is `None` if a signal ended the agent.
    status: Option<i32>,
    stdout: String,
    /// This line is empty if the agent was given a secret, which it may have printed in any spelling.
    last_error_line: String,
}

impl FenceAgentOutput {
    fn failure(&self) -> anyhow::Error {
        let Some(status) = self.status else { return anyhow!("a signal ended it") };
        match self.last_error_line.as_str() {
            "" => anyhow!("it exits with {status}, and confirms nothing"),
            line => anyhow!("it exits with {status}: {line}"),
        }
    }
}

/// Kills the agent and each process that it has started. Such a process could otherwise switch a machine long after
/// the time limit.
struct KillGroupOnDrop(Option<Pid>);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn run(settings: &FenceAgent, credentials: &Credentials, action: &str) -> Result<FenceAgentOutput> {
    // The action comes first, because an agent that gets no action reboots the machine.
    let mut input = format!("action={action}\n");
    for (key, value) in &settings.options.0 {
        input += &format!("{key}={}\n", value.0);
    }
    let login = credentials.login(&settings.credentials)?;
    if let Some(login) = &login {
        input += &format!("username={}\npassword={}\n", login.user, login.password);
    }
    for (key, name) in &settings.secret_options.0 {
        input += &format!("{key}={}\n", credentials.line(name)?);
    }
    let knows_a_secret = login.is_some() || !settings.secret_options.0.is_empty();
    let mut command = tokio::process::Command::new(&settings.agent.0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut agent = command.spawn().context("cannot run it")?;
    let mut group = KillGroupOnDrop(agent.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    if let Some(mut stdin) = agent.stdin.take() {
        // An agent that exits without reading shows the cause in its exit status.
        let _ = stdin.write_all(input.as_bytes()).await;
    }
    let output = agent.wait_with_output().await.context("cannot read its output")?;
    // The agent has ended by itself, so nothing is killed.
    group.0 = None;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last_error_line =
        if knows_a_secret { None } else { stderr.lines().rfind(|line| !line.trim().is_empty()) };
    Ok(FenceAgentOutput {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        last_error_line: last_error_line.unwrap_or_default().into(),
    })
}
