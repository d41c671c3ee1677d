//! Prometheus metrics. Every label value is a constant, so their number is bounded.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::webhook::Hook;
use crate::admission::{Act, Mode};
use crate::cluster::cache::Cache;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    reviews: Family<Labels<3>, Counter>,
    findings: Family<Labels<3>, Counter>,
    lookups: Family<Labels<2>, Counter>,
    latency: Family<Labels<1>, Histogram, fn() -> Histogram>,
    policy_errors: Gauge,
    cache_age: Family<Labels<1>, Gauge>,
    certificate_expiry: Gauge,
}

impl Metrics {
    pub fn new() -> Metrics {
        let mut all = Metrics {
            registry: Registry::with_prefix("outlive"),
            reviews: Family::default(),
            findings: Family::default(),
            lookups: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_125, 4.0, 8))),
            policy_errors: Gauge::default(),
            cache_age: Family::default(),
            certificate_expiry: Gauge::default(),
        };
        let registry = &mut all.registry;
        registry.register("reviews", "Reviews, by what enforce mode does or would do", all.reviews.clone());
        registry.register("findings", "Findings that were acted on or recorded", all.findings.clone());
        registry.register("lookups", "API calls made while a request waited", all.lookups.clone());
        registry.register(
            "review_duration_seconds",
            "Time from a whole body to its reply",
            all.latency.clone(),
        );
        registry.register("policy_errors", "Stored policies that are invalid", all.policy_errors.clone());
        registry.register(
            "cache_age_seconds",
            "Time since a watch was last known current",
            all.cache_age.clone(),
        );
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "When the certificate being served expires",
            all.certificate_expiry.clone(),
        );
        all
    }

    pub fn review(&self, hook: Hook, mode: Option<Mode>, result: &'static str) {
        let mode = mode.map_or("none", Mode::name);
        self.reviews.get_or_create(&[("webhook", hook.name()), ("mode", mode), ("result", result)]).inc();
    }

    pub fn finding(&self, act: &Act, mode: Mode) {
        self.findings
            .get_or_create(&[("rule", act.rule.id), ("level", act.level.name()), ("mode", mode.name())])
            .inc();
    }

    pub fn lookup(&self, resource: &'static str, succeeded: bool) {
        let result = if succeeded { "ok" } else { "failed" };
        self.lookups.get_or_create(&[("resource", resource), ("result", result)]).inc();
    }

    pub fn latency(&self, hook: Hook, took: Duration) {
        self.latency.get_or_create(&[("webhook", hook.name())]).observe(took.as_secs_f64());
    }

    pub fn render(&self, cache: &Cache, certificate_expiry: Option<i64>) -> String {
        self.policy_errors.set(cache.read().policies.broken().count() as i64);
        self.certificate_expiry.set(certificate_expiry.unwrap_or_default());
        for (resource, age) in cache.ages() {
            if let Some(age) = age {
                self.cache_age.get_or_create(&[("resource", resource)]).set(age.as_secs() as i64);
            }
        }
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
