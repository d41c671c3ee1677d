//! Reads one node's Pods and volumes and nothing more, so that the fencer needs little memory in a large cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_model::object::meta::MetaOnly;
use outlive_model::object::node::VolumeAttachment;
use outlive_model::vendors::Vendor;
use outlive_recover::fence::observe::last_replicas::LastReplicas;
use outlive_recover::fence::observe::storage_quorum::QuorumMember;
use outlive_recover::fence::state::ControllerRef;
use serde_json::value::RawValue;

/// The controllers that the fencer's ServiceAccount may read.
pub(super) const CONTROLLERS: [ObjectKind; 5] = [
    ObjectKind::ReplicaSet,
    ObjectKind::StatefulSet,
    ObjectKind::Deployment,
    ObjectKind::Job,
    ObjectKind::ReplicationController,
];

const READS_AT_ONCE: usize = 8;
/// A storage system's answers must not delay the release of a machine that is off.
const STORAGE_LIST_LIMIT: Duration = Duration::from_secs(2);

/// Each object is named by its kind, its namespace and its name.
type ObjectNames = BTreeSet<(ObjectKind, String, String)>;

/// `awaited` are the controllers whose Pods should be back on other nodes.
pub async fn read(api: &Api, node: &str, awaited: &[ControllerRef]) -> Result<Cluster, ApiError> {
    let mut cluster = Cluster::default();
    // The Node is read first. If it shows the taint, it then had the taint before any Pod was read.
    get(api, &mut cluster, ObjectNames::from([(ObjectKind::Node, String::new(), node.into())])).await?;
    list(api, &mut cluster, Query::all(ObjectKind::Pod).fields(&format!("spec.nodeName={node}")), |_| true)
        .await?;
    let is_here = |json: &str| {
        serde_json::from_str::<VolumeAttachment>(json).is_ok_and(|each| each.spec.node_name == node)
    };
    list(api, &mut cluster, Query::all(ObjectKind::VolumeAttachment), is_here).await?;
    for kind in [ObjectKind::StorageClass, ObjectKind::CSIDriver] {
        list(api, &mut cluster, Query::all(kind), |_| true).await?;
    }
    let namespaces = BTreeSet::from_iter(cluster.all_pods().map(|pod| pod.namespace().to_owned()));
    let limits_a_pod = |json: &str| {
        serde_json::from_str(json).is_ok_and(|MetaOnly { metadata }| namespaces.contains(&metadata.namespace))
    };
    match list(api, &mut cluster, Query::all(ObjectKind::ResourceQuota), limits_a_pod).await {
        // The fencer reports that permission as missing, and releases nodes without it.
        Err(error) if error.has_code(403) => {}
        other => other?,
    }
    let names = named_by_pods(&cluster, awaited);
    get(api, &mut cluster, names).await?;
    let names = named_by_those(&cluster);
    get(api, &mut cluster, names).await?;
    let names = namespaces_that_choose(&cluster);
    get(api, &mut cluster, names).await?;
    for namespace in BTreeSet::from_iter(awaited.iter().map(|each| &each.namespace)) {
        let elsewhere = Query::within(ObjectKind::Pod, namespace).fields(&format!("spec.nodeName!={node}"));
        let is_awaited = |json: &str| {
            serde_json::from_str(json)
                .is_ok_and(|MetaOnly { metadata }| awaited.iter().any(|each| each.owns(&metadata)))
        };
        list(api, &mut cluster, elsewhere, is_awaited).await?;
    }
    Ok(cluster)
}

