//! Feeds damaged input to the readers of reviews, policies and manifests. Nothing may panic.
//!
//! The run has a fixed seed. `OUTLIVE_FUZZ=ROUNDS` makes it longer, and `OUTLIVE_FUZZ_SEED` changes the seed.

use jiff::Timestamp;
use outlive_model::facts::InventoryObject;
use outlive_model::{ObjectKind, yaml};
use outlive_prevent::admission::rewriting::{ExistingDeployment, Rewriting};
use outlive_prevent::admission::rollout::StartedRollout;
use outlive_prevent::admission::{
    AdmissionRequest, NamespaceMode, Reply, ReviewedObject, decide, policy_guard,
};
use outlive_prevent::manifest::{Manifests, ParsedFile, SourceFile, Surroundings};
use outlive_prevent::testing::{RuleFixture, one_of, seeded};
use outlive_prevent::{fix, policy};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::report::{FindingsReport, ReportFormat};

const DEFAULT_ROUNDS: u32 = 500;

fn config() -> Config {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u32>().expect("a number"));
    let mut config = seeded(number("OUTLIVE_FUZZ").unwrap_or(DEFAULT_ROUNDS));
    if let Some(seed) = number("OUTLIVE_FUZZ_SEED") {
        config.rng_seed = RngSeed::Fixed(seed.into());
    }
    config
}

fn samples(folders: &[&str]) -> Vec<String> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut paths: Vec<_> = folders
        .iter()
        .flat_map(|folder| root.join(folder).read_dir().unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn objects() -> Vec<Value> {
    let texts = samples(&["tests/cases", "tests/fixtures/rules", "policies"]);
    texts.iter().flat_map(|text| yaml::documents(text)).map(|document| document.unwrap().to_json()).collect()
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = one_of(json!([
        null,
        true,
        0,
        -1,
        1.5,
        1e300,
        i64::MAX,
        i64::MIN,
        u64::MAX,
        "",
        "50%",
        "Recreate",
        "é\n\u{0}",
        [],
        {}
    ]));
    let key = proptest::sample::select(
        &["metadata", "spec", "template", "labels", "annotations", "tolerations", "name", "volumes"][..],
    );
    leaf.prop_recursive(4, 16, 3, move |inner| {
        let entries = proptest::collection::vec((key.clone(), inner.clone()), 0..3);
        prop_oneof![
            proptest::collection::vec(inner, 0..3).prop_map(Value::from),
            entries.prop_map(Value::from_iter)
        ]
    })
}

/// Follows the steps down from the root as far as they lead, and puts the value there.
fn graft(mut node: &mut Value, steps: &[Index], value: Value) {
    for step in steps {
        let children = node.as_object().map(|map| map.len()).or(node.as_array().map(Vec::len)).unwrap_or(0);
        if children == 0 {
            break;
        }
        node = match node {
            Value::Object(map) => map.values_mut().nth(step.index(children)).unwrap(),
            items => &mut items[step.index(children)],
        };
    }
    *node = value;
}

/// Generates a real object, and a copy in which any JSON replaces a few parts or the whole.
fn damaged_object() -> impl Strategy<Value = (Value, Value)> {
    let grafts =
        proptest::collection::vec((proptest::collection::vec(any::<Index>(), 0..7), any_json()), 1..3);
    (proptest::sample::select(objects()), grafts).prop_map(|(sound, grafts)| {
        let mut object = sound.clone();
        for (steps, value) in grafts {
            graft(&mut object, &steps, value);
        }
        (sound, object)
    })
}

fn damaged_text(texts: Vec<String>) -> impl Strategy<Value = Vec<u8>> {
    const FRAGMENTS: &[&str] = &[
        "",
        "\n",
        "\r",
        "\t",
        " ",
        "  ",
        "- ",
        ": ",
        "? ",
        ",",
        "[",
        "]",
        "{",
        "}",
        "'",
        "\"",
        "\\",
        "#",
        " # c",
        "&a ",
        "*a",
        "<<: ",
        "!",
        "!t,",
        "!!int ",
        "|",
        ">-\n",
        "%",
        "\n---\n",
        "\n...\n",
        "{{ x }}",
        "~",
        "é",
        "\u{feff}",
        "\u{85}",
        "\u{2028}",
        "\0",
        "9999999999999999999999",
    ];
    let edits =
        proptest::collection::vec((any::<Index>(), 0..6usize, proptest::sample::select(FRAGMENTS)), 1..4);
    (proptest::sample::select(texts), edits, proptest::option::weighted(0.2, any::<Index>())).prop_map(
        |(text, edits, cut)| {
            let mut bytes = text.into_bytes();
            for (at, removed, fragment) in edits {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + removed.saturating_sub(2)), fragment.bytes());
            }
            if let Some(cut) = cut {
                bytes.truncate(cut.index(bytes.len() + 1));
            }
            bytes
        },
    )
}

fn manifests() -> Vec<String> {
    let json = objects().into_iter().step_by(12).map(|object| serde_json::to_string_pretty(&object).unwrap());
    samples(&["tests/cases", "tests/fixtures/fix"]).into_iter().chain(json).collect()
}

