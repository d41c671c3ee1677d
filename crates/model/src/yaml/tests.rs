use serde::Deserialize;
use serde_json::{Value, json};

use super::{Outline, documents, line_at};

fn read(text: &str) -> Value {
    documents(text).map(|document| document.unwrap().to_json()).collect()
}

fn failure(text: &str) -> (usize, String) {
    let error = documents(text).find_map(Result::err).expect("an error");
    (line_at(text, error.offset), error.cause)
}

#[test]
fn scalars_follow_yaml_1_1() {
    assert_eq!(
        read("[0644, 0x1F, 1_000, -7, 30.0, 1.5, yes, Off, ~, '1', !!str 2, 1:30, 2026-01-01, 10Gi, .inf]"),
        json!([[
            420,
            31,
            1000,
            -7,
            30,
            1.5,
            true,
            false,
            null,
            "1",
            "2",
            "1:30",
            "2026-01-01",
            "10Gi",
            ".inf"
        ]])
    );
}

#[test]
fn merge_keys_yield_to_later_keys_and_earlier_sources() {
    let text = "a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nc: {<<: [*a, *b], q: 3}\n";
    assert_eq!(read(text)[0]["c"], json!({"p": 1, "q": 3, "r": 2}));
}

#[test]
fn flow_and_quotes_may_be_indented_as_loosely_as_kubectl_allows() {
    assert_eq!(read("a:\n  b: [\n  1,\n]\n  c: \"x\ny\"\n"), json!([{"a": {"b": [1], "c": "x y"}}]));
}

#[test]
fn a_block_scalar_may_end_the_text_without_a_newline() {
    assert_eq!(read("a: |\n  text"), json!([{"a": "text\n"}]));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    assert_eq!(failure("a:\n\tb: 1\n"), (2, "a tab is used for indentation; YAML needs spaces".into()));
    assert_eq!(failure("a: 1\nb: *c\n"), (2, "unknown anchor \"c\"".into()));
    assert_eq!(failure("a: 1\nb: \"open\nc: 2\n").0, 2);
    assert_eq!(failure("a: 1\nb: \u{1}\n").0, 2);
}

#[test]
fn an_alias_bomb_and_deep_nesting_are_refused() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        bomb += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    assert_eq!(failure(&bomb).1, "aliases expand to more than 8 MiB");
    assert_eq!(failure(&"[".repeat(100_000)).1, "nested more than 120 levels deep");
}

#[test]
fn documents_are_cut_as_kubectl_cuts_them() {
    let text =
        "%YAML 1.1\n---\n# empty\n--- # one\r\na: 1\r\n...\nb: |\n  ---\n--- {c: 3}\n---\n\u{feff}d: 4";
    assert_eq!(read(text), json!([{"a": 1}, {"b": "---\n"}, {"c": 3}, {"d": 4}]));
    let results: Vec<_> = documents("a: [\n---\nb: 1\n").map(|document| document.is_ok()).collect();
    assert_eq!(results, [false, true]);
}

#[test]
fn serde_sees_only_the_last_of_repeated_keys_in_a_small_mapping_or_a_large_one() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Pair {
        a: i64,
        b: Option<String>,
    }
    for others in [0, 100] {
        let filler: String = (0..others).map(|number| format!("key{number}: x\n")).collect();
        let text = format!("a: no number\nb: first\n{filler}<<: {{a: 1}}\nb: ~\na: 2\n");
        let node = documents(&text).next().unwrap().unwrap();
        assert_eq!(Pair::deserialize(&node).unwrap(), Pair { a: 2, b: None });
    }
}

#[test]
fn a_path_points_at_its_key_or_at_the_nearest_ancestor_that_is_there() {
    let text = "a: 1\nlist:\n- {x: 1, '0': key}\n- &item\n  k: [p, q]\nagain: *item\na: 2\n";
    let outline = Outline::of(&documents(text).next().unwrap().unwrap());
    let at = |path: &str| &text[outline.locate(path.split('/'))];
    assert_eq!(
        [at("a"), at("list"), at("list/0"), at("list/0/0")],
        ["a: 2", "list", "{x: 1, '0': key}", "'0': key"]
    );
    assert_eq!([at("list/1/k/1"), at("again"), at("again/k/0")], ["q", "again: *item", "p"]);
    assert_eq!(
        [at("list/2"), at("list/1/k/z"), at("a/b/c"), at("x")],
        ["list", "k: [p, q]", "a: 2", text.trim_end()]
    );
}
