//! Holds what outlive knows about CloudNativePG, an operator for PostgreSQL.

use serde::{Deserialize, Deserializer};

use super::{Database, DatabaseKind, DatabaseRole, OperatorResponse, Seconds, owner_of_group};
use crate::ObjectKind;
use crate::object::meta::{Labels, Meta};
use crate::object::storage::{ClaimJson, ClaimSpec};
use crate::object::{List, fields};
use crate::workload::Workload;

pub const DATABASE_KIND: DatabaseKind = DatabaseKind {
    kind: ObjectKind::Cluster,
    instances_pointer: "/spec/instances",
    storage_pointer: "/spec/storage",
};

/// The operator waits until every standby has given up on the old primary, promotes one, and relabels it. No timer
/// bounds these steps, so the range is an estimate.
const PROMOTION: Seconds = Seconds { earliest: 5, latest: 35 };

fields! {
    pub struct PostgresClusterJson {
        pub metadata: Meta,
        pub spec: PostgresSpecJson,
    }

    pub struct PostgresSpecJson {
        pub instances: Option<i64>,
        pub storage: PostgresStorageJson,
    }

    pub struct PostgresStorageJson {
        pub storage_class: Option<String>,
        pub pvc_template: ClaimSpec,
    }
}

pub fn read_database<'de, D: Deserializer<'de>>(input: D) -> Result<Database, D::Error> {
    let PostgresClusterJson { metadata, spec } = PostgresClusterJson::deserialize(input)?;
    let first_claim = ClaimJson {
        // The operator gives this name to the first instance's claim.
        metadata: Meta { name: format!("{}-1", metadata.name), ..Meta::default() },
        spec: ClaimSpec {
            access_modes: List::from_iter(["ReadWriteOnce".into()]),
            storage_class_name: spec.storage.storage_class.or(spec.storage.pvc_template.storage_class_name),
            ..ClaimSpec::default()
        },
    };
    Ok(Database { metadata, instances: spec.instances, claim_templates: List::from_iter([first_claim]) })
}

fn is_an_instance(pod: &Workload) -> bool {
    owner_of_group(pod, "postgresql.cnpg.io").is_some_and(|owner| owner.kind == "Cluster")
}

/// An instance's Pod has a fixed name, so there can be only one.
pub fn operator_response(pod: &Workload) -> Option<OperatorResponse> {
    is_an_instance(pod).then_some(OperatorResponse::WaitsForTheOldPod)
}

/// Older versions set only the label `role`.
fn role_in(labels: &Labels) -> Option<&str> {
    labels.get("cnpg.io/instanceRole").or_else(|| labels.get("role"))
}

/// The operator labels a primary as `unhealthy` when it begins to replace it. That Pod returns as a standby.
pub fn database_role(pod: &Workload) -> Option<DatabaseRole> {
    if !is_an_instance(pod) {
        return None;
    }
    match role_in(pod.pod_labels())? {
        "primary" => Some(DatabaseRole::Primary { promotion: PROMOTION }),
        "replica" | "unhealthy" => Some(DatabaseRole::Standby),
        _ => None,
    }
}

/// The Service `-ro` selects only standbys.
pub fn may_be_empty(selector: &Labels) -> bool {
    selector.has("cnpg.io/cluster") && role_in(selector) == Some("replica")
}

/// The chart and the plain manifest set the label. The name is that of the plain manifest's Deployment.
pub fn is_operator(pod: &Workload) -> bool {
    pod.pod_labels().get("app.kubernetes.io/name") == Some("cloudnative-pg")
        || pod.meta.name.starts_with("cnpg-controller-manager-")
}

pub fn is_scratch_space(pod: &Workload, volume: &str) -> bool {
    is_an_instance(pod) && matches!(volume, "scratch-data" | "shm" | "plugins")
}
