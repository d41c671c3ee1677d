//! Decides when each Pod of a dead node is evicted.

use std::collections::HashMap;

use outlive_model::cluster::{KeptMark, Pod};
use outlive_model::failover::Eviction;

use crate::forecast::cause::Cause;
use crate::forecast::pod::PodForecast;
use crate::index::ClusterIndex;
use crate::outage::{NodeFailure, Outage, delay};

/// Forecasts each Pod up to its eviction. `made_at` is the time at which the eviction gets through the queue.
pub fn evictions(index: &ClusterIndex, outage: &Outage, pods: &[usize]) -> Vec<(usize, PodForecast)> {
    let mut forecasts = Vec::new();
    let mut together: HashMap<i64, usize> = HashMap::new();
    for &id in pods {
        let Some(failure) = outage.failure_of(index, id) else { continue };
        let forecast = eviction(id, index.pod(id), outage, failure);
        if !outage.is_a_drain
            && let Some(at) = forecast.evicted_at
        {
            *together.entry(at).or_default() += 1;
        }
        forecasts.push((id, forecast));
    }
    for (_, forecast) in &mut forecasts {
        let Some(at) = forecast.evicted_at else { continue };
        let pods = together.get(&at).copied().unwrap_or(0);
        let queue = delay::wait_in_eviction_queue(pods, outage.timers.api_rate);
        if queue.latest > 0 {
            forecast.because(Cause::EvictionQueue { pods, seconds: queue.latest });
        }
        forecast.made_at = Some(at.saturating_add(queue.middle()));
        forecast.margin_seconds += queue.margin();
    }
    forecasts
}

fn eviction(id: usize, pod: &Pod, outage: &Outage, failure: &NodeFailure) -> PodForecast {
    let mut forecast = PodForecast { margin_seconds: failure.margin, ..PodForecast::open() };
    let has_control_plane = outage.control_plane_down.is_none();
    if has_control_plane {
        forecast.tainted_at = failure.tainted_at;
    }
    if pod.belongs_to_its_node() {
        return forecast;
    }
    if outage.is_a_drain {
        forecast.evicted_at = Some(0);
        forecast.because(Cause::Drained);
    } else if has_control_plane && !outage.refusals.for_good.contains_key(&id) {
        evict(pod, failure, &mut forecast);
        if let Some(refusal) = outage.refusals.until_a_release.get(&id) {
            forecast.evicted_at = None;
            forecast.because(refusal.clone());
        }
        evict_by_the_release(pod, failure, &mut forecast);
    }
    forecast
}

fn evict(pod: &Pod, failure: &NodeFailure, forecast: &mut PodForecast) {
    let Some(tainted_at) = failure.tainted_at else {
        forecast.because(Cause::EvictionStopped);
        return;
    };
    let taint = failure.taint.short_name();
    match failure.taint.eviction(pod.spec()) {
        Eviction::Never { .. } => {
            forecast.because(match KeptMark::of(pod) {
                Some(_) => Cause::KeptByTheFencer,
                None => Cause::NeverEvicted { taint },
            });
            // Someone has deleted the Pod by hand.
            if pod.is_terminating() {
                forecast.evicted_at = Some(tainted_at);
            }
        }
        Eviction::After { seconds } => {
            forecast.because(if seconds == 0 {
                Cause::EvictedAtOnce { taint }
            } else {
                Cause::EvictedAfter { taint, seconds }
            });
            forecast.evicted_at = Some(tainted_at + seconds);
        }
    }
    if failure.margin > 0 {
        forecast.because(Cause::TaintQueue { margin: failure.margin });
    }
}

/// A release replaces Kubernetes' own eviction if the release comes first.
fn evict_by_the_release(pod: &Pod, failure: &NodeFailure, forecast: &mut PodForecast) {
    let Some(release) = &failure.release else { return };
    if !release.evicts(pod) {
        return;
    }
    let at = release.at;
    let Eviction::After { seconds } = pod.spec().eviction_by_a_release() else { return };
    if forecast.evicted_at.is_some_and(|evicted| evicted < at + seconds) {
        return;
    }
    forecast.tainted_at = Some(forecast.tainted_at.map_or(at, |tainted| tainted.min(at)));
    forecast.evicted_at = Some(at + seconds);
    forecast.margin_seconds = 0;
    forecast.causes = vec![Cause::EvictedByRelease { at }];
}
