//! Follows the advice of the rules and of the forecast to its end, and tests that it never leads back.

use std::collections::HashSet;

use outlive_prevent::testing::{RuleFixture, seeded};
use proptest::prelude::*;
use serde_json::json;

use super::{WorkloadShape, shapes};

type Edit = fn(&mut WorkloadShape);

/// A piece of advice that contains these words offers this edit. One sentence may offer several.
const EDITS: [(&[&str], Edit); 16] = [
    (&["on-node-loss: accept"], |shape| shape.choices = json!({"template": "accept"})),
    (&["on-node-loss: move"], |shape| shape.choices = json!({"template": "move"})),
    (&["pin it there", "pin the pod"], |shape| {
        shape.placement = json!({"nodeSelector": {"kubernetes.io/hostname": "a"}})
    }),
    (&["pin it there", "pin the pod"], |shape| shape.placement = json!({"nodeSelector": {"stick": "usb"}})),
    (&["several nodes", "unpin", "remove nodename", "different nodes", "relax the pod"], |shape| {
        shape.placement = json!({})
    }),
    (&["wildcard", "give it tolerationseconds"], |shape| shape.placement = json!({})),
    (&["networked storage"], |shape| shape.volume = json!({"csi": {"driver": "attached.example"}})),
    (&["network device"], |shape| shape.volume = json!({"inline": {"emptyDir": {}}})),
    (&["readwriteoncepod"], use_a_claim_for_one_pod),
    (&["readwritemany"], |shape| shape.mode = "ReadWriteMany".into()),
    (&["use a grace period"], |shape| shape.grace = 30.into()),
    (&["maxsurge: 0"], |shape| {
        shape.workload["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
    }),
    (&["run two", "replicate in the application"], |shape| shape.workload["spec"]["replicas"] = 2.into()),
    (&["claim each", "its own claim"], |shape| {
        shape.workload = json!({"kind": "StatefulSet", "spec": {"replicas": 2}})
    }),
    (&["retry", "raise backofflimit", "remove the field"], |shape| shape.workload["spec"] = json!({})),
    (
        &["topology spread"],
        |shape| shape.placement["topologySpreadConstraints"] = json!([{"topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "maxSkew": 1, "labelSelector": {}}]),
    ),
];

/// This advice needs no edit, because the fencer or the webhook then does the work.
const ENDS: [&str; 3] = ["release dead nodes", "outlive release", "as enforce mode does"];

fn use_a_claim_for_one_pod(shape: &mut WorkloadShape) {
    if shape.volume["inline"].is_object() {
        shape.volume = shape.volume["inline"].clone();
    }
    shape.mode = "ReadWriteOncePod".into();
    shape.grace = 30.into();
}

fn advice_for(shape: &WorkloadShape) -> Vec<String> {
    let findings = RuleFixture::new("", &shape.manifest()).findings();
    let mut advice: Vec<_> = findings.into_iter().map(|found| found.finding.remedy).collect();
    if shape.nearest_choice() != Some("accept") {
        advice.extend(shape.pod_forecast().remedy.map(|remedy| remedy.to_string()));
    }
    advice
}

/// `path` holds the shapes that led here, each with the advice that was followed. `done` holds those without a circle.
fn follow(shape: &WorkloadShape, path: &mut Vec<(String, String)>, done: &mut HashSet<String>) {
    let state = format!("{shape:?}");
    assert!(path.iter().all(|(earlier, _)| *earlier != state), "a circle: {path:#?} leads to {state}");
    if done.contains(&state) {
        return;
    }
    for advice in advice_for(shape) {
        let says = |words: &[&str]| words.iter().any(|words| advice.to_lowercase().contains(words));
        let edits: Vec<_> = EDITS.iter().filter(|(words, _)| says(words)).collect();
        assert!(!edits.is_empty() || says(&ENDS), "nobody can follow \"{advice}\" for {state}");
        let mut changes_something = says(&ENDS);
        for (_, edit) in edits {
            let mut next = shape.clone();
            edit(&mut next);
            if format!("{next:?}") != state {
                changes_something = true;
                path.push((state.clone(), advice.clone()));
                follow(&next, path, done);
                path.pop();
            }
        }
        assert!(changes_something, "\"{advice}\" was followed already in {state}");
    }
    done.insert(state);
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(300) })]

    #[test]
    fn advice_never_goes_in_a_circle(shape in shapes()) {
        follow(&shape, &mut Vec::new(), &mut HashSet::new());
    }
}
