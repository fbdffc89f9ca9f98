//! Code that a build has made. Its zip holds several folders, and its hash is that of their hashes.

use std::collections::BTreeSet;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use backstay_engine::provider::Failure;
use backstay_local::build::{Files, Kind, Part};
use backstay_local::hash::hash_of;
use zip::ZipWriter;

use super::bounds::Bounds;
use super::filter::Purpose;
use super::publish::{Asset, Digest};
use super::tree::{Links, Tree};
use super::{Assets, Destination, Location, Packaging, blocking, lock};

impl Assets {
    /// For what was built from the folder `source`.
    pub async fn add_built(&self, source: &Path, parts: Vec<Part>) -> Result<Location, Failure> {
        self.add_object(Asset { parts, ..self.draft(source, Packaging::Zip) }, "zip").await
    }

    /// For a folder that another tool has `staged`, with the files in `edits` in place of its own.
    pub fn add_edited_at(&self, staged: &Path, edits: &Path, destination: Destination) {
        let part = |folder: &Path| Part { folder: folder.into(), kind: Kind::Made, prefix: String::new(), only: None };
        let parts = vec![part(edits), part(staged)];
        self.add(Asset { destination, parts, purpose: Purpose::Staged, ..self.draft(staged, Packaging::Zip) });
    }

    /// Writes the zip that was added for a location.
    pub async fn save(&self, location: &Location, file: &Path) -> Result<(), Failure> {
        let asset = lock(&self.added).iter().find(|it| it.0.destination.key == location.key).map(|it| it.0.clone());
        let asset = asset.ok_or_else(|| Failure::other(format!("there is no asset {}", location.key)))?;
        let file = file.to_owned();
        blocking(move || {
            let mut zip = asset.stage()?;
            zip.rewind()?;
            io::copy(&mut zip, &mut fs_err::File::create(file)?).map(drop)
        })
        .await
    }

    fn tree_of(&self, path: &Path, purpose: Purpose) -> io::Result<Tree> {
        let bounds = lock(&self.bounds).clone();
        Tree::read(path, Links::Followed, purpose, &bounds)
    }
}

impl Files for Assets {
    fn project(&self) -> PathBuf {
        lock(&self.bounds).project().to_owned()
    }

    fn admit(&self, path: &Path) -> io::Result<()> {
        Self::admit(self, path)
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.tree_of(folder, Purpose::Source)?.names().map(str::to_owned).collect())
    }

    fn hash(&self, path: &Path) -> io::Result<String> {
        self.tree_of(path, Purpose::Source)?.hash()
    }

    fn copy(&self, folder: &Path, to: &Path, with_npm_files: bool) -> io::Result<()> {
        let tree = self.tree_of(folder, if with_npm_files { Purpose::Workplace } else { Purpose::Source })?;
        self.note_withheld(folder, &tree.withheld);
        tree.copy_into(to)
    }
}

pub(super) fn digest(parts: &[Part], bounds: &Bounds) -> io::Result<Digest> {
    let mut hashes = Vec::new();
    let mut withheld = Vec::new();
    for part in parts {
        // Dependencies are read once, when they are new.
        let note = (part.kind == Kind::Installed).then(|| part.folder.with_extension("sha256"));
        if let Some(known) =
            note.as_ref().and_then(|note| fs_err::read_to_string(note).ok()).filter(|it| it.len() == 64)
        {
            hashes.push(known);
            continue;
        }
        let tree = tree_of(part, bounds)?;
        let hash = tree.hash()?;
        note.inspect(|note| drop(fs_err::write(note, &hash)));
        hashes.push(hash);
        withheld.extend(tree.withheld);
    }
    Ok(Digest { hash: combined(parts, &hashes), withheld })
}

/// Gives the hash of what was really read.
pub(super) fn zip(parts: &[Part], bounds: &Bounds, to: impl Write + Seek) -> io::Result<String> {
    let mut zip = ZipWriter::new(to);
    let mut taken = BTreeSet::new();
    let add = |part: &Part| tree_of(part, bounds)?.add_to(&mut zip, &part.prefix, &mut taken);
    let hashes: Vec<String> = parts.iter().map(add).collect::<io::Result<_>>()?;
    zip.finish()?.flush()?;
    Ok(combined(parts, &hashes))
}

fn combined(parts: &[Part], hashes: &[String]) -> String {
    hash_of(
        parts
            .iter()
            .zip(hashes)
            .flat_map(|(part, hash)| [part.prefix.as_str(), "\0", hash.as_str(), "\0"])
            .collect::<String>(),
    )
}

fn tree_of(part: &Part, bounds: &Bounds) -> io::Result<Tree> {
    let mut bounds = bounds.clone();
    let purpose = match part.kind {
        Kind::Source => Purpose::Source,
        Kind::MadeInPlace => Purpose::Code,
        Kind::Installed | Kind::Made => Purpose::Staged,
    };
    if part.kind != Kind::Source {
        bounds.allow(part.folder.parent().unwrap_or(&part.folder))?;
    }
    let mut tree = Tree::read(&part.folder, Links::Followed, purpose, &bounds)?;
    if let Some(only) = &part.only {
        tree.retain(|name| only.contains(name));
    }
    Ok(tree)
}
