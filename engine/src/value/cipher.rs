//! How a key turns a value into a marker, and back.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::Sha256;

use super::marker;

const NONCE_LENGTH: usize = 24;
const FINGERPRINT_LENGTH: usize = 12;

pub type Key = [u8; 32];

/// Equal values give equal markers.
pub(super) fn encrypt(key: &Key, clear: &Value) -> String {
    let plain = clear.to_string();
    let digest = derive(key, b"nonce", plain.as_bytes());
    let nonce = XNonce::try_from(&digest[..NONCE_LENGTH]).expect("a digest is longer than a nonce");
    let sealed = cipher(key).encrypt(&nonce, plain.as_bytes()).expect("a value fits the cipher's limit");
    format!("{}{}}}}}", marker::SEALED, URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
}

pub(super) fn decrypt(key: &Key, sealed: &str) -> Option<Value> {
    let bytes = URL_SAFE_NO_PAD.decode(body(sealed)?.strip_suffix("}}")?).ok()?;
    let (nonce, sealed) = bytes.split_at_checked(NONCE_LENGTH)?;
    serde_json::from_slice(&cipher(key).decrypt(&XNonce::try_from(nonce).ok()?, sealed).ok()?).ok()
}

/// Tells keys apart, and nothing else about them.
pub(super) fn fingerprint(key: &Key) -> String {
    URL_SAFE_NO_PAD.encode(&derive(key, b"fingerprint", b"")[..FINGERPRINT_LENGTH])
}

/// The markers anywhere in `text` that only a key opens.
pub(crate) fn ciphertexts(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(marker::SEALED).filter_map(|(start, _)| {
        let rest = body(&text[start..])?.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "-_".contains(it));
        Some(&text[start..text.len() - rest.strip_prefix("}}")?.len()])
    })
}

fn body(sealed: &str) -> Option<&str> {
    sealed.strip_prefix(marker::LIVE).or_else(|| sealed.strip_prefix(marker::SEALED))
}

fn cipher(key: &Key) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&derive(key, b"cipher", b"").into())
}

fn derive(key: &Key, purpose: &[u8], data: &[u8]) -> Key {
    let mac = <Hmac<Sha256> as hmac::KeyInit>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(purpose).chain_update([0]).chain_update(data).finalize().into_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ciphertexts_are_found_inside_recipes_which_are_none_themselves() {
        let sealed = encrypt(&[1; 32], &"x".into());
        let live = sealed.replacen(marker::SEALED, marker::LIVE, 1);
        let text =
            format!("{}{}{{{{resolve:ssm:{sealed}}}}}}}}} {live} {}", marker::SEALED, marker::AS_TEXT, marker::LIVE);
        assert_eq!(ciphertexts(&text).collect::<Vec<_>>(), [&sealed, &live]);
    }
}
