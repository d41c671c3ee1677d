//! Releases a node. The command shows what will happen, asks for confirmation, listens for heartbeats, and only then
//! sets the taint.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::{Node, OUT_OF_SERVICE};
use outlive_predict::{ClusterIndex, Timers, WorkloadForecast, ongoing};
use outlive_recover::manual::follow::ReleaseFollower;
use outlive_recover::manual::release::{ManualRelease, ReleaseStep};
use outlive_recover::taint;

use super::{Args, NODE_IS_GONE, NODE_KEEPS_CHANGING, PATCH_ATTEMPTS, follow, say, show};
use crate::cli::ExitStatus;
use crate::cli::output::answers_yes;
use crate::cluster;
use crate::report::forecast::{paragraph, warnings_and_notes};
use crate::report::release as report;

const HEARTBEAT_POLL: Duration = Duration::from_secs(2);

pub(super) async fn run(args: &Args, api: &Api, cluster: &Cluster, node: &Node) -> Result<ExitStatus> {
    let name = &args.node;
    let (_, first_reading) = cluster::node::observe(api, name).await?.context(NODE_IS_GONE)?;
    let release = ManualRelease::begin(cluster, first_reading).with_context(|| refusal(name))?;
    let first_read_at = Instant::now();
    if !release.checks_the_leases_of_pods() {
        show(&paragraph(
            "warning: ",
            "you do not have permission to list Leases, so outlive checks only the kubelet for signs of life. \
             It will not notice a Pod that still runs on the node",
        ));
    }

    let index = ClusterIndex::new(cluster);
    let timers = Timers::of_version(&api.version().await);
    let mut forecast = ongoing::why(&index, timers, Timestamp::now(), "").for_node(name);
    forecast.warnings = ongoing::control_plane_warning(&index).into_iter().collect();
    show(&warnings_and_notes(&forecast));
    let workloads = forecast.workloads;
    show(&report::preview(cluster, name, &workloads));

    // The fencer's taint lets the kept Pods stay. A release by hand replaces that taint with one that evicts them.
    let has_kept_pods = cluster.all_pods().any(|pod| pod.node() == name && cluster.is_kept(pod));
    if node.taint(OUT_OF_SERVICE, "NoExecute").is_some() && !has_kept_pods {
        say(&format!("{name} is already released."));
    } else if args.dry_run {
        listen_then_taint(args, api, &release, first_read_at).await?;
        say("Dry run: the API server would accept the taint. Nothing was changed.");
    } else {
        ensure!(args.yes || is_confirmed(name, &workloads)?, "not confirmed; nothing was changed");
        listen_then_taint(args, api, &release, first_read_at).await?;
        say(&format!("Released {name}."));
    }

    if args.dry_run || args.timeout == 0 {
        return Ok(ExitStatus::Clean);
    }
    let timeout = Duration::from_secs(args.timeout.unsigned_abs());
    let follower = ReleaseFollower::new(&index, name, &workloads);
    let followed = follow::run(api, name, &release, follower, timeout).await;
    followed.context(
        "the node is released, but outlive cannot check whether its workloads came back; run outlive why",
    )
}

/// Asks the user. Without a terminal there is nobody to ask, and `--powered-off` is the confirmation.
fn is_confirmed(node: &str, workloads: &[WorkloadForecast]) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    answers_yes(report::question(node, workloads))
}

/// With `--dry-run`, the API server checks the patch but does not store it.
async fn listen_then_taint(
    args: &Args,
    api: &Api,
    release: &ManualRelease,
    first_read_at: Instant,
) -> Result<()> {
    let node = &args.node;
    let user = api.user_name().await;
    let mut has_announced_the_wait = false;
    let mut conflicts = 0;
    while conflicts < PATCH_ATTEMPTS {
        // The time is taken before the reading, so that a slow answer does not count as silence.
        let elapsed = first_read_at.elapsed();
        let (json, reading) = cluster::node::observe(api, node).await?.context(NODE_IS_GONE)?;
        match release.next_step(&reading, elapsed) {
            ReleaseStep::Refuse(sign) => return Err(sign).with_context(|| refusal(node)),
            ReleaseStep::Listen(remaining) => {
                if !has_announced_the_wait {
                    let seconds = remaining.as_secs_f64().ceil();
                    say(&format!("Listening for a heartbeat of {node} for {seconds} s."));
                    has_announced_the_wait = true;
                }
                tokio::time::sleep(remaining.min(HEARTBEAT_POLL)).await;
            }
            ReleaseStep::Taint => {
                let patch = taint::release(&json, &user, Timestamp::now());
                if cluster::node::change(api, node, &patch, args.dry_run).await? {
                    return Ok(());
                }
                conflicts += 1;
            }
        }
    }
    bail!(NODE_KEEPS_CHANGING)
}

fn refusal(node: &str) -> String {
    format!("not releasing {node}, which may still be running")
}
