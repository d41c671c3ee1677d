//! Reads the JSON that outlive has stored, which names its format under the key `version`.

use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
pub enum StoredJsonError {
    #[error("it has version {found}, and this outlive reads version {known}")]
    OtherVersion { found: u32, known: u32 },
    #[error("it is damaged: {0}")]
    Damaged(serde_json::Error),
}

/// Checks the version before anything else, because another version may have other fields.
pub fn read<T: DeserializeOwned>(json: &str, known: u32) -> Result<T, StoredJsonError> {
    #[derive(Deserialize)]
    struct VersionJson {
        version: u32,
    }
    let VersionJson { version: found } = serde_json::from_str(json).map_err(StoredJsonError::Damaged)?;
    if found != known {
        return Err(StoredJsonError::OtherVersion { found, known });
    }
    serde_json::from_str(json).map_err(StoredJsonError::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    struct Example {
        seconds: u32,
    }

    #[test]
    fn another_version_is_told_apart_from_damage_whatever_its_fields() {
        let read =
            |json| read::<Example>(json, 1).map(|example| example.seconds).map_err(|error| error.to_string());
        assert_eq!(read(r#"{"version":1,"seconds":30}"#), Ok(30));
        assert_eq!(
            read(r#"{"version":2,"seconds":"PT30S"}"#).unwrap_err(),
            "it has version 2, and this outlive reads version 1"
        );
        for damaged in [r#"{"version":1,"seconds":"PT30S"}"#, r#"{"seconds":30}"#, r#"{"version":1,"sec"#, ""]
        {
            assert!(read(damaged).unwrap_err().starts_with("it is damaged: "), "{damaged}");
        }
    }
}
