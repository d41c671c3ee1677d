//! Tests the steps of a release by hand: the checks before the taint, the wait after it, and the undo.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use outlive_model::cluster::{Cluster, UnreadKind};
use outlive_model::{ObjectKind, testing};
use outlive_predict::{ClusterIndex, Timers, ongoing};

use super::follow::{ReleaseEnd, ReleaseFollower};
use super::release::{ManualRelease, NodeAndLeases, ReleaseStep};
use super::undo::{self, NodeAfterUndo, UndoRefusal, UndoStep};
use crate::heartbeat::SignOfLife;

const RELEASED: &str = "{key: node.kubernetes.io/out-of-service, effect: NoExecute}";
const IN_TIME: bool = false;
const TIMED_OUT: bool = true;

/// Builds a cluster with node `a` as given, a Ready node `b`, and a StatefulSet with a Pod on each of `pods_on`.
fn site(ready: &str, taints: &str, pods_on: &[&str]) -> Cluster {
    let node = |name: &str, ready: &str, taints: &str| {
        format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}, spec: {{taints: [{taints}]}},
              status: {{allocatable: {{pods: 9}}, conditions: [{{type: Ready, status: '{ready}'}}]}}}}"
        )
    };
    let mut objects = vec![node("a", ready, taints), node("b", "True", "")];
    objects.push("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}}".into());
    for node in pods_on {
        objects.push(format!(
            "{{apiVersion: v1, kind: Pod, spec: {{nodeName: {node}}}, metadata: {{name: db-0, namespace: default,
              ownerReferences: [{{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}}]}}}}"
        ));
    }
    testing::cluster(&objects.join("\n---\n"))
}

fn all_ready(mut cluster: Cluster) -> Cluster {
    cluster.pods.iter_mut().for_each(|pod| Arc::make_mut(pod).ready = true);
    cluster
}

fn observe(cluster: &Cluster) -> NodeAndLeases {
    NodeAndLeases { node: cluster.nodes[0].clone(), lease: None, other_leases: None }
}

fn start_following(before: &Cluster) -> ReleaseFollower {
    let index = ClusterIndex::new(before);
    ReleaseFollower::new(
        &index,
        "a",
        &ongoing::why(&index, Timers::of_version(""), Timestamp::UNIX_EPOCH, "").workloads,
    )
}

#[test]
fn a_release_listens_before_it_sets_the_taint_and_is_refused_at_any_sign_of_life() {
    let dead = site("Unknown", "", &[]);
    let release = ManualRelease::begin(&dead, observe(&dead)).unwrap();
    let step =
        |cluster: &Cluster, seconds| release.next_step(&observe(cluster), Duration::from_secs(seconds));
    assert_eq!(step(&dead, 5), ReleaseStep::Listen(Duration::from_secs(10)));
    assert_eq!(step(&dead, 15), ReleaseStep::Taint);
    assert_eq!(step(&site("True", "", &[]), 600), ReleaseStep::Refuse(SignOfLife::Ready));
}

#[test]
fn a_release_is_followed_until_the_old_pod_is_gone_and_the_new_one_is_ready() {
    let mut follower = start_following(&site("Unknown", "", &["a"]));
    let mut update = |pods_on: &[&str]| {
        follower.update(&ClusterIndex::new(&site("Unknown", RELEASED, pods_on)), None, IN_TIME)
    };
    assert!(update(&["a"]).end.is_none());
    assert!(update(&[]).end.is_none());
    assert!(update(&["b"]).end.is_none(), "it is scheduled, but not Ready");
    let last =
        follower.update(&ClusterIndex::new(&all_ready(site("Unknown", RELEASED, &["b"]))), None, IN_TIME);
    assert_eq!(last.back[0].name, "db");
    assert!(last.end.unwrap().is_all_clear());
}

#[test]
fn a_timeout_a_return_a_removed_taint_and_unread_attachments_are_no_all_clear() {
    let end = |now: Cluster, sign, timed_out| {
        start_following(&site("Unknown", "", &["a"]))
            .update(&ClusterIndex::new(&now), sign, timed_out)
            .end
            .unwrap()
    };
    let late = end(site("Unknown", RELEASED, &["a"]), None, TIMED_OUT);
    assert!(
        matches!(&late, ReleaseEnd::Done(summary) if summary.leftovers == ["Pod default/db-0"] && summary.not_back.len() == 1)
    );
    let mut unread = all_ready(site("Unknown", RELEASED, &["b"]));
    unread.unread.push(UnreadKind { kind: ObjectKind::VolumeAttachment, reason: "forbidden".into() });
    let returned = end(site("True", RELEASED, &["b"]), Some(SignOfLife::Ready), IN_TIME);
    for each in [late, returned, end(site("Unknown", "", &["b"]), None, IN_TIME), end(unread, None, IN_TIME)]
    {
        assert!(!each.is_all_clear(), "{each:?}");
    }
}

#[test]
fn a_release_is_undone_only_once_the_old_pods_are_gone() {
    let decide = |cluster: Cluster| undo::decide(&cluster, &cluster.nodes[0]);
    assert_eq!(decide(site("True", "", &["a"])), Ok(UndoStep::NotReleased));
    assert_eq!(
        decide(site("True", RELEASED, &["a"])),
        Err(UndoRefusal::Leftovers(vec!["Pod default/db-0".into()]))
    );
    assert_eq!(decide(site("True", RELEASED, &["b"])), Ok(UndoStep::RemoveTaint(NodeAfterUndo::InService)));
    assert_eq!(
        decide(site("Unknown", RELEASED, &["b"])),
        Ok(UndoStep::RemoveTaint(NodeAfterUndo::StillDown))
    );
}

#[test]
fn a_sibling_that_recovers_does_not_count_as_the_replacement() {
    let pair = |pods_on: &[&str], ready: [bool; 2]| {
        let mut cluster = site("Unknown", RELEASED, pods_on);
        Arc::make_mut(&mut cluster.pods[1]).workload.meta.name = "db-1".into();
        cluster.pods.iter_mut().zip(ready).for_each(|(pod, ready)| Arc::make_mut(pod).ready = ready);
        cluster
    };
    let mut follower = start_following(&pair(&["a", "b"], [false, false]));
    assert!(
        follower.update(&ClusterIndex::new(&pair(&["b", "b"], [false, true])), None, IN_TIME).end.is_none()
    );
    assert!(
        follower
            .update(&ClusterIndex::new(&pair(&["b", "b"], [true, false])), None, IN_TIME)
            .end
            .unwrap()
            .is_all_clear()
    );
}

#[test]
fn a_replacement_that_was_ready_and_crashed_is_no_all_clear() {
    let mut follower = start_following(&site("Unknown", "", &["a"]));
    let first = follower.update(
        &ClusterIndex::new(&all_ready(site("Unknown", RELEASED, &["a", "b"]))),
        None,
        IN_TIME,
    );
    assert!(first.back.len() == 1 && first.end.is_none());
    let last = follower.update(&ClusterIndex::new(&site("Unknown", RELEASED, &["b"])), None, TIMED_OUT);
    assert!(!last.end.unwrap().is_all_clear());
}
