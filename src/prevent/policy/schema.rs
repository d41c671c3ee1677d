//! The JSON Schema of a policy document, for editors.

use serde_json::{Map, Value, json};

use super::parse::WEEK;
use crate::prevent::finding::Level;
use crate::prevent::rules;

pub fn schema() -> Value {
    let object = |properties: Value| json!({"type": "object", "additionalProperties": false, "properties": properties});
    let flag = |description: &str| json!({"type": "boolean", "description": description});
    let names = json!({"type": "array", "minItems": 1, "items": {"type": "string"}});
    let patterns = json!({"type": "array", "minItems": 1, "items": {"type": "string", "pattern": "\\S"}});
    let seconds = json!({"type": "integer", "minimum": 0, "maximum": WEEK});
    let pair = object(json!({"notReady": seconds, "unreachable": seconds}));
    let level = |rule: &&rules::Rule| {
        let levels: Vec<_> = Level::ALL
            .map(Level::name)
            .into_iter()
            .chain((*rule == &rules::BARE_POD).then_some("rewrite"))
            .collect();
        (
            rule.id.to_owned(),
            json!({"description": rule.summary, "enum": levels, "default": rule.default.name()}),
        )
    };
    let expression = object(json!({
        "key": {"type": "string"}, "operator": {"enum": ["In", "NotIn", "Exists", "DoesNotExist"]}, "values": names,
    }));
    let mut selector = object(json!({
        "matchLabels": {"type": "object", "additionalProperties": {"type": "string"}},
        "matchExpressions": {"type": "array", "items": expression},
    }));
    selector["minProperties"] = 1.into();
    let exemption = object(json!({
        "rules": {"type": "array", "minItems": 1, "items": {"enum": rules::ids().collect::<Vec<_>>()}},
        "namespaces": patterns, "users": patterns, "groups": patterns,
        "selector": selector,
        "reason": {"type": "string"},
        "until": {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}", "description": "a date in UTC, or a time"},
    }));
    let mut schema = object(json!({
        "version": {"const": 1},
        "rules": object(rules::ALL.iter().map(level).collect::<Map<_, _>>().into()),
        "tolerations": object(json!({
            "stateless": pair, "stateful": pair, "clusterDefault": seconds,
            "ownerKinds": {"type": "array", "items": {"type": "string"}},
        })),
        "cluster": object(json!({"releasesDeadNodes": flag("something frees the Pods of dead nodes")})),
        "builtinExemptions": flag("Helm hooks, Velero restores and interactive Pods pass both Pod rules"),
        "annotationExemptions": flag("outlive.dev/ignore is honoured"),
        "exemptions": {"type": "array", "items": exemption},
    }));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "outlive policy".into();
    schema
}
