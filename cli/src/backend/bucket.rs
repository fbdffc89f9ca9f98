//! A state on S3, and what a command has learnt of it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use backstay_journal::{Error, LeaseTerms, Notebook, Objects, RemoteStore, StackKey};
use backstay_local::cache::{Cache, Key};
use backstay_local::emulator;
use backstay_providers::state_bucket::StateBucket;

use super::listings::{Age, Listings};
use super::path;

#[derive(Clone)]
pub struct Bucket {
    pub objects: StateBucket,
    /// Where the stacks probably are. Those folders are listed at once, and not only when their parents have named them.
    pub likely_account: Rc<RefCell<Option<String>>>,
    pub likely_region: Option<String>,
    listings: Listings,
    age: Age,
    /// Each keeps its first look at its stack for the run that may follow.
    stores: Rc<RefCell<BTreeMap<StackKey, Arc<RemoteStore>>>>,
}

impl Bucket {
    pub fn new(objects: StateBucket, likely_region: Option<String>) -> Self {
        let (likely_account, listings, stores) = Default::default();
        Self { objects, likely_account, likely_region, listings, age: Age::Fresh, stores }
    }

    pub fn detached(&self, age: Age) -> Self {
        Self { age, stores: Rc::default(), ..self.clone() }
    }

    pub async fn folders(&self, parent: &str) -> Result<Vec<String>, Error> {
        self.listings.of(&self.objects, parent, self.age).await
    }

    /// Starts to list the folders down to the likely region's.
    pub fn list_ahead(&self) {
        if let (Some(account), Some(region)) = (&*self.likely_account.borrow(), &self.likely_region) {
            for folder in ["", account, &format!("{account}/{region}")] {
                drop(self.listings.of(&self.objects, folder, Age::Any));
            }
        }
    }

    /// The one that all of the command shares.
    pub fn store(&self, key: &StackKey) -> Arc<RemoteStore> {
        self.stores.borrow_mut().entry(key.clone()).or_insert_with(|| self.new_store(key)).clone()
    }

    /// The same if there is one, and else one that nobody keeps.
    pub fn any_store(&self, key: &StackKey) -> Arc<RemoteStore> {
        self.stores.borrow().get(key).cloned().unwrap_or_else(|| self.new_store(key))
    }

    pub fn new_store(&self, key: &StackKey) -> Arc<RemoteStore> {
        let objects = self.objects.under(&path(key));
        let leases = emulator::cache_dir().map(|cache| Cache::within(&cache, "leases")).unwrap_or_default();
        let note = CachedLease(leases, Key::of(&objects.place("")));
        Arc::new(RemoteStore::new(Arc::new(objects), LeaseTerms::default(), crate::app::entropy).noting_in(note))
    }
}

struct CachedLease(Cache, Key);

impl Notebook for CachedLease {
    fn read(&self) -> Option<Vec<u8>> {
        self.0.get(&self.1)
    }

    fn write(&self, note: &[u8]) {
        self.0.put(&self.1, note);
    }
}
