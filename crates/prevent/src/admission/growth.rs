//! Checks whether a creation, an update or a scale leaves room to fail over, and decides who may be denied for it.

use outlive_model::ObjectKind;
use outlive_model::object::fields;
use outlive_model::workload::Workload;
use serde_json::value::RawValue;

use super::decide::rule_action;
use super::review::{AdmissionRequest, Operation, RequestReviewJson, ReviewedObject};
use super::verdict::{Action, RuleAction};
use crate::capacity::{CapacityFacts, CapacityView, Demand, Shortfall, may_need_more, shortfall_of_change};
use crate::engine::{RuleEngine, RuleFinding};
use crate::finding::Level;
use crate::policy::User;

/// The name of every ServiceAccount, node and part of the control plane begins with one of these.
const PROGRAM_PREFIXES: [&str; 2] = ["system:", "eks:"];
/// The administrator's kubeconfig of k3s, RKE2 and OpenShift has this name.
const ADMINISTRATOR: &str = "system:admin";

fields! {
    pub struct ScaleRequestJson {
        pub name: String,
        pub resource: ScaledResourceJson,
        pub object: ScaleJson,
        pub old_object: ScaleJson,
    }

    pub struct ScaledResourceJson {
        pub group: String,
        pub resource: String,
    }

    pub struct ScaleJson {
        pub spec: ScaleSpecJson,
    }

    pub struct ScaleSpecJson {
        pub replicas: i64,
    }
}

/// A request to the `scale` subresource adds replicas to this workload. The request holds no template, so the webhook
/// must look the workload up.
#[derive(Debug, PartialEq)]
pub struct ScaleUp {
    pub kind: ObjectKind,
    pub name: String,
    from: i64,
    to: i64,
}

impl ScaleUp {
    pub fn of(request: &AdmissionRequest) -> Option<ScaleUp> {
        if !request.is_scale {
            return None;
        }
        let review: RequestReviewJson<ScaleRequestJson> = serde_json::from_str(request.body).ok()?;
        let ScaleRequestJson { name, resource, object, old_object } = review.request;
        let kind = ObjectKind::WORKLOADS.into_iter().find(|kind| {
            kind.plural() == resource.resource && ObjectKind::of(&resource.group, kind.name()) == Some(*kind)
        })?;
        let (from, to) = (old_object.spec.replicas, object.spec.replicas);
        if to > from { Some(ScaleUp { kind, name, from, to }) } else { None }
    }

    /// `json` is the workload as the API server stores it.
    pub(super) fn change(&self, engine: RuleEngine, json: &str) -> Option<WorkloadChange> {
        let workload = Workload::from_json(self.kind, json).ok()?;
        let demand = engine.demand(&workload, json)?;
        Some(WorkloadChange {
            before: Some(demand.with_replicas(self.from)),
            after: demand.with_replicas(self.to),
            is_scale_down: false,
            workload,
        })
    }
}

/// This is the room that a workload's Pods ask for, before and after a request.
pub struct WorkloadChange {
    workload: Workload,
    before: Option<Demand>,
    after: Demand,
    is_scale_down: bool,
}

impl WorkloadChange {
    /// Reads the creation or the update of a workload.
    pub(super) fn written_by(engine: RuleEngine, request: &AdmissionRequest) -> Option<WorkloadChange> {
        let Ok(ReviewedObject::Workload(workload)) = &request.item else { return None };
        let after = engine.demand(workload, request.object::<&RawValue>()?.get())?;
        let (before, is_scale_down) = if request.operation == Operation::Update {
            let old = request.old_workload(workload.kind)?;
            (engine.demand(&old, request.old_object?.get()), workload.replicas < old.replicas)
        } else {
            (None, false)
        };
        Some(WorkloadChange { workload: Workload::clone(workload), before, after, is_scale_down })
    }

    /// Returns `None` for a change that cannot use up room.
    pub(super) fn question(self, engine: RuleEngine) -> Option<RoomQuestion> {
        let may_matter =
            !self.workload.meta.is_terminating() && may_need_more(self.before.as_ref(), &self.after);
        may_matter.then(|| RoomQuestion { change: self, facts: CapacityFacts::of(engine.facts) })
    }
}

/// A question holds all that it needs of the webhook's cache, so it is answered without the cache's lock.
pub struct RoomQuestion {
    change: WorkloadChange,
    facts: CapacityFacts,
}

impl RoomQuestion {
    pub fn shortfall(&self, view: &CapacityView, arriving: &[Demand]) -> Option<Shortfall> {
        shortfall_of_change(view, &self.facts, arriving, self.change.before.as_ref(), &self.change.after)
    }

    pub(super) fn action(&self, engine: RuleEngine, shortfall: &Shortfall) -> Option<RuleAction> {
        let workload = &self.change.workload;
        let finding = engine.capacity(workload, shortfall).filter(RuleFinding::reaches_the_client)?;
        let is_by_hand = engine.user.is_some_and(is_a_person) && workload.meta.controller().is_none();
        let denies = finding.level == Level::Deny && is_by_hand && !self.change.is_scale_down;
        Some(rule_action(if denies { Action::Deny } else { Action::Warn }, &finding, workload))
    }
}

/// Flux and Argo CD count as programs too. Nothing tells their ServiceAccounts from an autoscaler's or an operator's,
/// and a denial would hold back every other change that they apply with this one.
fn is_a_person(user: &User) -> bool {
    let name = &user.username;
    name == ADMINISTRATOR || !PROGRAM_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_person_can_be_denied() {
        let is_person = |name: &str| is_a_person(&User { username: name.into(), ..User::default() });
        for name in ["kubernetes-admin", "system:admin", "oidc:ada@example.com"] {
            assert!(is_person(name), "{name}");
        }
        for name in [
            "system:kube-controller-manager",
            "system:serviceaccount:kube-system:horizontal-pod-autoscaler",
            "system:serviceaccount:keda:keda-operator",
            "system:serviceaccount:flux-system:kustomize-controller",
            "system:k3s-supervisor",
        ] {
            assert!(!is_person(name), "{name}");
        }
    }

    #[test]
    fn a_scale_is_checked_only_if_it_adds_replicas_to_a_known_kind() {
        let scale_up = |group: &str, old_spec, replicas: i64| {
            let review = json!({"request": {
                "uid": "u", "kind": {"group": "autoscaling", "kind": "Scale"}, "name": "web", "namespace": "shop",
                "resource": {"group": group, "resource": "statefulsets"}, "subResource": "scale",
                "operation": "UPDATE", "object": {"spec": {"replicas": replicas}}, "oldObject": {"spec": old_spec},
            }});
            ScaleUp::of(&AdmissionRequest::parse(review.to_string().as_bytes()).unwrap())
        };
        let from_zero = ScaleUp { kind: ObjectKind::StatefulSet, name: "web".into(), from: 0, to: 2 };
        assert_eq!(scale_up("apps", json!({}), 2), Some(from_zero));
        assert_eq!(scale_up("apps", json!({"replicas": 2}), 2), None);
        assert_eq!(scale_up("apps", json!({"replicas": 3}), 2), None);
        assert_eq!(scale_up("apps.kruise.io", json!({}), 2), None);
    }
}
