//! `outlive-certs` keeps the webhook's certificate in its Secret and its CA in the registrations.
//!
//! ```text
//! cluster ─ state ─ plan ─ one step ─ cluster ─ state ─ plan ─ … until no step is left
//! ```
//!
//! Every write is conditional on the version that was read, so runs may overlap or die at any point.

mod certificate;
mod cluster;
mod plan;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use cluster::{Cluster, Snapshot};
use jiff::{SignedDuration, Timestamp};
use plan::{Goal, Step};
use tokio::time::{Instant, sleep, timeout};
use tracing::info;

/// Far more than a run needs. Reaching it means that something undoes each write.
const MAX_STEPS: usize = 30;
/// The client has no read timeout of its own.
const API_TIMEOUT: Duration = Duration::from_secs(30);
const REGISTRATION_POLL: Duration = Duration::from_millis(500);

/// Issues or renews the outlive webhook's certificate, and sets caBundle in its registrations.
///
/// A run that finds everything in order changes nothing. Exit status: 0 in order, 2 could not do the job.
#[derive(Parser)]
#[command(name = "outlive-certs", version)]
struct Args {
    /// The namespace that outlive is installed in
    #[arg(short, long, env = "OUTLIVE_NAMESPACE", default_value = "outlive-system")]
    namespace: String,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, then the Pod's own account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How long a new certificate lasts; one with less than a third of this left is replaced
    #[arg(long, value_name = "DAYS", default_value_t = 365, value_parser = clap::value_parser!(u16).range(1..=3650))]
    valid_days: u16,
    /// Replace the certificate now, though it is not due
    #[arg(long)]
    renew: bool,
    /// How long API servers get to learn a new CA before its certificate is served
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    settle: u16,
    /// How long to wait for registrations that do not exist yet
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    wait: u16,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
    match run(&args).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("outlive-certs: {error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run(args: &Args) -> Result<()> {
    let cluster = Cluster::connect(args.kubeconfig.as_deref(), args.context.as_deref(), &args.namespace)?;
    let mut snapshot = in_time(cluster.read()).await?;
    let goal = Goal {
        names: certificate::service_names(&args.namespace),
        lifetime: SignedDuration::from_hours(24 * i64::from(args.valid_days)),
        replace: if args.renew { Some(snapshot.state().secret.serving) } else { None },
    };
    let deadline = Instant::now() + Duration::from_secs(args.wait.into());
    let mut steps = 0;
    loop {
        match (plan::next_step(&snapshot.state(), &goal, Timestamp::now()), snapshot.missing_registration()) {
            (Some(step), _) if steps == MAX_STEPS => {
                bail!(
                    "after {MAX_STEPS} steps, still to do: {step}. Does something else manage this certificate?"
                )
            }
            (Some(step), _) => {
                steps += 1;
                take(step, &cluster, &snapshot, &goal, args).await?;
            }
            // On a first install the Job is created a moment before the registrations.
            (None, Some(_)) if Instant::now() < deadline => sleep(REGISTRATION_POLL).await,
            (None, Some(kind)) => {
                bail!(
                    "the Secret is in order, but there is no {kind} named outlive: apply outlive's manifests"
                )
            }
            (None, None) => break,
        }
        snapshot = in_time(cluster.read()).await?;
    }
    let expires = snapshot.state().secret.serving.expiry().context("the certificate cannot be read")?;
    info!(%expires, "{}", if steps == 0 { "nothing to change" } else { "the certificate is in order" });
    Ok(())
}

async fn take(step: Step, cluster: &Cluster, snapshot: &Snapshot, goal: &Goal, args: &Args) -> Result<()> {
    if step == Step::Promote {
        sleep(Duration::from_secs(args.settle.into())).await;
    }
    let wanted = step.outcome(&snapshot.state(), goal, Timestamp::now())?;
    let written = match step {
        Step::Publish => in_time(cluster.write_bundles(snapshot, &wanted.secret.authorities)).await,
        _ => in_time(cluster.write_secret(snapshot, &wanted.secret)).await,
    };
    match written {
        Ok(()) => info!("done: {step}"),
        Err(error) if cluster::lost_race(&error) => info!("another writer came first; reading again"),
        Err(error) => return Err(error.context(format!("could not {step}"))),
    }
    Ok(())
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(API_TIMEOUT, call).await.context("the API server did not answer")?
}
