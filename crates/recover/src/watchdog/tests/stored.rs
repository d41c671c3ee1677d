//! Version 1 of a watchdog Lease. An agent and a fencer of different releases must read each other.

use serde_json::json;

use crate::watchdog::lease::{
    AgentState, DESIRED_STATE_ANNOTATION, DesiredState, STATUS_ANNOTATION, WatchdogLease, annotation,
};

const A_CLAIM: &str = concat!(
    r#"{"version":1,"boot":"b","follows":"7","duty":"armed","wait":60,"device":"/dev/watchdog0","isVirtual":false,"#,
    r#""rests":false,"fault":{"kind":"busy","cause":"c"},"incident":{"id":"i","what":"wouldReset","seconds":41}}"#,
);
const AN_ORDER: &str = r#"{"version":1,"task":"test","boot":"b","id":"i"}"#;

fn read(claim: &str, order: &str) -> WatchdogLease {
    let lease =
        json!({"metadata": {"annotations": {STATUS_ANNOTATION: claim, DESIRED_STATE_ANNOTATION: order}}});
    WatchdogLease::of(&serde_json::from_value(lease).unwrap())
}

#[test]
fn it_is_read_and_written_whole() {
    let WatchdogLease { status: Some(claim), desired: Some(order), .. } = read(A_CLAIM, AN_ORDER) else {
        panic!()
    };
    assert_eq!((claim.duty, claim.wait), (AgentState::Armed, 60));
    assert_eq!(order, DesiredState::Test { boot: "b".into(), id: "i".into() });
    assert_eq!([annotation(&claim), annotation(&order)], [A_CLAIM, AN_ORDER]);
}

#[test]
fn another_version_promises_and_orders_nothing() {
    let later = |text: &str| text.replace(r#""version":1"#, r#""version":2"#);
    assert_eq!(read(&later(A_CLAIM), &later(AN_ORDER)), WatchdogLease::default());
}
