//! Follows a released node's Pods and volumes until they have moved, and says what has not.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::node::{Target, Watch};
use super::{say, title};
use crate::api::{self, Api};
use crate::cli::Status;
use crate::model::ObjectKind;
use crate::predict::{Index, Outcome, Row};
use crate::recover::awaited::Awaited;
use crate::recover::effects;
use crate::recover::heartbeat::Alive;

const POLL: Duration = Duration::from_secs(2);
const FAILED: &str = "the node is released, but following it failed; run outlive why";

pub async fn follow(
    target: &Target<'_>,
    watch: &Watch,
    mut awaited: Vec<Awaited>,
    rows: &[Row],
    timeout: Duration,
) -> Result<Status> {
    let started = Instant::now();
    let mut remains = Vec::new();
    loop {
        let cluster = api::cluster::read(target.api).await.context(FAILED)?;
        let leftovers = effects::leftovers(&cluster, target.name);
        if let Some(node) = cluster.node(target.name) {
            if let Some(alive) = target.sign_of_life(watch, node).await.context(FAILED)? {
                warn_of_return(target.name, &alive);
                return Ok(Status::Found);
            }
            if !node.is_released() {
                say(
                    "warning: ",
                    format!("someone has taken the release of {} back; run: outlive why", target.name),
                );
                return Ok(Status::Found);
            }
        }
        let index = Index::new(&cluster);
        wake_controllers(target.api, &index, &awaited).await;
        let timed_out = started.elapsed() >= timeout;
        // A replacement can be scheduled long before its volume is let go.
        if leftovers.is_empty() || timed_out {
            for each in awaited.extract_if(.., |each| each.is_placed(&index)) {
                say(
                    &format!("{:>4} s  ", started.elapsed().as_secs()),
                    format!("{} is placed", title(&each.row)),
                );
            }
        }
        if timed_out || (awaited.is_empty() && leftovers.is_empty()) {
            remains.extend(
                leftovers.iter().map(|each| format!("{each} is not gone yet; Kubernetes goes on by itself")),
            );
            if let Some(gap) = cluster.unread(ObjectKind::VolumeAttachment) {
                remains.push(format!("cannot tell whether volumes are still attached: {gap}"));
            }
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    for Awaited { row, .. } in &awaited {
        remains.push(format!(
            "{} is not placed yet; see kubectl get events -n {}",
            title(row),
            row.namespace
        ));
    }
    remains.iter().for_each(|each| say("remains: ", each));
    let beyond_help = show_beyond_help(rows);
    say("", format!("When the machine is repaired: outlive release {} --undo", target.name));
    Ok(if remains.is_empty() && !beyond_help { Status::Clean } else { Status::Found })
}

fn warn_of_return(node: &str, alive: &Alive) {
    let sign = match alive {
        Alive::ReportsNotReady => "its kubelet reports again".to_owned(),
        other => other.to_string(),
    };
    say("DANGER: ", format!("{node} came back during its release: {sign}."));
    say(
        "",
        "If it was only cut off, its old Pods may have written to their volumes beside their replacements: switch it \
         off now, and check that data. If it has rebooted, it stays out of service; once outlive why shows that its \
         Pods have moved, run:",
    );
    say("  ", format!("outlive release {node} --undo"));
}

async fn wake_controllers(api: &Api, index: &Index<'_>, awaited: &[Awaited]) {
    for each in awaited {
        if let Some(((kind, name), patch)) = each.nudge(index, Timestamp::now()) {
            // Without the right to, the controller still retries in its own time.
            let _ = api.patch(&kind.object_path(&each.row.namespace, name), &patch).await;
        }
    }
}

/// Returns whether there are any.
fn show_beyond_help(rows: &[Row]) -> bool {
    let mut any = false;
    for row in rows {
        let (lead, advice) = match row.fate.outcome {
            Outcome::Lost => ("lost: ", "nothing recreates it"),
            Outcome::Stranded => ("still down: ", "no other node can run it"),
            Outcome::Unknown => ("look at: ", row.fate.causes.last().map_or("", String::as_str)),
            _ => continue,
        };
        say(lead, format!("{}: {advice}", title(row)));
        any = true;
    }
    any
}
