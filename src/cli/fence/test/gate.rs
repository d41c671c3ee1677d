//! Waits for the reboot gate, which is the check behind `outlive_reboot_blocked`.

use std::time::Duration;

use anyhow::Result;
use outlive_model::drill::drilled_nodes;
use outlive_predict::{ClusterIndex, DrainObstacleKind, Timers, down_during_a_reboot, reboot_obstacles};

use super::connection::{Progress, TestConnection};
use super::drain::check_can_be_emptied;
use crate::cli::fence::store::overview;
use crate::cli::forecasting::find_node;
use crate::cluster;
use crate::monitor::silent_nodes;

/// Before the first node is touched, an obstacle that probably needs a person gets only this long to go away.
const SHORT_WAIT: Duration = Duration::from_secs(60);
/// Each check reads the whole cluster.
const BETWEEN_CHECKS: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    BeforeAnyChange,
    /// The last test may have caused any kind of obstacle, such as a budget whose Pod is still starting.
    BeforeADrain,
}

/// Returns once the site could spare each of the nodes alone. The result has, for each node, the workloads that are
/// down until that node is back.
pub async fn pass(
    connection: &TestConnection,
    names: &[&str],
    stage: Stage,
    limit: Duration,
) -> Result<Vec<Vec<String>>> {
    let passed = connection.wait_until(async |api| {
        let cluster = cluster::snapshot::read(api).await?;
        let fencer = overview(&connection.store(api)).await?;
        let timers = Timers::of_version(&api.version().await);
        let silent = silent_nodes::read(api, Some(&fencer), fencer.clock).await;
        let mut index = ClusterIndex::new(&cluster);
        index.silent_nodes = silent.into_keys().collect();
        index.drilled_nodes = drilled_nodes(&cluster.nodes, fencer.clock);
        index.releases = fencer.releases();

        let mut down = Vec::new();
        for name in names {
            let node = find_node(&cluster, name)?;
            check_can_be_emptied(&cluster, name)?;
            if let Some(ClosedGate { reason, opens_by_itself }) = why_closed(&index, node, timers) {
                let is_patient = opens_by_itself || stage == Stage::BeforeADrain;
                tokio::time::sleep(BETWEEN_CHECKS).await;
                return Ok(Progress::Waiting {
                    reason,
                    limit: if is_patient { limit } else { limit.min(SHORT_WAIT) },
                });
            }
            down.push(down_during_a_reboot(&index, node, timers));
        }
        Ok(Progress::Done(down))
    });
    passed.await
}

struct ClosedGate {
    reason: String,
    opens_by_itself: bool,
}

fn why_closed(index: &ClusterIndex, node: usize, timers: Timers) -> Option<ClosedGate> {
    let name = index.node(node).name();
    let obstacles = reboot_obstacles(index, node, timers);
    let first = obstacles.first()?;
    let opens_by_itself = match first.kind {
        DrainObstacleKind::OtherNodeAway => {
            index.cluster.nodes.iter().all(|other| other.name() == name || !other.spec.unschedulable)
        }
        DrainObstacleKind::Rebuilding | DrainObstacleKind::NotBack => true,
        DrainObstacleKind::Quorum
        | DrainObstacleKind::Blocks
        | DrainObstacleKind::Loses
        | DrainObstacleKind::LosesEmptyDir
        | DrainObstacleKind::StaysDown
        | DrainObstacleKind::GoesDown
        | DrainObstacleKind::Unknown => false,
    };
    let reason = format!(
        "the site cannot spare {name}: {} (see: outlive what-if {name} --drain --delete-emptydir-data --allow-restarts)",
        first.text
    );
    Some(ClosedGate { reason, opens_by_itself })
}

#[cfg(test)]
mod tests {
    use outlive_prevent::testing;

    use super::*;

    #[test]
    fn a_node_that_is_down_may_return_but_a_cordon_needs_a_person() {
        let gate_of_a = |b: &str| {
            let site = format!(
                "{{apiVersion: v1, kind: Node, metadata: {{name: a}}, READY}}
---
{{apiVersion: v1, kind: Node, metadata: {{name: b}}, {b}}}"
            );
            let cluster = testing::cluster(
                &site.replace("READY", "status: {conditions: [{type: Ready, status: 'True'}]}"),
            );
            why_closed(&ClusterIndex::new(&cluster), 0, Timers::of_version(""))
        };
        assert!(gate_of_a("READY").is_none());
        let down = gate_of_a("status: {}").unwrap();
        assert!(down.opens_by_itself && down.reason.contains("cannot spare a: b is down"));
        let cordoned = gate_of_a("spec: {unschedulable: true}, READY").unwrap();
        assert!(!cordoned.opens_by_itself && cordoned.reason.contains("b is cordoned"));
    }
}
