//! Answers a change of a namespace's labels with what its workloads would draw.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use super::Server;
use super::lookup::Lookup;
use crate::api::Query;
use crate::model::ObjectKind;
use crate::model::facts::Table;
use crate::model::object::meta::{Meta, MetaOnly};
use crate::model::workload::Workload;
use crate::prevent::admission::preview::{self, Preview};
use crate::prevent::admission::{Operation, OptIn, Reply, Request};
use crate::prevent::engine::Engine;

impl Server {
    pub async fn preview(&self, request: &Request<'_>, namespace: &Meta, lookup: &Lookup<'_>) -> Reply {
        let Some(opt_in) = OptIn::of(&namespace.labels) else { return Reply::default() };
        let mut lines = Vec::from_iter(opt_in.complaint());
        lines.extend(self.cache.read().policies.complaints(opt_in.policy.as_deref()));
        let old = request.old::<MetaOnly>().and_then(|old| OptIn::of(&old.metadata.labels));
        if request.operation != Operation::Update || !preview::is_due(old.as_ref(), &opt_in) {
            return Reply::allow(lines);
        }
        let (preview, none, now) = (Mutex::new(Preview::default()), Table::default(), Timestamp::now());
        let add = |kind, json: &str| {
            let (workload, state) = (Workload::from_json(kind, json)?, self.cache.read());
            let policy = state.policies.get(opt_in.policy.as_deref());
            let engine = Engine { policy, facts: &state.facts, fresh: &none, user: None, now };
            preview.lock().unwrap_or_else(PoisonError::into_inner).add(engine, &workload);
            Ok(())
        };
        let add = &add;
        let read = |kind| async move {
            let query = Query::within(kind, &namespace.name);
            (!lookup.list(&query, |json| add(kind, json)).await).then_some(query.resource.plural())
        };
        let unread: Vec<_> =
            futures::future::join_all(ObjectKind::WORKLOADS.map(read)).await.into_iter().flatten().collect();
        lines.extend(
            preview.into_inner().unwrap_or_else(PoisonError::into_inner).lines(&namespace.name, &unread),
        );
        Reply::allow(lines)
    }
}
