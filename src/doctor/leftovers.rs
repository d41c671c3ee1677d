//! Advises on what is still too slow when every change is made and every slow node has a power device.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::few;
use outlive_predict::{
    ClusterIndex, Forecast, Outcome, PlatformRole, Remedy, WorkloadForecast, WorkloadName,
};

use super::fix::{Fix, FixKind, command, sentence};
use super::manager::Manager;
use super::waits::{Subject, Wait, Waits, harms_others};

/// Each of the `forecasts` is for one node, and `waits` holds their waits.
pub fn fixes(index: &ClusterIndex, forecasts: &[Forecast], waits: &Waits, within: i64) -> Vec<Fix> {
    let cluster = index.cluster;
    let mut control_plane: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut workloads: BTreeMap<WorkloadName, (Wait, &WorkloadForecast, bool)> = BTreeMap::new();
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
                let serves_the_site = forecast.platform.iter().any(|each| {
                    each.name == name && matches!(each.role, PlatformRole::Dns | PlatformRole::Ingress)
                });
                workloads.insert(name, (wait, row, serves_the_site));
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
    workloads.sort_by_key(|&(wait, _, serves_the_site)| std::cmp::Reverse((serves_the_site, wait)));
    for (wait, row, serves_the_site) in workloads {
        fixes.push(workload_fix(cluster, row, wait, serves_the_site));
    }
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

/// Nobody is advised to accept the loss of DNS or of the ingress controller, which `serves_the_site`.
fn workload_fix(cluster: &Cluster, row: &WorkloadForecast, wait: Wait, serves_the_site: bool) -> Fix {
    let (name, node, forecast) = (row.workload().path(), &row.node, &row.worst_pod);
    let mut text = match (wait, forecast.outcome) {
        (Wait::Seconds(seconds), _) => {
            format!("{name} needs at least {seconds} s if {node} dies")
        }
        (Wait::ForAPerson, Outcome::Lost) => format!("{name} is lost if {node} dies"),
        (Wait::ForAPerson, Outcome::Unknown) => format!("{name} may not come back if {node} dies"),
        (Wait::ForAPerson, Outcome::Stranded | Outcome::Stuck | Outcome::Recovers | Outcome::PerNode) => {
            format!("{name} stays down if {node} dies")
        }
    };
    text += &match forecast.main_cause() {
        _ if row.standby_seconds.is_some() => ": its standby must wait until the Lease runs out.".into(),
        Some(cause) => format!(": {cause}."),
        None => ".".into(),
    };
    if let Some(remedy) = forecast.remedy.as_ref().and_then(prevention) {
        text = format!("{text} {remedy}");
    }
    let is_the_pod =
        |pod: &&Pod| pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name());
    match cluster.all_pods().find(is_the_pod) {
        Some(pod) if !serves_the_site && !harms_others(row) => accept(cluster, row, pod, &text),
        Some(_) | None => Fix::new(FixKind::ChangeWorkload, text, None),
    }
}

/// Returns the part of a remedy that can be done while every node is up.
fn prevention(remedy: &Remedy) -> Option<String> {
    if let Remedy::MoveDataOrAccept { label } = remedy {
        return Some(format!("To prevent this, move {label} to networked storage."));
    }
    if let Remedy::AcceptDevice { label } = remedy {
        return Some(format!("It needs {label}."));
    }
    if remedy.ends_with_a_command() || matches!(remedy, Remedy::BringBack { .. }) {
        return None;
    }
    Some(sentence(remedy.to_string().trim_start_matches("bring the node back. ")))
}

fn accept(cluster: &Cluster, row: &WorkloadForecast, pod: &Pod, problem: &str) -> Fix {
    const ANNOTATE: &str = "add the annotation outlive.dev/on-node-loss: accept";
    let fix = |rest: &str, command| Fix::new(FixKind::Accept, format!("{problem} {rest}"), command);
    // The nearest choice wins, so an annotation further out would change nothing.
    if !pod.workload.is_ownerless_pod() && OnNodeLoss::of_workload(&pod.workload).is_some() {
        return fix(
            "You can accept this outage: set outlive.dev/on-node-loss to accept in its Pod template.",
            None,
        );
    }
    let is_made_by_an_operator = !ObjectKind::WORKLOADS.iter().any(|kind| kind.name() == row.kind);
    let (offer, manager, annotate) = if is_made_by_an_operator {
        (
            format!(
                "An operator makes its Pods, so you can accept this outage only for all of the Namespace {}.",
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
            "You can accept this outage.".to_owned(),
            Manager::of_workload(cluster, pod),
            command(
                "kubectl -n {} annotate {} {} outlive.dev/on-node-loss=accept --overwrite",
                &[&row.namespace, &row.kind.to_lowercase(), &row.name],
            ),
        )
    };
    match manager.and_then(|manager| manager.instruction(ANNOTATE)) {
        Some(instruction) => fix(&format!("{offer} {instruction}"), None),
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
