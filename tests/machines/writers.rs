//! Watches from the host which machine writes to which disk. It asks QEMU, so it sees a machine that is cut off too.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::machine::{QemuMonitor, VirtualMachine};

const PERIOD: Duration = Duration::from_millis(500);
/// The workload writes every second. Moving a disk away and back again takes far longer than this.
const SAME_RUN: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
struct DiskWrite {
    at: Duration,
    machine: &'static str,
    disk: String,
}

pub struct Writers {
    seen: Arc<Mutex<Vec<DiskWrite>>>,
    /// Each machine last answered at this time.
    answered: Arc<Mutex<HashMap<&'static str, Instant>>>,
    /// Dropping this sender ends the watch.
    _running: Sender<()>,
}

impl Writers {
    pub fn watch(machines: &[VirtualMachine]) -> Writers {
        let monitors: Vec<(&str, QemuMonitor)> =
            machines.iter().map(|each| (each.name, each.monitor.clone())).collect();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (running, ended) = mpsc::channel();
        let log = seen.clone();
        let answered =
            Arc::new(Mutex::new(HashMap::from_iter(machines.iter().map(|each| (each.name, Instant::now())))));
        let answers = answered.clone();
        std::thread::spawn(move || {
            let started = Instant::now();
            let mut counts = HashMap::new();
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                for (machine, monitor) in &monitors {
                    let Ok(writes) = monitor.writes() else { continue };
                    answers.lock().insert(*machine, Instant::now());
                    for (disk, count) in writes {
                        // After a power cut the count starts again from 0.
                        if count > counts.insert((*machine, disk.clone()), count).unwrap_or(0) {
                            log.lock().push(DiskWrite { at: started.elapsed(), machine, disk });
                        }
                    }
                }
            }
        });
        Writers { seen, answered, _running: running }
    }

    /// Returns the machines that have written to the disk. A machine appears again only if another wrote in between.
    pub fn writers_in_order(&self, disk: &str) -> Vec<&'static str> {
        let mut writers: Vec<_> = self.writes_to(disk).iter().map(|write| write.machine).collect();
        writers.dedup();
        writers
    }

    pub fn two_wrote_at_once(&self, disk: &str) -> bool {
        overlap(&self.writes_to(disk))
    }

    /// Every machine must be on. Its counts reach back to its boot, so one late answer misses no write.
    fn writes_to(&self, disk: &str) -> Vec<DiskWrite> {
        for (machine, at) in self.answered.lock().iter() {
            assert!(at.elapsed() < SAME_RUN, "the writes of {machine} cannot be seen");
        }
        self.seen.lock().iter().filter(|write| write.disk == disk).cloned().collect()
    }
}

/// Returns whether one machine wrote between two writes of another's that belong to one run.
fn overlap(writes: &[DiskWrite]) -> bool {
    let mut last_of = HashMap::new();
    for (place, write) in writes.iter().enumerate() {
        if let Some(earlier) = last_of.insert(write.machine, place)
            && place > earlier + 1
            && write.at - writes[earlier].at <= SAME_RUN
        {
            return true;
        }
    }
    false
}

#[test]
fn taking_turns_is_no_overlap_and_writing_in_between_is() {
    let overlaps = |list: &[(u64, &'static str)]| {
        let write =
            |&(second, machine)| DiskWrite { at: Duration::from_secs(second), machine, disk: "d".into() };
        overlap(&list.iter().map(write).collect::<Vec<_>>())
    };
    assert!(!overlaps(&[(1, "a"), (2, "a"), (3, "b"), (4, "b"), (60, "a")]));
    assert!(overlaps(&[(1, "a"), (2, "b"), (3, "a")]));
}
