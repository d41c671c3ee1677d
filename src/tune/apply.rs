//! Changes the tolerations of one running Pod.

use kube::api::PatchParams;
use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_predict::ClusterIndex;
use outlive_prevent::resolver::PolicyResolver;
use serde_json::Value;

use super::decide::{TuneDecision, TuneGoal, decide};

const ATTEMPTS: usize = 4;

pub struct Tuner<'a> {
    pub api: &'a Api,
    pub index: &'a ClusterIndex<'a>,
    pub resolver: &'a PolicyResolver<'a>,
    pub goal: TuneGoal,
    pub dry_run: bool,
}

impl Tuner<'_> {
    /// Reads the Pod again, decides again, and patches only that resourceVersion. Returns `None` if the Pod is gone
    /// or needs no decision any more.
    pub async fn apply(&self, id: usize) -> Result<Option<TuneDecision>, ApiError> {
        let known = self.index.pod(id);
        let path = ObjectKind::Pod.object_path(known.namespace(), known.name());
        let params = PatchParams { dry_run: self.dry_run, ..PatchParams::default() };
        let mut attempts = 0;
        loop {
            let Some(stored) = self.api.get::<Value>(&path).await? else { return Ok(None) };
            let pod = Pod::from_json(&stored.to_string())?;
            // A StatefulSet's new Pod has the old one's name, and may be on another node.
            if pod.workload.meta.uid != known.workload.meta.uid {
                return Ok(None);
            }
            let decision = decide(self.index, self.resolver, self.goal, id, &pod);
            let Some(edit) = decision.as_ref().and_then(TuneDecision::edit) else { return Ok(decision) };
            attempts += 1;
            match self.api.patch_with(&params, &path, &edit.patch(&stored)).await {
                Err(error) if error.has_code(409) && attempts < ATTEMPTS => {}
                Err(error) if error.has_code(404) => return Ok(None),
                other => return other.map(|()| decision),
            }
        }
    }
}
