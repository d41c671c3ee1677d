//! The settings of the driver `command`, which runs a ClusterLabs fence agent.

use outlive_model::text::quoted;
use outlive_model::yaml::config::NamedValues;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::driver::{DeviceBehaviour, DriverSettings, SwitchTarget};
use super::values::{FileName, OneLine};

/// An option whose name holds one of these words is taken for a secret.
const SECRET_WORDS: [&str; 6] = ["passw", "secret", "token", "community", "apikey", "api_key"];

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FenceAgent {
    pub agent: OneLine,
    #[serde(default)]
    pub options: NamedValues<OneLine>,
    /// The values of these options are in the Secret.
    #[serde(default)]
    pub secret_options: NamedValues<FileName>,
    pub credentials: Option<FileName>,
}

impl DriverSettings for FenceAgent {
    fn label(&self) -> String {
        self.agent.0.clone()
    }

    fn validate(&self) -> Result<(), String> {
        for option in self.secret_options.0.keys() {
            validate_name(option)?;
        }
        for option in self.options.0.keys() {
            validate_name(option)?;
            if holds_a_secret(option) {
                return Err(format!(
                    "the option {} holds a secret, which does not belong in a ConfigMap; put it in the Secret, and \
                    name it under \"credentials\" or \"secretOptions\"",
                    quoted(option)
                ));
            }
        }
        Ok(())
    }

    fn refusal(&self) -> Option<String> {
        // An agent treats `-` and `_` alike, and some agents obey this option whatever its value is.
        let mut options = self.options.0.keys().chain(self.secret_options.0.keys());
        let option =
            options.find(|option| option.replace('-', "_").eq_ignore_ascii_case("missing_as_off"))?;
        Some(format!(
            "the option {} would take a machine that cannot be found for one that is off; remove it",
            quoted(option)
        ))
    }

    /// Only the agent knows which of its options name the machine, so all of them together count as the part.
    fn target(&self) -> SwitchTarget {
        let options: Vec<_> =
            self.options.0.iter().map(|(name, value)| format!("{name}={}", value.0)).collect();
        SwitchTarget { addresses: vec![self.agent.0.clone()], part: Some(options.join("\n")) }
    }

    /// Several fence agents answer Off for a machine that is suspended, or whose state they do not know.
    fn behaviour(&self) -> DeviceBehaviour {
        DeviceBehaviour {
            is_slow: true,
            reads_the_machine_itself: false,
            may_call_a_paused_machine_off: true,
            is_cached: false,
        }
    }
}

fn validate_name(option: &str) -> Result<(), String> {
    let is_plain = option.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if option.is_empty() || !is_plain {
        return Err(format!(
            "the option {} must be a name of letters, digits, \"_\" and \"-\"",
            quoted(option)
        ));
    }
    if matches!(option, "action" | "option") {
        return Err(format!("the option {} is set by outlive: status, off or on", quoted(option)));
    }
    Ok(())
}

fn holds_a_secret(option: &str) -> bool {
    let is_a_path = option.ends_with("script") || option.ends_with("file");
    !is_a_path && SECRET_WORDS.iter().any(|word| option.contains(word))
}
