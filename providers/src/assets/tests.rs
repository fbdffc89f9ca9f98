use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{Cursor, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::S3Object;
use super::bounds::Bounds;
use super::filter::Purpose;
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
    zipped_within(path, &scratch())
}

fn zipped_within(path: &Path, bounds: &Bounds) -> (String, Vec<u8>) {
    let (tree, mut zip) = (Tree::read(path, Links::Followed, Purpose::Code, bounds).unwrap(), Cursor::new(Vec::new()));
    let hash = tree.zip(&mut zip).unwrap();
    assert_eq!(hash, tree.hash().unwrap());
    (hash, zip.into_inner())
}

fn files(names: &[&str]) -> TempDir {
    folder(&names.iter().map(|name| (*name, "1", 0o644)).collect::<Vec<_>>())
}

fn names_in(path: &Path, purpose: Purpose) -> Vec<String> {
    let mut zip = Cursor::new(Vec::new());
    Tree::read(path, Links::Followed, purpose, &scratch()).unwrap().zip(&mut zip).unwrap();
    let mut zip = zip::ZipArchive::new(zip).unwrap();
    (0..zip.len()).map(|index| zip.by_index(index).unwrap().name().unwrap().to_string()).collect()
}

#[test]
fn version_control_environments_settings_and_state_stay_out_at_any_depth_unless_the_folder_is_staged() {
    let code = [".gitignore", "a/env.py", "process.env/index.js"];
    let others = [".env", "a/.env.local", "a/.git/config", "a/b/.hg/hgrc", "a/backstay.toml", "a/prod.env"];
    let others =
        [&others[..], &["old/lock", "old/journal.jsonl", "samconfig.yaml", "samconfig.json", "sub/.git"]].concat();
    let root = files(&[&code[..], &others, &["a/.backstay/anything"]].concat());
    assert_eq!(names_in(root.path(), Purpose::Code), code);
    assert_eq!(names_in(root.path(), Purpose::Staged).len(), code.len() + others.len());
    assert_eq!(names_in(&root.path().join(".env"), Purpose::Code), [".env"]);

    symlink(".env", root.path().join("settings")).unwrap();
    fs::write(root.path().join("stage.json"), "\u{feff}[\r\n  {\"ParameterKey\": \"Password\"").unwrap();
    let tree = Tree::read(root.path(), Links::Followed, Purpose::Code, &scratch()).unwrap();
    assert_eq!(tree.withheld, [".env", "a/.env.local", "a/prod.env", "settings", "stage.json"]);
}

#[test]
fn ignore_files_add_and_take_away_and_the_nearest_wins() {
    let root = files(&["src/app.py", "src/a.md", "src/b.md", "src/tests/t.py", "src/.env", "src/.env.local"]);
    fs::write(root.path().join(".backstayignore"), "\u{feff}*.md\r\n/src/tests/\r\nsrc\r\n!.env\r\n").unwrap();
    fs::write(root.path().join("src/.backstayignore"), "!b.md").unwrap();
    assert_eq!(names_in(&root.path().join("src"), Purpose::Code), [".env", "app.py", "b.md"]);

    let root = files(&["notes", "src/app.py", "src/.env", "src/.git/config"]);
    fs::write(root.path().join(".backstayignore"), "*\n!*/\n!src/**").unwrap();
    assert_eq!(names_in(root.path(), Purpose::Code), ["src/app.py"]);
    fs::write(root.path().join(".backstayignore"), "a\n[z-a]").unwrap();
    let error = Tree::read(root.path(), Links::Followed, Purpose::Code, &scratch()).err().unwrap();
    assert!(error.to_string().contains(".backstayignore:2"), "{error}");
}

#[test]
fn an_edit_or_a_deletion_outdates_a_build_and_what_tests_write_does_not() {
    let root = files(&["app.py", "lib/old.py", "lib/util.py"]);
    let now = SystemTime::now();
    for name in ["app.py", "lib/old.py", "lib/util.py", "lib", ""] {
        File::open(root.path().join(name)).unwrap().set_modified(now - Duration::from_mins(2)).unwrap();
    }
    let changed = || {
        let tree = Tree::read(root.path(), Links::Followed, Purpose::BuildInput, &scratch()).unwrap();
        tree.changed_since(now - Duration::from_mins(1)).map(str::to_owned)
    };
    fs::create_dir(root.path().join("__pycache__")).unwrap();
    assert_eq!(changed(), None);
    fs::remove_file(root.path().join("lib/old.py")).unwrap();
    assert_eq!(changed().unwrap(), "lib");
    fs::write(root.path().join("app.py"), "2").unwrap();
    assert_eq!(changed().unwrap(), "app.py");
}

