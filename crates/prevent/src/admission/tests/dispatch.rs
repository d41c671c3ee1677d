//! Tests which lookups a request needs, and what the webhook answers and records.

use jiff::Timestamp;
use outlive_model::facts::storage::Claim;
use outlive_model::object::meta::Meta;
use outlive_model::object::storage;
use serde_json::{Value, json};

use super::{pod, recreate, review};
use crate::admission::preview::NamespacePreview;
use crate::admission::*;
use crate::testing::workload;

#[derive(Default)]
pub struct TestWebhook {
    pub cached: CachedCluster,
    pub found: LookupResults,
    mode: Option<&'static str>,
    audit_only: bool,
}

fn labelled(mode: &str) -> Value {
    json!({"name": "shop", "labels": {"outlive.dev/mode": mode}})
}

impl TestWebhook {
    /// Answers the request, and asserts that it needs exactly these lookups.
    #[track_caller]
    pub fn answer(&self, hook: WebhookKind, body: &[u8], needs: NeededLookups) -> AdmissionAnswer {
        let namespace: Meta = serde_json::from_value(labelled(self.mode.unwrap_or("enforce"))).unwrap();
        let case = AdmissionCase {
            hook,
            request: &AdmissionRequest::parse(body).unwrap(),
            settings: &WebhookSettings {
                home: "home".into(),
                audit_only: self.audit_only,
                default_mode: None,
            },
            opt_in: &OptIn::of_namespace(&namespace, None).unwrap(),
            now: Timestamp::UNIX_EPOCH,
        };
        let plan = case.plan(&self.cached);
        assert_eq!(plan.needs, needs);
        case.answer(&plan, &self.cached, &self.found)
    }

    pub fn with_policy(text: &str) -> TestWebhook {
        let mut webhook = TestWebhook::default();
        webhook.cached.policies.set("default", Some(text)).unwrap();
        webhook
    }
}

pub fn create(object: &Value) -> Vec<u8> {
    review("CREATE", object, &Value::Null)
}

pub fn bare_pod(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [{"name": "app"}]}})
}

fn claim() -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"]});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
}

fn claim_fact() -> Claim {
    Claim::from(&serde_json::from_value::<storage::ClaimJson>(claim()).unwrap())
}

fn database() -> Value {
    let mut deployment = recreate(json!({"persistentVolumeClaim": {"claimName": "data"}}));
    deployment["metadata"]["namespace"] = "shop".into();
    deployment["spec"]["selector"] = json!({"matchLabels": {"app": "db"}});
    deployment
}

#[test]
fn a_controllers_pod_is_tuned_with_no_look_up() {
    let answer = TestWebhook::default().answer(
        WebhookKind::Mutate,
        &create(&pod(json!([]), false)),
        NeededLookups::default(),
    );
    assert_eq!(answer.outcome().name(), "tune");
    assert_eq!(answer.into_reply().patch.len(), 2);
}

#[test]
fn a_default_policy_that_was_never_readable_holds_a_namespace_at_warn_and_another_policy_does_not() {
    let mode_under = |broken: &str, mode| {
        let mut webhook = TestWebhook { mode: Some(mode), ..TestWebhook::default() };
        webhook.cached.policies.set(broken, Some("rulez: {}")).unwrap_err();
        webhook.answer(WebhookKind::Validate, &create(&bare_pod("sensor")), NeededLookups::default()).mode()
    };
    assert_eq!(mode_under("default", "enforce"), Some(NamespaceMode::Warn));
    assert_eq!(mode_under("default", "audit"), Some(NamespaceMode::Audit));
    assert_eq!(mode_under("edge", "enforce"), Some(NamespaceMode::Enforce));
}

#[test]
fn a_claim_is_looked_up_only_if_the_cache_lacks_it_and_only_a_known_one_can_deny() {
    let mut webhook = TestWebhook::with_policy("rules: {rwo-recreate: deny}");
    let body = create(&database());
    let the_claim = || NeededLookups { claims: vec!["data"], ..NeededLookups::default() };
    assert_eq!(webhook.answer(WebhookKind::Validate, &body, the_claim()).outcome().name(), "warn");
    webhook.found.claims.set("shop", "data", Some(claim_fact()));
    assert_eq!(webhook.answer(WebhookKind::Validate, &body, the_claim()).outcome().name(), "deny");
    webhook.cached.facts.claims = std::mem::take(&mut webhook.found.claims);
    assert_eq!(
        webhook.answer(WebhookKind::Validate, &body, NeededLookups::default()).outcome().name(),
        "deny"
    );
}

#[test]
fn a_new_claim_warns_of_its_users_once_whether_they_are_cached_or_looked_up() {
    let mut webhook = TestWebhook::default();
    let body = create(&claim());
    webhook.found.users_of_claim.push(workload(&database()));
    let needs = NeededLookups { users_of_claim: Some("data"), ..NeededLookups::default() };
    let warnings = webhook.answer(WebhookKind::Validate, &body, needs).into_reply().warnings;
    assert_eq!(warnings.iter().filter(|line| line.starts_with("rwo-recreate: Deployment/db")).count(), 1);
    webhook.cached.deployments.set("shop", "db", Some(Box::new(workload(&database()))));
    assert_eq!(
        webhook.answer(WebhookKind::Validate, &body, NeededLookups::default()).into_reply().warnings,
        warnings
    );
}

