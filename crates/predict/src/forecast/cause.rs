//! Lists the causes that explain a Pod's outcome.
//!
//! Each cause is one entry. Its comment is its line in `docs/forecast-codes.md`, `serialize` is its code in JSON, and
//! `to_string` is the sentence that a person reads. A released code never changes.

use outlive_model::failover::NodePin;
use strum::{Display, EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::scheduler::Unschedulable;

/// A `label` names a volume, a path or a device as a message does, such as `claim "data"`.
/// A cause with a `vendor_code` takes its code from the vendor's file in `model/vendors`.
#[derive(Debug, Clone, PartialEq, Display, EnumDiscriminants)]
#[strum_discriminants(name(CauseKind), derive(EnumIter, EnumMessage, IntoStaticStr))]
pub enum Cause {
    // These causes say when the Pod is evicted.
    /// The Pod tolerates the dead node's taint for a limited time, and Kubernetes then evicts it.
    #[strum_discriminants(strum(serialize = "evicted-after"))]
    #[strum(to_string = "the Pod tolerates {taint} for {seconds} s, and is then evicted")]
    EvictedAfter { taint: &'static str, seconds: i64 },

    /// The Pod does not tolerate the dead node's taint, so Kubernetes evicts it at once.
    #[strum_discriminants(strum(serialize = "evicted-at-once"))]
    #[strum(to_string = "the Pod does not tolerate {taint}, so it is evicted as soon as the node is tainted")]
    EvictedAtOnce { taint: &'static str },

    /// The Pod tolerates the dead node's taint with no time limit, so Kubernetes never evicts it.
    #[strum_discriminants(strum(serialize = "never-evicted"))]
    #[strum(
        to_string = "the Pod tolerates {taint} for ever, so it is never evicted and keeps showing Running"
    )]
    NeverEvicted { taint: &'static str },

    /// So many nodes are down that Kubernetes stops evicting Pods.
    #[strum_discriminants(strum(serialize = "eviction-stopped"))]
    #[strum(to_string = "too many nodes are down, so Kubernetes stops evicting Pods")]
    EvictionStopped,

    /// A fail-closed webhook on Nodes is down with the node, so no taint can be set, not even by a release.
    #[strum_discriminants(strum(serialize = "webhook-refuses-taint"))]
    #[strum(
        to_string = "webhook {name} is down too, and {refuses} changes to Nodes. Then nothing is evicted, and a release does not help"
    )]
    WebhookRefusesTaint { name: String, refuses: &'static str },

    /// A webhook on Leases is down with the node, so the controller manager cannot lead, or no node can send heartbeats.
    #[strum_discriminants(strum(serialize = "webhook-refuses-leases"))]
    #[strum(
        to_string = "webhook {name} is down too, and {refuses} the renewal of Leases. Then Kubernetes stops evicting and replacing Pods"
    )]
    WebhookRefusesLeases { name: String, refuses: &'static str },

    /// A fail-closed webhook on the deletion of Pods is down when the Pod is evicted, and Kubernetes does not try again.
    #[strum_discriminants(strum(serialize = "webhook-refuses-deletion"))]
    #[strum(
        to_string = "webhook {name} {refuses} the eviction while it is down, and Kubernetes does not try again"
    )]
    WebhookRefusesDeletion { name: String, refuses: &'static str },

    /// Kubernetes taints the dead nodes of a zone one at a time. Their order is not known, so the margin grows.
    #[strum_discriminants(strum(serialize = "taint-queue"))]
    #[strum(to_string = "Kubernetes taints a zone's nodes one at a time, in an unknown order: ±{margin} s")]
    TaintQueue { margin: i64 },

    /// Many Pods are evicted at the same moment, so their evictions queue.
    #[strum_discriminants(strum(serialize = "eviction-queue"))]
    #[strum(to_string = "{pods} Pods are evicted together, which takes up to {seconds} s")]
    EvictionQueue { pods: usize, seconds: i64 },

    /// The drain evicts the Pod.
    #[strum_discriminants(strum(serialize = "drained"))]
    #[strum(to_string = "the drain evicts the Pod")]
    Drained,

    /// The Pod belongs to its node and does not move, as a DaemonSet's Pod does.
    #[strum_discriminants(strum(serialize = "belongs-to-node"))]
    #[strum(
        to_string = "the Pod belongs to the node, and does not move. It may show Running while the node is down"
    )]
    BelongsToItsNode,

    /// The Pod is a storage daemon that is pinned to its node, and the other daemons are enough to keep serving.
    #[strum(to_string = "the Pod belongs to the node, and {system} has enough other daemons to keep serving")]
    StorageServesWithoutIt { system: &'static str, vendor_code: &'static str },

    /// The Pod is a storage daemon that is pinned to its node, and too few other daemons are left to keep serving.
    #[strum_discriminants(strum(serialize = "storage-loses-quorum"))]
    #[strum(
        to_string = "{system} loses its quorum: too few of its daemons are left, and this one cannot move"
    )]
    StorageLosesQuorum { system: &'static str },

    // These causes say what a release does.
    /// The node is released before the Pod's toleration ends, and the release evicts the Pod.
    #[strum_discriminants(strum(serialize = "evicted-by-release"))]
    #[strum(to_string = "the node is released at {at} s, which evicts the Pod")]
    EvictedByRelease { at: i64 },

    /// A release of the node ends the wait that the earlier causes describe.
    #[strum_discriminants(strum(serialize = "freed-by-release"))]
    #[strum(to_string = "the release at {at} s ends that wait within {within} s")]
    FreedByRelease { at: i64, within: i64 },

    /// The fencer has just released the node, and Kubernetes is about to move the Pod.
    #[strum_discriminants(strum(serialize = "released-by-fencer"))]
    #[strum(to_string = "the fencer has released the node, so Kubernetes moves the Pod within about 30 s")]
    ReleasedByTheFencer,

    /// The fencer keeps the Pod on the node, because a release would lose the Pod's data.
    #[strum_discriminants(strum(serialize = "kept-by-fencer"))]
    #[strum(to_string = "the fencer keeps the Pod on the node, because a release would lose its data")]
    KeptByTheFencer,

    /// The Pod tolerates every taint, so even a release does not remove it.
    #[strum_discriminants(strum(serialize = "outlasts-release"))]
    #[strum(to_string = "the Pod tolerates every taint, so even a release does not remove it")]
    OutlastsRelease,

    /// The storage system is set to force-delete a dead node's Pods, which ends the wait that the earlier causes
    /// describe.
    #[strum(
        to_string = "{vendor} force-deletes the Pod after its grace period of {grace} s, which ends that wait"
    )]
    FreedByStorage { vendor: &'static str, vendor_code: &'static str, grace: i64 },

    // These causes say what the Pod's controller does.
    /// The Pod has no controller, so nothing recreates it.
    #[strum_discriminants(strum(serialize = "no-controller"))]
    #[strum(to_string = "the Pod has no controller, so nothing recreates it")]
    NoController,

    /// The control plane or its quorum goes down with the nodes, so nothing replaces the Pod.
    #[strum_discriminants(strum(serialize = "control-plane-down"))]
    #[strum(to_string = "{what} is down too, so nothing replaces the Pod")]
    ControlPlaneDown { what: &'static str },

    /// The quorum is lost if the data store runs on the control-plane nodes, and outlive cannot tell whether it does.
    #[strum_discriminants(strum(serialize = "control-plane-may-be-down"))]
    #[strum(
        to_string = "if the data store runs on the control-plane nodes, {what} is down too, and nothing replaces the Pod"
    )]
    ControlPlaneMayBeDown { what: &'static str },

    /// An operator owns the Pod, and outlive does not know what that operator does.
    #[strum_discriminants(strum(serialize = "operator-decides"))]
    #[strum(to_string = "the operator of {kind} {quoted_name} decides what happens to the Pod")]
    OperatorDecides { kind: String, quoted_name: String },

    /// The Pod is a database's primary, and its operator promotes a standby on another node.
    #[strum_discriminants(strum(serialize = "standby-promoted"))]
    #[strum(
        to_string = "{vendor} promotes a standby once the Pod is not Ready, which takes up to {within} s"
    )]
    StandbyPromoted { vendor: &'static str, within: i64 },

    /// The Pod is a database's primary, and its operator switches over to a standby when the node is cordoned.
    #[strum_discriminants(strum(serialize = "switches-over"))]
    #[strum(
        to_string = "{vendor} switches over to a standby when the node is cordoned, which takes up to {within} s"
    )]
    SwitchesOver { vendor: &'static str, within: i64 },

    /// The Pod is a database's primary, and no standby on another node is Ready to be promoted.
    #[strum_discriminants(strum(serialize = "no-standby-ready"))]
    #[strum(to_string = "no standby can be promoted, because none is Ready: {pods}")]
    NoStandbyReady { pods: String },

    /// The Pod is a database's standby. It stays away while its node is down, and the database serves without it.
    #[strum_discriminants(strum(serialize = "database-serves"))]
    #[strum(to_string = "the Pod is a standby, and the database serves without it")]
    DatabaseServesWithoutIt,

    /// The Pod's operator creates the new Pod only after the old one is gone, and the old one stays Terminating.
    #[strum_discriminants(strum(serialize = "operator-waits"))]
    #[strum(to_string = "Pod {pod} stays Terminating, and {vendor} does not replace it until it is gone")]
    OperatorWaits { vendor: &'static str, pod: String },

    /// Only the Pod's operator can promote a standby, and outlive found no Pod of that operator.
    #[strum_discriminants(strum(serialize = "operator-not-found"))]
    #[strum(
        to_string = "only the operator of {vendor} can promote a standby, and outlive found no Pod of it"
    )]
    OperatorNotFound { vendor: &'static str },

    /// The Pod serves a shared volume, and the storage system replaces it as soon as its node is not Ready.
    #[strum_discriminants(strum(serialize = "file-server-replaced"))]
    #[strum(
        to_string = "{vendor} force-deletes the Pod as soon as its node is not Ready, and makes a new one"
    )]
    FileServerReplaced { vendor: &'static str },

    /// The storage system needs time of its own to move a volume to another node.
    #[strum_discriminants(strum(serialize = "storage-steps"))]
    #[strum(to_string = "{system} then needs {earliest} to {latest} s to move the volume")]
    StorageSteps { system: &'static str, earliest: i64, latest: i64 },

    /// The Pod runs a virtual machine, which starts again only if its run strategy says so. outlive does not read that.
    #[strum_discriminants(strum(serialize = "machine-restarts"))]
    #[strum(to_string = "the machine then starts again, if its runStrategy is Always or RerunOnFailure")]
    MachineRestarts,

    /// outlive did not read the Pod's controller.
    #[strum_discriminants(strum(serialize = "controller-unread"))]
    #[strum(to_string = "the Pod's controller, {kind} {quoted_name}, was not read")]
    ControllerUnread { kind: String, quoted_name: String },

    /// A StatefulSet creates the new Pod only after the old one is gone, and the old one stays Terminating.
    #[strum_discriminants(strum(serialize = "statefulset-waits"))]
    #[strum(
        to_string = "Pod {pod} stays Terminating, and the StatefulSet cannot replace it until it is gone"
    )]
    StatefulSetWaits { pod: String },

    /// A StatefulSet's Pod has a grace period of 0, so it is replaced with no proof that it has stopped.
    #[strum_discriminants(strum(serialize = "replaced-unconfirmed"))]
    #[strum(
        to_string = "the grace period is 0, so the Pod is replaced at once. If the node has only lost its network, both Pods run"
    )]
    ReplacedUnconfirmed,

    /// A Deployment with the strategy Recreate is rolling out, and waits for the old Pod to end.
    #[strum_discriminants(strum(serialize = "recreate-waits"))]
    #[strum(to_string = "a Recreate rollout waits for Pod {pod} to end, and starts no new Pod until then")]
    RecreateWaits { pod: String },

    /// The Job counts the Pod as failed, and uses one retry.
    #[strum_discriminants(strum(serialize = "job-retries"))]
    #[strum(to_string = "the Job uses one of its retries")]
    JobRetries,

    /// The Job has no retry left, so it fails.
    #[strum_discriminants(strum(serialize = "job-fails"))]
    #[strum(
        to_string = "the Job fails, because it then has more failed Pods ({failures}) than its {field} allows"
    )]
    JobFails { failures: usize, field: &'static str },

    /// The Job's failure rules or its deadline may fail it, and outlive does not model those.
    #[strum_discriminants(strum(serialize = "job-undecided"))]
    #[strum(to_string = "the Job's failure rules or its deadline decide whether it runs again")]
    JobUndecided,

    /// The Job replaces a Pod only after it has ended, and a dead node never reports that.
    #[strum_discriminants(strum(serialize = "job-waits"))]
    #[strum(to_string = "the Job waits for Pod {pod} to end, and a dead node never reports that")]
    JobWaits { pod: String },

    /// The Job cannot end, so its CronJob, which has `concurrencyPolicy: Forbid`, skips every later run.
    #[strum_discriminants(strum(serialize = "forbid-waits"))]
    #[strum(
        to_string = "the Job cannot end while Pod {pod} is Terminating, so its CronJob (Forbid) skips every later run"
    )]
    ForbidWaits { pod: String },

    /// A ResourceQuota is full until Kubernetes stops counting the old Pod, some time after its grace period.
    #[strum_discriminants(strum(serialize = "quota-full"))]
    #[strum(
        to_string = "quota {quoted_quota} is full until it stops counting the old Pod, {earliest} to {latest} s later"
    )]
    QuotaFull { quoted_quota: String, earliest: i64, latest: i64 },

    /// A ResourceQuota on `count/pods` is full for as long as the Terminating Pod exists.
    #[strum_discriminants(strum(serialize = "quota-counts-objects"))]
    #[strum(to_string = "quota {quoted_quota} is full, because count/pods still counts the Terminating Pod")]
    QuotaCountsObjects { quoted_quota: String },

    /// A ResourceQuota with scopes is full, and outlive cannot tell whether it covers the Pod.
    #[strum_discriminants(strum(serialize = "quota-scoped"))]
    #[strum(
        to_string = "quota {quoted_quota} is full, and outlive cannot tell whether its scopes cover the Pod"
    )]
    QuotaScoped { quoted_quota: String },

    /// The namespace enforces a Pod Security level that the Pod does not meet, so its replacement is refused.
    #[strum_discriminants(strum(serialize = "pod-security-refuses"))]
    #[strum(
        to_string = "the namespace enforces Pod Security level {level}, which refuses the new Pod: {what}"
    )]
    PodSecurityRefuses { level: &'static str, what: &'static str },

    /// The controller already reports that it cannot create Pods.
    #[strum_discriminants(strum(serialize = "creation-fails"))]
    #[strum(to_string = "the {kind} already fails to create Pods: {message}")]
    CreationFails { kind: &'static str, message: String },

    /// A ResourceQuota is below what the namespace uses, so it refuses a replacement even after the old Pod is gone.
    #[strum_discriminants(strum(serialize = "quota-too-small"))]
    #[strum(
        to_string = "quota {quoted_quota} has too little {resource} for all the new Pods, even after the old ones are gone"
    )]
    QuotaTooSmall { quoted_quota: String, resource: String },

    /// A ResourceQuota counts a request or a limit that a container does not set, and no LimitRange gives a default.
    #[strum_discriminants(strum(serialize = "quota-needs-amount"))]
    #[strum(
        to_string = "quota {quoted_quota} refuses the new Pod, because a container does not set {resource}"
    )]
    QuotaNeedsAmount { quoted_quota: String, resource: String },

    /// A LimitRange does not allow the requests or the limits of the new Pod.
    #[strum_discriminants(strum(serialize = "limit-range-refuses"))]
    #[strum(to_string = "LimitRange {quoted_name} refuses the new Pod: {what}")]
    LimitRangeRefuses { quoted_name: String, what: String },

    /// A Pod of the same template cannot start now, so the replacement is likely to fail too.
    #[strum_discriminants(strum(serialize = "sibling-cannot-start"))]
    #[strum(to_string = "Pod {pod} cannot start ({reason}), and the new Pod is made from the same template")]
    SiblingCannotStart { pod: String, reason: &'static str },

    /// A finalizer keeps the old Pod and its name after a release, and outlive cannot tell when it is removed.
    #[strum_discriminants(strum(serialize = "held-by-finalizer"))]
    #[strum(
        to_string = "finalizer {quoted_finalizer} keeps the old Pod, even after a release, until its controller removes it"
    )]
    HeldByFinalizer { quoted_finalizer: String },

    /// A claim that is not bound yet has selected the dead node, and the scheduler keeps to that choice.
    #[strum_discriminants(strum(serialize = "claim-selected-node"))]
    #[strum(
        to_string = "claim {quoted_claim} is still being provisioned for {node}, so the scheduler tries no other node"
    )]
    ClaimSelectedNode { quoted_claim: String, node: String },

    /// The new Pod can get a node that lacks the CSI driver of its volume, because the scheduler does not check that.
    #[strum_discriminants(strum(serialize = "driver-missing"))]
    #[strum(
        to_string = "the scheduler can put the new Pod on {nodes}, where CSI driver {driver} does not run"
    )]
    DriverMissing { driver: String, nodes: String },

    /// Several Pods share a ReadWriteOnce claim, and nothing keeps their replacements on one node.
    #[strum_discriminants(strum(serialize = "shared-claim"))]
    #[strum(
        to_string = "Pod {pod} also uses claim {quoted_claim}, which attaches to one node only. If the new Pods get different nodes, one never starts"
    )]
    SharedClaim { quoted_claim: String, pod: String },

    /// The template has changed since the Pod was made, so the forecast places the new Pod by the template.
    #[strum_discriminants(strum(serialize = "template-differs"))]
    #[strum(
        to_string = "the template has changed since the Pod was made, and the new Pod follows the template"
    )]
    TemplateDiffers,

    // These causes say what happens to the Pod's volumes.
    /// A volume stays attached to the dead node, so the new Pod waits with a Multi-Attach error.
    #[strum_discriminants(strum(serialize = "multi-attach"))]
    #[strum(to_string = "{label} stays attached to the dead node: the new Pod waits on Multi-Attach")]
    MultiAttach { label: String },

    /// Kubernetes detaches a volume by force, 6 minutes after the old Pod is gone.
    #[strum_discriminants(strum(serialize = "forced-detach"))]
    #[strum(to_string = "{label} is detached by force 6 minutes after the Pod is gone")]
    ForcedDetach { label: String },

    /// A claim is ReadWriteOncePod, and the Terminating Pod still holds it.
    #[strum_discriminants(strum(serialize = "one-pod-claim"))]
    #[strum(to_string = "{label} is ReadWriteOncePod, and the Terminating Pod still holds it")]
    OnePodClaim { label: String },

    /// Nothing limits a ReadWriteOnce claim to one node. If the machine still runs, both Pods write to it.
    #[strum_discriminants(strum(serialize = "second-writer"))]
    #[strum(
        to_string = "nothing limits {label} to one node. If the machine still runs, both Pods write to it"
    )]
    SecondWriter { label: String },

    /// The new Pod mounts a disk that nothing takes away from the old node. If the machine still runs, both nodes
    /// write to it.
    #[strum_discriminants(strum(serialize = "unfenced-volume"))]
    #[strum(
        to_string = "the new Pod mounts {label} while the old node still has it. If the machine still runs, both nodes write to it"
    )]
    UnfencedVolume { label: String },

    /// The data in a hostPath stays on the dead node, so the new Pod starts with no data or with older data.
    #[strum_discriminants(strum(serialize = "host-data"))]
    #[strum(
        to_string = "the data in {label} stays on the dead node, so the new Pod starts with no data or with older data"
    )]
    HostData { label: String },

    /// A device stays on the dead node, so the new Pod finds no device or a different one.
    #[strum_discriminants(strum(serialize = "host-device"))]
    #[strum(
        to_string = "the Pod needs the device at {label}. On another node it finds no device, or a different one"
    )]
    HostDevice { label: String },

    /// A volume has no more replicas than there are dead nodes, and outlive does not know where they are.
    #[strum_discriminants(strum(serialize = "few-copies"))]
    #[strum(
        to_string = "{label} may have no replica left: it has only {replicas}, and outlive cannot see where"
    )]
    FewCopies { label: String, replicas: usize },

    /// A claim is being deleted. It disappears with the old Pod, and no new Pod can use it.
    #[strum_discriminants(strum(serialize = "claim-deleted"))]
    #[strum(
        to_string = "claim {quoted_claim} is being deleted. It disappears with the old Pod, and no new Pod can use it"
    )]
    ClaimDeleted { quoted_claim: String },

    /// outlive did not read a claim or its volume, or the claim is not bound.
    #[strum_discriminants(strum(serialize = "volume-unread"))]
    #[strum(to_string = "{label} or its volume was not read, or it is not bound")]
    VolumeUnread { label: String },

    // These causes say whether another node takes the new Pod.
    /// A node selector, a node affinity or a local volume pins the Pod to the dead node.
    #[strum_discriminants(strum(serialize = "pinned"))]
    #[strum(to_string = "{pin}")]
    Pinned { pin: NodePin },

    /// The Pod template sets `nodeName`, so every new Pod goes to the dead node.
    #[strum_discriminants(strum(serialize = "bound-by-node-name"))]
    #[strum(to_string = "{pin}, so every new Pod goes to the same node")]
    BoundByNodeName { pin: NodePin },

    /// No other node can take the new Pod. The sentence gives the scheduler's reasons.
    #[strum_discriminants(strum(serialize = "no-room"))]
    #[strum(to_string = "no other node can take the Pod: {why}")]
    Unschedulable { why: Unschedulable },

    /// The new Pod fits only if the scheduler preempts other Pods. The sentence names the likely ones.
    #[strum_discriminants(strum(serialize = "needs-preemption"))]
    #[strum(
        to_string = "the Pod fits only if the scheduler stops Pods of lower priority on a healthy node, probably {victims}"
    )]
    NeedsPreemption { victims: String },

    /// Two workloads need the last free capacity at the same time, and outlive cannot tell which gets it.
    #[strum_discriminants(strum(serialize = "race-for-room"))]
    #[strum(
        to_string = "another workload needs the same free capacity at the same time, and only one of them gets it"
    )]
    RaceForRoom,

    /// A required affinity ties the new Pod to the old one, and the scheduler may not try again when the old one is
    /// removed.
    #[strum_discriminants(strum(serialize = "affinity-to-dead-pod"))]
    #[strum(
        to_string = "the new Pod's affinity ties it to the old Pod. When that is removed, the scheduler may not try again"
    )]
    AffinityToDeadPod,

    /// The Pod tolerates the dead node's NoSchedule taint, so the new Pod may be scheduled there again.
    #[strum_discriminants(strum(serialize = "may-return-to-dead-node"))]
    #[strum(
        to_string = "the Pod tolerates the dead node's NoSchedule taint, so the new Pod may be scheduled there again"
    )]
    MayReturnToDeadNode,

    /// The Pod tolerates a cordon, so the new Pod may be scheduled on the drained node again.
    #[strum_discriminants(strum(serialize = "may-return-to-drained-node"))]
    #[strum(to_string = "the Pod tolerates a cordon, so the new Pod may be scheduled on the same node")]
    MayReturnToDrainedNode,

    /// An image has `imagePullPolicy: Never`, and a node that may take the new Pod does not list it.
    #[strum_discriminants(strum(serialize = "never-pulled"))]
    #[strum(
        to_string = "image {image} is never pulled, and the Pod may move to a node that does not list it"
    )]
    NeverPulled { image: String },

    /// A required affinity selects namespaces by their labels, and outlive did not read the namespaces.
    #[strum_discriminants(strum(serialize = "namespaces-unread"))]
    #[strum(
        to_string = "a required affinity selects namespaces by their labels, and the namespaces were not read"
    )]
    NamespacesUnread,

    /// The Pod uses a feature that outlive does not model, such as another scheduler or a scheduling gate.
    #[strum_discriminants(strum(serialize = "not-modelled"))]
    #[strum(to_string = "the Pod uses {what}, and outlive cannot forecast that")]
    NotModelled { what: &'static str },

    // These causes say what else must be back first. `need` names it, and `state` says what has become of it.
    /// The new Pod cannot be created while a fail-closed webhook that covers it is down.
    #[strum_discriminants(strum(serialize = "waits-for-webhook"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForWebhook { need: String, state: String },

    /// An OrderedReady StatefulSet creates the new Pod only after its lower ordinals are Ready.
    #[strum_discriminants(strum(serialize = "waits-for-ordinal"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForOrdinal { need: String, state: String },

    /// The new Pod cannot start while the attacher of its CSI driver is down.
    #[strum_discriminants(strum(serialize = "waits-for-attacher"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForAttacher { need: String, state: String },

    /// The new Pod cannot pull its image while a registry in the cluster is down.
    #[strum_discriminants(strum(serialize = "waits-for-registry"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForRegistry { need: String, state: String },

    /// The Pod cannot work while the NFS, SMB or iSCSI server of one of its volumes is down.
    #[strum_discriminants(strum(serialize = "waits-for-file-server"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForFileServer { need: String, state: String },

    /// The Pod cannot work, because every replica of one of its volumes is on a node that is down.
    #[strum_discriminants(strum(serialize = "waits-for-copy"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForReplica { need: String, state: String },

    /// The Pod cannot work while a Service that its annotation `outlive.dev/needs` names is down.
    #[strum_discriminants(strum(serialize = "waits-for-service"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForService { need: String, state: String },

    /// The new Pod cannot start while cluster DNS is down, because its CSI driver or its init container looks up a Service.
    #[strum_discriminants(strum(serialize = "waits-for-dns"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForDns { need: String, state: String },

    /// The new Pod cannot start while a Service that one of its init containers names is down.
    #[strum_discriminants(strum(serialize = "init-container-waits"))]
    #[strum(to_string = "its init container waits for {need}, {state}")]
    InitContainerWaits { need: String, state: String },

    /// The Pod cannot work on any node, because the storage system of one of its volumes has lost too many of its daemons.
    #[strum_discriminants(strum(serialize = "waits-for-storage-quorum"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForStorageQuorum { need: String, state: String },

    /// The Pod is not replaced while its operator is down.
    #[strum_discriminants(strum(serialize = "waits-for-operator"))]
    #[strum(to_string = "it waits for {need}, {state}")]
    WaitsForOperator { need: String, state: String },

    /// Only the replica that holds a Lease works. Another replica takes over when that Lease has run out.
    #[strum_discriminants(strum(serialize = "standby-waits-for-lease"))]
    #[strum(
        to_string = "only the holder of Lease {lease} works, and a standby takes over after about {seconds} s"
    )]
    StandbyWaitsForLease { lease: String, seconds: i64 },

    /// Only the replica that holds a Lease works, and no other replica can take that Lease without the control plane.
    #[strum_discriminants(strum(serialize = "lease-cannot-move"))]
    #[strum(
        to_string = "only the holder of Lease {lease} works, and no standby can take it without the control plane"
    )]
    LeaseCannotMove { lease: String },

    /// Workloads wait for each other in a cycle, so none of them comes back. The sentence shows each step.
    #[strum_discriminants(strum(serialize = "circle"))]
    #[strum(to_string = "it waits in a cycle: {path}")]
    Cycle { path: String },

    // These causes appear only during an outage.
    /// The workload has all its replicas on other nodes, and only the old Pod's object is left.
    #[strum_discriminants(strum(serialize = "already-replaced"))]
    #[strum(
        to_string = "all replicas run on other nodes. Pod {pod} stays Terminating until the node returns or is released"
    )]
    AlreadyReplaced { pod: String },

    /// A Pod that was created after the node went down is starting.
    #[strum_discriminants(strum(serialize = "starting"))]
    #[strum(to_string = "the new Pod {pod} is starting, and is not Ready yet")]
    Starting { pod: String },

    /// A Pod that was created after the node went down fails to start, or takes too long.
    #[strum_discriminants(strum(serialize = "fails-to-start"))]
    #[strum(to_string = "the new Pod {pod} fails to start, or starts slowly")]
    FailsToStart { pod: String },

    /// A new Pod should be Ready by now, so something that outlive does not model is in its way.
    #[strum_discriminants(strum(serialize = "overdue"))]
    #[strum(to_string = "a new Pod should be Ready by now, but none is")]
    Overdue,

    /// The Pod should have been evicted by now, so something may have refused its deletion.
    #[strum_discriminants(strum(serialize = "eviction-overdue"))]
    #[strum(
        to_string = "Pod {pod} should be evicted by now, but is not. Kubernetes does not repeat an eviction that was refused"
    )]
    EvictionOverdue { pod: String },

    /// The new Pod exists, and the scheduler has refused it for a reason that the forecast did not expect.
    #[strum_discriminants(strum(serialize = "not-scheduled"))]
    #[strum(to_string = "the scheduler finds no node for the new Pod {pod}")]
    NotScheduled { pod: String },

    /// One of the stuck Pod's volumes is still attached to the dead node.
    #[strum_discriminants(strum(serialize = "still-attached"))]
    #[strum(to_string = "{attachment} is still on the dead node")]
    StillAttached { attachment: String },

    /// The new Pod exists, and waits for a volume that is still attached to a dead or deleted node.
    #[strum_discriminants(strum(serialize = "waits-on-multi-attach"))]
    #[strum(to_string = "Pod {pod} waits on Multi-Attach: {attachment} is still on {node}")]
    WaitsOnMultiAttach { pod: String, attachment: String, node: String },

    /// The old Pod is gone, and Kubernetes detaches its volume by force 6 minutes after that.
    #[strum_discriminants(strum(serialize = "detach-under-way"))]
    #[strum(
        to_string = "the old Pod is gone, and Kubernetes detaches the volume by force 6 minutes after that"
    )]
    DetachUnderWay,

    /// The new Pod waits for a volume to be attached, and outlive cannot see which node has that volume.
    #[strum_discriminants(strum(serialize = "not-attached-yet"))]
    #[strum(
        to_string = "Pod {pod} waits for volume {volume} to be attached. If a deleted Node had it, that takes up to 6 minutes"
    )]
    NotAttachedYet { pod: String, volume: String },

    /// A required affinity tied the new Pod to the old one, and the scheduler has not tried again since the old one
    /// was removed.
    #[strum_discriminants(strum(serialize = "scheduler-asleep"))]
    #[strum(
        to_string = "the affinity of Pod {pod} tied it to the old Pod, and the scheduler has not tried again"
    )]
    SchedulerAsleep { pod: String },

    /// The Pod's Node object was deleted, and Kubernetes removes the Pod in about a minute.
    #[strum_discriminants(strum(serialize = "node-deleted"))]
    #[strum(
        to_string = "the Node was deleted. Pod {pod} may show Running, but Kubernetes removes it in about a minute"
    )]
    NodeDeleted { pod: String },

    /// Kubernetes detaches the volumes by force 6 minutes after it removes the Pod of a deleted Node.
    #[strum_discriminants(strum(serialize = "detach-after-removal"))]
    #[strum(to_string = "Kubernetes detaches its volumes by force 6 minutes after that")]
    DetachAfterRemoval,

    /// The Pod's Node object was deleted, and the Pod has no controller to recreate it.
    #[strum_discriminants(strum(serialize = "lost-with-node"))]
    #[strum(to_string = "the Node was deleted, and the Pod has no controller to recreate it")]
    LostWithItsNode,

    /// The new Pod is pinned to a node that the cluster does not have.
    #[strum_discriminants(strum(serialize = "pinned-to-missing-node"))]
    #[strum(to_string = "{pin}, and the cluster has no such node")]
    PinnedToMissingNode { pin: NodePin },
}

