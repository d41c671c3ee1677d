//! Why a Pod meets its fate, each reason with its code and its sentence.

use std::fmt;

use outlive_model::failover::{FORCED_DETACH_SECONDS, NodePin};
use outlive_model::text::{count, quoted};
use outlive_model::vendors::{DaemonRole, PodDeleter};

use crate::scheduler::NoRoom;

/// A `label` names a volume, a path or a device as a message does, such as `claim "data"`.
#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    BelongsToItsNode,
    StorageServesWithoutIt {
        role: &'static DaemonRole,
    },
    EvictionStopped,
    NeverEvicted {
        taint: &'static str,
    },
    EvictedAtOnce {
        taint: &'static str,
    },
    EvictedAfter {
        taint: &'static str,
        seconds: i64,
    },
    TaintQueue {
        margin: i64,
    },
    EvictedByRelease {
        at: i64,
    },
    FreedByRelease {
        at: i64,
        within: i64,
    },
    ReleasedByTheFencer,
    KeptByTheFencer,
    OutlastsRelease,
    MayReturnToDeadNode,
    NoController,
    ControlPlaneDown {
        what: &'static str,
    },
    OperatorDecides {
        kind: String,
        name: String,
    },
    ControllerUnread {
        kind: String,
        name: String,
    },
    StatefulSetWaits {
        pod: String,
    },
    ReplacedUnconfirmed,
    RecreateWaits {
        pod: String,
    },
    JobFails {
        failures: usize,
        field: &'static str,
    },
    JobUndecided,
    JobWaits {
        pod: String,
    },
    JobRetries,
    QuotaScoped {
        quota: String,
    },
    QuotaCountsObjects {
        quota: String,
    },
    QuotaFull {
        quota: String,
        earliest: i64,
        latest: i64,
    },
    Pinned {
        pin: NodePin,
    },
    BoundByNodeName {
        pin: NodePin,
    },
    PinnedToMissingNode {
        pin: NodePin,
    },
    VolumeUnread {
        label: String,
    },
    ForcedDetach {
        label: String,
    },
    OnePodClaim {
        label: String,
    },
    MultiAttach {
        label: String,
    },
    StillAttached {
        attachment: String,
    },
    SecondWriter {
        label: String,
    },
    UnfencedVolume {
        label: String,
    },
    HostData {
        label: String,
    },
    HostDevice {
        label: String,
    },
    NoRoom {
        why: NoRoom,
    },
    NeedsPreemption,
    RaceForRoom,
    AffinityToDeadPod,
    NotModelled {
        what: &'static str,
    },
    AlreadyReplaced {
        pod: String,
    },
    Starting {
        pod: String,
    },
    FailsToStart {
        pod: String,
    },
    Overdue,
    LostWithItsNode,
    NodeDeleted {
        pod: String,
    },
    DetachAfterRemoval,
    SchedulerAsleep {
        pod: String,
    },
    NotAttachedYet {
        pod: String,
        volume: String,
    },
    WaitsOnMultiAttach {
        pod: String,
        attachment: String,
        node: String,
    },
    DetachUnderWay,
    Drained,
    MayReturnToDrainedNode,
    EvictionQueue {
        pods: usize,
        seconds: i64,
    },
    ControlPlaneMayBeDown {
        what: &'static str,
    },
    ForbidWaits {
        pod: String,
    },
    ClaimDeleted {
        claim: String,
    },
    FewCopies {
        label: String,
        copies: usize,
    },
    NeverPulled {
        image: String,
    },
    NamespacesUnread,
    FreedByStorage {
        deleter: &'static PodDeleter,
        grace: i64,
    },
    /// `need` is such as `webhook pods.example`, and `state` what has become of it.
    Waits {
        code: &'static str,
        need: String,
        state: String,
    },
    Circle {
        path: String,
    },
}

