//! Catches the signals that would end the command while a node is cordoned.

use tokio::signal::unix::{Signal, SignalKind, signal};

/// A signal that arrives while nobody waits for it is kept.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
}

impl StopSignals {
    pub fn listen() -> std::io::Result<StopSignals> {
        Ok(StopSignals {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
        })
    }

    /// Returns `None` if a signal came before the work was done.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => None,
            _ = self.terminate.recv() => None,
            _ = self.hangup.recv() => None,
            done = work => Some(done),
        }
    }

    /// Only Ctrl-C ends the cleanup, because a closed terminal or a service manager may send its signal twice.
    pub async fn unless_interrupted<T>(&mut self, cleanup: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = cleanup => Some(done),
            _ = self.interrupt.recv() => None,
        }
    }
}
