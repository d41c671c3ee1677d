//! What a Pod needs of others, and who provides it.

use std::collections::BTreeSet;
use std::fmt;

use outlive_model::cluster::ExternalRoute;
use outlive_model::text::quoted;

/// Pods, or nodes, of which any one is enough.
#[derive(Debug, Default)]
pub struct Provider<'a> {
    pub pods: Vec<usize>,
    pub nodes: Vec<usize>,
    /// The Pods that stall without it, wherever they run.
    pub clients: Vec<usize>,
    pub roles: BTreeSet<PlatformRole>,
    /// The namespace and name of the Service that it is.
    pub service: Option<(&'a str, &'a str)>,
    /// Those that lead to that Service.
    pub routes: Vec<&'a ExternalRoute>,
}

/// What the whole cluster has of a provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlatformRole {
    Dns,
    Ingress,
    Webhook,
    Storage,
}

impl PlatformRole {
    pub fn name(self) -> &'static str {
        match self {
            PlatformRole::Dns => "dns",
            PlatformRole::Ingress => "ingress",
            PlatformRole::Webhook => "webhook",
            PlatformRole::Storage => "storage",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Need<'a> {
    pub provider: usize,
    pub what: NeedKind<'a>,
    /// False for a webhook that may not cover the Pod.
    pub is_certain: bool,
}

/// A `volume` is the name of a claim, or of a Pod's own volume.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NeedKind<'a> {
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

impl NeedKind<'_> {
    pub fn stage(self) -> Stage {
        match self {
            NeedKind::Webhook { .. } | NeedKind::Ordinal { .. } => Stage::Creation,
            NeedKind::Attacher { .. } | NeedKind::Registry { .. } => Stage::Start,
            NeedKind::Server { .. } | NeedKind::Copies { .. } | NeedKind::Declared { .. } => Stage::Running,
        }
    }

    /// The code of the cause. A released code never changes.
    pub fn code(self) -> &'static str {
        match self {
            NeedKind::Webhook { .. } => "waits-for-webhook",
            NeedKind::Ordinal { .. } => "waits-for-ordinal",
            NeedKind::Attacher { .. } => "waits-for-attacher",
            NeedKind::Registry { .. } => "waits-for-registry",
            NeedKind::Server { .. } => "waits-for-file-server",
            NeedKind::Copies { .. } => "waits-for-copy",
            NeedKind::Declared { .. } => "waits-for-service",
        }
    }
}

impl fmt::Display for NeedKind<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            NeedKind::Webhook { name } => write!(out, "webhook {name}"),
            NeedKind::Ordinal { pod } => write!(out, "the lower ordinal {pod}"),
            NeedKind::Attacher { driver } => write!(out, "the attacher of {driver}"),
            NeedKind::Registry { host } => write!(out, "registry {host}"),
            NeedKind::Server { volume } => write!(out, "the server of volume {}", quoted(volume)),
            NeedKind::Copies { volume } => write!(out, "a copy of volume {}", quoted(volume)),
            NeedKind::Declared { namespace, name } => write!(out, "Service {namespace}/{name}"),
        }
    }
}
