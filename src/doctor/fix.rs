//! Holds one piece of advice, and writes its command.

use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Fix {
    pub code: &'static str,
    pub text: String,
    /// This is `None` if no single command does it.
    pub command: Option<String>,
}

/// A variant's name is its code in JSON. A released code never changes.
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum FixKind {
    GrantAccess,
    BringBack,
    TakeBack,
    Install,
    RepairWebhook,
    Tune,
    SecondReplica,
    Spread,
    InstallFencer,
    AddDevice,
    RepairFencer,
    AddServers,
    Uncordon,
    AddRoom,
    ChangeWorkload,
    ChangeService,
    Accept,
    RaiseWithin,
    RepeatDrill,
}

impl Fix {
    pub(super) fn new(kind: FixKind, text: impl Into<String>, command: Option<String>) -> Fix {
        Fix { code: kind.into(), text: text.into(), command }
    }

    pub(super) fn install() -> Fix {
        let text = "Install outlive's webhook, which tunes new Pods outside kube-system. \
                    The nodes need its image first: see docs/image.md.";
        Fix::new(FixKind::Install, text, Some("kubectl apply -f manifests/install.yaml".into()))
    }
}

/// Puts one name in the place of each `{}`, as one word for a shell. Returns `None` if a program would take a name
/// for a flag.
pub fn command(pattern: &str, names: &[&str]) -> Option<String> {
    let mut parts = pattern.split("{}");
    let mut command = parts.next()?.to_owned();
    for (name, part) in names.iter().zip(parts) {
        if name.is_empty() || name.starts_with('-') {
            return None;
        }
        if name.chars().all(|each| each.is_ascii_alphanumeric() || "-._/".contains(each)) {
            command += name;
        } else {
            command += &format!("'{}'", name.replace('\'', r"'\''"));
        }
        command += part;
    }
    Some(command)
}

/// Gives a clause a capital letter and a full stop. The clause must not start with a name.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{}.", letters.as_str())
}
