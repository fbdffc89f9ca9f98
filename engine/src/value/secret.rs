//! Secrets: text that cannot be shown or stored, and the vault that seals it for the journal.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use backstay_journal::Properties;
use serde_json::Value;

use super::{Keeper, Key, KeyFile, Keys, Masker, Node, marker};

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

#[derive(Clone, Debug, thiserror::Error)]
pub enum VaultError {
    #[error("the key that seals secrets is not available: {0}")]
    NoKey(String),
    #[error("the stack's key is not at hand: {0}")]
    Locked(String),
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
    pub(crate) keys: Keys,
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
    /// `load` stands for a key file that is always there.
    pub fn new(load: impl Fn() -> Result<Key, String> + Send + Sync + 'static) -> Self {
        Self::with_file(load)
    }

    /// The file is read when the first secret is met, so that stacks without secrets need no key.
    pub fn with_file(file: impl KeyFile + 'static) -> Self {
        let keys = Keys::new(Arc::new(file), Keeper::File);
        Self { masker: Arc::default(), keys, memory: Arc::default(), meanings: Mutex::default() }
    }

    /// A vault for one more stack, which has a key of its own. Both mask all that either has met.
    pub fn sibling(&self, keeper: Keeper) -> Self {
        let keys = Keys::new(self.keys.file.clone(), keeper);
        Self { masker: self.masker.clone(), keys, memory: self.memory.clone(), meanings: Mutex::default() }
    }

    /// Equal values seal to equal markers, so sealed properties are compared without being opened.
    pub fn seal(&self, clear: &Value) -> Result<String, VaultError> {
        self.masker.remember_value(clear);
        self.keys.encrypt(clear)
    }

    /// Seals a value that was read from the cloud, and may or may not be a secret.
    pub(crate) fn seal_live(&self, clear: &Value) -> Result<String, VaultError> {
        self.masker.suspect(clear);
        Ok(self.keys.encrypt_in_passing(clear)?.replacen(marker::SEALED, marker::LIVE, 1))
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

    /// Adds the values that were given again to the keyring. Refuses one that would not be used.
    pub(crate) fn check_recalled(&self) -> Result<(), VaultError> {
        let recalled = self.memory().recalled.clone();
        let parameters = self.meanings().parameters.clone();
        for (name, value) in recalled {
            self.keys.require()?;
            let is_used = |sealed: &&String| self.open_text(sealed).is_ok_and(|clear| clear == value);
            let Some(sealed) = parameters.get(&name).filter(is_used) else { return Err(VaultError::NotRecalled(name)) };
            if self.keys.decrypt(sealed).is_err() {
                self.keys.recall(sealed, &value.into())?;
            }
        }
        Ok(())
    }

    /// The value behind a marker.
    pub fn open(&self, sealed: &str) -> Result<Value, VaultError> {
        if let Some((recipe, as_json)) = marker::recipe(sealed) {
            let clear = self.meanings().referred.get(recipe).cloned();
            let clear = if as_json { clear.and_then(|text| serde_json::from_str(text.as_str()?).ok()) } else { clear };
            return clear.ok_or_else(|| VaultError::Reference(recipe.to_owned()));
        }
        let clear = self.keys.decrypt(sealed).or_else(|error| {
            if let VaultError::Locked(_) = error {
                return Err(error);
            }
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
}
