//! Tunes running Pods for `outlive monitor --tune`.

use std::time::{Duration, Instant};

use outlive_model::ObjectKind;
use outlive_prevent::tuning::describe;

use super::metrics::CounterByResult;
use crate::cluster::installation;
use crate::tune::apply::Tuner;

/// Tuning stops after this long, and goes on in the next round.
const MAX_TUNING_TIME: Duration = Duration::from_secs(30);

/// One Pod's failure does not stop the others. The error describes the last failure.
pub async fn tune(tuner: &Tuner<'_>, pods: &[usize], attempts: &CounterByResult) -> Result<(), String> {
    if let Some(unread) = tuner.index.cluster.unread(ObjectKind::ConfigMap) {
        return Err(format!("nothing is tuned, because the policies cannot be read: {unread}"));
    }
    if pods.is_empty() {
        return Ok(());
    }
    check_that_the_webhook_enforces(tuner).await?;
    let started = Instant::now();
    let mut result = Ok(());
    for &id in pods {
        if started.elapsed() >= MAX_TUNING_TIME {
            break;
        }
        let (namespace, pod) = (tuner.index.pod(id).namespace(), tuner.index.pod(id).name());
        match tuner.apply(id).await {
            Ok(decision) => {
                let Some(edit) = decision.as_ref().and_then(|decision| decision.edit()) else { continue };
                tracing::info!(namespace, pod, seconds = %describe(&edit.changes), "tuned");
                attempts.get_or_create(&[("result", "ok")]).inc();
            }
            Err(error) => {
                tracing::warn!(namespace, pod, %error, "cannot tune a Pod");
                attempts.get_or_create(&[("result", "failed")]).inc();
                result = Err(format!("Pod {namespace}/{pod} cannot be tuned: {error}"));
            }
        }
    }
    result
}

/// The chart's value `audit` overrides the mode of every namespace. The check passes if no webhook is installed.
async fn check_that_the_webhook_enforces(tuner: &Tuner<'_>) -> Result<(), String> {
    let Some(namespace) = tuner.index.cluster.facts().webhook_namespace() else { return Ok(()) };
    match installation::is_audit_only(tuner.api, namespace).await {
        Ok(false) => Ok(()),
        Ok(true) => {
            let problem =
                "nothing is tuned, because the chart's value audit puts every namespace in audit mode";
            tracing::warn!("{problem}");
            Err(problem.into())
        }
        Err(error) => Err(format!("nothing is tuned, because the webhook cannot be read: {error}")),
    }
}
