//! Secrets: text that cannot be shown or stored, and the vault that seals it for the journal.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::Sha256;

use crate::marker;

/// Shorter secrets turn up in other text by chance, so masking them there would only garble it.
const SHORTEST_SOUGHT: usize = 4;
const NONCE_LENGTH: usize = 24;

/// Implements neither `Display` nor `Serialize`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(clear: impl Into<String>) -> Self {
        Self(clear.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(marker::MASK)
    }
}

pub type Key = [u8; 32];

#[derive(Clone, Debug, thiserror::Error)]
pub enum VaultError {
    #[error("the key that seals secrets is not available: {0}")]
    NoKey(String),
    #[error("a secret in the state was sealed with another key")]
    OtherKey,
}

/// Seals secrets with a key that is kept outside the journal, and masks the ones that it has met.
pub struct Vault {
    load: Box<dyn Fn() -> Result<Key, String> + Send + Sync>,
    key: OnceLock<Result<Key, String>>,
    known: Mutex<BTreeSet<String>>,
}

impl Vault {
    /// `load` runs when the first secret is met, so that stacks without secrets need no key.
    pub fn new(load: impl Fn() -> Result<Key, String> + Send + Sync + 'static) -> Self {
        Self { load: Box::new(load), key: OnceLock::new(), known: Mutex::default() }
    }

    /// Equal values seal to equal markers, so sealed properties are compared without being opened.
    pub fn seal(&self, clear: &Value) -> Result<String, VaultError> {
        self.remember_value(clear);
        let plain = clear.to_string();
        let digest = self.derive(b"nonce", plain.as_bytes())?;
        let nonce = XNonce::try_from(&digest[..NONCE_LENGTH]).expect("a digest is longer than a nonce");
        let sealed = self.cipher()?.encrypt(&nonce, plain.as_bytes()).expect("a value fits the cipher's limit");
        Ok(format!("{}{}}}}}", marker::SEALED, URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat())))
    }

    /// The value behind a marker that [`seal`](Self::seal) made.
    pub fn open(&self, sealed: &str) -> Result<Value, VaultError> {
        let cipher = self.cipher()?;
        let open = || {
            let bytes = URL_SAFE_NO_PAD.decode(sealed.strip_prefix(marker::SEALED)?.strip_suffix("}}")?).ok()?;
            let (nonce, sealed) = bytes.split_at_checked(NONCE_LENGTH)?;
            serde_json::from_slice(&cipher.decrypt(&XNonce::try_from(nonce).ok()?, sealed).ok()?).ok()
        };
        let clear = open().ok_or(VaultError::OtherKey)?;
        self.remember_value(&clear);
        Ok(clear)
    }

    /// Opens every marker in `value`.
    pub fn reveal(&self, value: &mut Value) -> Result<(), VaultError> {
        match value {
            Value::String(text) if marker::is_sealed(text) => *value = self.open(text)?,
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.reveal(item))?,
            Value::Object(map) => map.values_mut().try_for_each(|item| self.reveal(item))?,
            _ => {}
        }
        Ok(())
    }

    /// Opens the markers in `value` that this key can open, and leaves the others.
    pub fn reveal_what_opens(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.reveal_what_opens(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.reveal_what_opens(item)),
            _ => drop(self.reveal(value)),
        }
    }

    /// `text` in clear, whether it is sealed or not.
    pub fn open_text(&self, text: &str) -> Result<String, VaultError> {
        if !marker::is_sealed(text) {
            return Ok(text.to_owned());
        }
        self.open(text).map(|clear| clear.as_str().map_or_else(|| clear.to_string(), str::to_owned))
    }

    /// The clear values of the markers in `value` that this key can open.
    pub fn secrets_in(&self, value: &Value) -> Vec<Value> {
        match value {
            Value::String(text) if marker::is_sealed(text) => self.open(text).into_iter().collect(),
            Value::Array(items) => items.iter().flat_map(|item| self.secrets_in(item)).collect(),
            Value::Object(map) => map.values().flat_map(|item| self.secrets_in(item)).collect(),
            _ => Vec::new(),
        }
    }

    /// Has `secret` masked wherever it turns up from now on.
    pub fn remember(&self, secret: &str) {
        if secret.len() >= SHORTEST_SOUGHT {
            let quoted = Value::from(secret).to_string();
            let spellings = [secret.to_owned(), STANDARD.encode(secret), quoted[1..quoted.len() - 1].to_owned()];
            self.known.lock().unwrap_or_else(PoisonError::into_inner).extend(spellings);
        }
    }

    /// Whether `text` holds a secret that the vault has met.
    pub fn recognises(&self, text: &str) -> bool {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|secret| text.contains(secret))
    }

    /// `text` with every secret that the vault has met masked.
    pub fn redact(&self, text: &str) -> String {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut present: Vec<&String> = known.iter().filter(|secret| text.contains(*secret)).collect();
        // The longest first, or masking one secret would break up another that contains it.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, marker::MASK))
    }

    fn remember_value(&self, clear: &Value) {
        match clear {
            Value::String(text) => self.remember(text),
            Value::Number(number) => self.remember(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.remember_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.remember_value(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn cipher(&self) -> Result<XChaCha20Poly1305, VaultError> {
        Ok(XChaCha20Poly1305::new(&self.derive(b"cipher", b"")?.into()))
    }

    fn derive(&self, purpose: &[u8], data: &[u8]) -> Result<Key, VaultError> {
        let key = self.key.get_or_init(&self.load).clone().map_err(VaultError::NoKey)?;
        let mac = <Hmac<Sha256> as hmac::KeyInit>::new_from_slice(&key).expect("HMAC takes a key of any length");
        Ok(mac.chain_update(purpose).chain_update([0]).chain_update(data).finalize().into_bytes().into())
    }
}
