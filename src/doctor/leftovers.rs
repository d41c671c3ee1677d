//! Advises on what is still too slow when every change is made and every slow node has a power device.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::few;
use outlive_predict::{
    ClusterIndex, Forecast, Outcome, PlatformRole, Remedy, WorkloadForecast, WorkloadName,
};

use super::cordons;
use super::fix::{Fix, FixKind, command, sentence};
use super::manager::Manager;
use super::room::{Room, lacks_room};
use super::waits::{Subject, Wait, Waits, harms_others, is_a_job};

/// Each of the `forecasts` is for one node, and `waits` holds their waits.
pub fn fixes(
    index: &ClusterIndex,
    forecasts: &[Forecast],
    waits: &Waits,
    within: i64,
    room: Option<&Room>,
) -> Vec<Fix> {
    let cluster = index.cluster;
    let mut control_plane: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut workloads: BTreeMap<WorkloadName, (Wait, &WorkloadForecast, Option<PlatformRole>)> =
        BTreeMap::new();
    let mut services = Vec::new();
    let mut slowest = None;
    for forecast in forecasts {
        let Some(impact) = forecast.nodes.first() else { continue };
        if let Some(what) = impact.takes_down {
            control_plane.entry(what).or_default().push(&impact.name);
            continue;
        }
        let timed =
            waits.late(&impact.name, within).filter_map(|(subject, wait)| Some((wait.seconds()?, subject)));
        slowest = slowest.max(timed.max());
        let is_late =
            |name: &WorkloadName| waits.get(&impact.name, &Subject::Workload(name.clone())).exceeds(within);
        let late: Vec<_> = forecast.rows().filter(|row| Wait::of_row(cluster, row).exceeds(within)).collect();
        if late.is_empty() {
            services.extend(service_fix(forecast, &impact.name, waits, within));
        }
        // A workload that waits for another one is helped by that one's fix.
        for row in late.into_iter().filter(|row| !row.root_cause.as_ref().is_some_and(is_late)) {
            let (name, wait) = (row.workload(), Wait::of_row(cluster, row));
            if workloads.get(&name).is_none_or(|&(worst, ..)| wait > worst) {
                let role = forecast.platform.iter().find(|each| each.name == name).map(|each| each.role);
                workloads.insert(name, (wait, row, role));
            }
        }
    }
    let mut fixes = Vec::new();
    for (what, nodes) in control_plane {
        let text = format!(
            "Run three control-plane nodes. Today {what} stops with {}, and no Pod moves.",
            few(&nodes)
        );
        fixes.push(Fix::new(FixKind::AddServers, text, None));
    }
    let mut workloads: Vec<_> = workloads.into_values().collect();
    workloads.sort_by_key(|&(wait, _, role)| {
        std::cmp::Reverse((matches!(role, Some(PlatformRole::Dns | PlatformRole::Ingress)), wait))
    });
    let rows: Vec<_> = workloads.iter().map(|&(_, row, _)| row).collect();
    let mut by_cordoned_node: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let mut others = Vec::new();
    let shortage = room.filter(|room| room.shortfall.is_some());
    let mut without_room = Vec::new();
    for ((wait, row, role), cordoned) in workloads.into_iter().zip(cordons::nodes_with_room(index, &rows)) {
        match cordoned {
            Some(node) => {
                by_cordoned_node.entry(index.node(node).name()).or_default().push(row.workload().path())
            }
            None if shortage.is_some() && lacks_room(row) => without_room.push(row.workload().path()),
            None => others.push(workload_fix(cluster, row, wait, role.is_some())),
        }
    }
    fixes.extend(by_cordoned_node.iter().map(|(node, names)| cordons::fix(node, names)));
    if let Some(room) = shortage
        && !without_room.is_empty()
    {
        fixes.push(room.fix(&without_room));
    }
    fixes.extend(others);
    fixes.extend(services);
    fixes.extend(slowest.map(|(seconds, subject)| raise_within(&subject.name(), seconds)));
    fixes
}

/// Returns the fix for a slow node about which nothing else can be said.
pub fn last_resort(node: &str, wait: Wait) -> Fix {
    match wait {
        Wait::Seconds(seconds) => raise_within(&format!("the workloads of {node}"), seconds),
        Wait::ForAPerson => {
            let text =
                format!("Change what stays down with {node}. outlive what-if {node} says why it does.");
            Fix::new(FixKind::ChangeWorkload, text, None)
        }
    }
}

fn raise_within(slowest: &str, seconds: i64) -> Fix {
    let text = format!("If you can wait {seconds} s for {slowest}, pass --within {seconds}.");
    Fix::new(FixKind::RaiseWithin, text, None)
}

