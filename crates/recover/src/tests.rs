use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use outlive_model::cluster::{Cluster, KEEPS_PODS, Pod, UnreadKind};
use outlive_model::failover::{Eviction, NodeLossTaint};
use outlive_model::{ObjectKind, testing};
use outlive_predict::{ClusterIndex, Timers, ongoing};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::heartbeat::SignOfLife;
use super::keep::{self, KeepDuration, TolerationsPatch};
use super::manual::follow::{ReleaseEnd, ReleaseFollower};
use super::manual::release::{ManualRelease, NodeAndLeases, ReleaseStep};
use super::manual::undo::{self, NodeAfterUndo, UndoRefusal, UndoStep};

const RELEASED: &str = "{key: node.kubernetes.io/out-of-service, effect: NoExecute}";

/// Node `a` with this readiness and these taints, a live node `b`, and a StatefulSet with a Pod on each of `pods_on`.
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

fn follow(before: &Cluster) -> ReleaseFollower {
    let index = ClusterIndex::new(before);
    ReleaseFollower::new(
        &index,
        "a",
        &ongoing::why(&index, Timers::of_version(""), Timestamp::UNIX_EPOCH, "").workloads,
    )
}

#[test]
fn it_listens_before_it_taints_and_refuses_at_any_moment() {
    let dead = site("Unknown", "", &[]);
    let release = ManualRelease::begin(&dead, observe(&dead)).unwrap();
    let step =
        |cluster: &Cluster, seconds| release.next_step(&observe(cluster), Duration::from_secs(seconds));
    assert_eq!(step(&dead, 5), ReleaseStep::Listen(Duration::from_secs(10)));
    assert_eq!(step(&dead, 15), ReleaseStep::Taint);
    assert_eq!(step(&site("True", "", &[]), 600), ReleaseStep::Refuse(SignOfLife::Ready));
}

#[test]
fn it_follows_until_the_old_pod_is_gone_and_the_new_one_is_back() {
    let mut follow = follow(&site("Unknown", "", &["a"]));
    let mut look =
        |pods_on: &[&str]| follow.look(&ClusterIndex::new(&site("Unknown", RELEASED, pods_on)), None, false);
    assert!(look(&["a"]).end.is_none());
    assert!(look(&[]).end.is_none());
    assert!(look(&["b"]).end.is_none(), "it is scheduled, but not Ready");
    let last = follow.look(&ClusterIndex::new(&all_ready(site("Unknown", RELEASED, &["b"]))), None, false);
    assert_eq!(last.back[0].name, "db");
    assert!(last.end.unwrap().is_all_clear());
}

#[test]
fn a_timeout_a_return_a_removed_taint_and_unread_attachments_are_no_all_clear() {
    let end = |now: Cluster, sign, timed_out| {
        follow(&site("Unknown", "", &["a"])).look(&ClusterIndex::new(&now), sign, timed_out).end.unwrap()
    };
    let late = end(site("Unknown", RELEASED, &["a"]), None, true);
    assert!(
        matches!(&late, ReleaseEnd::Done(remains) if remains.leftovers == ["Pod default/db-0"] && remains.not_back.len() == 1)
    );
    let mut blind = all_ready(site("Unknown", RELEASED, &["b"]));
    blind.unread.push(UnreadKind { kind: ObjectKind::VolumeAttachment, reason: "forbidden".into() });
    let returned = end(site("True", RELEASED, &["b"]), Some(SignOfLife::Ready), false);
    for each in [late, returned, end(site("Unknown", "", &["b"]), None, false), end(blind, None, false)] {
        assert!(!each.is_all_clear(), "{each:?}");
    }
}

#[test]
fn a_release_is_taken_back_only_once_the_old_pods_are_gone() {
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
fn a_sibling_that_recovers_does_not_stand_in_for_the_replacement() {
    let pair = |pods_on: &[&str], ready: [bool; 2]| {
        let mut cluster = site("Unknown", RELEASED, pods_on);
        Arc::make_mut(&mut cluster.pods[1]).workload.meta.name = "db-1".into();
        cluster.pods.iter_mut().zip(ready).for_each(|(pod, ready)| Arc::make_mut(pod).ready = ready);
        cluster
    };
    let mut follow = follow(&pair(&["a", "b"], [false, false]));
    assert!(follow.look(&ClusterIndex::new(&pair(&["b", "b"], [false, true])), None, false).end.is_none());
    assert!(
        follow
            .look(&ClusterIndex::new(&pair(&["b", "b"], [true, false])), None, false)
            .end
            .unwrap()
            .is_all_clear()
    );
}

#[test]
fn a_replacement_that_was_ready_and_crashed_is_no_all_clear() {
    let mut follow = follow(&site("Unknown", "", &["a"]));
    let first =
        follow.look(&ClusterIndex::new(&all_ready(site("Unknown", RELEASED, &["a", "b"]))), None, false);
    assert!(first.back.len() == 1 && first.end.is_none());
    let last = follow.look(&ClusterIndex::new(&site("Unknown", RELEASED, &["b"])), None, true);
    assert!(!last.end.unwrap().is_all_clear());
}

fn read(pod: &Value) -> Pod {
    Pod::from_json(&pod.to_string()).unwrap()
}

fn edited(mut pod: Value, edit: Option<TolerationsPatch>) -> Value {
    if let Some(edit) = edit {
        json_patch::merge(&mut pod, &edit.patch);
    }
    pod
}

proptest! {
    #![proptest_config(testing::seeded(500))]

    #[test]
    fn keeping_a_pod_takes_one_edit_and_restoring_it_leaves_no_effect(
        tolerations in testing::tolerations(),
        for_good in any::<bool>(),
    ) {
        let mut pod = json!({"metadata": {"name": "p"}, "spec": {"tolerations": tolerations}});
        let before = read(&pod);
        if !before.can_be_kept() {
            return Ok(());
        }
        let stay = if for_good { KeepDuration::ForGood } else { KeepDuration::UntilKubernetesWouldEvict };
        let seconds = |taint: NodeLossTaint, pod: &Pod| match taint.eviction(pod.spec()) {
            Eviction::After { seconds } => Some(seconds),
            Eviction::Never { .. } => None,
        };
        let own = seconds(NodeLossTaint::Unreachable, &before);
        for _outage in 0..2 {
            pod = edited(pod.clone(), keep::keep(&read(&pod), stay, 35));
            let kept = read(&pod);
            prop_assert!(kept.stays_under(KEEPS_PODS));
            prop_assert_eq!(seconds(NodeLossTaint::Unreachable, &kept), if for_good { None } else { own.map(|own| own + 35) });
            prop_assert_eq!(keep::keep(&kept, stay, 35), None, "the other replica finds nothing to do");

            pod = edited(pod, keep::restore(&kept));
            let restored = read(&pod);
            let tolerations = &restored.spec().tolerations;
            prop_assert!(tolerations.ends_with(&before.spec().tolerations));
            prop_assert!(tolerations.len() <= before.spec().tolerations.len() + 1);
            prop_assert_eq!(restored.spec().tolerates_a_release(), before.spec().tolerates_a_release());
            prop_assert_eq!(keep::restore(&restored), None);
        }
    }
}
