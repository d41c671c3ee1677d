//! Why the fencer does nothing to a node just now.
//!
//! To add a reason, give it an entry in [`WaitReason`], and return it from a decision. The compiler then asks for
//! its row in [`WaitCode::properties`], and for its arm in [`WaitReason::due`]. To bring `docs/fence-codes.md` up to
//! date, run `OUTLIVE_UPDATE=1 cargo test --lib generated`.
//!
//! `proof.rs` returns the reasons of an outage. If a reason can be known while the node is still healthy, the status
//! must know it too, or it would call the node covered. So put such a reason into a check that `proof.rs` and
//! `status/coverage.rs` both call: `NodeView::check_trust` for a node's power devices, `power_off_limits::check_node`
//! for a power-off, and `arming::check_trust` for a watchdog.

use std::time::Duration;

use jiff::Timestamp;
use outlive_model::cluster::PodLoss;
use outlive_model::text::few;

use crate::watchdog::lease::{OPT_IN_LABEL, WatchdogFault, WatchdogFaultKind};

/// Each entry has three parts:
///
/// - The comment explains the reason to users, in `docs/fence-codes.md`.
/// - The sentence follows the node's name in the status and in Events, so "it" is the node. If the reason has a `due`
///   time, the status appends words such as "in 20 s".
/// - The code names the reason in JSON, in the stored reports and in the metrics. A published code never changes.
#[derive(Debug, Clone, PartialEq, thiserror::Error, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(WaitCode),
    doc = "A [`WaitReason`] without its details, which is what a stored report keeps."
)]
#[strum_discriminants(derive(
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray
))]
pub enum WaitReason {
    /// The node sends heartbeats, so there is nothing to do. The status shows no reason for such a node.
    #[error("it sends heartbeats")]
    #[strum_discriminants(strum(serialize = "heard"))]
    Healthy,

    /// The configuration has no entry for the node.
    #[error("the configuration gives it no device")]
    #[strum_discriminants(strum(serialize = "no-device"))]
    NoDevice,

    /// The node's entry has no `power` list, so the fencer cannot switch the machine off.
    #[error("it has no device that can switch it off")]
    #[strum_discriminants(strum(serialize = "no-power-device"))]
    NoPowerDevice,

    /// The configuration names a node that the cluster does not have. Check the spelling.
    #[error("the configuration names it, but the cluster has no such node")]
    #[strum_discriminants(strum(serialize = "no-such-node"))]
    NoSuchNode,

    /// The node's `power` list has not passed `outlive fence test`, and is not `verified`.
    #[error("its wiring is not tested; run: outlive fence test --drain {node}")]
    #[strum_discriminants(strum(serialize = "untested"))]
    Untested { node: String },

