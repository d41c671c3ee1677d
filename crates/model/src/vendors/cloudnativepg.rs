//! Holds what outlive knows about CloudNativePG, an operator for PostgreSQL.

use serde::{Deserialize, Deserializer};

use super::{Database, DatabaseKind};
use crate::ObjectKind;
use crate::object::meta::Meta;
use crate::object::storage::{ClaimJson, ClaimSpec};
use crate::object::{List, fields};

pub const DATABASE_KIND: DatabaseKind = DatabaseKind {
    kind: ObjectKind::Cluster,
    instances_pointer: "/spec/instances",
    storage_pointer: "/spec/storage",
};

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
