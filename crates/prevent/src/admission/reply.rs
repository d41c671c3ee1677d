//! Applies the namespace's mode to a verdict, and writes the reply as an AdmissionReview.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use json_patch::PatchOperation;
use outlive_model::text::clip;
use serde::Serialize;

use super::mode::NamespaceMode;
use super::verdict::{Action, AdmissionVerdict, RuleAction};
use crate::finding::MAX_MESSAGE;

/// Most replies fit in this many bytes.
const USUAL_SIZE: usize = 1024;
const FORBIDDEN: u16 = 403;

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

    pub fn for_mode(mode: NamespaceMode, verdict: AdmissionVerdict) -> Reply {
        let audit = audit_annotations(mode, &verdict);
        let denies = verdict.action() == Some(Action::Deny);
        let AdmissionVerdict { actions, patch, mut notices } = verdict;
        match mode {
            NamespaceMode::Audit => Reply { audit, ..Reply::default() },
            NamespaceMode::Warn => {
                if denies {
                    notices.push("enforce mode would deny this".into());
                }
                Reply { warnings: warnings(actions.iter(), notices), audit, ..Reply::default() }
            }
            NamespaceMode::Enforce => {
                let for_client = actions
                    .iter()
                    .filter(|rule_action| matches!(rule_action.action, Action::Warn | Action::Rewrite));
                let warnings = warnings(for_client, notices);
                if denies {
                    Reply { denial: Some(denial(&actions)), warnings, patch: Vec::new(), audit }
                } else {
                    Reply { denial: None, warnings, patch, audit }
                }
            }
        }
    }

    pub fn to_json(&self, uid: &str) -> serde_json::Result<Vec<u8>> {
        let patch = if self.patch.is_empty() { None } else { Some(serde_json::to_vec(&self.patch)?) };
        let response = AdmissionResponseJson {
            uid,
            allowed: self.denial.is_none(),
            status: self.denial.as_deref().map(|message| DenialStatusJson {
                code: FORBIDDEN,
                reason: "Forbidden",
                message,
            }),
            patch_type: if patch.is_some() { Some("JSONPatch") } else { None },
            patch: patch.map(|patch| BASE64_STANDARD.encode(patch)),
            warnings: &self.warnings,
            audit_annotations: &self.audit,
        };
        let mut json = Vec::with_capacity(USUAL_SIZE);
        let review =
            ResponseReviewJson { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
        serde_json::to_writer(&mut json, &review)?;
        Ok(json)
    }
}

fn audit_annotations(mode: NamespaceMode, verdict: &AdmissionVerdict) -> BTreeMap<&'static str, String> {
    let mut annotations = BTreeMap::<_, String>::new();
    for rule_action in &verdict.actions {
        let messages = annotations.entry(rule_action.action.name()).or_default();
        if !messages.is_empty() {
            messages.push('\n');
        }
        messages.push_str(&rule_action.message);
    }
    if !verdict.notices.is_empty() {
        annotations.insert("notice", verdict.notices.join("\n"));
    }
    if !annotations.is_empty() {
        annotations.insert("mode", mode.name().into());
    }
    annotations
}

fn warnings<'a>(actions: impl Iterator<Item = &'a RuleAction>, notices: Vec<String>) -> Vec<String> {
    actions.map(|rule_action| rule_action.message.clone()).chain(Reply::allow(notices).warnings).collect()
}

fn denial(actions: &[RuleAction]) -> String {
    let denials = actions.iter().filter(|rule_action| rule_action.action == Action::Deny);
    let reasons: Vec<_> =
        denials.map(|rule_action| format!("{}\n{}", rule_action.message, rule_action.rule.help)).collect();
    reasons.join("\n")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResponseReviewJson<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: AdmissionResponseJson<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponseJson<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<DenialStatusJson<'a>>,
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
struct DenialStatusJson<'a> {
    code: u16,
    reason: &'a str,
    message: &'a str,
}
