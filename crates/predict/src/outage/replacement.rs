//! What happens to one Pod of a dead node, from its eviction up to the point where its replacement needs a node.

use outlive_model::ObjectKind;
use outlive_model::cluster::{
    Controller, Pod, QuotaFull, RemainingQuotas, ReplacementWaits, WaitingController,
};
use outlive_model::failover::{FORCED_DETACH_SECONDS, FailoverObstacles, NodePin, PinnedBy, VolumeWait, job};
use outlive_model::vendors::PodDeleter;
use outlive_model::workload::JobSettings;

use super::{delay, storage_daemons};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::control_plane::ControlPlaneDown;
use crate::outage::risk::hazard;
use crate::scheduler::{NoRoom, hangs_on_unread_namespaces};

const DEFAULT_GRACE_PERIOD: i64 = 30;

pub enum Verdict {
    Final(PodForecast),
    Replaced(Box<Replacement>),
}

pub struct Replacement {
    pub pod: usize,
    pub fate: PodForecast,
    /// When the old Pod becomes Terminating.
    pub deleted_at: Option<i64>,
    /// When it can be scheduled; `None` for only once the node is released.
    pub due: Option<i64>,
    /// How long it then waits for its volumes; `None` for until the node is released.
    pub attach: Option<i64>,
    /// Why no node took it before the release.
    pub no_room: Option<NoRoom>,
    /// Why it may do harm, or not work, on a node that takes it.
    pub hazard: Option<FinalOutcome>,
}

/// Judges the Pods of one outage, which share the same quotas and the same Jobs' retries.
pub struct Judge<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    quotas: RemainingQuotas,
}

impl<'a> Judge<'a> {
    pub fn new(index: &'a ClusterIndex<'a>, outage: &'a Outage) -> Self {
        Judge { index, outage, quotas: RemainingQuotas::default() }
    }

    /// `fate` reaches as far as the eviction.
    pub fn verdict(&mut self, id: usize, mut fate: PodForecast) -> Verdict {
        let pod = self.index.pod(id);
        if pod.belongs_to_its_node() {
            fate.end(FinalOutcome::new(Outcome::PerNode, Cause::BelongsToItsNode, None));
            return Verdict::Final(fate);
        }
        // A drain evicts a storage daemon, so there its budget decides.
        if !self.outage.is_a_drain
            && let Some(role) = storage_daemons::redundant_role(self.index, self.outage, pod)
        {
            fate.end(FinalOutcome::new(Outcome::PerNode, Cause::StorageServesWithoutIt { role }, None));
            return Verdict::Final(fate);
        }
        let mut replacement = Replacement {
            pod: id,
            deleted_at: fate.made_at,
            due: fate.made_at,
            attach: Some(0),
            no_room: None,
            hazard: None,
            fate,
        };
        match self.replace(pod, &mut replacement) {
            Ok(()) => Verdict::Replaced(Box::new(replacement)),
            Err(ending) => {
                replacement.fate.end(ending);
                Verdict::Final(replacement.fate)
            }
        }
    }

