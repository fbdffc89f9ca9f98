//! Secrets: text that cannot be shown or stored, and the vault that seals it for the journal.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use backstay_journal::{Properties, WrappedKey};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::Sha256;

use super::{Masker, Node, marker};

const NONCE_LENGTH: usize = 24;

/// Implements neither `Display` nor `Serialize`.
#[derive(Clone)]
pub struct Secret {
    clear: String,
    /// The call that made it from other secrets.
    pub(crate) origin: Option<Arc<Node>>,
}

impl Secret {
    pub fn new(clear: impl Into<String>) -> Self {
        Self { clear: clear.into(), origin: None }
    }

    pub fn expose(&self) -> &str {
        &self.clear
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
    #[error("the NoEcho parameter `{0}` was sealed with a key that is not at hand; give it again with `-p {0}=VALUE`")]
    Parameter(String),
    #[error("the version that was deployed of {0} can no longer be read")]
    Reference(String),
    #[error("`-p {0}` cannot change a value here: it only gives a NoEcho value again, as it was")]
    NotRecalled(String),
}

/// Seals secrets with a key that is kept outside the journal.
pub struct Vault {
    /// It is told of every secret that is sealed or opened.
    pub masker: Arc<Masker>,
    load: Arc<dyn Fn() -> Result<Key, String> + Send + Sync>,
    own_key: OnceLock<Result<Key, String>>,
    service_key_id: OnceLock<String>,
    /// Where there is one, it seals. The other key still opens what it once sealed.
    service_key: OnceLock<Result<(Key, WrappedKey), String>>,
    memory: Arc<Mutex<Memory>>,
    meanings: Mutex<Meanings>,
}

/// What all the stacks of a command share.
#[derive(Default)]
struct Memory {
    /// What the user gave again, by parameter.
    recalled: BTreeMap<String, String>,
}

/// What markers stand for in one stack. The same reference has another value in another region or account.
#[derive(Default)]
struct Meanings {
    /// The values of recipes.
    referred: BTreeMap<String, Value>,
    /// The marker of each sealed parameter, in the revision or plan that is being brought about.
    parameters: BTreeMap<String, String>,
}

impl Vault {
    /// `load` runs when the first secret is met, so that stacks without secrets need no key.
    pub fn new(load: impl Fn() -> Result<Key, String> + Send + Sync + 'static) -> Self {
        let (own_key, service_key_id, service_key, memory, meanings) = Default::default();
        Self { masker: Arc::default(), load: Arc::new(load), own_key, service_key_id, service_key, memory, meanings }
    }

    /// A vault for one more stack, which may have a key of its own. Both mask all that either has met.
    pub fn sibling(&self) -> Self {
        let (own_key, service_key, meanings) = Default::default();
        Self {
            masker: self.masker.clone(),
            load: self.load.clone(),
            own_key,
            service_key_id: self.service_key_id.clone(),
            service_key,
            memory: self.memory.clone(),
            meanings,
        }
    }

    /// Has the stack's key kept by the cloud's key service, under this key of its own.
    pub fn use_service_key(&self, key_id: &str) {
        self.service_key_id.get_or_init(|| key_id.to_owned());
    }

    pub(crate) fn service_key_id(&self) -> Option<&str> {
        self.service_key_id.get().map(String::as_str)
    }

    pub(crate) fn has_service_key(&self) -> bool {
        self.service_key.get().is_some()
    }

    pub(crate) fn set_service_key(&self, key: Result<(Key, WrappedKey), String>) {
        self.service_key.get_or_init(|| key);
    }

    pub(crate) fn wrapped_key(&self) -> Option<&WrappedKey> {
        self.service_key.get()?.as_ref().ok().map(|(_, wrapped)| wrapped)
    }

    /// Equal values seal to equal markers, so sealed properties are compared without being opened.
    pub fn seal(&self, clear: &Value) -> Result<String, VaultError> {
        self.masker.remember_value(clear);
        self.encrypt(clear)
    }

    /// Seals a value that was read from the cloud, and may or may not be a secret.
    pub(crate) fn seal_live(&self, clear: &Value) -> Result<String, VaultError> {
        self.masker.suspect(clear);
        Ok(self.encrypt(clear)?.replacen(marker::SEALED, marker::LIVE, 1))
    }

    fn encrypt(&self, clear: &Value) -> Result<String, VaultError> {
        let (key, plain) = (self.sealing_key()?, clear.to_string());
        let digest = derive(&key, b"nonce", plain.as_bytes());
        let nonce = XNonce::try_from(&digest[..NONCE_LENGTH]).expect("a digest is longer than a nonce");
        let sealed = cipher(&key).encrypt(&nonce, plain.as_bytes()).expect("a value fits the cipher's limit");
        Ok(format!("{}{}}}}}", marker::SEALED, URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat())))
    }

    /// The marker for a value that comes from dynamic references. It holds their recipe, and needs no key.
    pub(crate) fn refer(&self, recipe: &str, clear: Value) -> String {
        if !marker::is_plain_recipe(recipe) {
            self.masker.remember_value(&clear);
        }
        self.meanings().referred.insert(recipe.to_owned(), clear);
        format!("{}{}{recipe}}}}}", marker::SEALED, marker::AS_TEXT)
    }

