//! Defines and updates the webhook's metrics.

use std::sync::Arc;
use std::time::Duration;

use outlive_prevent::admission::{NamespaceMode, ReviewOutcome, RuleAction, WebhookKind};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::cache::Cache;
use super::tls::ServingCertificate;
use crate::runtime::{Exporter, MetricLabels};

const FIRST_BUCKET_SECONDS: f64 = 0.000_125;
const BUCKET_FACTOR: f64 = 4.0;
const BUCKETS: u16 = 8;

pub struct WebhookMetrics {
    reviews: Family<MetricLabels<3>, Counter>,
    findings: Family<MetricLabels<3>, Counter>,
    lookups: Family<MetricLabels<2>, Counter>,
    latency: Family<MetricLabels<1>, Histogram>,
}

impl WebhookMetrics {
    pub fn register(exporter: &mut Exporter) -> WebhookMetrics {
        let histogram: fn() -> Histogram =
            || Histogram::new(exponential_buckets(FIRST_BUCKET_SECONDS, BUCKET_FACTOR, BUCKETS));
        WebhookMetrics {
            reviews: exporter.register(
                "reviews",
                "Reviews, by what enforce mode does or would do",
                Family::default(),
            ),
            findings: exporter.register(
                "findings",
                "Findings that were acted on or recorded",
                Family::default(),
            ),
            lookups: exporter.register("lookups", "API calls made while a request waited", Family::default()),
            latency: exporter.register(
                "review_duration_seconds",
                "Time from a whole body to its reply",
                Family::new_with_constructor(histogram),
            ),
        }
    }

    pub fn review(&self, hook: WebhookKind, mode: Option<NamespaceMode>, outcome: ReviewOutcome) {
        let mode = mode.map_or("none", NamespaceMode::name);
        self.reviews
            .get_or_create(&[("webhook", hook.name()), ("mode", mode), ("result", outcome.name())])
            .inc();
    }

    pub fn finding(&self, rule_action: &RuleAction, mode: NamespaceMode) {
        let labels =
            [("rule", rule_action.rule.id), ("level", rule_action.level.name()), ("mode", mode.name())];
        self.findings.get_or_create(&labels).inc();
    }

    pub fn lookup(&self, resource: &'static str, succeeded: bool) {
        let result = if succeeded { "ok" } else { "failed" };
        self.lookups.get_or_create(&[("resource", resource), ("result", result)]).inc();
    }

    pub fn latency(&self, hook: WebhookKind, took: Duration) {
        self.latency.get_or_create(&[("webhook", hook.name())]).observe(took.as_secs_f64());
    }
}

pub fn register_gauges(exporter: &mut Exporter, cache: Arc<Cache>, certificate: Arc<ServingCertificate>) {
    let policy_errors: Gauge =
        exporter.register("policy_errors", "Stored policies that are invalid", Gauge::default());
    let cache_age: Family<MetricLabels<1>, Gauge> = exporter.register(
        "cache_age_seconds",
        "Time since a watch was last known current",
        Family::default(),
    );
    let expiry: Gauge = exporter.register(
        "certificate_expiry_timestamp_seconds",
        "When the certificate being served expires",
        Gauge::default(),
    );
    let view_is_current: Gauge = exporter.register(
        "capacity_view_current",
        "1 while the view of Pods and nodes is current; at 0, no-failover-capacity is silent",
        Gauge::default(),
    );
    exporter.before_each_scrape(move || {
        view_is_current.set(cache.capacity.is_current().into());
        policy_errors.set(cache.read().policies.broken().count() as i64);
        expiry.set(certificate.expiry().unwrap_or_default());
        for (resource, age) in cache.ages() {
            if let Some(age) = age {
                cache_age.get_or_create(&[("resource", resource)]).set(age.as_secs() as i64);
            }
        }
    });
}

/// Registers the metrics that show whether the replicas share a node although they could be spread.
pub fn register_replica(exporter: &mut Exporter, node: Option<String>, cache: Arc<Cache>) {
    let replica: Family<[(&str, String); 1], Gauge> =
        exporter.register("replica_info", "The node that this replica runs on", Family::default());
    if let Some(node) = node {
        replica.get_or_create(&[("node", node)]).set(1);
    }
    let open: Gauge = exporter.register(
        "schedulable_nodes",
        "Nodes that are Ready, and neither cordoned nor tainted",
        Gauge::default(),
    );
    exporter.before_each_scrape(move || {
        open.set(cache.read().schedulable_nodes() as i64);
    });
}

#[cfg(test)]
mod tests {
    use outlive_prevent::admission::Action;

    use super::*;

    #[test]
    fn a_series_has_the_released_labels_and_appears_once_it_is_used() {
        let mut exporter = Exporter::default();
        let metrics = WebhookMetrics::register(&mut exporter);
        assert!(!exporter.scrape().contains("_total{"));
        metrics.review(
            WebhookKind::Mutate,
            Some(NamespaceMode::Enforce),
            ReviewOutcome::Action(Action::Tune),
        );
        metrics.review(
            WebhookKind::Mutate,
            Some(NamespaceMode::Enforce),
            ReviewOutcome::Action(Action::Tune),
        );
        metrics.review(WebhookKind::Validate, None, ReviewOutcome::Refused);
        let text = exporter.scrape();
        let mut series: Vec<_> = text.lines().filter(|line| line.contains("_total{")).collect();
        series.sort();
        assert_eq!(
            series,
            [
                r#"outlive_reviews_total{webhook="mutate",mode="enforce",result="tune"} 2"#,
                r#"outlive_reviews_total{webhook="validate",mode="none",result="refused"} 1"#,
            ]
        );
    }
}
