//! Applies the mode to a verdict, and writes the AdmissionReview that answers.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use json_patch::PatchOperation;
use serde::Serialize;

use super::mode::Mode;
use super::verdict::{Action, Verdict};
use crate::prevent::finding::MAX_MESSAGE;
use crate::text::clip;

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    pub patch: Vec<PatchOperation>,
    pub audit: BTreeMap<&'static str, String>,
}

impl Reply {
    pub fn allow(notices: impl IntoIterator<Item = String>) -> Reply {
        let warnings = notices.into_iter().map(|notice| clip(&format!("outlive: {notice}"), MAX_MESSAGE));
        Reply { warnings: warnings.collect(), ..Reply::default() }
    }

    pub fn unreadable(cause: &str) -> Reply {
        Reply::allow([format!("admitted unchecked, because the object could not be read: {cause}")])
    }

    pub fn under(mode: Mode, mut verdict: Verdict) -> Reply {
        let mut notices = std::mem::take(&mut verdict.notices);
        let mut audit = BTreeMap::new();
        for act in &verdict.acts {
            let join = |all: &mut String| all.extend(["\n", &act.message]);
            audit.entry(act.action.name()).and_modify(join).or_insert_with(|| act.message.clone());
        }
        if !notices.is_empty() {
            audit.insert("notice", notices.join("\n"));
        }
        if !audit.is_empty() {
            audit.insert("mode", mode.name().into());
        }
        let shown = match mode {
            Mode::Audit => return Reply { audit, ..Reply::default() },
            Mode::Warn => &Action::ALL[..],
            Mode::Enforce => &[Action::Warn, Action::Rewrite],
        };
        if mode == Mode::Warn && verdict.action() == Some(Action::Deny) {
            notices.push("enforce mode would deny this".into());
        }
        let mut warnings: Vec<_> = verdict
            .acts
            .iter()
            .filter(|act| shown.contains(&act.action))
            .map(|act| act.message.clone())
            .collect();
        warnings.extend(Reply::allow(notices).warnings);
        let denials = verdict.acts.iter().filter(|act| act.action == Action::Deny);
        let denial = denials
            .map(|act| format!("{}\n{}", act.message, act.rule.help))
            .reduce(|all, next| all + "\n" + &next);
        match (mode, denial) {
            (Mode::Enforce, None) => Reply { denial: None, warnings, patch: verdict.patch, audit },
            (Mode::Enforce, denial) => Reply { denial, warnings, patch: Vec::new(), audit },
            _ => Reply { warnings, audit, ..Reply::default() },
        }
    }

    pub fn to_json(&self, uid: &str) -> serde_json::Result<Vec<u8>> {
        let patch = (!self.patch.is_empty()).then(|| serde_json::to_vec(&self.patch)).transpose()?;
        let response = Response {
            uid,
            allowed: self.denial.is_none(),
            status: self.denial.as_deref().map(|message| Status { code: 403, reason: "Forbidden", message }),
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch: patch.map(|patch| BASE64_STANDARD.encode(patch)),
            warnings: &self.warnings,
            audit_annotations: &self.audit,
        };
        let mut json = Vec::with_capacity(1024);
        let review = Review { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
        serde_json::to_writer(&mut json, &review).map(|()| json)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: &'a BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Status<'a> {
    code: u16,
    reason: &'a str,
    message: &'a str,
}