    fn replace(&mut self, pod: &'a Pod, replacement: &mut Replacement) -> Result<(), FinalOutcome> {
        let controller = self.controller(pod)?;
        if replacement.fate.evicted_at.is_none() && pod.outlasts_release() {
            return Err(FinalOutcome::new(
                Outcome::Stranded,
                Cause::OutlastsRelease,
                Remedy::ReplaceWildcard,
            ));
        }
        let obstacles = self.index.cluster.obstacles(pod);
        if let Some(pin) = obstacles.certain_pin() {
            return Err(stranded_by(pin.clone()));
        }
        if let Some(what) = pod.unmodelled {
            return Err(FinalOutcome::new(Outcome::Unknown, Cause::NotModelled { what }, None));
        }
        if controller.has_scheduling_gates {
            return Err(FinalOutcome::new(
                Outcome::Unknown,
                Cause::NotModelled { what: "a scheduling gate" },
                None,
            ));
        }
        if hangs_on_unread_namespaces(self.index, pod) {
            return Err(FinalOutcome::new(Outcome::Unknown, Cause::NamespacesUnread, Remedy::ReadNamespaces));
        }
        self.check_claims(pod, &obstacles)?;
        if self.outage.is_a_drain {
            // The old Pod ends by its kubelet's word, so nothing waits for it.
            if controller.kind == ObjectKind::Job {
                self.job_response(&controller.job, replacement.pod)?;
            }
        } else {
            let waits = self.index.cluster.waits(pod, &obstacles, &mut self.quotas);
            if controller.kind == ObjectKind::Job {
                self.wait_for_job(&controller.job, &waits, replacement)?;
            } else {
                wait_for_controller(pod, controller, &waits, replacement);
            }
            self.wait_for_quota(pod, waits, replacement)?;
            replacement.fate.made_at = replacement.due;
            wait_for_volumes(&obstacles, replacement);
            if let Some(deleter) = obstacles.freeing_pod_deleter(&pod.workload, self.index.cluster.facts()) {
                free_by_storage(deleter, pod, replacement);
            }
        }
        // An unfenced volume is safe behind a release, which comes only once the machine is off.
        let may_overlap = !matches!(replacement.fate.causes.first(), Some(Cause::EvictedByRelease { .. }))
            && replacement.due.is_some()
            && replacement.attach.is_some()
            && !(self.outage.is_a_drain && controller.kind == ObjectKind::StatefulSet);
        if let Some(mount) = obstacles.unguarded_share()
            && may_overlap
            && !self.outage.is_a_drain
        {
            replacement.fate.because(Cause::SecondWriter { label: mount.label.clone() });
        }
        replacement.hazard = hazard(self.index, self.outage, pod, &obstacles, may_overlap);
        Ok(())
    }

    fn check_claims(&self, pod: &Pod, obstacles: &FailoverObstacles) -> Result<(), FinalOutcome> {
        let claims = &self.index.cluster.facts().claims;
        let is_going =
            |name: &&str| claims.get(pod.namespace(), name).is_some_and(|claim| claim.is_being_deleted);
        if let Some(claim) = pod.spec().claim_names().find(is_going) {
            return Err(FinalOutcome::new(
                Outcome::Stranded,
                Cause::ClaimDeleted { claim: claim.into() },
                Remedy::RescueClaim,
            ));
        }
        match obstacles.mounts.iter().find(|mount| !mount.is_resolved) {
            Some(mount) => Err(FinalOutcome::new(
                Outcome::Unknown,
                Cause::VolumeUnread { label: mount.label.clone() },
                Remedy::ReadVolumes,
            )),
            None => Ok(()),
        }
    }

