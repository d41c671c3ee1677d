//! Pins version 1 of a watchdog Lease. An agent and a fencer of different versions must read each other.

use serde_json::json;

use crate::watchdog::lease::{
    AgentState, DESIRED_STATE_ANNOTATION, DesiredState, STATUS_ANNOTATION, WatchdogLease, annotation,
};

const STORED_STATUS: &str = concat!(
    r#"{"version":1,"boot":"b","follows":"7","duty":"armed","wait":60,"device":"/dev/watchdog0","isVirtual":false,"#,
    r#""rests":false,"fault":{"kind":"busy","cause":"c"},"incident":{"id":"i","what":"wouldReset","seconds":41}}"#,
);
const STORED_DESIRED_STATE: &str = r#"{"version":1,"task":"test","boot":"b","id":"i"}"#;

fn read(status: &str, desired: &str) -> WatchdogLease {
    let lease =
        json!({"metadata": {"annotations": {STATUS_ANNOTATION: status, DESIRED_STATE_ANNOTATION: desired}}});
    WatchdogLease::of(&serde_json::from_value(lease).unwrap())
}

#[test]
fn both_annotations_are_read_and_written_back_unchanged() {
    let WatchdogLease { status: Some(status), desired: Some(desired), .. } =
        read(STORED_STATUS, STORED_DESIRED_STATE)
    else {
        panic!()
    };
    assert_eq!((status.state, status.wait_seconds), (AgentState::Armed, 60));
    assert_eq!(desired, DesiredState::Test { boot: "b".into(), id: "i".into() });
    assert_eq!([annotation(&status), annotation(&desired)], [STORED_STATUS, STORED_DESIRED_STATE]);
}

#[test]
fn an_annotation_of_another_version_counts_as_absent() {
    let later = |text: &str| text.replace(r#""version":1"#, r#""version":2"#);
    assert_eq!(read(&later(STORED_STATUS), &later(STORED_DESIRED_STATE)), WatchdogLease::default());
}
