use serde_json::json;

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn echo() -> WebhookEcho {
    WebhookEcho { mutated: true, ..WebhookEcho::default() }
}

/// Returns a healthy installation whose probe had this result.
fn installed(result: ProbeResult) -> ObservedInstallation {
    let shop = json!({"metadata": {"name": "shop", "labels": {"outlive.dev/mode": "enforce"}}});
    ObservedInstallation {
        mutating: ReadResult::Found(Registration::default()),
        validating: ReadResult::Found(Registration::default()),
        namespaces: vec![serde_json::from_value(shop).unwrap()],
        webhook_deployment: ReadResult::Found(json!({"status": {"readyReplicas": 2}})),
        rewriter_deployment: ReadResult::Found(json!({})),
        probe: Some((DryRunProbe { kind: ObjectKind::Pod, namespace: "shop".into() }, result)),
        ..ObservedInstallation::default()
    }
}

fn problems(observed: &ObservedInstallation) -> Vec<HealthProblem> {
    WebhookHealth::of(observed, NOW).unwrap().problems
}

#[test]
fn an_answer_shows_a_missed_mutation_a_stale_cache_and_a_certificate_in_its_last_week() {
    let after = |echo| problems(&installed(ProbeResult::Answered(echo)));
    let in_hours = |hours| NOW + SignedDuration::from_hours(hours);
    assert_eq!(
        after(WebhookEcho { cache_age_seconds: 120, certificate_expiry: Some(in_hours(168)), ..echo() }),
        []
    );
    assert_eq!(after(WebhookEcho { mutated: false, ..echo() }), [HealthProblem::MutatingNotReached]);
    assert_eq!(
        after(WebhookEcho { cache_age_seconds: 121, ..echo() }),
        [HealthProblem::StaleCache { seconds: 121 }]
    );
    let expiry = in_hours(167);
    assert_eq!(
        after(WebhookEcho { certificate_expiry: Some(expiry), ..echo() }),
        [HealthProblem::CertificateExpires(expiry)]
    );
}

#[test]
fn a_blocked_probe_leaves_the_health_unknown_unless_something_is_broken() {
    let mut observed = installed(ProbeResult::of_refusal("exceeded quota".into()));
    assert!(matches!(WebhookHealth::of(&observed, NOW), Err(HealthUnknown::ProbeBlocked { .. })));
    observed.validating = ReadResult::Absent;
    assert_eq!(problems(&observed), [HealthProblem::NoRegistration(RegistrationKind::Validating)]);
}

#[test]
fn unlisted_pods_leave_the_health_unknown_only_if_a_namespace_rewrites() {
    let mut observed = installed(ProbeResult::Answered(echo()));
    observed.waiting = ReadResult::Failed("forbidden".into());
    assert_eq!(
        WebhookHealth::of(&observed, NOW).unwrap().notices,
        [HealthNotice::PodsUnread("forbidden".into())]
    );
    observed.policies.set("default", Some("rules: {bare-pod: rewrite}")).unwrap();
    assert_eq!(WebhookHealth::of(&observed, NOW).unwrap_err(), HealthUnknown::PodsUnread("forbidden".into()));
}

#[test]
fn a_pod_is_overdue_once_it_has_waited_60_seconds() {
    let is_overdue = |seconds| {
        let waited = SignedDuration::from_secs(seconds);
        let mut observed = installed(ProbeResult::Answered(echo()));
        observed.waiting = ReadResult::Found(PodsAwaitingRewrite {
            pods: 1,
            namespace: "n".into(),
            name: "p".into(),
            waited,
        });
        !problems(&observed).is_empty()
    };
    assert_eq!([-61, 0, 59, 60].map(is_overdue), [false, false, false, true]);
}

#[test]
fn a_config_map_is_probed_where_the_registration_excludes_every_namespace_that_opted_in() {
    let mut observed = ObservedInstallation { home: "home".into(), ..installed(ProbeResult::Admitted) };
    assert_eq!(observed.probes(), [DryRunProbe { kind: ObjectKind::Pod, namespace: "shop".into() }]);
    let registration = json!({"webhooks": [{"namespaceSelector": {"matchLabels": {"other": "label"}}}]});
    observed.mutating = ReadResult::Found(serde_json::from_value(registration).unwrap());
    assert_eq!(observed.probes(), [DryRunProbe { kind: ObjectKind::ConfigMap, namespace: "home".into() }]);
}

#[test]
fn a_webhook_whose_default_mode_differs_from_the_registrations_is_broken() {
    let differs = |flag: Option<&str>, annotation: Option<&str>| {
        let echo = WebhookEcho { default_mode: flag.map(String::from), ..echo() };
        let mut observed = installed(ProbeResult::Answered(echo));
        let annotations = annotation.map_or(json!({}), |mode| json!({"outlive.dev/default-mode": mode}));
        let registration = json!({"metadata": {"annotations": annotations}});
        observed.mutating = ReadResult::Found(serde_json::from_value(registration).unwrap());
        matches!(problems(&observed)[..], [HealthProblem::DefaultModeDiffers { .. }])
    };
    assert!(!differs(None, None) && !differs(Some("warn"), Some("warn")));
    assert!(
        differs(None, Some("warn")) && differs(Some("warn"), None) && differs(Some("audit"), Some("warn"))
    );
}
