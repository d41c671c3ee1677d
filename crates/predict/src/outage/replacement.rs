//! Follows one Pod of a dead node from its eviction until its replacement needs a node.

pub mod budgets;
mod operator;
pub mod standby;
pub mod storage_steps;

use outlive_model::ObjectKind;
use outlive_model::cluster::{
    Controller, Pod, QuotaFull, RemainingQuotas, ReplacementWaits, WaitingController,
};
use outlive_model::failover::{FORCED_DETACH_SECONDS, FailoverObstacles, NodePin, PinnedBy, VolumeWait, job};
use outlive_model::text::quoted;
use outlive_model::vendors::{self, OperatorResponse, PodDeleter, Vendor};
use outlive_model::workload::JobSettings;

use super::{delay, refusal, storage_daemons};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::control_plane::ControlPlaneDown;
use crate::outage::risk::{remedy_for_staying, risk};
use crate::scheduler::{Unschedulable, depends_on_unread_namespaces};

const DEFAULT_GRACE_PERIOD: i64 = 30;

pub enum PodPlan {
    /// The Pod's outcome is known without asking the scheduler.
    Final(Box<PodForecast>),
    Replaced(Box<Replacement>),
}

pub struct Replacement {
    pub pod: usize,
    pub forecast: PodForecast,
    /// The old Pod becomes Terminating at this time.
    pub deleted_at: Option<i64>,
    /// The replacement can be scheduled at this time. `None` means that it waits for a release.
    pub due: Option<i64>,
    /// The replacement then waits this long for its volumes. `None` means that it waits for a release.
    pub attach: Option<i64>,
    /// This says why no node took the replacement before the release.
    pub unschedulable: Option<Unschedulable>,
    /// This says why the replacement may do harm, or not work, on a node that takes it.
    pub risk: Option<FinalOutcome>,
    /// The replacement can start on an unfenced volume while the old Pod still runs.
    pub may_write_twice: bool,
}

/// What creates a Pod's replacement.
#[derive(Clone, Copy)]
enum Maker<'a> {
    Controller(&'a Controller),
    Operator(Vendor, OperatorResponse),
}

impl Maker<'_> {
    /// Returns whether the old Pod and the new one cannot exist together.
    fn keeps_one_pod(self) -> bool {
        match self {
            Maker::Controller(controller) => controller.kind == ObjectKind::StatefulSet,
            Maker::Operator(_, response) => response != OperatorResponse::ReplacesAtOnce,
        }
    }
}

/// One planner handles all Pods of an outage, because their replacements share the quotas.
pub struct ReplacementPlanner<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    quotas: RemainingQuotas,
}

impl<'a> ReplacementPlanner<'a> {
    pub fn new(index: &'a ClusterIndex<'a>, outage: &'a Outage) -> Self {
        ReplacementPlanner { index, outage, quotas: RemainingQuotas::default() }
    }

    /// Continues a `forecast` that ends at the Pod's eviction.
    pub fn plan(&mut self, id: usize, mut forecast: PodForecast) -> PodPlan {
        let pod = self.index.pod(id);
        if pod.belongs_to_its_node() {
            forecast.end(FinalOutcome::new(Outcome::PerNode, Cause::BelongsToItsNode, None));
            return PodPlan::Final(Box::new(forecast));
        }
        // A drain evicts a storage daemon, so in a drain its PodDisruptionBudget decides.
        if !self.outage.is_a_drain
            && let Some(role) = storage_daemons::redundant_role(self.index, self.outage, pod)
        {
            let cause =
                Cause::StorageServesWithoutIt { system: role.system_name, vendor_code: role.cause_code };
            forecast.end(FinalOutcome::new(Outcome::PerNode, cause, None));
            return PodPlan::Final(Box::new(forecast));
        }
        if let Some(forecast) = standby::stand_in(self.index, self.outage, id, &forecast) {
            return PodPlan::Final(Box::new(forecast));
        }
        forecast.causes.extend(standby::unready_standbys(self.index, self.outage, id));
        let mut replacement = Replacement {
            pod: id,
            deleted_at: forecast.made_at,
            due: forecast.made_at,
            attach: Some(0),
            unschedulable: None,
            risk: None,
            may_write_twice: false,
            forecast,
        };
        match self.replace(pod, &mut replacement) {
            Ok(()) => PodPlan::Replaced(Box::new(replacement)),
            Err(final_outcome) => {
                replacement.forecast.end(final_outcome);
                PodPlan::Final(Box::new(replacement.forecast))
            }
        }
    }

