//! `outlive fence pause` and `outlive fence resume`

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::SignedDuration;
use outlive_model::duration;
use outlive_model::text::few;
use outlive_recover::fence::decide::wait_reason::{WaitCode, time};
use outlive_recover::fence::state;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{FencerFeature, FencerReport};
use outlive_recover::watchdog::lease;

use super::store::{POLL, check_every_replica_knows, configured_node, edit_state, overview};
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

Examples:
  outlive fence pause --for 2h
  outlive fence pause --node edge-1 --for 30m")]
pub struct PauseArgs {
    /// For how long, such as 30m or 2h; a week at most
    #[arg(long = "for", value_name = "DURATION", value_parser = pause_length)]
    length: SignedDuration,
    /// Pause only this node, and keep fencing the others
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

/// End a pause
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outlive fence resume\n  outlive fence resume --node edge-1")]
pub struct ResumeArgs {
    /// End the pause of this node, and not that of the whole fencer
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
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
        let node = self.node.as_deref();
        if let Some(name) = node {
            configured_node(&before, name)?;
            check_every_replica_knows(&before, FencerFeature::NodePauses)?;
        }
        let pause = state::FencerPause { until: before.clock + self.length, by: api.user_name().await };
        set(&store, node, Some(&pause)).await?;
        if let Some(earlier) = pause_of(&before, node) {
            print(paragraph(
                "",
                &format!("This replaces the pause by {} until {}.", earlier.by, time(earlier.until)),
            ))?;
        }
        let text = format!(
            "{} is paused until {}. To end that sooner: {}",
            subject(node),
            time(pause.until),
            resume_command(node)
        );
        print(paragraph("", &text))?;
        if let Some(lock) = overview(&store).await?.state.power_off_lock
            && node.is_none_or(|name| name == lock.node)
        {
            print_stderr(paragraph(
                "warning: ",
                &format!("{} was told to switch off just before the pause", lock.node),
            ));
        }
        await_the_watchdogs(&store, node).await
    }
}

/// This reads the watchdogs' Leases and not the reports, because a watchdog stays armed when no replica runs.
async fn await_the_watchdogs(store: &FencerStore<'_>, only: Option<&str>) -> Result<ExitStatus> {
    let overview = overview(store).await?;
    let is_paused = |name: &str| only.is_none_or(|only| only == name);
    let has_a_watchdog =
        overview.nodes().iter().any(|(name, node)| is_paused(name) && node.watchdog.is_some());
    if !overview.replicas.is_empty() && !has_a_watchdog {
        return Ok(ExitStatus::Clean);
    }
    let started = Instant::now();
    let warning = loop {
        let mut armed = watchdog_lease::armed_nodes(store.api, &lease::namespace(store.namespace)).await;
        if let Ok(armed) = &mut armed {
            armed.retain(|name| is_paused(name));
        }
        match armed {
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
        let before = overview(&store).await?;
        let node = self.node.as_deref();
        if pause_of(&before, node).is_some() {
            set(&store, node, None).await?;
            print(format!("{} is no longer paused.\n", subject(node)))?;
        } else {
            if let Some(name) = node {
                configured_node(&before, name)?;
            }
            print(format!("{} is not paused.\n", subject(node)))?;
        }
        let scopes = [None].into_iter().chain(before.state.nodes.keys().map(|name| Some(name.as_str())));
        for other in scopes.filter(|other| *other != node) {
            if let Some(pause) = pause_of(&before, other) {
                let text = format!(
                    "{} is still paused until {}. To end that too: {}",
                    subject(other),
                    time(pause.until),
                    resume_command(other)
                );
                print(paragraph("", &text))?;
            }
        }
        Ok(ExitStatus::Clean)
    }
}

/// Here and below, a `node` of `None` stands for the whole fencer.
fn pause_of<'a>(overview: &'a FencerOverview, node: Option<&str>) -> Option<&'a state::FencerPause> {
    match node {
        Some(name) => overview.state.node_pause_at(name, overview.clock),
        None => overview.pause(),
    }
}

fn subject(node: Option<&str>) -> String {
    node.map_or("The fencer".into(), |name| format!("The fencing of {name}"))
}

fn resume_command(node: Option<&str>) -> String {
    node.map_or("outlive fence resume".into(), |name| format!("outlive fence resume --node {name}"))
}

fn reports_a_pause(replica: &FencerReport, node: Option<&str>) -> bool {
    match node {
        Some(name) => replica.nodes.get(name).is_some_and(|node| node.is_ruled_out_by(WaitCode::NodePaused)),
        None => replica.paused,
    }
}

/// Stores the pause, and returns once no replica acts on the old state.
async fn set(store: &FencerStore<'_>, node: Option<&str>, pause: Option<&state::FencerPause>) -> Result<()> {
    edit_state(store, |state| {
        match node {
            Some(name) => state.set_node_pause(name, pause.cloned()),
            None => state.pause = pause.cloned(),
        }
        Ok(())
    })
    .await?;
    if overview(store).await?.replicas.is_empty() {
        print_stderr("warning: no replica of the fencer runs");
    }
    let written = Instant::now();
    while written.elapsed() < TIME_TO_SEE {
        let replicas = overview(store).await?.replicas;
        if replicas.iter().all(|replica| reports_a_pause(replica, node) == pause.is_some()) {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
