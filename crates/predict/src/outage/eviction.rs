//! When each Pod of a dead node is evicted.

use std::collections::HashMap;

use outlive_model::cluster::{KeptMark, Pod};
use outlive_model::failover::Eviction;

use crate::forecast::cause::Cause;
use crate::forecast::pod::PodForecast;
use crate::index::ClusterIndex;
use crate::outage::delay;
use crate::outage::{NodeFailure, Outage};

/// The fates of these Pods as far as their eviction, with `made_at` set to when that is carried out.
pub fn evictions(index: &ClusterIndex, outage: &Outage, pods: &[usize]) -> Vec<(usize, PodForecast)> {
    let mut fates = Vec::new();
    let mut together: HashMap<i64, usize> = HashMap::new();
    for &id in pods {
        let Some(death) = outage.death_of(index, id) else { continue };
        let fate = eviction(index.pod(id), outage, death);
        if let Some(at) = fate.evicted_at.filter(|_| !outage.is_a_drain) {
            *together.entry(at).or_default() += 1;
        }
        fates.push((id, fate));
    }
    for (_, fate) in &mut fates {
        let Some(at) = fate.evicted_at else { continue };
        let pods = together.get(&at).copied().unwrap_or(0);
        let queue = delay::by_the_eviction_queue(pods, outage.timers.api_rate);
        if queue.latest > 0 {
            fate.because(Cause::EvictionQueue { pods, seconds: queue.latest });
        }
        fate.made_at = Some(at.saturating_add(queue.middle()));
        fate.margin_seconds += queue.margin();
    }
    fates
}

fn eviction(pod: &Pod, outage: &Outage, death: &NodeFailure) -> PodForecast {
    let mut fate = PodForecast { margin_seconds: death.margin, ..PodForecast::open() };
    let acts = outage.headless.is_none();
    if acts {
        fate.tainted_at = death.tainted_at;
    }
    if pod.belongs_to_its_node() {
        return fate;
    }
    if outage.is_a_drain {
        fate.evicted_at = Some(0);
        fate.because(Cause::Drained);
    } else if acts {
        evict(pod, death, &mut fate);
        evict_by_the_release(pod, death, &mut fate);
    }
    fate
}

fn evict(pod: &Pod, death: &NodeFailure, fate: &mut PodForecast) {
    let Some(tainted_at) = death.tainted_at else {
        fate.because(Cause::EvictionStopped);
        return;
    };
    let taint = death.taint.short_name();
    match death.taint.eviction(pod.spec()) {
        Eviction::Never { .. } => {
            fate.because(match KeptMark::of(pod) {
                Some(_) => Cause::KeptByTheFencer,
                None => Cause::NeverEvicted { taint },
            });
            // Someone has deleted it by hand.
            if pod.is_terminating() {
                fate.evicted_at = Some(tainted_at);
            }
        }
        Eviction::After { seconds } => {
            fate.because(if seconds == 0 {
                Cause::EvictedAtOnce { taint }
            } else {
                Cause::EvictedAfter { taint, seconds }
            });
            fate.evicted_at = Some(tainted_at + seconds);
        }
    }
    if death.margin > 0 {
        fate.because(Cause::TaintQueue { margin: death.margin });
    }
}

/// Takes the place of Kubernetes' own eviction, where it comes first.
fn evict_by_the_release(pod: &Pod, death: &NodeFailure, fate: &mut PodForecast) {
    let Some(at) = death.release.as_ref().filter(|release| release.evicts(pod)).map(|release| release.at)
    else {
        return;
    };
    let Eviction::After { seconds } = pod.spec().eviction_by_a_release() else { return };
    if fate.evicted_at.is_some_and(|evicted| evicted < at + seconds) {
        return;
    }
    fate.tainted_at = Some(fate.tainted_at.map_or(at, |tainted| tainted.min(at)));
    fate.evicted_at = Some(at + seconds);
    fate.margin_seconds = 0;
    fate.causes = vec![Cause::EvictedByRelease { at }];
}