/// Nobody is advised to accept the loss of a part of the platform, because other workloads need it.
fn workload_fix(cluster: &Cluster, row: &WorkloadForecast, wait: Wait, is_platform: bool) -> Fix {
    let (name, node, forecast) = (row.workload().path(), &row.node, &row.worst_pod);
    let mut text = match (wait, forecast.outcome) {
        (Wait::Seconds(seconds), _) => {
            format!("{name} needs at least {seconds} s if {node} dies")
        }
        (Wait::ForAPerson, Outcome::Lost) => format!("{name} is lost if {node} dies"),
        (Wait::ForAPerson, Outcome::Unknown) => format!("{name} may not come back if {node} dies"),
        (Wait::ForAPerson, Outcome::Stranded | Outcome::Stuck) if is_a_job(&row.kind) => {
            format!("{name} does not run again by itself if {node} dies")
        }
        (Wait::ForAPerson, Outcome::Stranded | Outcome::Stuck | Outcome::Recovers | Outcome::PerNode) => {
            format!("{name} stays down if {node} dies")
        }
    };
    text += &match forecast.main_cause() {
        _ if row.standby_seconds.is_some() => ": its standby must wait until the Lease runs out.".into(),
        Some(cause) => format!(": {cause}."),
        None => ".".into(),
    };
    let mut has_advice = false;
    if let Some(Remedy::AcceptDevice { label }) = &forecast.remedy {
        text += &format!(" It needs {label}.");
    } else if let Some(advice) = forecast.remedy.as_ref().and_then(prevention) {
        text += &format!(" {advice}");
        has_advice = true;
    }
    let may_be_accepted =
        !is_platform && !harms_others(row) && forecast.remedy.as_ref().is_none_or(may_be_by_design);
    let is_the_pod =
        |pod: &&Pod| pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name());
    match cluster.all_pods().find(is_the_pod) {
        Some(pod) if may_be_accepted => accept(cluster, row, pod, &text, has_advice),
        Some(_) | None => Fix::new(FixKind::ChangeWorkload, text, None),
    }
}

/// Returns whether an owner may have tied the workload to its node on purpose. Any other cause is there to be repaired.
fn may_be_by_design(remedy: &Remedy) -> bool {
    matches!(
        remedy,
        Remedy::Release { .. }
            | Remedy::BringBack { .. }
            | Remedy::UseAJob
            | Remedy::UseADeployment
            | Remedy::AskTheOperator
            | Remedy::UseNetworkedStorage
            | Remedy::MoveDataOrPin
            | Remedy::PinToDevice
            | Remedy::KeepWithData
            | Remedy::KeepWithDevice
            | Remedy::AcceptDevice { .. }
            | Remedy::MoveDataOrAccept { .. }
            | Remedy::KeepMoreCopies
            | Remedy::SelectSeveralNodes
            | Remedy::RemoveNodeName
    )
}

/// Returns the part of a remedy that can be done while every node is up.
fn prevention(remedy: &Remedy) -> Option<String> {
    if let Remedy::MoveDataOrAccept { label } = remedy {
        return Some(format!("To prevent this, move {label} to networked storage."));
    }
    if remedy.ends_with_a_command() || matches!(remedy, Remedy::BringBack { .. }) {
        return None;
    }
    Some(sentence(remedy.to_string().trim_start_matches("bring the node back. ")))
}

fn accept(cluster: &Cluster, row: &WorkloadForecast, pod: &Pod, problem: &str, has_advice: bool) -> Fix {
    const ANNOTATE: &str = "add the annotation outlive.dev/on-node-loss: accept";
    let fix = |rest: &str, command| Fix::new(FixKind::Accept, format!("{problem} {rest}"), command);
    let choice = if has_advice {
        "Or you can leave it down until its node is back"
    } else {
        "You can accept this outage"
    };
    // The nearest choice wins, so an annotation further out would change nothing.
    if !pod.workload.is_ownerless_pod() && OnNodeLoss::of_workload(&pod.workload).is_some() {
        return fix(&format!("{choice}: set outlive.dev/on-node-loss to accept in its Pod template."), None);
    }
    let is_made_by_an_operator = !ObjectKind::WORKLOADS.iter().any(|kind| kind.name() == row.kind);
    let (offer, manager, annotate) = if is_made_by_an_operator {
        (
            format!(
                "{choice}, but only with all of the Namespace {}, because an operator makes its Pods.",
                row.namespace
            ),
            Manager::of_namespace(cluster, &row.namespace),
            command(
                "kubectl annotate namespace {} outlive.dev/on-node-loss=accept --overwrite",
                &[&row.namespace],
            ),
        )
    } else {
        (
            format!("{choice}."),
            Manager::of_workload(cluster, pod),
            command(
                "kubectl -n {} annotate {} {} outlive.dev/on-node-loss=accept --overwrite",
                &[&row.namespace, &row.kind.to_lowercase(), &row.name],
            ),
        )
    };
    match manager.and_then(|manager| manager.instruction(ANNOTATE)) {
        Some(instruction) => fix(&format!("{offer} {instruction}"), None),
        None if has_advice && !is_made_by_an_operator && annotate.is_some() => {
            fix("Or, to leave it down until its node is back:", annotate)
        }
        None => fix(&offer, annotate),
    }
}

/// Returns the fix for Services that stay out of reach although every workload is back or accepted.
fn service_fix(forecast: &Forecast, node: &str, waits: &Waits, within: i64) -> Option<Fix> {
    let unreachable = waits.late(node, within).filter(|&(_, wait)| wait == Wait::ForAPerson);
    let names: BTreeSet<_> = unreachable.map(|(subject, _)| subject.name()).collect();
    if names.is_empty() {
        return None;
    }
    let names = few(&Vec::from_iter(names));
    let stranded = forecast.addresses.iter().find(|loss| loss.failover.outcome() == Some(Outcome::Stranded));
    let text = match stranded {
        Some(loss) => format!(
            "Give Service {}/{} an address that another node can take over. Nobody can reach {names} if {node} dies.",
            loss.namespace, loss.name
        ),
        None => {
            format!("Serve {names} from a second node. outlive what-if {node} says what stays down, and why.")
        }
    };
    Some(Fix::new(FixKind::ChangeService, text, None))
}
