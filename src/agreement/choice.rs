//! Tests that every part of outlive reads `outlive.dev/on-node-loss` alike.

use outlive_predict::ReleaseSchedule;
use outlive_prevent::rules::SLOW_EVICTION;
use outlive_prevent::testing::{RuleFixture, seeded, workload};
use outlive_recover::fence::observe::workloads::NodeWorkloads;
use proptest::prelude::*;
use serde_json::json;

use super::{PodEnvironment, WorkloadShape, forecast, shapes};

/// Returns whether `check` asks for tuning, whether the webhook tunes, and whether `tune` does.
fn tuning(shape: &WorkloadShape) -> [bool; 3] {
    let fixture = RuleFixture::new("", &shape.manifest());
    let (engine, source) = (fixture.engine(), fixture.workloads.last().unwrap());
    let cluster = shape.cluster(PodEnvironment::Plain);
    let running = &cluster.pods[0];
    [
        engine.findings(source).iter().any(|found| found.rule == &SLOW_EVICTION),
        !engine.tuning(&workload(&shape.new_pod()), Some(source)).is_empty(),
        !engine.tuning_with(&running.workload, &cluster.obstacles(running), Some(source)).is_empty(),
    ]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn check_the_webhook_and_tune_agree_on_what_is_tuned(shape in shapes()) {
        let [by_check, by_webhook, by_tune] = tuning(&shape);
        prop_assert_eq!([by_webhook, by_tune], [by_check; 2]);
        let is_placed_freely = shape.placement == json!({}) && shape.volume["local"].is_null();
        if shape.nearest_choice() == Some("move") && is_placed_freely {
            prop_assert_eq!(by_webhook, shape.workload["kind"] != "Job");
        }
    }

    #[test]
    fn move_takes_away_every_reason_to_stay_and_anything_else_changes_no_outcome(shape in shapes()) {
        let cluster = shape.cluster(PodEnvironment::Plain);
        let kept = |shape: &WorkloadShape| NodeWorkloads::of(&shape.cluster(PodEnvironment::Plain), "a", &[], |_| true).kept.len();
        let row = forecast(&cluster, ReleaseSchedule::Never).workloads.remove(0);
        if cluster.obstacles(&cluster.pods[0]).unfenced_mount().is_none() {
            prop_assert_eq!(row.accepted, shape.nearest_choice() == Some("accept"));
        } else if row.accepted {
            prop_assert_eq!(shape.nearest_choice(), Some("accept"));
            prop_assert!(row.worst_pod.causes.iter().all(|cause| cause.code() != "unfenced-volume"));
        }
        if shape.nearest_choice() == Some("move") {
            let doubts = ["host-data", "host-device", "unfenced-volume"];
            prop_assert!(row.worst_pod.causes.iter().all(|cause| !doubts.contains(&cause.code())), "{:?}", row.worst_pod);
            prop_assert_eq!(kept(&shape), 0);
        } else {
            let without = WorkloadShape { choices: json!({}), ..shape.clone() };
            let expected = without.pod_forecast();
            prop_assert_eq!((row.worst_pod.outcome, row.worst_pod.seconds), (expected.outcome, expected.seconds));
            prop_assert_eq!(tuning(&shape), tuning(&without));
            prop_assert_eq!(kept(&shape), kept(&without));
        }
    }

    #[test]
    fn each_place_with_an_unknown_value_gets_one_warning_in_the_forecast(shape in shapes()) {
        let is_wrong = |place: &str| shape.choices[place] == "Move";
        let expected = usize::from(is_wrong("template") || is_wrong("workload")) + usize::from(is_wrong("namespace"));
        prop_assert_eq!(shape.cluster(PodEnvironment::Plain).on_node_loss_warnings().len(), expected);
    }
}
