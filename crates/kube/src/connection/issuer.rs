//! Trades a refresh token for new tokens at an OIDC issuer.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode, Uri};
use reqwest::{Proxy, Url};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::Deserialize;
use serde_json::Value;

use super::{kubeconfig, proxy};
use crate::http_client;

const TIME_LIMIT: Duration = Duration::from_secs(20);
/// An issuer's answers have a few KiB.
const MAX_BODY_BYTES: usize = 4 << 20;

/// The `config` of a kubeconfig's `auth-provider`.
pub type OidcSettings = HashMap<String, String>;

#[derive(Deserialize)]
pub struct OidcTokens {
    pub id_token: Option<String>,
    /// If the issuer sends a new refresh token, the old one may be spent.
    pub refresh_token: Option<String>,
}

struct IssuerAnswer {
    status: StatusCode,
    /// The body is null if it is not JSON.
    body: Value,
}

pub async fn refresh(settings: &OidcSettings) -> Result<OidcTokens> {
    let issuer = required(settings, "idp-issuer-url")?.trim_end_matches('/');
    let client_id = required(settings, "client-id")?;
    let mut form =
        vec![("grant_type", "refresh_token"), ("refresh_token", required(settings, "refresh-token")?)];

    let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration")).body(String::new())?;
    let metadata = send(settings, discovery).await?;
    ensure!(metadata.status.is_success(), "the issuer {issuer} answered {}", metadata.status);
    let endpoint = metadata.body["token_endpoint"].as_str().context("the issuer names no token endpoint")?;

    // Issuers differ in where they want the secret. Like kubectl, outlive tries the header and then the form.
    if let Some(secret) = optional(settings, "client-secret") {
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let credentials = BASE64_STANDARD.encode(format!("{}:{}", escape(client_id), escape(secret)));
        let mut request = form_request(endpoint, &form)?;
        request.headers_mut().insert(AUTHORIZATION, format!("Basic {credentials}").try_into()?);
        let answer = send(settings, request).await?;
        if !answer.status.is_client_error() {
            return answer.into_tokens();
        }
        form.push(("client_secret", secret));
    }
    form.push(("client_id", client_id));
    send(settings, form_request(endpoint, &form)?).await?.into_tokens()
}

fn optional<'a>(settings: &'a OidcSettings, key: &str) -> Option<&'a str> {
    settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

fn required<'a>(settings: &'a OidcSettings, key: &str) -> Result<&'a str> {
    optional(settings, key).with_context(|| format!("the kubeconfig has no {key}"))
}

fn form_request(endpoint: &str, form: &[(&str, &str)]) -> Result<Request<String>> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    Ok(Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)?)
}

impl IssuerAnswer {
    fn into_tokens(self) -> Result<OidcTokens> {
        if !self.status.is_success() {
            let cause = self.body["error"].as_str().unwrap_or("no cause given");
            bail!("the issuer answered {}, {cause:?}; log in again", self.status);
        }
        // The parser's error is left out, because it could quote a token.
        serde_json::from_value(self.body).ok().context("the issuer's answer holds no tokens")
    }
}

async fn send(settings: &OidcSettings, request: Request<String>) -> Result<IssuerAnswer> {
    let proxy = proxy::from_env(request.uri())?;
    send_through(proxy.as_ref(), settings, request).await
}

