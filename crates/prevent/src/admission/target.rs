//! Decides what a request is about, before the webhook looks at its namespace.

use outlive_model::object::meta::Meta;

use super::mode::{NamespaceMode, OptIn};
use super::probe;
use super::review::{AdmissionRequest, ConfigMap, ReviewedObject, WebhookKind};

/// These settings come from the flags of `outlive serve`.
pub struct WebhookSettings {
    /// outlive's own namespace holds the policies.
    pub home: String,
    pub audit_only: bool,
    /// A namespace with no label has this mode.
    pub default_mode: Option<NamespaceMode>,
}

impl WebhookSettings {
    pub fn mode(&self, opt_in: &OptIn) -> NamespaceMode {
        if self.audit_only { NamespaceMode::Audit } else { opt_in.mode }
    }
}

#[derive(Debug, PartialEq)]
pub enum RequestTarget<'a> {
    /// The request is the dry run of `outlive status`.
    Probe(&'a Meta),
    Policy(&'a ConfigMap),
    /// The object is a Namespace, whose labels may opt it in.
    Namespace(&'a Meta),
    /// The webhook checks any other object only if its namespace has opted in.
    Object,
}

impl<'a> RequestTarget<'a> {
    pub fn of(
        hook: WebhookKind,
        request: &'a AdmissionRequest,
        settings: &WebhookSettings,
    ) -> RequestTarget<'a> {
        let Ok(item) = &request.item else { return RequestTarget::Object };
        if let Some(meta) = probe::in_request(request, item) {
            return RequestTarget::Probe(meta);
        }
        match (hook, item) {
            (WebhookKind::Validate, ReviewedObject::ConfigMap(map)) if request.namespace == settings.home => {
                RequestTarget::Policy(map)
            }
            (WebhookKind::Validate, ReviewedObject::Namespace(namespace)) => {
                RequestTarget::Namespace(&namespace.metadata)
            }
            _ => RequestTarget::Object,
        }
    }
}
