//! Defines what the record holds about the whole site: the outages that no single node caused, and each node's boot.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use outlive_model::object::node::Node;
use serde::{Deserialize, Serialize};

use super::drills::RecentDrills;

const MAX_SITE_OUTAGES: usize = 20;
/// This leaves room for the boots of nodes that have been deleted.
pub(super) const MAX_BOOTS: usize = 400;
/// A shorter silence of the API server is not recorded, because it makes Kubernetes mark no node.
const MIN_API_SERVER_OUTAGE: SignedDuration = SignedDuration::from_secs(20);
/// A kubelet reports every 10 s. This gives it a few tries after the API server is back.
const KUBELETS_REPORT_WITHIN: SignedDuration = SignedDuration::from_secs(45);
/// Machines that get power at the same moment need different times to start.
const MACHINES_START_WITHIN: SignedDuration = SignedDuration::from_secs(120);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteHistory {
    /// The latest outage comes first.
    pub outages: Vec<SiteOutage>,
    /// This has the latest boot of each node, so it changes only when a node joins or restarts.
    pub(super) boots: BTreeMap<String, Boot>,
    #[serde(default, skip_serializing_if = "RecentDrills::is_empty")]
    pub drills: RecentDrills,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SiteOutage {
    pub kind: SiteOutageKind,
    /// This is `None` if no monitor ran when the outage began.
    pub began: Option<Timestamp>,
    pub ended: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SiteOutageKind {
    /// A replica could not reach the API server.
    ApiServer,
    /// Every node restarted at the same time.
    Blackout,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Boot {
    pub id: String,
    pub first_seen: Timestamp,
    /// This is `None` for the first boot of the node that the monitor has seen.
    pub previous: Option<PreviousBoot>,
    /// The node was cordoned when the monitor first saw this boot, so a person planned the restart.
    pub cordoned: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PreviousBoot {
    pub id: String,
    pub first_seen: Timestamp,
}

impl SiteHistory {
    pub fn record_api_server_outage(&mut self, began: Timestamp, ended: Timestamp) {
        if ended.duration_since(began) >= MIN_API_SERVER_OUTAGE {
            self.add(SiteOutage { kind: SiteOutageKind::ApiServer, began: Some(began), ended });
        }
    }

    /// Says whether an outage of the site has ended so recently that healthy kubelets may not have reported yet.
    pub fn is_starting_again(&self, now: Timestamp) -> bool {
        self.outages.iter().any(|outage| now < outage.ended + KUBELETS_REPORT_WITHIN)
    }

    /// Says whether a restart or an outage of the site explains why the node is not Ready, and it still has time.
    pub(super) fn gives_time_to(&self, node: &Node, now: Timestamp) -> bool {
        // A person or the fencer has confirmed that a released node is down.
        if node.is_released() {
            return false;
        }
        // A kubelet reports NotReady for a moment as it starts, often before the other nodes show the blackout.
        let has_just_restarted = self
            .boots
            .get(node.name())
            .is_some_and(|boot| boot.previous.is_some() && now < boot.first_seen + KUBELETS_REPORT_WITHIN);
        if has_just_restarted && node.reports_not_ready() {
            return true;
        }
        let Some(marked_at) = node.down_since() else { return false };
        self.outages.iter().any(|outage| match outage.kind {
            SiteOutageKind::ApiServer => {
                node.is_marked_unreachable()
                    && marked_at >= outage.earliest_known_time()
                    && now < outage.ended + KUBELETS_REPORT_WITHIN
            }
            SiteOutageKind::Blackout => {
                marked_at >= outage.ended - MACHINES_START_WITHIN
                    && now < outage.ended + MACHINES_START_WITHIN
            }
        })
    }

    /// Adds the stored history to this replica's copy, so that all replicas end up with the same.
    pub(super) fn merge(&mut self, stored: &SiteHistory) {
        let own = std::mem::replace(self, stored.clone());
        own.outages.into_iter().for_each(|outage| self.add(outage));
        self.drills.merge(own.drills);
        for (node, boot) in own.boots {
            let is_later = |known: &Boot| known.id != boot.id && known.first_seen < boot.first_seen;
            if self.boots.get(&node).is_none_or(is_later) {
                self.boots.insert(node, boot);
            }
        }
        self.forget_the_oldest_boots();
    }

    /// Two replicas see one outage at slightly different times, and a blackout stops the API server too. Each of these
    /// makes one entry.
    pub(super) fn add(&mut self, new: SiteOutage) {
        match self.outages.iter_mut().find(|known| known.is_the_same_event_as(&new)) {
            Some(known) => {
                known.began = known.began.or(new.began);
                if known.kind == SiteOutageKind::ApiServer {
                    known.kind = new.kind;
                    known.ended = known.ended.max(new.ended);
                }
            }
            None => self.outages.push(new),
        }
        self.outages.sort_by_key(|outage| Reverse(outage.ended));
        self.outages.truncate(MAX_SITE_OUTAGES);
    }

    pub(super) fn has_blackout(&self, blackout: &SiteOutage) -> bool {
        self.outages
            .iter()
            .any(|known| known.kind == SiteOutageKind::Blackout && known.is_the_same_event_as(blackout))
    }

    pub(super) fn record_boot(&mut self, node: &Node, now: Timestamp) {
        let (id, known) = (node.boot_id(), self.boots.get(node.name()));
        // This replica can still see the previous boot when another has recorded the new one.
        let is_known = known.is_some_and(|known| {
            known.id == id || known.previous.as_ref().is_some_and(|previous| previous.id == id)
        });
        if id.is_empty() || is_known {
            return;
        }
        let previous = known.map(|known| PreviousBoot { id: known.id.clone(), first_seen: known.first_seen });
        let boot = Boot { id: id.into(), first_seen: now, previous, cordoned: node.spec.unschedulable };
        self.boots.insert(node.name().into(), boot);
        self.forget_the_oldest_boots();
    }

    fn forget_the_oldest_boots(&mut self) {
        if self.boots.len() > MAX_BOOTS {
            let mut latest_first: Vec<_> = std::mem::take(&mut self.boots).into_iter().collect();
            latest_first.sort_by_key(|(_, boot)| Reverse(boot.first_seen));
            self.boots = latest_first.into_iter().take(MAX_BOOTS).collect();
        }
    }
}

impl SiteOutage {
    pub fn earliest_known_time(&self) -> Timestamp {
        self.began.unwrap_or(self.ended)
    }

    fn is_the_same_event_as(&self, other: &SiteOutage) -> bool {
        if self.kind == SiteOutageKind::Blackout || other.kind == SiteOutageKind::Blackout {
            return self.ended.duration_since(other.ended).abs() <= MACHINES_START_WITHIN;
        }
        self.earliest_known_time() <= other.ended && other.earliest_known_time() <= self.ended
    }
}
