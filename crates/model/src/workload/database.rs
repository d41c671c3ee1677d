//! Reads a CloudNativePG Cluster as so many replicas, each with a claim of its own.

use crate::object::meta::Meta;
use crate::object::storage::{Claim, ClaimSpec};
use crate::object::{List, fields};

fields! {
    pub struct Database {
        pub metadata: Meta,
        pub spec: Spec,
    }

    pub struct Spec {
        pub instances: Option<i64>,
        pub storage: Storage,
    }

    pub struct Storage {
        pub storage_class: Option<String>,
        pub pvc_template: ClaimSpec,
    }
}

impl Database {
    pub fn claim_templates(&self) -> List<Claim> {
        let Storage { storage_class, pvc_template } = self.spec.storage.clone();
        let spec = ClaimSpec {
            access_modes: List::from_iter(["ReadWriteOnce".into()]),
            storage_class_name: storage_class.or(pvc_template.storage_class_name),
            ..ClaimSpec::default()
        };
        // The operator names the first instance's claim so.
        let metadata = Meta { name: format!("{}-1", self.metadata.name), ..Meta::default() };
        List::from_iter([Claim { metadata, spec }])
    }
}
