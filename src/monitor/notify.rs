//! Posts one message to a hook. The URL is a secret, so no error repeats it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::json;

use super::decide::delivery::HookAnswer;
use super::redirect;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum NotifyFormat {
    /// The message is the body, as ntfy takes it
    Text,
    /// JSON with the message under "text"
    Slack,
}

pub struct NotifyHook {
    client: Client<HttpsConnector<HttpConnector>, String>,
    url: Uri,
    login: Option<String>,
    style: NotifyFormat,
}

impl NotifyFormat {
    /// Slack's, Mattermost's and Rocket.Chat's hooks have one of these in their path, and so has Discord's for this form.
    fn of(url: &Uri) -> NotifyFormat {
        let mut parts = url.path().split('/').skip(1);
        let is_a_hook = url.path().matches('/').count() > 1
            && parts.any(|part| matches!(part, "services" | "hooks" | "slack"));
        if is_a_hook { NotifyFormat::Slack } else { NotifyFormat::Text }
    }

    /// The content type, and the body.
    fn wrap(self, message: &str) -> (&'static str, String) {
        match self {
            NotifyFormat::Text => ("text/plain; charset=utf-8", message.into()),
            NotifyFormat::Slack => {
                let text = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                ("application/json", json!({"text": text}).to_string())
            }
        }
    }
}

impl NotifyHook {
    pub fn new(url: &str, style: Option<NotifyFormat>, ca_file: Option<&Path>) -> Result<NotifyHook> {
        // A Secret that was made from a file ends in a line break.
        let url =
            url.trim().parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.context("--notify takes a URL that starts with https:// or http://")?;
        let ends_in_its_host = url.authority().is_some_and(|all| all.as_str().ends_with(all.host()));
        ensure!(ends_in_its_host || url.port().is_some(), "the port in --notify is no number up to 65535");
        let login = url.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
        let login =
            login.map(|(login, _)| BASE64_STANDARD.encode(percent_decode_str(login).collect::<Vec<_>>()));
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
        if let Some(path) = ca_file {
            let certificates = CertificateDer::pem_file_iter(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let (added, _) = roots.add_parsable_certificates(certificates.flatten());
            ensure!(added > 0, "{} must hold certificates in PEM", path.display());
        }
        #[expect(deprecated, reason = "ring is the provider that the workspace is built with")]
        let provider = rustls::crypto::ring::default_provider().into();
        let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = tls.with_root_certificates(roots).with_no_client_auth();
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
        Ok(NotifyHook { client, style: style.unwrap_or(NotifyFormat::of(&url)), url, login })
    }

    pub async fn post(&self, message: &str) -> HookAnswer {
        match tokio::time::timeout(TIME_LIMIT, self.post_and_follow(message)).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => HookAnswer::Failed { cause: format!("{error:#}") },
            Err(_) => HookAnswer::Failed { cause: "no answer in time".into() },
        }
    }

    async fn post_and_follow(&self, message: &str) -> Result<HookAnswer> {
        let mut url = self.url.clone();
        for redirects in 0..=MOST_REDIRECTS {
            let response = self.post_to(&url, message).await?;
            let status = response.status();
            if status == StatusCode::TOO_MANY_REQUESTS {
                let seconds = header(&response, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
                return Ok(HookAnswer::Busy { retry_after: seconds.map(Duration::from_secs) });
            }
            if status.is_success() {
                // A proxy that wants a login redirects to its form, and serves that with 200.
                ensure!(redirects == 0 || !is_a_web_page(response).await, "it redirects to a web page");
                return Ok(HookAnswer::Taken);
            }
            ensure!(redirect::is_followed(status), "it answers {status}");
            url = redirect::target(&url, header(&response, LOCATION).unwrap_or_default())?;
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    async fn post_to(&self, url: &Uri, message: &str) -> Result<Response<Incoming>> {
        let (content_type, body) = self.style.wrap(message);
        let mut request = Request::post(url).header(CONTENT_TYPE, content_type);
        if let Some(login) = &self.login
            && redirect::may_have_the_login(&self.url, url)
        {
            request = request.header(AUTHORIZATION, format!("Basic {login}"));
        }
        Ok(self.client.request(request.body(body)?).await?)
    }
}

fn header(response: &Response<Incoming>, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The content type alone does not tell, since a hook may label a plain "ok" as HTML.
async fn is_a_web_page(mut response: Response<Incoming>) -> bool {
    let is_html = header(&response, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
    let Some(Ok(start)) = response.body_mut().frame().await else { return false };
    is_html && start.data_ref().is_some_and(|start| start.contains(&b'<'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_is_known_by_its_path_and_a_topic_of_that_name_is_no_hook() {
        let style = |url: &str| NotifyFormat::of(&url.parse().unwrap());
        for url in [
            "https://hooks.example/services/T/B/x",
            "https://chat.example/hooks/x",
            "https://d.example/api/webhooks/1/x/slack",
        ] {
            assert_eq!(style(url), NotifyFormat::Slack, "{url}");
        }
        assert_eq!(
            [style("https://ntfy.example/site"), style("https://ntfy.example/services")],
            [NotifyFormat::Text; 2]
        );
    }

    #[test]
    fn a_name_calls_nobody_in_a_chat() {
        assert_eq!(NotifyFormat::Slack.wrap("<!channel> \"a\"").1, r#"{"text":"&lt;!channel&gt; \"a\""}"#);
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for url in ["ntfy.example/secret", "http://u:secret@ntfy.example:99999/x"] {
            let error = NotifyHook::new(url, None, None).err().unwrap();
            assert!(!format!("{error:#}").contains("secret"));
        }
    }
}
