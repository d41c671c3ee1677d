//! Finds the Pods that wait for the rewriter, and says whether one has waited too long.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Api, Error, Query};
use crate::model::ObjectKind;
use crate::prevent::rewrite::mark::{self, Mark};
use crate::prevent::rewrite::stored::REWRITER;
use crate::text::count;

const TOO_LONG: SignedDuration = SignedDuration::from_secs(60);

/// How many Pods wait, and the one that has waited longest.
pub struct Waiting {
    pods: usize,
    namespace: String,
    name: String,
    waited: SignedDuration,
}

impl Waiting {
    /// An empty `namespace` stands for all of them.
    pub async fn find(api: &Api, namespace: &str, now: Timestamp) -> Result<Option<Waiting>, Error> {
        let mut all = Vec::new();
        let keep = |json: &str| {
            let pod: Value = serde_json::from_str(json)?;
            let meta = &pod["metadata"];
            if Mark::of(&pod).is_some() && meta["deletionTimestamp"].is_null() {
                let text = |key: &str| meta[key].as_str().unwrap_or_default().to_owned();
                all.push((created(&pod).unwrap_or(now), text("namespace"), text("name")));
            }
            Ok(())
        };
        api.list(&Query::within(ObjectKind::Pod, namespace).labels(mark::NAME), keep).await?;
        let pods = all.len();
        let Some((since, namespace, name)) = all.into_iter().min() else { return Ok(None) };
        let now = server_time(api).await.unwrap_or(now);
        Ok(Some(Waiting { pods, namespace, name, waited: now.duration_since(since) }))
    }

    pub fn is_overdue(&self) -> bool {
        self.waited >= TOO_LONG
    }

    /// `home` is outlive's namespace.
    pub fn sentence(&self, home: &str) -> String {
        let Waiting { namespace, name, .. } = self;
        format!(
            "{} waiting for the rewriter, and not running. Pod/{name} in {namespace} has waited {} s; \
             see: kubectl describe pod -n {namespace} {name}, and: kubectl logs -n {home} deployment/{REWRITER}",
            count(self.pods, "Pod"),
            self.waited.as_secs().max(0),
        )
    }
}

/// The clock that stamped the Pods. Any user may ask who they are, and the answer is stamped too.
async fn server_time(api: &Api) -> Option<Timestamp> {
    created(&api.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await.ok()?)
}

fn created(object: &Value) -> Option<Timestamp> {
    object["metadata"]["creationTimestamp"].as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_overdue_once_it_has_waited_60_seconds() {
        let is_overdue = |seconds| {
            let waited = SignedDuration::from_secs(seconds);
            Waiting { pods: 1, namespace: "n".into(), name: "p".into(), waited }.is_overdue()
        };
        assert_eq!([-61, 0, 59, 60].map(is_overdue), [false, false, false, true]);
    }
}
