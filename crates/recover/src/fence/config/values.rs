//! The values in a device's entry that check themselves as they are read.
//!
//! No error quotes its value, which may hold a password.

use http::Uri;
use outlive_model::yaml::config::must_be;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A scheme, a host and a port, in one spelling.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DeviceUrl {
    pub tls: bool,
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
}

impl DeviceUrl {
    fn parse(text: &str) -> Option<DeviceUrl> {
        let uri: Uri = text.trim().parse().ok()?;
        let tls = match uri.scheme_str()? {
            "http" => false,
            "https" => true,
            _ => return None,
        };
        let host = uri.host().filter(|host| !host.is_empty())?;
        let has_port = uri.authority()?.as_str() != host;
        let port = if has_port { uri.port_u16()? } else { DeviceUrl::usual_port(tls) };
        if uri.path() != "/" || uri.query().is_some() {
            return None;
        }
        Some(DeviceUrl { tls, host: host.to_lowercase(), port })
    }

    fn usual_port(tls: bool) -> u16 {
        if tls { 443 } else { 80 }
    }

    /// As the `Host` header has it.
    pub fn authority(&self) -> String {
        if self.port == DeviceUrl::usual_port(self.tls) {
            self.host.clone()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }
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

/// A host and a UDP port.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SnmpAddress(pub String);

impl<'de> Deserialize<'de> for SnmpAddress {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        match DeviceUrl::parse(&format!("http://{text}")) {
            Some(url) if text.contains('@') => Err(must_be(&format!("without a user, such as {}", url.host))),
            Some(url) if text.eq_ignore_ascii_case(&url.host) => Ok(SnmpAddress(format!("{}:161", url.host))),
            Some(url) => Ok(SnmpAddress(format!("{}:{}", url.host, url.port))),
            None => Err(must_be("HOST or HOST:PORT")),
        }
    }
}

/// The SHA-256 of a certificate, in lower-case hex.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

/// The name of a file in the credentials' folder, which is a key of their Secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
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
pub struct Word(pub String);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) if !text.is_empty() && !text.contains(char::is_control) => Ok(Word(text)),
            Value::Number(number) if number.is_i64() => Ok(Word(number.to_string())),
            Value::Bool(value) => Ok(Word(value.to_string())),
            _ => Err(must_be("text on one line")),
        }
    }
}

/// One value, or a list of them.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Several<T>(pub Vec<T>);

impl<T> Default for Several<T> {
    fn default() -> Self {
        Several(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(SeveralVisitor(std::marker::PhantomData))
    }
}

struct SeveralVisitor<T>(std::marker::PhantomData<T>);

impl<'de, T: Deserialize<'de>> serde::de::Visitor<'de> for SeveralVisitor<T> {
    type Value = Several<T>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("text, or a list")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Several<T>, E> {
        Ok(Several(vec![T::deserialize(serde::de::value::StrDeserializer::new(text))?]))
    }

    fn visit_seq<A: serde::de::SeqAccess<'de>>(self, items: A) -> Result<Several<T>, A::Error> {
        Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(items)).map(Several)
    }
}
