//! Says whether a workload is back after the loss of a node.
//!
//! `why`, `release`, the fencer and the monitor each count the Pods that they can see, and all ask here.

#[derive(Debug, Clone, Copy)]
pub struct ReplicaCount {
    /// The number of Pods that the controller asks for. It is `None` where the controller is gone.
    pub desired: Option<i64>,
    /// The number of Pods that were Ready before the outage, if the caller knows it. A Pod that was broken
    /// already is not the outage's fault, so nobody waits for it.
    pub ready_before: Option<usize>,
    /// The number of Pods that serve on other nodes.
    pub serving: usize,
}

impl ReplicaCount {
    pub fn missing(self) -> usize {
        let desired = self.desired.unwrap_or(0).max(0) as usize;
        let expected = match self.ready_before {
            Some(ready_before) => desired.min(ready_before),
            None => desired,
        };
        expected.saturating_sub(self.serving)
    }

    pub fn is_back(self) -> bool {
        self.missing() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_lacks_only_pods_that_it_both_had_and_still_wants() {
        let missing =
            |desired, ready_before, serving| ReplicaCount { desired, ready_before, serving }.missing();
        assert_eq!(missing(Some(3), None, 1), 2);
        assert_eq!(missing(Some(3), Some(2), 1), 1, "one Pod was broken before the outage");
        assert_eq!(missing(Some(1), Some(3), 1), 0, "it was scaled down");
        assert_eq!(missing(Some(2), Some(2), 3), 0, "a rollout has added a Pod");
        assert_eq!(missing(None, Some(3), 0), 0, "it was deleted");
    }
}
