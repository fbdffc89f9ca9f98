//! The key of one stack: where it comes from, and what the journal is to say of it.
//!
//! A stack has one key for its whole life. Its first secret starts it, and a run that lacks it cannot start another.
//! Until then a run may use a *passing* key for the hand edits that it meets, which binds no later run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use backstay_journal::{Keyring, Properties, WrappedKey};
use serde_json::{Value, json};

use super::cipher::{self, Key};
use super::{VaultError, marker};

/// The key that a machine keeps for itself.
pub trait KeyFile: Send + Sync {
    /// `None` if there is none yet.
    fn read(&self) -> Result<Option<Key>, String>;

    fn read_or_make(&self) -> Result<Key, String>;

    /// Whether the user named the file, and so can give it to every machine.
    fn is_chosen(&self) -> bool {
        false
    }
}

impl<F: Fn() -> Result<Key, String> + Send + Sync> KeyFile for F {
    fn read(&self) -> Result<Option<Key>, String> {
        self().map(Some)
    }

    fn read_or_make(&self) -> Result<Key, String> {
        self()
    }
}

/// What keeps a stack's key between runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keeper {
    /// The key file alone.
    File,
    /// The cloud's key that goes with a shared state.
    Shared,
    /// A key of the cloud that the user named.
    Named(String),
}

pub struct Keys {
    pub(crate) keeper: Keeper,
    /// Set once the shared key has refused to keep a key that is in a file, so that it is asked only once.
    pub(crate) is_unshared: OnceLock<()>,
    pub(super) file: Arc<dyn KeyFile>,
    in_file: OnceLock<Result<Option<Key>, String>>,
    slot: Mutex<Slot>,
}

enum Slot {
    /// The stack has no key. It gets this one, if it needs one that is not the file's.
    Empty(Option<Key>),
    /// Why its key cannot be had.
    Locked(String),
    Held(Held),
}

struct Held {
    key: Key,
    ring: Keyring,
    is_in_file: bool,
    /// It has sealed nothing that a later deploy must open.
    is_passing: bool,
    /// The markers that the state has under other keys, by value. They are kept, so that an equal value is no change.
    forms: BTreeMap<String, String>,
}

impl Keys {
    pub(super) fn new(file: Arc<dyn KeyFile>, keeper: Keeper) -> Self {
        Self {
            keeper,
            is_unshared: OnceLock::new(),
            file,
            in_file: OnceLock::new(),
            slot: Mutex::new(Slot::Empty(None)),
        }
    }

    pub(crate) fn is_file_chosen(&self) -> bool {
        self.file.is_chosen()
    }

    /// Whether the key file was there before this command.
    pub(crate) fn had_file(&self) -> bool {
        matches!(self.file_key(), Ok(Some(_)))
    }

    /// Takes the stack to have no key. `spare` is a random one.
    pub(crate) fn clear(&self, spare: Option<Key>) {
        *self.slot() = Slot::Empty(spare);
    }

    pub(crate) fn lock_out(&self, reason: String) {
        *self.slot() = Slot::Locked(reason);
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(*self.slot(), Slot::Empty(_))
    }

    pub(crate) fn require(&self) -> Result<(), VaultError> {
        match &*self.slot() {
            Slot::Locked(reason) => Err(VaultError::Locked(reason.clone())),
            _ => Ok(()),
        }
    }

    /// The key that is held already or is in the file, if `fits` says that it is the one. Else what the file lacks.
    fn at_hand(&self, fits: impl Fn(&Key) -> bool) -> Result<Key, String> {
        match &*self.slot() {
            Slot::Held(held) if fits(&held.key) => Ok(held.key),
            _ => match self.file_key()? {
                Some(key) if fits(&key) => Ok(key),
                Some(_) => Err("this machine's key file has another".to_owned()),
                None => Err("this machine has no key file".to_owned()),
            },
        }
    }

    pub(crate) fn with_fingerprint(&self, fingerprint: &str) -> Result<Key, String> {
        self.at_hand(|key| cipher::fingerprint(key) == fingerprint)
    }

