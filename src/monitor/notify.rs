//! Posts one message to a hook. The URL is a secret, so no error repeats it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER};
use outlive_kube::http_client;
use percent_encoding::percent_decode_str;
use reqwest::{Response, StatusCode, Url};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::decide::delivery::HookAnswer;
use super::redirect;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum NotifyFormat {
    /// The message is the body, as ntfy takes it
    Text,
    /// JSON with the message under "text"
    Slack,
}

impl NotifyFormat {
    /// The hooks of Slack, Mattermost and Rocket.Chat have one of these words in their path. So has Discord's hook for
    /// Slack's format.
    fn guess_from(url: &Url) -> NotifyFormat {
        let segments: Vec<_> = url.path().split('/').skip(1).collect();
        let has_such_a_word =
            segments.iter().any(|segment| matches!(*segment, "services" | "hooks" | "slack"));
        // A path of one segment is a topic of ntfy, whatever its name is.
        if has_such_a_word && segments.len() > 1 { NotifyFormat::Slack } else { NotifyFormat::Text }
    }

    fn content_type(self) -> &'static str {
        match self {
            NotifyFormat::Text => "text/plain; charset=utf-8",
            NotifyFormat::Slack => "application/json",
        }
    }

    fn body(self, message: &str) -> String {
        match self {
            NotifyFormat::Text => message.into(),
            NotifyFormat::Slack => {
                let text = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                json!({"text": text}).to_string()
            }
        }
    }
}

pub struct NotifyHook {
    client: reqwest::Client,
    url: Url,
    /// This `Authorization` header carries the login that the URL holds.
    authorization: Option<String>,
    format: NotifyFormat,
}

impl NotifyHook {
    pub fn new(url: &str, format: Option<NotifyFormat>, ca_file: Option<&Path>) -> Result<NotifyHook> {
        let url = parse_url(url)?;
        let tls = http_client::tls_trusting(authorities(ca_file)?)?;
        Ok(NotifyHook {
            // Messages are rare, so each one gets a new connection.
            client: http_client::builder(tls).pool_max_idle_per_host(0).build()?,
            authorization: basic_authorization(&url),
            format: format.unwrap_or(NotifyFormat::guess_from(&url)),
            url,
        })
    }

