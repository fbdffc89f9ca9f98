//! Local code and files that a stack needs in S3 or ECR.
//!
//! Adding an asset only hashes it and says where it will be. Publishing starts once a run has begun and goes on beside
//! it, and a resource waits only for the assets that it names.

mod ahead;
pub(crate) mod application;
mod batch;
mod bounds;
mod bucket;
mod built;
mod filter;
mod head_start;
mod image;
mod inventory;
mod live;
mod own_bucket;
mod publish;
mod sieve;
mod stamp;
mod stored;
mod sweep;
#[cfg(all(test, unix))]
mod tests;
mod tree;
mod url;
mod warm;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use aws_config::SdkConfig;
use backstay_engine::provider::{Environment, Failure};
use backstay_journal::Properties;
use backstay_local::hash::hash_of;
use futures::future::{BoxFuture, FutureExt, Shared, try_join_all};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, Semaphore};

pub use self::application::Application;
pub use self::bounds::Bounds;
pub(crate) use self::bucket::Bucket;
use self::filter::Purpose;
pub use self::filter::is_editors;
pub use self::head_start::HeadStart;
pub use self::image::Build;
pub use self::inventory::Inventory;
use self::own_bucket::{Opening, Survey};
use self::publish::{Asset, Logins};
pub use self::sieve::Sieve;
pub use self::stamp::Stamp;
pub use self::sweep::named_in;
use self::tree::{Links, Tree};
pub use self::url::S3Object;
use self::warm::Warmth;
use crate::client::{Client, Role};