    /// Seals what the value behind `marker` was coerced to. A recipe stays a recipe where it can.
    pub(crate) fn reseal(&self, marker: &str, coerced: &Value) -> Result<String, VaultError> {
        let mut forms = marker::recipe(marker).into_iter().flat_map(|(recipe, _)| {
            [marker::AS_TEXT, marker::AS_JSON].map(|form| format!("{}{form}{recipe}}}}}", marker::SEALED))
        });
        forms.find(|form| self.open(form).is_ok_and(|clear| clear == *coerced)).map_or_else(|| self.seal(coerced), Ok)
    }

    /// Takes earlier values of NoEcho parameters again, for a run that lacks the key which sealed them.
    pub fn recall(&self, parameters: BTreeMap<String, String>) {
        for value in parameters.values() {
            self.masker.remember(value);
        }
        self.memory().recalled = parameters;
    }

    /// Learns which parameters the markers of a stored blueprint are the values of. A value that is given again
    /// stands for these alone: the same parameter may have had another in another revision.
    pub(crate) fn name_parameters(&self, stored: &BTreeMap<String, String>) {
        let sealed = stored.iter().filter(|(_, value)| marker::is_sealed(value));
        self.meanings().parameters = sealed.map(|(name, marker)| (name.clone(), marker.clone())).collect();
    }

    /// Refuses a value that was given again but would not be used.
    pub(crate) fn check_recalled(&self) -> Result<(), VaultError> {
        let recalled = self.memory().recalled.clone();
        let parameters = self.meanings().parameters.clone();
        let is_used = |name: &String, value: &String| {
            parameters.get(name).is_some_and(|sealed| self.open_text(sealed).is_ok_and(|clear| clear == *value))
        };
        let unused = recalled.into_iter().find(|(name, value)| !is_used(name, value));
        unused.map_or(Ok(()), |(name, _)| Err(VaultError::NotRecalled(name)))
    }

    /// The value behind a marker.
    pub fn open(&self, sealed: &str) -> Result<Value, VaultError> {
        if let Some((recipe, as_json)) = marker::recipe(sealed) {
            let clear = self.meanings().referred.get(recipe).cloned();
            let clear = if as_json { clear.and_then(|text| serde_json::from_str(text.as_str()?).ok()) } else { clear };
            return clear.ok_or_else(|| VaultError::Reference(recipe.to_owned()));
        }
        let opened = self.sealing_key().and_then(|key| {
            let earlier = || decrypt(&self.own_key().ok()?, sealed);
            decrypt(&key, sealed).or_else(earlier).ok_or(VaultError::OtherKey)
        });
        let clear = opened.or_else(|error| {
            let memory = self.memory();
            let meanings = self.meanings();
            let names = meanings.parameters.iter().filter(|(_, marker)| *marker == sealed).map(|(name, _)| name);
            let Some(name) = names.max_by_key(|name| memory.recalled.contains_key(*name)) else { return Err(error) };
            let unknown = || if let VaultError::OtherKey = error { VaultError::Parameter(name.clone()) } else { error };
            memory.recalled.get(name).map(|value| value.as_str().into()).ok_or_else(unknown)
        })?;
        if marker::is_live(sealed) {
            self.masker.suspect(&clear);
        } else {
            self.masker.remember_value(&clear);
        }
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

    pub(crate) fn check_opens(&self, properties: &Properties) -> Result<(), VaultError> {
        properties
            .values()
            .filter(|value| marker::has_sealed(value))
            .try_for_each(|value| self.reveal(&mut value.clone()))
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

    /// The markers in `value` that can be opened, each with its clear value.
    pub(crate) fn secrets_in<'a>(&self, value: &'a Value) -> Vec<(&'a str, Value)> {
        match value {
            Value::String(text) if marker::is_sealed(text) => {
                self.open(text).map(|clear| (&**text, clear)).into_iter().collect()
            }
            Value::Array(items) => items.iter().flat_map(|item| self.secrets_in(item)).collect(),
            Value::Object(map) => map.values().flat_map(|item| self.secrets_in(item)).collect(),
            _ => Vec::new(),
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn meanings(&self) -> MutexGuard<'_, Meanings> {
        self.meanings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sealing_key(&self) -> Result<Key, VaultError> {
        match self.service_key.get() {
            Some(fetched) => fetched.as_ref().map(|(key, _)| *key).map_err(|reason| VaultError::NoKey(reason.clone())),
            None => self.own_key(),
        }
    }

    fn own_key(&self) -> Result<Key, VaultError> {
        self.own_key.get_or_init(&*self.load).clone().map_err(VaultError::NoKey)
    }
}

fn decrypt(key: &Key, sealed: &str) -> Option<Value> {
    let body = sealed.strip_prefix(marker::LIVE).or_else(|| sealed.strip_prefix(marker::SEALED))?;
    let bytes = URL_SAFE_NO_PAD.decode(body.strip_suffix("}}")?).ok()?;
    let (nonce, sealed) = bytes.split_at_checked(NONCE_LENGTH)?;
    serde_json::from_slice(&cipher(key).decrypt(&XNonce::try_from(nonce).ok()?, sealed).ok()?).ok()
}

fn cipher(key: &Key) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&derive(key, b"cipher", b"").into())
}

fn derive(key: &Key, purpose: &[u8], data: &[u8]) -> Key {
    let mac = <Hmac<Sha256> as hmac::KeyInit>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(purpose).chain_update([0]).chain_update(data).finalize().into_bytes().into()
}
