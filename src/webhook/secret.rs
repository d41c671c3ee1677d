//! Watches the Secret that holds the webhook's certificate.

use base64::prelude::{BASE64_STANDARD, Engine};
use outlive_kube::watch::{self, Update};
use outlive_kube::{Api, Query};
use outlive_model::ObjectKind;
use outlive_model::object::fields;
use outlive_model::object::meta::Labels;

/// Both parts are in PEM. A part that the Secret lacks is empty.
pub struct TlsPair {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

fields! {
    pub struct Secret {
        pub data: Labels,
    }
}

/// Runs for ever, and calls `each` for every version of the Secret. If the Secret is deleted, the last pair stays in
/// use.
pub async fn follow(api: Api, namespace: String, name: String, each: impl Fn(&TlsPair) + Sync) {
    let query = Query::within(ObjectKind::Secret, &namespace).fields(&format!("metadata.name={name}"));
    let report = |update: Update<TlsPair>| match update {
        Update::Listed(all) => all.iter().for_each(|(.., pair)| each(pair)),
        Update::Changed { value: Some(pair), .. } => each(&pair),
        Update::Changed { .. } | Update::Alive => {}
    };
    watch::follow(api, query, pair, report).await;
}

fn pair(json: &str) -> serde_json::Result<Option<TlsPair>> {
    let Secret { data } = serde_json::from_str(json)?;
    let part = |key| BASE64_STANDARD.decode(data.get(key).unwrap_or_default()).unwrap_or_default();
    Ok(Some(TlsPair { chain: part("tls.crt"), key: part("tls.key") }))
}
