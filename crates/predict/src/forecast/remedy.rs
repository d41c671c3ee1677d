//! What a person can do about a fate, each remedy with its code, its advice and its command.

use std::fmt;

use outlive_model::vendors;

#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    Release { node: String },
    UseAJob,
    UseADeployment,
    RunThreeServers,
    AskTheOperator,
    ReadControllers,
    ReadVolumes,
    ReplaceWildcard,
    TolerateByKey,
    UseNetworkedStorage,
    MoveDataOrPin,
    PinToDevice,
    UseReadWriteOncePod,
    SelectSeveralNodes,
    RemoveNodeName,
    RaiseLimit { field: &'static str },
    LeaveRoomInQuota,
    PreferAffinity,
    AddRoom,
    AddRoomOrLoosen,
    AddRoomOrPriority,
    BringBack { node: String },
    BringBackAndUndo { node: String },
    JoinAgain,
    AskAgain,
    WaitForDetach,
    AlreadyReleased,
    ListPods { namespace: String },
    DescribePod { namespace: String, pod: String },
    OpenWebhook { name: String },
    BreakCircle,
    MendFirst { what: String },
    KeepMoreCopies,
    FindCopies,
    ServeFromElsewhere,
    RescueClaim,
    ProvideImage,
    ReadNamespaces,
}

