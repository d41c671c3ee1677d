//! Reads the site, and finds what a drill would cost and whether it may begin.

use anyhow::{Context, Result};
use jiff::SignedDuration;
use outlive_model::cluster::Cluster;
use outlive_model::drill::drilled_nodes;
use outlive_predict::drill::{Target, plan, refusals};
use outlive_predict::{ClusterIndex, Forecast, ReleaseSchedule, what_if, why_unsettled};
use outlive_recover::fence::status::coverage::Evidence;
use outlive_recover::fence::status::overview::FencerOverview;

use super::Args;
use super::connection::DrillConnection;
use crate::cli::fence::drill::{check_drill, longest_drill};
use crate::cli::forecasting::find_node;
use crate::cluster;
use crate::monitor::silent_nodes;
use crate::report::{drill as report, fence};

pub(super) struct CheckedDrill {
    pub cluster: Cluster,
    pub forecast: Forecast,
    pub targets: Vec<Target>,
    pub refusals: Vec<String>,
    pub notes: Vec<String>,
    /// The fencer has switched the power on again this long after the request. It is zero for a drill by hand.
    pub longest_power_cut: SignedDuration,
}

pub(super) async fn run(args: &Args, connection: &DrillConnection) -> Result<CheckedDrill> {
    let name = &args.node;
    let api = connection.patient_api();
    let cluster = cluster::snapshot::read(&api).await?;
    let node = find_node(&cluster, name)?;
    let fencer = args.fencer.store(&api).overview().await;
    let fencer = fencer.context("cannot read the fencer's reports, so the cost of the drill is not known")?;
    let timers = args.timers.or_defaults_of(&api.version().await);
    let now = connection.now();

    let mut index = ClusterIndex::new(&cluster);
    index.silent_nodes = silent_nodes::read(&api, fencer.as_ref(), now).await.into_keys().collect();
    index.releases = fencer.as_ref().map(FencerOverview::releases).unwrap_or_default();
    let mut notes = Vec::new();
    let mut longest_power_cut = SignedDuration::ZERO;
    let mut causes = Vec::new();
    match &fencer {
        _ if args.by_hand => {}
        None => causes.push(format!(
            "no fencer has reported in namespace {}. To pull the plug yourself, run: outlive drill {name} --by-hand",
            args.fencer.namespace
        )),
        Some(fencer) => {
            causes.extend(check_drill(fencer, name).err().map(|cause| format!("{cause:#}")));
            notes.extend(count_on_the_open_relay(&mut index.releases, fencer, name));
            longest_power_cut = longest_drill(fencer).try_into()?;
        }
    }

    let mut forecast = what_if(&index, &[node], timers, "");
    forecast.warn_of_what_is_unknown(&index, 1);
    if let Some(fencer) = fencer.as_ref().filter(|_| notes.is_empty()) {
        forecast.fencer = fence::in_a_forecast(fencer, &forecast.nodes);
    }
    causes.extend(refusals(&index, node, timers, &forecast).iter().map(ToString::to_string));
    for each in &cluster.nodes {
        causes.extend(each.drill(now).map(|drill| report::another_drill(each.name(), &drill)));
    }
    if cluster::node::is_this_machine(&cluster.nodes[node]) {
        causes.push(format!(
            "this command runs on {name}, and would stop with it. Run it from another machine"
        ));
    }
    if index.control_plane.servers.contains(&node) {
        let mut addresses = cluster.nodes[node].addresses().chain([name.as_str()]);
        let is_the_kubeconfigs = addresses.any(|address| connection.server_is_at(address));
        notes.push(report::server_note(name, is_the_kubeconfigs, connection.knows_other_servers()));
    }
    let targets = plan(&index, node, &forecast);
    Ok(CheckedDrill { cluster, forecast, targets, refusals: causes, notes, longest_power_cut })
}

/// Returns why the site can no longer spare the node. `cluster` is a reading from during the drill.
pub(super) async fn why_no_longer(
    connection: &DrillConnection,
    cluster: &Cluster,
    name: &str,
) -> Result<Option<String>> {
    let now = connection.now();
    let mut index = ClusterIndex::new(cluster);
    index.silent_nodes = silent_nodes::read(&connection.api(), None, now).await.into_keys().collect();
    index.drilled_nodes = drilled_nodes(&cluster.nodes, now);
    Ok(why_unsettled(&index, &[find_node(cluster, name)?]).into_iter().next().map(|obstacle| obstacle.text))
}

/// The relay that the fencer opens reads Off, which is proof at once. Without this, a node whose plug cannot show a loss
/// of power would be held against a forecast that is minutes too long. Returns the note that says so.
fn count_on_the_open_relay(
    releases: &mut ReleaseSchedule,
    fencer: &FencerOverview,
    name: &str,
) -> Option<String> {
    let ReleaseSchedule::ByFencers(replicas) = releases else { return None };
    // A meter is late only behind Home Assistant, and an open relay must wait for that meter too.
    let after_power_loss = fencer.nodes().get(name).and_then(|node| node.after_power_loss);
    if after_power_loss.is_some_and(|recovery| recovery.by == Evidence::NoDraw) {
        return None;
    }
    let suspect_after =
        i64::try_from(fencer.replicas.iter().map(|replica| replica.suspect_after).max()?).ok()?;
    let mut note = None;
    for seconds in replicas.iter_mut().filter_map(|replica| replica.covers.get_mut(name)) {
        if *seconds > suspect_after {
            note = Some(format!(
                "in this drill the fencer has proof after {suspect_after} s, because it opens the relay itself. If \
                 {name} dies while its relay reads On, that takes {seconds} s. See: outlive what-if {name}"
            ));
            *seconds = suspect_after;
        }
    }
    note
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use outlive_recover::fence::state::FencerState;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_open_relay_shortens_the_forecast_unless_its_proof_waits_for_a_late_meter() {
        for (by, seconds, in_the_drill) in [("switch-off", 312, 20), ("no-draw", 71, 71)] {
            let node = json!({"phase": "heard", "afterPowerLoss": {"by": by, "seconds": seconds}});
            let report = json!({
                "version": 1, "at": Timestamp::UNIX_EPOCH, "node": "n2", "mode": "enforce", "paused": false,
                "suspectAfter": 20, "forceAfter": 300, "onLoss": "wait", "problems": [], "warnings": [],
                "nodes": {"n1": node},
            });
            let fencer = FencerOverview::new(
                Ok(FencerState::default()),
                [report.to_string()].iter(),
                Timestamp::UNIX_EPOCH,
            );
            let mut releases = fencer.releases();
            let note = count_on_the_open_relay(&mut releases, &fencer, "n1");
            let ReleaseSchedule::ByFencers(replicas) = releases else { panic!("{by}: no fencer") };
            assert_eq!(replicas[0].covers["n1"], in_the_drill, "{by}");
            assert_eq!(note.is_some(), in_the_drill < seconds, "{by}");
        }
    }
}
