//! Calls whichever API server answers, and waits for the cluster. A test can power off the server in the kubeconfig.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::SignedDuration;
use outlive_kube::{Api, ApiError, ApiServers, Query};
use outlive_model::ObjectKind;

use super::say;
use crate::cli::connection::ConnectionFlags;
use crate::fencer::api::FencerStore;

/// A connection to a server without power is not closed, so only a time limit ends a request on it.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The only API server that this machine can reach may have to boot first.
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_secs(1);
/// A shorter wait is not worth a line, and a reason that keeps changing is printed this often at most.
const BETWEEN_LINES: Duration = Duration::from_secs(5);

pub struct TestConnection {
    servers: ApiServers,
    fence_namespace: String,
}

/// This is the answer of one check in [`TestConnection::wait_until`].
pub enum Progress<T> {
    Done(T),
    /// The wait fails this long after a check first gave this `limit`.
    Waiting {
        reason: String,
        limit: Duration,
    },
}

impl TestConnection {
    pub async fn open(flags: ConnectionFlags, fence_namespace: &str) -> Result<TestConnection> {
        let servers = flags.open_all()?;
        // A wrong address or an expired login must fail now, and not after a long wait.
        servers.current().clock().await?;
        // Without the other servers, the command waits until its own server is back.
        let _ = servers.discover().await;
        Ok(TestConnection { servers, fence_namespace: fence_namespace.into() })
    }

    pub fn api(&self) -> Api {
        self.servers.current().with_time_limit(TIME_LIMIT)
    }

    pub fn store<'a>(&'a self, api: &'a Api) -> FencerStore<'a> {
        FencerStore { api, namespace: &self.fence_namespace }
    }

    /// Repeats `call` after a conflict, and while no API server answers.
    pub async fn retry<T>(&self, call: impl AsyncFn(&Api) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let mut was_away = false;
        loop {
            let error = match call(&self.api()).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let is_away = match error.downcast_ref() {
                Some(ApiError::Refused { code: 409, .. }) => false,
                Some(ApiError::Unreachable { .. } | ApiError::Refused { code: 429 | 500.., .. }) => true,
                // An API server that has just started refuses everybody until it has loaded the roles.
                Some(ApiError::Refused { code: 401 | 403, .. }) if was_away => true,
                Some(ApiError::Refused { .. } | ApiError::Invalid(_) | ApiError::Unreadable(_)) | None => {
                    return Err(error);
                }
            };
            if started.elapsed() >= LONGEST_OUTAGE {
                return Err(error);
            }
            if is_away {
                if !was_away {
                    say(&format!("Waiting up to {} for an API server: {error:#}.", in_words(LONGEST_OUTAGE)));
                }
                was_away = true;
                self.servers.fail_over(answers).await;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Repeats `check` until it is done, and says meanwhile what it waits for.
    pub async fn wait_until<T>(&self, check: impl AsyncFn(&Api) -> Result<Progress<T>>) -> Result<T> {
        let mut waits = Vec::<(Duration, Instant)>::new();
        let mut said = String::new();
        let mut quiet_since = Instant::now();
        loop {
            let (reason, limit) = match self.retry(&check).await? {
                Progress::Done(value) => return Ok(value),
                Progress::Waiting { reason, limit } => (reason, limit),
            };
            match waits.iter().find(|(each, _)| *each == limit) {
                Some((_, since)) if since.elapsed() >= limit => bail!("after {}, {reason}", in_words(limit)),
                Some(_) => {}
                None => waits.push((limit, Instant::now())),
            }
            if reason != said && quiet_since.elapsed() >= BETWEEN_LINES {
                say(&format!("Waiting, because {reason}. The limit is {}.", in_words(limit)));
                said = reason;
                quiet_since = Instant::now();
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Every server can tell the time, but only one that reaches etcd can read an object.
async fn answers(api: Api) -> Result<()> {
    let nodes = Query::all(ObjectKind::Node);
    Ok(api.with_time_limit(TIME_LIMIT).try_to_list(&nodes).await?)
}

fn in_words(time: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(time).unwrap_or(SignedDuration::MAX))
}
