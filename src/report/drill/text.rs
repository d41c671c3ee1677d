//! Prints the table at the end of a drill: the forecast, the measurement and the difference.

use comfy_table::{Table, presets};
use outlive_model::text::{few, printable};
use outlive_predict::drill::{Drill, DrillEnd, Measurement, TargetResult};

use crate::report::forecast::paragraph;

pub fn text(drill: &Drill) -> String {
    let mut out = String::from("\n");
    if drill.measurements().next().is_some() {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.set_header([
            "HOST OR WORKLOAD",
            "FORECAST",
            "MEASURED",
            "DIFFERENCE",
            "MARGIN",
            "START-UP",
            "RESULT",
        ]);
        table.add_rows(drill.measurements().map(row));
        out += &format!("{}\n\n", table.trim_fmt());
        out += &paragraph(
            "",
            "The forecast ends when a new Pod is scheduled and has its volumes, and the measurement when it is Ready. \
             START-UP is the time from scheduled to Ready.",
        );
    }
    for each in drill.measurements() {
        if each.result() == TargetResult::NotForecast {
            let subject = &each.target.subject;
            let text = format!(
                "{subject} went down, which was not forecast. If it needs a Service, say so with outlive.dev/needs"
            );
            out += &paragraph("warning: ", &text);
        }
        if let Some(reason) = each.target.not_measured {
            out += &paragraph("not measured: ", &format!("{}, because {reason}", each.target.subject));
        }
    }
    out + &paragraph("", &conclusion(drill))
}

fn row(each: &Measurement) -> [String; 7] {
    let seconds = |seconds: Option<i64>| seconds.map_or("-".into(), |seconds| format!("{seconds} s"));
    let target = &each.target;
    let mut result = each.result().code().replace('-', " ");
    if target.accepted {
        result += ", accepted";
    } else if target.covered {
        result += ", others served";
    }
    [
        printable(&target.subject.to_string()).into_owned(),
        seconds(target.forecast_seconds),
        seconds(each.seconds),
        each.difference_seconds().map_or("-".into(), |seconds| format!("{seconds:+} s")),
        seconds(target.forecast_seconds.map(|_| target.margin_seconds)),
        seconds(each.start_up_seconds()),
        result,
    ]
}

fn conclusion(drill: &Drill) -> String {
    let node = drill.node.name();
    let those = |is_wanted: &dyn Fn(&Measurement) -> bool| -> Vec<String> {
        drill
            .measurements()
            .filter(|each| is_wanted(each))
            .map(|each| each.target.subject.to_string())
            .collect()
    };
    match drill.end() {
        DrillEnd::Passed => match drill.slowest_seconds() {
            Some(seconds @ 1..) => {
                format!(
                    "Passed: what had to move was back after {seconds} s, and {node} is in service again."
                )
            }
            Some(_) | None => format!("Passed: {node} is in service again. Nothing had to move."),
        },
        DrillEnd::NotProven if drill.has_lost_sight() => {
            format!(
                "Not proven: this command saw nothing for a long time, so it cannot tell whether {node} came back by itself."
            )
        }
        DrillEnd::NotProven => {
            let unproven = those(&|each| !each.target.accepted && each.result() == TargetResult::NotProven);
            format!(
                "Not proven: the drill did not see whether {} would move in time. Either {node} was back too early, or \
                 the cluster could not be read. To keep the node off for longer, run: outlive drill {node} --by-hand",
                few(&unproven)
            )
        }
        DrillEnd::Failed => {
            let missed = those(&Measurement::is_a_miss);
            let mut text = String::from("Failed:");
            if !missed.is_empty() {
                text += &format!(" {} did not come back as forecast.", few(&missed));
            }
            if drill.node.in_service_at().is_none() {
                text += &format!(
                    " {node} is not back in service. Check that it has power, and that it boots by itself."
                );
            }
            text + " To see what is still down, run: outlive why"
        }
    }
}
