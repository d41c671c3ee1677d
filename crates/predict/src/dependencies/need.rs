//! Describes what a Pod needs, and who provides it.

use std::collections::BTreeSet;
use std::fmt;

use outlive_model::cluster::ExternalRoute;
use outlive_model::text::quoted;
use outlive_model::vendors::{DaemonRole, Seconds, Vendor};
use strum::{EnumIter, EnumMessage, IntoStaticStr};

use super::Leader;
use crate::forecast::cause::Cause;

/// A provider is a set of Pods or of nodes, of which any one is usually enough.
#[derive(Debug, Default)]
pub struct Provider<'a> {
    pub pods: Vec<usize>,
    pub nodes: Vec<usize>,
    /// These Pods stall without the provider, wherever they run.
    pub clients: Vec<usize>,
    pub roles: BTreeSet<PlatformRole>,
    /// If the provider is a Service, this is its namespace and name.
    pub service: Option<(&'a str, &'a str)>,
    /// These routes lead to that Service.
    pub routes: Vec<&'a ExternalRoute>,
    /// If there are leaders, the other Pods are standbys, which work only once they have the Leases.
    pub leaders: Vec<Leader<'a>>,
    /// The Pods are the storage daemons of this namespace and role, and the role says how many must serve.
    pub storage_daemons: Option<(&'a str, &'static DaemonRole)>,
    /// A new Pod refuses its clients for this long.
    pub grace_period: Option<Seconds>,
}

/// A provider with a role serves the whole cluster.
///
/// Each comment is a line in `docs/forecast-codes.md`. A variant's name is its code in JSON, and never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum PlatformRole {
    /// The cluster's DNS is down.
    Dns,
    /// An ingress controller is down, or the proxies of a Gateway are.
    Ingress,
    /// A fail-closed webhook on the creation of Pods is down.
    Webhook,
    /// A CSI attacher is down, or the server of a volume is, or too many of a storage system's daemons are.
    Storage,
}

impl PlatformRole {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Need<'a> {
    pub provider: usize,
    pub kind: NeedKind<'a>,
    /// This is false if the Pod may not have the need, as when a webhook may not cover it.
    pub is_certain: bool,
}

/// A `volume` is the name of a claim, or of a Pod's own volume.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NeedKind<'a> {
    Webhook {
        name: &'a str,
    },
    /// The scheduler calls this webhook when it gives the Pod a node.
    BindingWebhook {
        name: &'a str,
    },
    Operator {
        vendor: Vendor,
    },
    Ordinal {
        pod: &'a str,
    },
    Attacher {
        driver: &'a str,
    },
    Registry {
        host: &'a str,
    },
    /// The Pod's CSI `driver` looks up a name, or else its init container does.
    Dns {
        driver: Option<&'a str>,
    },
    InitContainer {
        namespace: &'a str,
        name: &'a str,
    },
    StorageQuorum {
        system: &'a str,
        volume: &'a str,
    },
    Server {
        volume: &'a str,
    },
    Copies {
        volume: &'a str,
    },
    Declared {
        namespace: &'a str,
        name: &'a str,
    },
}

/// The stage says from when a Pod has a need. A Pod in one stage also has the needs of all later stages.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum PodStage {
    Creation,
    Start,
    Running,
}

impl NeedKind<'_> {
    pub fn stage(self) -> PodStage {
        match self {
            NeedKind::Webhook { .. } | NeedKind::Operator { .. } | NeedKind::Ordinal { .. } => {
                PodStage::Creation
            }
            NeedKind::BindingWebhook { .. }
            | NeedKind::Attacher { .. }
            | NeedKind::Registry { .. }
            | NeedKind::Dns { .. }
            | NeedKind::InitContainer { .. } => PodStage::Start,
            NeedKind::Server { .. }
            | NeedKind::Copies { .. }
            | NeedKind::StorageQuorum { .. }
            | NeedKind::Declared { .. } => PodStage::Running,
        }
    }

    /// Returns the end of a sentence, which says why the Pod may not have this need.
    pub fn doubt(self) -> &'static str {
        match self {
            NeedKind::Webhook { .. } | NeedKind::BindingWebhook { .. } => ", if that webhook covers it",
            NeedKind::Attacher { .. } => ", if that attacher is this driver's",
            NeedKind::StorageQuorum { .. } => ", if the volume needs that daemon",
            NeedKind::Operator { .. }
            | NeedKind::Ordinal { .. }
            | NeedKind::Registry { .. }
            | NeedKind::Dns { .. }
            | NeedKind::InitContainer { .. }
            | NeedKind::Server { .. }
            | NeedKind::Copies { .. }
            | NeedKind::Declared { .. } => ", if it needs that",
        }
    }

    /// Returns the cause for a Pod that waits for this need. `state` says what has become of the provider.
    pub fn cause(self, state: String) -> Cause {
        let need = self.to_string();
        match self {
            NeedKind::Webhook { .. } | NeedKind::BindingWebhook { .. } => {
                Cause::WaitsForWebhook { need, state }
            }
            NeedKind::Operator { .. } => Cause::WaitsForOperator { need, state },
            NeedKind::Ordinal { .. } => Cause::WaitsForOrdinal { need, state },
            NeedKind::Attacher { .. } => Cause::WaitsForAttacher { need, state },
            NeedKind::Registry { .. } => Cause::WaitsForRegistry { need, state },
            NeedKind::Dns { .. } => Cause::WaitsForDns { need, state },
            NeedKind::InitContainer { .. } => Cause::InitContainerWaits { need, state },
            NeedKind::StorageQuorum { .. } => Cause::WaitsForStorageQuorum { need, state },
            NeedKind::Server { .. } => Cause::WaitsForFileServer { need, state },
            NeedKind::Copies { .. } => Cause::WaitsForReplica { need, state },
            NeedKind::Declared { .. } => Cause::WaitsForService { need, state },
        }
    }
}

impl fmt::Display for NeedKind<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            NeedKind::Webhook { name } | NeedKind::BindingWebhook { name } => write!(out, "webhook {name}"),
            NeedKind::Operator { vendor } => write!(out, "the operator of {}", vendor.name()),
            NeedKind::Ordinal { pod } => write!(out, "the lower ordinal {pod}"),
            NeedKind::Attacher { driver } => write!(out, "the attacher of {driver}"),
            NeedKind::Registry { host } => write!(out, "registry {host}"),
            NeedKind::Server { volume } => write!(out, "the server of volume {}", quoted(volume)),
            NeedKind::Copies { volume } => write!(out, "a replica of volume {}", quoted(volume)),
            NeedKind::Dns { driver: Some(driver) } => write!(out, "the cluster DNS that {driver} uses"),
            NeedKind::Dns { driver: None } => write!(out, "the cluster DNS that its init container uses"),
            NeedKind::StorageQuorum { system, volume } => {
                write!(out, "enough of {system}'s daemons to serve volume {}", quoted(volume))
            }
            NeedKind::InitContainer { namespace, name } | NeedKind::Declared { namespace, name } => {
                write!(out, "Service {namespace}/{name}")
            }
        }
    }
}
