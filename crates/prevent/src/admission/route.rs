//! Tells what a request is about, before anything is known of its namespace.

use outlive_model::object::meta::Meta;

use super::mode::{Mode, OptIn};
use super::probe;
use super::review::{ConfigMap, Hook, Item, Request};

/// How the webhook was started.
pub struct Settings {
    /// The namespace that holds the policies.
    pub home: String,
    pub audit_only: bool,
}

impl Settings {
    pub fn mode(&self, opt_in: &OptIn) -> Mode {
        if self.audit_only { Mode::Audit } else { opt_in.mode }
    }
}

#[derive(Debug, PartialEq)]
pub enum Route<'a> {
    /// The dry run of `outlive status`.
    Probe(&'a Meta),
    Policy(&'a ConfigMap),
    /// A namespace, whose labels may opt it in.
    Namespace(&'a Meta),
    /// Any other object. It is checked only if its namespace has opted in.
    Object,
}

impl<'a> Route<'a> {
    pub fn of(hook: Hook, request: &'a Request, settings: &Settings) -> Route<'a> {
        let Ok(item) = &request.item else { return Route::Object };
        if let Some(meta) = probe::in_request(request, item) {
            return Route::Probe(meta);
        }
        match (hook, item) {
            (Hook::Validate, Item::ConfigMap(map)) if request.namespace == settings.home => {
                Route::Policy(map)
            }
            (Hook::Validate, Item::Namespace(namespace)) => Route::Namespace(&namespace.metadata),
            _ => Route::Object,
        }
    }
}
