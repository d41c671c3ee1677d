//! A power device's answer to one HTTP request.

use anyhow::{Context, Result, bail};
use http::header::{CONNECTION, HeaderName};
use http::{HeaderMap, StatusCode, Version};
use serde_json::Value;

pub struct HttpAnswer {
    pub status: StatusCode,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl HttpAnswer {
    /// Returns empty text if the header is missing or is not text.
    pub fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether the device offers the connection for another request.
    pub fn keeps_the_connection(&self) -> bool {
        let options = self.header(CONNECTION).to_ascii_lowercase();
        if self.version == Version::HTTP_10 {
            options.contains("keep-alive")
        } else {
            !options.contains("close")
        }
    }

    pub fn check_status(&self) -> Result<()> {
        let code = self.status.as_u16();
        if matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            bail!("it answers HTTP {code}; check its credentials and their permissions");
        }
        if !self.status.is_success() {
            bail!("it answers HTTP {code}");
        }
        Ok(())
    }

    /// Fails unless the status is a success and the body is JSON.
    pub fn json(&self) -> Result<Value> {
        self.check_status()?;
        serde_json::from_slice(&self.body).ok().context("its answer is not JSON")
    }
}