fn policies() -> Vec<String> {
    let exemption = "exemptions:\n- {users: [a], until: 2030-01-01, selector: {matchExpressions: [{key: a, operator: In, values: [b]}]}}\n";
    objects()
        .iter()
        .filter_map(|object| object["data"][policy::KEY].as_str())
        .chain([exemption])
        .map(String::from)
        .collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_json_in_a_review_gets_an_answer_whose_patch_applies((sound, object) in damaged_object(), (_, old) in damaged_object(), update: bool) {
        let kind = json!({"group": outlive_model::object::group_of(sound["apiVersion"].as_str().unwrap()), "kind": sound["kind"]});
        let operation = if update { "UPDATE" } else { "CREATE" };
        let body = json!({"request": {"uid": "u", "kind": kind, "operation": operation, "object": object, "oldObject": old}}).to_string();
        let request = AdmissionRequest::parse(body.as_bytes()).unwrap();
        let fixture = RuleFixture::new("rules: {bare-pod: rewrite, rwo-recreate: deny}", "");
        let replies = match &request.item {
            Ok(ReviewedObject::Workload(workload)) => {
                StartedRollout::started_by(&request);
                let existing = if update { ExistingDeployment::Found(old.clone()) } else { ExistingDeployment::None };
                let rewriting = Rewriting { engine: fixture.engine(), request: &request, pod: workload, rewriter_installed: true, name_too_long: false, existing: &existing };
                let mut verdicts = vec![decide::workload(fixture.engine(), &request, workload)];
                if sound["kind"] == "Pod" {
                    verdicts.extend([decide::tune(fixture.engine(), workload, None), rewriting.mutate(), rewriting.validate(true)]);
                }
                verdicts.into_iter().map(|verdict| Reply::for_mode(NamespaceMode::Enforce, verdict)).collect()
            }
            Ok(ReviewedObject::ConfigMap(map)) => vec![policy_guard::review(&request, map, Timestamp::MIN)],
            Ok(_) => Vec::new(),
            Err(cause) => vec![Reply::unreadable(cause)],
        };
        for reply in replies {
            prop_assert!(json_patch::patch(&mut object.clone(), &reply.patch).is_ok(), "{:?}", reply.patch);
            prop_assert!(reply.warnings.iter().all(|warning| warning.chars().count() <= 256 && !warning.contains(char::is_control)));
        }
    }

    #[test]
    fn a_review_means_the_same_whether_its_kind_comes_before_its_object_or_after((sound, object) in damaged_object()) {
        let kind = json!({"group": outlive_model::object::group_of(sound["apiVersion"].as_str().unwrap()), "kind": sound["kind"]});
        let [one_pass, two_passes] = [
            json!({"request": {"uid": "u", "kind": kind, "operation": "CREATE", "object": object, "namespace": "n"}}),
            json!({"request": {"object": object, "namespace": "n", "operation": "CREATE", "kind": kind, "uid": "u"}}),
        ]
        .map(|review| AdmissionRequest::parse(review.to_string().as_bytes()).unwrap().item);
        prop_assert_eq!(one_pass, two_passes);
    }

    #[test]
    fn an_object_in_a_file_reads_as_its_json_does((sound, object) in damaged_object()) {
        let group = outlive_model::object::group_of(sound["apiVersion"].as_str().unwrap());
        let Some(kind) = ObjectKind::of(group, sound["kind"].as_str().unwrap()) else { return Ok(()) };
        let node = yaml::json::documents(&object.to_string()).unwrap().remove(0);
        prop_assert_eq!(InventoryObject::read(kind, "n", &node).ok(), InventoryObject::read(kind, "n", &node.to_json()).ok());
    }

    #[test]
    fn a_damaged_policy_is_read_or_refused_with_a_line_of_its_own(bytes in damaged_text(policies())) {
        let text = String::from_utf8_lossy(&bytes);
        if let Err(problems) = policy::parse(&text, Timestamp::MIN) {
            prop_assert!(!problems.is_empty() && problems.iter().all(|problem| problem.line <= text.lines().count() + 1));
        }
    }

    #[test]
    fn a_damaged_manifest_is_checked_and_fixed_or_refused(bytes in damaged_text(manifests())) {
        let source = SourceFile::new("f".into(), bytes.clone());
        prop_assert_eq!(source.bytes(), bytes);
        let mut manifests = Manifests::default();
        let policy = policy::Policy::default();
        manifests.add(ParsedFile::new(source, "default", &Surroundings::default()));
        let is_tag_with_comma = |word: &str| word.split_once('!').is_some_and(|(_, tag)| tag.contains(','));
        let known = manifests.files[0].source.text.split_whitespace().any(is_tag_with_comma);
        prop_assert!(known || manifests.broken.iter().all(|broken| broken.cause != yaml::PARSER_PANICKED), "{:?}", manifests.broken);
        let text = FindingsReport::of_files(&manifests, &policy, Timestamp::MIN, false).render(ReportFormat::Text, crate::report::TextStyle { colour: false, lists_notes: true, lists_exempted: true });
        prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
        fix::Fixer::new(&manifests, &policy, Timestamp::MIN, true).fix(&manifests.files[0]);
    }
}
