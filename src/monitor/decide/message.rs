//! Defines a message for the hook, as the outbox stores it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookMessage {
    /// The id is a hash of the event, so replicas that see the same event store only one message.
    pub id: String,
    pub at: Timestamp,
    pub body: MessageBody,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MessageBody {
    Text(String),
    /// A full outbox drops these messages last.
    Danger(String),
    /// This message replaces that many messages, which a full outbox has dropped.
    LeftOut(usize),
}

/// Returns a short hash of the parts. The outbox stores such ids, so the hash must not change.
pub fn id_of(parts: &[&str]) -> String {
    format!("{:x}", Sha256::digest(parts.join("\n")))[..16].into()
}

impl HookMessage {
    /// Returns the id of the short note that says that the hook refuses this message.
    pub fn refusal_note_id(&self) -> String {
        id_of(&["refused", &self.id])
    }
}
