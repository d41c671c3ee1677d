//! Prints what is worse than in a baseline.

use outlive_model::text::count;
use outlive_predict::Forecast;
use outlive_predict::baseline::{Regression, RowResult};

use super::text::{headed, paragraph, warnings_and_notes};

pub fn regressions(forecast: &Forecast, worse: &[Regression], is_any_down: bool, colour: bool) -> String {
    let mut out = String::new();
    for Regression { title, node, now, before } in worse {
        let before = before.map_or("not affected".into(), describe);
        out += &headed(
            now.outcome,
            &format!("{title}, if {node} dies: was {before}, and is {}", describe(*now)),
            colour,
        );
    }
    let tally = match worse.first() {
        Some(first) => format!(
            "{} worse than in the baseline. For the causes, run: outlive what-if {}",
            count(worse.len(), "row"),
            first.node
        ),
        None if is_any_down => "Only the workloads that are down now are worse than in the baseline.".into(),
        None => "Nothing is worse than in the baseline. The problems that it lists may remain.".into(),
    };
    out + &warnings_and_notes(forecast) + &paragraph("", &tally)
}

fn describe(result: RowResult) -> String {
    let state = result.seconds.map_or(result.outcome.name().into(), |seconds| format!("back at {seconds} s"));
    if result.serving { format!("{state} while others serve") } else { state }
}
