//! Decides where a hook's redirect leads, and whether the login may go there.
//!
//! reqwest's own rules do not fit. They turn the POST into a GET without the message, and the 200 for that GET would
//! count as a delivery.

use anyhow::{Context, Result, ensure};
use reqwest::{StatusCode, Url};

/// 303 asks for a GET, so the message cannot follow it.
pub fn is_followed(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 307 | 308)
}

/// Resolves the `Location` header of the answer from `url`.
pub fn target(url: &Url, location: &str) -> Result<Url> {
    const NO_URL: &str = "it redirects to something that is no URL";
    let location = location.split('#').next().unwrap_or_default();
    ensure!(!location.is_empty(), "it redirects, and does not say where");
    // `join` would escape a space, and so take any text for a path.
    ensure!(!location.contains(' '), NO_URL);
    let target = url.join(location).ok().context(NO_URL)?;
    let is_as_safe = target.scheme() == "https" || target.scheme() == url.scheme();
    ensure!(is_as_safe, "it redirects to a URL that does not start with https://");
    Ok(target)
}

/// The login goes only to the server that the user gave it for, which includes that server's move to HTTPS.
pub fn may_have_the_login(given: &Url, target: &Url) -> bool {
    // `port` is `None` for the default port of the scheme.
    let has_default_ports = given.port().is_none() && target.port().is_none();
    let moves_to_https = given.scheme() == "http" && target.scheme() == "https" && has_default_ports;
    given.origin() == target.origin() || (moves_to_https && given.host() == target.host())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_resolved_against_the_url_and_never_leaves_https() {
        let from = "https://a.example/hooks/x?key=1".parse().unwrap();
        for (location, wanted) in [
            ("https://b.example/y#top", "https://b.example/y"),
            ("//b.example:8443/y", "https://b.example:8443/y"),
            ("/y?next=http://c.example", "https://a.example/y?next=http://c.example"),
            ("y", "https://a.example/hooks/y"),
            ("?key=2", "https://a.example/hooks/x?key=2"),
        ] {
            assert_eq!(target(&from, location).unwrap().as_str(), wanted);
        }
        for location in ["http://a.example/secret", "ftp://a.example/secret", "", "/sec ret"] {
            assert!(!target(&from, location).unwrap_err().to_string().contains("sec"), "{location}");
        }
    }

    #[test]
    fn the_login_stays_with_its_host_and_port() {
        let given = "http://user:password@a.example/x".parse().unwrap();
        for (target, may) in [
            ("http://A.example:80/y", true),
            ("https://a.example/x", true),
            ("http://a.example:8080/x", false),
            ("https://b.example/x", false),
            ("https://a.example@b.example/x", false),
        ] {
            assert_eq!(may_have_the_login(&given, &target.parse().unwrap()), may, "{target}");
        }
    }
}
