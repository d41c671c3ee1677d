//! Writes each rule's text as a page, for `outlive explain` and for `docs/rules`.

use outlive_prevent::rules::{self, Rule, RuleScope};

use super::text::wrap;

const PAGE_WIDTH: usize = 100;

pub fn page(rule: &Rule) -> String {
    let Rule { id, summary, explanation, .. } = rule;
    let level = rule.default.name();
    let runs = match rule.scope {
        RuleScope::Everywhere => "",
        RuleScope::WithTheNodes => "\nThe webhook, `scan` and `doctor` run this rule. `check` sees no nodes.",
        RuleScope::AtAdmission => "\nOnly the webhook runs this rule.",
        RuleScope::InCheckAndScan => "\nOnly `check` and `scan` run this rule. The webhook does not.",
    };
    let intro = wrap(&format!("This rule fires on {summary}. Its default level is `{level}`."), PAGE_WIDTH);
    let help = wrap(rule.help, PAGE_WIDTH);
    format!(
        "# {id}\n\n{intro}{runs}\n\n{explanation}\n\n## What to do\n\n{help}\n\n\
         To accept the risk, annotate the workload with `outlive.dev/ignore: {id}`, and say why in\n`outlive.dev/reason`.\n"
    )
}

pub fn list() -> String {
    let line = |rule: &&Rule| format!("{:<25}{:<6}{}\n", rule.id, rule.default.name(), rule.summary);
    rules::ALL.iter().map(line).collect::<String>() + "\nFor a rule's page, run: outlive explain RULE\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> String {
        let row = |rule: &&Rule| {
            format!("| [`{0}`]({0}.md) | {1} | {2} |\n", rule.id, rule.default.name(), rule.summary)
        };
        format!(
            "# Rules\n\n\
             Each rule checks for one way in which a workload fails to come back after its node dies. A rule's\n\
             level decides what happens to its findings, and a [policy](../policies.md) can change the level.\n\n\
             - `deny` refuses the request, in a namespace at `enforce`.\n\
             - `warn` shows a warning in kubectl.\n\
             - `note` appears only in the reports of `check` and `scan`.\n\n\
             outlive reports a finding once, on the highest owner whose kind it knows. For example, it reports on a\n\
             Deployment, and not on its ReplicaSets or Pods.\n\n\
             These pages are generated from `crates/prevent/src/rules`. To update them, run\n\
             `OUTLIVE_UPDATE=1 cargo test --lib generated`.\n\n\
             | Rule | Default | Fires on |\n|---|---|---|\n{}",
            rules::ALL.iter().map(row).collect::<String>()
        )
    }

    /// The definitions come last in the chart's schema, and everything above them is written by hand.
    fn chart_schema(stored: &str) -> String {
        const DEFINITIONS: &str = "\n  \"definitions\": ";
        let (by_hand, _) = stored.split_once(DEFINITIONS).expect("the schema has definitions");
        let definitions = serde_json::json!({
            "policy": outlive_prevent::policy::schema_for_helm(),
            "fenceConfig": outlive_recover::fence::config::schema_for_helm(),
        });
        let definitions = format!("{definitions:#}").replace('\n', "\n  ");
        format!("{by_hand}{DEFINITIONS}{definitions}\n}}\n")
    }

    #[test]
    fn the_generated_schema_of_the_chart_is_current() {
        const PATH: &str = "manifests/chart/values.schema.json";
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(PATH);
        let schema = chart_schema(&std::fs::read_to_string(&path).unwrap());
        if std::env::var_os("OUTLIVE_UPDATE").is_some() {
            std::fs::write(&path, &schema).unwrap();
        }
        assert!(std::fs::read_to_string(&path).unwrap() == schema, "{PATH} is stale: set OUTLIVE_UPDATE=1");
    }

    #[test]
    fn the_generated_files_are_current() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let schema = (
            "docs/policy.schema.json".into(),
            outlive_model::text::to_safe_json(&outlive_prevent::policy::schema()),
        );
        let pages = rules::ALL.iter().map(|rule| (format!("docs/rules/{}.md", rule.id), page(rule)));
        for (path, text) in pages.chain([("docs/rules/README.md".into(), index()), schema]) {
            if std::env::var_os("OUTLIVE_UPDATE").is_some() {
                std::fs::write(root.join(&path), &text).unwrap();
            }
            assert!(
                std::fs::read_to_string(root.join(&path)).is_ok_and(|stored| stored == text),
                "{path} is stale: set OUTLIVE_UPDATE=1"
            );
        }
        assert_eq!(root.join("docs/rules").read_dir().unwrap().count(), rules::ALL.len() + 1);
    }
}
