//! Tests the owner's choice in `outlive.dev/on-node-loss`.

use serde_json::json;

use crate::testing::plain_nodes;
use crate::{ClusterIndex, Timers, WorkloadForecast, what_if};

/// Returns the row of an accepted Deployment that mounts both volumes.
fn accepted_with(first: &str, second: &str, placement: &str) -> WorkloadForecast {
    let spec = format!(
        "containers: [{{volumeMounts: [{{name: a}}, {{name: b}}]}}], \
         volumes: [{{name: a, {first}}}, {{name: b, {second}}}], {placement}"
    );
    let mut builder = plain_nodes(2).app("db", &[0], 30, &spec);
    builder.object("Deployment", "db")["metadata"]["annotations"] =
        json!({"outlive.dev/on-node-loss": "accept"});
    what_if(&ClusterIndex::new(&builder.cluster()), &[0], Timers::of_version("v1.34.3"), "")
        .workloads
        .remove(0)
}

const DATA: &str = "hostPath: {path: /srv/data}";
const DEVICE: &str = "hostPath: {path: /dev/ttyUSB0}";
const LUN: &str = "iscsi: {}";
const SCRATCH: &str = "emptyDir: {}";

#[test]
fn two_writers_cannot_be_accepted_even_behind_another_cause() {
    assert!(!accepted_with(SCRATCH, LUN, "").accepted);
    assert!(!accepted_with(DATA, LUN, "").accepted);
    assert!(accepted_with(DATA, SCRATCH, "").accepted);
    assert!(accepted_with(DATA, LUN, "nodeSelector: {disk: only-here}").accepted, "no second Pod starts");
}

#[test]
fn move_is_advised_only_if_no_volume_can_get_a_second_writer() {
    for tie in [DATA, DEVICE] {
        let advises_move = |volume| {
            accepted_with(tie, volume, "")
                .worst_pod
                .remedy
                .unwrap()
                .to_string()
                .contains("on-node-loss: move")
        };
        assert_eq!([SCRATCH, LUN].map(advises_move), [true, false], "{tie}");
    }
}
