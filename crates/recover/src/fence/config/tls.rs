//! The rules about TLS that the drivers which use HTTP share.

use super::values::{CertificatePin, DeviceUrl, FileName, OneOrMany};

/// An `https` URL needs exactly one way to verify the certificate, and an `http` URL can use none.
pub(super) fn validate(
    url: &DeviceUrl,
    pins: &OneOrMany<CertificatePin>,
    ca_file: &Option<FileName>,
) -> Result<(), String> {
    let has_pins = !pins.0.is_empty();
    let has_ca_file = ca_file.is_some();
    if url.tls && !has_pins && !has_ca_file {
        return Err("https needs \"pinSha256\" or \"caFile\", to verify the device's certificate".into());
    }
    if url.tls && has_pins && has_ca_file {
        return Err("give either \"pinSha256\" or \"caFile\", not both".into());
    }
    if !url.tls && (has_pins || has_ca_file) {
        return Err("\"pinSha256\" and \"caFile\" verify nothing over http; use https".into());
    }
    Ok(())
}

/// Explains why an entry is refused that would send a secret, such as a password, over `http`.
pub(super) fn refusal_to_send(secret: &str) -> String {
    format!(
        "over http its {secret} would cross the network in the clear; write its \"url\" with https://, and \
        add \"pinSha256\" or \"caFile\""
    )
}
