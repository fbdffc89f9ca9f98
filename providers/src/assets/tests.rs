use std::fs::{self, File, Permissions};
use std::io::{Cursor, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tempfile::TempDir;

use super::S3Object;
use super::bounds::Bounds;
use super::tree::{Links, Tree};

fn folder(files: &[(&str, &str, u32)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content, mode) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(path, Permissions::from_mode(*mode)).unwrap();
    }
    folder
}

fn scratch() -> Bounds {
    let mut bounds = Bounds::default();
    bounds.allow(&std::env::temp_dir()).unwrap();
    bounds
}

fn zipped(path: &Path) -> (String, Vec<u8>) {
    let (tree, mut zip) = (Tree::read(path, Links::Followed, &scratch()).unwrap(), Cursor::new(Vec::new()));
    let hash = tree.zip(&mut zip).unwrap();
    assert_eq!(hash, tree.hash().unwrap());
    (hash, zip.into_inner())
}

#[test]
fn a_zip_does_not_depend_on_times_order_umask_or_state() {
    let one = folder(&[("a", "1", 0o600), ("b/c", "2", 0o700), (".backstay/journal", "3", 0o644)]);
    let other = folder(&[("b/c", "2", 0o775), ("a", "1", 0o664)]);
    File::open(other.path().join("a")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(zipped(one.path()), zipped(other.path()));
}

#[test]
fn names_contents_and_the_executable_bit_all_change_the_hash() {
    let hash = |file| zipped(folder(&[file]).path()).0;
    for other in [("b", "1", 0o644), ("a", "2", 0o644), ("a", "1", 0o755)] {
        assert_ne!(hash(("a", "1", 0o644)), hash(other));
    }
}

#[test]
fn links_are_followed_and_programs_stay_executable() {
    let root = folder(&[("src/bootstrap", "run", 0o700), ("shared/lib.py", "lib", 0o600)]);
    symlink("../shared", root.path().join("src/common")).unwrap();
    let mut zip = zip::ZipArchive::new(Cursor::new(zipped(&root.path().join("src")).1)).unwrap();
    assert_eq!(zip.len(), 2);
    for (name, content, mode) in [("bootstrap", "run", 0o100_755), ("common/lib.py", "lib", 0o100_644)] {
        let (mut member, mut text) = (zip.by_name(name).unwrap(), String::new());
        member.read_to_string(&mut text).unwrap();
        assert_eq!((text.as_str(), member.unix_mode()), (content, Some(mode)));
    }
}

#[test]
fn a_circular_or_broken_link_is_named_unless_links_are_kept() {
    for (target, problem) in [(".", "a link to a folder that holds it"), ("nothing", "leads nowhere")] {
        let root = folder(&[("a", "1", 0o644)]);
        symlink(target, root.path().join("link")).unwrap();
        let error = Tree::read(root.path(), Links::Followed, &scratch()).err().unwrap().to_string();
        assert!(error.contains("link`") && error.contains(problem), "{error}");
        assert!(Tree::read(root.path(), Links::Kept, &scratch()).unwrap().hash().is_ok());
    }
}

#[test]
fn an_object_is_found_in_each_spelling_and_only_in_s3() {
    let object = S3Object { bucket: "my.s3-logs".into(), key: "a b/t.yaml".into(), version: Some("7".into()) };
    for location in [
        "s3://my.s3-logs/a b/t.yaml?versionId=7",
        "https://s3.amazonaws.com/my.s3-logs/a%20b/t.yaml?versionId=7",
        "https://s3-eu-west-1.amazonaws.com/my.s3-logs/a%20b/t.yaml?versionId=7",
        "https://my.s3-logs.s3.cn-north-1.amazonaws.com.cn/a%20b/t.yaml?versionId=7",
    ] {
        assert_eq!(S3Object::parse(location).as_ref(), Some(&object), "{location}");
    }
    for location in ["t.yaml", "s3://bucket/", "https://s3.example.com/bucket/t.yaml", "https://sqs.amazonaws.com/a/b"]
    {
        assert_eq!(S3Object::parse(location), None, "{location}");
    }
}