impl Remedy {
    /// Its name in JSON. A released code never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Release { .. } => "release",
            Self::UseAJob => "use-job",
            Self::UseADeployment => "use-deployment",
            Self::RunThreeServers => "three-control-plane-nodes",
            Self::AskTheOperator => "see-operator",
            Self::ReadControllers => "read-controllers",
            Self::ReadVolumes => "read-volumes",
            Self::ReplaceWildcard => "replace-wildcard",
            Self::TolerateByKey => "tolerate-by-key",
            Self::UseNetworkedStorage => "networked-storage",
            Self::MoveDataOrPin => "move-data-or-pin",
            Self::PinToDevice => "pin-to-device",
            Self::UseReadWriteOncePod => "read-write-once-pod",
            Self::SelectSeveralNodes => "select-several-nodes",
            Self::RemoveNodeName => "remove-node-name",
            Self::RaiseLimit { .. } => "raise-backoff-limit",
            Self::LeaveRoomInQuota => "room-in-quota",
            Self::PreferAffinity => "prefer-affinity",
            Self::AddRoom => "add-room",
            Self::AddRoomOrLoosen => "add-room-or-loosen",
            Self::AddRoomOrPriority => "add-room-or-priority",
            Self::BringBack { .. } => "bring-back",
            Self::BringBackAndUndo { .. } => "bring-back-and-undo",
            Self::JoinAgain => "join-again",
            Self::AskAgain => "ask-again",
            Self::WaitForDetach => "wait-for-detach",
            Self::AlreadyReleased => "already-released",
            Self::ListPods { .. } => "list-pods",
            Self::DescribePod { .. } => "describe-pod",
            Self::OpenWebhook { .. } => "open-webhook",
            Self::BreakCircle => "break-circle",
            Self::MendFirst { .. } => "mend-first",
            Self::KeepMoreCopies => "more-copies",
            Self::FindCopies => "find-copies",
            Self::ServeFromElsewhere => "serve-from-elsewhere",
            Self::RescueClaim => "rescue-claim",
            Self::ProvideImage => "provide-image",
            Self::ReadNamespaces => "read-namespaces",
        }
    }

    /// The command that follows its advice, for copying.
    pub fn command(&self) -> Option<String> {
        match self {
            Self::Release { node } => Some(format!("outlive release {node} --powered-off")),
            Self::BringBackAndUndo { node } => Some(format!("outlive release {node} --undo")),
            Self::ListPods { namespace } => Some(format!("kubectl get pods -n {namespace} -o wide")),
            Self::DescribePod { namespace, pod } => {
                Some(format!("kubectl describe pod -n {namespace} {pod}"))
            }
            _ => None,
        }
    }

    pub fn advice(&self) -> impl fmt::Display {
        fmt::from_fn(move |out| match self {
            Self::Release { .. } => write!(out, "once the machine is off"),
            Self::UseAJob => write!(out, "use a Job"),
            Self::UseADeployment => write!(out, "use a Deployment: outlive fix converts the file"),
            Self::RunThreeServers => write!(out, "run three control-plane nodes"),
            Self::AskTheOperator => write!(out, "see what that operator does on node loss"),
            Self::ReadControllers => {
                write!(out, "include the controllers in the dump, or get the right to list them")
            }
            Self::ReadVolumes => {
                write!(out, "include claims and volumes in the dump, or get the right to list them")
            }
            Self::ReplaceWildcard => {
                write!(out, "replace the wildcard toleration with the keys that it needs")
            }
            Self::TolerateByKey => write!(out, "tolerate NoSchedule taints by their keys"),
            Self::UseNetworkedStorage => {
                write!(out, "use networked storage; until then, bring the node back")
            }
            Self::MoveDataOrPin => write!(out, "use networked storage, or pin it to its node"),
            Self::PinToDevice => write!(out, "pin it to its device, or reach that over the network"),
            Self::UseReadWriteOncePod => {
                write!(out, "make the claim ReadWriteOncePod, and keep a grace period")
            }
            Self::SelectSeveralNodes => write!(out, "select a label that several nodes carry"),
            Self::RemoveNodeName => write!(out, "remove nodeName, or scale it to 0 meanwhile"),
            Self::RaiseLimit { field } => write!(out, "raise {field}"),
            Self::LeaveRoomInQuota => write!(out, "leave room in the quota for one more Pod"),
            Self::PreferAffinity => write!(out, "make the affinity preferred, not required"),
            Self::AddRoom => write!(out, "add room"),
            Self::AddRoomOrLoosen => write!(out, "add a node or room, or loosen what it requires"),
            Self::AddRoomOrPriority => write!(out, "add room, or give one of them a higher priority"),
            Self::BringBack { node } => write!(out, "bring {node} back"),
            Self::BringBackAndUndo { node } => write!(out, "bring {node} back, then"),
            Self::JoinAgain => write!(out, "join that machine again, or remove what ties the workload to it"),
            Self::AskAgain => write!(out, "make sure that the machine is off, and run outlive why again"),
            Self::WaitForDetach => {
                write!(out, "make sure that the machine is off, and wait: a deleted Node cannot be released")
            }
            Self::AlreadyReleased => {
                write!(out, "none: the node is released, and Kubernetes clears this within about 30 s")
            }
            Self::ListPods { .. } => write!(out, "look at the new Pod"),
            Self::DescribePod { .. } => write!(out, "look at its Events"),
            Self::OpenWebhook { name } => write!(
                out,
                "leave its own namespace out of webhook {name}; in an outage, set failurePolicy: Ignore until it is back"
            ),
            Self::BreakCircle => write!(
                out,
                "run a replica on another node, or let one step of the circle do without the next"
            ),
            Self::MendFirst { what } => write!(out, "see to {what} first"),
            Self::KeepMoreCopies => {
                write!(out, "keep a copy on another node; until then, bring the node back")
            }
            Self::FindCopies => {
                write!(
                    out,
                    "keep more copies, or let outlive list {} to find them",
                    vendors::replica_resources()
                )
            }
            Self::ServeFromElsewhere => {
                write!(out, "serve it from outside the cluster; until then, bring the node back")
            }
            Self::RescueClaim => {
                write!(out, "set its volume's reclaim policy to Retain, and make the claim anew")
            }
            Self::ProvideImage => write!(out, "load the image on every node, or pull it from a registry"),
            Self::ReadNamespaces => {
                write!(out, "include namespaces in the dump, or get the right to list them")
            }
        })
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.command() {
            Some(command) => write!(out, "{}: {command}", self.advice()),
            None => write!(out, "{}", self.advice()),
        }
    }
}
