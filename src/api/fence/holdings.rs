//! Reads what one node holds, and no more of the cluster, so that the fencer stays small in a large one.

use std::collections::BTreeSet;

use serde_json::value::RawValue;

use crate::api::{Api, Error, Query};
use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::object::meta::MetaOnly;
use crate::model::object::node::Attachment;
use crate::recover::fence::holdings::Holdings;
use crate::recover::fence::state::Controller;

/// The controllers that the fencer's account may read.
pub(super) const CONTROLLERS: [ObjectKind; 5] = [
    ObjectKind::ReplicaSet,
    ObjectKind::StatefulSet,
    ObjectKind::Deployment,
    ObjectKind::Job,
    ObjectKind::ReplicationController,
];

/// By kind, namespace and name.
type Names = BTreeSet<(ObjectKind, String, String)>;

/// `awaited` are the controllers whose Pods should be back on other nodes.
pub async fn read(api: &Api, node: &str, awaited: &[Controller]) -> Result<Holdings, Error> {
    let mut cluster = Cluster::default();
    // First, so that a Node that shows the taint had it before any Pod was read.
    get(api, &mut cluster, Names::from([(ObjectKind::Node, String::new(), node.into())])).await?;
    list(api, &mut cluster, Query::all(ObjectKind::Pod).fields(&format!("spec.nodeName={node}")), |_| true)
        .await?;
    let is_here =
        |json: &str| serde_json::from_str::<Attachment>(json).is_ok_and(|each| each.spec.node_name == node);
    list(api, &mut cluster, Query::all(ObjectKind::VolumeAttachment), is_here).await?;
    for kind in [ObjectKind::StorageClass, ObjectKind::CSIDriver] {
        list(api, &mut cluster, Query::all(kind), |_| true).await?;
    }
    let names = named_by_pods(&cluster, awaited);
    get(api, &mut cluster, names).await?;
    let names = named_by_those(&cluster);
    get(api, &mut cluster, names).await?;
    for namespace in BTreeSet::from_iter(awaited.iter().map(|each| &each.namespace)) {
        let elsewhere = Query::within(ObjectKind::Pod, namespace).fields(&format!("spec.nodeName!={node}"));
        let is_awaited = |json: &str| {
            serde_json::from_str(json)
                .is_ok_and(|MetaOnly { metadata }| awaited.iter().any(|each| each.owns(&metadata)))
        };
        list(api, &mut cluster, elsewhere, is_awaited).await?;
    }
    Ok(Holdings::of(&cluster, node, awaited))
}

/// Controllers and claims.
fn named_by_pods(cluster: &Cluster, awaited: &[Controller]) -> Names {
    let mut controllers = awaited.to_vec();
    let mut names = Names::new();
    for pod in &cluster.pods {
        controllers.extend(Controller::of(pod));
        for claim in pod.spec().claim_names() {
            names.insert((ObjectKind::PersistentVolumeClaim, pod.namespace().into(), claim.into()));
        }
    }
    for each in controllers {
        if let Some(kind) = CONTROLLERS.into_iter().find(|kind| kind.name() == each.kind) {
            names.insert((kind, each.namespace, each.name));
        }
    }
    names
}

/// Deployments and volumes.
fn named_by_those(cluster: &Cluster) -> Names {
    let mut names = Names::new();
    for pod in &cluster.pods {
        if let Some((ObjectKind::Deployment, name)) =
            cluster.controller(pod).and_then(|each| each.parent.as_ref())
        {
            names.insert((ObjectKind::Deployment, pod.namespace().into(), name.clone()));
        }
    }
    for volume in cluster.facts().claims.iter().filter_map(|(.., claim)| claim.volume.as_deref()) {
        names.insert((ObjectKind::PersistentVolume, String::new(), volume.into()));
    }
    names
}

async fn get(api: &Api, cluster: &mut Cluster, names: Names) -> Result<(), Error> {
    for (kind, namespace, name) in names {
        if let Some(json) = api.get::<Box<RawValue>>(&kind.object_path(&namespace, &name)).await? {
            cluster.add(kind, json.get())?;
        }
    }
    Ok(())
}

async fn list(
    api: &Api,
    cluster: &mut Cluster,
    query: Query,
    keep: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    let kind = query.resource;
    let add = |json: &str| if keep(json) { cluster.add(kind, json) } else { Ok(()) };
    api.list(&query.in_small_pages(), add).await.map(drop)
}