#[test]
fn a_copied_context_keeps_links_modes_and_empty_folders() {
    let (root, copy) = (folder(&[("bin/run", "1", 0o750), (".env", "2", 0o600)]), TempDir::new().unwrap());
    symlink("bin/run", root.path().join("link")).unwrap();
    fs::create_dir(root.path().join("empty")).unwrap();
    Tree::read(root.path(), Links::Kept, Purpose::Code, &scratch()).unwrap().copy_into(copy.path()).unwrap();
    let at = |name| copy.path().join(name);
    assert_eq!(at("bin/run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(at("link").read_link().unwrap(), Path::new("bin/run"));
    assert!(at("empty").is_dir() && !at(".env").exists());
}

#[test]
fn a_zip_does_not_depend_on_times_order_umask_or_state() {
    let one = folder(&[("a", "1", 0o600), ("b/c", "2", 0o700), (".backstay/journal", "3", 0o644)]);
    let other = folder(&[("b/c", "2", 0o775), ("a", "1", 0o664)]);
    File::open(other.path().join("a")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(zipped(one.path()), zipped(other.path()));
}

fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_cache_spares_the_work_on_unchanged_files_and_never_changes_a_zip() {
    let project = || {
        let root = folder(&[("empty", "", 0o644), ("lib/größe", "1", 0o755)]);
        for number in 0..100 {
            fs::write(root.path().join(format!("lib/{number}.py")), format!("{number:03} ").repeat(5000)).unwrap();
        }
        root
    };
    let (root, home, mut bounds) = (project(), TempDir::new().unwrap(), scratch());
    bounds.use_cache(home.path());
    let store = home.path().join("zips");
    let check = |root: &TempDir| {
        let cached = zipped_within(root.path(), &bounds);
        assert!(cached == zipped(root.path()));
        cached.0
    };
    let first = std::thread::scope(|scope| {
        scope.spawn(|| check(&root));
        check(&root)
    });
    assert_eq!(store.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    // Another edition in another place, as the CDK stages it.
    let (before, edition) = (entries(&store), project());
    fs::write(edition.path().join("lib/50.py"), "new ".repeat(5000)).unwrap();
    check(&edition);
    let is_zip = |entry: &&PathBuf| fs::read(entry).unwrap().starts_with(b"PK");
    assert!(before.iter().filter(is_zip).count() > 3);
    assert_eq!(entries(&store).difference(&before).filter(is_zip).count(), 1);

    // Only the hashes of files that have been left alone for a while are kept.
    std::thread::sleep(Duration::from_millis(2100));
    check(&root);
    assert!(entries(&store).iter().any(|entry| !is_zip(&entry)));
    let file = root.path().join("lib/50.py");
    let modified = file.metadata().unwrap().modified().unwrap();
    fs::write(&file, "sly ".repeat(5000)).unwrap();
    File::open(&file).unwrap().set_modified(modified).unwrap();
    assert_ne!(check(&root), first);

    let flipped = |entry: &Path| {
        let mut bytes = fs::read(entry).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        bytes
    };
    entries(&store).iter().try_for_each(|entry| fs::write(entry, flipped(entry))).unwrap();
    check(&root);
    for damage in [Vec::new(), fs::read(before.first().unwrap()).unwrap()] {
        entries(&store).iter().try_for_each(|entry| fs::write(entry, &damage)).unwrap();
        check(&root);
    }
    fs::remove_dir_all(&store).unwrap();
    fs::write(&store, "no folder").unwrap();
    check(&root);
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
        let error = Tree::read(root.path(), Links::Followed, Purpose::Code, &scratch()).err().unwrap().to_string();
        assert!(error.contains("link`") && error.contains(problem), "{error}");
        assert!(Tree::read(root.path(), Links::Kept, Purpose::Code, &scratch()).unwrap().hash().is_ok());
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