/// The volumes that have their last healthy replica on the node, or the reason why that is unknown. A replica on one
/// of the nodes that are `down` does not count.
pub async fn last_copies(api: &Api, node: &str, down: &[String]) -> Vec<String> {
    let api = api.with_time_limit(STORAGE_LIST_LIMIT);
    let mut volumes = Vec::new();
    for vendor in Vendor::all() {
        let Some(kind) = vendor.replica_kind() else { continue };
        let mut copies = LastReplicas::new(vendor, node, down);
        let add = |json: &str| {
            if let Some((_, fact)) = vendor.read_fact(kind, &mut serde_json::Deserializer::from_str(json))? {
                copies.add(fact);
            }
            Ok(())
        };
        match api.list(&Query::all(kind).in_small_pages(), add).await {
            Ok(_) => volumes.extend(copies.volumes()),
            Err(error) if error.has_code(404) => {}
            // The API server checks permissions first, so it also forbids a kind that the cluster does not have.
            Err(error) if error.has_code(403) && !api.serves(kind).await => {}
            Err(error) => volumes.push(copies.unknown_volume(&error.to_string())),
        }
    }
    volumes
}

/// The node's storage daemons that their quorum needs, or may need. `cluster` has the node's Pods.
pub async fn needed_daemons(
    api: &Api,
    cluster: &Cluster,
    node: &str,
    down: &[String],
    now: Timestamp,
) -> Vec<String> {
    let api = api.with_time_limit(STORAGE_LIST_LIMIT);
    let mut needed = Vec::new();
    for member in QuorumMember::on(cluster, node) {
        let mut peers = Cluster::default();
        match list(&api, &mut peers, Query::within(ObjectKind::Pod, member.namespace()), |_| true).await {
            Ok(()) if member.is_needed(&peers, down, now) => needed.push(member.title()),
            Ok(()) => {}
            Err(error) => needed.push(member.title_with_unread_peers(&error.to_string())),
        }
    }
    needed
}

/// The Namespaces whose `outlive.dev/on-node-loss` may count for the node's Pods.
fn namespaces_that_choose(cluster: &Cluster) -> ObjectNames {
    cluster.all_pods().map(|pod| (ObjectKind::Namespace, String::new(), pod.namespace().into())).collect()
}

/// The controllers and the PersistentVolumeClaims of the node's Pods.
fn named_by_pods(cluster: &Cluster, awaited: &[ControllerRef]) -> ObjectNames {
    let mut controllers = awaited.to_vec();
    let mut names = ObjectNames::new();
    for pod in &cluster.pods {
        controllers.extend(ControllerRef::of(pod));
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

/// The Deployments and CronJobs above those controllers, and the volumes behind the claims and attachments.
fn named_by_those(cluster: &Cluster) -> ObjectNames {
    let mut names = ObjectNames::new();
    for pod in &cluster.pods {
        if let Some((kind @ (ObjectKind::Deployment | ObjectKind::CronJob), name)) =
            cluster.controller(pod).and_then(|each| each.parent.as_ref())
        {
            names.insert((*kind, pod.namespace().into(), name.clone()));
        }
    }
    let claimed = cluster.facts().claims.iter().filter_map(|(.., claim)| claim.volume.as_deref());
    let attached = cluster.attachments.iter().map(|each| each.spec.source.persistent_volume_name.as_str());
    for volume in claimed.chain(attached).filter(|name| !name.is_empty()) {
        names.insert((ObjectKind::PersistentVolume, String::new(), volume.into()));
    }
    names
}

async fn get(api: &Api, cluster: &mut Cluster, names: ObjectNames) -> Result<(), ApiError> {
    let read = |(kind, namespace, name): (ObjectKind, String, String)| async move {
        (kind, api.get::<Box<RawValue>>(&kind.object_path(&namespace, &name)).await)
    };
    let mut answers = stream::iter(names).map(read).buffered(READS_AT_ONCE);
    while let Some((kind, answer)) = answers.next().await {
        match answer {
            Ok(Some(json)) => cluster.add(kind, json.get())?,
            Ok(None) => {}
            // The fencer reports these permissions as missing, and releases nodes without them.
            Err(error)
                if error.has_code(403) && matches!(kind, ObjectKind::CronJob | ObjectKind::Namespace) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn list(
    api: &Api,
    cluster: &mut Cluster,
    query: Query,
    keep: impl Fn(&str) -> bool,
) -> Result<(), ApiError> {
    let kind = query.resource;
    let add = |json: &str| if keep(json) { cluster.add(kind, json) } else { Ok(()) };
    api.list(&query.in_small_pages(), add).await.map(drop)
}
