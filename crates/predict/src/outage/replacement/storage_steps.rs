//! Adds the time that a storage system itself needs to move a Pod's volumes away from a dead node.

use outlive_model::facts::storage::AccessMode;
use outlive_model::vendors::Seconds;

use crate::forecast::cause::Cause;
use crate::forecast::pod::PodForecast;
use crate::index::ClusterIndex;
use crate::outage::Outage;

/// `forecast` has the time at which nothing else is in the volumes' way. They move side by side, so the slowest counts.
pub fn add(index: &ClusterIndex, outage: &Outage, id: usize, forecast: &mut PodForecast) {
    if outage.is_a_drain {
        return;
    }
    let (pod, facts) = (index.pod(id), index.cluster.facts());
    let mover_of = |claim| {
        let volume = facts.volumes.get("", facts.claims.get(pod.namespace(), claim)?.volume.as_deref()?)?;
        // A volume for many nodes need not leave the dead node first.
        volume.mover().filter(|_| volume.access != Some(AccessMode::ManyNodes))
    };
    let slowest = pod.spec().claim_names().filter_map(mover_of).max_by_key(|mover| mover.steps.latest);
    let (Some(mover), Some(seconds)) = (slowest, forecast.seconds) else { return };
    let Seconds { earliest, latest } = mover.steps;
    forecast.because(Cause::StorageSteps { system: mover.system_name, earliest, latest });
    forecast.seconds = Some(seconds.saturating_add(mover.steps.middle()));
    forecast.margin_seconds += mover.steps.margin();
}
