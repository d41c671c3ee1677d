//! `outlive-certs` keeps the webhook's certificate in its Secret and its CA in the registrations.
//!
//! A run reads the cluster, plans one step, takes it, and reads again, until no step is left.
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
use cluster::{CertificateStore, StoredObjects};
use jiff::{SignedDuration, Timestamp};
use plan::{CertificateGoal, CertificateStep};
use tokio::time::{Instant, sleep, timeout};
use tracing::info;

/// A run needs far fewer steps. If it reaches this number, something undoes each write.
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
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, then the Pod's ServiceAccount]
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
    let store =
        CertificateStore::connect(args.kubeconfig.as_deref(), args.context.as_deref(), &args.namespace)?;
    let mut stored = with_time_limit(store.read()).await?;
    let goal = CertificateGoal {
        names: certificate::service_names(&args.namespace),
        lifetime: SignedDuration::from_hours(24 * i64::from(args.valid_days)),
        replace: if args.renew { Some(stored.state().secret.serving) } else { None },
    };
    let deadline = Instant::now() + Duration::from_secs(args.wait.into());
    let mut steps = 0;
    loop {
        if let Some(step) = plan::next_step(&stored.state(), &goal, Timestamp::now()) {
            if steps == MAX_STEPS {
                bail!(
                    "after {MAX_STEPS} steps, still to do: {step}. Does something else manage this certificate?"
                );
            }
            steps += 1;
            take_step(step, &store, &stored, &goal, args).await?;
        } else if let Some(kind) = stored.missing_registration() {
            // On a first install the Job is created a moment before the registrations.
            if Instant::now() >= deadline {
                bail!(
                    "the Secret is in order, but there is no {kind} named outlive: apply outlive's manifests"
                );
            }
            sleep(REGISTRATION_POLL).await;
        } else {
            break;
        }
        stored = with_time_limit(store.read()).await?;
    }
    let expires = stored.state().secret.serving.expiry().context("the certificate cannot be read")?;
    info!(%expires, "{}", if steps == 0 { "nothing to change" } else { "the certificate is in order" });
    Ok(())
}

async fn take_step(
    step: CertificateStep,
    store: &CertificateStore,
    stored: &StoredObjects,
    goal: &CertificateGoal,
    args: &Args,
) -> Result<()> {
    if step == CertificateStep::Promote {
        sleep(Duration::from_secs(args.settle.into())).await;
    }
    let wanted = step.outcome(&stored.state(), goal, Timestamp::now())?;
    let written = match step {
        CertificateStep::Publish => {
            with_time_limit(store.write_bundles(stored, &wanted.secret.authorities)).await
        }
        CertificateStep::Issue
        | CertificateStep::Stage
        | CertificateStep::Promote
        | CertificateStep::Prune => with_time_limit(store.write_secret(stored, &wanted.secret)).await,
    };
    match written {
        Ok(()) => info!("done: {step}"),
        Err(error) if cluster::lost_race(&error) => info!("another writer came first; reading again"),
        Err(error) => return Err(error.context(format!("could not {step}"))),
    }
    Ok(())
}

async fn with_time_limit<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(API_TIMEOUT, call).await.context("the API server did not answer")?
}