async fn send_through(
    proxy: Option<&Uri>,
    settings: &OidcSettings,
    request: Request<String>,
) -> Result<IssuerAnswer> {
    let request = reqwest::Request::try_from(request).ok().context("the issuer's address is no URL")?;
    let origin = request.url().origin().ascii_serialization();
    let mut builder = http_client::builder(tls_config(settings)?);
    if let Some(proxy) = proxy {
        builder = builder.proxy(as_reqwest_proxy(proxy)?);
    }
    let client = builder.build()?;
    let exchange = async {
        let mut response = client.execute(request).await.map_err(http_client::root_cause)?;
        let body = http_client::read_body(&mut response, MAX_BODY_BYTES).await?;
        anyhow::Ok(IssuerAnswer {
            status: response.status(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        })
    };
    match tokio::time::timeout(TIME_LIMIT, exchange).await {
        Ok(answer) => answer.with_context(|| format!("cannot reach the issuer {origin}")),
        Err(_) => bail!("the issuer {origin} gave no answer within {} s", TIME_LIMIT.as_secs()),
    }
}

/// Trusts the CAs that the kubeconfig names for the issuer, or else the system's.
fn tls_config(settings: &OidcSettings) -> Result<ClientConfig> {
    let named = kubeconfig::authorities(
        optional(settings, "idp-certificate-authority-data"),
        optional(settings, "idp-certificate-authority"),
    )?;
    let Some(certificates) = named else {
        let builder = http_client::tls_builder()?.with_platform_verifier();
        return Ok(builder
            .context("cannot load the system's certificate authorities")?
            .with_no_client_auth());
    };
    let mut store = RootCertStore::empty();
    for certificate in certificates {
        store
            .add(CertificateDer::from(certificate))
            .context("cannot use the issuer's certificate authority")?;
    }
    http_client::tls_trusting(store)
}

fn as_reqwest_proxy(proxy: &Uri) -> Result<Proxy> {
    // kubectl lets a SOCKS proxy resolve the host name. reqwest does that only for the scheme `socks5h`.
    let url = proxy.to_string().replacen("socks5://", "socks5h://", 1);
    let url = Url::parse(&url).context("the proxy's address is no URL")?;
    Proxy::all(url).map_err(http_client::root_cause)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    /// Calls an issuer on loopback through a proxy, and returns the connection that the proxy accepts.
    async fn connection_at_a_proxy(scheme_and_login: &str) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = format!("{scheme_and_login}{}", listener.local_addr().unwrap()).parse().unwrap();
        let request = Request::get("https://localhost:1/realm").body(String::new()).unwrap();
        tokio::spawn(async move { send_through(Some(&proxy), &OidcSettings::new(), request).await.is_ok() });
        tokio::time::timeout(TIME_LIMIT, listener.accept()).await.unwrap().unwrap().0
    }

    async fn next_message(connection: &mut TcpStream) -> Vec<u8> {
        let mut message = Vec::with_capacity(1024);
        connection.read_buf(&mut message).await.unwrap();
        message
    }

    #[tokio::test]
    async fn an_http_proxy_is_asked_for_a_tunnel_with_its_login() {
        let mut connection = connection_at_a_proxy("http://ada:secret@").await;
        let head = String::from_utf8(next_message(&mut connection).await).unwrap();
        assert!(head.starts_with("CONNECT localhost:1 HTTP/1.1\r\n"), "{head}");
        assert!(head.contains("Basic YWRhOnNlY3JldA=="), "{head}");
    }

    #[tokio::test]
    async fn a_socks_proxy_is_given_the_issuers_name_to_resolve() {
        // The bytes are those of RFC 1928: version 5 without authentication, then CONNECT to a name and a port.
        let mut connection = connection_at_a_proxy("socks5://").await;
        assert_eq!(next_message(&mut connection).await, [5, 1, 0]);
        connection.write_all(&[5, 0]).await.unwrap();
        assert_eq!(next_message(&mut connection).await, b"\x05\x01\x00\x03\x09localhost\x00\x01");
    }

    #[tokio::test]
    async fn an_issuer_that_cannot_be_reached_is_named_without_the_rest_of_its_url() {
        let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        let request = Request::get(format!("http://ada:secret@{closed}/secret")).body(String::new()).unwrap();
        let error = send_through(None, &OidcSettings::new(), request).await.err().unwrap();
        let message = format!("{error:#}");
        assert!(message.starts_with(&format!("cannot reach the issuer http://{closed}: ")), "{message}");
        assert!(!message.contains("secret"), "{message}");
    }
}
