//! Watches from the host which machine writes to which disk. It asks QEMU, so it sees a machine that is cut off too.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::machine::{Machine, Monitor};

const PERIOD: Duration = Duration::from_millis(500);
/// The workload writes every second. Moving a disk away and back again takes far longer than this.
const SAME_RUN: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
struct Write {
    at: Duration,
    machine: &'static str,
    disk: String,
}

pub struct Writers {
    seen: Arc<Mutex<Vec<Write>>>,
    /// When each machine last answered.
    answered: Arc<Mutex<HashMap<&'static str, Instant>>>,
    /// Dropping it ends the watch.
    _running: Sender<()>,
}

impl Writers {
    pub fn watch(machines: &[Machine]) -> Writers {
        let monitors: Vec<(&str, Monitor)> =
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
                    answers.lock().unwrap().insert(*machine, Instant::now());
                    for (disk, count) in writes {
                        // After a power cut the count starts again from 0.
                        if count > counts.insert((*machine, disk.clone()), count).unwrap_or(0) {
                            log.lock().unwrap().push(Write { at: started.elapsed(), machine, disk });
                        }
                    }
                }
            }
        });
        Writers { seen, answered, _running: running }
    }

    /// The machines that have written to the disk, in turn. One stands again only if another wrote in between.
    pub fn turns(&self, disk: &str) -> Vec<&'static str> {
        let mut turns: Vec<_> = self.to(disk).iter().map(|write| write.machine).collect();
        turns.dedup();
        turns
    }

    pub fn two_wrote_at_once(&self, disk: &str) -> bool {
        overlap(&self.to(disk))
    }

    /// Every machine must be on. Its counts reach back to its boot, so one late answer misses no write.
    fn to(&self, disk: &str) -> Vec<Write> {
        for (machine, at) in self.answered.lock().unwrap().iter() {
            assert!(at.elapsed() < SAME_RUN, "the writes of {machine} cannot be seen");
        }
        self.seen.lock().unwrap().iter().filter(|write| write.disk == disk).cloned().collect()
    }
}

/// Whether one machine wrote between two writes of another's that belong to one run.
fn overlap(writes: &[Write]) -> bool {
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
        let write = |&(second, machine)| Write { at: Duration::from_secs(second), machine, disk: "d".into() };
        overlap(&list.iter().map(write).collect::<Vec<_>>())
    };
    assert!(!overlaps(&[(1, "a"), (2, "a"), (3, "b"), (4, "b"), (60, "a")]));
    assert!(overlaps(&[(1, "a"), (2, "b"), (3, "a")]));
}
