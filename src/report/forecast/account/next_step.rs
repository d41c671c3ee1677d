//! Picks the one thing that a person must do now about a dead node.

use outlive_predict::{Forecast, Outcome, Remedy, RemedyPriority, WorkloadForecast};

use super::impact::Impact;
use super::upper_case_start;
use crate::report::forecast::summary::{advice, own_remedy};

pub struct NextStep {
    pub text: String,
    pub command: String,
}

pub fn of(node: &str, forecast: &Forecast, impact: &Impact) -> NextStep {
    let ask_why = |text| NextStep { text, command: format!("outlive why {node}") };
    let remedies = impact.urgent_rows.iter().filter_map(|&row| Some((row, own_remedy(forecast, row)?)));
    // No command works while the control plane is down.
    let is_the_control_plane_down = forecast.nodes.iter().any(|each| each.takes_down.is_some());
    let best =
        if is_the_control_plane_down { None } else { remedies.min_by_key(|(_, remedy)| remedy.priority()) };
    let Some((row, remedy)) = best else {
        return ask_why(match advice(forecast) {
            Some(advice) => format!("{}.", upper_case_start(&advice)),
            None => format!("Find out why {} does not come back.", impact.stays_down()[0]),
        });
    };
    let subject = row.workload().path();
    let whole = remedy.to_string();
    if remedy.ends_with_a_command()
        && let Some((advice, command)) = whole.split_once(": ")
    {
        let text = if remedy.priority() == RemedyPriority::Release {
            format!("Make sure that {node} is off, and then release it.")
        } else if let Remedy::BringBackAndUndo { .. } = remedy {
            format!("{}Bring {node} back, and then undo its release.", cause(row))
        } else {
            format!("{}For {subject}, {advice}.", cause(row))
        };
        return NextStep { text, command: command.into() };
    }
    if needs_its_node(row, remedy) {
        return ask_why(format!("{}Bring {node} back.", cause(row)));
    }
    ask_why(format!("{}For {subject}, {whole}.", cause(row)))
}

fn cause(row: &WorkloadForecast) -> String {
    let cause = row.worst_pod.main_cause();
    cause.map(|cause| format!("{}: {cause}. ", row.workload().path())).unwrap_or_default()
}

/// The remedies for these workloads prevent the next outage. In this one, the node's return is what helps.
fn needs_its_node(row: &WorkloadForecast, remedy: &Remedy) -> bool {
    let needs_a_device_or_data = matches!(
        remedy,
        Remedy::PinToDevice
            | Remedy::KeepWithDevice
            | Remedy::AcceptDevice { .. }
            | Remedy::MoveDataOrPin
            | Remedy::KeepWithData
            | Remedy::MoveDataOrAccept { .. }
    );
    let is_stranded = row.worst_pod.outcome == Outcome::Stranded
        && remedy.priority() == RemedyPriority::Advice
        && *remedy != Remedy::JoinAgain;
    needs_a_device_or_data || is_stranded
}
