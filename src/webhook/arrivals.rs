//! Remembers for a short time the workloads whose Pods are on their way, for `no-failover-capacity`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use outlive_model::ObjectKind;
use outlive_prevent::capacity::Demand;
use parking_lot::Mutex;

/// Pods that have not come this long after the last news of their workload may never come.
const PATIENCE: Duration = Duration::from_secs(30);
/// This bounds the memory, and the time for one judgement. Fewer workloads only find less.
const MOST_WORKLOADS: usize = 64;

/// The key is a workload's kind, namespace and name.
type WorkloadKey = (ObjectKind, String, String);

#[derive(Default)]
pub struct Arrivals(Mutex<BTreeMap<WorkloadKey, (Demand, Instant)>>);

impl Arrivals {
    pub fn set(&self, key: WorkloadKey, demand: Option<Demand>, now: Instant) {
        let mut all = self.0.lock();
        all.retain(|other, (_, seen)| *other != key && now.duration_since(*seen) <= PATIENCE);
        if let Some(demand) = demand
            && all.len() < MOST_WORKLOADS
        {
            all.insert(key, (demand, now));
        }
    }

    pub fn clear(&self, kind: ObjectKind) {
        self.0.lock().retain(|(other, ..), _| *other != kind);
    }

    pub fn recent(&self, now: Instant) -> Vec<Demand> {
        let all = self.0.lock();
        let recent = all.values().filter(|(_, seen)| now.duration_since(*seen) <= PATIENCE);
        recent.map(|(demand, _)| demand.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use outlive_model::workload::Workload;

    use super::*;

    #[test]
    fn pods_that_do_not_come_stop_counting() {
        let json = r#"{"metadata": {"name": "web"}, "spec": {"template": {}}}"#;
        let demand = Demand::arriving(&Workload::from_json(ObjectKind::Deployment, json).unwrap(), json);
        let (arrivals, start) = (Arrivals::default(), Instant::now());
        arrivals.set((ObjectKind::Deployment, "shop".into(), "web".into()), demand, start);
        let count_after = |seconds| arrivals.recent(start + Duration::from_secs(seconds)).len();
        assert_eq!((count_after(29), count_after(31)), (1, 0));
    }
}
