//! The names that are held against the manual, because no cheap test can make the programs print them all.

use std::fs;
use std::path::Path;

use outlive_lab::repository;

use super::released;

fn text_of_all_pages(folder: &Path) -> String {
    let mut text = String::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            text += &text_of_all_pages(&path);
        } else if path.extension().is_some_and(|extension| extension == "md") {
            text += &fs::read_to_string(path).unwrap();
        }
    }
    text
}

#[track_caller]
fn assert_documented(lists: &[&str]) {
    let manual = text_of_all_pages(&repository().join("docs"));
    let names = lists.iter().flat_map(|list| released::<Vec<String>>(list));
    let missing: Vec<_> = names.filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "no page of docs/ has these in backticks: {missing:?}");
}

#[test]
fn the_manual_has_every_code_of_a_cause_and_of_a_remedy() {
    assert_documented(&["/manual/causes", "/manual/remedies"]);
}

#[test]
fn the_manual_has_every_outcome_and_every_obstacle_to_a_drain() {
    assert_documented(&["/outcomes", "/manual/drainObstacles"]);
}

#[test]
fn the_manual_has_every_code_and_every_event_reason_of_the_fencer() {
    assert_documented(&["/manual/fencerWaits", "/events/fencer"]);
}

#[test]
fn the_manual_has_every_other_recorded_name() {
    assert_documented(&["/manual/others"]);
}