impl Cause {
    /// Its name in JSON. A released code never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::BelongsToItsNode => "belongs-to-node",
            Self::StorageServesWithoutIt { role } => role.cause_code,
            Self::SecondWriter { .. } => "second-writer",
            Self::EvictionStopped => "eviction-stopped",
            Self::NeverEvicted { .. } => "never-evicted",
            Self::EvictedAtOnce { .. } => "evicted-at-once",
            Self::EvictedAfter { .. } => "evicted-after",
            Self::TaintQueue { .. } => "taint-queue",
            Self::EvictedByRelease { .. } => "evicted-by-release",
            Self::FreedByRelease { .. } => "freed-by-release",
            Self::ReleasedByTheFencer => "released-by-fencer",
            Self::KeptByTheFencer => "kept-by-fencer",
            Self::OutlastsRelease => "outlasts-release",
            Self::MayReturnToDeadNode => "may-return-to-dead-node",
            Self::NoController => "no-controller",
            Self::ControlPlaneDown { .. } => "control-plane-down",
            Self::OperatorDecides { .. } => "operator-decides",
            Self::ControllerUnread { .. } => "controller-unread",
            Self::StatefulSetWaits { .. } => "statefulset-waits",
            Self::ReplacedUnconfirmed => "replaced-unconfirmed",
            Self::RecreateWaits { .. } => "recreate-waits",
            Self::JobFails { .. } => "job-fails",
            Self::JobUndecided => "job-undecided",
            Self::JobWaits { .. } => "job-waits",
            Self::JobRetries => "job-retries",
            Self::QuotaScoped { .. } => "quota-scoped",
            Self::QuotaCountsObjects { .. } => "quota-counts-objects",
            Self::QuotaFull { .. } => "quota-full",
            Self::Pinned { .. } => "pinned",
            Self::BoundByNodeName { .. } => "bound-by-node-name",
            Self::PinnedToMissingNode { .. } => "pinned-to-missing-node",
            Self::VolumeUnread { .. } => "volume-unread",
            Self::ForcedDetach { .. } => "forced-detach",
            Self::OnePodClaim { .. } => "one-pod-claim",
            Self::MultiAttach { .. } => "multi-attach",
            Self::StillAttached { .. } => "still-attached",
            Self::UnfencedVolume { .. } => "unfenced-volume",
            Self::HostData { .. } => "host-data",
            Self::HostDevice { .. } => "host-device",
            Self::NoRoom { .. } => "no-room",
            Self::NeedsPreemption => "needs-preemption",
            Self::RaceForRoom => "race-for-room",
            Self::AffinityToDeadPod => "affinity-to-dead-pod",
            Self::NotModelled { .. } => "not-modelled",
            Self::AlreadyReplaced { .. } => "already-replaced",
            Self::Starting { .. } => "starting",
            Self::FailsToStart { .. } => "fails-to-start",
            Self::Overdue => "overdue",
            Self::LostWithItsNode => "lost-with-node",
            Self::NodeDeleted { .. } => "node-deleted",
            Self::DetachAfterRemoval => "detach-after-removal",
            Self::SchedulerAsleep { .. } => "scheduler-asleep",
            Self::NotAttachedYet { .. } => "not-attached-yet",
            Self::WaitsOnMultiAttach { .. } => "waits-on-multi-attach",
            Self::DetachUnderWay => "detach-under-way",
            Self::Drained => "drained",
            Self::MayReturnToDrainedNode => "may-return-to-drained-node",
            Self::EvictionQueue { .. } => "eviction-queue",
            Self::ControlPlaneMayBeDown { .. } => "control-plane-may-be-down",
            Self::ForbidWaits { .. } => "forbid-waits",
            Self::ClaimDeleted { .. } => "claim-deleted",
            Self::FewCopies { .. } => "few-copies",
            Self::NeverPulled { .. } => "never-pulled",
            Self::NamespacesUnread => "namespaces-unread",
            Self::FreedByStorage { deleter, .. } => deleter.cause_code,
            Self::Waits { code, .. } => code,
            Self::Circle { .. } => "circle",
        }
    }

    /// It says when the Pod leaves its node, and not that anything waits.
    pub fn is_an_eviction(&self) -> bool {
        use Cause::{Drained, EvictedAfter, EvictedAtOnce, EvictedByRelease, JobRetries};
        matches!(
            self,
            EvictedAfter { .. } | EvictedAtOnce { .. } | EvictedByRelease { .. } | Drained | JobRetries
        )
    }

    /// It only adds to the cause before it.
    pub fn is_an_aside(&self) -> bool {
        use Cause::{
            DetachAfterRemoval, DetachUnderWay, EvictionQueue, SecondWriter, StillAttached, TaintQueue,
        };
        matches!(
            self,
            StillAttached { .. }
                | SecondWriter { .. }
                | DetachUnderWay
                | DetachAfterRemoval
                | TaintQueue { .. }
                | EvictionQueue { .. }
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BelongsToItsNode => write!(
                out,
                "it belongs to the node. It keeps showing Running: that is stale status, not a live Pod"
            ),
            Self::EvictionStopped => write!(out, "too many nodes are down, so Kubernetes stops evicting"),
            Self::NeverEvicted { taint } => {
                write!(out, "it tolerates {taint} for ever, so it is never evicted and keeps showing Running")
            }
            Self::EvictedAtOnce { taint } => {
                write!(out, "it does not tolerate {taint}, so it is evicted as soon as the node is tainted")
            }
            Self::EvictedAfter { taint, seconds } => {
                write!(out, "it tolerates {taint} for {seconds} s, and is then evicted")
            }
            Self::TaintQueue { margin } => {
                write!(out, "a zone's nodes are tainted one at a time, in no known order: ±{margin} s")
            }
            Self::EvictedByRelease { at } => write!(out, "the node is released at {at} s, which evicts it"),
            Self::FreedByRelease { at, within } => {
                write!(out, "the release at {at} s ends that wait within {within} s")
            }
            Self::KeptByTheFencer => {
                write!(out, "the fencer keeps it on the node, because a release would lose its data")
            }
            Self::ReleasedByTheFencer => {
                write!(out, "the fencer has released the node, so Kubernetes moves it within about 30 s")
            }
            Self::OutlastsRelease => {
                write!(out, "it tolerates every taint, so a release does not remove it either")
            }
            Self::MayReturnToDeadNode => write!(
                out,
                "it tolerates the dead node's NoSchedule taint, so its replacement may be put there again"
            ),
            Self::NoController => write!(out, "it has no controller, so nothing recreates it"),
            Self::ControlPlaneDown { what } => write!(out, "{what} is down too, so nothing replaces it"),
            Self::OperatorDecides { kind, name } => {
                write!(out, "the operator behind {kind} {} decides", quoted(name))
            }
            Self::ControllerUnread { kind, name } => write!(out, "{kind} {} was not read", quoted(name)),
            Self::StatefulSetWaits { pod } => {
                write!(out, "Pod {pod} stays Terminating, and a StatefulSet makes no second Pod of a name")
            }
            Self::ReplacedUnconfirmed => write!(
                out,
                "with a grace period of 0 it is replaced unconfirmed; on a partition two copies run"
            ),
            Self::RecreateWaits { pod } => {
                write!(out, "a Recreate rollout waits for Pod {pod} to end, and starts nothing")
            }
            Self::JobFails { failures, field } => write!(
                out,
                "the Job then has {}, more than its {field}, and fails",
                count(*failures, "failed Pod")
            ),
            Self::JobUndecided => write!(out, "the Job's failure rules or its deadline decide"),
            Self::JobWaits { pod } => {
                write!(out, "the Job waits for Pod {pod} to end, which a dead node never reports")
            }
            Self::JobRetries => write!(out, "the Job uses up a retry"),
            Self::QuotaScoped { quota } => {
                write!(out, "quota {} is full, and its scopes are not modelled", quoted(quota))
            }
            Self::QuotaCountsObjects { quota } => {
                write!(out, "quota {} is full, and count/pods counts the Terminating Pod", quoted(quota))
            }
            Self::QuotaFull { quota, earliest, latest } => write!(
                out,
                "quota {} is full until the old Pod's share is freed, {earliest} to {latest} s later",
                quoted(quota)
            ),
            Self::Pinned { pin } => write!(out, "{pin}"),
            Self::BoundByNodeName { pin } => write!(out, "{pin}: each replacement is bound to it again"),
            Self::PinnedToMissingNode { pin } => write!(out, "{pin}, and the cluster has no such node"),
            Self::VolumeUnread { label } => {
                write!(out, "{label} or its volume was not read, or it is not bound")
            }
            Self::ForcedDetach { label } => {
                write!(out, "{label} is detached by force 6 minutes after the Pod is gone")
            }
            Self::OnePodClaim { label } => {
                write!(out, "{label} is ReadWriteOncePod, and the Terminating Pod keeps it")
            }
            Self::MultiAttach { label } => {
                write!(out, "{label} stays attached to the dead node: the new Pod waits on Multi-Attach")
            }
            Self::StillAttached { attachment } => write!(out, "{attachment} is still on the dead node"),
            Self::StorageServesWithoutIt { role } => {
                write!(
                    out,
                    "it belongs to the node, and {} has enough others to serve without it",
                    role.system_name
                )
            }
            Self::SecondWriter { label } => {
                write!(
                    out,
                    "nothing keeps {label} to one node: if the machine still runs, both Pods write to it"
                )
            }
            Self::UnfencedVolume { label } => write!(
                out,
                "a replacement mounts {label} unfenced: if the machine still runs, two nodes write to it"
            ),
            Self::HostData { label } => write!(
                out,
                "the data in {label} stays behind: a replacement starts on an empty folder, or on older data"
            ),
            Self::HostDevice { label } => write!(
                out,
                "the device behind {label} stays behind: a replacement finds none, or another one"
            ),
            Self::NoRoom { why } => write!(out, "no node can take it: {why}"),
            Self::NeedsPreemption => {
                write!(out, "it fits only by preempting other Pods, which is not modelled")
            }
            Self::RaceForRoom => {
                write!(out, "it races with another workload for the last room, and one of them is left out")
            }
            Self::AffinityToDeadPod => {
                write!(out, "its affinity follows the dead Pod, whose removal does not wake the scheduler")
            }
            Self::NotModelled { what } => write!(out, "it uses {what}, which is not modelled"),
            Self::AlreadyReplaced { pod } => write!(
                out,
                "it has all its replicas elsewhere. Pod {pod} stays Terminating until the node returns or is released"
            ),
            Self::Starting { pod } => {
                write!(out, "Pod {pod}, made since the node went down, is starting and not Ready yet")
            }
            Self::FailsToStart { pod } => {
                write!(out, "Pod {pod}, made since the node went down, fails to start or is slow to")
            }
            Self::Overdue => write!(out, "a replacement should be ready by now, and is not"),
            Self::LostWithItsNode => {
                write!(out, "its Node was deleted, and it has no controller to recreate it")
            }
            Self::NodeDeleted { pod } => write!(
                out,
                "its Node was deleted: Kubernetes removes Pod {pod} in about a minute, though it may show Running"
            ),
            Self::DetachAfterRemoval => {
                write!(out, "its volumes are detached by force {FORCED_DETACH_SECONDS} s after that")
            }
            Self::SchedulerAsleep { pod } => write!(
                out,
                "Pod {pod} followed a dead Pod by its affinity, and the scheduler has not looked again"
            ),
            Self::NotAttachedYet { pod, volume } => write!(
                out,
                "Pod {pod} waits for volume {volume} to be attached. If a deleted Node had it, that takes up to {FORCED_DETACH_SECONDS} s"
            ),
            Self::WaitsOnMultiAttach { pod, attachment, node } => {
                write!(out, "Pod {pod} waits on Multi-Attach: {attachment} is still on {node}")
            }
            Self::DetachUnderWay => write!(
                out,
                "the old Pod is gone, and {FORCED_DETACH_SECONDS} s after that the volume is detached by force"
            ),
            Self::Drained => write!(out, "the drain evicts it"),
            Self::MayReturnToDrainedNode => {
                write!(out, "it tolerates a cordon, so its replacement may be put on the same node")
            }
            Self::EvictionQueue { pods, seconds } => {
                write!(out, "{pods} Pods are evicted together, which takes up to {seconds} s")
            }
            Self::ControlPlaneMayBeDown { what } => {
                write!(
                    out,
                    "if the control-plane nodes hold the data, {what} is down too, and nothing replaces it"
                )
            }
            Self::ForbidWaits { pod } => {
                write!(
                    out,
                    "the Job cannot end while Pod {pod} is Terminating, so Forbid skips every later run"
                )
            }
            Self::ClaimDeleted { claim } => {
                write!(
                    out,
                    "claim {} is being deleted: it goes with the old Pod, and no new one gets it",
                    quoted(claim)
                )
            }
            Self::FewCopies { label, copies: 1 } => {
                write!(out, "{label} has one copy, which may be on that node")
            }
            Self::FewCopies { label, copies } => {
                write!(out, "{label} has {copies} copies, which may all be on those nodes")
            }
            Self::NeverPulled { image } => {
                write!(out, "image {image} is never pulled, and a node that may take it does not list it")
            }
            Self::NamespacesUnread => {
                write!(out, "a required affinity selects namespaces, whose labels were not read")
            }
            Self::FreedByStorage { deleter, grace } => write!(
                out,
                "{} deletes the Pod by force after its grace period of {grace} s, which ends that wait",
                deleter.vendor_name
            ),
            Self::Waits { need, state, .. } => write!(out, "it waits for {need}, {state}"),
            Self::Circle { path } => write!(out, "it waits in a circle: {path}"),
        }
    }
}
