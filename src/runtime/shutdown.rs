//! Turns SIGTERM and SIGINT into a request to stop, which any number of tasks can wait for.

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::probes::Readiness;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Signal {
    Terminate,
    Interrupt,
}

/// This handle sees every signal that the process has received so far.
#[derive(Clone)]
pub struct Shutdown(watch::Receiver<Vec<Signal>>);

impl Shutdown {
    /// Starts listening for signals, in a program that has no readiness probe.
    #[cfg(target_os = "linux")]
    pub fn without_probes() -> std::io::Result<Shutdown> {
        Shutdown::on_signals(Readiness::default())
    }

    pub(super) fn on_signals(readiness: Readiness) -> std::io::Result<Shutdown> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let (sender, receiver) = watch::channel(Vec::new());
        tokio::spawn(async move {
            loop {
                let received = tokio::select! {
                    _ = terminate.recv() => Signal::Terminate,
                    _ = interrupt.recv() => Signal::Interrupt,
                };
                readiness.set_stopping();
                tracing::info!("shutting down");
                sender.send_modify(|signals| signals.push(received));
            }
        });
        Ok(Shutdown(receiver))
    }

    #[cfg(target_os = "linux")]
    pub fn is_requested(&self) -> bool {
        !self.0.borrow().is_empty()
    }

    /// Waits for the first signal. The program is no longer ready by then.
    pub async fn requested(mut self) -> Signal {
        match self.0.wait_for(|signals| !signals.is_empty()).await {
            Ok(signals) => signals[0],
            // The sender is dropped only when the runtime shuts down.
            Err(_) => Signal::Interrupt,
        }
    }

    /// Waits for a second signal, from someone who does not want to wait for the work in progress.
    pub async fn repeated(mut self) {
        let _ = self.0.wait_for(|signals| signals.len() > 1).await;
    }
}
