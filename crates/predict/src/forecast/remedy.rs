//! Lists what a person can do about a Pod's outcome.
//!
//! Each remedy is one entry. Its comment is its line in `docs/forecast-codes.md`, `serialize` is its code in JSON, and
//! `to_string` is the sentence that a person reads. A released code never changes.

use strum::{Display, EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

#[derive(Debug, Clone, PartialEq, Display, EnumDiscriminants)]
#[strum_discriminants(name(RemedyKind), derive(EnumIter, EnumMessage, IntoStaticStr))]
pub enum Remedy {
    /// Make sure that the machine is off, and then release the node.
    #[strum_discriminants(strum(serialize = "release"))]
    #[strum(to_string = "once the machine is off: outlive release {node} --powered-off")]
    Release { node: String },

    /// Do nothing. The node is released, and Kubernetes ends the wait within about 30 s.
    #[strum_discriminants(strum(serialize = "already-released"))]
    #[strum(to_string = "do nothing: the node is released, and Kubernetes clears this within about 30 s")]
    AlreadyReleased,

    /// Repair the node, and start it again.
    #[strum_discriminants(strum(serialize = "bring-back"))]
    #[strum(to_string = "bring {node} back")]
    BringBack { node: String },

    /// Repair the node, start it again, and undo its release.
    #[strum_discriminants(strum(serialize = "bring-back-and-undo"))]
    #[strum(to_string = "bring {node} back, then: outlive release {node} --undo")]
    BringBackAndUndo { node: String },

    /// Join the deleted node to the cluster again, or remove what pins the workload to it.
    #[strum_discriminants(strum(serialize = "join-again"))]
    #[strum(to_string = "join that machine to the cluster again, or remove what pins the workload to it")]
    JoinAgain,

    /// Make sure that the machine is off, and run `outlive why` again.
    #[strum_discriminants(strum(serialize = "ask-again"))]
    #[strum(to_string = "make sure that the machine is off, and run outlive why again")]
    AskAgain,

    /// Make sure that the machine is off, and wait for the forced detach. A deleted Node cannot be released.
    #[strum_discriminants(strum(serialize = "wait-for-detach"))]
    #[strum(to_string = "make sure that the machine is off, and wait: a deleted Node cannot be released")]
    WaitForDetach,

    /// List the namespace's Pods, and look at the new one.
    #[strum_discriminants(strum(serialize = "list-pods"))]
    #[strum(to_string = "look at the new Pod: kubectl get pods -n {namespace} -o wide")]
    ListPods { namespace: String },

    /// Read the new Pod's Events.
    #[strum_discriminants(strum(serialize = "describe-pod"))]
    #[strum(to_string = "look at its Events: kubectl describe pod -n {namespace} {pod}")]
    DescribePod { namespace: String, pod: String },

    /// Repair the workload or the Service that this workload waits for.
    #[strum_discriminants(strum(serialize = "mend-first"))]
    #[strum(to_string = "repair {what} first")]
    RepairFirst { what: String },

    /// A webhook blocks its own Pods. Exclude its namespace from it. During an outage, set `failurePolicy: Ignore`
    /// until it is back.
    #[strum_discriminants(strum(serialize = "open-webhook"))]
    #[strum(
        to_string = "exclude the webhook's own namespace from webhook {name}. In an outage, set failurePolicy: Ignore until it is back"
    )]
    UnblockWebhook { name: String },

    /// Run the webhook on two nodes. During an outage, let requests pass it until it is back.
    #[strum_discriminants(strum(serialize = "bypass-webhook"))]
    #[strum(
        to_string = "run webhook {name} on two nodes. In an outage, set failurePolicy: Ignore and timeoutSeconds: 1 until it is back"
    )]
    BypassWebhook { name: String },

    /// Delete the Pod whose eviction a webhook refused, once that webhook is back.
    #[strum_discriminants(strum(serialize = "delete-pod"))]
    #[strum(to_string = "once webhook {name} is back: kubectl delete pod -n {namespace} {pod}")]
    DeletePod { name: String, namespace: String, pod: String },

    /// Run a replica on another node, or remove one of the dependencies in the cycle.
    #[strum_discriminants(strum(serialize = "break-circle"))]
    #[strum(to_string = "run a replica on another node, or remove one dependency from the cycle")]
    BreakCycle,

    /// Run the bare Pod as a Job.
    #[strum_discriminants(strum(serialize = "use-job"))]
    #[strum(to_string = "use a Job")]
    UseAJob,

    /// Run the bare Pod as a Deployment. `outlive fix` converts the file.
    #[strum_discriminants(strum(serialize = "use-deployment"))]
    #[strum(to_string = "use a Deployment: outlive fix converts the file")]
    UseADeployment,

    /// Give the Job more retries.
    #[strum_discriminants(strum(serialize = "raise-backoff-limit"))]
    #[strum(to_string = "raise {field}")]
    RaiseLimit { field: &'static str },

    /// Read in the operator's manual what it does when a node is lost.
    #[strum_discriminants(strum(serialize = "see-operator"))]
    #[strum(to_string = "check what that operator does when a node is lost")]
    AskTheOperator,

    /// Run three control-plane nodes, so that the cluster survives the loss of one.
    #[strum_discriminants(strum(serialize = "three-control-plane-nodes"))]
    #[strum(to_string = "run three control-plane nodes")]
    RunThreeServers,

    /// Replace the toleration of every taint with tolerations of the keys that the Pod needs.
    #[strum_discriminants(strum(serialize = "replace-wildcard"))]
    #[strum(to_string = "replace the wildcard toleration with the keys that the Pod needs")]
    ReplaceWildcard,

    /// Tolerate only the NoSchedule taints that the Pod needs, each by its key.
    #[strum_discriminants(strum(serialize = "tolerate-by-key"))]
    #[strum(to_string = "tolerate only the NoSchedule taints that the Pod needs, each by its key")]
    TolerateByKey,

    /// Move the data from the local volume to networked storage. Until then, only the node's return helps.
    #[strum_discriminants(strum(serialize = "networked-storage"))]
    #[strum(to_string = "bring the node back. To prevent this, use networked storage")]
    UseNetworkedStorage,

    /// Move the hostPath's data to networked storage, or pin the Pod to the node that has the data.
    #[strum_discriminants(strum(serialize = "move-data-or-pin"))]
    #[strum(
        to_string = "use networked storage, or pin the Pod to its data. If the data is a cache, annotate it with outlive.dev/on-node-loss: move"
    )]
    MoveDataOrPin,

    /// Pin the Pod to the node that has its device, or let it move if any device of that type will do.
    #[strum_discriminants(strum(serialize = "pin-to-device"))]
    #[strum(
        to_string = "pin the Pod to the node that has its device. If any such device will do, annotate it with outlive.dev/on-node-loss: move"
    )]
    PinToDevice,

    /// Move the hostPath's data to networked storage, or pin the Pod. It must not move freely, because a second copy
    /// could write to its volume.
    #[strum_discriminants(strum(serialize = "keep-with-data"))]
    #[strum(
        to_string = "use networked storage, or pin the Pod to its data. If the data is a cache, use an emptyDir"
    )]
    KeepWithData,

    /// Pin the Pod to the node that has its device. It must not move freely, because a second copy could write to its
    /// volume.
    #[strum_discriminants(strum(serialize = "keep-with-device"))]
    #[strum(to_string = "pin the Pod to the node that has its device, or use a network device")]
    KeepWithDevice,

    /// The workload needs a device of its node. Accept that it is down with that node, or use a network device.
    #[strum_discriminants(strum(serialize = "accept-device"))]
    #[strum(
        to_string = "it needs {label}. Accept that with the annotation outlive.dev/on-node-loss: accept, or use a network device"
    )]
    AcceptDevice { label: String },

    /// The workload keeps data on its node. Move the data to networked storage, or accept that it is down with that node.
    #[strum_discriminants(strum(serialize = "move-data-or-accept"))]
    #[strum(
        to_string = "move {label} to networked storage, or accept this with the annotation outlive.dev/on-node-loss: accept"
    )]
    MoveDataOrAccept { label: String },

    /// Make the claim ReadWriteOncePod, and keep the Pod's grace period above 0.
    #[strum_discriminants(strum(serialize = "read-write-once-pod"))]
    #[strum(to_string = "make the claim ReadWriteOncePod, and keep the grace period above 0")]
    UseReadWriteOncePod,

    /// Keep a replica of the volume on another node. Until then, only the node's return helps.
    #[strum_discriminants(strum(serialize = "more-copies"))]
    #[strum(to_string = "bring the node back. To prevent this, keep a replica of the volume on another node")]
    KeepMoreCopies,

    /// Keep more replicas of the volume, or let outlive list the storage system's replicas.
    #[strum_discriminants(strum(serialize = "find-copies"))]
    #[strum(to_string = "keep more replicas, or let outlive list {resources} to find them")]
    FindCopies { resources: String },

    /// Run the server that the workload needs outside the cluster's nodes. Until then, only the node's return helps.
    #[strum_discriminants(strum(serialize = "serve-from-elsewhere"))]
    #[strum(to_string = "bring the node back. To prevent this, run that server outside the cluster")]
    ServeFromElsewhere,

    /// Set the volume's reclaim policy to Retain, and create the claim again.
    #[strum_discriminants(strum(serialize = "rescue-claim"))]
    #[strum(to_string = "set the volume's reclaim policy to Retain, and create the claim again")]
    RescueClaim,

    /// Change the node selector or the node affinity to a label that several nodes have.
    #[strum_discriminants(strum(serialize = "select-several-nodes"))]
    #[strum(to_string = "select a label that several nodes have")]
    SelectSeveralNodes,

    /// Remove `nodeName` from the template, or scale the workload to 0 while the node is down.
    #[strum_discriminants(strum(serialize = "remove-node-name"))]
    #[strum(to_string = "remove nodeName, or scale the workload to 0 while the node is down")]
    RemoveNodeName,

    /// Change the Pod's required affinity to a preferred one.
    #[strum_discriminants(strum(serialize = "prefer-affinity"))]
    #[strum(to_string = "make the affinity preferred, not required")]
    PreferAffinity,

    /// Raise the ResourceQuota, so that it allows one more Pod.
    #[strum_discriminants(strum(serialize = "room-in-quota"))]
    #[strum(to_string = "raise the quota, so that it allows one more Pod")]
    LeaveRoomInQuota,

    /// Change the template to meet the Pod Security level, or lower the label pod-security.kubernetes.io/enforce.
    #[strum_discriminants(strum(serialize = "meet-pod-security"))]
    #[strum(to_string = "change the Pod template to meet that level, or lower the level of the namespace")]
    MeetPodSecurity,

    /// Repair what stops the controller from creating Pods.
    #[strum_discriminants(strum(serialize = "repair-creation"))]
    #[strum(
        to_string = "repair what stops the controller from creating Pods. Its ReplicaFailure condition says what that is"
    )]
    RepairCreation,

    /// Give every container requests and limits that the quotas and LimitRanges of the namespace allow.
    #[strum_discriminants(strum(serialize = "set-resources"))]
    #[strum(to_string = "set requests and limits that the namespace allows, on every container")]
    SetResources,

    /// Check that the finalizer is removed from the Pod of a dead node, or remove it by hand.
    #[strum_discriminants(strum(serialize = "remove-finalizer"))]
    #[strum(
        to_string = "check that the Pod's finalizer is removed when its node is dead. If not, remove it by hand"
    )]
    RemoveFinalizer,

    /// Bring the node back, or create the unbound claim again so that it selects another node.
    #[strum_discriminants(strum(serialize = "recreate-claim"))]
    #[strum(
        to_string = "bring the node back, or delete the claim, which has no data yet, and create it again"
    )]
    RecreateClaim,

    /// Run the node plugin of the CSI driver on every node that can take the Pod.
    #[strum_discriminants(strum(serialize = "run-driver"))]
    #[strum(
        to_string = "run the CSI driver on those nodes, or keep the Pod away from them with a node selector"
    )]
    RunDriver,

    /// Keep the Pods on one node with a required Pod affinity, or use a ReadWriteMany claim.
    #[strum_discriminants(strum(serialize = "keep-together"))]
    #[strum(to_string = "give one Pod a required affinity to the other, or use a ReadWriteMany claim")]
    KeepTogether,

    /// Add capacity, so that the Pod fits without preemption.
    #[strum_discriminants(strum(serialize = "add-room"))]
    #[strum(to_string = "add capacity")]
    AddRoom,

    /// Add a node or capacity, or relax what the Pod requires of a node.
    #[strum_discriminants(strum(serialize = "add-room-or-loosen"))]
    #[strum(to_string = "add a node or capacity, or relax the Pod's requirements")]
    AddRoomOrLoosen,

    /// Add capacity, or give one of the competing workloads a higher priority.
    #[strum_discriminants(strum(serialize = "add-room-or-priority"))]
    #[strum(to_string = "add capacity, or give one of the workloads a higher priority")]
    AddRoomOrPriority,

    /// Load the image on every node, or pull it from a registry.
    #[strum_discriminants(strum(serialize = "provide-image"))]
    #[strum(to_string = "load the image on every node, or pull it from a registry")]
    ProvideImage,

    /// Include the controllers in the dump, or get permission to list them.
    #[strum_discriminants(strum(serialize = "read-controllers"))]
    #[strum(to_string = "include the controllers in the dump, or get permission to list them")]
    ReadControllers,

    /// Include the claims and the volumes in the dump, or get permission to list them.
    #[strum_discriminants(strum(serialize = "read-volumes"))]
    #[strum(to_string = "include claims and volumes in the dump, or get permission to list them")]
    ReadVolumes,

    /// Include the namespaces in the dump, or get permission to list them.
    #[strum_discriminants(strum(serialize = "read-namespaces"))]
    #[strum(to_string = "include namespaces in the dump, or get permission to list them")]
    ReadNamespaces,
}

