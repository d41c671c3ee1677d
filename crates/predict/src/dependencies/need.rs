//! What a Pod needs of others, and who provides it.

use std::collections::BTreeSet;
use std::fmt;

use outlive_model::cluster::Route;
use outlive_model::text::quoted;

/// Pods, or nodes, of which any one is enough.
#[derive(Debug, Default)]
pub struct Provider<'a> {
    pub pods: Vec<usize>,
    pub nodes: Vec<usize>,
    /// The Pods that stall without it, wherever they run.
    pub clients: Vec<usize>,
    pub roles: BTreeSet<Role>,
    /// The namespace and name of the Service that it is.
    pub service: Option<(&'a str, &'a str)>,
    /// Those that lead to that Service.
    pub routes: Vec<&'a Route>,
}

/// What the whole cluster has of a provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Dns,
    Ingress,
    Webhook,
    Storage,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Dns => "dns",
            Role::Ingress => "ingress",
            Role::Webhook => "webhook",
            Role::Storage => "storage",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Need<'a> {
    pub provider: usize,
    pub what: What<'a>,
    /// False for a webhook that may not cover the Pod.
    pub is_certain: bool,
}

/// A `volume` is the name of a claim, or of a Pod's own volume.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum What<'a> {
    Webhook { name: &'a str },
    Ordinal { pod: &'a str },
    Attacher { driver: &'a str },
    Registry { host: &'a str },
    Server { volume: &'a str },
    Copies { volume: &'a str },
    Declared { namespace: &'a str, name: &'a str },
}

/// From when on a Pod has the need. Each includes those after it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Creation,
    Start,
    Running,
}

impl What<'_> {
    pub fn stage(self) -> Stage {
        match self {
            What::Webhook { .. } | What::Ordinal { .. } => Stage::Creation,
            What::Attacher { .. } | What::Registry { .. } => Stage::Start,
            What::Server { .. } | What::Copies { .. } | What::Declared { .. } => Stage::Running,
        }
    }

    /// The code of the cause. A released code never changes.
    pub fn code(self) -> &'static str {
        match self {
            What::Webhook { .. } => "waits-for-webhook",
            What::Ordinal { .. } => "waits-for-ordinal",
            What::Attacher { .. } => "waits-for-attacher",
            What::Registry { .. } => "waits-for-registry",
            What::Server { .. } => "waits-for-file-server",
            What::Copies { .. } => "waits-for-copy",
            What::Declared { .. } => "waits-for-service",
        }
    }
}

impl fmt::Display for What<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            What::Webhook { name } => write!(out, "webhook {name}"),
            What::Ordinal { pod } => write!(out, "the lower ordinal {pod}"),
            What::Attacher { driver } => write!(out, "the attacher of {driver}"),
            What::Registry { host } => write!(out, "registry {host}"),
            What::Server { volume } => write!(out, "the server of volume {}", quoted(volume)),
            What::Copies { volume } => write!(out, "a copy of volume {}", quoted(volume)),
            What::Declared { namespace, name } => write!(out, "Service {namespace}/{name}"),
        }
    }
}
