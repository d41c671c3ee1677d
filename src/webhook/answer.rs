//! Takes one review from its bytes to its reply. `outlive_prevent::admission` decides, and this file does the I/O.

use std::time::Instant;

use jiff::Timestamp;
use outlive_model::object::meta::Meta;
use outlive_model::text::clip;
use outlive_prevent::admission::preview::NamespacePreview;
use outlive_prevent::admission::probe::{self, WebhookEcho};
use outlive_prevent::admission::{
    AdmissionAnswer, AdmissionCase, AdmissionRequest, LookupResults, MalformedReview, RequestTarget,
    ReviewOutcome, RuleAction, ScaleUp, WebhookKind, policy_guard,
};
use parking_lot::Mutex;

use super::WebhookServer;
use super::lookup::Lookup;
use crate::runtime::events::WarningEvent;

const MAX_CAUSE: usize = 200;
const MAX_UID_LOGGED: usize = 64;

impl WebhookServer {
    /// Returns the reply's JSON, or the reason why the body is not a review.
    pub async fn answer(&self, hook: WebhookKind, body: &[u8]) -> Result<Vec<u8>, String> {
        let started = Instant::now();
        let json = match AdmissionRequest::parse(body) {
            Ok(request) => {
                let answer = self.decide(hook, &request, &Lookup::new(self, started)).await;
                self.record_findings(&request, &answer);
                self.finish(hook, &request.uid, answer)
            }
            Err(MalformedReview::Request { uid, cause }) => {
                self.finish(hook, &uid, AdmissionAnswer::unreadable(&self.settings, None, &cause))
            }
            Err(MalformedReview::NoUid(cause)) => return Err(clip(&cause, MAX_CAUSE)),
        };
        self.metrics.latency(hook, started.elapsed());
        json.map_err(|error| error.to_string())
    }

    /// The futures that few requests need are boxed, so that the other requests do not carry their state.
    async fn decide(
        &self,
        hook: WebhookKind,
        request: &AdmissionRequest<'_>,
        lookup: &Lookup<'_>,
    ) -> AdmissionAnswer {
        match RequestTarget::of(hook, request, &self.settings) {
            RequestTarget::Probe(meta) => AdmissionAnswer::Probe(probe::reply(hook, meta, self.echo())),
            RequestTarget::Policy(map) => {
                AdmissionAnswer::Direct(policy_guard::review(request, map, Timestamp::now()))
            }
            RequestTarget::Namespace(namespace) => Box::pin(self.preview(request, namespace, lookup)).await,
            RequestTarget::Object => self.check(hook, request, lookup).await,
        }
    }

    async fn check(
        &self,
        hook: WebhookKind,
        request: &AdmissionRequest<'_>,
        lookup: &Lookup<'_>,
    ) -> AdmissionAnswer {
        let Some(opt_in) = lookup.opt_in(&request.namespace).await else {
            return AdmissionAnswer::not_opted_in(request, &self.settings);
        };
        let case =
            AdmissionCase { hook, request, settings: &self.settings, opt_in: &opt_in, now: Timestamp::now() };
        let mut answer = self.apply_rules(&case, lookup).await;
        if hook == WebhookKind::Validate
            && let Some(rule_action) = Box::pin(self.check_room(&case, lookup)).await
        {
            answer.add(rule_action);
        }
        answer
    }

    async fn apply_rules(&self, case: &AdmissionCase<'_>, lookup: &Lookup<'_>) -> AdmissionAnswer {
        let plan = {
            let cached = self.cache.read();
            let plan = case.plan(&cached);
            if plan.needs.is_empty() {
                return case.answer(&plan, &cached, &LookupResults::default());
            }
            plan
        };
        let found = Box::pin(lookup.find(case.request, &plan.needs)).await;
        case.answer(&plan, &self.cache.read(), &found)
    }

    /// Each step holds one lock, so that a long judgement never keeps the cache from a Pod's tuning.
    async fn check_room(&self, case: &AdmissionCase<'_>, lookup: &Lookup<'_>) -> Option<RuleAction> {
        let capacity = &self.cache.capacity;
        if !capacity.is_current() {
            return None;
        }
        let question = match ScaleUp::of(case.request) {
            Some(scale) => {
                let stored = lookup.workload_json(scale.kind, &case.request.namespace, &scale.name).await?;
                case.room_question_for_scale(&self.cache.read(), &scale, &stored)?
            }
            None => case.room_question(&self.cache.read())?,
        };
        let arriving = self.cache.arrivals.recent(Instant::now());
        let shortfall = question.shortfall(&*capacity.current()?, &arriving)?;
        case.action_on_shortfall(&self.cache.read(), &question, &shortfall)
    }

    async fn preview(
        &self,
        request: &AdmissionRequest<'_>,
        namespace: &Meta,
        lookup: &Lookup<'_>,
    ) -> AdmissionAnswer {
        let Some(preview) =
            NamespacePreview::of(request, namespace, self.settings.default_mode, Timestamp::now())
        else {
            return AdmissionAnswer::not_opted_in(request, &self.settings);
        };
        if !preview.needs_workloads {
            return AdmissionAnswer::Direct(preview.reply(&self.cache.read(), &[]));
        }
        // The kinds are listed concurrently, so the preview needs a lock.
        let preview = Mutex::new(preview);
        let unread = lookup
            .workloads(&namespace.name, |workload| {
                preview.lock().add(&self.cache.read(), workload);
            })
            .await;
        let preview = preview.into_inner();
        AdmissionAnswer::Direct(preview.reply(&self.cache.read(), &unread))
    }

    fn echo(&self) -> WebhookEcho {
        let oldest_watch = self.cache.ages().into_iter().filter_map(|(_, age)| age).max();
        WebhookEcho {
            version: env!("CARGO_PKG_VERSION").into(),
            audit_only: self.settings.audit_only,
            default_mode: self.settings.default_mode.map(|mode| mode.name().into()),
            certificate_expiry: self
                .certificate
                .expiry()
                .and_then(|second| Timestamp::from_second(second).ok()),
            cache_age_seconds: oldest_watch.unwrap_or_default().as_secs(),
            ..WebhookEcho::default()
        }
    }

    fn record_findings(&self, request: &AdmissionRequest, answer: &AdmissionAnswer) {
        answer.for_each_record(request.dry_run, |record| {
            let rule_action = record.rule_action;
            self.metrics.finding(rule_action, record.mode);
            if record.in_log {
                tracing::info!(
                    mode = record.mode.name(),
                    action = rule_action.action.name(),
                    rule = rule_action.rule.id,
                    namespace = request.namespace,
                    kind = rule_action.about.kind,
                    name = rule_action.about.name,
                    user = request.user.username,
                    dry_run = request.dry_run,
                    "finding"
                );
            }
            if record.as_event {
                self.events.record(WarningEvent::instead_of(rule_action, &request.namespace));
            }
        });
    }

    /// Counts the review, and writes its reply.
    fn finish(&self, hook: WebhookKind, uid: &str, answer: AdmissionAnswer) -> serde_json::Result<Vec<u8>> {
        let outcome = answer.outcome();
        self.metrics.review(hook, answer.mode(), outcome);
        if outcome == ReviewOutcome::Unreadable {
            let uid = clip(uid, MAX_UID_LOGGED);
            tracing::warn!(uid, webhook = hook.name(), "admitted an object that could not be read");
        }
        answer.into_reply().to_json(uid)
    }
}
