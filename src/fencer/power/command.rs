//! Any ClusterLabs fence agent. Its options and its password go to its standard input.

use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use outlive_recover::fence::config::device::{Command, Measurement, Power};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use super::Driver;
use super::credentials::Credentials;
use super::session::Session;

impl Driver for Command {
    async fn read(&self, credentials: &Credentials, _: &mut Session) -> Result<Measurement> {
        let run = run(self, credentials, "status").await?;
        // Python exits with 2 for a missing script too.
        let says_off = run.stdout.lines().any(|line| line.trim() == "Status: OFF");
        match run.status {
            Some(0) if !says_off => Ok(Power::On.into()),
            Some(2) if says_off => Ok(Power::Off.into()),
            _ => Err(run.failure()),
        }
    }

    async fn switch(&self, credentials: &Credentials, _: &mut Session, to: Power) -> Result<()> {
        let run = run(self, credentials, to.name()).await?;
        if run.status == Some(0) { Ok(()) } else { Err(run.failure()) }
    }
}

/// Over IPMI 2.0, ipmitool asks the BMC for its ciphers unless it is given one. An old BMC never answers that.
pub fn lacks_a_cipher(entry: &Command) -> bool {
    let name = entry.agent.0.rsplit('/').next().unwrap_or_default();
    let runs_ipmitool = name.starts_with("fence_ipmilan")
        || matches!(name, "fence_idrac" | "fence_ilo3" | "fence_ilo4" | "fence_ilo5" | "fence_imm");
    runs_ipmitool && !entry.options.0.contains_key("cipher")
}

struct Run {
    status: Option<i32>,
    stdout: String,
    /// Empty where the agent was given a secret, which it may have printed in any spelling.
    last_words: String,
}

impl Run {
    fn failure(&self) -> anyhow::Error {
        let Some(status) = self.status else { return anyhow!("a signal ended it") };
        match self.last_words.as_str() {
            "" => anyhow!("it exits with {status}, and confirms nothing"),
            words => anyhow!("it exits with {status}: {words}"),
        }
    }
}

/// Ends what the agent has started too. Left alone, that could switch a machine long after the deadline.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn run(entry: &Command, credentials: &Credentials, action: &str) -> Result<Run> {
    // It comes first, because an agent that gets no action reboots the machine.
    let mut input = format!("action={action}\n");
    for (key, value) in &entry.options.0 {
        input += &format!("{key}={}\n", value.0);
    }
    let login = credentials.login(&entry.credentials)?;
    if let Some(login) = &login {
        input += &format!("username={}\npassword={}\n", login.user, login.password);
    }
    for (key, name) in &entry.secret_options.0 {
        input += &format!("{key}={}\n", credentials.line(name)?);
    }
    let knows_a_secret = login.is_some() || !entry.secret_options.0.is_empty();
    let mut command = tokio::process::Command::new(&entry.agent.0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut agent = command.spawn().context("cannot run it")?;
    let mut group = Group(agent.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    if let Some(mut stdin) = agent.stdin.take() {
        // An agent that exits without reading says why by its status.
        let _ = stdin.write_all(input.as_bytes()).await;
    }
    let output = agent.wait_with_output().await.context("cannot read its output")?;
    group.0 = None;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last_words = stderr.lines().rfind(|line| !line.trim().is_empty()).filter(|_| !knows_a_secret);
    Ok(Run {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        last_words: last_words.unwrap_or_default().into(),
    })
}
