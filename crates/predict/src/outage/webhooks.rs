//! Finds the webhooks that are down with a node, and keep its Pods from being evicted.
//!
//! A webhook on Leases or on Nodes stops every eviction. A webhook on the deletion of Pods stops those that come while
//! it is down. The webhooks that a new Pod must pass are in `dependencies`.

use std::collections::{HashMap, HashSet};

use outlive_model::facts::{AdmissionWebhook, ApiRequest};
use outlive_model::failover::Eviction;
use outlive_model::object::node::OUT_OF_SERVICE;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::delay::TimeRange;
use crate::outage::eviction::evictions;
use crate::outage::simulation::simulate;
use crate::what_if::{pods_of, simulate_with_waits};

/// A webhook's new Pod may need this long to pull its image and become Ready.
const WEBHOOK_START_SECONDS: i64 = 30;

/// The key of each map is a Pod.
#[derive(Debug, Clone, Default)]
pub struct WebhookRefusals {
    /// A release does not help these Pods, or may not.
    pub(super) for_good: HashMap<usize, FinalOutcome>,
    /// Kubernetes' own eviction of these Pods is refused. A later release evicts them.
    pub(super) until_a_release: HashMap<usize, Cause>,
}

/// This says whether a webhook that was down in the outage comes back. The times are seconds since the outage began.
#[derive(Clone, Copy)]
enum WebhookReturn {
    /// Its new Pod is scheduled within this range.
    Expected(TimeRange),
    /// It answers again, with a Pod that was created at this time.
    Seen(i64),
    Never,
    Unknown,
}

/// Records what the webhooks refuse in an outage whose taints and releases have their times.
pub fn apply(index: &ClusterIndex, outage: &mut Outage) {
    if outage.control_plane_down.is_none() {
        refuse_leases(index, outage);
        refuse_taints(index, outage);
        refuse_deletions(index, outage);
    }
}

/// Returns the Pods behind the webhook's Service, or `None` if something else answers for the webhook.
fn backends<'a>(index: &'a ClusterIndex, webhook: &AdmissionWebhook) -> Option<&'a [usize]> {
    let named = webhook.client_config.service.as_ref()?;
    let services = &index.cluster.facts().services;
    match services.get(&named.namespace, &named.name) {
        Some(service) if service.selector.is_empty() => None,
        Some(_) => {
            let service = Some((named.namespace.as_str(), named.name.as_str()));
            Some(&index.dependencies.providers.iter().find(|provider| provider.service == service)?.pods)
        }
        None => Some(&[]),
    }
}

/// Returns the Pods behind the webhook's Service, if none of them answers during the outage.
fn silent_backends<'a>(
    index: &'a ClusterIndex,
    outage: &Outage,
    webhook: &AdmissionWebhook,
) -> Option<&'a [usize]> {
    backends(index, webhook).filter(|pods| !pods.iter().any(|&pod| outage.serves(index, pod)))
}

/// Returns whether there are such Pods, and each runs on one of these nodes.
fn run_only_on(index: &ClusterIndex, pods: &[usize], nodes: &[usize]) -> bool {
    !pods.is_empty() && pods.iter().all(|&pod| index.node_of[pod].is_some_and(|node| nodes.contains(&node)))
}

fn verb(is_certain: bool) -> &'static str {
    if is_certain { "refuses" } else { "may refuse" }
}

fn stranded_or_unknown(is_certain: bool) -> Outcome {
    if is_certain { Outcome::Stranded } else { Outcome::Unknown }
}

fn refuse_leases(index: &ClusterIndex, outage: &mut Outage) {
    let facts = index.cluster.facts();
    let dead: Vec<_> = outage.failures.keys().copied().collect();
    for webhook in facts.webhooks_on(ApiRequest::LeaseRenewal) {
        let Some(pods) = silent_backends(index, outage, webhook) else { continue };
        let blocks = facts.webhook_blocks_leases(webhook);
        // Leases are renewed all the time, so a webhook that was down before the outage evidently lets them pass.
        if blocks == Some(false) || pods.iter().all(|&pod| outage.failure_of(index, pod).is_none()) {
            continue;
        }
        let is_certain = blocks.is_some() && run_only_on(index, pods, &dead);
        let cause = Cause::WebhookRefusesLeases { name: webhook.name.clone(), refuses: verb(is_certain) };
        for &node in &dead {
            halt(index, outage, node, webhook, cause.clone(), is_certain);
        }
    }
}