/// A summary has space for one remedy, and shows the first in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemedyPriority {
    /// A webhook that blocks its own Pods stays down even after a release, so it comes first.
    UnblockWebhook,
    /// A release frees the most workloads.
    Release,
    OtherCommand,
    Advice,
    /// The remedy only points to another workload, whose own remedy says more.
    Pointer,
}

impl Remedy {
    pub fn code(&self) -> &'static str {
        RemedyKind::from(self).into()
    }

    pub fn priority(&self) -> RemedyPriority {
        use RemedyKind::*;
        match RemedyKind::from(self) {
            UnblockWebhook | BypassWebhook => RemedyPriority::UnblockWebhook,
            Release => RemedyPriority::Release,
            BringBackAndUndo | ListPods | DescribePod | DeletePod => RemedyPriority::OtherCommand,
            RepairFirst => RemedyPriority::Pointer,
            AlreadyReleased | BringBack | JoinAgain | AskAgain | WaitForDetach | BreakCycle | UseAJob
            | UseADeployment | RaiseLimit | AskTheOperator | RunThreeServers | ReplaceWildcard
            | TolerateByKey | UseNetworkedStorage | MoveDataOrPin | PinToDevice | UseReadWriteOncePod
            | KeepMoreCopies | FindCopies | ServeFromElsewhere | RescueClaim | SelectSeveralNodes
            | RemoveNodeName | PreferAffinity | LeaveRoomInQuota | AddRoom | AddRoomOrLoosen
            | AddRoomOrPriority | ProvideImage | ReadControllers | ReadVolumes | ReadNamespaces
            | KeepTogether | RunDriver | RecreateClaim | RemoveFinalizer | SetResources | RepairCreation
            | MeetPodSecurity | MoveDataOrAccept | AcceptDevice | KeepWithData | KeepWithDevice => {
                RemedyPriority::Advice
            }
        }
    }

    /// Returns whether the sentence has the form `advice: command`, where the command is there to be copied.
    pub fn ends_with_a_command(&self) -> bool {
        matches!(self.priority(), RemedyPriority::Release | RemedyPriority::OtherCommand)
    }
}