    /// The fencer has seen that a device does not power this node. Correct the cables or the entry, and run
    /// `outlive fence test`.
    #[error(
        "its wiring was shown to be wrong; check its cables and its entry, and run: outlive fence test {node}"
    )]
    #[strum_discriminants(strum(serialize = "distrusted"))]
    Distrusted { node: String },

    /// Two running replicas of the fencer have different `power` lists for the node. This is normal for up to two
    /// minutes after you change the configuration.
    #[error(
        "the replicas of the fencer have different devices for it; a new configuration takes up to two minutes \
         to reach each"
    )]
    #[strum_discriminants(strum(serialize = "wirings-differ"))]
    WiringsDiffer,

    /// `outlive fence test` is running for the node.
    #[error("it is being tested")]
    #[strum_discriminants(strum(serialize = "under-test"))]
    UnderTest,

    /// The fencer has not read the node's devices yet, or does not know yet whether their meters work.
    #[error("its devices have not been read yet")]
    #[strum_discriminants(strum(serialize = "not-read-yet"))]
    NotReadYet,

    /// A device does not answer, or answers with an error. A device that is out of reach does not count as Off.
    #[error("{device} cannot be read: {cause}")]
    #[strum_discriminants(strum(serialize = "device-unreadable"))]
    Unreadable { device: String, cause: String },

    /// A different device answers at the address of a trusted one, for example because DHCP swapped two addresses.
    /// If you replaced the device, run `outlive fence test`.
    #[error(
        "a different device now answers as {device}; give each device its old address back, or, if you replaced \
         it, run: outlive fence test {node}"
    )]
    #[strum_discriminants(strum(serialize = "device-changed"))]
    DeviceChanged { device: String, node: String },

    /// Reading the Node and its devices takes longer than 5 s. The fencer acts only on a reading that is newer than
    /// that.
    #[error("reading its Node and its devices takes over 5 s, so each reading is too old to act on")]
    #[strum_discriminants(strum(serialize = "slow-reading"))]
    SlowReading,

    /// The devices read Off once. The fencer needs a second reading, at least a second later.
    #[error("its device reads Off, and the fencer reads it once more to be sure")]
    #[strum_discriminants(strum(serialize = "confirming-off"))]
    ConfirmingOff,

    /// A `command` device may report Off for a machine that is only suspended. Its Off counts only after the
    /// fencer's own command, or if the node has `neverPaused: true`.
    #[error(
        "a fence agent may report Off for a machine that is only suspended; if this machine is never suspended \
         or paused, set \"neverPaused: true\" for it"
    )]
    #[strum_discriminants(strum(serialize = "may-be-paused"))]
    MayBePaused,

    /// Home Assistant's states do not prove that the machine is off, or would not prove it after a power-off.
    #[error("{device} gives no proof of power-off: {cause}")]
    #[strum_discriminants(strum(serialize = "off-unproven"))]
    OffUnproven { device: String, cause: String },

    /// The node's power is switched through a Home Assistant that runs on the same node.
    #[error(
        "Home Assistant runs on this node ({0}), and would lose power with it; run Home Assistant elsewhere, or \
         give this node another device or a watchdog"
    )]
    #[strum_discriminants(strum(serialize = "home-assistant-on-node"))]
    HomeAssistantOnNode(String),

    /// The devices read Off, but a program on the node has renewed a Lease in the last 10 s.
    #[error("its device reads Off, but a program there renewed the lease {0} just now")]
    #[strum_discriminants(strum(serialize = "program-runs"))]
    ProgramRuns(String),

    /// The mode is `observe`, so the fencer only records what it would do.
    #[error("the fencer only observes; under enforce it would {would}")]
    #[strum_discriminants(strum(serialize = "observing"))]
    Observing { would: &'static str },

    /// Someone ran `outlive fence pause`. `outlive fence resume` ends the pause early.
    #[error("the fencer is paused until {}; outlive fence resume ends that", time(*.until))]
    #[strum_discriminants(strum(serialize = "paused"))]
    Paused { until: Timestamp },

    /// Someone ran `outlive fence pause --node` for this node. `outlive fence resume --node` ends the pause early.
    #[error("its fencing is paused until {}; outlive fence resume --node {node} ends that", time(*.until))]
    #[strum_discriminants(strum(serialize = "node-paused"))]
    NodePaused { node: String, until: Timestamp },

    /// Every replica of the fencer runs on this node, and would die with it.
    #[error("no replica of the fencer runs on another node")]
    #[strum_discriminants(strum(serialize = "no-other-replica"))]
    NoOtherReplica,

    /// The fencer's ServiceAccount lacks a permission that a release needs. Apply `manifests/fence.yaml` again, and
    /// `watchdog.yaml` if you use it.
    #[error("the fencer's account may not {}", few(.0))]
    #[strum_discriminants(strum(serialize = "no-rights"))]
    NoPermissions(Vec<String>),

    /// No API server has answered the fencer in the last 5 s.
    #[error("no API server answers")]
    #[strum_discriminants(strum(serialize = "no-api-server"))]
    NoApiServer,

    /// A call to the API server fails. The fencer repeats it every second.
    #[error("a call to the API server fails: {0}")]
    #[strum_discriminants(strum(serialize = "call-fails"))]
    CallFails(String),

    /// The ConfigMap `outlive-fence-state` is damaged, or has a later version. The fencer does nothing until you
    /// repair or delete it.
    #[error("the fencer's state cannot be read: {0}")]
    #[strum_discriminants(strum(serialize = "state-unread"))]
    StateUnreadable(String),

    /// The fencer cannot read the node's Pods or volumes, so it cannot tell what a release would do.
    #[error("its Pods and volumes cannot be read: {0}")]
    #[strum_discriminants(strum(serialize = "holdings-unread"))]
    WorkloadsUnreadable(String),

    /// The machine reads On and may be rebooting, so the fencer waits until `forceAfter`.
    #[error("its device reads On; if it stays silent, it is switched off")]
    #[strum_discriminants(strum(serialize = "not-yet"))]
    NotYet { due: Duration },

    /// The fencer has sent the command to switch off, and the devices do not read Off yet.
    #[error("it was told to switch off, and does not read Off yet")]
    #[strum_discriminants(strum(serialize = "switching-off"))]
    SwitchingOff,

    /// The devices read Off after the fencer's command. Every other node must now send one more heartbeat, which
    /// shows that the fencer hit the right machine.
    #[error(
        "it was switched off, and is released once the other nodes have shown that they still have power"
    )]
    #[strum_discriminants(strum(serialize = "awaiting-heartbeats"))]
    AwaitingHeartbeats,

    /// `outlive drill` is about to cut the node's power, or has just cut it. The fencer switches the power on again
    /// after the release, or at the drill's deadline.
    #[error("a drill cuts its power, and the fencer switches it on again")]
    #[strum_discriminants(strum(serialize = "in-drill"))]
    InDrill,

    /// A release would lose a Pod or its data, and the fencer cannot keep that Pod on the node. Under `onLoss:
    /// wait`, the release waits until Kubernetes evicts the Pod. If Kubernetes would never move the Pod, the
    /// release waits for a person.
    #[error("{pod} would lose {}, {} (onLoss: wait)", .loss.what, end_of_the_wait(.loss))]
    #[strum_discriminants(strum(serialize = "would-lose"))]
    WouldLose { pod: String, loss: PodLoss },

    /// A release would move no Pod and free no volume, so the fencer does not release the node.
    #[error("a release would move none of its Pods to another node")]
    #[strum_discriminants(strum(serialize = "nothing-would-move"))]
    NothingWouldMove,

    /// Someone else set or changed the out-of-service taint, so the fencer leaves it alone. Remove it with `outlive
    /// release NODE --undo`.
    #[error("someone else has released it, so the fencer leaves that taint for outlive release --undo")]
    #[strum_discriminants(strum(serialize = "released-by-another"))]
    ReleasedByAnother,

    /// A program on the node still renews a Lease, as during a restart of k3s. The fencer waits until 300 s,
    /// whatever `forceAfter` says.
    #[error(
        "a program there still renews the lease {lease}, so its kubelet may only be restarting; if it stays \
         silent, it is switched off"
    )]
    #[strum_discriminants(strum(serialize = "may-be-restarting"))]
    MayBeRestarting { lease: String, due: Duration },

    /// A power cut would end a Pod that nothing starts again. Under `onLoss: wait`, the fencer waits until 300 s,
    /// whatever `forceAfter` says.
    #[error("a power cut would end {} for good; if the node stays silent, it is switched off", few(.pods))]
    #[strum_discriminants(strum(serialize = "would-end-pods"))]
    WouldEndPods { pods: Vec<String>, due: Duration },

    /// A server stopped sending heartbeats less than 90 s ago. That server may be this node. A kubelet needs up to
    /// 50 s to find another server.
    #[error(
        "the server {server} fell silent, and kubelets need time to find another; if this node stays silent, it \
         is switched off"
    )]
    #[strum_discriminants(strum(serialize = "server-fell-silent"))]
    ServerFellSilent { server: String, due: Duration },

    /// The machine may be booting, so the fencer waits for `bootGrace`. This applies if the node has sent no
    /// heartbeat since its plug started or came on, since the replica started, since its entry changed, or since
    /// the API server was away for longer than `suspectAfter`. A device that reports no uptime may have lost power
    /// if three readings in a row failed.
    #[error("its device reads On, and it may still be booting; if it stays silent, it is switched off")]
    #[strum_discriminants(strum(serialize = "may-be-booting"))]
    MayBeBooting { due: Duration },

    /// No Pod or volume on the node waits for a release, so the fencer neither switches the machine off nor arms
    /// its watchdog. This is not a fault.
    #[error("it holds nothing that waits for a release: Kubernetes moves its Pods itself")]
    #[strum_discriminants(strum(serialize = "nothing-to-free"))]
    NothingToFree,

    /// The node has the last healthy replica of a volume, so the fencer neither switches the machine off nor arms
    /// its watchdog. At `forceAfter`, the Event `LastCopy` calls a person.
    #[error("it has the last healthy copy of {}, so it is left on; a person must look at the machine", few(.0))]
    #[strum_discriminants(strum(serialize = "last-copy"))]
    LastReplica(Vec<String>),

    /// The node may be running a Ceph mon, and the other healthy mons are no majority. Or it may be running an OSD
    /// while an OSD of another node is down. So the fencer neither switches the machine off nor arms its watchdog.
    /// At `forceAfter`, the Event `LastCopy` calls a person.
    #[error("the storage may stop without {}, so it is left on; a person must look at the machine", few(.0))]
    #[strum_discriminants(strum(serialize = "storage-quorum"))]
    StorageQuorum(Vec<String>),

    /// The fencer powered this machine off less than an hour ago. A replica that restarts counts that hour from its
    /// start.
    #[error("the fencer already switched it off less than an hour ago")]
    #[strum_discriminants(strum(serialize = "forced-within-the-hour"))]
    PoweredOffWithinTheHour,

    /// The fencer is switching off or testing another machine. It switches only one at a time.
    #[error("{0} is being switched, and the fencer switches only one machine at a time")]
    #[strum_discriminants(strum(serialize = "another-machine"))]
    AnotherMachine(String),

    /// The cluster has at most two nodes, so the fencer cannot tell which of them is cut off.
    #[error("with only two nodes, the fencer cannot tell which of them is cut off")]
    #[strum_discriminants(strum(serialize = "too-few-nodes"))]
    TooFewNodes,

    /// No more than half of all nodes are healthy, so this may be a network fault. A node counts only if it sent a
    /// heartbeat after the silent node missed one. It must also have been back for `forceAfter`, or for 120 s if
    /// that is less.
    #[error(
        "only {healthy} of the other {} nodes {} healthy, so this may be a network fault",
        .nodes - 1,
        if *.healthy == 1 { "is" } else { "are" }
    )]
    #[strum_discriminants(strum(serialize = "no-majority"))]
    NoMajority { healthy: usize, nodes: usize },

    /// The node is cordoned, so this may be a planned reboot.
    #[error("it is cordoned, so this may be a planned reboot")]
    #[strum_discriminants(strum(serialize = "cordoned"))]
    Cordoned,

    /// The node's kubelet reported that the machine is shutting down.
    #[error("it said that it is shutting down")]
    #[strum_discriminants(strum(serialize = "shutting-down"))]
    ShuttingDown,

    /// This replica of the fencer runs on the node, so it leaves the node to another replica.
    #[error("this replica of the fencer runs on it")]
    #[strum_discriminants(strum(serialize = "own-node"))]
    OwnNode,

    /// The control plane cannot work without this node: it is the only live server, or the other live members of
    /// etcd are no majority. If no node has the role `etcd`, every `control-plane` node counts as a member. The
    /// fencer does not arm such a node's watchdog either.
    #[error("the control plane or etcd's quorum would go down with it")]
    #[strum_discriminants(strum(serialize = "needed-for-quorum"))]
    NeededForQuorum,

    /// Old Pods or volume attachments are still on the released node. The taint stays until they are gone.
    #[error("it waits until these are gone: {}", few(.0))]
    #[strum_discriminants(strum(serialize = "leftovers"))]
    Leftovers(Vec<String>),

    /// The machine drew no power, and was cordoned or shut down. A person may be working on it, so the fencer does
    /// not switch its plug on again.
    #[error(
        "it is cordoned or was shut down, so the fencer leaves its power off; to start it, switch its plug on"
    )]
    #[strum_discriminants(strum(serialize = "left-off"))]
    LeftOff,

    /// The released node is not Ready yet. The fencer removes the taint once the node is Ready after a reboot.
    #[error(
        "the fencer removes its taint after it reboots and is Ready; if it does not start, check its plug and \
         its power supply"
    )]
    #[strum_discriminants(strum(serialize = "still-down"))]
    StillDown,

    /// The node has rebooted and is Ready. The fencer removes the taint after `returnAfter`.
    #[error("it is Ready in a new boot; if it stays Ready, the fencer removes its taint")]
    #[strum_discriminants(strum(serialize = "settling"))]
    Settling { due: Duration },

    /// The released node is back without a reboot, so it was never off. The taint stays. Check the data on its
    /// volumes, and reboot it.
    #[error(
        "it is back in the boot in which it was released, so it was never off: check the data on its volumes, \
         and reboot it"
    )]
    #[strum_discriminants(strum(serialize = "never-off"))]
    NeverOff,

    /// The node reports no boot ID, so the fencer cannot see a reboot. Remove the taint with `outlive release NODE
    /// --undo`.
    #[error("it reports no boot ID, so the fencer cannot see a reboot; use outlive release --undo")]
    #[strum_discriminants(strum(serialize = "no-boot-id"))]
    NoBootId,

    /// The agent is not installed, the node lacks the label `outlive.dev/watchdog=true`, or the agent's Pod does not
    /// run or cannot write its Lease.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-no-agent"))]
    WatchdogNoAgent(MissingAgent),

    /// The agent was armed and has stopped renewing its Lease, so the reset is under way.
    #[error("its agent was armed and has stopped renewing its Lease, so the node is being reset")]
    #[strum_discriminants(strum(serialize = "watchdog-not-renewed"))]
    WatchdogNotRenewed,

    /// The machine has no such watchdog device. The agent tries again within a minute.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-missing"))]
    WatchdogMissing(String),

    /// Another program holds the watchdog device. The agent tries again within a minute.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-busy"))]
    WatchdogBusy(String),

    /// The device is `softdog`, which hangs together with the kernel.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-software"))]
    WatchdogSoftware(String),

    /// The device accepts no [safe timeout](watchdog.md#timeouts), or it did not reset the machine in time in a
    /// test.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-timeout"))]
    WatchdogTimeout(String),

    /// The device cannot be stopped (`nowayout`), stops when its process dies, cannot be fed, or only raises an
    /// alarm. This code also appears if another device has taken its number, or if the machine was suspended in
    /// this boot.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-unfit"))]
    WatchdogUnfit(String),

    /// The agent's ServiceAccount or its permissions are being deleted.
    #[error("{0}")]
    #[strum_discriminants(strum(serialize = "watchdog-account"))]
    WatchdogAccount(String),

    /// The watchdog has not passed `outlive fence test`.
    #[error("its watchdog is not tested; run: outlive fence test --drain {node}")]
    #[strum_discriminants(strum(serialize = "watchdog-untested"))]
    WatchdogUntested { node: String },

    /// The node kept running after its watchdog should have reset it. The watchdog must pass `outlive fence test`
    /// again.
    #[error("its watchdog once failed to reset it; fix that, and run: outlive fence test --drain {node}")]
    #[strum_discriminants(strum(serialize = "watchdog-distrusted"))]
    WatchdogDistrusted { node: String },

    /// The watchdog of a virtual machine stops while the machine is paused. If this machine is never paused, set
    /// `neverPaused: true`.
    #[error(
        "it is a virtual machine, whose watchdog stops while it is paused; if it is never paused, set \
         neverPaused: true"
    )]
    #[strum_discriminants(strum(serialize = "watchdog-virtual"))]
    WatchdogVirtual,

    /// The machine has a lid or a battery, and its watchdog stops while it is suspended. Run `systemctl mask
    /// sleep.target` there, and set `neverPaused: true`.
    #[error(
        "it has a lid or a battery, and its watchdog stops while it is suspended; mask sleep.target, and set \
         neverPaused: true"
    )]
    #[strum_discriminants(strum(serialize = "watchdog-may-suspend"))]
    WatchdogMaySuspend,

    /// `acceptResetOnApiOutage` is not set. Read [the cost](watchdog.md#the-cost) before you set it.
    #[error(
        "a long outage of the API server would reset it; to accept that, set acceptResetOnApiOutage: true"
    )]
    #[strum_discriminants(strum(serialize = "watchdog-not-accepted"))]
    WatchdogNotAccepted,

    /// The node went down while it was armed, so it is not armed for an hour. A power cut counts too, because it
    /// looks the same as a reset.
    #[error("it went down while armed, and is not armed again until it has been up for an hour")]
    #[strum_discriminants(strum(serialize = "watchdog-rests"))]
    WatchdogRests,

    /// The agent is about to arm the watchdog.
    #[error("its agent has not armed the watchdog yet, which takes up to 20 s")]
    #[strum_discriminants(strum(serialize = "watchdog-not-armed-yet"))]
    WatchdogNotArmedYet,

    /// The agent has stopped renewing its Lease. The fencer releases the node once the watchdog must have reset it.
    #[error("once its watchdog has surely reset it, it is released")]
    #[strum_discriminants(strum(serialize = "watchdog-runs-out"))]
    WatchdogRunsOut { due: Duration },

    /// The agent still renews its Lease, so the machine runs. Only the kubelet has stopped sending heartbeats.
    #[error("its watchdog agent still answers, so the machine runs, and only its kubelet is silent")]
    #[strum_discriminants(strum(serialize = "watchdog-is-fed"))]
    WatchdogIsFed,

    /// The watchdog was not armed when the node stopped sending heartbeats, so nothing proves that the machine is
    /// down.
    #[error("its watchdog was not armed, so nothing proves that it is down")]
    #[strum_discriminants(strum(serialize = "watchdog-was-not-armed"))]
    WatchdogWasNotArmed,

    /// The agent has not renewed its Lease since the API server or the fencer came back. A restore of etcd may have
    /// brought back an old Lease, so the Lease proves nothing.
    #[error(
        "its watchdog Lease has not been renewed since the API server or the fencer came back, so it may be an \
         old one from a restore of etcd, and proves nothing"
    )]
    #[strum_discriminants(strum(serialize = "watchdog-stale-promise"))]
    WatchdogMayBeRestored,

    /// The kubelet or another program on the node was active long after the agent's last renewal. Either the reset
    /// failed, or the machine has already rebooted.
    #[error("it showed signs of life long after its watchdog agent stopped, so it may still be running")]
    #[strum_discriminants(strum(serialize = "watchdog-outlived"))]
    WatchdogOutlived,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum MissingAgent {
    #[error(
        "the watchdog agent is not installed: the namespace {namespace} does not exist. Apply \
         manifests/watchdog.yaml, or set fence.watchdog.enabled=true in the chart"
    )]
    NotInstalled { namespace: String },
    #[error("no watchdog agent runs there; run: kubectl label node {node} {}=true", OPT_IN_LABEL)]
    NotOptedIn { node: String },
    #[error("its watchdog agent does not renew its Lease; see: kubectl get pods -o wide -n {namespace}")]
    NotRunning { namespace: String },
}

