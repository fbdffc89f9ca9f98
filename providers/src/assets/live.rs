//! The code that Lambda holds for a function or a layer: compared with its source, or copied to the store.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek};
use std::time::Duration;

use backstay_engine::provider::{Failure, LiveCode};
use backstay_journal::{Physical, Properties};
use backstay_local::hash::{hash_of, hex};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::stored::{Presence, Stored};
use super::{Assets, Packaging, blocking, lock, tree};
use crate::web::Page;

const FUNCTION: &str = "AWS::Lambda::Function";
const LAYER: &str = "AWS::Lambda::LayerVersion";
const DOWNLOAD_LIMIT: Duration = Duration::from_mins(10);
/// Stands for the hash of code that the template names, and that was never uploaded.
const NOT_UPLOADED: &str = "that of the template's code";

/// What Lambda says of the code.
struct Held {
    /// The property that names it.
    property: &'static str,
    /// In base64.
    sha256: String,
    /// `Location`, or `ImageUri` and `ResolvedImageUri`.
    place: Value,
}

pub(super) fn property_of(type_name: &str) -> Option<&'static str> {
    match type_name {
        FUNCTION => Some("Code"),
        LAYER => Some("Content"),
        _ => None,
    }
}

impl Assets {
    pub(super) async fn compare(
        &self,
        (type_name, properties): (&str, &Properties),
        physical: &Physical,
    ) -> Result<Option<LiveCode>, Failure> {
        let Some(declared) = property_of(type_name).and_then(|property| properties.get(property)) else {
            return Ok(None);
        };
        let text = declared.to_string();
        let source = lock(&self.added).iter().find(|(asset, _)| text.contains(asset.mark())).map(|it| it.0.clone());
        let inline = declared["ZipFile"].as_str();
        if source.is_none() && inline.is_none() {
            return Ok(None);
        }
        let held = self.held(type_name, physical).await?;
        let is_declared = match (source, inline) {
            (None, Some(inline)) => {
                let Ok(live) = self.download(&held).await else { return Ok(None) };
                // Each tool adds files of its own to inline code.
                let hash = hash_of(inline);
                blocking(move || contents(Cursor::new(live))).await?.values().any(|(_, found)| *found == hash)
            }
            (Some(source), _)
                if matches!(source.packaging, Packaging::File | Packaging::Zip) && held.image().is_none() =>
            {
                let live = self.download(&held).await?;
                blocking(move || Ok(contents(Cursor::new(live))? == contents(source.stage()?)?)).await?
            }
            _ => held.image().is_some() && held.image() == declared["ImageUri"].as_str(),
        };
        let mut note = json!({"CodeSha256": if is_declared { held.sha256.as_str() } else { NOT_UPLOADED }});
        if let Some(uri) = declared.get("ImageUri") {
            note["ImageUri"] = uri.clone();
        }
        let copy = held.image().map_or_else(|| self.object_of(&held), |uri| Ok(json!({"ImageUri": uri})))?;
        Ok(Some(LiveCode { is_declared, note: (type_name == FUNCTION).then_some(note), copy: held.named(copy) }))
    }

    pub(super) async fn keep(&self, type_name: &str, physical: &Physical) -> Result<Properties, Failure> {
        let held = self.held(type_name, physical).await?;
        if let Some(tagged) = held.image() {
            // Lambda gives no image back, but one that has lost its tag may still be there.
            for uri in [tagged].into_iter().chain(held.place["ResolvedImageUri"].as_str()) {
                let Some(image) = Stored::image(uri) else { continue };
                if self.presence(&image).await != Presence::Gone {
                    return Ok(held.named(json!({"ImageUri": uri})));
                }
            }
            return Err(Failure::other(format!("the image {tagged} no longer exists")));
        }
        let object = self.object_of(&held)?;
        let key = object["S3Key"].as_str().unwrap_or_default();
        self.ensure_bucket().await?;
        self.hold(key).await?;
        if !self.bucket().has(key).await? {
            let code = self.download(&held).await?;
            let staged = blocking(move || {
                let mut file = tempfile::tempfile()?;
                io::Write::write_all(&mut file, &code)?;
                Ok(file)
            });
            self.bucket().upload(json!({"Key": key}), &staged.await?).await?;
        }
        Ok(held.named(object))
    }

    async fn held(&self, type_name: &str, physical: &Physical) -> Result<Held, Failure> {
        let id = physical.identifier.part(0);
        let (property, sha256, place) = if type_name == LAYER {
            let mut reply =
                self.client.call("lambda", "GetLayerVersionByArn", json!({"Arn": physical.reference.0})).await?;
            ("Content", reply["Content"]["CodeSha256"].take(), reply["Content"].take())
        } else {
            let mut reply = self.client.call("lambda", "GetFunction", json!({"FunctionName": id})).await?;
            ("Code", reply["Configuration"]["CodeSha256"].take(), reply["Code"].take())
        };
        Ok(Held { property, sha256: sha256.as_str().unwrap_or_default().to_owned(), place })
    }

    async fn download(&self, held: &Held) -> Result<Vec<u8>, Failure> {
        let refuse = |why: &str| Failure::other(format!("the live code cannot be downloaded: {why}"));
        let address = held.place["Location"].as_str().ok_or_else(|| refuse("Lambda gives no address"))?;
        let code = self.download_signed(address).await.map_err(|why| refuse(&why))?;
        if hash_of(&code) == held.hash()? { Ok(code) } else { Err(refuse("it has changed meanwhile")) }
    }

    /// The address is signed, so no message repeats it.
    pub(super) async fn download_signed(&self, address: &str) -> Result<Vec<u8>, String> {
        let is_at_aws = |url: &str| url.split('/').nth(2).is_some_and(|host| host.contains(".amazonaws."));
        if is_at_aws(address) && self.config.endpoint_url().is_some_and(|endpoint| !is_at_aws(endpoint)) {
            return Err("its address is at AWS, and AWS_ENDPOINT_URL says to stay away from there".to_owned());
        }
        let page = Page::at(address).ok_or("its address is no URL")?;
        tokio::time::timeout(DOWNLOAD_LIMIT, page.body()).await.map_err(|_| "it takes too long")?
    }

    /// Where its copy goes.
    fn object_of(&self, held: &Held) -> Result<Value, Failure> {
        Ok(json!({"S3Bucket": self.own_bucket(), "S3Key": self.own_key(&format!("{}.zip", held.hash()?))}))
    }
}

impl Held {
    fn image(&self) -> Option<&str> {
        self.place["ImageUri"].as_str().filter(|uri| !uri.is_empty())
    }

    fn named(&self, place: Value) -> Properties {
        Properties::from_iter([(self.property.to_owned(), place)])
    }

    fn hash(&self) -> Result<String, Failure> {
        let digest = STANDARD.decode(&self.sha256).ok().filter(|digest| digest.len() == 32);
        digest.map(|digest| hex(&digest)).ok_or_else(|| Failure::other("Lambda gives no hash of the code"))
    }
}

/// Each file's name, with whether it is a program and the hash of its content. Tools differ in all the rest.
fn contents(archive: impl Read + Seek) -> io::Result<BTreeMap<Vec<u8>, (bool, String)>> {
    let mut archive = zip::ZipArchive::new(archive)?;
    let mut files = BTreeMap::new();
    for index in 0..archive.len() {
        let mut file = archive.by_index(index)?;
        if !file.is_dir() {
            let is_program = file.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            files.insert(file.name_raw().to_owned(), (is_program, tree::pour(&mut file, &mut io::sink())?));
        }
    }
    Ok(files)
}
