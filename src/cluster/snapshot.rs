//! Reads what a forecast needs from a live cluster.

use anyhow::{Result, bail};

use super::Api;
use super::resource::{self, Resource};
use super::survey::{FACTS, Gap, Survey};
use crate::forecast::{Part, Snapshot};
use crate::inventory::Sort;
use crate::workload::Kind;

/// Also returns what could not be read. Every namespace is read, because all compete for the same nodes.
pub async fn read(api: &Api) -> Result<(Snapshot, Vec<Gap>)> {
    let (mut survey, mut snapshot) = (Survey::new(api, ""), Snapshot::default());
    let own = [
        (Part::Node, resource::NODES),
        (Part::Attachment, resource::ATTACHMENTS),
        (Part::Quota, resource::QUOTAS),
    ];
    let facts = FACTS.into_iter().filter(|(sort, _)| *sort != Sort::Autoscaler);
    let workloads = Kind::ALL.map(|kind| (Sort::Workload(kind), Resource::of(kind)));
    for (part, resource) in
        own.into_iter().chain(facts.chain(workloads).map(|(sort, resource)| (Part::Other(sort), resource)))
    {
        let read = survey.list(resource, |json| snapshot.add(part, json)).await?;
        if !read && [resource::NODES, resource::PODS].contains(&resource) {
            bail!("{}", survey.gaps.last().map(Gap::to_string).unwrap_or_default());
        }
    }
    Ok((snapshot, survey.gaps))
}
