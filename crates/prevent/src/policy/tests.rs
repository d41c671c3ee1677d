use jiff::Timestamp;

use super::*;
use crate::testing::{self, RuleFixture};

fn errors(text: &str) -> Vec<String> {
    parse_new(text, Timestamp::MIN).unwrap_err().iter().map(ConfigProblem::to_string).collect()
}

fn warnings(text: &str) -> Vec<String> {
    let now = "2030-01-01T00:00:00Z".parse().unwrap();
    parse(text, now).unwrap().warnings.iter().map(ConfigProblem::to_string).collect()
}

#[test]
fn a_bad_policy_gets_its_line_and_the_nearest_valid_word() {
    let seconds = "must be whole seconds from 0 to 604800 (a week)";
    for (text, expected) in [
        ("version: 1\ntoleratoins: {}", "line 2: unknown key \"toleratoins\"; did you mean \"tolerations\"?"),
        ("rules:\n\n  barepod: deny", "line 3: unknown rule \"barepod\"; did you mean \"bare-pod\"?"),
        ("rules: {one-off-pod: rewrite}", "line 1: \"one-off-pod\" must be one of ignore, note, warn, deny"),
        ("tolerations:\n  stateful: {notReady: -1}", &format!("line 2: \"notReady\" {seconds}")),
        ("tolerations: {clusterDefault: 604801}", &format!("line 1: \"clusterDefault\" {seconds}")),
        ("tolerations: {stateless: {unreachable: 30s}}", &format!("line 1: \"unreachable\" {seconds}")),
        ("version: '1'", "line 1: \"version\" must be a number without quotes"),
        ("version: 2", "line 1: this outlive reads policies of \"version: 1\""),
        ("rules: {}\nrules: {}", "line 2: \"rules\" is given twice"),
        ("rules: {}\n---\nrules: {}", "line 3: a policy is one YAML document"),
        (
            "exemptions:\n- reason: why not",
            "line 2: an exemption needs rules, namespaces, workloads, users, groups or a selector",
        ),
        (
            "exemptions:\n- rules:\n  - rwo-recreat",
            "line 3: unknown rule \"rwo-recreat\"; did you mean \"rwo-recreate\"?",
        ),
    ] {
        assert_eq!(errors(text), [expected]);
    }
    assert!(errors("exemptions: [{users: [a], until: 01/02/2030}]")[0].contains("must be a date such as"));
}

#[test]
fn very_few_seconds_and_expired_exemptions_get_warnings() {
    assert_eq!(warnings("tolerations: {stateless: {notReady: 10, unreachable: 604800}}"), [""; 0]);
    assert!(
        warnings("tolerations: {stateless: {notReady: 9}}")[0].starts_with("line 1: notReady is under 10 s")
    );
    assert_eq!(
        warnings("exemptions: [{users: [a], until: 2029-12-31}]"),
        ["line 1: this exemption expired on 2029-12-31"]
    );
}

#[test]
fn every_way_to_write_a_policy_means_what_its_plain_form_does() {
    for (written, plain) in [
        ("# nothing\n---\n~\n---\n", "{}"),
        ("version:\nrules:\ntolerations:\ncluster:\nbuiltinExemptions:\nexemptions:", "{}"),
        ("rules: {bare-pod: }\ntolerations: {stateful: {notReady: }, ownerKinds: }", "{}"),
        ("version: 1.0\nbuiltinExemptions: off", "builtinExemptions: false"),
        ("tolerations: {clusterDefault: 0x10}", "tolerations: {clusterDefault: 16}"),
        (
            "tolerations: {stateless: &s {notReady: 20, unreachable: 21}, stateful: {<<: *s, notReady: 40}}",
            "tolerations: {stateless: {notReady: 20, unreachable: 21}, stateful: {notReady: 40, unreachable: 21}}",
        ),
        ("rules: {bare-pod: overridden, <<: {bare-pod: warn}}", "rules: {bare-pod: warn}"),
        ("exemptions: [{users: [a], reason: 4711}]", "exemptions: [{users: [a], reason: '4711'}]"),
        (
            "exemptions: [{users: [a], until: 2030-06-15}]",
            "exemptions: [{users: [a], until: '2030-06-16T02:00:00+02:00'}]",
        ),
        (
            "exemptions: [{selector: {matchLabels: {a: b, a: c, 1: d}}}]",
            "exemptions: [{selector: {matchLabels: {a: c, '1': d}}}]",
        ),
        (
            "exemptions: [{selector: {matchExpressions: [{key: a, operator: Exists, values: }]}}]",
            "exemptions: [{selector: {matchExpressions: [{key: a, operator: Exists}]}}]",
        ),
    ] {
        assert_eq!(testing::policy(written), testing::policy(plain), "{written}");
    }
}

