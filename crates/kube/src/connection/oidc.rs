//! Keeps a kubeconfig's OIDC token fresh, and saves the new tokens as kubectl does.
//!
//! kube can refresh too, but only in memory. An issuer that rotates refresh tokens would then leave a spent
//! token in the file, and that would log the user out of kubectl.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request};
use jiff::Timestamp;
use kube::Client;
use kube::client::Body;
use kube::config::Kubeconfig;
use tokio::sync::Mutex;
use tower::BoxError;

use super::issuer::{self, OidcSettings, OidcTokens};

const ID_TOKEN: &str = "id-token";
/// A token must still be valid when its request arrives at the server.
const MARGIN_SECONDS: f64 = 10.0;

pub struct OidcLogin {
    /// The kubeconfig file that defines the user.
    file: PathBuf,
    user: String,
    settings: OidcSettings,
}

impl OidcLogin {
    pub fn new(file: PathBuf, user: String, settings: OidcSettings) -> OidcLogin {
        OidcLogin { file, user, settings }
    }

    /// Returns a client that sends a fresh token with each request.
    pub fn authorize(self, client: Client) -> Client {
        let namespace = client.default_namespace().to_owned();
        let login = Arc::new(Mutex::new(self));
        let service = tower::service_fn(move |mut request: Request<Body>| {
            let login = login.clone();
            let client = client.clone();
            async move {
                // The refresh has its own task, so that a caller who gives up cannot drop tokens before they are saved.
                let header = tokio::spawn(async move { login.lock().await.header().await }).await?;
                request.headers_mut().insert(AUTHORIZATION, header.map_err(|error| format!("{error:#}"))?);
                Ok::<_, BoxError>(client.send(request).await?)
            }
        });
        Client::new(service, namespace)
    }

    async fn header(&mut self) -> Result<HeaderValue> {
        if !is_fresh(&self.settings, Timestamp::now()) {
            self.refresh().await.context("cannot refresh the OIDC token")?;
        }
        let token = self.settings.get(ID_TOKEN).context("the OIDC issuer sent no ID token")?;
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
        header.set_sensitive(true);
        Ok(header)
    }

    async fn refresh(&mut self) -> Result<()> {
        // kubectl may have refreshed the token since the file was read.
        self.settings = settings_of(&mut Kubeconfig::read_from(&self.file)?, &self.user)?.clone();
        if is_fresh(&self.settings, Timestamp::now()) {
            return Ok(());
        }
        let cannot_save = format!("cannot save new tokens in {}", self.file.display());
        // The refresh may spend the old refresh token, so it must be certain first that the new one can be saved.
        self.check_that_saving_works().context(cannot_save.clone())?;
        let tokens = issuer::refresh(&self.settings).await?;
        update(&mut self.settings, &tokens);
        self.save(&tokens).context(cannot_save)
    }

    fn check_that_saving_works(&self) -> Result<()> {
        replace(&self.file, &fs::read_to_string(&self.file)?)
    }

    fn save(&self, tokens: &OidcTokens) -> Result<()> {
        // Unlike `read_from`, `from_yaml` leaves relative paths as they were written.
        let mut file = Kubeconfig::from_yaml(&fs::read_to_string(&self.file)?)?;
        update(settings_of(&mut file, &self.user)?, tokens);
        replace(&self.file, &serde_saphyr::to_string(&file)?)
    }
}

/// A token whose expiry cannot be read counts as expired.
fn is_fresh(settings: &OidcSettings, now: Timestamp) -> bool {
    let expiry = settings.get(ID_TOKEN).and_then(|token| expiry(token));
    expiry.is_some_and(|expiry| now.as_second() as f64 + MARGIN_SECONDS < expiry)
}

fn expiry(token: &str) -> Option<f64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()
}

fn update(settings: &mut OidcSettings, tokens: &OidcTokens) {
    match &tokens.id_token {
        Some(token) => settings.insert(ID_TOKEN.into(), token.clone()),
        None => settings.remove(ID_TOKEN),
    };
    if let Some(token) = &tokens.refresh_token
        && !token.is_empty()
    {
        settings.insert("refresh-token".into(), token.clone());
    }
}

fn settings_of<'a>(file: &'a mut Kubeconfig, user: &str) -> Result<&'a mut OidcSettings> {
    let entry = file.auth_infos.iter_mut().find(|each| each.name == user);
    let provider = entry.and_then(|entry| entry.auth_info.as_mut()?.auth_provider.as_mut());
    Ok(&mut provider.with_context(|| format!("the user {user:?} no longer has an auth-provider"))?.config)
}

/// Replaces the file whole or not at all, and keeps its owner, its mode and the links to it.
fn replace(path: &Path, text: &str) -> Result<()> {
    let path = fs::canonicalize(path)?;
    let old = fs::metadata(&path)?;
    ensure!(!old.permissions().readonly(), "it is read-only");
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().context("it is no file")?)?;
    draft.write_all(text.as_bytes())?;
    fchown(&draft, Some(old.uid()), Some(old.gid()))?;
    draft.as_file().set_permissions(old.permissions())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
