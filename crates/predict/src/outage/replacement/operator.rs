//! Decides when an operator that outlive knows makes the replacement of its Pod.

use outlive_model::cluster::{Pod, ReplacementWaits};
use outlive_model::vendors::{OperatorResponse, Vendor};

use super::{Replacement, budgets};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome, PodForecast};
use crate::index::ClusterIndex;
use crate::outage::Outage;

pub(super) fn wait(
    outage: &Outage,
    pod: &Pod,
    vendor: Vendor,
    response: OperatorResponse,
    waits: &ReplacementWaits,
    replacement: &mut Replacement,
) {
    let vendor = vendor.name();
    let forecast = &mut replacement.forecast;
    match response {
        OperatorResponse::ReplacesAtOnce => {}
        OperatorResponse::WaitsForTheOldPod | OperatorResponse::RestartsTheMachine => {
            if waits.controller.is_some() {
                forecast.because(Cause::OperatorWaits { vendor, pod: pod.name().into() });
                replacement.due = None;
            } else {
                forecast.because(Cause::ReplacedUnconfirmed);
            }
            if response == OperatorResponse::RestartsTheMachine {
                forecast.because(Cause::MachineRestarts);
            }
        }
        OperatorResponse::DeletesByForce(attach) => {
            let at = noticed_at(outage, forecast);
            forecast.causes = vec![Cause::FileServerReplaced { vendor }];
            forecast.evicted_at = Some(at);
            forecast.margin_seconds = attach.margin();
            replacement.deleted_at = Some(at);
            replacement.due = Some(at);
            replacement.attach = Some(attach.middle());
        }
    }
}

/// Returns when an operator sees that the Pod is down. It needs no taint for that, so Kubernetes' queue of taints and
/// its brake on evictions do not delay it. A release that evicts the Pod sooner shows it sooner.
pub(super) fn noticed_at(outage: &Outage, forecast: &PodForecast) -> i64 {
    let marked_at = outage.timers.grace_period;
    forecast.evicted_at.map_or(marked_at, |evicted_at| evicted_at.min(marked_at))
}

/// A machine that cannot migrate is either restarted or holds the drain up for good. outlive does not read which.
pub(super) fn check_the_drain(
    index: &ClusterIndex,
    pod: &Pod,
    response: OperatorResponse,
) -> Result<(), FinalOutcome> {
    if response == OperatorResponse::RestartsTheMachine && !budgets::has_only_shared_claims(index, pod) {
        let what = "the evictionStrategy of a virtual machine that cannot migrate";
        return Err(FinalOutcome::new(Outcome::Unknown, Cause::NotModelled { what }, None));
    }
    Ok(())
}