/// Shared by all the stacks of a command, to bound its builds, zips and temporary files.
static AT_ONCE: Semaphore = Semaphore::const_new(4);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packaging {
    /// A file as it is.
    File,
    /// A folder, or one file, in a zip.
    Zip,
    /// The source is the build context.
    Image(Build),
    /// The source is the id or name of an image in the local engine.
    BuiltImage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Destination {
    /// A bucket, or a repository. It is in the role's account, or else in the stack's.
    pub store: String,
    /// An object's key, or an image's tag.
    pub key: String,
    pub region: Option<String>,
    pub role: Option<Role>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub bucket: String,
    pub key: String,
}

type Publishing = Shared<BoxFuture<'static, Result<(), Failure>>>;

/// The assets of one stack.
pub struct Assets {
    config: SdkConfig,
    client: Client,
    place: Environment,
    stack_name: String,
    added: Mutex<Vec<(Asset, Option<Publishing>)>>,
    bounds: Mutex<Bounds>,
    /// The files that were withheld, each with whether that is yet to be told.
    withheld: Mutex<BTreeMap<PathBuf, bool>>,
    /// The local paths that the stack has asked for.
    wanted: Mutex<BTreeSet<PathBuf>>,
    inventory: Mutex<Option<Inventory>>,
    warmth: Mutex<Warmth>,
    /// The user's bucket for a template's code and files, with the prefix as its key.
    chosen: OnceLock<Location>,
    /// A stored blueprint, whose assets stay in backstay's own bucket all the same.
    kept: OnceLock<String>,
    /// Who needs what this command publishes.
    holders: Mutex<Vec<String>>,
    survey: OnceCell<Survey>,
    opening: OnceCell<Option<Opening>>,
    /// Uploads have not waited for the survey.
    is_check_due: AtomicBool,
    logins: tokio::sync::Mutex<Logins>,
    /// The templates that have been fetched. A stack is compiled several times.
    applications: tokio::sync::Mutex<BTreeMap<Application, Vec<u8>>>,
}

impl Assets {
    pub fn new(config: &SdkConfig, environment: &Environment, stack_name: &str) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            client: Client::new(config).in_region(&environment.region),
            place: environment.clone(),
            stack_name: stack_name.to_owned(),
            added: Mutex::default(),
            bounds: Mutex::default(),
            withheld: Mutex::default(),
            wanted: Mutex::default(),
            inventory: Mutex::default(),
            warmth: Mutex::default(),
            chosen: OnceLock::new(),
            kept: OnceLock::new(),
            holders: Mutex::default(),
            survey: OnceCell::new(),
            opening: OnceCell::new(),
            is_check_due: AtomicBool::new(false),
            logins: tokio::sync::Mutex::default(),
            applications: tokio::sync::Mutex::default(),
        })
    }

    pub fn environment(&self) -> &Environment {
        &self.place
    }

    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    pub fn own_bucket(&self) -> String {
        bucket_name(&self.place.account, &self.place.region)
    }

    pub fn own_repository(&self) -> String {
        self.own_bucket()
    }

    pub fn own_key(&self, name: &str) -> String {
        key_prefix(&self.stack_name) + name
    }

    pub fn own_tag(&self, hash: &str) -> String {
        tag_prefix(&self.stack_name) + hash
    }

    /// Has the code and files that are added from now on go to a bucket of the user's. Nothing is ever deleted there.
    pub fn upload_to(&self, bucket: &str, prefix: &str) {
        let prefix = prefix.trim_matches('/');
        let key = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        if bucket != self.own_bucket() {
            self.chosen.get_or_init(|| Location { bucket: bucket.to_owned(), key });
        }
    }

    /// Leaves what a stored blueprint has in backstay's own bucket there, since to move it would update its resources.
    pub fn keep_in_own_bucket(&self, blueprint: &Value) {
        self.kept.get_or_init(|| blueprint.to_string());
    }

    /// Keeps a file or folder, such as the state, out of every asset that is added from now on.
    pub fn leave_out(&self, path: &Path) {
        lock(&self.bounds).leave_out(path);
    }

    /// To be set before anything is allowed or added.
    pub fn keep_within(&self, bounds: Bounds) {
        *lock(&self.bounds) = bounds;
    }

    /// What has been left out of a folder since the last call, although its code may expect it.
    pub fn newly_withheld(&self) -> Vec<PathBuf> {
        let mut withheld = lock(&self.withheld);
        withheld.iter_mut().filter_map(|(path, is_new)| std::mem::take(is_new).then(|| path.clone())).collect()
    }

    /// Something in `source` that has changed since a build was made of it.
    pub fn changed_since(&self, source: &Path, built: SystemTime) -> std::io::Result<Option<PathBuf>> {
        let bounds = lock(&self.bounds).clone();
        let read = |links| Tree::read(source, links, Purpose::BuildInput, &bounds);
        // The build may have followed links that an asset could not.
        let tree = read(Links::Followed).or_else(|_| read(Links::Kept))?;
        Ok(tree.changed_since(built).map(|name| if source.is_dir() { source.join(name) } else { source.to_owned() }))
    }

    /// Lets the stack use what is in a folder. The first one is the project, and without any it has no local files.
    pub fn allow(&self, path: &Path) -> std::io::Result<()> {
        lock(&self.bounds).allow(path)
    }

    /// Refuses a local path that is not [allowed](Self::allow).
    pub fn admit(&self, path: &Path) -> std::io::Result<()> {
        lock(&self.bounds).admit(path)?;
        lock(&self.wanted).insert(path.to_owned());
        Ok(())
    }

    /// The files and folders that templates and builds have asked for since the last call.
    pub fn newly_wanted(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut lock(&self.wanted))
    }

    pub async fn add_file(&self, path: &Path) -> Result<Location, Failure> {
        let extension = path.extension().and_then(|extension| extension.to_str());
        let extension = extension.filter(|extension| extension.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        self.add_object(self.draft(path, Packaging::File), extension.unwrap_or("bin")).await
    }

    /// Zips a folder or a lone file. A file that is a zip already is taken as it is.
    pub async fn add_folder(&self, path: &Path) -> Result<Location, Failure> {
        let packaging = if tree::is_zip(path) { Packaging::File } else { Packaging::Zip };
        self.add_object(self.draft(path, packaging), "zip").await
    }

    /// Gives the image's URI.
    pub async fn add_image(&self, context: &Path, build: Build) -> Result<String, Failure> {
        self.add_tagged(context, Packaging::Image(build)).await
    }

    /// Gives the URI for an image that the local engine has under this name.
    pub async fn add_built_image(&self, name: &str) -> Result<String, Failure> {
        self.add_tagged(Path::new(&image::identify(name).await?), Packaging::BuiltImage).await
    }

    /// For an asset that another tool has named after its content.
    pub fn add_at(&self, source: impl Into<PathBuf>, packaging: Packaging, destination: Destination) {
        self.add(Asset { destination, purpose: Purpose::Staged, ..self.draft(&source.into(), packaging) });
    }

    /// Writes to backstay's own bucket.
    pub async fn put_object(&self, key: &str, body: &[u8]) -> Result<(), Failure> {
        self.ensure_bucket().await?;
        self.bucket().put(key, body).await
    }

    pub async fn delete_object(&self, key: &str) -> Result<(), Failure> {
        Ok(self.bucket().call("DeleteObject", json!({"Key": key})).await.map(drop)?)
    }

    /// Reads from any bucket, in whichever region it is.
    pub async fn fetch(&self, object: &S3Object) -> Result<Vec<u8>, Failure> {
        self.fetch_range(object, None).await
    }

    /// No more than the first `most` bytes.
    pub async fn fetch_start(&self, object: &S3Object, most: usize) -> Result<Vec<u8>, Failure> {
        self.fetch_range(object, Some(format!("bytes=0-{}", most.saturating_sub(1)))).await
    }

    async fn fetch_range(&self, object: &S3Object, range: Option<String>) -> Result<Vec<u8>, Failure> {
        let S3Object { bucket, key, version } = object;
        let region = self.client.bucket_region(bucket).await;
        let client = self.client.in_region(region.as_ref().unwrap_or(&self.place.region));
        let input = json!({"Bucket": bucket, "Key": key, "VersionId": version, "Range": range});
        match client.call("s3", "GetObject", input).await {
            // No range fits an empty object.
            Err(error) if error.status == Some(416) => Ok(Vec::new()),
            reply => body(&reply?),
        }
    }

    /// Starts to publish, in the background, what a stored blueprint needs. What backstay named itself and the
    /// blueprint does not mention belongs to a resource whose condition is false.
    pub fn start(self: &Arc<Self>, blueprint: &Value, holders: &[String]) {
        head_start::end();
        *lock(&self.holders) = holders.to_vec();
        let mut added = lock(&self.added);
        let text = if added.is_empty() { String::new() } else { blueprint.to_string() };
        for (asset, publishing) in added.iter_mut().filter(|(_, publishing)| publishing.is_none()) {
            if asset.hash.is_none() || text.contains(asset.mark()) {
                let (assets, asset) = (self.clone(), asset.clone());
                let task = tokio::spawn(async move { asset.publish(&assets).await });
                let outcome = task.map(|joined| joined.unwrap_or_else(|error| Err(Failure::other(error.to_string()))));
                *publishing = Some(outcome.boxed().shared());
            }
        }
    }

    /// For a command that has read a stack's sources, and deploys none of them.
    pub fn publish_nothing(&self) {
        lock(&self.added).clear();
    }

    pub fn uses_own_store(&self) -> bool {
        lock(&self.added).iter().any(|(asset, _)| asset.destination.store == self.own_bucket())
    }

    /// Waits for the started assets that `properties` name.
    pub async fn published(&self, properties: &Properties) -> Result<(), Failure> {
        let text = std::sync::LazyLock::new(|| json!(properties).to_string());
        try_join_all(self.started(|asset| text.contains(asset.mark()))).await.map(drop)
    }

    pub async fn all_published(&self) -> Result<(), Failure> {
        try_join_all(self.started(|_| true)).await?;
        let finished = self.bucket_finished().await;
        // Who deploys only images needs no rights in S3.
        if self.started(Asset::is_object).is_empty() { Ok(()) } else { finished }
    }

    fn started(&self, is_wanted: impl Fn(&Asset) -> bool) -> Vec<Publishing> {
        let added = lock(&self.added);
        added.iter().filter(|(asset, _)| is_wanted(asset)).filter_map(|(_, publishing)| publishing.clone()).collect()
    }

    async fn add_object(&self, draft: Asset, extension: &str) -> Result<Location, Failure> {
        let hash = self.hash_of(&draft).await?;
        let name = format!("{hash}.{extension}");
        let is_kept = self.kept.get().is_some_and(|blueprint| blueprint.contains(&self.own_key(&name)));
        let location = match self.chosen.get().filter(|_| !is_kept) {
            Some(Location { bucket, key: prefix }) => {
                Location { bucket: bucket.clone(), key: format!("{prefix}{name}") }
            }
            None => Location { bucket: self.own_bucket(), key: self.own_key(&name) },
        };
        self.add_hashed(draft, hash, location.bucket.clone(), location.key.clone());
        Ok(location)
    }

    async fn add_tagged(&self, source: &Path, packaging: Packaging) -> Result<String, Failure> {
        let draft = self.draft(source, packaging);
        let hash = self.hash_of(&draft).await?;
        let tag = self.own_tag(&hash);
        self.add_hashed(draft, hash, self.own_repository(), tag.clone());
        Ok(format!("{}/{}:{tag}", self.registry(&self.place.account, &self.place.region), self.own_repository()))
    }

    fn add_hashed(&self, draft: Asset, hash: String, store: String, key: String) {
        let destination = Destination { store, key, ..Destination::default() };
        self.add(Asset { destination, hash: Some(hash), ..draft });
    }

    async fn hash_of(&self, draft: &Asset) -> Result<String, Failure> {
        let is_same = |asset: &Asset| {
            asset.source == draft.source && asset.packaging == draft.packaging && asset.parts == draft.parts
        };
        let known =
            lock(&self.added).iter().find(|(asset, _)| is_same(asset)).and_then(|(asset, _)| asset.hash.clone());
        if let Some(hash) = known { Ok(hash) } else { self.digest(draft).await }
    }

    async fn digest(&self, asset: &Asset) -> Result<String, Failure> {
        let source = asset.clone();
        let digest = blocking(move || source.digest()).await?;
        self.note_withheld(&asset.source, &digest.withheld);
        Ok(digest.hash)
    }

    fn note_withheld(&self, folder: &Path, names: &[String]) {
        for name in names {
            lock(&self.withheld).entry(folder.join(name)).or_insert(true);
        }
    }

    fn draft(&self, source: &Path, packaging: Packaging) -> Asset {
        // Whoever reads it reports a refusal.
        drop(self.admit(source));
        let bounds = lock(&self.bounds).clone();
        Asset {
            source: source.to_owned(),
            content: None,
            packaging,
            destination: Destination::default(),
            hash: None,
            parts: Vec::new(),
            purpose: Purpose::Code,
            found: Arc::default(),
            staged: Arc::default(),
            bounds,
        }
    }

    fn add(&self, asset: Asset) {
        let mut added = lock(&self.added);
        if added.iter().all(|(known, _)| known.destination != asset.destination) {
            added.push((asset, None));
        }
    }

    fn bucket(&self) -> Bucket {
        Bucket { client: self.client.clone(), name: self.own_bucket(), owner: self.place.account.clone() }
    }

    fn registry(&self, account: &str, region: &str) -> String {
        format!("{account}.dkr.ecr.{region}.{}", self.place.url_suffix)
    }
}

fn bucket_name(account: &str, region: &str) -> String {
    format!("backstay-assets-{account}-{region}")
}

/// Each stack has copies of its own, so that collecting one stack's garbage takes nothing from another.
fn key_prefix(stack_name: &str) -> String {
    format!("assets/{stack_name}/")
}

/// A stack's name can be too long for a tag.
fn tag_prefix(stack_name: &str) -> String {
    format!("{:.16}-", hash_of(stack_name))
}

/// Everything in `text` that is spelt like the hash of an asset.
pub(crate) fn hashes(text: &str) -> impl Iterator<Item = &str> {
    text.split(|each: char| !each.is_ascii_hexdigit()).filter(|run| run.len() == 64)
}

fn body(reply: &Value) -> Result<Vec<u8>, Failure> {
    let text = reply["Body"].as_str().unwrap_or_default();
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text).map_err(|error| Failure::other(error.to_string()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> Result<T, Failure> {
    let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    outcome.map_err(|error| Failure::other(error.to_string()))
}