/// The section of `docs/fence-codes.md` that lists a reason.
#[derive(Debug, Clone, Copy, PartialEq, strum::VariantArray)]
pub enum WaitTopic {
    Configuration,
    Devices,
    Fencer,
    Outage,
    PowerOff,
    Return,
    Arming,
    WatchdogProof,
}

/// What a reason asks of a person.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WaitSeverity {
    /// Nothing is wrong, so the node counts as covered.
    NoFault,
    /// The fencer goes on without a person, so a forecast still counts on the release.
    EndsByItself,
    /// If the node is silent, the status says how to release it by hand, and a forecast counts on no release.
    MayNeedAPerson,
}

/// When the fencer records an Event because this reason keeps it from releasing a silent node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WaitEvent {
    /// The wait is a normal step on the way to a release, or another replica does the work.
    Never,
    AtOnce,
    /// One lost request says nothing about a device.
    UnlessOneReadingWasLost,
    /// A short outage of the API server silences every node, and is not worth an Event on each.
    AfterAShortSilence,
    /// The Event `LastCopy` calls a person when the machine would have been switched off, and not for every reboot.
    AtForceAfter,
}

pub struct WaitProperties {
    pub topic: WaitTopic,
    pub severity: WaitSeverity,
    pub event: WaitEvent,
}