    /// Fills in the replacement's times. It fails with the Pod's outcome if no replacement can be forecast.
    fn replace(&mut self, pod: &'a Pod, replacement: &mut Replacement) -> Result<(), FinalOutcome> {
        let maker = self.maker(pod)?;
        if let Some(refused) = self.outage.refusal_by_a_webhook(replacement.pod) {
            return Err(refused);
        }
        if replacement.forecast.evicted_at.is_none() && pod.outlasts_release() {
            return Err(FinalOutcome::new(
                Outcome::Stranded,
                Cause::OutlastsRelease,
                Remedy::ReplaceWildcard,
            ));
        }
        let obstacles = self.index.cluster.obstacles(pod);
        if let Some(pin) = obstacles.certain_pin() {
            let mut stranded = stranded_by(pin.clone());
            stranded.remedy = remedy_for_staying(&obstacles).or(stranded.remedy);
            // A storage daemon is what networked storage is made of, so its data belongs on its node.
            if vendors::storage_daemon(&pod.workload).is_some() {
                stranded.remedy =
                    (!self.outage.is_a_drain).then(|| Remedy::BringBack { node: pod.node().into() });
            }
            if let Some(role) = storage_daemons::role_without_quorum(self.index, self.outage, pod) {
                replacement.forecast.because(*stranded.cause);
                let cause = Cause::StorageLosesQuorum { system: role.system_name };
                return Err(FinalOutcome::new(Outcome::Stranded, cause, stranded.remedy));
            }
            return Err(stranded);
        }
        if let Some(refusal) = refusal::find(self.index, self.outage, replacement.pod) {
            return Err(refusal);
        }
        if let Some(what) = pod.unmodelled {
            return Err(FinalOutcome::new(Outcome::Unknown, Cause::NotModelled { what }, None));
        }
        if let Maker::Controller(controller) = maker
            && controller.has_scheduling_gates
        {
            return Err(FinalOutcome::new(
                Outcome::Unknown,
                Cause::NotModelled { what: "a scheduling gate" },
                None,
            ));
        }
        if depends_on_unread_namespaces(self.index, pod) {
            return Err(FinalOutcome::new(Outcome::Unknown, Cause::NamespacesUnread, Remedy::ReadNamespaces));
        }
        self.check_volumes_are_known(&obstacles)?;
        if self.outage.is_a_drain {
            // The kubelet confirms that the old Pod has ended, so nothing waits for it.
            match maker {
                Maker::Controller(controller) if controller.kind == ObjectKind::Job => {
                    self.job_response(&controller.job, replacement.pod)?;
                }
                Maker::Controller(_) => {}
                Maker::Operator(_, response) => operator::check_the_drain(self.index, pod, response)?,
            }
        } else {
            let waits = self.index.cluster.waits(pod, &obstacles, &mut self.quotas);
            match maker {
                Maker::Controller(controller) if controller.kind == ObjectKind::Job => {
                    self.wait_for_job(&controller.job, &waits, replacement)?;
                }
                Maker::Controller(controller) => wait_for_controller(pod, controller, &waits, replacement),
                Maker::Operator(vendor, response) => {
                    operator::wait(self.outage, pod, vendor, response, &waits, replacement);
                }
            }
            self.wait_for_quota(pod, waits, replacement)?;
            replacement.forecast.made_at = replacement.due;
            wait_for_volumes(&obstacles, replacement);
            if let Some(deleter) = obstacles.freeing_pod_deleter(&pod.workload, self.index.cluster.facts()) {
                free_by_storage(deleter, pod, replacement);
            }
        }
        // An unfenced volume is safe behind a release, which comes only once the machine is off.
        let may_overlap =
            !matches!(replacement.forecast.causes.first(), Some(Cause::EvictedByRelease { .. }))
                && replacement.due.is_some()
                && replacement.attach.is_some()
                && !(self.outage.is_a_drain && maker.keeps_one_pod());
        if let Some(mount) = obstacles.unguarded_share()
            && may_overlap
            && !self.outage.is_a_drain
        {
            replacement.forecast.because(Cause::SecondWriter { label: mount.label.clone() });
        }
        replacement.may_write_twice = may_overlap && obstacles.unfenced_mount().is_some();
        replacement.risk = risk(self.index, self.outage, pod, &obstacles, may_overlap);
        Ok(())
    }

