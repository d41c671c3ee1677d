//! Decides whether a bare Pod is a second copy: the Pod that its Deployment was made from, applied again while the
//! webhook was down. If that is not certain, the Pod stays, and `scan` reports it.

use outlive_model::ObjectKind;
use outlive_model::workload::Workload;
use serde_json::Value;

use super::mark::RewriteMark;
use super::{RewriteOptions, check_unmanaged, convert, stored};
use crate::engine::RuleEngine;
use crate::rules::BARE_POD;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SecondCopyDecision {
    Remove,
    /// The Deployment has no Ready Pod, so for now the copy may be the only one that serves.
    Wait,
    Keep,
}

/// `deployment` has the Pod's name. `engine` holds the policy of their namespace, which is at `enforce`.
pub fn decide(engine: RuleEngine, pod: &Value, deployment: &Value) -> SecondCopyDecision {
    let is_terminating = |object: &Value| !object["metadata"]["deletionTimestamp"].is_null();
    // A user who scales the Deployment to 0 and then applies the Pod wants that Pod.
    let is_meant_to_run = !is_terminating(deployment) && deployment["spec"]["replicas"] != 0;
    if !is_meant_to_run || is_terminating(pod) || RewriteMark::of(pod).is_some() {
        return SecondCopyDecision::Keep;
    }
    if !would_have_been_rewritten(engine, pod) || !is_the_source_of(engine, pod, deployment) {
        return SecondCopyDecision::Keep;
    }
    let has_a_ready_pod = deployment["status"]["readyReplicas"].as_i64().is_some_and(|ready| ready > 0);
    if has_a_ready_pod { SecondCopyDecision::Remove } else { SecondCopyDecision::Wait }
}

/// If the webhook would not have rewritten the Pod, it may have admitted the Pod on purpose.
fn would_have_been_rewritten(engine: RuleEngine, pod: &Value) -> bool {
    let Ok(workload) = Workload::read(ObjectKind::Pod, pod) else { return false };
    // A stored Pod does not say who created it, so an exemption of any user may have covered it.
    let may_be_exempt_by_user = engine
        .policy
        .exemptions
        .iter()
        .any(|exemption| exemption.covers_for_some_user(&BARE_POD, &workload, engine.now));
    engine.rewrites(&workload) && !may_be_exempt_by_user && check_unmanaged(pod).is_ok()
}

/// A Pod that differs from the Deployment's source holds a change, which deleting the Pod would lose.
fn is_the_source_of(engine: RuleEngine, pod: &Value, deployment: &Value) -> bool {
    let options = RewriteOptions {
        single_node_volume: false,
        cluster_default: Some(engine.policy.tuning.cluster_default),
    };
    let applied = as_applied(pod, &deployment["spec"]["template"]);
    convert(&applied, options).is_ok_and(|wanted| stored::was_made_from(deployment, &wanted))
}

