//! Compares what outlive said with what happened.

use std::time::Duration;

use outlive_lab::CommandOutput;
use serde_json::Value;

use crate::objects::{APP, NEIGHBOURS, Shape};
use crate::timing::{RELEASE_LIMIT, TOLERANCE};
use crate::watcher::ObservedPod;

/// The watcher may learn of a change this long after it. It lists the Pods twice a second.
const WITNESS_LAG: Duration = Duration::from_secs(2);

/// `why` gave these rows at some moment between `asked` and `answered`.
pub struct WhyAnswer {
    pub asked: f64,
    pub rows: Vec<Value>,
    pub answered: f64,
}

pub struct OutageReport {
    pub title: String,
    pub shapes: Vec<Shape>,
    pub forecast: Vec<Value>,
    /// A forecast may claim at most this margin for the unknown order of the taints.
    pub widest_margin: f64,
    pub answers: Vec<WhyAnswer>,
    pub released: f64,
    /// Each pair is a node, and the output of its `release`.
    pub releases: Vec<(String, CommandOutput)>,
    pub observed_pods: Vec<ObservedPod>,
    /// This is the longest time between two of the watcher's lists of the Pods.
    pub longest_gap: Duration,
    /// The lab sets this message if its heartbeats came late.
    pub starvation: Option<String>,
}

impl OutageReport {
    /// Prints every comparison, or panics with a line for each fault. The times of a starved lab mean nothing.
    pub fn assert_right(&self) {
        let faults = self.faults();
        if !faults.is_empty() {
            let starvation =
                self.starvation().map(|starvation| format!(": {starvation}")).unwrap_or_default();
            panic!("{}{starvation}\n{}", self.title, faults.join("\n"));
        }
        let lines: Vec<_> = self.observed_pods.iter().map(|observed| self.line(observed)).collect();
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

    fn line(&self, observed: &ObservedPod) -> String {
        let row = find(&self.forecast, observed).unwrap_or(&Value::Null);
        let time = match (observed.outcome, observed.replaced) {
            ("recovers", Some(time)) => {
                format!("at {time:.1} s, forecast {} ± {} s", row["seconds"], row["marginSeconds"])
            }
            (_, Some(time)) => format!("{:.1} s after release", time - self.released),
            (_, None) => String::new(),
        };
        let said = row["outcome"].as_str().unwrap_or("nothing");
        format!(
            "  {:<26} {} said {said:<9} saw {:<9} {time}",
            observed.shape, observed.node, observed.outcome
        )
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for observed in &self.observed_pods {
            for fault in self.faults_of(observed) {
                faults.push(format!("{} on {}: {fault}", observed.shape, observed.node));
            }
        }
        let rows = self.forecast.iter().filter(|row| row["namespace"] != NEIGHBOURS).count();
        if rows != self.observed_pods.len() {
            faults.push(format!("{rows} rows were forecast for {} Pods", self.observed_pods.len()));
        }
        faults.extend(self.releases.iter().filter_map(|(node, output)| self.release_fault(node, output)));
        faults
    }

    fn shape(&self, observed: &ObservedPod) -> &Shape {
        self.shapes.iter().find(|shape| shape.name == observed.shape).expect("a known shape")
    }

    fn faults_of(&self, observed: &ObservedPod) -> Vec<String> {
        let shape = self.shape(observed);
        let Some(row) = find(&self.forecast, observed) else { return vec!["no forecast".to_owned()] };
        let mut faults = Vec::new();
        let outcome = if shape.unknowable { "unknown" } else { observed.outcome };
        if row["outcome"] != outcome {
            faults.push(format!("forecast {}, not {outcome}; saw {}", row["outcome"], observed.outcome));
        } else if let ("recovers", Some(time)) = (outcome, observed.replaced)
            && !self.is_near(row, "seconds", time)
        {
            faults.push(format!("forecast {} ± {} s; saw {time:.1} s", row["seconds"], row["marginSeconds"]));
        }
        if let Some(stated) = shape.seen_as
            && observed.outcome != stated
        {
            faults.push(format!("saw {}, but the shape states {stated}", observed.outcome));
        }
        if !shape.unknowable && (row["kind"] != shape.kind() || row["name"] != APP) {
            faults.push(format!("the forecast names {} {}, not the root owner", row["kind"], row["name"]));
        }
        if row["serving"] != observed.serving {
            faults.push(format!("serving was {}", observed.serving));
        }
        if observed.outcome == "stuck" || shape.rolls_out {
            match observed.last_replaced.map(|time| time - self.released) {
                Some(wait) if (0.0..=RELEASE_LIMIT as f64).contains(&wait) => {}
                Some(wait) => faults.push(format!("ready {wait:.1} s after the release")),
                None => faults.push("not ready after the release".to_owned()),
            }
        }
        if !shape.unknowable {
            faults.extend(self.answers.iter().filter_map(|answer| self.why_fault(answer, row, observed)));
        }
        faults
    }

    /// `release` exits with 1 exactly when something of its node is lost, still down or at risk.
    fn release_fault(&self, node: &str, output: &CommandOutput) -> Option<String> {
        let remains = |observed: &&ObservedPod| match observed.outcome {
            "lost" | "stranded" => true,
            // It moved before the release, which therefore puts it at no risk.
            "recovers" => false,
            _ => self.shape(observed).unknowable,
        };
        let remaining =
            self.observed_pods.iter().filter(|observed| observed.node == node).filter(remains).count();
        if output.status == Some(i32::from(remaining > 0)) {
            return None;
        }
        Some(format!("{remaining} workloads of {node} are lost, down or at risk, but {}", output.summary()))
    }

    fn why_fault(&self, answer: &WhyAnswer, forecast: &Value, observed: &ObservedPod) -> Option<String> {
        let asked = answer.asked;
        let is_past = |time: f64| time <= answer.answered + WITNESS_LAG.as_secs_f64();
        let Some(row) = find(&answer.rows, observed) else {
            if observed.replaced.is_some_and(is_past) || observed.removed.is_some_and(is_past) {
                return None;
            }
            return Some(format!("why at {asked:.0} s left it out"));
        };
        if row["outcome"] != forecast["outcome"] {
            return Some(format!("why at {asked:.0} s said {}, not {}", row["outcome"], forecast["outcome"]));
        }
        let replaced = observed.replaced?;
        let left = replaced - asked;
        if observed.outcome != "recovers" || is_past(replaced) || self.is_near(row, "remainingSeconds", left)
        {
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

fn find<'a>(rows: &'a [Value], observed: &ObservedPod) -> Option<&'a Value> {
    rows.iter().find(|row| row["namespace"] == observed.shape && row["node"] == observed.node)
}