#[test]
fn a_named_policy_overrides_default_key_by_key_and_exemptions_add_up() {
    let mut all = Policies::default();
    all.set("edge", Some("tolerations: {stateless: {unreachable: 900}}\nexemptions: [{users: [b]}]\nrules: {bare-pod: warn}")).unwrap();
    all.set("default", Some("tolerations: {stateless: {notReady: 15}}\nexemptions: [{users: [a]}]\nrules: {bare-pod: rewrite}")).unwrap();
    let edge = all.get(Some("edge"));
    let unknown = all.get(Some("egde"));
    assert_eq!(
        (edge.tuning.stateless, edge.tuning.stateful, edge.exemptions.len(), edge.rewrites),
        ([15, 900], [60, 60], 2, false)
    );
    assert_eq!((unknown.tuning.stateless, unknown.rewrites), ([15, 30], true));
    assert_eq!(
        all.complaints(Some("egde")),
        ["unknown policy \"egde\", so \"default\" applies; did you mean \"edge\"?"]
    );
}

#[test]
fn a_bad_text_leaves_the_last_good_one_until_the_policy_is_deleted() {
    let mut all = Policies::default();
    all.set("default", Some("tolerations: {stateless: {notReady: 15}}")).unwrap();
    all.set("default", Some("rules: [")).unwrap_err();
    assert_eq!((all.get(None).tuning.stateless[0], all.broken().count()), (15, 1));
    all.set("default", None).unwrap();
    assert_eq!((all.get(None).tuning.stateless[0], all.broken().count()), (30, 0));
}

#[test]
fn an_exemption_needs_all_its_parts_and_ends_with_its_day() {
    let pod = testing::workload(&testing::json(
        "{apiVersion: v1, kind: Pod, metadata: {namespace: ci-7, labels: {a: b}}}",
    ));
    let user = User { username: "ada".into(), groups: ["ops".to_owned()].into_iter().collect() };
    for (exemption, covered) in [
        ("{namespaces: [ci-*], rules: [bare-pod]}", true),
        ("{namespaces: [ci]}", false),
        ("{rules: [one-off-pod]}", false),
        ("{users: [bob], groups: [ops]}", true),
        ("{users: [ada], namespaces: [prod]}", false),
        ("{selector: {matchLabels: {a: b}}}", true),
        ("{selector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}}", false),
        ("{users: [ada], until: 2030-06-15}", true),
        ("{users: [ada], until: 2030-06-14}", false),
        ("{users: [ada], until: 2030-06-15T13:59:00+02:00}", false),
    ] {
        let fixture = RuleFixture::new(&format!("exemptions: [{exemption}]"), "");
        let found = crate::engine::RuleEngine { user: Some(&user), ..fixture.engine() }.findings(&pod);
        assert_eq!(found[0].exempt, covered, "{exemption}");
    }
}

fn exempts_adas_pod(policy: &str) -> bool {
    let pod = testing::workload(&testing::json(
        "{apiVersion: v1, kind: Pod, metadata: {namespace: ci, labels: {a: b, empty: ''}}}",
    ));
    let user = User { username: "ada".into(), ..User::default() };
    let exemptions = testing::policy(policy).exemptions;
    exemptions.iter().any(|each| each.covers(&rules::BARE_POD, &pod, Some(&user), Timestamp::MIN))
}