    /// The controller that would make a replacement.
    fn controller(&self, pod: &Pod) -> Result<&'a Controller, FinalOutcome> {
        let Some(owner) = pod.workload.meta.controller() else {
            let remedy = if pod.spec().runs_once() { Remedy::UseAJob } else { Remedy::UseADeployment };
            return Err(FinalOutcome::new(Outcome::Lost, Cause::NoController, remedy));
        };
        if let Some(ControlPlaneDown { what, is_certain }) =
            self.outage.headless.filter(|_| !self.outage.is_a_drain)
        {
            return Err(if is_certain {
                let has_three = self.index.control_plane.servers.len() >= 3;
                let remedy = if has_three {
                    Remedy::BringBack { node: "a control-plane node".into() }
                } else {
                    Remedy::RunThreeServers
                };
                FinalOutcome::new(Outcome::Stranded, Cause::ControlPlaneDown { what }, remedy)
            } else {
                FinalOutcome::new(Outcome::Unknown, Cause::ControlPlaneMayBeDown { what }, None)
            });
        }
        if let Some(controller) = self.index.cluster.controller(pod) {
            return Ok(controller);
        }
        let kind = owner.kind.clone();
        let name = owner.name.clone();
        Err(match pod.workload.known_owner() {
            None => FinalOutcome::new(
                Outcome::Unknown,
                Cause::OperatorDecides { kind, name },
                Remedy::AskTheOperator,
            ),
            Some(_) => FinalOutcome::new(
                Outcome::Unknown,
                Cause::ControllerUnread { kind, name },
                Remedy::ReadControllers,
            ),
        })
    }

    /// The number of failures that the Job answers, unless it fails or may fail.
    fn job_response(&self, job: &JobSettings, pod: usize) -> Result<i32, FinalOutcome> {
        let failures = job.failed.saturating_add(self.new_failures(job, pod));
        match job::on_node_loss(job, failures) {
            job::JobResponse::Fails { field } => {
                let cause = Cause::JobFails { failures: failures.unsigned_abs() as usize, field };
                Err(FinalOutcome::new(Outcome::Lost, cause, Remedy::RaiseLimit { field }))
            }
            _ if job::may_fail_anyway(job, failures) => {
                Err(FinalOutcome::new(Outcome::Unknown, Cause::JobUndecided, None))
            }
            _ => Ok(failures),
        }
    }

    fn wait_for_job(
        &self,
        job: &JobSettings,
        waits: &ReplacementWaits,
        replacement: &mut Replacement,
    ) -> Result<(), FinalOutcome> {
        let pod = self.index.pod(replacement.pod);
        let response = self.job_response(job, replacement.pod);
        let forbid_waits = waits.holds_up_later_runs.then(|| Cause::ForbidWaits { pod: pod.name().into() });
        match (response, &forbid_waits) {
            (Err(ending), None) => return Err(ending),
            // Whatever becomes of this run, the later ones need the release.
            (Err(ending), Some(cause)) => {
                replacement.fate.because(*ending.cause);
                let outcome = ending.outcome.min(Outcome::Stuck);
                return Err(FinalOutcome::new(
                    outcome,
                    cause.clone(),
                    Remedy::Release { node: pod.node().into() },
                ));
            }
            (Ok(failures), _) if waits.controller.is_none() => {
                // The back-off counts from when the Pod stopped being ready.
                let marked_at =
                    self.outage.timers.grace_period.min(replacement.fate.tainted_at.unwrap_or(i64::MAX));
                let retry_at = marked_at + job::back_off(failures);
                replacement.fate.because(Cause::JobRetries);
                replacement.due = replacement.due.map(|due| due.max(retry_at));
            }
            (Ok(_), _) => {
                replacement.fate.because(Cause::JobWaits { pod: pod.name().into() });
                replacement.due = None;
            }
        }
        if let Some(cause) = forbid_waits {
            replacement.fate.because(cause);
            replacement.attach = None;
        }
        Ok(())
    }

    /// How many Pods of this Pod's Job are on dead nodes, and not yet counted as failed.
    fn new_failures(&self, job: &JobSettings, id: usize) -> i32 {
        let owner = self.index.pod(id).workload.meta.controller();
        let mut failures = 0;
        for &other in self.index.siblings(id) {
            let sibling = self.index.pod(other);
            let is_counted = sibling.is_terminating() && job::counts_terminating_pods(job);
            if !is_counted
                && self.outage.death_of(self.index, other).is_some()
                && sibling.workload.meta.controller() == owner
            {
                failures += 1;
            }
        }
        failures
    }

    fn wait_for_quota(
        &self,
        pod: &Pod,
        waits: ReplacementWaits,
        replacement: &mut Replacement,
    ) -> Result<(), FinalOutcome> {
        let (Some(due), Some((full, quota))) = (replacement.due, waits.quota) else { return Ok(()) };
        let grace = pod.spec().termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_PERIOD);
        let fate = &mut replacement.fate;
        fate.remedy = Some(Remedy::LeaveRoomInQuota);
        match full {
            QuotaFull::Perhaps => {
                return Err(FinalOutcome::new(Outcome::Unknown, Cause::QuotaScoped { quota }, None));
            }
            QuotaFull::UntilItIsGone => {
                fate.because(Cause::QuotaCountsObjects { quota });
                replacement.due = None;
            }
            QuotaFull::UntilItsGracePeriodEnds => {
                let wait = delay::by_a_quota(grace, self.outage.timers.quota_sync);
                fate.because(Cause::QuotaFull { quota, earliest: wait.earliest, latest: wait.latest });
                fate.margin_seconds += wait.margin();
                replacement.due = Some(due.saturating_add(wait.middle()));
            }
        }
        Ok(())
    }
}

