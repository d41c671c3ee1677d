//! One message for the hook. Its id follows from its event, so replicas that see the same event make the same message.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookMessage {
    pub id: String,
    pub at: Timestamp,
    pub body: MessageBody,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MessageBody {
    Text(String),
    /// A full outbox gives these up last.
    Danger(String),
    /// It stands for so many messages, for which the outbox had no space.
    LeftOut(usize),
}

/// A short name for whatever the parts describe.
pub fn id_of(parts: &[&str]) -> String {
    format!("{:x}", Sha256::digest(parts.join("\n")))[..16].into()
}

impl HookMessage {
    /// The id of the short message that tells of this one where the hook refuses it.
    pub fn stand_in_id(&self) -> String {
        id_of(&["refused", &self.id])
    }
}
