//! Which sequences of Home Assistant's states are proof.

use std::time::Duration;

use jiff::Timestamp;

use crate::fence::config::device::Power;
use crate::fence::observe::entity_history::{EntityHistory, SensorState, SwitchState};

type Sensor = Result<SensorState, String>;

const SOON: Duration = Duration::from_secs(2);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn on(second: i64) -> SwitchState {
    SwitchState { power: Some(Power::On), last_changed: at(second), is_commanded: false }
}

fn off(second: i64) -> SwitchState {
    SwitchState { power: Some(Power::Off), ..on(second) }
}

fn commanded_off(second: i64) -> SwitchState {
    SwitchState { is_commanded: true, ..off(second) }
}

fn watts(watts: f64, second: i64) -> Sensor {
    Ok(SensorState { watts, last_changed: at(second) })
}

/// Whether the last reading is a proven Off, when the first reading showed a running machine.
fn is_proof(readings: &[(SwitchState, Sensor)]) -> bool {
    let mut history = EntityHistory::default();
    let mut last = history.see(on(0), watts(12.0, 5), SOON);
    for (switch, sensor) in readings {
        last = history.see(*switch, sensor.clone(), SOON);
    }
    last.power == Power::Off && last.doubt.is_none()
}

#[test]
fn a_fall_to_zero_after_a_command_is_proof() {
    assert!(is_proof(&[(commanded_off(100), watts(12.0, 5)), (commanded_off(100), watts(0.0, 108))]));
    assert!(is_proof(&[(commanded_off(100), watts(0.0, 99))]), "one message updated the sensor first");
    assert!(
        is_proof(&[(commanded_off(100), watts(12.0, 5)), (off(100), watts(0.0, 108))]),
        "an attribute changed after the command"
    );
}

#[test]
fn a_zero_from_before_the_command_counts_only_if_its_fall_was_seen() {
    let after_the_command = (commanded_off(100), watts(0.3, 50));
    assert!(is_proof(&[(on(0), watts(0.3, 50)), after_the_command.clone()]));
    assert!(!is_proof(std::slice::from_ref(&after_the_command)));
    assert!(!is_proof(&[(on(50), watts(0.3, 50)), after_the_command.clone()]), "a restart restored it");
    assert!(!is_proof(&[(on(0), watts(0.3, 40)), (on(50), watts(0.3, 50)), after_the_command]));
}

#[test]
fn a_switch_that_follows_too_late_for_a_context_is_proof_if_the_entities_change_apart() {
    assert!(is_proof(&[(off(106), watts(11.0, 106)), (off(106), watts(0.0, 115))]));
    assert!(is_proof(&[(on(0), watts(0.0, 50)), (off(106), watts(0.0, 50))]));
    assert!(!is_proof(&[(on(0), watts(0.0, 50)), (off(106), watts(0.0, 106))]));
}

#[test]
fn an_optimistic_off_with_a_stale_draw_is_no_proof() {
    assert!(!is_proof(&[(commanded_off(100), watts(12.0, 5))]));
}

#[test]
fn states_that_are_restored_right_after_the_command_are_no_proof() {
    let restored = (off(103), watts(0.0, 104));
    assert!(!is_proof(std::slice::from_ref(&restored)));
    assert!(!is_proof(&[(commanded_off(100), watts(12.0, 5)), restored.clone()]));
    assert!(!is_proof(&[(commanded_off(100), watts(0.0, 101)), restored]));
}

#[test]
fn a_sensor_that_comes_back_with_a_zero_is_no_proof() {
    let away = (commanded_off(100), Err("unavailable".into()));
    assert!(!is_proof(&[away, (commanded_off(100), watts(0.0, 108))]));
}

#[test]
fn the_proof_ends_when_the_plug_is_on_again() {
    let proof = (commanded_off(100), watts(0.0, 101));
    assert!(!is_proof(&[proof.clone(), (commanded_off(100), watts(9.0, 110))]));
    assert!(!is_proof(&[proof, (on(110), watts(0.0, 101)), (commanded_off(120), watts(0.0, 101))]));
}

#[test]
fn a_replica_that_never_saw_a_draw_has_no_proof() {
    assert!(EntityHistory::default().see(commanded_off(100), watts(0.0, 101), SOON).doubt.is_some());
}

#[test]
fn a_fall_in_a_long_gap_between_readings_does_not_count_but_a_seen_one_outlasts_a_gap() {
    let minute = Duration::from_secs(60);
    for (gap_of_the_fall, is_believed) in [(minute, false), (SOON, true)] {
        let mut history = EntityHistory::default();
        history.see(on(0), watts(12.0, 5), SOON);
        history.see(on(0), watts(0.0, 50), gap_of_the_fall);
        assert_eq!(history.see(on(0), watts(0.0, 50), minute).doubt.is_none(), is_believed);
    }
}

#[test]
fn an_unknown_switch_is_no_proof() {
    assert!(!is_proof(&[(SwitchState { power: None, ..commanded_off(100) }, watts(0.0, 101))]));
}
