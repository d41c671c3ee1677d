//! Tests the SARIF output against its schema, and against what GitHub's code scanning needs.

use serde_json::Value;

use crate::cluster::shared;
use crate::objects::pod;

#[test]
#[ignore = "needs the schema in OUTLIVE_SARIF_SCHEMA, and python3-jsonschema; `.ci/run full` installs both"]
fn the_sarif_of_check_and_of_scan_is_valid_and_each_result_has_a_file() {
    let schema = std::env::var("OUTLIVE_SARIF_SCHEMA").unwrap();
    let namespace = shared().labelled(&[]);
    let lab = namespace.lab;
    let is_valid = |log: &str| {
        let file = lab.folder().join("log.sarif");
        std::fs::write(&file, log).unwrap();
        lab.run(
            "/usr/bin/python3",
            &format!("-m jsonschema -i '{}' '{schema}'", file.display()),
            &lab.kubeconfig(),
        )
    };
    namespace.apply(&pod("bare")).ok();
    for command in ["scan -o sarif", "check -o sarif tests/cases missing.yaml"] {
        let log = namespace.outlive(command).stdout;
        is_valid(&log).ok();
        assert!(!is_valid(&log.replace("\"ruleId\"", "\"rule_id\"")).success());

        let run = serde_json::from_str::<Value>(&log).unwrap()["runs"][0].take();
        assert!(run["results"][0].is_object(), "{log}");
        for result in run["results"].as_array().unwrap() {
            let place = &result["locations"][0]["physicalLocation"];
            assert!(place["artifactLocation"]["uri"].is_string(), "{result}");
            assert!(place["region"]["startLine"].as_u64() >= Some(1), "{result}");
        }
        for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
            for part in ["shortDescription", "fullDescription", "help"] {
                assert!((1..=1024).contains(&rule[part]["text"].as_str().unwrap().len()), "{rule}");
            }
        }
    }
}