fn stranded_by(pin: NodePin) -> FinalOutcome {
    match pin.by {
        PinnedBy::Storage { .. } => {
            FinalOutcome::new(Outcome::Stranded, Cause::Pinned { pin }, Remedy::UseNetworkedStorage)
        }
        PinnedBy::Selector => {
            FinalOutcome::new(Outcome::Stranded, Cause::Pinned { pin }, Remedy::SelectSeveralNodes)
        }
        PinnedBy::NodeName => {
            FinalOutcome::new(Outcome::Stranded, Cause::BoundByNodeName { pin }, Remedy::RemoveNodeName)
        }
    }
}

fn wait_for_controller(
    pod: &Pod,
    controller: &Controller,
    waits: &ReplacementWaits,
    replacement: &mut Replacement,
) {
    let pod = pod.name().into();
    match waits.controller {
        Some(WaitingController::StatefulSet) => replacement.fate.because(Cause::StatefulSetWaits { pod }),
        Some(WaitingController::RecreateRollout) => replacement.fate.because(Cause::RecreateWaits { pod }),
        // A Job has causes of its own, and the forecast of an operator's Pod has ended before this.
        Some(WaitingController::Job | WaitingController::Operator) => {}
        None if controller.kind == ObjectKind::StatefulSet => {
            replacement.fate.because(Cause::ReplacedUnconfirmed)
        }
        None => {}
    }
    if waits.controller.is_some() {
        replacement.due = None;
    }
}

/// A release that evicts the Pod has ended its wait already.
fn free_by_storage(deleter: &'static PodDeleter, pod: &Pod, replacement: &mut Replacement) {
    let fate = &mut replacement.fate;
    let ends_otherwise =
        |cause: &Cause| matches!(cause, Cause::QuotaCountsObjects { .. } | Cause::EvictedByRelease { .. });
    let waits = replacement.due.is_none() || replacement.attach.is_none();
    let Some(evicted_at) = fate.evicted_at.filter(|_| waits && !fate.causes.iter().any(ends_otherwise))
    else {
        return;
    };
    let grace = pod.spec().termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_PERIOD);
    fate.because(Cause::FreedByStorage { deleter, grace });
    fate.margin_seconds += deleter.delay_seconds;
    replacement.due =
        replacement.due.max(Some(evicted_at.saturating_add(grace).saturating_add(deleter.delay_seconds)));
    replacement.attach = Some(0);
}

fn wait_for_volumes(obstacles: &FailoverObstacles, replacement: &mut Replacement) {
    for mount in &obstacles.mounts {
        let label = mount.label.clone();
        match mount.wait {
            VolumeWait::None | VolumeWait::Unknown => {}
            VolumeWait::ForcedDetach => {
                replacement.fate.because(Cause::ForcedDetach { label });
                replacement.attach = replacement.attach.map(|_| FORCED_DETACH_SECONDS);
            }
            VolumeWait::Detach => {
                replacement.fate.because(Cause::MultiAttach { label });
                replacement.attach = None;
            }
            VolumeWait::OldPod => {
                replacement.fate.because(Cause::OnePodClaim { label });
                replacement.due = None;
            }
        }
    }
}