#[test]
fn pods_are_listed_only_for_a_rollout_while_a_node_is_dead() {
    let mut webhook = TestWebhook::default();
    webhook.cached.facts.claims.set("shop", "data", Some(claim_fact()));
    let mut changed = database();
    changed["spec"]["template"]["spec"]["containers"] = json!([{"name": "new"}]);
    let rollout = review("UPDATE", &changed, &database());
    webhook.answer(WebhookKind::Validate, &rollout, NeededLookups::default());

    webhook.cached.nodes.set("", "edge", Some(crate::admission::CachedNode::Dead));
    webhook.answer(WebhookKind::Validate, &review("UPDATE", &changed, &changed), NeededLookups::default());
    let mut stuck = pod(json!([]), false);
    stuck["metadata"]["ownerReferences"][0]["name"] = "db-abc".into();
    stuck["spec"]["nodeName"] = "edge".into();
    webhook.found.pods.push(workload(&stuck));
    let needs = NeededLookups { pods_matching: Some("app=db".into()), ..NeededLookups::default() };
    let answer = webhook.answer(WebhookKind::Validate, &rollout, needs);
    let mut rules = Vec::new();
    answer.for_each_record(false, |record| rules.push(record.rule_action.rule.id));
    assert!(rules.contains(&"rollout-would-hang"), "{rules:?}");
}

#[test]
fn a_rewrite_asks_for_the_users_permission_only_if_the_pod_gets_marked() {
    let mut webhook = TestWebhook::with_policy("rules: {bare-pod: rewrite}");
    let body = create(&bare_pod("p"));
    let needs = |right_to_update| NeededLookups {
        deployment: Some("p"),
        update_permission: right_to_update,
        ..NeededLookups::default()
    };
    webhook.answer(WebhookKind::Mutate, &body, needs(true));
    webhook.answer(WebhookKind::Validate, &body, needs(false));
    webhook.audit_only = true;
    webhook.answer(WebhookKind::Mutate, &body, needs(false));
}

#[test]
fn a_very_long_name_is_rewritten_only_on_a_cluster_known_to_cut_it() {
    let mut webhook = TestWebhook::with_policy("rules: {bare-pod: rewrite}");
    webhook.mode = Some("warn");
    webhook.cached.deployments.set("home", "outlive-rewriter", Some(Box::new(workload(&database()))));
    let name = "p".repeat(243);
    for (minor_version, outcome) in [(None, "deny"), (Some(33), "deny"), (Some(34), "rewrite")] {
        webhook.found.minor_version = minor_version;
        let needs =
            NeededLookups { deployment: Some(&name), minor_version: true, ..NeededLookups::default() };
        assert_eq!(
            webhook.answer(WebhookKind::Validate, &create(&bare_pod(&name)), needs).outcome().name(),
            outcome
        );
    }
}

#[test]
fn what_enforce_would_do_is_logged_and_becomes_an_event_unless_it_is_a_dry_run() {
    let denied = (WebhookKind::Validate, bare_pod("p"));
    let tuned = (WebhookKind::Mutate, pod(json!([]), false));
    for (mode, (hook, object), dry_run, in_log, as_event) in [
        ("audit", &tuned, false, true, true),
        ("warn", &denied, false, true, true),
        ("audit", &denied, true, true, false),
        ("enforce", &denied, false, true, false),
        ("enforce", &tuned, false, false, false),
    ] {
        let webhook = TestWebhook { mode: Some(mode), ..TestWebhook::default() };
        let mut kept = Vec::new();
        let answer = webhook.answer(*hook, &create(object), NeededLookups::default());
        answer.for_each_record(dry_run, |record| kept.push((record.in_log, record.as_event)));
        assert_eq!(kept, [(in_log, as_event)], "{mode} {hook:?}");
    }
}

#[test]
fn an_unreadable_object_is_admitted_with_a_warning_except_under_the_audit_flag() {
    let body = create(&json!({"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": 7}}));
    for (audit_only, warnings) in [(false, 1), (true, 0)] {
        let answer = TestWebhook { audit_only, ..TestWebhook::default() }.answer(
            WebhookKind::Validate,
            &body,
            NeededLookups::default(),
        );
        assert_eq!(answer.outcome(), ReviewOutcome::Unreadable);
        let reply = answer.into_reply();
        assert_eq!((reply.denial, reply.warnings.len()), (None, warnings));
    }
}

#[test]
fn a_config_map_is_a_policy_only_in_outlives_own_namespace() {
    let body = create(&json!({"apiVersion": "v1", "kind": "ConfigMap"}));
    let request = AdmissionRequest::parse(&body).unwrap();
    let route = |home: &str| {
        RequestTarget::of(
            WebhookKind::Validate,
            &request,
            &WebhookSettings { home: home.into(), audit_only: false, default_mode: None },
        )
    };
    assert!(matches!(route("shop"), RequestTarget::Policy(_)));
    assert_eq!(route("elsewhere"), RequestTarget::Object);
}

#[test]
fn a_namespaces_workloads_are_listed_only_when_its_mode_gets_stricter() {
    let namespace = |mode| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": labelled(mode)});
    let lists = |old| {
        let body = review("UPDATE", &namespace("warn"), &namespace(old));
        let meta = serde_json::from_value(labelled("warn")).unwrap();
        NamespacePreview::of(&AdmissionRequest::parse(&body).unwrap(), &meta, None, Timestamp::UNIX_EPOCH)
            .unwrap()
            .needs_workloads
    };
    assert_eq!(["audit", "warn", "enforce"].map(lists), [true, false, false]);
}
