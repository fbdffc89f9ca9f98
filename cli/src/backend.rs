//! The place that holds the journals of many stacks, each under its account, region and name.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backstay_journal::{LocalStore, Store};

use crate::exit::Problem;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackKey {
    pub account: String,
    pub region: String,
    pub name: String,
}

impl fmt::Display for StackKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (account {}, {})", self.name, self.account, self.region)
    }
}

pub struct Backend(pub PathBuf);

impl Backend {
    pub fn store(&self, key: &StackKey) -> Arc<dyn Store> {
        Arc::new(LocalStore::new(self.0.join(&key.account).join(&key.region).join(&key.name)))
    }

    pub fn stacks(&self) -> Result<Vec<StackKey>, Problem> {
        let mut stacks = Vec::new();
        for account in folders(&self.0)? {
            for region in folders(&self.0.join(&account))? {
                let folder = self.0.join(&account).join(&region);
                let names = folders(&folder)?.into_iter().filter(|name| LocalStore::new(folder.join(name)).exists());
                stacks.extend(names.map(|name| StackKey { account: account.clone(), region: region.clone(), name }));
            }
        }
        stacks.sort();
        Ok(stacks)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

fn folders(parent: &Path) -> std::io::Result<Vec<String>> {
    if !parent.exists() {
        return Ok(Vec::new());
    }
    let entries = fs_err::read_dir(parent)?.collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .iter()
        .filter(|entry| entry.path().is_dir())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect())
}
