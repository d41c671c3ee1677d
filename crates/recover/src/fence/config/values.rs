//! The values that several drivers' settings share. Each one is validated while it is parsed.
//!
//! No error quotes its value, because the value may hold a password.

use std::marker::PhantomData;

use http::Uri;
use outlive_model::yaml::config::must_be;
use schemars::JsonSchema;
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A scheme, a host and a port. Two ways to write the same URL give equal values.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "String")]
pub struct DeviceUrl {
    pub tls: bool,
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
}

impl DeviceUrl {
    pub(super) fn parse(text: &str) -> Option<DeviceUrl> {
        let uri: Uri = text.trim().parse().ok()?;
        let tls = match uri.scheme_str()? {
            "http" => false,
            "https" => true,
            _ => return None,
        };
        let host = uri.host()?;
        if host.is_empty() || uri.path() != "/" || uri.query().is_some() {
            return None;
        }
        let has_port = uri.authority()?.as_str() != host;
        let port = if has_port { uri.port_u16()? } else { default_port(tls) };
        Some(DeviceUrl { tls, host: host.to_lowercase(), port })
    }

    /// Returns the host, with the port unless that is the default, as in the `Host` header.
    pub fn authority(&self) -> String {
        if self.port == default_port(self.tls) {
            self.host.clone()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// Returns the URL without a path, such as `https://pve:8006`.
    pub fn origin(&self) -> String {
        let scheme = if self.tls { "https" } else { "http" };
        format!("{scheme}://{}", self.authority())
    }
}

fn default_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}

impl<'de> Deserialize<'de> for DeviceUrl {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        if text.contains('@') {
            return Err(Error::custom("a URL must hold no user or password; name them with \"credentials\""));
        }
        DeviceUrl::parse(&text)
            .ok_or_else(|| must_be("http://HOST or https://HOST, with a port or none, and no path"))
    }
}

/// The SHA-256 of a certificate, in lower-case hex.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "String")]
pub struct CertificatePin(pub String);

impl<'de> Deserialize<'de> for CertificatePin {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(input)?.trim().replace(':', "").to_lowercase();
        if digits.len() != 64 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(must_be(
                "a certificate's SHA-256 fingerprint: 64 hex digits, with colons or without",
            ));
        }
        Ok(CertificatePin(digits))
    }
}

/// The name of a file in the folder of credentials, which is also a key of their Secret.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "String")]
pub struct FileName(pub String);

impl<'de> Deserialize<'de> for FileName {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_plain || name.is_empty() || name.starts_with('.') {
            return Err(must_be("the name of a key in the credentials' Secret, such as bmc-1"));
        }
        Ok(FileName(name))
    }
}

/// Text on one line. A whole number, `true` and `false` need no quotes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OneLine(pub String);

impl<'de> Deserialize<'de> for OneLine {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) if !text.is_empty() && !text.contains(char::is_control) => Ok(OneLine(text)),
            Value::Number(number) if number.is_i64() => Ok(OneLine(number.to_string())),
            Value::Bool(value) => Ok(OneLine(value.to_string())),
            _ => Err(must_be("text on one line")),
        }
    }
}

/// One value, or a list of values.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        OneOrMany(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(OneOrManyVisitor(PhantomData))
    }
}

struct OneOrManyVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrManyVisitor<T> {
    type Value = OneOrMany<T>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("text, or a list")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<OneOrMany<T>, E> {
        Ok(OneOrMany(vec![T::deserialize(StrDeserializer::new(text))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<OneOrMany<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(OneOrMany)
    }
}
