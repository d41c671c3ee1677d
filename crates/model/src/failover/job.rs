//! Decides what a Job does when the node of one of its Pods dies. Each evicted Pod counts as a failure.

use crate::object::pod::PodSpec;
use crate::workload::JobSettings;

const DEFAULT_BACKOFF_LIMIT: i32 = 6;
const FIRST_BACK_OFF_SECONDS: i64 = 10;
const LONGEST_BACK_OFF_SECONDS: i64 = 600;

/// What a Job does about a lost Pod. `field` names the field of the Job's spec that decides.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JobResponse {
    Retries,
    /// The Job waits for the old Pod to end, which a dead node never reports.
    Waits {
        field: &'static str,
    },
    Fails {
        field: &'static str,
    },
}

/// `failures` counts the Pods that are lost now, and those that failed before.
pub fn on_node_loss(job: &JobSettings, failures: i32) -> JobResponse {
    // A failure policy may excuse the eviction, and always makes the Job wait.
    if job.has_failure_policy {
        return JobResponse::Waits { field: "podFailurePolicy" };
    }
    if let Some(field) = exceeded_limit(job, failures) {
        return JobResponse::Fails { field };
    }
    if job.replaces_only_failed_pods {
        return JobResponse::Waits { field: "podReplacementPolicy" };
    }
    JobResponse::Retries
}

/// Returns whether a Job that waits or retries may still fail, by its deadline or by rules that are not modelled.
pub fn may_fail_anyway(job: &JobSettings, failures: i32) -> bool {
    job.has_deadline || job.backoff_limit_per_index.is_some() || exceeded_limit(job, failures).is_some()
}

/// Returns whether the Job counts a Terminating Pod as failed.
pub fn counts_terminating_pods(job: &JobSettings) -> bool {
    !job.has_failure_policy && !job.replaces_only_failed_pods
}

/// Returns how many seconds after the last failure the Job makes a new Pod. The delay doubles with each failure.
pub fn back_off(failures: i32) -> i64 {
    let doublings = (failures - 1).clamp(0, 6);
    LONGEST_BACK_OFF_SECONDS.min(FIRST_BACK_OFF_SECONDS << doublings)
}

pub fn exceeded_limit(job: &JobSettings, failures: i32) -> Option<&'static str> {
    let default = if job.backoff_limit_per_index.is_some() { i32::MAX } else { DEFAULT_BACKOFF_LIMIT };
    if failures > job.backoff_limit.unwrap_or(default) {
        Some("backoffLimit")
    } else if job.backoff_limit_per_index == Some(0) {
        Some("backoffLimitPerIndex")
    } else {
        None
    }
}

/// A Job cannot end while one of its Pods is Terminating. Under `Forbid`, its CronJob starts no other Job until then.
pub fn stops_later_runs(cron_job: &JobSettings, pod: &PodSpec) -> bool {
    cron_job.forbids_overlap && !pod.vanishes_on_eviction()
}
