//! Runs the inputs in `tests/faults`, whose comments say what must come of them. The expectations are model-labelled.
//!
//! `# run:` is a command on that file, and the `# want:` below it lists the results:
//!
//! | Want | Means |
//! |---|---|
//! | `web:stuck`, `web:stuck\|unknown` | the outcome of that name, in `workloads` or `dependents` |
//! | `kv.serving=false`, `db.seconds>110` | a field of that row |
//! | `platform=dns`, `degraded=web` | a row of `platform` with that role; a row of `degraded` with that name |
//! | `+rule`, `db+rule`, `-rule` | a finding at any level, one on that name, none |
//! | `first=kube-system` | a word in the text of `doctor`'s first fix |
//! | `exit=2`, `exit=1\|2` | the exit status; without this, any status but 0 and 1 is a failure |
//! | `says=WORD` | a word in the output, or in the file that `fix` has changed |
//! | `unchanged` | the file keeps every byte |

use std::fs;
use std::path::Path;

use outlive_lab::CommandOutput;
use serde_json::Value;

use crate::{folder, outlive};

struct CommandResult {
    output: CommandOutput,
    /// This is the same command's report as JSON. It is null for `fix`, which has none.
    report: Value,
    /// This is the file's new text, if the command changed it.
    changed: Option<String>,
}

impl CommandResult {
    /// Works on a copy of the file.
    fn new(command: &str, text: &str) -> CommandResult {
        let scratch = folder(&[("input.yaml", text)]);
        let copy = scratch.path().join("input.yaml");
        let mut args: Vec<_> = command.split_whitespace().collect();
        if matches!(args[0], "what-if" | "doctor") {
            args.push("--from");
        }
        args.push(copy.to_str().unwrap());
        let output = outlive(&args, "");
        let mut report = Value::Null;
        if args[0] != "fix" {
            args.extend(["--format", "json"]);
            report = serde_json::from_str(&outlive(&args, "").stdout).unwrap_or_default();
        }
        let after = fs::read_to_string(&copy).unwrap();
        CommandResult { output, report, changed: (after != text).then_some(after) }
    }

    fn gives(&self, want: &str) -> bool {
        if want == "unchanged" {
            return self.changed.is_none();
        }
        if let Some(statuses) = want.strip_prefix("exit=") {
            return statuses.split('|').any(|status| self.output.status == Some(status.parse().unwrap()));
        }
        if let Some(word) = want.strip_prefix("says=") {
            let mut texts = [&self.output.stdout, &self.output.stderr].into_iter().chain(&self.changed);
            return texts.any(|text| text.contains(word));
        }
        if let Some(word) = want.strip_prefix("first=") {
            return self.report["fixes"][0]["text"].as_str().is_some_and(|text| text.contains(word));
        }
        if let Some(role) = want.strip_prefix("platform=") {
            return self.rows("platform").any(|row| row["role"] == role);
        }
        if let Some(name) = want.strip_prefix("degraded=") {
            return self.rows("degraded").any(|row| row["name"] == name);
        }
        if let Some((place, least)) = want.split_once('>') {
            let (name, field) = place.rsplit_once('.').unwrap_or_else(|| panic!("unknown want: {want}"));
            return self.holds_for(name, |row| row[field].as_i64() > Some(least.parse().unwrap()));
        }
        if let Some(rule) = want.strip_prefix('-') {
            return self.report["findings"].is_array()
                && self.rows("findings").all(|row| row["rule"] != rule);
        }
        if let Some((name, rule)) = want.split_once('+') {
            return self
                .rows("findings")
                .any(|row| row["rule"] == rule && (name.is_empty() || row["name"] == name));
        }
        if let Some((place, value)) = want.split_once('=') {
            let (name, field) = place.rsplit_once('.').unwrap_or_else(|| panic!("unknown want: {want}"));
            let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
            return self.holds_for(name, |row| row.get(field) == Some(&value));
        }
        let (name, outcomes) = want.split_once(':').unwrap_or_else(|| panic!("unknown want: {want}"));
        self.holds_for(name, |row| outcomes.split('|').any(|outcome| row["outcome"] == outcome))
    }

    fn rows(&self, list: &str) -> impl Iterator<Item = &Value> {
        self.report[list].as_array().into_iter().flatten()
    }

    /// Returns whether the forecast has rows of this name, and all of them pass.
    fn holds_for(&self, name: &str, passes: impl Fn(&Value) -> bool) -> bool {
        let rows = self.rows("workloads").chain(self.rows("dependents"));
        let named: Vec<_> = rows.filter(|row| row["name"] == name).collect();
        !named.is_empty() && named.into_iter().all(passes)
    }
}

/// Returns each command with its wants.
fn expectations(text: &str) -> Vec<(&str, Vec<&str>)> {
    let mut all: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in text.lines() {
        if let Some(command) = line.strip_prefix("# run:") {
            all.push((command.trim(), Vec::new()));
        } else if let Some(wants) = line.strip_prefix("# want:") {
            all.last_mut().expect("a want follows a run").1.extend(wants.split_whitespace());
        }
    }
    all
}

#[test]
fn every_input_gives_its_stated_result() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults");
    let mut failures = Vec::new();
    let mut runs = 0;
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|ending| ending != "yaml") {
            continue;
        }
        let name = path.strip_prefix(&root).unwrap().display();
        let text = fs::read_to_string(&path).unwrap();
        for (command, wants) in expectations(&text) {
            assert!(!wants.is_empty(), "{name}: `{command}` has no want");
            let run = CommandResult::new(command, &text);
            runs += 1;
            let mut unmet: Vec<_> = wants.iter().copied().filter(|want| !run.gives(want)).collect();
            let states_its_status = wants.iter().any(|want| want.starts_with("exit="));
            if !states_its_status && !matches!(run.output.status, Some(0 | 1)) {
                unmet.push("exit=0|1");
            }
            if !unmet.is_empty() {
                failures.push(format!("{name}: `{command}` lacks {}\n{}", unmet.join(" "), run.output));
            }
        }
    }
    assert!(runs > 0, "no input states a result");
    assert!(failures.is_empty(), "{} of {runs} runs failed:\n\n{}", failures.len(), failures.join("\n"));
}
