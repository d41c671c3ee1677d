//! Tests which certificates the drivers trust.

use outlive_recover::fence::config::device::Power;
use rustls::{SupportedProtocolVersion, version};
use serde_json::json;

use super::Fixture;
use super::mock::{ok, serve_over};

/// Shows `bmc.crt`, signs with `KEY.key`, and says that it is off.
async fn bmc_with_tls(fixture: &Fixture, key: &str, version: &'static SupportedProtocolVersion) -> String {
    serve_over(Some(fixture.acceptor("bmc", key, version)), |_| ok(json!({"PowerState": "Off"}))).await
}

#[tokio::test]
async fn tls_needs_the_pinned_or_issued_certificate_and_its_key() {
    let fixture = Fixture::new();
    let pin = fixture.certificate("bmc");
    let other = fixture.certificate("other");
    let entry = |url: &str, trust: &str| format!("redfish: {{url: '{url}', system: 1, {trust}}}");
    for version in [&version::TLS12, &version::TLS13] {
        let url = bmc_with_tls(&fixture, "bmc", version).await;
        for trust in [&format!("pinSha256: ['{other}', '{}']", pin.to_uppercase()), "caFile: bmc.crt"] {
            assert_eq!(fixture.read(&entry(&url, trust)).await, Ok(Power::Off));
        }
        fixture.assert_no_proof(&entry(&url, &format!("pinSha256: '{other}'")), &pin).await;
        fixture.assert_no_proof(&entry(&url, "caFile: other.crt"), "TLS fails").await;
        fixture.assert_no_proof(&entry(&url, "caFile: login"), "certificates in PEM").await;

        let impostor = bmc_with_tls(&fixture, "other", version).await;
        fixture.assert_no_proof(&entry(&impostor, &format!("pinSha256: '{pin}'")), "BadSignature").await;
    }
}
