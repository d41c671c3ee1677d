//! Holds a program's Prometheus metrics, and writes them out for a scrape.

use prometheus_client::registry::{Metric, Registry};

/// The labels' values are constants, so the number of series is bounded.
pub type MetricLabels<const N: usize> = [(&'static str, &'static str); N];

pub struct Exporter {
    registry: Registry,
    updates: Vec<Box<dyn Fn() + Send + Sync>>,
}

impl Default for Exporter {
    fn default() -> Self {
        Exporter { registry: Registry::with_prefix("outlive"), updates: Vec::new() }
    }
}

impl Exporter {
    /// Returns the metric, for the program to count with.
    pub fn register<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.registry.register(name, help, metric.clone());
        metric
    }

    /// Runs `update` before each scrape, so that it can set gauges from the program's state.
    pub fn before_each_scrape(&mut self, update: impl Fn() + Send + Sync + 'static) {
        self.updates.push(Box::new(update));
    }

    pub fn scrape(&self) -> String {
        for update in &self.updates {
            update();
        }
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
