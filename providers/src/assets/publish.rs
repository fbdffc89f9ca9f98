//! Takes one asset to its destination, unless it is there.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use backstay_engine::provider::{Failure, FailureKind};
use backstay_local::build::Part;
use backstay_local::hash::hash_of;
use tempfile::TempDir;
use tokio::sync::{OnceCell, Semaphore};

use super::ahead::Staged;
use super::bounds::Bounds;
use super::bucket::{Bucket, PART_BYTES};
use super::filter::Purpose;
use super::image::{self, Build, Repository};
use super::tree::{self, Links, Tree};
use super::{AT_ONCE, Assets, Destination, Packaging, blocking, built};
use crate::client::Client;

/// An upload takes a share for each quarter of a part that it holds in memory: 16 small ones go at once, or 4 large ones.
static UPLOADS: Semaphore = Semaphore::const_new(16);

#[derive(Clone)]
pub(super) struct Asset {
    pub source: PathBuf,
    /// Set if it was downloaded. `source` then only names it.
    pub content: Option<Arc<[u8]>>,
    pub packaging: Packaging,
    pub destination: Destination,
    /// What the source must still hash to, if backstay chose the name.
    pub hash: Option<String>,
    /// What is zipped in place of the source, if that was built.
    pub parts: Vec<Part>,
    pub purpose: Purpose,
    pub bounds: Bounds,
    /// Where it goes, and whether it was there when that was asked.
    pub found: Arc<OnceCell<(Store, bool)>>,
    pub staged: Arc<Staged>,
}

#[derive(Clone)]
pub(super) enum Store {
    Bucket(Bucket),
    /// With the account that has it.
    Repository(Repository, String),
}

pub(super) struct Digest {
    pub hash: String,
    pub withheld: Vec<String>,
}

impl Asset {
    /// What a resource that needs this asset has somewhere in its properties.
    pub fn mark(&self) -> &str {
        super::hashes(&self.destination.key).last().unwrap_or(&self.destination.key)
    }

    /// Whether it goes to a bucket.
    pub fn is_object(&self) -> bool {
        matches!(self.packaging, Packaging::File | Packaging::Zip)
    }

    pub async fn publish(&self, assets: &Assets) -> Result<(), Failure> {
        let Destination { store, key, .. } = &self.destination;
        let hold = async {
            let is_due = *store == assets.own_bucket() && !assets.has_published(store, key);
            let held = if is_due { assets.hold(key).await } else { Ok(()) };
            // Who deploys only images needs no rights in S3.
            if self.is_object() { held } else { Ok(()) }
        };
        let send = async {
            let (store, false) = self.is_there(assets).await? else { return Ok(()) };
            match store {
                Store::Bucket(bucket) => self.upload(assets, bucket).await,
                Store::Repository(repository, owner) => self.push(assets, repository, owner).await,
            }
        };
        futures::try_join!(send, hold).map(drop).map_err(|failure| {
            Failure::rejected(failure.kind, format!("cannot publish `{}` to {store}: {failure}", self.source.display()))
        })
    }

    pub async fn is_there(&self, assets: &Assets) -> Result<&(Store, bool), Failure> {
        let ask = async || {
            if let Some(found) = assets.recall(self) {
                return Ok(found);
            }
            let here = &assets.place.account;
            let Some(role) = &self.destination.role else { return self.look(assets, &assets.client, here).await };
            let owner = role.arn.split(':').nth(4).unwrap_or(here);
            match self.look(assets, &Client::new(&role.assumed_by(&assets.config)), owner).await {
                // As the CDK's CLI does. Another account's store is not the caller's to try.
                Err(failure) if failure.kind == FailureKind::NoCredentials && owner == here => {
                    tracing::warn!(role = role.arn, "the publishing role cannot be assumed, so the caller publishes");
                    self.look(assets, &assets.client, here).await
                }
                looked => looked,
            }
        };
        self.found.get_or_try_init(ask).await
    }

    async fn look(&self, assets: &Assets, client: &Client, owner: &str) -> Result<(Store, bool), Failure> {
        let Destination { store, key, region, .. } = &self.destination;
        let client = client.in_region(region.as_ref().unwrap_or(&assets.place.region));
        if self.is_object() {
            let bucket = Bucket { client, name: store.clone(), owner: owner.to_owned() };
            let listed = if *store == assets.own_bucket() { assets.listing_has(key).await } else { None };
            let is_there = if let Some(is_listed) = listed { is_listed } else { bucket.has(key).await? };
            return Ok((Store::Bucket(bucket), is_there));
        }
        let repository = Repository { client, name: store.clone() };
        let is_there = repository.has(key).await?;
        Ok((Store::Repository(repository, owner.to_owned()), is_there))
    }

    async fn upload(&self, assets: &Assets, bucket: &Bucket) -> Result<(), Failure> {
        let asset = self.clone();
        let stage = async {
            let _turn = AT_ONCE.acquire().await;
            let file =
                if let Some(file) = self.staged.take().await { file } else { blocking(move || asset.stage()).await? };
            let quarters = file.metadata().map_or(4, |metadata| metadata.len().div_ceil(PART_BYTES / 4));
            let shares = UPLOADS.acquire_many(u32::try_from(quarters).unwrap_or(4).clamp(1, 4)).await;
            Ok::<_, Failure>((file, shares))
        };
        let (object, staged) = futures::join!(assets.settings_for(bucket), stage);
        let (mut object, (file, _shares)) = (object?, staged?);
        object["Key"] = self.destination.key.as_str().into();
        assets.patiently(|| bucket.upload(object.clone(), &file)).await
    }