/// A report treats a cause according to its part in the explanation.
#[derive(PartialEq)]
pub(crate) enum CausePart {
    /// The cause only says when the Pod leaves its node. Nothing waits because of it.
    Eviction,
    /// The cause only adds to the cause before it.
    Detail,
    /// The old Pod is gone, and the cause is about the new one.
    NewPod,
    /// The cause can explain the outcome by itself.
    Main,
}

impl Cause {
    pub fn code(&self) -> &'static str {
        if let Self::StorageServesWithoutIt { vendor_code, .. } | Self::FreedByStorage { vendor_code, .. } =
            self
        {
            return vendor_code;
        }
        CauseKind::from(self).into()
    }

    pub(crate) fn part(&self) -> CausePart {
        use CauseKind::*;
        match CauseKind::from(self) {
            EvictedAfter | EvictedAtOnce | EvictedByRelease | Drained | JobRetries => CausePart::Eviction,
            StillAttached | SecondWriter | DetachUnderWay | DetachAfterRemoval | TaintQueue
            | EvictionQueue | LeaseCannotMove | NoStandbyReady | StandbyWaitsForLease | TemplateDiffers
            | MachineRestarts | StorageSteps => CausePart::Detail,
            Starting | FailsToStart | NotAttachedYet => CausePart::NewPod,
            NeverEvicted
            | EvictionStopped
            | BelongsToItsNode
            | StorageServesWithoutIt
            | StorageLosesQuorum
            | FreedByRelease
            | ReleasedByTheFencer
            | KeptByTheFencer
            | OutlastsRelease
            | FreedByStorage
            | NoController
            | ControlPlaneDown
            | ControlPlaneMayBeDown
            | OperatorDecides
            | ControllerUnread
            | StatefulSetWaits
            | ReplacedUnconfirmed
            | RecreateWaits
            | JobFails
            | JobUndecided
            | JobWaits
            | ForbidWaits
            | QuotaFull
            | QuotaCountsObjects
            | QuotaScoped
            | MultiAttach
            | ForcedDetach
            | OnePodClaim
            | UnfencedVolume
            | HostData
            | HostDevice
            | FewCopies
            | ClaimDeleted
            | VolumeUnread
            | Pinned
            | BoundByNodeName
            | Unschedulable
            | NeedsPreemption
            | RaceForRoom
            | AffinityToDeadPod
            | MayReturnToDeadNode
            | MayReturnToDrainedNode
            | NeverPulled
            | NamespacesUnread
            | NotModelled
            | WaitsForWebhook
            | WaitsForOrdinal
            | WaitsForAttacher
            | WaitsForRegistry
            | WaitsForFileServer
            | WaitsForReplica
            | WaitsForService
            | Cycle
            | AlreadyReplaced
            | Overdue
            | WaitsOnMultiAttach
            | SchedulerAsleep
            | NodeDeleted
            | LostWithItsNode
            | PinnedToMissingNode
            | WaitsForOperator
            | WaitsForStorageQuorum
            | InitContainerWaits
            | WaitsForDns
            | WebhookRefusesDeletion
            | WebhookRefusesLeases
            | WebhookRefusesTaint
            | NotScheduled
            | EvictionOverdue
            | SharedClaim
            | DriverMissing
            | ClaimSelectedNode
            | HeldByFinalizer
            | SiblingCannotStart
            | LimitRangeRefuses
            | QuotaNeedsAmount
            | QuotaTooSmall
            | CreationFails
            | PodSecurityRefuses
            | FileServerReplaced
            | OperatorNotFound
            | OperatorWaits
            | DatabaseServesWithoutIt
            | SwitchesOver
            | StandbyPromoted => CausePart::Main,
        }
    }
}