    pub(crate) fn that_opens(&self, sealed: &str) -> Result<Key, String> {
        self.at_hand(|key| cipher::decrypt(key, sealed).is_some())
    }

    /// Takes `key` for the stack's, with what else is recorded of it.
    pub(crate) fn hold(&self, key: Key, ring: Keyring) {
        *self.slot() = Slot::Held(Held::new(key, ring, self.file_key() == Ok(Some(key))));
    }

    /// Gives the stack its key, unless it has one.
    pub(crate) fn start(&self) -> Result<(), VaultError> {
        self.with_key(|held| held.is_passing = false)
    }

    /// Gives the stack its key if `stored`, which is to outlast the run, needs one.
    pub(crate) fn start_for(&self, stored: &Value) -> Result<(), VaultError> {
        cipher::ciphertexts(&stored.to_string()).next().map_or(Ok(()), |_| self.start())
    }

    pub(crate) fn is_passing(&self) -> bool {
        matches!(&*self.slot(), Slot::Held(held) if held.is_passing)
    }

    /// Adds the file's key to the keyring if only that opens one of these markers.
    pub(crate) fn take_in<'a>(&self, sealed: impl IntoIterator<Item = &'a str>) {
        for sealed in sealed {
            let mut slot = self.slot();
            if matches!(&*slot, Slot::Held(held) if held.open(sealed).is_some()) {
                continue;
            }
            let Some(key) = self.file_key().ok().flatten().filter(|key| cipher::decrypt(key, sealed).is_some()) else {
                continue;
            };
            match &mut *slot {
                Slot::Empty(_) => *slot = Slot::Held(Held::new(key, Keyring::default(), true)),
                Slot::Held(held) => held.ring.earlier.push(cipher::encrypt(&held.key, &json!(key))),
                Slot::Locked(_) => {}
            }
        }
    }

    /// Has the values of these markers sealed as just these, whichever key made them.
    pub(crate) fn keep_forms<'a>(&self, sealed: impl IntoIterator<Item = &'a str>) {
        let Slot::Held(held) = &mut *self.slot() else { return };
        if !held.is_mixed() {
            return;
        }
        for sealed in sealed.into_iter().filter(|sealed| !marker::is_live(sealed)) {
            if let Some(clear) = held.open(sealed) {
                held.forms.entry(clear.to_string()).or_insert_with(|| sealed.to_owned());
            }
        }
    }

    /// `properties` with every secret under the stack's own key. `None` unless other keys have sealed some.
    pub(crate) fn respelt(&self, properties: &Properties) -> Option<Properties> {
        let slot = self.slot();
        let Slot::Held(held) = &*slot else { return None };
        let stored = held.is_mixed().then(|| json!(properties).to_string())?;
        let opened = cipher::ciphertexts(&stored).filter_map(|sealed| Some((sealed, held.open(sealed)?)));
        let respelt = opened
            .fold(stored.clone(), |text, (sealed, clear)| text.replace(sealed, &cipher::encrypt(&held.key, &clear)));
        serde_json::from_str(&respelt).ok()
    }

    /// Has a marker whose key is lost stand for `clear` from now on.
    pub(crate) fn recall(&self, lost: &str, clear: &Value) -> Result<(), VaultError> {
        self.with_key(|held| drop(held.ring.recalled.insert(lost.to_owned(), cipher::encrypt(&held.key, clear))))
    }

    pub(crate) fn forget_recalled(&self) {
        if let Slot::Held(held) = &mut *self.slot() {
            held.ring.recalled.clear();
            held.forms.clear();
        }
    }

    /// The key and its keyring, if the stack has them.
    pub(crate) fn held(&self) -> Option<(Key, Keyring)> {
        let Slot::Held(held) = &*self.slot() else { return None };
        Some((held.key, held.ring.clone()))
    }

    /// Whether there is a key that would end with this process, unless it is wrapped and recorded.
    pub(crate) fn needs_wrapping(&self) -> bool {
        matches!(&*self.slot(), Slot::Held(held) if !held.is_in_file)
    }

    /// `None` while the key has nothing to keep it, or is a passing one that only this machine has.
    pub(crate) fn keyring(&self) -> Option<Keyring> {
        let is_kept_by_file = !self.needs_wrapping() && !self.is_passing();
        self.held().map(|(_, ring)| ring).filter(|ring| ring.wrapped.is_some() || is_kept_by_file)
    }

    pub(crate) fn set_wrapped(&self, wrapped: WrappedKey) {
        if let Slot::Held(held) = &mut *self.slot() {
            held.ring.wrapped = Some(wrapped);
        }
    }

    pub(super) fn encrypt(&self, clear: &Value) -> Result<String, VaultError> {
        self.start()?;
        self.encrypt_in_passing(clear)
    }

    pub(super) fn encrypt_in_passing(&self, clear: &Value) -> Result<String, VaultError> {
        self.with_key(|held| {
            let form = held.forms.get(&clear.to_string()).cloned();
            form.unwrap_or_else(|| cipher::encrypt(&held.key, clear))
        })
    }

    pub(crate) fn decrypt(&self, sealed: &str) -> Result<Value, VaultError> {
        let clear = match &*self.slot() {
            Slot::Locked(reason) => return Err(VaultError::Locked(reason.clone())),
            Slot::Held(held) => held.open(sealed),
            Slot::Empty(_) => None,
        };
        if let Some(clear) = clear {
            return Ok(clear);
        }
        let key = self.file_key().map_err(VaultError::NoKey)?;
        key.and_then(|key| cipher::decrypt(&key, sealed)).ok_or(VaultError::OtherKey)
    }

    fn with_key<T>(&self, work: impl FnOnce(&mut Held) -> T) -> Result<T, VaultError> {
        let mut slot = self.slot();
        let mut held = match &mut *slot {
            Slot::Held(held) => return Ok(work(held)),
            Slot::Locked(reason) => return Err(VaultError::Locked(reason.clone())),
            Slot::Empty(spare) => Held { is_passing: true, ..self.first(*spare)? },
        };
        let outcome = work(&mut held);
        *slot = Slot::Held(held);
        Ok(outcome)
    }

    /// A file that nobody chose is one machine's own, so it never seals shared state.
    fn first(&self, spare: Option<Key>) -> Result<Held, VaultError> {
        if self.keeper == Keeper::File || (self.keeper == Keeper::Shared && self.file.is_chosen()) {
            let key = self.file_key().transpose().unwrap_or_else(|| self.file.read_or_make());
            return Ok(Held::new(key.map_err(VaultError::NoKey)?, Keyring::default(), true));
        }
        let key = spare.ok_or_else(|| VaultError::NoKey("the stack's state has not been read".to_owned()))?;
        Ok(Held::new(key, Keyring::default(), false))
    }

    fn file_key(&self) -> Result<Option<Key>, String> {
        self.in_file.get_or_init(|| self.file.read()).clone()
    }

    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Held {
    fn new(key: Key, ring: Keyring, is_in_file: bool) -> Self {
        let ring = Keyring { fingerprint: cipher::fingerprint(&key), ..ring };
        Self { key, ring, is_in_file, is_passing: false, forms: BTreeMap::new() }
    }

    fn is_mixed(&self) -> bool {
        !self.ring.earlier.is_empty() || !self.ring.recalled.is_empty()
    }

    fn open(&self, sealed: &str) -> Option<Value> {
        let sealed = self.ring.recalled.get(sealed).map_or(sealed, String::as_str);
        let earlier = |key: &String| serde_json::from_value(cipher::decrypt(&self.key, key)?).ok();
        let mut keys = [self.key].into_iter().chain(self.ring.earlier.iter().filter_map(earlier));
        keys.find_map(|key| cipher::decrypt(&key, sealed))
    }
}
