//! Calls a URL in each interval while the monitor's data is fresh, so that a service outside notices a dark site.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Method;
use tokio::time::Instant;

use super::endpoint::{Endpoint, Request};
use super::latest_report::LatestReport;
use super::receivers::Receivers;

/// The first call after a start, after stale data, or to a first URL must not wait for a long interval.
const POLL_WHILE_IDLE: Duration = Duration::from_millis(500);

pub struct Heartbeat {
    endpoint: Endpoint,
}

impl Heartbeat {
    pub fn new(url: &str, origin: &str, ca_file: Option<&Path>) -> Result<Heartbeat> {
        Ok(Heartbeat { endpoint: Endpoint::new(url, origin, ca_file)? })
    }

    async fn call(&self) -> Result<()> {
        let request = Request {
            method: Method::GET,
            url: self.endpoint.url().clone(),
            headers: Vec::new(),
            body: String::new(),
            has_a_secret_in_its_body: false,
        };
        let reply = self.endpoint.call(&request).await?;
        ensure!(reply.status.is_success(), "{reply}");
        Ok(())
    }
}

/// Runs for ever.
pub async fn run(receivers: Arc<Receivers>, latest: Arc<LatestReport>, interval: Duration) {
    let mut last_problem = None;
    loop {
        // If the monitor cannot post, only the missing heartbeat can tell a person so.
        let heartbeat = match receivers.heartbeat() {
            Some(heartbeat) if latest.why_stale().is_none() && !receivers.cannot_post() => heartbeat,
            _ => {
                tokio::time::sleep(POLL_WHILE_IDLE).await;
                continue;
            }
        };
        let next_call = Instant::now() + interval;
        let problem = heartbeat.call().await.err().map(|error| format!("{error:#}"));
        if problem != last_problem {
            match problem.as_deref() {
                Some(error) => tracing::warn!(error, "the heartbeat URL did not accept a call; retrying"),
                None => tracing::info!("the heartbeat URL accepts calls again"),
            }
            last_problem = problem;
        }
        tokio::time::sleep_until(next_call).await;
    }
}
