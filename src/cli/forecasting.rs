//! Holds the flags and checks that `what-if`, `why` and `release` share.

use anyhow::{Context, Result, ensure};
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::duration;
use outlive_model::object::node::Node;
use outlive_model::text::{did_you_mean, quoted};
use outlive_predict::{Forecast, Outcome, Timers};
use outlive_prevent::finding::Level;

use super::ExitStatus;
use super::output::{Threshold, has_colour, print};
use crate::report::forecast::{in_brief, in_full};

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Timers of the controller manager")]
pub struct TimerFlags {
    /// Its --node-monitor-grace-period [default: 50, or 40 before Kubernetes 1.32]
    #[arg(long, value_name = "SECONDS", alias = "node-monitor-grace-period", value_parser = seconds)]
    grace_period: Option<i64>,
    /// Its --node-monitor-period [default: 5]
    #[arg(long, value_name = "SECONDS", alias = "node-monitor-period", value_parser = seconds)]
    monitor_period: Option<i64>,
    /// The time between two nodes' taints in a zone: 1 / --node-eviction-rate [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    taint_interval: Option<i64>,
    /// Its --resource-quota-sync-period [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    quota_sync: Option<i64>,
    /// Its --kube-api-qps [default: 20]
    #[arg(long, value_name = "CALLS", alias = "kube-api-qps", value_parser = 1..=100_000)]
    api_rate: Option<i64>,
}

/// Parses a number of seconds, or a duration as the controller manager takes it.
pub fn seconds(text: &str) -> Result<i64, &'static str> {
    const DAY: i64 = 24 * 3600;
    match text.parse().ok().or_else(|| Some(duration::parse(text)?.as_secs())) {
        Some(seconds @ 0..=DAY) => Ok(seconds),
        _ => Err("expected up to a day, such as 40, 40s or 5m"),
    }
}

impl TimerFlags {
    pub fn or_defaults_of(&self, version: &str) -> Timers {
        let defaults = Timers::of_version(version);
        Timers {
            grace_period: self.grace_period.unwrap_or(defaults.grace_period),
            monitor_period: self.monitor_period.unwrap_or(defaults.monitor_period),
            taint_interval: self.taint_interval.unwrap_or(defaults.taint_interval),
            quota_sync: self.quota_sync.unwrap_or(defaults.quota_sync),
            api_rate: self.api_rate.unwrap_or(defaults.api_rate),
        }
    }
}

pub fn find_node(cluster: &Cluster, name: &str) -> Result<usize> {
    let unknown = || {
        format!(
            "there is no node {}{}",
            quoted(name),
            did_you_mean(name, cluster.nodes.iter().map(Node::name))
        )
    };
    cluster.nodes.iter().position(|node| node.name() == name).with_context(unknown)
}

/// Refuses a namespace that holds no workload, because its empty report would read as an all-clear.
pub fn check_namespace(cluster: &Cluster, namespace: &str) -> Result<()> {
    ensure!(
        namespace.is_empty() || cluster.has_workloads_in(namespace),
        "namespace {} holds no workload{}",
        quoted(namespace),
        did_you_mean(namespace, cluster.all_pods().map(Pod::namespace))
    );
    Ok(())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct ForecastOutputFlags {
    /// Exit with 1 at this level: lost is deny; stranded, stuck and unknown are warn; the rest are notes
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "warn")]
    fail_on: Threshold,
    /// Show every workload, with its timeline and all its causes
    #[arg(long, short)]
    pub verbose: bool,
}

impl ForecastOutputFlags {
    /// Prints the report, and returns the exit status. The argument of `report` says whether to use colour.
    pub fn finish(&self, forecast: &Forecast, report: impl FnOnce(bool) -> String) -> Result<ExitStatus> {
        print(report(has_colour(&std::io::stdout())))?;
        Ok(self.fail_on.status(forecast.outcomes().map(level).max()))
    }

    pub fn story(&self, forecast: &Forecast, heading: &str, colour: bool) -> String {
        if self.verbose { in_full(forecast, heading, colour) } else { in_brief(forecast, heading, colour) }
    }

    pub fn status_of(&self, outcome: Outcome) -> ExitStatus {
        self.fail_on.status(Some(level(outcome)))
    }
}

/// Returns the level that an outcome has for `--fail-on`.
fn level(outcome: Outcome) -> Level {
    match outcome {
        Outcome::Lost => Level::Deny,
        Outcome::Stranded | Outcome::Stuck | Outcome::Unknown => Level::Warn,
        Outcome::Recovers | Outcome::PerNode => Level::Note,
    }
}
