//! Dynamic references, read from Parameter Store and Secrets Manager, and data keys, kept by KMS.

use backstay_engine::provider::{DynamicValue, Failure, FailureKind};
use backstay_engine::value::{Key, Secret};
use backstay_journal::WrappedKey;
use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::Client;

pub(crate) async fn dynamic_value(client: &Client, reference: &str) -> Result<Option<DynamicValue>, Failure> {
    let fetched = match reference.split_once(':') {
        Some(("secretsmanager", rest)) => secret(client, rest).await,
        Some((service, rest)) => parameter(client, service, rest).await,
        None => return Ok(None),
    };
    match fetched {
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        fetched => fetched.map(Some),
    }
}

/// `NAME`, `NAME:VERSION` or, once pinned, `NAME:VERSION@MARK`. A parameter that is made again counts its versions
/// anew, and the mark tells the two apart.
async fn parameter(client: &Client, service: &str, selector: &str) -> Result<DynamicValue, Failure> {
    let secure = service == "ssm-secure";
    let (selector, wanted) = selector.split_once('@').unwrap_or((selector, ""));
    let selector = selector.trim_end_matches(':');
    let reply = client.call("ssm", "GetParameter", json!({"Name": selector, "WithDecryption": secure})).await?;
    let parameter = &reply["Parameter"];
    if (parameter["Type"] == "SecureString") != secure {
        let advice =
            if secure { "it is not a SecureString, so use `ssm`" } else { "it is a SecureString, so use `ssm-secure`" };
        return Err(Failure::other(advice));
    }
    let (Some(value), Some(version)) = (parameter["Value"].as_str(), parameter["Version"].as_u64()) else {
        return Err(Failure::other("ssm GetParameter: the reply has no value or no version"));
    };
    // A digest of a secret would let guesses be tested.
    let telling = if secure { parameter["LastModifiedDate"].to_string() } else { value.to_owned() };
    let mark = URL_SAFE_NO_PAD.encode(&Sha256::digest(telling)[..9]);
    if !wanted.is_empty() && wanted != mark {
        return Err(Failure::rejected(FailureKind::NotFound, "the parameter was deleted and made again"));
    }
    let (name, _) = after_name(selector, 6);
    Ok(DynamicValue { value: Secret::new(value), pinned: format!("{service}:{name}:{version}@{mark}") })
}

/// `ID:SecretString:KEY:STAGE:VERSION`, of which all but the id may be left out.
async fn secret(client: &Client, selector: &str) -> Result<DynamicValue, Failure> {
    let (id, rest) = after_name(selector, 7);
    let parts: Vec<&str> = rest.split(':').collect();
    let part = |index: usize| parts.get(index).copied().filter(|part| !part.is_empty());
    if parts.len() > 4 || part(0).is_some_and(|kind| kind != "SecretString") || part(2).and(part(3)).is_some() {
        return Err(Failure::other(
            "write it as secretsmanager:ID:SecretString:KEY:STAGE:VERSION, with a stage or a version but not both",
        ));
    }
    let client = at_home(client, id);
    let input = json!({"SecretId": id, "VersionStage": part(2), "VersionId": part(3)});
    let reply = client.call("secretsmanager", "GetSecretValue", input).await?;
    let (Some(text), Some(version)) = (reply["SecretString"].as_str(), reply["VersionId"].as_str()) else {
        return Err(Failure::other("the secret holds no SecretString"));
    };
    let value = match part(1).map(|key| (key, serde_json::from_str::<Value>(text).unwrap_or_default()[key].clone())) {
        None => text.to_owned(),
        Some((key, Value::Null)) => {
            return Err(Failure::other(format!("the secret is not a JSON object with the key `{key}`")));
        }
        Some((_, Value::String(value))) => value,
        Some((_, value)) => value.to_string(),
    };
    let pinned = format!("secretsmanager:{id}:SecretString:{}::{version}", part(1).unwrap_or_default());
    Ok(DynamicValue { value: Secret::new(value), pinned })
}

/// The name at the start, and what follows its colon. An ARN has colons of its own between its `arn_parts` parts.
pub(crate) fn after_name(selector: &str, arn_parts: usize) -> (&str, &str) {
    let own_colons = if selector.starts_with("arn:") { arn_parts - 1 } else { 0 };
    match selector.match_indices(':').nth(own_colons) {
        Some((end, _)) => (&selector[..end], &selector[end + 1..]),
        None => (selector, ""),
    }
}

pub(crate) async fn wrap_key(client: &Client, key_id: &str, key: &Key) -> Result<WrappedKey, Failure> {
    let input = json!({"KeyId": key_id, "Plaintext": STANDARD.encode(key), "EncryptionContext": context()});
    let reply = at_home(client, key_id).call("kms", "Encrypt", input).await?;
    let ciphertext =
        reply["CiphertextBlob"].as_str().ok_or_else(|| Failure::other("kms Encrypt: the reply has no ciphertext"))?;
    Ok(WrappedKey { key_id: key_id.to_owned(), ciphertext: ciphertext.to_owned() })
}

/// The ciphertext names its own key, so this still works after an alias has been pointed at another.
pub(crate) async fn unwrap_key(client: &Client, wrapped: &WrappedKey) -> Result<Key, Failure> {
    let input = json!({"CiphertextBlob": wrapped.ciphertext, "EncryptionContext": context()});
    let reply = at_home(client, &wrapped.key_id).call("kms", "Decrypt", input).await?;
    let key = STANDARD.decode(reply["Plaintext"].as_str().unwrap_or_default()).ok().and_then(|key| key.try_into().ok());
    key.ok_or_else(|| Failure::other("kms Decrypt: the reply holds no key"))
}

fn context() -> Value {
    json!({"backstay": "stack-key"})
}

/// A client in the region that an ARN names.
fn at_home(client: &Client, id: &str) -> Client {
    id.strip_prefix("arn:")
        .and_then(|arn| arn.split(':').nth(2))
        .map_or(client.clone(), |region| client.in_region(region))
}

#[cfg(test)]
mod tests {
    use super::after_name;

    #[test]
    fn an_arn_keeps_its_own_colons() {
        let arn = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:db-a1b2c3";
        assert_eq!(after_name(&format!("{arn}:SecretString:password"), 7), (arn, "SecretString:password"));
        assert_eq!(after_name(arn, 7), (arn, ""));
        assert_eq!(after_name("/app/size:3", 6), ("/app/size", "3"));
    }
}
