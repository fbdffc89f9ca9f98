//! The journal on a real disk. The contract that both stores share is tested with the end-to-end tests.

mod encoding;
mod migration;
mod sample;
mod timeline;
mod volumes;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
/// Stands for a value that no error may quote.
const PRIVATE: &str = "private-é-value";

fn stack(id: &str) -> Event {
    Event::Opened(Stack { name: "shop".into(), id: id.into(), account: "1".into(), region: "eu-west-1".into() })
}

fn began(kind: RunKind, blueprint: Value) -> Event {
    let target = (kind != RunKind::Rollback).then(|| Arc::new(Target { blueprint, ..Target::default() }));
    Event::Began(Began {
        kind,
        actor: Actor { name: "ada".into(), ..Actor::default() },
        target,
        group: None,
        imported: [].into(),
        after: [].into(),
    })
}

fn closing(revision: u64) -> Closing {
    Closing { revision, ..Closing::default() }
}

fn create(generation: u64) -> Arc<Intent> {
    let intent = json!({
        "generation": generation, "operation": "create", "changeType": "create", "resourceType": "AWS::SQS::Queue",
        "provisionedBy": "native", "token": "t", "oldResourceRetained": false, "snapshot": false,
        "placement": {"logicalId": "Jobs", "dependencies": [], "deletionPolicy": "Delete", "updateReplacePolicy": "Delete"},
        "settings": {"properties": {"Name": PRIVATE, "Ratio": 0.1, "Note": "two\nlines"}, "tags": {}},
    });
    serde_json::from_value(intent).unwrap()
}

/// A whole first deploy.
fn first_run() -> Vec<Event> {
    let (identifier, reference) = (Identifier::single("jobs"), RefValue("url".into()));
    let done = create(1).done(Physical { identifier, reference, attributes: Attributes::new() });
    vec![stack("a"), began(RunKind::Deploy, json!(1)), Event::Intent(create(1)), done, Event::Committed(closing(1))]
}

fn lines(events: Vec<Event>) -> Vec<Vec<u8>> {
    let mut state = State::default();
    events.into_iter().map(|event| state.advance(event, NOW).unwrap().encode()).collect()
}

fn segment(bytes: Vec<u8>) -> [Segment; 1] {
    [Segment::new("here", bytes)]
}

async fn open(store: &dyn Store) -> Result<Journal, Error> {
    Journal::open(store, &Actor::default(), Arc::new(|| NOW)).await
}

async fn write(store: &dyn Store, events: Vec<Event>) {
    let journal = open(store).await.unwrap();
    events.into_iter().try_for_each(|event| journal.record(event)).unwrap();
    journal.close().await.unwrap();
}

async fn state(store: &dyn Store) -> Result<State, Error> {
    fold(&store.read().await?)?.authoritative()
}

/// Big enough that a volume holds only a few.
async fn commit(store: &dyn Store, revision: u64) {
    let blueprint = json!({"revision": revision, "padding": "x".repeat(20_000)});
    write(store, vec![began(RunKind::Deploy, blueprint), Event::Committed(closing(revision))]).await;
}

struct Disk {
    folder: TempDir,
    store: LocalStore,
}

impl Disk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { store: LocalStore::new(folder.path()), folder }
    }

    async fn at_revision(last: u64) -> Self {
        let disk = Self::new();
        write(&disk.store, first_run()).await;
        for revision in 2..=last {
            commit(&disk.store, revision).await;
        }
        disk
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("journal.jsonl")
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.file()).unwrap()
    }

    /// As a crash would have left it, before its writer noted the end.
    fn set(&self, bytes: &[u8]) {
        std::fs::write(self.file(), bytes).unwrap();
        std::fs::write(self.folder.path().join("end"), "").unwrap();
    }
}
