//! Waits after the last test until the site is as it was, so that a `doctor` or a `drill` can follow at once.

use std::time::Duration;

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::CORDON_TAINT;
use outlive_model::text::few;
use outlive_recover::fence::decide::wait_reason::WaitCode;
use outlive_recover::fence::status::overview::FencerOverview;

use super::connection::{Progress, TestConnection};
use super::say;
use crate::cli::fence::store::overview;
use crate::cluster;

const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// The tests have passed whatever happens here, so a failure is only printed. `started` is the time before the first drain.
pub async fn wait(connection: &TestConnection, tested: &[&str], started: Timestamp, limit: Duration) {
    let settled = connection.wait_until(async |api| {
        let cluster = cluster::snapshot::read(api).await?;
        let fencer = overview(&connection.store(api)).await?;
        let reason = pods_not_back(&cluster, started)
            .or_else(|| tested.iter().find_map(|name| why_not_back(&cluster, &fencer, name)));
        Ok(match reason {
            Some(reason) => Progress::Waiting { reason, limit: limit.min(LONGEST_WAIT) },
            None => Progress::Done(()),
        })
    });
    if let Err(error) = settled.await {
        say(&format!("Not all is back yet: {error:#}. See: outlive why"));
    }
}

/// A Pod from before the first drain, or a Job's Pod, may never become Ready.
fn pods_not_back(cluster: &Cluster, started: Timestamp) -> Option<String> {
    let mut late = Vec::new();
    for pod in cluster.all_pods().filter(|pod| pod.created() >= Some(started)) {
        if !pod.ready && pod.workload.known_owner() != Some(ObjectKind::Job) {
            late.push(format!("{}/{}", pod.namespace(), pod.name()));
        }
    }
    if late.is_empty() { None } else { Some(format!("these Pods are not Ready: {}", few(&late))) }
}

fn why_not_back(cluster: &Cluster, fencer: &FencerOverview, name: &str) -> Option<String> {
    let node = cluster.node(name)?;
    if node.spec.unschedulable {
        return None;
    }
    if node.taint(CORDON_TAINT, "NoSchedule").is_some() {
        return Some(format!("Kubernetes does not schedule Pods on {name} yet"));
    }
    // A meter counts again only after a heartbeat from the new boot.
    let old_reasons = [WaitCode::NotReadYet, WaitCode::Untested, WaitCode::Cordoned];
    let mut reports = fencer.replicas.iter().filter_map(|replica| replica.nodes.get(name));
    if reports.any(|report| old_reasons.iter().any(|&code| report.is_ruled_out_by(code))) {
        return Some(format!("the fencer has not read {name} since its return"));
    }
    None
}
