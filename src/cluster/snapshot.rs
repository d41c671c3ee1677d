//! Reads what a forecast needs from a live cluster.

use anyhow::{Result, bail};
use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;

use super::reader::ClusterReader;

/// This reads every namespace, because all of them compete for the same nodes.
pub async fn read(api: &Api) -> Result<Cluster> {
    read_into(api, Cluster::default()).await
}

pub async fn read_into(api: &Api, mut cluster: Cluster) -> Result<Cluster> {
    let mut reader = ClusterReader::new(api, "");
    for kind in Cluster::kinds() {
        let was_read = reader.list(kind, |json| cluster.add(kind, json)).await?;
        if !was_read && matches!(kind, ObjectKind::Node | ObjectKind::Pod) {
            bail!("{}", reader.unread.last().map(ToString::to_string).unwrap_or_default());
        }
    }
    cluster.unread = reader.unread;
    Ok(cluster)
}
