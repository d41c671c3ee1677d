//! Resolves Flux's `${VAR}` and `${VAR:=default}`. A variable stands for its default, or else for an unknown value.

use outlive_model::yaml::{Scalar, YamlContent, YamlNode, scalar};

/// Replaces each variable with its default. The value stays a string until [`retype`] changes it.
pub fn fill_in_defaults(node: &mut YamlNode) {
    match &mut node.content {
        YamlContent::Scalar(Scalar::Text(text)) if text.contains("${") => *text = with_defaults(text),
        YamlContent::Scalar(_) => {}
        YamlContent::Sequence(items) => items.iter_mut().for_each(fill_in_defaults),
        YamlContent::Mapping(entries) => {
            entries.iter_mut().for_each(|entry| fill_in_defaults(&mut entry.value))
        }
    }
}

fn with_defaults(text: &str) -> String {
    let mut parts = text.split("${");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_escaped = out.ends_with('$');
        let default = part.split_once('}').and_then(|(variable, rest)| {
            let (_, default) = variable
                .split_once(":=")
                .or_else(|| variable.split_once(":-"))
                .or_else(|| variable.split_once('='))?;
            Some([default.trim_matches('"'), rest].concat())
        });
        match default {
            Some(default) if !is_escaped => out += &default,
            _ => out.extend(["${", part]),
        }
    }
    out
}

/// This says what became of a variable in a field that cannot be a string.
#[derive(PartialEq)]
pub enum Retyped {
    ToItsDefault,
    ToUnknown,
}

/// Converts the value at `path`, which has the wrong type. Returns `None` if `written`, the file's text, has no
/// variable there.
pub fn retype(node: &mut YamlNode, path: &[String], written: &str) -> Option<Retyped> {
    let value = path.iter().try_fold(node, |node, step| match &mut node.content {
        YamlContent::Sequence(items) => items.get_mut(step.parse::<usize>().ok()?),
        YamlContent::Mapping(entries) => {
            Some(&mut entries.iter_mut().rfind(|entry| entry.key == *step)?.value)
        }
        YamlContent::Scalar(_) => None,
    })?;
    let text = value.as_str()?;
    if !written.get(value.span.clone())?.contains("${") {
        return None;
    }
    let (scalar, retyped) = match scalar::resolve(text.into()) {
        Scalar::Text(_) => (Scalar::Null, Retyped::ToUnknown),
        default => (default, Retyped::ToItsDefault),
    };
    value.content = YamlContent::Scalar(scalar);
    Some(retyped)
}

#[cfg(test)]
mod tests {
    use super::with_defaults;

    #[test]
    fn only_a_variable_with_a_default_is_filled_in() {
        assert_eq!(with_defaults("${A:=1}-${B:-b}-${C=c}"), "1-b-c");
        for text in ["${A}", "$${A:=1}", "${A:=1", "$A", "${"] {
            assert_eq!(with_defaults(text), text);
        }
    }
}
