//! Writes Events off the request path, without repeats and at a bounded rate.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_prevent::admission::{Action, InvolvedObject, RuleAction};
use serde_json::{Value, json};
use tokio::sync::mpsc;

const QUEUE: usize = 256;
const REPEAT_AFTER: Duration = Duration::from_secs(600);
const BURST: u32 = 50;
const ONE_EVERY: Duration = Duration::from_secs(1);

pub struct WarningEvent {
    pub namespace: String,
    pub about: InvolvedObject,
    pub reason: &'static str,
    pub message: String,
    /// It is shown again on a new object of the same name, as a failure is on each Pod that it holds up.
    pub per_uid: bool,
}

impl WarningEvent {
    /// The record of what `enforce` would have done.
    pub fn instead_of(act: &RuleAction, namespace: &str) -> WarningEvent {
        let reason = match act.action {
            Action::Warn => "WouldWarn",
            Action::Tune => "WouldTune",
            Action::Rewrite => "WouldRewrite",
            Action::Deny => "WouldDeny",
        };
        WarningEvent {
            namespace: namespace.into(),
            about: act.about.clone(),
            reason,
            message: act.message.clone(),
            per_uid: false,
        }
    }

    fn to_json(&self) -> Value {
        let WarningEvent { namespace, about, reason, message, .. } = self;
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        json!({
            "metadata": {"generateName": "outlive-"},
            "involvedObject": {
                "apiVersion": about.api_version, "kind": about.kind,
                "namespace": namespace, "name": about.name, "uid": about.uid,
            },
            "type": "Warning", "reason": reason, "message": message,
            "source": {"component": "outlive"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        })
    }

    /// What makes two Events the same.
    fn key(&self) -> String {
        let InvolvedObject { kind, name, uid, .. } = &self.about;
        let uid = if self.per_uid { uid } else { "" };
        format!("{}/{kind}/{name}/{uid}/{}", self.namespace, self.message)
    }
}

pub struct EventRecorder(mpsc::Sender<WarningEvent>);

impl EventRecorder {
    pub fn start(api: Api) -> EventRecorder {
        let (sender, mut queue) = mpsc::channel::<WarningEvent>(QUEUE);
        tokio::spawn(async move {
            let mut gate = Gate::new(Instant::now());
            while let Some(event) = queue.recv().await {
                if !gate.admits(event.key(), Instant::now()) {
                    continue;
                }
                let written = api.create(&ObjectKind::Event.path(&event.namespace), &event.to_json()).await;
                if let Err(error) = written {
                    gate.forget(&event.key());
                    tracing::warn!(namespace = event.namespace, %error, "cannot write an Event");
                }
            }
        });
        EventRecorder(sender)
    }

    /// Drops the Event when the queue is full: the log still has it.
    pub fn record(&self, event: WarningEvent) {
        let _ = self.0.try_send(event);
    }
}

/// A token bucket that remembers what it let through.
struct Gate {
    written: HashMap<String, Instant>,
    /// When the bucket will be full again.
    refilled: Instant,
}

impl Gate {
    fn new(now: Instant) -> Gate {
        Gate { written: HashMap::new(), refilled: now }
    }

    fn admits(&mut self, key: String, now: Instant) -> bool {
        let recent = |when: &Instant| now - *when < REPEAT_AFTER;
        if self.written.get(&key).is_some_and(recent) || self.refilled >= now + ONE_EVERY * BURST {
            return false;
        }
        self.refilled = self.refilled.max(now) + ONE_EVERY;
        self.written.retain(|_, when| recent(when));
        self.written.insert(key, now);
        true
    }

    /// Lets the next such Event through. The token stays spent, so that failures keep to the rate too.
    fn forget(&mut self, key: &str) {
        self.written.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_waits_ten_minutes() {
        let start = Instant::now();
        let mut gate = Gate::new(start);
        let admitted =
            [0, 1, 599, 600].map(|seconds| gate.admits("same".into(), start + Duration::from_secs(seconds)));
        assert_eq!(admitted, [true, false, false, true]);
    }

    #[test]
    fn an_event_that_keeps_failing_is_tried_again_within_the_rate() {
        let start = Instant::now();
        let mut gate = Gate::new(start);
        let mut tries = 0;
        for _ in 0..200 {
            if gate.admits("same".into(), start) {
                tries += 1;
                gate.forget("same");
            }
        }
        assert_eq!(tries, 50);
    }

    #[test]
    fn after_a_burst_one_event_passes_each_second() {
        let start = Instant::now();
        let mut gate = Gate::new(start);
        let mut flood = |at: Instant| (0..200).filter(|n| gate.admits(format!("{at:?}{n}"), at)).count();
        assert_eq!((flood(start), flood(start + Duration::from_secs(3))), (50, 3));
    }
}
