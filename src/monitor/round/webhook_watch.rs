//! Checks the webhook from time to time, because it can break while no object in the cluster changes.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::cluster::Cluster;

use crate::cluster::health;
use crate::doctor::WebhookCheck;
use crate::monitor::store;
use crate::report;

const INTERVALS_PER_CHECK: u32 = 4;
const LONGEST_PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct WebhookWatch {
    pub latest: WebhookCheck,
    period: Duration,
    /// This is the webhook's namespace, or `None` if it is not installed.
    home: Option<String>,
    last_passed: Option<Instant>,
}

impl WebhookWatch {
    pub fn new(interval: Duration) -> WebhookWatch {
        WebhookWatch { period: LONGEST_PERIOD.min(interval * INTERVALS_PER_CHECK), ..WebhookWatch::default() }
    }

    /// Forgets the latest check if the webhook was installed, moved or removed.
    pub fn follow(&mut self, cluster: &Cluster) {
        let home = cluster.facts().webhook_namespace().map(String::from);
        if home != self.home {
            *self = WebhookWatch { home, period: self.period, ..WebhookWatch::default() };
        }
    }

    /// Checks the webhook again, unless it has passed within the period.
    pub async fn refresh(&mut self, api: &Api, now: Timestamp) -> &WebhookCheck {
        if let Some(home) = &self.home
            && self.last_passed.is_none_or(|at| at.elapsed() >= self.period)
        {
            let observed = health::observe_as_the_monitor(api, home, store::NAME, now).await;
            self.latest = report::doctor::webhook_check(observed, now);
            let has_passed =
                matches!(&self.latest, WebhookCheck::Probed { problems, .. } if problems.is_empty());
            self.last_passed = has_passed.then(Instant::now);
        }
        &self.latest
    }
}