fn refuse_taints(index: &ClusterIndex, outage: &mut Outage) {
    let facts = index.cluster.facts();
    for request in [ApiRequest::NodeUpdate, ApiRequest::NodeStatusUpdate] {
        for webhook in facts.webhooks_on(request) {
            let Some(pods) = silent_backends(index, outage, webhook) else { continue };
            let covers = |node: usize| webhook.covers_node(&index.node(node).metadata.labels);
            let mut untainted = Vec::new();
            for (&id, failure) in outage.failures.iter().filter(|&(&id, _)| covers(id) != Some(false)) {
                let node = index.node(id);
                if node.taint(failure.taint.key(), "NoExecute").is_none() && !node.is_released() {
                    // A node that is marked already needs no further change of its status.
                    if request == ApiRequest::NodeUpdate || node.is_ready() {
                        untainted.push(id);
                    }
                } else if request == ApiRequest::NodeUpdate && !node.is_released() {
                    outage.warnings.push(format!(
                        "webhook {} is down, and may refuse the release of {} until it is back",
                        webhook.name,
                        node.name()
                    ));
                }
            }
            for &node in &untainted {
                let is_certain = covers(node).is_some() && run_only_on(index, pods, &untainted);
                let cause =
                    Cause::WebhookRefusesTaint { name: webhook.name.clone(), refuses: verb(is_certain) };
                halt(index, outage, node, webhook, cause, is_certain);
            }
        }
    }
}

/// Records that no Pod leaves this node while the webhook is down.
fn halt(
    index: &ClusterIndex,
    outage: &mut Outage,
    node: usize,
    webhook: &AdmissionWebhook,
    cause: Cause,
    is_certain: bool,
) {
    let remedy = Remedy::BypassWebhook { name: webhook.name.clone() };
    let refusal = FinalOutcome::new(stranded_or_unknown(is_certain), cause, remedy);
    for &pod in &index.pods_on[node] {
        outage.refusals.keep_the_worse(pod, refusal.clone());
    }
    if is_certain && let Some(failure) = outage.failures.get_mut(&node) {
        failure.tainted_at = None;
        failure.release = None;
    }
}

fn refuse_deletions(index: &ClusterIndex, outage: &mut Outage) {
    let facts = index.cluster.facts();
    let was_down = |webhook: &&AdmissionWebhook| {
        silent_backends(index, outage, webhook).is_some() || seen_to_return(index, outage, webhook).is_some()
    };
    let webhooks: Vec<_> = facts.webhooks_on(ApiRequest::PodDeletion).filter(was_down).collect();
    if webhooks.is_empty() {
        return;
    }
    let dead: Vec<_> = outage.failures.keys().copied().collect();
    let pods = pods_of(index, &dead);
    // This forecast says when each webhook's own Pods would be back if no eviction were refused.
    let unhindered =
        simulate_with_waits(index, outage, |delays| simulate(index, outage, &pods, HashSet::new(), delays));
    let evictions = evictions(index, outage, &pods);
    for webhook in webhooks {
        let back = match seen_to_return(index, outage, webhook) {
            Some(at) => WebhookReturn::Seen(at),
            None => expected_return(index, outage, webhook, &unhindered.affected_pods),
        };
        for (pod, eviction) in &evictions {
            refuse_deletion(index, outage, webhook, back, *pod, eviction);
        }
    }
}

/// Returns whether the Pod's deletion is still to come, and must pass the webhook.
fn must_pass(index: &ClusterIndex, webhook: &AdmissionWebhook, id: usize) -> Option<bool> {
    let pod = index.pod(id);
    if pod.is_terminating() {
        return Some(false);
    }
    index.cluster.facts().webhook_covers(webhook, pod.namespace(), pod.labels())
}

/// Returns when the webhook's oldest Ready Pod was created, if that was during the outage.
fn seen_to_return(index: &ClusterIndex, outage: &Outage, webhook: &AdmissionWebhook) -> Option<i64> {
    let began = outage.clock?.began;
    let serving = backends(index, webhook)?.iter().filter(|&&pod| outage.serves(index, pod));
    let oldest = serving.map(|&pod| index.pod(pod).created()).min()??;
    Some(oldest.as_second() - began).filter(|&at| at > 0)
}

fn expected_return(
    index: &ClusterIndex,
    outage: &Outage,
    webhook: &AdmissionWebhook,
    unhindered: &[AffectedPod],
) -> WebhookReturn {
    let pods = backends(index, webhook).unwrap_or_default();
    let mut earliest: Option<TimeRange> = None;
    let mut is_in_doubt = pods.is_empty() || pods.iter().any(|&pod| outage.failure_of(index, pod).is_none());
    for AffectedPod { pod, node, forecast } in unhindered.iter().filter(|each| pods.contains(&each.pod)) {
        match (must_pass(index, webhook, *pod), forecast.seconds) {
            (Some(true), _) => {}
            (Some(false), Some(seconds)) => {
                let back = TimeRange::around(seconds + outage.since(index, node), forecast.margin_seconds);
                earliest = earliest.into_iter().chain([back]).min_by_key(|range| range.latest);
            }
            (Some(false), None) => is_in_doubt |= forecast.outcome == Outcome::Unknown,
            (None, _) => is_in_doubt = true,
        }
    }
    match earliest {
        Some(back) => WebhookReturn::Expected(back),
        None if is_in_doubt => WebhookReturn::Unknown,
        None => WebhookReturn::Never,
    }
}