#[test]
fn a_blank_in_an_exemption_is_refused_when_new_and_matches_nothing_when_stored() {
    for (parts, blank) in [
        ("namespaces: ", r#""namespaces""#),
        ("rules: [bare-pod], namespaces: ", r#""namespaces""#),
        ("rules: [bare-pod], namespaces: []", r#""namespaces""#),
        ("rules: [bare-pod], namespaces: ''", r#""namespaces""#),
        ("rules: [bare-pod], namespaces: [' ']", r#"an item of "namespaces""#),
        ("rules: [bare-pod], users: null", r#""users""#),
        ("rules: [bare-pod], users: [~]", r#"an item of "users""#),
        ("rules: [bare-pod], groups: ", r#""groups""#),
        ("users: [ada], rules: ", r#""rules""#),
        ("users: [ada], rules: ['']", r#"an item of "rules""#),
        ("users: [ada], until: ", r#""until""#),
        ("users: [ada], selector: ", r#""selector""#),
        ("users: [ada], selector: {}", r#""selector""#),
        ("users: [ada], selector: {matchLabels: {}, matchExpressions: []}", r#""selector""#),
        ("users: [ada], selector: {matchLabels: }", r#""matchLabels""#),
        ("selector: {matchLabels: {a: b}, matchExpressions: }", r#""matchExpressions""#),
        ("selector: {matchLabels: {a: b, empty: }}", r#""empty""#),
        ("", "an exemption"),
    ] {
        let text = format!("rules: {{one-off-pod: deny}}\nexemptions: [{{{parts}}}, {{users: [bob]}}]");
        assert_eq!(errors(&text), [format!("line 2: {blank} is blank; fill it in, or leave it out")]);
        assert!(warnings(&text)[0].starts_with(&format!("line 2: {blank} is blank, and ")), "{parts}");
        assert!(!exempts_adas_pod(&text), "{parts}");
        let rest = testing::policy("rules: {one-off-pod: deny}\nexemptions: [{users: [bob]}]");
        assert_eq!(testing::policy(&text), rest, "{parts}");
    }
}

#[test]
fn names_beside_a_stored_blank_still_match() {
    for parts in ["users: [ada], groups: ", "namespaces: ['', ci]", "rules: [bare-pod, ~]"] {
        let text = format!("exemptions: [{{{parts}}}]");
        assert_eq!(errors(&text).len(), 1, "{parts}");
        assert!(exempts_adas_pod(&text), "{parts}");
    }
}

#[test]
fn a_missing_reason_and_an_empty_label_value_are_no_blanks() {
    let text = "exemptions: [{selector: {matchLabels: {empty: ''}, matchExpressions: []}, reason: }]";
    assert_eq!(parse_new(text, Timestamp::MIN).unwrap().warnings, []);
    assert!(exempts_adas_pod(text));
}

#[test]
fn the_switches_turn_off_builtin_and_annotation_exemptions() {
    for (switch, annotation) in [
        ("builtinExemptions", "helm.sh/hook: test"),
        ("annotationExemptions", "outlive.dev/ignore: 'x, bare-pod'"),
    ] {
        let pod = format!("{{apiVersion: v1, kind: Pod, metadata: {{annotations: {{{annotation}}}}}}}");
        let count = |on: bool| RuleFixture::new(&format!("{switch}: {on}"), &pod).findings().len();
        assert_eq!((count(true), count(false)), (0, 1), "{switch}");
    }
}

#[test]
fn releasing_dead_nodes_lowers_only_what_a_release_cures() {
    let level = |policy: &str, strategy: &str| {
        let manifest = format!(
            "{{apiVersion: apps/v1, kind: Deployment, spec: {{strategy: {strategy}, template: {{spec: {{volumes: [{{rbd: {{}}}}]}}}}}}}}"
        );
        RuleFixture::new(policy, &manifest)
            .findings()
            .iter()
            .find(|each| each.rule.id.starts_with("rwo"))
            .unwrap()
            .level
    };
    let releases = "cluster: {releasesDeadNodes: true}";
    assert_eq!(level(releases, "{type: Recreate}"), Level::Note);
    assert_eq!(level(releases, "{rollingUpdate: {maxSurge: 0}}"), Level::Note);
    assert_eq!(level(releases, "{}"), Level::Warn);
    assert_eq!(level(&format!("{releases}\nrules: {{rwo-recreate: deny}}"), "{type: Recreate}"), Level::Deny);
}

#[test]
fn a_later_layer_keeps_or_overrides_spread_replicas() {
    let spreads = |text| {
        let later = parse(text, Timestamp::MIN).unwrap().settings;
        testing::policy("spreadReplicas: true").overridden_by(&later).spreads_replicas
    };
    assert_eq!([spreads("version: 1"), spreads("spreadReplicas: false")], [true, false]);
}

#[test]
fn the_shipped_default_policy_changes_nothing() {
    let map = testing::json(include_str!("../../../../policies/default.yaml"));
    assert_eq!(testing::policy(map["data"][KEY].as_str().unwrap()), Policy::default());
}

#[test]
fn a_misspelt_owner_kind_gets_a_warning_and_an_operators_kind_none() {
    let text = "tolerations: {ownerKinds: [ReplicaSet, Statefulset, StrimziPodSet]}";
    let warnings = parse(text, Timestamp::MIN).unwrap().warnings;
    let causes: Vec<_> = warnings.iter().map(|warning| warning.cause.as_str()).collect();
    assert_eq!(causes, [r#""Statefulset" is not a built-in kind; did you mean "StatefulSet"?"#]);
}