    fn check_volumes_are_known(&self, obstacles: &FailoverObstacles) -> Result<(), FinalOutcome> {
        match obstacles.mounts.iter().find(|mount| !mount.is_resolved) {
            Some(mount) => Err(FinalOutcome::new(
                Outcome::Unknown,
                Cause::VolumeUnread { label: mount.label.clone() },
                Remedy::ReadVolumes,
            )),
            None => Ok(()),
        }
    }

    /// Returns the controller or the operator that would create a replacement.
    fn maker(&self, pod: &Pod) -> Result<Maker<'a>, FinalOutcome> {
        let Some(owner) = pod.workload.meta.controller() else {
            let remedy = if pod.spec().runs_once() { Remedy::UseAJob } else { Remedy::UseADeployment };
            return Err(FinalOutcome::new(Outcome::Lost, Cause::NoController, remedy));
        };
        if !self.outage.is_a_drain
            && let Some(ControlPlaneDown { what, is_certain }) = self.outage.control_plane_down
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
            return Ok(Maker::Controller(controller));
        }
        if let Some((vendor, response)) = vendors::operator_of(&pod.workload) {
            return Ok(Maker::Operator(vendor, response));
        }
        let kind = owner.kind.clone();
        let quoted_name = quoted(&owner.name);
        Err(match pod.workload.known_owner() {
            None => FinalOutcome::new(
                Outcome::Unknown,
                Cause::OperatorDecides { kind, quoted_name },
                Remedy::AskTheOperator,
            ),
            Some(_) => FinalOutcome::new(
                Outcome::Unknown,
                Cause::ControllerUnread { kind, quoted_name },
                Remedy::ReadControllers,
            ),
        })
    }

    /// Returns how many failed Pods the Job then has, unless the Job fails or may fail.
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
        let forbid_waits = || Cause::ForbidWaits { pod: pod.name().into() };
        match response {
            // Whatever becomes of this run, the CronJob's later runs need the release.
            Err(failed) if waits.holds_up_later_runs => {
                replacement.forecast.because(*failed.cause);
                let outcome = failed.outcome.min(Outcome::Stuck);
                let remedy = Remedy::Release { node: pod.node().into() };
                return Err(FinalOutcome::new(outcome, forbid_waits(), remedy));
            }
            Err(failed) => return Err(failed),
            Ok(failures) if waits.controller.is_none() => {
                // The back-off counts from when the Pod stopped being ready.
                let marked_at =
                    self.outage.timers.grace_period.min(replacement.forecast.tainted_at.unwrap_or(i64::MAX));
                let retry_at = marked_at + job::back_off(failures);
                replacement.forecast.because(Cause::JobRetries);
                replacement.due = replacement.due.map(|due| due.max(retry_at));
            }
            Ok(_) => {
                replacement.forecast.because(Cause::JobWaits { pod: pod.name().into() });
                replacement.due = None;
            }
        }
        if waits.holds_up_later_runs {
            replacement.forecast.because(forbid_waits());
            replacement.attach = None;
        }
        Ok(())
    }

    /// Counts the Pods of this Pod's Job that are on dead nodes, and that the Job has not yet counted as failed.
    fn new_failures(&self, job: &JobSettings, id: usize) -> i32 {
        let owner = self.index.pod(id).workload.meta.controller();
        let mut failures = 0;
        for &other in self.index.siblings(id) {
            let sibling = self.index.pod(other);
            let is_counted = sibling.is_terminating() && job::counts_terminating_pods(job);
            if !is_counted
                && self.outage.failure_of(self.index, other).is_some()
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
        let quoted_quota = quoted(&quota);
        let grace = pod.spec().termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_PERIOD);
        let forecast = &mut replacement.forecast;
        forecast.remedy = Some(Remedy::LeaveRoomInQuota);
        match full {
            QuotaFull::Perhaps => {
                return Err(FinalOutcome::new(Outcome::Unknown, Cause::QuotaScoped { quoted_quota }, None));
            }
            QuotaFull::UntilItIsGone => {
                forecast.because(Cause::QuotaCountsObjects { quoted_quota });
                replacement.due = None;
            }
            QuotaFull::UntilItsGracePeriodEnds => {
                let wait = delay::wait_for_quota(grace, self.outage.timers.quota_sync);
                forecast.because(Cause::QuotaFull {
                    quoted_quota,
                    earliest: wait.earliest,
                    latest: wait.latest,
                });
                forecast.margin_seconds += wait.margin();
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
        Some(WaitingController::StatefulSet) => replacement.forecast.because(Cause::StatefulSetWaits { pod }),
        Some(WaitingController::RecreateRollout) => {
            replacement.forecast.because(Cause::RecreateWaits { pod })
        }
        // A Job and an operator have causes of their own.
        Some(WaitingController::Job | WaitingController::Operator) => {}
        None if controller.kind == ObjectKind::StatefulSet => {
            replacement.forecast.because(Cause::ReplacedUnconfirmed)
        }
        None => {}
    }
    if waits.controller.is_some() {
        replacement.due = None;
    }
}

/// Ends the replacement's wait when the storage system force-deletes the old Pod.
///
/// This changes nothing if a release has already evicted the Pod, or if the replacement waits for a `count/pods` quota.
fn free_by_storage(deleter: &'static PodDeleter, pod: &Pod, replacement: &mut Replacement) {
    let forecast = &mut replacement.forecast;
    let ends_otherwise =
        |cause: &Cause| matches!(cause, Cause::QuotaCountsObjects { .. } | Cause::EvictedByRelease { .. });
    let waits = replacement.due.is_none() || replacement.attach.is_none();
    if !waits || forecast.causes.iter().any(ends_otherwise) {
        return;
    }
    let Some(evicted_at) = forecast.evicted_at else { return };
    let grace = pod.spec().termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_PERIOD);
    forecast.because(Cause::FreedByStorage {
        vendor: deleter.vendor_name,
        vendor_code: deleter.cause_code,
        grace,
    });
    forecast.margin_seconds += deleter.delay.margin();
    replacement.due =
        replacement.due.max(Some(evicted_at.saturating_add(grace).saturating_add(deleter.delay.middle())));
    replacement.attach = Some(0);
}

fn wait_for_volumes(obstacles: &FailoverObstacles, replacement: &mut Replacement) {
    for mount in &obstacles.mounts {
        let label = mount.label.clone();
        match mount.wait {
            VolumeWait::None | VolumeWait::Unknown => {}
            VolumeWait::ForcedDetach => {
                replacement.forecast.because(Cause::ForcedDetach { label });
                if replacement.attach.is_some() {
                    replacement.attach = Some(FORCED_DETACH_SECONDS);
                }
            }
            VolumeWait::Detach => {
                replacement.forecast.because(Cause::MultiAttach { label });
                replacement.attach = None;
            }
            VolumeWait::OldPod => {
                replacement.forecast.because(Cause::OnePodClaim { label });
                replacement.due = None;
            }
        }
    }
}
