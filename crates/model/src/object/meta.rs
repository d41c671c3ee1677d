//! Declares an object's name, labels, annotations and owners.

use super::List;
pub use super::labels::{Annotations, Labels};
pub use super::managed_fields::ManagedFields;

/// This label sets a namespace to `audit`, `warn`, `enforce` or `ignore`.
pub const MODE_LABEL: &str = "outlive.dev/mode";
/// This label names the policy that a namespace uses in place of `default`.
pub const POLICY_LABEL: &str = "outlive.dev/policy";
/// This annotation, on a workload or its template, lists the rules that the workload is exempt from.
pub const IGNORE_ANNOTATION: &str = "outlive.dev/ignore";
/// This annotation, on a workload or its template, lists the Services that the workload cannot work without.
pub const NEEDS_ANNOTATION: &str = "outlive.dev/needs";
/// This annotation, on a Pod of an indexed Job, says how often the Pod's index has failed before.
pub const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";

fields! {
    pub struct Meta {
        pub name: String,
        pub generate_name: String,
        pub namespace: String,
        pub uid: String,
        pub resource_version: String,
        pub creation_timestamp: String,
        pub deletion_timestamp: String,
        pub labels: Labels,
        pub annotations: Annotations,
        pub owner_references: List<OwnerReference>,
        #[serde(rename = "managedFields")]
        pub managed: ManagedFields,
    }

    pub struct OwnerReference {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub uid: String,
        pub controller: bool,
    }

    /// Any object, of which only the metadata matters.
    pub struct MetaOnly {
        pub metadata: Meta,
    }
}

impl Meta {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// Returns the name, or its prefix while the API server has not generated the name yet.
    pub fn display_name(&self) -> &str {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }

    pub fn is_terminating(&self) -> bool {
        !self.deletion_timestamp.is_empty()
    }
}
