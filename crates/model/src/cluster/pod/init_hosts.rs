//! Finds the words in a Pod's init containers that may name a host, as in `until nc -z db 5432`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::object::{List, fields};

/// DNS allows no longer name.
const LONGEST_HOST: usize = 253;

fields! {
    pub struct InitPodJson {
        pub spec: InitSpecJson,
    }

    pub struct InitSpecJson {
        pub init_containers: List<InitContainerJson>,
    }

    /// A file that no API server has seen may have a number in place of a string.
    pub struct InitContainerJson {
        pub command: List<Value>,
        pub args: List<Value>,
        pub env: List<InitVariableJson>,
        pub restart_policy: String,
    }

    pub struct InitVariableJson {
        pub name: String,
        pub value: Value,
    }
}

/// Returns each possible host once. Most of them are ordinary words, so the caller compares them with the Services.
pub fn read(json: &str) -> serde_json::Result<Box<[Box<str>]>> {
    let InitPodJson { spec } = serde_json::from_str(json)?;
    let mut hosts = BTreeSet::new();
    // A sidecar keeps running, so the Pod does not wait for it to finish.
    for container in spec.init_containers.iter().filter(|container| container.restart_policy != "Always") {
        let addresses = container.env.iter().filter(|variable| holds_an_address(&variable.name));
        let texts = container.command.iter().chain(&*container.args).chain(addresses.map(|each| &each.value));
        hosts.extend(texts.filter_map(Value::as_str).flat_map(hosts_in));
    }
    Ok(hosts.into_iter().map(Box::from).collect())
}

fn holds_an_address(variable: &str) -> bool {
    let variable = variable.to_ascii_uppercase();
    let words = ["HOST", "ADDR", "URL", "URI", "DSN", "SERVER", "SERVICE", "ENDPOINT"];
    words.iter().any(|word| variable.contains(word))
}

fn hosts_in(text: &str) -> impl Iterator<Item = &str> {
    let ends_a_word = |each: char| each.is_whitespace() || "\"'`;,=()|&<>".contains(each);
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(move |line| line.split(ends_a_word)).filter_map(host_of)
}

/// Returns the host of a URL, of `host:port` or of a plain name. A path, a flag and `user:group` have none.
fn host_of(word: &str) -> Option<&str> {
    let address = if let Some((_, rest)) = word.split_once("://").or_else(|| word.split_once("/dev/tcp/")) {
        rest.split(['/', '?']).next()?.rsplit('@').next()?
    } else {
        word
    };
    let (host, port) = address.split_once(':').unwrap_or((address, ""));
    let is_a_port = port.starts_with('$') || port.chars().all(|each| each.is_ascii_digit());
    // In `db.$NAMESPACE.svc`, the variable nearly always holds the Pod's own namespace.
    let host = host.split(".$").next()?.trim_end_matches('.');
    let is_a_name = host.len() <= LONGEST_HOST
        && host.starts_with(|first: char| first.is_ascii_alphanumeric())
        && host.chars().all(|each| matches!(each, 'a'..='z' | '0'..='9' | '-' | '.'));
    (is_a_port && is_a_name).then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_found_in_each_usual_spelling() {
        for word in [
            "db",
            "db:5432",
            "db:$PORT",
            "--host=db",
            "postgres://app:secret@db:5432/shop",
            "</dev/tcp/db/5432",
            "db.${NAMESPACE}.svc",
        ] {
            assert_eq!(Vec::from_iter(hosts_in(word)), ["db"], "{word}");
        }
    }

    #[test]
    fn a_path_an_owner_and_a_comment_name_no_host() {
        for word in ["/var/lib/db", "db/schema.sql", "db:db", "# wait for db"] {
            assert_eq!(hosts_in(word).next(), None, "{word}");
        }
    }
}
