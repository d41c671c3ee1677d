use serde::Deserialize;

use super::*;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rack {
    machines: Vec<RackMachine>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct RackMachine {
    name: String,
    power: Option<RackPower>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum RackPower {
    Relay,
    Manual,
}

fn read_rack(text: &str) -> Result<(Rack, ConfigLines<'_>), ConfigProblem> {
    ConfigTree::parse(text, "a rack")?.read("a rack")
}

#[test]
fn a_problem_has_its_line_its_key_and_the_nearest_word() {
    for (text, expected) in [
        ("", r#"line 1: "machines" is missing"#),
        ("[[]]", r#"line 1: a rack must be a mapping with keys such as "machines""#),
        ("machines:\n  a: b", r#"line 1: "machines" must be a list"#),
        (
            "machines:\n- name: a\n- [b]",
            r#"line 3: an item of "machines" must be a mapping with keys such as "name""#,
        ),
        ("machines:\n- name: a\n- power: relay", r#"line 3: "name" is missing"#),
        ("machines:\n- name: 7", r#"line 2: "name" must be text"#),
        ("machines:\n- name: a\n  name: b", r#"line 3: "name" is given twice"#),
        ("machines:\n- name: a\n  powre:", r#"line 3: unknown key "powre"; did you mean "power"?"#),
        (
            "machines:\n- name: a\n  power: realy",
            r#"line 3: "power" must be one of relay, manual; did you mean "relay"?"#,
        ),
        ("machines: []\n---\nmachines: []", "line 3: a rack is one YAML document"),
    ] {
        assert_eq!(read_rack(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_key_overrides_a_merged_one_and_a_path_leads_to_its_line() {
    let text = "machines:\n- &first\n  name: a\n  power: manual\n- <<: *first\n  name: b\n";
    let (rack, lines) = read_rack(text).unwrap();
    assert_eq!(rack.machines[1], RackMachine { name: "b".into(), power: Some(RackPower::Manual) });
    assert_eq!(lines.of(&["machines", "1", "name"]), 6);
    assert_eq!(lines.of(&["machines", "1", "power"]), 4);
    assert_eq!(lines.of(&["machines", "1", "absent"]), 5);
}
