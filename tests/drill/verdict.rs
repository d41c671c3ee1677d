//! Compares what outlive said with what happened.

use outlive_lab::Output;
use serde_json::Value;

use crate::objects::{APP, NEIGHBOURS, Shape};
use crate::witness::Fate;

/// How many seconds a forecast may be off.
const TOLERANCE: f64 = 10.0;
/// How many seconds after `release` a stuck workload must be ready.
const RELEASE_LIMIT: f64 = 30.0;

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
    pub answers: Vec<Answer>,
    pub released: f64,
    /// By node.
    pub releases: Vec<(String, Output)>,
    pub fates: Vec<Fate>,
}

impl Report {
    /// Prints every comparison, and panics with all that are wrong.
    pub fn assert_right(&self) {
        let lines: Vec<_> = self.fates.iter().map(|fate| self.line(fate)).collect();
        println!("{}\n{}", self.title, lines.join("\n"));
        let of_shape = |fate: &Fate| {
            let faults = self.faults(fate).into_iter();
            faults.map(|fault| format!("{} on {}: {fault}", fate.shape, fate.node)).collect::<Vec<_>>()
        };
        let mut faults: Vec<_> = self.fates.iter().flat_map(of_shape).collect();
        let rows = self.forecast.iter().filter(|row| row["namespace"] != NEIGHBOURS).count();
        if rows != self.fates.len() {
            faults.push(format!("{rows} rows were forecast for {} Pods", self.fates.len()));
        }
        faults.extend(self.releases.iter().filter_map(|(node, output)| self.release_fault(node, output)));
        assert!(faults.is_empty(), "{}\n{}", self.title, faults.join("\n"));
    }

    fn line(&self, fate: &Fate) -> String {
        let row = find(&self.forecast, fate).unwrap_or(&Value::Null);
        let time = match (fate.outcome, fate.replaced) {
            ("recovers", Some(time)) => format!("at {time:.1} s, forecast {} s", row["seconds"]),
            (_, Some(time)) => format!("{:.1} s after release", time - self.released),
            (_, None) => String::new(),
        };
        let said = row["outcome"].as_str().unwrap_or("nothing");
        format!("  {:<26} {} said {said:<9} saw {:<9} {time}", fate.shape, fate.node, fate.outcome)
    }

    fn faults(&self, fate: &Fate) -> Vec<String> {
        let shape = self.shapes.iter().find(|shape| shape.name == fate.shape).expect("a known shape");
        let Some(row) = find(&self.forecast, fate) else { return vec!["no forecast".to_owned()] };
        let mut faults = Vec::new();
        let outcome = if shape.unknowable { "unknown" } else { fate.outcome };
        if row["outcome"] != outcome {
            faults.push(format!("expected {outcome} in {row}"));
        } else if let ("recovers", Some(time)) = (outcome, fate.replaced)
            && !is_near(row["seconds"].as_f64(), time)
        {
            faults.push(format!("ready after {time:.1} s, not as in {row}"));
        }
        if !shape.unknowable && (row["kind"] != shape.kind() || row["name"] != APP) {
            faults.push(format!("the top owner is not named in {row}"));
        }
        if row["serving"] != fate.serving {
            faults.push(format!("serving was {}", fate.serving));
        }
        if fate.outcome == "stuck" || shape.rolls_out {
            let wait = fate.last_replaced.map(|time| time - self.released);
            if !wait.is_some_and(|wait| (0.0..=RELEASE_LIMIT).contains(&wait)) {
                faults.push(format!("ready {wait:.1?} s after release"));
            }
        }
        if !shape.unknowable {
            faults.extend(self.answers.iter().filter_map(|answer| why_fault(answer, row, fate)));
        }
        faults
    }

    /// `release` fails exactly when it leaves something behind.
    fn release_fault(&self, node: &str, output: &Output) -> Option<String> {
        let beyond_help = |row: &Value| matches!(row["outcome"].as_str(), Some("stranded" | "lost"));
        let remains = self.forecast.iter().any(|row| row["node"] == node && beyond_help(row));
        let undecided = self.forecast.iter().any(|row| row["node"] == node && row["outcome"] == "unknown");
        let right = output.status == Some(remains.into()) || (undecided && output.status == Some(1));
        (!right).then(|| format!("the wrong exit status from {output}"))
    }
}

fn why_fault(answer: &Answer, forecast: &Value, fate: &Fate) -> Option<String> {
    let asked = answer.asked;
    let Some(row) = find(&answer.rows, fate) else {
        // The witness looks twice a second, so it may learn of a change after `why` did.
        let past = |moment: Option<f64>| moment.is_some_and(|time| time <= answer.answered + 2.0);
        let over = past(fate.replaced) || past(fate.removed);
        return (!over).then(|| format!("why left it out at {asked:.0} s"));
    };
    if row["outcome"] != forecast["outcome"] {
        return Some(format!("why at {asked:.0} s contradicts the forecast: {row}"));
    }
    let left =
        fate.replaced.filter(|time| fate.outcome == "recovers" && *time > answer.answered + 2.0)? - asked;
    (!is_near(row["remainingSeconds"].as_f64(), left))
        .then(|| format!("{left:.1} s remained, not as in {row}"))
}

fn is_near(said: Option<f64>, seen: f64) -> bool {
    said.is_some_and(|said| (said - seen).abs() <= TOLERANCE)
}

fn find<'a>(rows: &'a [Value], fate: &Fate) -> Option<&'a Value> {
    rows.iter().find(|row| row["namespace"] == fate.shape && row["node"] == fate.node)
}
