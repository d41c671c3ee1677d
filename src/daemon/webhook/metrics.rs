//! Prometheus metrics. Every label value is a constant, so their number is bounded.

use std::sync::OnceLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::answer::Hook;
use crate::api::cache::Cache;
use crate::prevent::admission::{Act, Action, Mode};
use crate::prevent::finding::Level;
use crate::prevent::rules;

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// The `result` of a review.
#[derive(Clone, Copy)]
pub enum Outcome {
    Allow,
    Warn,
    Tune,
    Rewrite,
    Deny,
    Probe,
    Unreadable,
    Refused,
}

impl Outcome {
    const NAMES: [&str; 8] = ["allow", "warn", "tune", "rewrite", "deny", "probe", "unreadable", "refused"];
}

impl From<Option<Action>> for Outcome {
    fn from(action: Option<Action>) -> Self {
        match action {
            None => Outcome::Allow,
            Some(Action::Warn) => Outcome::Warn,
            Some(Action::Tune) => Outcome::Tune,
            Some(Action::Rewrite) => Outcome::Rewrite,
            Some(Action::Deny) => Outcome::Deny,
        }
    }
}

/// A family whose series are found by position once they exist, with no lock and no hashing of labels.
struct Indexed<const N: usize, M> {
    family: Family<Labels<N>, M, fn() -> M>,
    /// How many values each label has.
    sizes: [usize; N],
    series: Box<[OnceLock<M>]>,
}

impl<const N: usize, M: Clone> Indexed<N, M> {
    fn new(sizes: [usize; N], make: fn() -> M) -> Self {
        let series = std::iter::repeat_with(OnceLock::new).take(sizes.iter().product()).collect();
        Indexed { family: Family::new_with_constructor(make), sizes, series }
    }

    /// `places` has the number of each label's value.
    fn get(&self, places: [usize; N], labels: Labels<N>) -> &M {
        let at = self.sizes.iter().zip(places).fold(0, |at, (size, place)| at * size + place);
        self.series[at].get_or_init(|| self.family.get_or_create_owned(&labels))
    }
}

pub struct Metrics {
    registry: Registry,
    reviews: Indexed<3, Counter>,
    findings: Indexed<3, Counter>,
    lookups: Family<Labels<2>, Counter>,
    latency: Indexed<1, Histogram>,
    policy_errors: Gauge,
    cache_age: Family<Labels<1>, Gauge>,
    certificate_expiry: Gauge,
}

impl Metrics {
    pub fn new() -> Metrics {
        let mut all = Metrics {
            registry: Registry::with_prefix("outlive"),
            reviews: Indexed::new(
                [Hook::ALL.len(), Mode::ALL.len() + 1, Outcome::NAMES.len()],
                Counter::default,
            ),
            findings: Indexed::new([rules::ALL.len(), Level::ALL.len(), Mode::ALL.len()], Counter::default),
            lookups: Family::default(),
            latency: Indexed::new([Hook::ALL.len()], || {
                Histogram::new(exponential_buckets(0.000_125, 4.0, 8))
            }),
            policy_errors: Gauge::default(),
            cache_age: Family::default(),
            certificate_expiry: Gauge::default(),
        };
        let registry = &mut all.registry;
        registry.register(
            "reviews",
            "Reviews, by what enforce mode does or would do",
            all.reviews.family.clone(),
        );
        registry.register("findings", "Findings that were acted on or recorded", all.findings.family.clone());
        registry.register("lookups", "API calls made while a request waited", all.lookups.clone());
        registry.register(
            "review_duration_seconds",
            "Time from a whole body to its reply",
            all.latency.family.clone(),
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

    pub fn review(&self, hook: Hook, mode: Option<Mode>, outcome: Outcome) {
        let (place, mode) = mode.map_or((Mode::ALL.len(), "none"), |mode| (mode as usize, mode.name()));
        let labels = [("webhook", hook.name()), ("mode", mode), ("result", Outcome::NAMES[outcome as usize])];
        self.reviews.get([hook as usize, place, outcome as usize], labels).inc();
    }

    pub fn finding(&self, act: &Act, mode: Mode) {
        let Some(rule) = rules::ALL.iter().position(|rule| *rule == act.rule) else { return };
        let labels = [("rule", act.rule.id), ("level", act.level.name()), ("mode", mode.name())];
        self.findings.get([rule, act.level as usize, mode as usize], labels).inc();
    }

    pub fn lookup(&self, resource: &'static str, succeeded: bool) {
        let result = if succeeded { "ok" } else { "failed" };
        self.lookups.get_or_create(&[("resource", resource), ("result", result)]).inc();
    }

    pub fn latency(&self, hook: Hook, took: Duration) {
        self.latency.get([hook as usize], [("webhook", hook.name())]).observe(took.as_secs_f64());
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prevent::admission::Reference;

    fn has_line(text: &str, line: &str) -> bool {
        text.lines().any(|each| each == line)
    }

    #[test]
    fn every_set_of_labels_counts_by_itself_and_only_once_it_is_used() {
        let (metrics, mut expected) = (Metrics::new(), Vec::new());
        assert!(!metrics.render(&Cache::default(), None).contains("_total{"));
        let actions = Action::ALL.map(|action| (Some(action).into(), action.name()));
        let others = [
            (None.into(), "allow"),
            (Outcome::Probe, "probe"),
            (Outcome::Unreadable, "unreadable"),
            (Outcome::Refused, "refused"),
        ];
        for mode in Mode::ALL.map(Some).into_iter().chain([None]) {
            let name = mode.map_or("none", Mode::name);
            for (hook, (outcome, result)) in Hook::ALL
                .into_iter()
                .flat_map(|hook| actions.into_iter().chain(others).map(move |each| (hook, each)))
            {
                metrics.review(hook, mode, outcome);
                expected.push(format!(
                    r#"reviews_total{{webhook="{}",mode="{name}",result="{result}"}}"#,
                    hook.name()
                ));
            }
            let Some(mode) = mode else { continue };
            for (&rule, level) in rules::ALL.iter().flat_map(|rule| Level::ALL.map(|level| (rule, level))) {
                let (message, about) = (String::new(), Reference::default());
                metrics.finding(&Act { action: Action::Warn, rule, level, message, about }, mode);
                expected.push(format!(
                    r#"findings_total{{rule="{}",level="{}",mode="{name}"}}"#,
                    rule.id,
                    level.name()
                ));
            }
        }
        let text = metrics.render(&Cache::default(), None);
        assert_eq!(expected.iter().find(|series| !has_line(&text, &format!("outlive_{series} 1"))), None);
    }
}