impl WebhookReturn {
    /// Returns whether the webhook is down at a moment within `time`, or `None` if it may be.
    fn is_down_at(self, time: TimeRange, age: Option<i64>) -> Option<bool> {
        match self {
            WebhookReturn::Never => Some(true),
            WebhookReturn::Unknown => None,
            WebhookReturn::Seen(at) => {
                let is_past = age.is_some_and(|age| time.latest < age);
                Some(is_past && time.earliest <= at + WEBHOOK_START_SECONDS)
            }
            WebhookReturn::Expected(back) => {
                // The webhook is down now, so it is not back before now, whatever was expected.
                let now = age.unwrap_or(0);
                if time.middle() <= back.middle().max(now) {
                    Some(true)
                } else if time.earliest > back.latest.max(now) + WEBHOOK_START_SECONDS {
                    Some(false)
                } else {
                    None
                }
            }
        }
    }
}

fn refuse_deletion(
    index: &ClusterIndex,
    outage: &mut Outage,
    webhook: &AdmissionWebhook,
    back: WebhookReturn,
    id: usize,
    eviction: &PodForecast,
) {
    let pod = index.pod(id);
    let covers = must_pass(index, webhook, id);
    if covers == Some(false) || pod.belongs_to_its_node() {
        return;
    }
    let since = outage.since(index, pod.node());
    let is_down_at = |at: Option<i64>, margin| match at {
        Some(at) => back.is_down_at(TimeRange::around(at.saturating_add(since), margin), outage.age()),
        None => Some(false),
    };
    let name = || webhook.name.clone();
    let cause = |is_certain| Cause::WebhookRefusesDeletion { name: name(), refuses: verb(is_certain) };
    let final_outcome =
        |is_certain, remedy| FinalOutcome::new(stranded_or_unknown(is_certain), cause(is_certain), remedy);
    let at_the_release = is_down_at(eviction_by_a_release(index, outage, id), 0);
    let at_the_eviction = is_down_at(eviction.evicted_at, eviction.margin_seconds);

    let refusal = if matches!(back, WebhookReturn::Never | WebhookReturn::Unknown) {
        let is_certain = covers.is_some() && matches!(back, WebhookReturn::Never);
        final_outcome(is_certain, Remedy::BypassWebhook { name: name() })
    } else if at_the_eviction == Some(false) && at_the_release == Some(false) {
        return;
    } else if at_the_release != Some(false) {
        // The fencer may delete the Pod itself, after the webhook is back.
        let release = outage.failure_of(index, id).and_then(|failure| failure.release.as_ref());
        let may_be_deleted = release.is_some_and(|release| release.finishes_evictions);
        let remedy =
            Remedy::DeletePod { name: name(), namespace: pod.namespace().into(), pod: pod.name().into() };
        final_outcome(covers.is_some() && at_the_release.is_some() && !may_be_deleted, remedy)
    } else if covers.is_some() && at_the_eviction.is_some() {
        outage.refusals.until_a_release.insert(id, cause(true));
        return;
    } else {
        final_outcome(false, Remedy::BypassWebhook { name: name() })
    };
    outage.refusals.keep_the_worse(id, refusal);
}

/// Returns when a release evicts the Pod, in seconds after its node stopped. The release may be past or expected.
fn eviction_by_a_release(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<i64> {
    let pod = index.pod(id);
    let Eviction::After { seconds } = pod.spec().eviction_by_a_release() else { return None };
    let failure = outage.failure_of(index, id)?;
    let taint = index.node(index.node_of[id]?).taint(OUT_OF_SERVICE, "NoExecute");
    let released_at = match taint.and_then(|taint| taint.time_added).zip(outage.clock) {
        Some(_) if index.cluster.is_kept(pod) => return None,
        Some((added, clock)) => added.as_second() - clock.began - failure.since,
        None => failure.release.as_ref().filter(|release| release.evicts(pod))?.at,
    };
    Some(released_at.saturating_add(seconds))
}

impl WebhookRefusals {
    fn keep_the_worse(&mut self, pod: usize, refusal: FinalOutcome) {
        if self.for_good.get(&pod).is_none_or(|kept| refusal.outcome < kept.outcome) {
            self.for_good.insert(pod, refusal);
        }
    }
}
