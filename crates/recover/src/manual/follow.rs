//! Follows a released node's Pods and volumes until their replacements are Ready, and says what has not.

use outlive_model::ObjectKind;
use outlive_model::cluster::Unread;
use outlive_predict::{Index, Outcome, Row};

use super::awaited::Awaited;
use crate::effects;
use crate::heartbeat::Alive;

pub struct Follow {
    node: String,
    awaited: Vec<Awaited>,
    /// What a release does not bring back, or not safely.
    beyond_help: Vec<Row>,
}

/// What one look at the cluster found, and what to do about it.
#[derive(Debug, Default)]
pub struct Progress {
    /// The workloads that have come back since the last look.
    pub back: Vec<Row>,
    pub to_wake: Vec<Sleeper>,
    pub end: Option<End>,
}

/// A controller in back-off, which any change makes try again at once.
#[derive(Debug, PartialEq)]
pub struct Sleeper {
    pub kind: ObjectKind,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug)]
pub enum End {
    CameBack(Alive),
    /// Someone else has removed the taint.
    TakenBack,
    Done(Remains),
}

#[derive(Debug)]
pub struct Remains {
    pub leftovers: Vec<String>,
    pub attachments_unread: Option<Unread>,
    pub not_back: Vec<Row>,
    pub beyond_help: Vec<Row>,
}

impl End {
    pub fn is_all_clear(&self) -> bool {
        let End::Done(remains) = self else { return false };
        remains.leftovers.is_empty()
            && remains.attachments_unread.is_none()
            && remains.not_back.is_empty()
            && remains.beyond_help.is_empty()
    }
}

impl Follow {
    /// `rows` is what `why` said of the node before its release.
    pub fn new(index: &Index, node: &str, rows: &[Row]) -> Follow {
        let mut follow = Follow { node: node.into(), awaited: Vec::new(), beyond_help: Vec::new() };
        for row in rows {
            if let Some(awaited) = Awaited::of(index, row) {
                follow.awaited.push(awaited);
            } else if row.fate.outcome.needs_a_person() && row.fate.outcome != Outcome::Stuck {
                follow.beyond_help.push(row.clone());
            }
        }
        follow
    }

    pub fn look(&mut self, index: &Index, sign_of_life: Option<Alive>, timed_out: bool) -> Progress {
        let mut progress = Progress::default();
        if let Some(alive) = sign_of_life {
            progress.end = Some(End::CameBack(alive));
            return progress;
        }
        if index.cluster.node(&self.node).is_some_and(|node| !node.is_released()) {
            progress.end = Some(End::TakenBack);
            return progress;
        }
        for each in &self.awaited {
            if let Some((kind, name)) = each.controller_to_wake(index) {
                progress.to_wake.push(Sleeper {
                    kind: *kind,
                    namespace: each.row.namespace.clone(),
                    name: name.clone(),
                });
            }
        }
        let leftovers = effects::leftovers(index.cluster, &self.node);
        let mut not_back = Vec::new();
        for each in &mut self.awaited {
            if !each.is_back(index) {
                not_back.push(each.row.clone());
            } else if !each.was_back {
                each.was_back = true;
                progress.back.push(each.row.clone());
            }
        }
        if timed_out || (not_back.is_empty() && leftovers.is_empty()) {
            progress.end = Some(End::Done(Remains {
                leftovers,
                attachments_unread: index.cluster.unread(ObjectKind::VolumeAttachment).cloned(),
                not_back,
                beyond_help: self.beyond_help.clone(),
            }));
        }
        progress
    }
}
