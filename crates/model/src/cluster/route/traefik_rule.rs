//! Finds the hosts in the `match` rule of a Traefik IngressRoute.
//!
//! A rule joins matchers with `&&`, `||`, `!` and parentheses, and its values are Go string literals. Traefik 2 allows
//! several hosts in one matcher, and also spells it `HostHeader`.

use std::collections::BTreeSet;

use super::ANY_HOST;

/// The parser gives up on a rule that is nested deeper than this, so that no input can overflow its stack.
const DEEPEST: usize = 50;

/// The set holds `ANY_HOST` if a request may match with a host that the rule does not name.
type Hosts = BTreeSet<String>;

/// Returns the hosts for which the rule can match. A rule that cannot be read counts for any host.
pub fn hosts(rule: &str) -> Hosts {
    let mut parser = Parser { rest: rule };
    match parser.alternatives(0) {
        Some(hosts) if parser.rest.trim().is_empty() => hosts,
        _ => any_host(),
    }
}

fn any_host() -> Hosts {
    Hosts::from([ANY_HOST.to_owned()])
}

/// Returns the hosts that can match both sides of `&&`.
fn in_both(left: &Hosts, right: &Hosts) -> Hosts {
    let allows = |side: &Hosts, host: &String| {
        side.iter()
            .any(|own| own == host || (own.starts_with('*') && host.ends_with(own.trim_start_matches('*'))))
    };
    left.union(right).filter(|host| allows(left, host) && allows(right, host)).cloned().collect()
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn take(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn alternatives(&mut self, depth: usize) -> Option<Hosts> {
        let mut hosts = self.conditions(depth)?;
        while self.take("||") {
            hosts.extend(self.conditions(depth)?);
        }
        Some(hosts)
    }

    fn conditions(&mut self, depth: usize) -> Option<Hosts> {
        let mut hosts = self.operand(depth)?;
        while self.take("&&") {
            hosts = in_both(&hosts, &self.operand(depth)?);
        }
        Some(hosts)
    }

    fn operand(&mut self, depth: usize) -> Option<Hosts> {
        if depth > DEEPEST {
            return None;
        }
        if self.take("!") {
            self.operand(depth + 1)?;
            return Some(any_host());
        }
        if self.take("(") {
            let hosts = self.alternatives(depth + 1)?;
            return self.take(")").then_some(hosts);
        }
        self.matcher()
    }

    fn matcher(&mut self) -> Option<Hosts> {
        let (name, rest) = self.rest.split_once('(')?;
        self.rest = rest;
        let mut values = Hosts::new();
        while !self.take(")") {
            values.insert(self.literal()?.to_ascii_lowercase());
            self.take(",");
        }
        let names_hosts = ["Host", "HostHeader"].iter().any(|known| name.trim().eq_ignore_ascii_case(known));
        Some(if names_hosts && !values.is_empty() { values } else { any_host() })
    }

    /// Returns a literal's text with its escapes as they are, because no host has one.
    fn literal(&mut self) -> Option<&'a str> {
        let end = if self.take("`") {
            self.rest.find('`')?
        } else if self.take("\"") {
            closing_quote(self.rest)?
        } else {
            return None;
        };
        let text = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Some(text)
    }
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (at, each) in text.char_indices() {
        if each == '"' && !is_escaped {
            return Some(at);
        }
        is_escaped = each == '\\' && !is_escaped;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_gives_the_hosts_that_can_match_it() {
        for (rule, expected) in [
            ("Host(`A.example`)", "a.example"),
            ("Host(\"a.example\") && PathPrefix(`/api`)", "a.example"),
            ("Host(`a.example`, `b.example`)", "a.example b.example"),
            ("HostHeader(`a.example`)", "a.example"),
            ("(Host(`a.example`) ||\n Host(`b.example`)) && !Path(`/admin`)", "a.example b.example"),
            ("Host(`a.example`) || Host(`b.example`) && Path(`/`)", "a.example b.example"),
            ("Host(`a.example`) && Path(`/`) || Path(`/health`)", "* a.example"),
            ("Host(`*.example`) && Host(`a.example`)", "a.example"),
            ("!Host(`a.example`)", "*"),
            ("HostRegexp(`^(a|b)\\.example$`)", "*"),
            ("Header(`X-Note`, \"\\\") || Host(`b.example`\") && Host(`a.example`)", "a.example"),
        ] {
            assert_eq!(Vec::from_iter(hosts(rule)).join(" "), expected, "{rule}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_read_counts_for_any_host() {
        for rule in ["", "Host('a.example')", "Host(`a.example", "Host(`a.example`) x", &"(".repeat(100_000)]
        {
            assert_eq!(Vec::from_iter(hosts(rule)), ["*"]);
        }
    }
}
