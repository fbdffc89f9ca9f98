//! The private file with the key that seals secrets. It is kept apart from the state, and made on first use.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use backstay_engine::secret::Key;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

pub fn load() -> Result<Key, String> {
    let path = path().ok_or("there is no home folder to keep it in; set BACKSTAY_KEY_FILE")?;
    let text = match fs_err::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => create(&path).and_then(|()| fs_err::read_to_string(&path)),
        read => read,
    };
    let bytes = STANDARD.decode(text.map_err(|error| error.to_string())?.trim()).ok();
    let key = bytes.and_then(|bytes| Key::try_from(bytes).ok());
    key.ok_or_else(|| {
        format!("{} must hold 32 bytes in base64, as `openssl rand -base64 32` prints them", path.display())
    })
}

pub fn path() -> Option<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let config = || set("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")));
    set("BACKSTAY_KEY_FILE").or_else(|| Some(config()?.join("backstay").join("key")))
}

/// The file appears whole or not at all, and if two processes race, both end up with the winner's key.
fn create(path: &Path) -> std::io::Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    fs_err::create_dir_all(&folder)?;
    let mut key = Key::default();
    getrandom::fill(&mut key).map_err(|error| std::io::Error::other(error.to_string()))?;
    // A temporary file is private to its user.
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    writeln!(file, "{}", STANDARD.encode(key))?;
    file.as_file().sync_all()?;
    if crate::actor::is_ci() {
        let advice = "Later runs need it to read this one's secrets: keep it, or use --kms-key.";
        let _ = writeln!(anstream::stderr(), "warning: making a new key in {}. {advice}", path.display());
    }
    match file.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => Err(refused.error),
        _ => Ok(()),
    }
}
