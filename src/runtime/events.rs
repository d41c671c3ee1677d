//! Writes Kubernetes Events in the background, without repeats and at a limited rate.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_prevent::admission::InvolvedObject;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const QUEUE_LENGTH: usize = 256;
const REPEAT_AFTER: Duration = Duration::from_secs(600);
const BURST: u32 = 50;
const TIME_PER_TOKEN: Duration = Duration::from_secs(1);

pub struct WarningEvent {
    pub namespace: String,
    pub about: InvolvedObject,
    pub reason: &'static str,
    pub message: String,
    /// If this is true, a new object of the same name gets the Event again. A failure that delays each new Pod needs that.
    pub per_uid: bool,
}

impl WarningEvent {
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

    /// Two Events with the same key count as a repeat.
    fn key(&self) -> String {
        let InvolvedObject { kind, name, uid, .. } = &self.about;
        let uid = if self.per_uid { uid } else { "" };
        format!("{}/{kind}/{name}/{uid}/{}", self.namespace, self.message)
    }
}

pub struct EventRecorder(mpsc::Sender<WarningEvent>);

impl EventRecorder {
    pub fn start(api: Api) -> EventRecorder {
        let (sender, mut queue) = mpsc::channel::<WarningEvent>(QUEUE_LENGTH);
        tokio::spawn(async move {
            let mut limiter = RateLimiter::new(Instant::now());
            while let Some(event) = queue.recv().await {
                if !limiter.admits(event.key(), Instant::now()) {
                    continue;
                }
                let written = api.create(&ObjectKind::Event.path(&event.namespace), &event.to_json()).await;
                if let Err(error) = written {
                    limiter.forget(&event.key());
                    tracing::warn!(namespace = event.namespace, %error, "cannot write an Event");
                }
            }
        });
        EventRecorder(sender)
    }

    /// Drops the Event if the queue is full. The log still has its message.
    pub fn record(&self, event: WarningEvent) {
        let _ = self.0.try_send(event);
    }
}

/// This token bucket also remembers each Event that it let through, so that it can refuse repeats.
struct RateLimiter {
    written: HashMap<String, Instant>,
    /// The bucket is full again at this time.
    full_at: Instant,
}

impl RateLimiter {
    fn new(now: Instant) -> RateLimiter {
        RateLimiter { written: HashMap::new(), full_at: now }
    }

    fn admits(&mut self, key: String, now: Instant) -> bool {
        let is_recent = |when: &Instant| now - *when < REPEAT_AFTER;
        let is_a_repeat = self.written.get(&key).is_some_and(is_recent);
        let is_empty = self.full_at >= now + TIME_PER_TOKEN * BURST;
        if is_a_repeat || is_empty {
            return false;
        }
        self.full_at = self.full_at.max(now) + TIME_PER_TOKEN;
        self.written.retain(|_, when| is_recent(when));
        self.written.insert(key, now);
        true
    }

    /// Lets the next Event with this key through. The token stays spent, so that failed writes are limited too.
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
        let mut limiter = RateLimiter::new(start);
        let admitted = [0, 1, 599, 600]
            .map(|seconds| limiter.admits("same".into(), start + Duration::from_secs(seconds)));
        assert_eq!(admitted, [true, false, false, true]);
    }

    #[test]
    fn an_event_that_keeps_failing_is_tried_again_within_the_rate() {
        let start = Instant::now();
        let mut limiter = RateLimiter::new(start);
        let mut tries = 0;
        for _ in 0..200 {
            if limiter.admits("same".into(), start) {
                tries += 1;
                limiter.forget("same");
            }
        }
        assert_eq!(tries, 50);
    }

    #[test]
    fn after_a_burst_one_event_passes_each_second() {
        let start = Instant::now();
        let mut limiter = RateLimiter::new(start);
        let mut flood = |at: Instant| (0..200).filter(|n| limiter.admits(format!("{at:?}{n}"), at)).count();
        assert_eq!((flood(start), flood(start + Duration::from_secs(3))), (50, 3));
    }
}
