//! Denies a ConfigMap that holds an invalid policy.

use jiff::Timestamp;
use outlive_model::text::{printable, quoted};

use super::reply::Reply;
use super::review::{AdmissionRequest, ConfigMap};
use crate::policy::{self, KEY};

/// A key counts as a typo if it is at most this many edits from `policy.yaml`.
const MAX_TYPO_EDITS: usize = 3;

pub fn review(request: &AdmissionRequest, map: &ConfigMap, now: Timestamp) -> Reply {
    let name = quoted(map.metadata.display_name());
    let Some(text) = map.data.get(KEY) else {
        let near =
            map.data.iter().find(|(key, _)| strsim::levenshtein(&key.to_lowercase(), KEY) <= MAX_TYPO_EDITS);
        return Reply::allow(
            near.map(|(key, _)| format!("{name} is not a policy: its key is {}, not {KEY}", quoted(key))),
        );
    };
    // Users must be able to label an invalid policy that is already stored, or to remove its finalizer.
    let unchanged = request.old::<ConfigMap>().is_some_and(|old| old.data.get(KEY) == Some(text));
    let parsed = if unchanged { policy::parse(text, now) } else { policy::parse_new(text, now) };
    let problems = match parsed {
        Ok(parsed) => {
            return Reply::allow(parsed.warnings.iter().map(|warning| format!("policy {name}: {warning}")));
        }
        Err(problems) => problems,
    };
    let lines =
        problems.iter().map(|problem| format!("policy {name}: {KEY} {}", printable(&problem.to_string())));
    if unchanged {
        return Reply::allow(lines);
    }
    Reply { denial: Some(lines.collect::<Vec<_>>().join("\n")), ..Reply::default() }
}
