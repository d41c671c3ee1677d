//! Calls a URL that the user gave: the hook, or the heartbeat. The URL is a secret, so no error repeats a part of it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER};
use outlive_kube::http_client;
use outlive_model::text::clip;
use percent_encoding::percent_decode_str;
use reqwest::{Method, Response, StatusCode, Url};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::redirect;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;
const MAX_REFUSAL_BYTES: usize = 16 * 1024;
const MAX_REASON_LENGTH: usize = 200;
/// Telegram, Gotify, Pushover, Discord and ntfy say why they refuse a request in these places of their JSON.
const REASON_POINTERS: [&str; 5] = ["/description", "/errorDescription", "/errors/0", "/message", "/error"];
/// A shorter piece of a URL would match inside many ordinary words, so it is hidden only where it stands alone.
const MIN_SECRET_INSIDE_A_WORD: usize = 4;

pub struct Endpoint {
    client: reqwest::Client,
    url: Url,
    /// This `Authorization` header carries the login that the URL holds.
    authorization: Option<String>,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// Such a request follows no redirect to another server.
    pub has_a_secret_in_its_body: bool,
}

pub struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// The server's own words for a refusal, without any part of the URL.
    reason: Option<String>,
}

impl std::fmt::Display for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.reason {
            Some(reason) => write!(formatter, "it answers {} ({reason})", self.status),
            None => write!(formatter, "it answers {}", self.status),
        }
    }
}

impl Endpoint {
    /// An error names `origin`, the flag or file that holds the URL, in place of the URL.
    pub fn new(url: &str, origin: &str, ca_file: Option<&Path>) -> Result<Endpoint> {
        let url = parse_url(url, origin)?;
        let tls = http_client::tls_trusting(authorities(ca_file)?)?;
        Ok(Endpoint {
            // Calls are rare, so each one gets a new connection.
            client: http_client::builder(tls).pool_max_idle_per_host(0).build()?,
            authorization: basic_authorization(&url),
            url,
        })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub async fn call(&self, request: &Request) -> Result<Reply> {
        let call = self.call_and_follow_redirects(request);
        tokio::time::timeout(TIME_LIMIT, call).await.ok().context("no answer in time")?
    }

    async fn call_and_follow_redirects(&self, request: &Request) -> Result<Reply> {
        let mut url = request.url.clone();
        for redirects in 0..=MAX_REDIRECTS {
            let response = self.send(&url, request).await?;
            let status = response.status();
            if status.is_success() {
                // A proxy that wants a login redirects to its form, and serves that form with 200.
                ensure!(redirects == 0 || !is_a_web_page(response).await, "it redirects to a web page");
                return Ok(Reply { status, retry_after: None, reason: None });
            }
            if !redirect::is_followed(status) {
                return Ok(self.read_refusal(response).await);
            }
            url = redirect::target(&url, header(&response, LOCATION).unwrap_or_default())?;
            ensure!(
                !request.has_a_secret_in_its_body || redirect::may_have_the_login(&self.url, &url),
                "it redirects to another server, which must not get the token"
            );
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    async fn send(&self, url: &Url, request: &Request) -> Result<Response> {
        let mut builder = http::Request::builder().method(&request.method).uri(url.as_str());
        for (name, value) in &request.headers {
            builder = builder.header(*name, value);
        }
        if let Some(authorization) = &self.authorization
            && redirect::may_have_the_login(&self.url, url)
        {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        // Unlike `Client::post`, `execute` does not send a login that it finds in the URL.
        let request = builder.body(request.body.clone())?.try_into().map_err(http_client::root_cause)?;
        self.client.execute(request).await.map_err(http_client::root_cause).context("cannot reach it")
    }

    async fn read_refusal(&self, mut response: Response) -> Reply {
        let seconds = header(&response, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
        let body = http_client::read_body(&mut response, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let reason = REASON_POINTERS.iter().find_map(|pointer| body.pointer(pointer)?.as_str());
        Reply {
            status: response.status(),
            retry_after: seconds.map(Duration::from_secs),
            reason: reason.map(|reason| clip(&without_secrets(reason, &self.url), MAX_REASON_LENGTH)),
        }
    }
}

fn parse_url(text: &str, origin: &str) -> Result<Url> {
    let no_url = || format!("{origin} takes a URL that starts with https:// or http://");
    // A Secret that was made from a file ends in a line break. `Url` alone would accept spaces and a missing `//`.
    let uri: http::Uri = text.trim().parse().ok().with_context(no_url)?;
    ensure!(matches!(uri.scheme_str(), Some("http" | "https")), no_url());
    let has_a_port = uri.authority().is_some_and(|authority| !authority.as_str().ends_with(authority.host()));
    ensure!(!has_a_port || uri.port().is_some(), "the port in {origin} is no number up to 65535");
    Url::parse(text.trim()).with_context(|| format!("cannot use the URL in {origin}"))
}

fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    Some(format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>())))
}

/// Hides each word of a server's text that has a piece of the URL's login, path or parameter values in it.
fn without_secrets(text: &str, url: &Url) -> String {
    let mut secrets: Vec<String> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
    for part in [url.username(), url.password().unwrap_or_default(), url.path()] {
        secrets.push(percent_decode_str(part).decode_utf8_lossy().into_owned());
    }
    secrets.extend(basic_authorization(url));
    // A server may quote a secret with its punctuation escaped, so only the letters and digits are compared.
    let reveals_a_secret = |word: &str| {
        secrets.iter().flat_map(|secret| letters_and_digits(secret)).any(|piece| {
            if piece.len() >= MIN_SECRET_INSIDE_A_WORD {
                word.contains(piece)
            } else {
                letters_and_digits(word).any(|run| run == piece)
            }
        })
    };
    let words: Vec<_> =
        text.split(' ').map(|word| if reveals_a_secret(word) { "***" } else { word }).collect();
    words.join(" ")
}

fn letters_and_digits(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|run| !run.is_empty())
}

/// Returns the public CAs, and those in `ca_file`.
fn authorities(ca_file: Option<&Path>) -> Result<RootCertStore> {
    let mut store = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
    if let Some(path) = ca_file {
        let certificates =
            CertificateDer::pem_file_iter(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (added, _ignored) = store.add_parsable_certificates(certificates.flatten());
        ensure!(added > 0, "{} must hold certificates in PEM", path.display());
    }
    Ok(store)
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The content type alone is not enough, because a hook may label a plain "ok" as HTML.
async fn is_a_web_page(mut response: Response) -> bool {
    let is_html = header(&response, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
    let Ok(Some(start)) = response.chunk().await else { return false };
    is_html && start.contains(&b'<')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_keeps_its_reason_and_loses_every_secret() {
        let url = "https://ada:s%40t@a.example/bot123:AAH-x9_k/send?token=Zq8wLm".parse().unwrap();
        let text = "no chat for bot123%3AAAH-x9_k, token=Zq8wLm, s@t or YWRhOnNAdA==; token is invalid";
        assert_eq!(without_secrets(text, &url), "no chat for *** *** *** or *** token is invalid");
    }
}
