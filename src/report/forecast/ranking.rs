//! Prints a table of all nodes, ordered by what the loss of each would cost.

use std::collections::{BTreeMap, HashMap};

use comfy_table::{Table, presets};
use outlive_model::text::{clip, count, few};
use outlive_predict::{Downtime, Forecast, Outcome};

use super::addresses::needs_a_person;
use super::summary::{ACCEPTED, accepted};
use super::text::{assumptions, paragraph, warnings_and_notes};

pub fn ranking(forecast: &Forecast) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["NODE", "DOWN", "LOST", "STRANDED", "STUCK", "UNKNOWN", "RECOVERS", "SLOWEST"]);
    for impact in &forecast.nodes {
        let mut cells = vec![clip(&impact.name, 36), impact.down.to_string()];
        cells.extend(impact.outcomes.range(..Outcome::PerNode).map(|(_, workloads)| workloads.to_string()));
        cells.push(impact.slowest_seconds.map_or("-".into(), |seconds| format!("{seconds} s")));
        table.add_row(cells);
    }
    let nodes = count(forecast.nodes.len(), "Ready node");
    let mut out =
        format!("What the loss of each of {nodes} would cost, worst first:\n\n{}\n\n", table.trim_fmt());
    out += "DOWN counts the workloads that neither recover by themselves nor have another replica serving.\n";
    if !forecast.dependents.is_empty() {
        out += "It includes those that stall on healthy nodes, which the other columns leave out.\n";
    }
    for impact in &forecast.nodes {
        if let Some(what) = impact.takes_down {
            out += &paragraph("warning: ", &format!("the loss of node {} stops {what}", impact.name));
        }
    }
    let mut roles: HashMap<_, BTreeMap<_, Vec<_>>> = HashMap::new();
    for row in forecast.platform.iter().filter(|row| !row.accepted) {
        roles.entry(&row.downtime.node).or_default().entry(row.role).or_default().push(&row.downtime);
    }
    for impact in forecast.nodes.iter().filter(|impact| impact.takes_down.is_none()) {
        if let Some(roles) = roles.get(&impact.name) {
            let names: Vec<_> =
                roles.iter().map(|(role, gaps)| format!("{} {}", role.name(), how_long(gaps))).collect();
            out += &paragraph(
                "warning: ",
                &format!("the loss of node {} stops the cluster's {}", impact.name, names.join(", ")),
            );
        }
    }
    for loss in forecast.addresses.iter().filter(|loss| !loss.accepted).filter(needs_a_person) {
        let service = format!("Service {}/{}", loss.namespace, loss.name);
        let text = format!(
            "the loss of node {} stops {}, the address of {service}",
            loss.node,
            few(&loss.addresses)
        );
        out += &paragraph("warning: ", &text);
    }
    if let Some(names) = accepted(forecast) {
        out += &paragraph(ACCEPTED, &names);
    }
    out += &warnings_and_notes(forecast);
    if let Some(worst) = forecast.nodes.first() {
        out += &paragraph("", &format!("For the details, run: outlive what-if {}", worst.name));
    }
    out + &assumptions(forecast)
}

/// Says how long the worst of these downtimes lasts.
fn how_long(gaps: &[&Downtime]) -> String {
    match gaps.iter().map(|gap| gap.outcome).min() {
        Some(Outcome::Unknown) => "for an unknown time".into(),
        Some(Outcome::Lost | Outcome::Stranded | Outcome::Stuck | Outcome::PerNode) => {
            "until someone acts".into()
        }
        Some(Outcome::Recovers) | None => match gaps.iter().filter_map(|gap| gap.seconds).max() {
            Some(seconds @ 1..) => format!("for about {seconds} s"),
            _ => "for a moment".into(),
        },
    }
}
