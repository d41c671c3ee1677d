//! Reads the cluster again and again after a release, and prints each workload that comes back.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use outlive_kube::Api;
use outlive_predict::ClusterIndex;
use outlive_recover::manual::follow::ReleaseFollower;
use outlive_recover::manual::release::ManualRelease;
use outlive_recover::taint;

use super::show;
use crate::cli::ExitStatus;
use crate::cluster;
use crate::report::release as report;

const POLL: Duration = Duration::from_secs(2);

pub(super) async fn run(
    api: &Api,
    node: &str,
    release: &ManualRelease,
    mut follower: ReleaseFollower,
    timeout: Duration,
) -> Result<ExitStatus> {
    let started = Instant::now();
    loop {
        // This fails if the user may not delete Pods. Kubernetes then deletes them within 20 s.
        let _ = cluster::evictions::finish(api, node).await;
        let cluster = cluster::snapshot::read(api).await?;
        let reading = cluster::node::observe(api, node).await?;
        let sign_of_life = reading.and_then(|(_, reading)| release.sign_of_life(&reading));
        let progress =
            follower.update(&ClusterIndex::new(&cluster), sign_of_life, started.elapsed() >= timeout);
        for controller in &progress.backed_off {
            let path = controller.kind.object_path(&controller.namespace, &controller.name);
            // This fails if the user may not patch the controller. It then tries again when its back-off ends.
            let _ = api.patch(&path, &taint::end_back_off(Timestamp::now())).await;
        }
        for workload in &progress.back {
            show(&report::workload_is_back(workload, started.elapsed()));
        }
        if let Some(end) = progress.end {
            show(&report::end(node, &end));
            return Ok(if end.is_all_clear() { ExitStatus::Clean } else { ExitStatus::Found });
        }
        tokio::time::sleep(POLL).await;
    }
}
