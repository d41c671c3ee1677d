//! Finds out from `managedFields` what a client sent, as opposed to what the API server added.

use serde::{Deserialize, Deserializer};

use super::{List, Present};

/// What `managedFields` reveals about the client's request.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ManagedFields {
    /// The client sent tolerations of its own, beside any that the API server added.
    pub tolerations: bool,
    /// `kubectl debug --copy-to` made the Pod.
    pub debug_copy: bool,
}

impl<'de> Deserialize<'de> for ManagedFields {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        fields! {
            pub struct FieldManagerJson {
                pub manager: String,
                pub operation: String,
                pub fields_v1: ManagedObjectJson,
            }
            pub struct ManagedObjectJson {
                #[serde(rename = "f:spec")]
                pub spec: ManagedSpecJson,
            }
            pub struct ManagedSpecJson {
                #[serde(rename = "f:tolerations")]
                pub tolerations: Present,
                #[serde(rename = "f:priority")]
                pub priority: Present,
            }
        }
        let managers = List::<FieldManagerJson>::deserialize(input)?;
        // Admission sets the priority, so a client that sends one has copied a stored Pod.
        let made_a_debug_copy = |entry: &FieldManagerJson| {
            entry.fields_v1.spec.priority.0 && entry.operation == "Update" && is_kubectl_debug(&entry.manager)
        };
        // `outlive tune` becomes the owner of the tolerations, but it is not their author.
        let wrote_tolerations =
            |entry: &FieldManagerJson| entry.fields_v1.spec.tolerations.0 && entry.manager != "outlive";
        Ok(ManagedFields {
            tolerations: managers.iter().any(wrote_tolerations),
            debug_copy: managers.iter().any(made_a_debug_copy),
        })
    }
}

/// kubectl's other commands name themselves, as in `kubectl-create`. `debug` does not, so the API server
/// records the program's file name, such as `kubectl`, `kubectl.exe` or `kubectl1.34.3`.
fn is_kubectl_debug(manager: &str) -> bool {
    let program = manager.trim_end_matches(".exe");
    match program.strip_prefix("kubectl") {
        Some("-debug") => true,
        Some(version) => version.chars().all(|each| each.is_ascii_digit() || "-_.v".contains(each)),
        None => matches!(program, "k" | "k0s" | "k3s" | "oc"),
    }
}