    pub async fn post(&self, message: &str) -> HookAnswer {
        match tokio::time::timeout(TIME_LIMIT, self.post_and_follow_redirects(message)).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => HookAnswer::Failed { cause: format!("{error:#}") },
            Err(_) => HookAnswer::Failed { cause: "no answer in time".into() },
        }
    }

    async fn post_and_follow_redirects(&self, message: &str) -> Result<HookAnswer> {
        let mut url = self.url.clone();
        for redirects in 0..=MAX_REDIRECTS {
            let response = self.post_to(&url, message).await?;
            let status = response.status();
            if status == StatusCode::TOO_MANY_REQUESTS {
                let seconds = header(&response, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
                return Ok(HookAnswer::Busy { retry_after: seconds.map(Duration::from_secs) });
            }
            if status.is_success() {
                // A proxy that wants a login redirects to its form, and serves that form with 200.
                ensure!(redirects == 0 || !is_a_web_page(response).await, "it redirects to a web page");
                return Ok(HookAnswer::Taken);
            }
            ensure!(redirect::is_followed(status), "it answers {status}");
            url = redirect::target(&url, header(&response, LOCATION).unwrap_or_default())?;
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    async fn post_to(&self, url: &Url, message: &str) -> Result<Response> {
        let mut request = http::Request::post(url.as_str()).header(CONTENT_TYPE, self.format.content_type());
        if let Some(authorization) = &self.authorization
            && redirect::may_have_the_login(&self.url, url)
        {
            request = request.header(AUTHORIZATION, authorization);
        }
        // Unlike `Client::post`, `execute` does not send a login that it finds in the URL.
        let request = request.body(self.format.body(message))?.try_into().map_err(http_client::root_cause)?;
        self.client.execute(request).await.map_err(http_client::root_cause).context("cannot reach it")
    }
}

fn parse_url(text: &str) -> Result<Url> {
    const NO_URL: &str = "--notify takes a URL that starts with https:// or http://";
    // A Secret that was made from a file ends in a line break. `Url` alone would accept spaces and a missing `//`.
    let uri: http::Uri = text.trim().parse().ok().context(NO_URL)?;
    ensure!(matches!(uri.scheme_str(), Some("http" | "https")), NO_URL);
    let has_a_port = uri.authority().is_some_and(|authority| !authority.as_str().ends_with(authority.host()));
    ensure!(!has_a_port || uri.port().is_some(), "the port in --notify is no number up to 65535");
    Url::parse(text.trim()).context("cannot use the URL in --notify")
}

fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    Some(format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>())))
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
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;
    use tokio::task::JoinHandle;

    use super::*;

    const MESSAGE: &str = "srv-1 is down.";

    /// Answers one POST of `MESSAGE`. Returns the server's address, and a task that gives the request.
    async fn answer_once(head: String, body: &'static str) -> (String, JoinHandle<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let request = tokio::spawn(async move {
            let mut connection = listener.accept().await.unwrap().0;
            let mut request = Vec::new();
            while !request.ends_with(MESSAGE.as_bytes()) {
                request.push(connection.read_u8().await.unwrap());
            }
            let answer = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            connection.write_all(answer.as_bytes()).await.unwrap();
            String::from_utf8(request).unwrap()
        });
        (address, request)
    }

    async fn post_to(url: &str) -> HookAnswer {
        NotifyHook::new(url, None, None).unwrap().post(MESSAGE).await
    }

    #[test]
    fn a_hook_is_known_by_its_path_and_a_topic_of_that_name_is_no_hook() {
        let format = |url: &str| NotifyFormat::guess_from(&url.parse().unwrap());
        for url in [
            "https://hooks.example/services/T/B/x",
            "https://chat.example/hooks/x",
            "https://d.example/api/webhooks/1/x/slack",
        ] {
            assert_eq!(format(url), NotifyFormat::Slack, "{url}");
        }
        assert_eq!(
            [format("https://ntfy.example/site"), format("https://ntfy.example/services")],
            [NotifyFormat::Text; 2]
        );
    }

    #[test]
    fn a_name_in_a_message_mentions_nobody_in_a_chat() {
        assert_eq!(NotifyFormat::Slack.body("<!channel> \"a\""), r#"{"text":"&lt;!channel&gt; \"a\""}"#);
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for url in ["ntfy.example/secret", "http://u:secret@ntfy.example:99999/x"] {
            let error = NotifyHook::new(url, None, None).err().unwrap();
            assert!(!format!("{error:#}").contains("secret"));
        }
    }

    #[tokio::test]
    async fn a_hook_that_cannot_be_reached_is_reported_without_its_url() {
        let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        let HookAnswer::Failed { cause } = post_to(&format!("http://u:secret@{closed}/secret")).await else {
            panic!("nothing listens there");
        };
        assert!(cause.contains("refused") && !cause.contains("secret"), "{cause}");
    }

    #[tokio::test]
    async fn a_302_is_followed_with_the_same_post_and_without_any_login() {
        let (second, second_request) = answer_once("200 OK".into(), "ok").await;
        let redirect = format!("302 Found\r\nlocation: http://other:login@{second}/moved");
        let (first, first_request) = answer_once(redirect, "").await;
        assert!(matches!(post_to(&format!("http://ada:s%40t@{first}/site")).await, HookAnswer::Taken));

        let (first_request, second_request) = (first_request.await.unwrap(), second_request.await.unwrap());
        assert!(first_request.contains("authorization: Basic YWRhOnNAdA==\r\n"), "{first_request}");
        assert!(first_request.contains(&format!("host: {first}\r\n")), "{first_request}");
        assert!(second_request.starts_with("POST /moved "), "{second_request}");
        assert!(
            !second_request.contains("authorization") && !second_request.contains("site"),
            "{second_request}"
        );
    }

    #[tokio::test]
    async fn a_redirect_to_a_login_form_is_no_delivery() {
        let (form, _) = answer_once("200 OK\r\ncontent-type: text/html".into(), "<form>").await;
        let (hook, _) = answer_once(format!("307 Temporary Redirect\r\nlocation: http://{form}/"), "").await;
        let answer = post_to(&format!("http://{hook}/site")).await;
        assert!(matches!(answer, HookAnswer::Failed { cause } if cause == "it redirects to a web page"));
    }
}