    /// The object in a file of its own, so that what is uploaded is what was hashed.
    pub fn stage(&self) -> io::Result<File> {
        self.admit()?;
        let mut file = BufWriter::new(tempfile::tempfile()?);
        let hash = match (&self.content, &self.packaging) {
            (Some(content), _) => tree::pour(&mut &content[..], &mut file)?,
            _ if !self.parts.is_empty() => built::zip(&self.parts, &self.bounds, &mut file)?,
            (_, Packaging::Zip) => self.tree(Links::Followed)?.zip(&mut file)?,
            _ => tree::copy(&self.source, &mut file)?,
        };
        self.check(&hash)?;
        file.flush()?;
        Ok(file.into_parts().0)
    }

    async fn push(&self, assets: &Assets, repository: &Repository, owner: &str) -> Result<(), Failure> {
        let _turn = AT_ONCE.acquire().await;
        if repository.name == assets.own_repository() {
            repository.ensure(&assets.place).await?;
        }
        let tag = &self.destination.key;
        let registry = assets.registry(owner, repository.client.region());
        let uri = format!("{registry}/{}:{tag}", repository.name);
        // Before the build, whose base image may be in the same registry.
        assets.logins.lock().await.log_in(repository, &registry).await?;
        if let Packaging::Image(build) = &self.packaging {
            let asset = self.clone();
            match blocking(move || asset.filtered_context()).await? {
                None => build.run(&self.source, &uri).await?,
                Some(context) => {
                    let recipe = std::path::absolute(build.recipe_in(&self.source));
                    let recipe = recipe.map_err(|error| Failure::other(error.to_string()))?.display().to_string();
                    Build { dockerfile: Some(recipe), ..build.clone() }.run(context.path(), &uri).await?;
                }
            }
        } else {
            image::tag(&self.source.to_string_lossy(), &uri).await?;
        }
        repository.push(&uri, tag).await
    }

    /// A copy of the build context, if anything is left out of it. docker would read all that is in the folder.
    fn filtered_context(&self) -> io::Result<Option<TempDir>> {
        if self.purpose == Purpose::Staged {
            return self.admit().map(|()| None);
        }
        self.check(&self.digest()?.hash)?;
        let tree = self.tree(Links::Kept)?;
        if tree.is_whole() {
            return Ok(None);
        }
        let copy = tempfile::tempdir()?;
        tree.copy_into(copy.path())?;
        Ok(Some(copy))
    }

    /// Of the source as it is now.
    pub fn digest(&self) -> io::Result<Digest> {
        let refuse = |why: &str| Err(io::Error::other(format!("`{}` {why}", self.source.display())));
        let whole = |hash| Digest { hash, withheld: Vec::new() };
        if let Some(content) = &self.content {
            return Ok(whole(hash_of(content)));
        }
        self.admit()?;
        match &self.packaging {
            _ if self.packaging != Packaging::BuiltImage && !self.source.exists() => refuse("does not exist"),
            Packaging::File if !self.source.is_file() => refuse("is not a file"),
            Packaging::File => tree::copy(&self.source, &mut io::sink()).map(whole),
            Packaging::Zip if !self.parts.is_empty() => built::digest(&self.parts, &self.bounds),
            Packaging::Zip => match self.tree(Links::Followed)? {
                tree if tree.is_empty() && tree.is_whole() => refuse("has no files"),
                tree if tree.is_empty() => refuse("has no files but those that are left out: see .backstayignore"),
                tree => Ok(Digest { hash: tree.hash()?, withheld: tree.withheld }),
            },
            Packaging::Image(build) => {
                let recipe = tree::copy(&build.recipe_in(&self.source), &mut io::sink())?;
                let context = self.tree(Links::Kept)?;
                let hash = hash_of([vec![recipe, context.hash()?], build.flags()].concat().join("\0"));
                Ok(Digest { hash, withheld: context.withheld })
            }
            Packaging::BuiltImage => Ok(whole(hash_of(self.source.as_os_str().as_encoded_bytes()))),
        }
    }

    fn tree(&self, links: Links) -> io::Result<Tree> {
        Tree::read(&self.source, links, self.purpose, &self.bounds)
    }

    fn admit(&self) -> io::Result<()> {
        match &self.packaging {
            Packaging::BuiltImage => Ok(()),
            Packaging::File | Packaging::Zip => self.bounds.admit(&self.source),
            Packaging::Image(build) => {
                self.bounds.admit(&self.source)?;
                self.bounds.admit(&build.recipe_in(&self.source))
            }
        }
    }

    fn check(&self, hash: &str) -> io::Result<()> {
        if self.hash.as_ref().is_some_and(|planned| planned != hash) {
            return Err(io::Error::other("it has changed since the plan was made. Deploy again"));
        }
        Ok(())
    }
}

/// The registries that docker is logged in to. Logins rewrite one file, so they take turns.
#[derive(Default)]
pub(super) struct Logins(Vec<String>);

impl Logins {
    async fn log_in(&mut self, repository: &Repository, registry: &str) -> Result<(), Failure> {
        if !self.0.iter().any(|known| known == registry) {
            repository.log_in(registry).await?;
            self.0.push(registry.to_owned());
        }
        Ok(())
    }
}
