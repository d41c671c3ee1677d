//! Waits for a cluster to catch up.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// This is long enough for anything that takes a moment, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// An attempt is the result of one look at the cluster, as a `bool`, an `Option` or a `Result`.
pub trait Attempt {
    type Found;
    /// The error says what was seen instead, where that is known.
    fn outcome(self) -> Result<Self::Found, String>;
}

impl Attempt for bool {
    type Found = ();
    fn outcome(self) -> Result<(), String> {
        if self { Ok(()) } else { Err(String::new()) }
    }
}

impl<T> Attempt for Option<T> {
    type Found = T;
    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Display> Attempt for Result<T, E> {
    type Found = T;
    fn outcome(self) -> Result<T, String> {
        self.map_err(|error| format!("; last seen: {error:#}"))
    }
}

/// Repeats `look` until it gives `true`, `Some` or `Ok`, and panics once `timeout` has passed.
#[track_caller]
pub fn eventually<A: Attempt>(what: &str, timeout: Duration, mut look: impl FnMut() -> A) -> A::Found {
    let deadline = Instant::now() + timeout;
    loop {
        match look().outcome() {
            Ok(found) => return found,
            Err(seen) if Instant::now() >= deadline => panic!("waited {timeout:?} until {what}{seen}"),
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}

/// Panics with the whole chain of causes on one line, which reads better than `expect`.
#[track_caller]
pub(crate) fn must<T>(result: anyhow::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
