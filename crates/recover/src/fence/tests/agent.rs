//! A simulated watchdog with its agent. It shares no code with the real one, which has a model of its own.

use outlive_model::object::node::Lease;
use serde_json::{from_value, json};

use crate::fence::decide::step::LeaseEdit;
use crate::watchdog::lease::{
    DESIRED_STATE_ANNOTATION, DesiredState, REVOKED_ANNOTATION, STATUS_ANNOTATION, annotation,
};

pub const NAMESPACE: &str = "agents";
pub const DEVICE: &str = "watchdog0";
/// From the last renewal until the reset, and until the fencer may count on it.
const RESET_AFTER: u64 = 14;
const WAIT: u64 = 20;

#[derive(Default)]
pub struct SimulatedAgent {
    version: u64,
    status: Option<String>,
    desired: Option<DesiredState>,
    revoked: Option<String>,
    /// This is `None` unless the watchdog runs.
    fed_at: Option<u64>,
}

impl SimulatedAgent {
    /// Returns whether the agent has written. An agent whose boot is revoked stops feeding the watchdog.
    pub fn renew(&mut self, boot: u32, now: u64) -> bool {
        if self.revoked == Some(boot.to_string()) {
            return false;
        }
        let is_armed = self.desired == Some(DesiredState::Arm);
        let status = json!({
            "version": 1, "boot": boot.to_string(), "follows": self.version.to_string(), "wait": WAIT,
            "duty": if is_armed { "armed" } else { "idle" }, "device": DEVICE, "isVirtual": false, "rests": false,
        });
        self.status = Some(status.to_string());
        self.version += 1;
        self.fed_at = is_armed.then_some(now);
        true
    }

    pub fn has_run_out(&self, now: u64) -> bool {
        self.fed_at.is_some_and(|fed_at| now >= fed_at + RESET_AFTER)
    }

    pub fn stop(&mut self) {
        self.fed_at = None;
    }

    /// An edit of an earlier version conflicts.
    pub fn edit(&mut self, edit: LeaseEdit) {
        let current = self.version.to_string();
        match edit {
            LeaseEdit::SetDesiredState { version, desired } if version == current => self.desired = desired,
            LeaseEdit::Revoke { version, boot } if version == current => self.revoked = Some(boot),
            _ => return,
        }
        self.version += 1;
    }

    pub fn lease(&self, node: &str) -> Lease {
        let mut annotations = json!({});
        let stored = json!({STATUS_ANNOTATION: self.status, DESIRED_STATE_ANNOTATION: self.desired.as_ref().map(annotation), REVOKED_ANNOTATION: self.revoked});
        json_patch::merge(&mut annotations, &stored);
        let metadata = json!({
            "namespace": NAMESPACE, "name": node, "resourceVersion": self.version.to_string(), "annotations": annotations,
        });
        from_value(json!({"metadata": metadata})).unwrap()
    }
}
