//! Says where a hook's redirect leads, and what may go there. An HTTP client's own rules do not fit: they turn
//! the POST into a GET without the message, whose 200 would count as taken.

use anyhow::{Context, Result, ensure};
use http::{StatusCode, Uri};

/// 303 asks for a GET, so the message cannot follow it.
pub fn is_followed(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 307 | 308)
}

/// `location` is the header of the answer from `url`.
pub fn target(url: &Uri, location: &str) -> Result<Uri> {
    let location = location.split('#').next().unwrap_or_default();
    ensure!(!location.is_empty(), "it redirects, and does not say where");
    let scheme = url.scheme_str().unwrap_or_default();
    let origin = format!("{scheme}://{}", url.authority().map_or("", |authority| authority.as_str()));
    let has_a_scheme = location.split(['/', '?']).next().is_some_and(|start| start.contains(':'));
    let whole = if has_a_scheme {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{origin}{location}")
    } else if location.starts_with('?') {
        format!("{origin}{}{location}", url.path())
    } else {
        format!("{origin}{}/{location}", url.path().rsplit_once('/').map_or("", |(folder, _)| folder))
    };
    let target: Uri = whole.parse().ok().context("it redirects to something that is no URL")?;
    let is_as_safe = target.scheme_str() == Some("https") || target.scheme() == url.scheme();
    ensure!(is_as_safe, "it redirects to a URL that does not start with https://");
    Ok(target)
}

/// The login goes only to the server that it was given for, which includes that server's move to HTTPS.
pub fn may_have_the_login(given: &Uri, target: &Uri) -> bool {
    let endpoint = |url: &Uri| {
        let is_https = url.scheme_str() == Some("https");
        (is_https, url.port_u16().unwrap_or(if is_https { 443 } else { 80 }))
    };
    let is_the_same_host = given.host().zip(target.host()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
    let moves_to_https = (endpoint(given), endpoint(target)) == ((false, 80), (true, 443));
    is_the_same_host && (endpoint(given) == endpoint(target) || moves_to_https)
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
            assert_eq!(target(&from, location).unwrap(), wanted);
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
