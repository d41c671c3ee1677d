//! Lists what a forecast assumes, as sentences for its reader.

use crate::outage::Timers;
use crate::outage::releases::ReleaseSchedule;

pub fn assumptions(timers: Timers, releases: &ReleaseSchedule) -> Vec<String> {
    let Timers { grace_period, monitor_period, taint_interval, .. } = timers;
    vec![
        format!(
            "a node is marked as down {grace_period} s after its last heartbeat, checks run every {monitor_period} s, and a zone gets one taint every {taint_interval} s"
        ),
        match releases {
            ReleaseSchedule::Never => {
                "the nodes stay off, nothing releases them, and no node is added".into()
            }
            ReleaseSchedule::After(seconds) => {
                format!("the nodes stay off, are released after {seconds} s, and no node is added")
            }
            ReleaseSchedule::ByFencers(_) => {
                "the nodes lose power, their power devices still answer, and no node is added".into()
            }
        },
        "what is outside the cluster survives, and a volume can be attached to any node in its topology"
            .into(),
        "a new Pod is like the one that it replaces. The times leave out pulling its image and starting it"
            .into(),
    ]
}
