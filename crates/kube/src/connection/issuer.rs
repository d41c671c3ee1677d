//! Trades a refresh token for new tokens at an OIDC issuer.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode, Uri};
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::Value;

use super::{kubeconfig, proxy};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The `config` of a kubeconfig's `auth-provider`.
pub type Settings = HashMap<String, String>;

#[derive(Deserialize)]
pub struct Tokens {
    pub id_token: Option<String>,
    /// Where the issuer rotates it, the old one is now spent.
    pub refresh_token: Option<String>,
}

pub async fn refresh(settings: &Settings) -> Result<Tokens> {
    let issuer = required(settings, "idp-issuer-url")?.trim_end_matches('/');
    let client_id = required(settings, "client-id")?;
    let mut form =
        vec![("grant_type", "refresh_token"), ("refresh_token", required(settings, "refresh-token")?)];

    let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration")).body(Vec::new())?;
    let (status, metadata) = send(settings, discovery).await?;
    ensure!(status.is_success(), "the issuer {issuer} answered {status}");
    let endpoint = metadata["token_endpoint"].as_str().context("the issuer names no token endpoint")?;

    // Issuers differ in where they want the secret. Like kubectl, this tries the header and then the form.
    if let Some(secret) = optional(settings, "client-secret") {
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let credentials = BASE64_STANDARD.encode(format!("{}:{}", escape(client_id), escape(secret)));
        let mut request = post(endpoint, &form)?;
        request.headers_mut().insert(AUTHORIZATION, format!("Basic {credentials}").try_into()?);
        let (status, reply) = send(settings, request).await?;
        if !status.is_client_error() {
            return tokens(status, reply);
        }
        form.push(("client_secret", secret));
    }
    form.push(("client_id", client_id));
    let (status, reply) = send(settings, post(endpoint, &form)?).await?;
    tokens(status, reply)
}

fn optional<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

fn required<'a>(settings: &'a Settings, key: &str) -> Result<&'a str> {
    optional(settings, key).with_context(|| format!("the kubeconfig has no {key}"))
}

fn post(endpoint: &str, form: &[(&str, &str)]) -> Result<Request<Vec<u8>>> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    Ok(Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body.into())?)
}

fn tokens(status: StatusCode, reply: Value) -> Result<Tokens> {
    if !status.is_success() {
        let cause = reply["error"].as_str().unwrap_or("no cause given");
        bail!("the issuer answered {status}, {cause:?}; log in again");
    }
    // The parser's error is left out, because it could quote a token.
    serde_json::from_value(reply).ok().context("the issuer's answer holds no tokens")
}

/// The body is null where it is not JSON.
async fn send(settings: &Settings, request: Request<Vec<u8>>) -> Result<(StatusCode, Value)> {
    let mut parts = request.uri().clone().into_parts();
    parts.path_and_query = Some("/".parse()?);
    let origin = Uri::from_parts(parts).context("the issuer's address is no URL")?;
    let mut config = Config::new(origin.clone());
    config.default_retry = false;
    config.proxy_url = proxy::from_env(&origin)?;
    config.root_cert = kubeconfig::authorities(
        optional(settings, "idp-certificate-authority-data"),
        optional(settings, "idp-certificate-authority"),
    )?;
    let exchange = async {
        let (head, body) = Client::try_from(config)?.send(request.map(Into::into)).await?.into_parts();
        anyhow::Ok((head.status, serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default()))
    };
    match tokio::time::timeout(TIME_LIMIT, exchange).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(error)) => bail!("cannot reach the issuer {origin}: {}", error.root_cause()),
        Err(_) => bail!("the issuer {origin} gave no answer within {} s", TIME_LIMIT.as_secs()),
    }
}
