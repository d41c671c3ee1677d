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
    /// The kind of event, as the format `json` posts it. It is empty in a message that an earlier version has stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub event: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// A person must act now. Read this through [`HookMessage::is_urgent`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub urgent: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MessageBody {
    Text(String),
    /// Data or a machine is at risk, so the message is always urgent.
    Danger(String),
    /// This message replaces that many messages, which a full outbox has dropped.
    LeftOut(usize),
}

/// Returns a short hash of the parts. The outbox stores such ids, so the hash must not change.
pub fn id_of(parts: &[&str]) -> String {
    format!("{:x}", Sha256::digest(parts.join("\n")))[..16].into()
}

impl HookMessage {
    /// Returns a message that is about no single node, and that is urgent only if its body is a danger.
    pub fn new(id: String, at: Timestamp, event: &str, body: MessageBody) -> HookMessage {
        HookMessage { id, at, body, event: event.into(), node: None, urgent: false }
    }

    pub fn about(self, node: &str) -> HookMessage {
        HookMessage { node: Some(node.into()), ..self }
    }

    pub fn urgent_if(self, urgent: bool) -> HookMessage {
        HookMessage { urgent, ..self }
    }

    /// Says whether a person must act now. An earlier version has marked such a message only by its body.
    pub fn is_urgent(&self) -> bool {
        self.urgent || matches!(self.body, MessageBody::Danger(_))
    }

    /// Returns the id of the short note that says that the hook refuses this message.
    pub fn refusal_note_id(&self) -> String {
        id_of(&["refused", &self.id])
    }
}
