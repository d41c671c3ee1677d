//! Removes what the API server merges into a new Pod's selectors from `matchLabelKeys` and `mismatchLabelKeys`.
//!
//! The API server merges them again for each Pod of the Deployment, and refuses a Pod that then has a key twice.

use outlive_model::object::meta::Labels;
use serde_json::{Map, Value};

use super::lists::{items, remove_items};

pub fn unmerge(spec: &mut Map<String, Value>, labels: &Labels) {
    for constraint in items(spec.get_mut("topologySpreadConstraints")) {
        unmerge_term(constraint, labels);
    }
    let Some(affinity) = spec.get_mut("affinity") else { return };
    for kind in ["podAffinity", "podAntiAffinity"] {
        let Some(terms) = affinity.get_mut(kind) else { continue };
        for term in items(terms.get_mut("requiredDuringSchedulingIgnoredDuringExecution")) {
            unmerge_term(term, labels);
        }
        for weighted in items(terms.get_mut("preferredDuringSchedulingIgnoredDuringExecution")) {
            if let Some(term) = weighted.get_mut("podAffinityTerm") {
                unmerge_term(term, labels);
            }
        }
    }
}

fn unmerge_term(term: &mut Value, labels: &Labels) {
    let keys = |field: &str| term[field].as_array().cloned().unwrap_or_default();
    let match_keys = keys("matchLabelKeys");
    let mismatch_keys = keys("mismatchLabelKeys");
    let was_merged = |expression: &Value| {
        let key = &expression["key"];
        let Some(label) = key.as_str().and_then(|key| labels.get(key)) else { return false };
        let Some([value]) = expression["values"].as_array().map(Vec::as_slice) else { return false };
        match expression["operator"].as_str() {
            // Users may not write this expression, so it is removed even if the Pod's label has changed since.
            Some("In") => match_keys.contains(key),
            Some("NotIn") => mismatch_keys.contains(key) && value == label,
            _ => false,
        }
    };
    if let Some(selector) = term.get_mut("labelSelector").and_then(Value::as_object_mut) {
        remove_items(selector, "matchExpressions", |_, expression| was_merged(expression));
    }
}
