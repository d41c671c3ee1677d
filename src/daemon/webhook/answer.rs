//! Takes one review from its bytes to its reply, and records what was decided.

use std::time::Instant;

use jiff::Timestamp;

use super::Server;
use super::gather::Case;
use super::lookup::Lookup;
use super::metrics::Outcome;
use crate::api::events::Event;
use crate::prevent::admission::probe::{self, Echo};
use crate::prevent::admission::{Action, Item, Malformed, Mode, Reply, Request, Verdict, policy_guard};
use crate::text::clip;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hook {
    Mutate,
    Validate,
}

impl Hook {
    pub const ALL: [Hook; 2] = [Hook::Mutate, Hook::Validate];

    pub fn name(self) -> &'static str {
        match self {
            Hook::Mutate => "mutate",
            Hook::Validate => "validate",
        }
    }
}

impl Server {
    /// The reply's JSON, or why the body is no review.
    pub async fn answer(&self, hook: Hook, body: &[u8]) -> Result<Vec<u8>, String> {
        let started = Instant::now();
        let json = match Request::parse(body) {
            Ok(request) => self.reply(hook, &request, Lookup::new(self, started)).await.to_json(&request.uid),
            Err(Malformed::Request { uid, cause }) => self.unreadable(hook, &uid, None, &cause).to_json(&uid),
            Err(Malformed::NoUid(cause)) => return Err(clip(&cause, 200)),
        };
        self.metrics.latency(hook, started.elapsed());
        json.map_err(|error| error.to_string())
    }

    async fn reply(&self, hook: Hook, request: &Request<'_>, lookup: Lookup<'_>) -> Reply {
        let item = &request.item;
        if let Some(meta) = item.as_ref().ok().and_then(|item| probe::in_request(request, item)) {
            self.metrics.review(hook, None, Outcome::Probe);
            return if hook == Hook::Mutate { probe::mutate() } else { probe::validate(meta, self.echo()) };
        }
        if let (Hook::Validate, Ok(Item::ConfigMap(map))) = (hook, item)
            && request.namespace == self.home
        {
            let reply = policy_guard::review(request, map, Timestamp::now());
            self.metrics.review(hook, None, reply.denial.as_ref().map(|_| Action::Deny).into());
            return reply;
        }
        if let (Hook::Validate, Ok(Item::Namespace(namespace))) = (hook, item) {
            self.metrics.review(hook, None, Outcome::Allow);
            return Box::pin(self.preview(request, &namespace.metadata, &lookup)).await;
        }
        let opt_in = lookup.opt_in(&request.namespace).await;
        let mode = opt_in.as_ref().map(|opt_in| if self.audit_only { Mode::Audit } else { opt_in.mode });
        let (item, opt_in, mode) = match (item, opt_in.zip(mode)) {
            (Err(cause), _) => return self.unreadable(hook, &request.uid, mode, cause),
            (Ok(item), Some((opt_in, mode))) => (item, opt_in, mode),
            (Ok(_), None) => {
                self.metrics.review(hook, None, Outcome::Allow);
                return Reply::default();
            }
        };
        let case = Case { server: self, request, opt_in: &opt_in, lookup, enforced: mode == Mode::Enforce };
        let mut verdict = case.verdict(hook, item).await;
        if hook == Hook::Validate {
            verdict.notices.extend(opt_in.complaint());
            verdict.notices.extend(self.cache.read().policies.complaints(opt_in.policy.as_deref()));
        }
        self.record(hook, request, mode, &verdict);
        Reply::under(mode, verdict)
    }

    fn echo(&self) -> Echo {
        Echo {
            version: env!("CARGO_PKG_VERSION").into(),
            audit_only: self.audit_only,
            certificate_expiry: self
                .certificate
                .expiry()
                .and_then(|second| Timestamp::from_second(second).ok()),
            cache_age_seconds: self
                .cache
                .ages()
                .iter()
                .filter_map(|(_, age)| *age)
                .max()
                .unwrap_or_default()
                .as_secs(),
            ..Echo::default()
        }
    }

    fn unreadable(&self, hook: Hook, uid: &str, mode: Option<Mode>, cause: &str) -> Reply {
        self.metrics.review(hook, mode, Outcome::Unreadable);
        tracing::warn!(
            uid = clip(uid, 64),
            webhook = hook.name(),
            "admitted an object that could not be read"
        );
        if mode == Some(Mode::Audit) || self.audit_only { Reply::default() } else { Reply::unreadable(cause) }
    }

    fn record(&self, hook: Hook, request: &Request, mode: Mode, verdict: &Verdict) {
        self.metrics.review(hook, Some(mode), verdict.action().into());
        for act in &verdict.acts {
            self.metrics.finding(act, mode);
            // In enforce mode the client has the warning and the Pod has the patch.
            if mode == Mode::Enforce && act.action <= Action::Tune {
                continue;
            }
            tracing::info!(
                mode = mode.name(),
                action = act.action.name(),
                rule = act.rule.id,
                namespace = request.namespace,
                kind = act.about.kind,
                name = act.about.name,
                user = request.user.username,
                dry_run = request.dry_run,
                "finding"
            );
            if mode != Mode::Enforce && !request.dry_run {
                self.events.record(Event::instead_of(act, &request.namespace));
            }
        }
    }
}
