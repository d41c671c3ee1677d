//! Compares what outlive said with what happened.

use std::time::Duration;

use outlive_lab::CommandOutput;
use serde_json::Value;

use crate::objects::{APP, NEIGHBOURS, Shape};
use crate::timing::{RELEASE_LIMIT, TOLERANCE};
use crate::witness::Fate;

/// How long after a change the witness may learn of it. It looks twice a second.
const WITNESS_LAG: Duration = Duration::from_secs(2);

/// What `why` said, at some point between two moments.
pub struct Answer {
    pub asked: f64,
    pub rows: Vec<Value>,
    pub answered: f64,
}

pub struct Report {
    pub title: String,
    pub shapes: Vec<Shape>,
    pub forecast: Vec<Value>,
    /// The most seconds that a forecast may give or take, because the order of the taints is not known.
    pub widest_margin: f64,
    pub answers: Vec<Answer>,
    pub released: f64,
    /// By node.
    pub releases: Vec<(String, CommandOutput)>,
    pub fates: Vec<Fate>,
    /// The longest time between two looks of the witness.
    pub longest_gap: Duration,
    /// What the lab says, where its heartbeats came late.
    pub starvation: Option<String>,
}

impl Report {
    /// Prints every comparison, or panics with a line for each fault. A starved drill's faults mean nothing.
    pub fn assert_right(&self) {
        let faults = self.faults();
        if !faults.is_empty() {
            match self.starvation() {
                Some(starvation) => panic!("{}: {starvation}", self.title),
                None => panic!("{}\n{}", self.title, faults.join("\n")),
            }
        }
        let lines: Vec<_> = self.fates.iter().map(|fate| self.line(fate)).collect();
        println!("{}\n{}", self.title, lines.join("\n"));
    }

    fn starvation(&self) -> Option<String> {
        if self.longest_gap > WITNESS_LAG {
            let gap = self.longest_gap;
            return Some(format!(
                "the lab is starved: {gap:.1?} passed between two looks at the Pods; try a quieter machine"
            ));
        }
        self.starvation.clone()
    }

    fn line(&self, fate: &Fate) -> String {
        let row = find(&self.forecast, fate).unwrap_or(&Value::Null);
        let time = match (fate.outcome, fate.replaced) {
            ("recovers", Some(time)) => {
                format!("at {time:.1} s, forecast {} ± {} s", row["seconds"], row["marginSeconds"])
            }
            (_, Some(time)) => format!("{:.1} s after release", time - self.released),
            (_, None) => String::new(),
        };
        let said = row["outcome"].as_str().unwrap_or("nothing");
        format!("  {:<26} {} said {said:<9} saw {:<9} {time}", fate.shape, fate.node, fate.outcome)
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for fate in &self.fates {
            for fault in self.faults_of(fate) {
                faults.push(format!("{} on {}: {fault}", fate.shape, fate.node));
            }
        }
        let rows = self.forecast.iter().filter(|row| row["namespace"] != NEIGHBOURS).count();
        if rows != self.fates.len() {
            faults.push(format!("{rows} rows were forecast for {} Pods", self.fates.len()));
        }
        faults.extend(self.releases.iter().filter_map(|(node, output)| self.release_fault(node, output)));
        faults
    }

    fn shape(&self, fate: &Fate) -> &Shape {
        self.shapes.iter().find(|shape| shape.name == fate.shape).expect("a known shape")
    }

