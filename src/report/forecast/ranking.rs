//! Every node, by what its loss would cost.

use std::collections::{BTreeSet, HashMap};

use comfy_table::{Table, presets};
use outlive_model::text::{clip, count};
use outlive_predict::{Forecast, Outcome};

use super::text::{assumptions, paragraph, warnings_and_notes};

pub fn ranking(forecast: &Forecast) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["NODE", "DOWN", "LOST", "STRANDED", "STUCK", "UNKNOWN", "RECOVERS", "SLOWEST"]);
    for cost in &forecast.nodes {
        let mut cells = vec![clip(&cost.name, 36), cost.down.to_string()];
        cells.extend(cost.outcomes.range(..Outcome::PerNode).map(|(_, workloads)| workloads.to_string()));
        cells.push(cost.slowest_seconds.map_or("-".into(), |seconds| format!("{seconds} s")));
        table.add_row(cells);
    }
    let nodes = count(forecast.nodes.len(), "Ready node");
    let mut out =
        format!("What the loss of each of {nodes} would cost, worst first:\n\n{}\n\n", table.trim_fmt());
    out += "DOWN counts the workloads that neither recover by themselves nor have another replica serving.\n";
    if !forecast.dependents.is_empty() {
        out += "It includes those that stall on live nodes, which the other columns leave out.\n";
    }
    for cost in &forecast.nodes {
        if let Some(what) = cost.takes_down {
            out += &paragraph("warning: ", &format!("node {} takes {what} with it", cost.name));
        }
    }
    let mut roles: HashMap<_, BTreeSet<_>> = HashMap::new();
    for row in &forecast.platform {
        roles.entry(&row.gap.node).or_default().insert(row.role);
    }
    for cost in forecast.nodes.iter().filter(|cost| cost.takes_down.is_none()) {
        if let Some(roles) = roles.get(&cost.name) {
            let names: Vec<_> = roles.iter().map(|role| role.name()).collect();
            out += &paragraph(
                "warning: ",
                &format!("node {} takes the cluster's {} with it", cost.name, names.join(", ")),
            );
        }
    }
    out += &warnings_and_notes(forecast);
    if let Some(worst) = forecast.nodes.first() {
        out += &paragraph("", &format!("For the details, run: outlive what-if {}", worst.name));
    }
    out + &assumptions(forecast)
}
