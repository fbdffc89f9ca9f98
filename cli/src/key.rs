//! The private file with the key that seals secrets. It is kept apart from the state, and made on first use.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use backstay_engine::value::{Key, KeyFile};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

const VARIABLE: &str = "BACKSTAY_KEY_FILE";

pub struct File;

impl KeyFile for File {
    fn read(&self) -> Result<Option<Key>, String> {
        path().filter(|path| !matches!(path.try_exists(), Ok(false))).map(|path| read(&path)).transpose()
    }

    fn read_or_make(&self) -> Result<Key, String> {
        let path = path().ok_or("there is no home folder to keep it in; set BACKSTAY_KEY_FILE")?;
        if matches!(path.try_exists(), Ok(false)) {
            create(&path).map_err(|error| format!("cannot make {}: {error}", path.display()))?;
        }
        read(&path)
    }

    fn is_chosen(&self) -> bool {
        std::env::var_os(VARIABLE).is_some_and(|path| !path.is_empty())
    }
}

fn read(path: &Path) -> Result<Key, String> {
    let bytes = STANDARD.decode(crate::input::text::read(path).map_err(|error| error.to_string())?.trim()).ok();
    let key = bytes.and_then(|bytes| Key::try_from(bytes).ok());
    key.ok_or_else(|| {
        format!("{} must hold 32 bytes in base64, as `openssl rand -base64 32` prints them", path.display())
    })
}

pub fn path() -> Option<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let config = || set("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")));
    set(VARIABLE).or_else(|| Some(config()?.join("backstay").join("key")))
}

/// The file appears whole or not at all, and if two processes race, both end up with the winner's key.
fn create(path: &Path) -> std::io::Result<()> {
    backstay_journal::create_private_folder(path.parent().unwrap_or(Path::new("")))?;
    let mut key = Key::default();
    getrandom::fill(&mut key).map_err(|error| std::io::Error::other(error.to_string()))?;
    let file = crate::private::draft(path, format!("{}\n", STANDARD.encode(key)).as_bytes())?;
    if crate::actor::is_ci() {
        let advice = "Later runs need it, unless the state has the shared key of `backstay bootstrap`.";
        crate::render::screen::talk(&format!("warning: making a new key in {}. {advice}\n", path.display()));
    }
    match file.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => Err(refused.error),
        _ => Ok(()),
    }
}