    fn faults_of(&self, fate: &Fate) -> Vec<String> {
        let shape = self.shape(fate);
        let Some(row) = find(&self.forecast, fate) else { return vec!["no forecast".to_owned()] };
        let mut faults = Vec::new();
        let outcome = if shape.unknowable { "unknown" } else { fate.outcome };
        if row["outcome"] != outcome {
            faults.push(format!("forecast {}, not {outcome}; saw {}", row["outcome"], fate.outcome));
        } else if let ("recovers", Some(time)) = (outcome, fate.replaced)
            && !self.is_near(row, "seconds", time)
        {
            faults.push(format!("forecast {} ± {} s; saw {time:.1} s", row["seconds"], row["marginSeconds"]));
        }
        if let Some(stated) = shape.seen_as
            && fate.outcome != stated
        {
            faults.push(format!("saw {}, but the shape states {stated}", fate.outcome));
        }
        if !shape.unknowable && (row["kind"] != shape.kind() || row["name"] != APP) {
            faults.push(format!("the forecast names {} {}, not the root owner", row["kind"], row["name"]));
        }
        if row["serving"] != fate.serving {
            faults.push(format!("serving was {}", fate.serving));
        }
        if fate.outcome == "stuck" || shape.rolls_out {
            match fate.last_replaced.map(|time| time - self.released) {
                Some(wait) if (0.0..=RELEASE_LIMIT as f64).contains(&wait) => {}
                Some(wait) => faults.push(format!("ready {wait:.1} s after the release")),
                None => faults.push("not ready after the release".to_owned()),
            }
        }
        if !shape.unknowable {
            faults.extend(self.answers.iter().filter_map(|answer| self.why_fault(answer, row, fate)));
        }
        faults
    }

    /// `release` exits with 1 exactly when something of its node is lost, still down or at risk.
    fn release_fault(&self, node: &str, output: &CommandOutput) -> Option<String> {
        let remains = |fate: &&Fate| match fate.outcome {
            "lost" | "stranded" => true,
            // It moved before the release, which therefore puts it at no risk.
            "recovers" => false,
            _ => self.shape(fate).unknowable,
        };
        let remaining = self.fates.iter().filter(|fate| fate.node == node).filter(remains).count();
        if output.status == Some(i32::from(remaining > 0)) {
            return None;
        }
        Some(format!("{remaining} workloads of {node} are lost, down or at risk, but {}", output.summary()))
    }

    fn why_fault(&self, answer: &Answer, forecast: &Value, fate: &Fate) -> Option<String> {
        let asked = answer.asked;
        let is_past = |time: f64| time <= answer.answered + WITNESS_LAG.as_secs_f64();
        let Some(row) = find(&answer.rows, fate) else {
            if fate.replaced.is_some_and(is_past) || fate.removed.is_some_and(is_past) {
                return None;
            }
            return Some(format!("why at {asked:.0} s left it out"));
        };
        if row["outcome"] != forecast["outcome"] {
            return Some(format!("why at {asked:.0} s said {}, not {}", row["outcome"], forecast["outcome"]));
        }
        let replaced = fate.replaced?;
        let left = replaced - asked;
        if fate.outcome != "recovers" || is_past(replaced) || self.is_near(row, "remainingSeconds", left) {
            return None;
        }
        Some(format!("why at {asked:.0} s said {} s remain; saw {left:.1} s", row["remainingSeconds"]))
    }

    /// The row's own margin counts, but it cannot pass by claiming a wider one than the layout explains.
    fn is_near(&self, row: &Value, field: &str, seen: f64) -> bool {
        let shape = self.shapes.iter().find(|shape| row["namespace"] == shape.name);
        let is_gated = row["codes"].to_string().contains("waits-for-webhook");
        // Behind a webhook, the back-off multiplies what is not known of the taints.
        let of_the_taints = if is_gated && self.widest_margin > 0.0 { f64::MAX } else { self.widest_margin };
        let widest = of_the_taints + shape.map_or(0.0, |shape| shape.back_off_margin);
        let margin = row["marginSeconds"].as_f64().unwrap_or(0.0).min(widest);
        row[field].as_f64().is_some_and(|said| (said - seen).abs() <= TOLERANCE as f64 + margin)
    }
}

fn find<'a>(rows: &'a [Value], fate: &Fate) -> Option<&'a Value> {
    rows.iter().find(|row| row["namespace"] == fate.shape && row["node"] == fate.node)
}