impl WaitCode {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn properties(self) -> WaitProperties {
        use WaitEvent::*;
        use WaitSeverity::*;
        use WaitTopic::*;
        let (topic, severity, event) = match self {
            Self::Healthy => (Outage, NoFault, AtOnce),
            Self::NoDevice => (Configuration, MayNeedAPerson, AtOnce),
            Self::NoPowerDevice => (Configuration, MayNeedAPerson, AtOnce),
            Self::NoSuchNode => (Configuration, MayNeedAPerson, AtOnce),
            Self::Untested => (Configuration, MayNeedAPerson, AtOnce),
            Self::Distrusted => (Configuration, MayNeedAPerson, AtOnce),
            Self::WiringsDiffer => (Configuration, MayNeedAPerson, AtOnce),
            Self::UnderTest => (Configuration, MayNeedAPerson, AtOnce),
            Self::NotReadYet => (Devices, MayNeedAPerson, AtOnce),
            Self::Unreadable => (Devices, MayNeedAPerson, UnlessOneReadingWasLost),
            Self::DeviceChanged => (Devices, MayNeedAPerson, AtOnce),
            Self::SlowReading => (Devices, MayNeedAPerson, AtOnce),
            Self::ConfirmingOff => (Devices, EndsByItself, Never),
            Self::MayBePaused => (Devices, MayNeedAPerson, AtOnce),
            Self::OffUnproven => (Devices, MayNeedAPerson, AfterAShortSilence),
            Self::HomeAssistantOnNode => (Devices, MayNeedAPerson, AfterAShortSilence),
            Self::ProgramRuns => (Devices, MayNeedAPerson, AtOnce),
            Self::Observing => (Fencer, MayNeedAPerson, AtOnce),
            Self::Paused => (Fencer, MayNeedAPerson, AtOnce),
            Self::NodePaused => (Fencer, MayNeedAPerson, AtOnce),
            Self::NoOtherReplica => (Fencer, MayNeedAPerson, AtOnce),
            Self::NoPermissions => (Fencer, MayNeedAPerson, AtOnce),
            Self::NoApiServer => (Fencer, MayNeedAPerson, AtOnce),
            Self::CallFails => (Fencer, MayNeedAPerson, AtOnce),
            Self::StateUnreadable => (Fencer, MayNeedAPerson, AtOnce),
            Self::WorkloadsUnreadable => (Fencer, MayNeedAPerson, AtOnce),
            Self::NotYet => (Outage, EndsByItself, Never),
            Self::SwitchingOff => (Outage, EndsByItself, Never),
            Self::AwaitingHeartbeats => (Outage, EndsByItself, Never),
            Self::InDrill => (Outage, EndsByItself, Never),
            Self::WouldLose => (Outage, MayNeedAPerson, AtOnce),
            Self::NothingWouldMove => (Outage, MayNeedAPerson, AtOnce),
            Self::ReleasedByAnother => (Outage, MayNeedAPerson, AtOnce),
            Self::MayBeRestarting => (PowerOff, EndsByItself, AtOnce),
            Self::WouldEndPods => (PowerOff, EndsByItself, AtOnce),
            Self::ServerFellSilent => (PowerOff, EndsByItself, AtOnce),
            Self::MayBeBooting => (PowerOff, EndsByItself, AtOnce),
            Self::NothingToFree => (PowerOff, NoFault, AfterAShortSilence),
            Self::LastReplica => (PowerOff, MayNeedAPerson, AtForceAfter),
            Self::StorageQuorum => (PowerOff, MayNeedAPerson, AtForceAfter),
            Self::PoweredOffWithinTheHour => (PowerOff, MayNeedAPerson, AtOnce),
            Self::AnotherMachine => (PowerOff, EndsByItself, AtOnce),
            Self::TooFewNodes => (PowerOff, MayNeedAPerson, AtOnce),
            Self::NoMajority => (PowerOff, MayNeedAPerson, AtOnce),
            Self::Cordoned => (PowerOff, MayNeedAPerson, AtOnce),
            Self::ShuttingDown => (PowerOff, MayNeedAPerson, AtOnce),
            Self::OwnNode => (PowerOff, MayNeedAPerson, Never),
            Self::NeededForQuorum => (PowerOff, MayNeedAPerson, AtOnce),
            Self::Leftovers => (Return, MayNeedAPerson, AtOnce),
            Self::LeftOff => (Return, MayNeedAPerson, AtOnce),
            Self::StillDown => (Return, MayNeedAPerson, AtOnce),
            Self::Settling => (Return, EndsByItself, AtOnce),
            Self::NeverOff => (Return, MayNeedAPerson, AtOnce),
            Self::NoBootId => (Return, MayNeedAPerson, AtOnce),
            Self::WatchdogNoAgent => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogNotRenewed => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogMissing => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogBusy => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogSoftware => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogTimeout => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogUnfit => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogAccount => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogUntested => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogDistrusted => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogVirtual => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogMaySuspend => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogNotAccepted => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogRests => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogNotArmedYet => (Arming, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogRunsOut => (WatchdogProof, EndsByItself, Never),
            Self::WatchdogIsFed => (WatchdogProof, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogWasNotArmed => (WatchdogProof, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogMayBeRestored => (WatchdogProof, MayNeedAPerson, AfterAShortSilence),
            Self::WatchdogOutlived => (WatchdogProof, MayNeedAPerson, AfterAShortSilence),
        };
        WaitProperties { topic, severity, event }
    }
}

impl WaitReason {
    pub fn code(&self) -> WaitCode {
        self.into()
    }

    /// When the wait ends, if it ends at a known time.
    pub fn due(&self) -> Option<Duration> {
        match self {
            Self::NotYet { due }
            | Self::MayBeRestarting { due, .. }
            | Self::WouldEndPods { due, .. }
            | Self::ServerFellSilent { due, .. }
            | Self::MayBeBooting { due }
            | Self::Settling { due }
            | Self::WatchdogRunsOut { due } => Some(*due),
            Self::Healthy
            | Self::NoDevice
            | Self::NoPowerDevice
            | Self::NoSuchNode
            | Self::Untested { .. }
            | Self::Distrusted { .. }
            | Self::WiringsDiffer
            | Self::UnderTest
            | Self::NotReadYet
            | Self::Unreadable { .. }
            | Self::DeviceChanged { .. }
            | Self::SlowReading
            | Self::ConfirmingOff
            | Self::MayBePaused
            | Self::OffUnproven { .. }
            | Self::HomeAssistantOnNode(_)
            | Self::ProgramRuns(_)
            | Self::Observing { .. }
            | Self::Paused { .. }
            | Self::NodePaused { .. }
            | Self::NoOtherReplica
            | Self::NoPermissions(_)
            | Self::NoApiServer
            | Self::CallFails(_)
            | Self::StateUnreadable(_)
            | Self::WorkloadsUnreadable(_)
            | Self::SwitchingOff
            | Self::AwaitingHeartbeats
            | Self::InDrill
            | Self::WouldLose { .. }
            | Self::NothingWouldMove
            | Self::ReleasedByAnother
            | Self::NothingToFree
            | Self::LastReplica(_)
            | Self::StorageQuorum(_)
            | Self::PoweredOffWithinTheHour
            | Self::AnotherMachine(_)
            | Self::TooFewNodes
            | Self::NoMajority { .. }
            | Self::Cordoned
            | Self::ShuttingDown
            | Self::OwnNode
            | Self::NeededForQuorum
            | Self::Leftovers(_)
            | Self::LeftOff
            | Self::StillDown
            | Self::NeverOff
            | Self::NoBootId
            | Self::WatchdogNoAgent(_)
            | Self::WatchdogNotRenewed
            | Self::WatchdogMissing(_)
            | Self::WatchdogBusy(_)
            | Self::WatchdogSoftware(_)
            | Self::WatchdogTimeout(_)
            | Self::WatchdogUnfit(_)
            | Self::WatchdogAccount(_)
            | Self::WatchdogUntested { .. }
            | Self::WatchdogDistrusted { .. }
            | Self::WatchdogVirtual
            | Self::WatchdogMaySuspend
            | Self::WatchdogNotAccepted
            | Self::WatchdogRests
            | Self::WatchdogNotArmedYet
            | Self::WatchdogIsFed
            | Self::WatchdogWasNotArmed
            | Self::WatchdogMayBeRestored
            | Self::WatchdogOutlived => None,
        }
    }

    /// The reason for a fault that the watchdog's agent has reported.
    pub fn of_watchdog_fault(fault: &WatchdogFault) -> WaitReason {
        let cause = fault.cause.clone();
        match fault.kind {
            WatchdogFaultKind::Missing => Self::WatchdogMissing(cause),
            WatchdogFaultKind::Busy => Self::WatchdogBusy(cause),
            WatchdogFaultKind::Software => Self::WatchdogSoftware(cause),
            WatchdogFaultKind::Timeout => Self::WatchdogTimeout(cause),
            WatchdogFaultKind::Unfit => Self::WatchdogUnfit(cause),
            WatchdogFaultKind::Account => Self::WatchdogAccount(cause),
        }
    }
}

fn end_of_the_wait(loss: &PodLoss) -> &'static str {
    if loss.comes_with_eviction {
        "so the release waits until Kubernetes evicts that Pod"
    } else {
        "and Kubernetes would never move it, so the release waits for a person"
    }
}

/// Formats a time for the fencer's messages.
pub fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