/// Returns the Pod as it was applied: without its node, and without labels and annotations that others added.
fn as_applied(pod: &Value, template: &Value) -> Value {
    let mut applied = pod.clone();
    let entries = pod["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut fields = entries.map(|entry| &entry["fieldsV1"]);
    let Some(authored) = fields.find(|fields| fields["f:spec"]["f:containers"].is_object()) else {
        return applied;
    };
    if authored["f:spec"]["f:nodeName"].is_null()
        && let Some(spec) = applied["spec"].as_object_mut()
    {
        spec.shift_remove("nodeName");
    }
    for map in ["labels", "annotations"] {
        let is_authored =
            |key: &str| !authored["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_null();
        if let Some(entries) = applied["metadata"].get_mut(map).and_then(Value::as_object_mut) {
            entries.retain(|key, _| is_authored(key) || !template["metadata"][map][key].is_null());
        }
    }
    applied
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rewrite::mark::RewritePermission;
    use crate::testing::{RuleFixture, json};

    const REWRITE: &str = "rules: {bare-pod: rewrite}";

    /// Returns a Pod as the API server stores it before it is scheduled.
    fn applied() -> Value {
        json(
            "{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1'}]}, \
             metadata: {name: sensor, namespace: plant, labels: {app: sensor}, managedFields: [{manager: kubectl, \
             fieldsV1: {'f:metadata': {'f:labels': {'f:app': {}}}, 'f:spec': {'f:containers': {}}}}]}}",
        )
    }

    /// Returns the decision on the same Pod once it runs, after `edit` has changed the Pod or its Deployment.
    fn decision(policy: &str, edit: impl FnOnce(&mut Value, &mut Value)) -> SecondCopyDecision {
        let options = RewriteOptions { single_node_volume: false, cluster_default: Some(300) };
        let mark = RewriteMark { permission: RewritePermission::Create, requested_by: "ada".into(), options };
        let wanted = convert(&applied(), options).unwrap();
        let mut deployment = stored::to_write(wanted, None, &mark, "1").unwrap().unwrap();
        deployment["status"] = json!({"readyReplicas": 1});
        let mut pod = applied();
        pod["spec"]["nodeName"] = "a".into();
        pod["metadata"]["annotations"] = json!({"cni.projectcalico.org/podIP": "192.0.2.7/32"});
        pod["metadata"]["labels"]["topology.kubernetes.io/zone"] = "east".into();
        edit(&mut pod, &mut deployment);
        decide(RuleFixture::new(policy, "").engine(), &pod, &deployment)
    }

    #[test]
    fn the_same_pod_is_removed_whatever_its_node_added_to_it() {
        assert_eq!(decision(REWRITE, |_, _| {}), SecondCopyDecision::Remove);
    }

    #[test]
    fn the_copy_stays_until_the_deployment_has_a_ready_pod() {
        assert_eq!(
            decision(REWRITE, |_, deployment| deployment["status"] = json!({})),
            SecondCopyDecision::Wait
        );
    }

    #[test]
    fn a_pod_that_holds_a_change_or_an_exemption_stays() {
        let edits: [fn(&mut Value); 6] = [
            |pod| pod["spec"]["containers"][0]["image"] = "app:2".into(),
            |pod| pod["metadata"]["labels"]["app"] = "other".into(),
            |pod| {
                pod["metadata"]["labels"]["tier"] = "edge".into();
                pod["metadata"]["managedFields"][0]["fieldsV1"]["f:metadata"]["f:labels"]["f:tier"] =
                    json!({});
            },
            |pod| pod["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:nodeName"] = json!({}),
            |pod| pod["metadata"]["managedFields"] = json!([]),
            |pod| pod["metadata"]["annotations"]["outlive.dev/ignore"] = "bare-pod".into(),
        ];
        for (place, edit) in edits.into_iter().enumerate() {
            assert_eq!(decision(REWRITE, |pod, _| edit(pod)), SecondCopyDecision::Keep, "edit {place}");
        }
    }

    #[test]
    fn a_pod_stays_beside_a_deployment_that_is_disowned_scaled_to_zero_or_being_deleted() {
        let edits: [fn(&mut Value); 3] = [
            |deployment| deployment["metadata"]["annotations"] = json!({}),
            |deployment| deployment["spec"]["replicas"] = 0.into(),
            |deployment| deployment["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into(),
        ];
        for (place, edit) in edits.into_iter().enumerate() {
            assert_eq!(
                decision(REWRITE, |_, deployment| edit(deployment)),
                SecondCopyDecision::Keep,
                "edit {place}"
            );
        }
    }

    #[test]
    fn a_pod_stays_where_the_webhook_may_have_admitted_it_on_purpose() {
        let exempting = |parts: &str| format!("{REWRITE}\nexemptions: [{{{parts}}}]");
        for policy in
            ["rules: {bare-pod: warn}", &exempting("users: [ada]"), &exempting("workloads: [sensor]")]
        {
            assert_eq!(decision(policy, |_, _| {}), SecondCopyDecision::Keep, "{policy}");
        }
        assert_eq!(
            decision(&exempting("users: [ci], rules: [one-off-pod]"), |_, _| {}),
            SecondCopyDecision::Remove
        );
    }
}
