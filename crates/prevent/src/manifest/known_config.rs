//! Works out how much of a configuration its file shows. Variables, templates and ciphertext hide parts of it.

use outlive_model::text::quoted;
use outlive_model::yaml::config::{ConfigProblem, ConfigTree};
use outlive_model::yaml::{YamlContent, YamlNode, line_at};

use super::written_config::{ConfigForm, FENCE_KEY, WrittenConfig};

/// A masked variable starts with this.
const MASK: &str = "$__";

/// This is as much of a configuration as its file shows.
pub enum KnownConfig<'a> {
    Whole(ConfigTree<'a>),
    /// The text says why the rest is not known.
    Part(ConfigTree<'a>, &'static str),
    Nothing(&'static str),
}

const HAS_VARIABLES: &str = "it has variables; check the output of `flux envsubst`";
const IS_ENCRYPTED: &str = "SOPS has encrypted it; check the output of `sops decrypt`";
const IS_A_TEMPLATE: &str = "it is a template; check the rendered text";
const IS_A_PART: &str = "other values may add to it; check the output of `helm template`";

impl WrittenConfig {
    /// `file` is the text in which the configuration was found. Errors call the configuration `name`.
    pub fn known<'a>(&self, file: &'a str, name: &str) -> Result<KnownConfig<'a>, ConfigProblem> {
        let refuse = |cause: String| ConfigProblem { line: line_at(file, self.node.span.start), cause };
        let mut tree = match (self.form, self.node.as_str()) {
            (ConfigForm::WrongKey, _) => {
                return Err(refuse(format!(
                    "the fencer reads the key {}, which is missing",
                    quoted(FENCE_KEY)
                )));
            }
            (ConfigForm::Text, None) => {
                return Err(refuse("a ConfigMap holds only text; write | after the key".into()));
            }
            (ConfigForm::Text, Some(text)) => {
                match ConfigTree::parse_string(file, &self.node, &mask_variables(text), name) {
                    Ok(tree) => tree,
                    // A variable may stand for whole lines, without which the text is not YAML.
                    Err(_) if text.lines().any(is_only_a_variable) => {
                        return Ok(KnownConfig::Nothing(HAS_VARIABLES));
                    }
                    Err(_) if text.contains("{{") => return Ok(KnownConfig::Nothing(IS_A_TEMPLATE)),
                    Err(problem) => return Err(problem),
                }
            }
            (ConfigForm::Value | ConfigForm::Part, _) => ConfigTree { file, root: self.node.clone() },
        };
        if let Some(why) = tree.root.as_str().and_then(why_unknown) {
            return Ok(KnownConfig::Nothing(why));
        }
        match first_unknown(&tree.root) {
            Some(why) => {
                remove_unknown(&mut tree.root);
                // SOPS adds this key to a file that it encrypts.
                if let YamlContent::Mapping(entries) = &mut tree.root.content {
                    entries.retain(|entry| entry.key != "sops");
                }
                Ok(KnownConfig::Part(tree, why))
            }
            None if self.form == ConfigForm::Part => Ok(KnownConfig::Part(tree, IS_A_PART)),
            None => Ok(KnownConfig::Whole(tree)),
        }
    }
}

/// Overwrites each `${VAR}` with a word of the same length, because its braces are not valid inside `{}` or `[]`.
fn mask_variables(text: &str) -> String {
    let mut masked = text.to_owned();
    let mut from = 0;
    while let Some(start) = text[from..].find("${").map(|offset| from + offset) {
        from = text[start..].find(['}', '\n']).map_or(text.len(), |offset| start + offset);
        if text[from..].starts_with('}') {
            masked.replace_range(start + 1..=from, &"_".repeat(from - start));
        }
    }
    masked
}

fn is_only_a_variable(line: &str) -> bool {
    line.trim_start().starts_with("${") && line.trim_end().ends_with('}')
}

fn why_unknown(text: &str) -> Option<&'static str> {
    if text.starts_with("ENC[") {
        Some(IS_ENCRYPTED)
    } else if text.contains("${") || text.contains(MASK) {
        Some(HAS_VARIABLES)
    } else if text.contains("{{") {
        Some(IS_A_TEMPLATE)
    } else {
        None
    }
}

fn first_unknown(node: &YamlNode) -> Option<&'static str> {
    match &node.content {
        YamlContent::Scalar(_) => why_unknown(node.as_str()?),
        YamlContent::Sequence(items) => items.iter().find_map(first_unknown),
        YamlContent::Mapping(entries) => {
            entries.iter().find_map(|entry| why_unknown(&entry.key).or_else(|| first_unknown(&entry.value)))
        }
    }
}

/// An item of a list, such as a power device, is valid only with all of its keys, so it is removed as a whole.
fn remove_unknown(node: &mut YamlNode) {
    match &mut node.content {
        YamlContent::Scalar(_) => {}
        YamlContent::Sequence(items) => items.retain(|item| first_unknown(item).is_none()),
        YamlContent::Mapping(entries) => {
            entries.retain(|entry| {
                why_unknown(&entry.key).is_none() && entry.value.as_str().and_then(why_unknown).is_none()
            });
            entries.iter_mut().for_each(|entry| remove_unknown(&mut entry.value));
        }
    }
}
