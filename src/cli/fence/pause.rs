//! `outlive fence pause` and `outlive fence resume`

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::SignedDuration;
use outlive_model::duration;
use outlive_model::text::few;
use outlive_recover::fence::decide::wait_reason::time;
use outlive_recover::fence::state;
use outlive_recover::watchdog::lease;

use super::store::{POLL, edit_state, overview};
use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::output::{print, print_stderr};
use crate::fencer::api::{FencerStore, watchdog_lease};
use crate::report::forecast::paragraph;

const LONGEST: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A replica that has not read the state for 5 s does nothing, so after this time each has seen the change or stopped.
const TIME_TO_SEE: Duration = Duration::from_secs(8);
const TIME_TO_DISARM: Duration = Duration::from_secs(20);

/// Stop releasing and switching for a while, and disarm the watchdogs, for maintenance
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 paused, 1 paused, but a watchdog may still be armed, 2 not paused.

Example:\n  outlive fence pause --for 2h")]
pub struct PauseArgs {
    /// For how long, such as 30m or 2h; a week at most
    #[arg(long = "for", value_name = "DURATION", value_parser = pause_length)]
    length: SignedDuration,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

/// End a pause
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outlive fence resume")]
pub struct ResumeArgs {
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

fn pause_length(text: &str) -> Result<SignedDuration, &'static str> {
    match duration::parse(text) {
        Some(length) if length.as_secs() >= 1 && length <= LONGEST => Ok(length),
        _ => Err("expected a number with its unit, such as 90s, 30m, 2h or 3d, and a week at most"),
    }
}

impl PauseArgs {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        let store = self.fencer.store(&api);
        let before = overview(&store).await?;
        let pause = state::FencerPause { until: before.clock + self.length, by: api.user_name().await };
        set(&store, Some(&pause)).await?;
        if let Some(earlier) = before.pause() {
            print(paragraph(
                "",
                &format!("This replaces the pause by {} until {}.", earlier.by, time(earlier.until)),
            ))?;
        }
        let text = format!(
            "The fencer is paused until {}. To end that sooner: outlive fence resume",
            time(pause.until)
        );
        print(paragraph("", &text))?;
        if let Some(lock) = overview(&store).await?.state.power_off_lock {
            print_stderr(paragraph(
                "warning: ",
                &format!("{} was told to switch off just before the pause", lock.node),
            ));
        }
        await_the_watchdogs(&store).await
    }
}

/// This reads the watchdogs' Leases and not the reports, because a watchdog stays armed when no replica runs.
async fn await_the_watchdogs(store: &FencerStore<'_>) -> Result<ExitStatus> {
    let overview = overview(store).await?;
    if !overview.replicas.is_empty() && overview.nodes().values().all(|node| node.watchdog.is_none()) {
        return Ok(ExitStatus::Clean);
    }
    let started = Instant::now();
    let warning = loop {
        match watchdog_lease::armed_nodes(store.api, &lease::namespace(store.namespace)).await {
            Ok(armed) if armed.is_empty() => return Ok(ExitStatus::Clean),
            Ok(_) if started.elapsed() < TIME_TO_DISARM => tokio::time::sleep(POLL).await,
            Ok(armed) => {
                break format!("a watchdog is still armed, and can reset {}", few(&armed));
            }
            Err(error) => break format!("cannot tell whether the watchdogs have disarmed: {error}"),
        }
    };
    print_stderr(paragraph("warning: ", &format!("{warning}; see: outlive fence status")));
    Ok(ExitStatus::Found)
}

impl ResumeArgs {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        let store = self.fencer.store(&api);
        if overview(&store).await?.pause().is_none() {
            print("The fencer is not paused.\n")?;
            return Ok(ExitStatus::Clean);
        }
        set(&store, None).await?;
        print("The pause is ended.\n")?;
        Ok(ExitStatus::Clean)
    }
}

/// Stores the pause, and returns once no replica acts on the old state.
async fn set(store: &FencerStore<'_>, pause: Option<&state::FencerPause>) -> Result<()> {
    edit_state(store, |state| {
        state.pause = pause.cloned();
        Ok(())
    })
    .await?;
    if overview(store).await?.replicas.is_empty() {
        print_stderr("warning: no replica of the fencer runs");
    }
    let written = Instant::now();
    while written.elapsed() < TIME_TO_SEE {
        if overview(store).await?.replicas.iter().all(|replica| replica.paused == pause.is_some()) {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
