//! Chooses a proxy from the environment, as kubectl does. kube makes the connection through it.
//!
//! kube 5.3 can choose a proxy too, but it differs from kubectl in ways that cut a user off from the cluster:
//!
//! - It uses no proxy inside a Pod, and does not read `HTTP_PROXY`.
//! - It sends requests for a loopback address to the proxy, and lets `NO_PROXY` override the kubeconfig's `proxy-url`.
//! - In `NO_PROXY`, a name does not cover its subdomains, and an address with a port matches nothing.
//! - It fails on a `NO_PROXY` that ends in a comma.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

pub fn from_env(server: &Uri) -> Result<Option<Uri>> {
    choose(server, |name| std::env::var(name).ok())
}

fn choose(server: &Uri, environment: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_lowercase()];
        spellings.iter().filter_map(|name| environment(name)).find(|value| !value.is_empty())
    };
    let (name, default_port) = match server.scheme_str() {
        Some("http") => ("HTTP_PROXY", 80),
        _ => ("HTTPS_PROXY", 443),
    };
    let Some(proxy) = variable(name) else { return Ok(None) };
    let port = server.port_u16().unwrap_or(default_port);
    if is_loopback(server) || is_listed(server, port, &variable("NO_PROXY").unwrap_or_default()) {
        return Ok(None);
    }
    parse(&proxy).map(Some).with_context(|| format!("cannot use {name}"))
}

/// No error quotes the URL, which may hold a password.
pub fn parse(url: &str) -> Result<Uri> {
    let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let proxy: Uri = url.parse().context("it is no URL")?;
    let supported = matches!(proxy.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    ensure!(supported, "its scheme must be http, https or socks5");
    Ok(proxy)
}

pub fn host_and_port(proxy: &Uri) -> &str {
    let authority = proxy.authority().map_or("", |authority| authority.as_str());
    authority.rsplit_once('@').map_or(authority, |(_, rest)| rest)
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}

/// The matcher reads curl's dialect of `NO_PROXY`, which has no ports and no `*.`, and whose `*` leaves
/// addresses out. So this function puts each entry into that dialect first.
fn is_listed(server: &Uri, port: u16, no_proxy: &str) -> bool {
    let own_port = format!(":{port}");
    let mut entries = Vec::new();
    for entry in no_proxy.split(',').map(str::trim) {
        if entry == "*" {
            return true;
        }
        let host = entry.strip_suffix(&own_port).unwrap_or(entry);
        entries.push(host.trim_start_matches('*').trim_matches(['[', ']']));
    }
    // Only the matcher's yes or no is used, so the proxy's address is a placeholder.
    let matcher = Matcher::builder().all("http://proxy").no(entries.join(",")).build();
    matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Result<Option<String>> {
        let environment = |name: &str| variables.iter().find(|each| each.0 == name).map(|each| each.1.into());
        Ok(choose(&server.parse().unwrap(), environment)?.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn no_proxy_takes_hosts_domains_ranges_and_ports_and_loopback_needs_no_entry() {
        for (server, no_proxy, proxied) in [
            ("api.corp.test:6443", "", true),
            ("api.corp.test:6443", "api.corp.test", false),
            ("api.corp.test:6443", ",other.test, CORP.test,", false),
            ("api.corp.test:6443", ".corp.test", false),
            ("api.corp.test:6443", "*.corp.test", false),
            ("api.corp.test:6443", "orp.test", true),
            ("api.corp.test:6443", "api.corp.test:6443", false),
            ("api.corp.test:6443", "api.corp.test:443", true),
            ("api.corp.test", "api.corp.test:443", false),
            ("192.0.2.7:6443", "*", false),
            ("192.0.2.7:6443", "192.0.2.7:6443", false),
            ("192.0.2.7:6443", "192.0.2.0/24", false),
            ("192.0.2.7:6443", "192.0.2.128/25", true),
            ("[2001:db8::7]:6443", "2001:db8::/32", false),
            ("[2001:db8::7]:6443", "[2001:db8::7]:6443", false),
            ("[2001:db8::7]:6443", "2001:db8::8", true),
            ("127.0.0.9:6443", "", false),
            ("[::1]:6443", "", false),
            ("localhost:6443", "", false),
        ] {
            let variables = [("HTTPS_PROXY", "http://gate.test:3128"), ("no_proxy", no_proxy)];
            let proxy = chosen(&format!("https://{server}"), &variables).unwrap();
            assert_eq!(proxy.is_some(), proxied, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn the_servers_scheme_picks_the_variable_and_a_bare_proxy_speaks_http() {
        let variables =
            [("HTTPS_PROXY", ""), ("https_proxy", "a.test:1"), ("HTTP_PROXY", "socks5://b.test:2")];
        assert_eq!(chosen("https://api.test", &variables).unwrap().unwrap(), "http://a.test:1/");
        assert_eq!(chosen("http://api.test", &variables).unwrap().unwrap(), "socks5://b.test:2/");
        assert_eq!(chosen("https://api.test", &[("ALL_PROXY", "a.test:1")]).unwrap(), None);
    }

    #[test]
    fn a_bad_proxy_is_named_without_its_password() {
        let error = chosen("https://api.test", &[("HTTPS_PROXY", "ftp://ada:secret@a.test")]).unwrap_err();
        assert_eq!(format!("{error:#}"), "cannot use HTTPS_PROXY: its scheme must be http, https or socks5");
    }
}
