//! What large stacks, many stacks and long histories cost: bytes in the state, and rounds of requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backstay_journal::releases::{Member, Part, Release};
use backstay_journal::{
    Actor, Began, Closing, Event, Fetched, Group, Journal, LeaseTerms, ObjectError, Objects, Precondition, RunKind,
    Stack, StackKey, Store, Target, fold, history, upkeep,
};
use backstay_tests::bucket::{MemoryBucket, remote_store};
use backstay_tests::proxy::Held;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::Team;
use crate::stacks::parameter;

const ROUND_TRIP: Duration = Duration::from_secs(1);

fn began(kind: RunKind, blueprint: Value, group: Option<Group>) -> Event {
    let target = Some(Arc::new(Target { blueprint, ..Target::default() }));
    Event::Began(Began { kind, actor: Actor::default(), target, group, imported: [].into(), after: [].into() })
}

/// A run of so many writes that it ends in a checkpoint. It begins in the second.
async fn commit(store: &dyn Store, began: Event, release: Option<Release>) {
    let journal = Journal::open(store, &Actor::default(), Arc::new(Timestamp::now)).await.unwrap();
    let revision = journal.state().committed.number + 1;
    let [name, id, account, region] = ["lab", "id", "1", "here"].map(str::to_owned);
    let filler = || Event::Concluded { group: String::new() };
    let first = if revision == 1 { Event::Opened(Stack { name, id, account, region }) } else { filler() };
    let committed = Event::Committed(Closing { revision, release, ..Closing::default() });
    for event in [first, began, committed].into_iter().chain(std::iter::repeat_with(filler).take(6)) {
        journal.record(event).unwrap();
        journal.sync().await.unwrap();
    }
    journal.close().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn long_lists_of_stacks_and_long_checkpoints_take_few_bytes_and_read_back_the_same() {
    let key = |number| StackKey { account: "1".repeat(12), region: "us-east-1".into(), name: format!("shop-{number}") };
    let group = Group { id: "group".to_owned(), members: (0..200).map(key).collect() };
    let stacks = (0..200).map(|number| Member { stack: key(number), revision: 1, part: Part::Changed }).collect();
    let release = Release { number: 1, stacks };
    let bucket = MemoryBucket::default();
    let store = remote_store(bucket.clone(), LeaseTerms::default());
    commit(&store, began(RunKind::Deploy, Value::Null, Some(group)), Some(release.clone())).await;
    // Plain, the three lists would take 58,000.
    let written: usize = bucket.contents().objects.values().map(|object| object.body.len()).sum();
    assert!(written < 10_000, "{written}");

    let blueprint: Value = (0..10_000).map(|number| format!("the name of the parameter {number}")).collect();
    commit(&store, began(RunKind::Deploy, blueprint.clone(), None), None).await;
    let volume = store.read().await.unwrap();
    let [checkpoint] = &volume[..] else { panic!("the run did not end in a checkpoint") };
    assert!(checkpoint.bytes.len() < blueprint.to_string().len() / 4, "{}", checkpoint.bytes.len());
    assert!(serde_json::from_slice::<Value>(&checkpoint.bytes).unwrap()["event"]["checkpoint"].is_string());
    assert!(checkpoint.text().contains("the name of the parameter 9999"));
    let state = fold(&volume).unwrap();
    assert!(state.release == Some(release) && state.targets().all(|target| target.blueprint == blueprint));
    assert!(history::verify(&store).await.unwrap().0 == state);
}

/// Only deletes take time, so the paused clock counts their rounds. One is refused, after those beside it have landed.
struct SlowDeletes {
    bucket: MemoryBucket,
    refused: String,
}

#[async_trait]
impl Objects for SlowDeletes {
    fn place(&self, key: &str) -> String {
        self.bucket.place(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Fetched>, ObjectError> {
        self.bucket.get(key).await
    }

    async fn put(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError> {
        self.bucket.put(key, body, precondition).await
    }

    async fn list(&self, prefix: &str, after: &str) -> Result<BTreeMap<String, usize>, ObjectError> {
        self.bucket.list(prefix, after).await
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError> {
        let refusal = ObjectError::Refused("access is denied".to_owned());
        let outcome = if key == self.refused { Err(refusal) } else { self.bucket.delete(key).await };
        sleep(ROUND_TRIP).await;
        outcome
    }
}

#[tokio::test(start_paused = true)]
async fn gc_takes_a_round_for_a_volume_and_whichever_delete_fails_leaves_only_a_shorter_history() {
    let key = |number: usize| format!("log/{number:012}.jsonl");
    // Three runs of nine segments go, and two checkpoints. The second run's `began` is in segment 11.
    for refused in 0..=29 {
        let bucket = MemoryBucket::default();
        let slow = SlowDeletes { bucket: bucket.clone(), refused: key(refused) };
        let (store, actor) = (remote_store(slow, LeaseTerms::default()), Actor::default());
        for kind in [RunKind::Deploy, RunKind::Export, RunKind::Deploy, RunKind::Deploy] {
            commit(&store, began(kind, Value::Null, None), None).await;
        }
        let start = Instant::now();
        let discarded = upkeep::collect_garbage(&store, &actor, 1).await;
        if refused == 29 {
            assert_eq!((discarded.unwrap(), start.elapsed()), (29, ROUND_TRIP * 5));
        } else {
            assert!(discarded.is_err());
        }
        assert_eq!(bucket.contents().objects.contains_key(&key(11)), refused <= 11, "{refused}");
        assert_eq!(history::verify(&store).await.unwrap().0.committed.number, 4);
        upkeep::collect_garbage(&remote_store(bucket.clone(), LeaseTerms::default()), &actor, 1).await.unwrap();
        assert_eq!(bucket.list("log/", "").await.unwrap().keys().next(), Some(&key(29)));
    }
}

#[tokio::test]
async fn a_template_is_exported_in_one_round_of_reads_and_other_stacks_are_read_once_for_all_exporters() {
    let team = Team::new().await;
    team.write("backstay.toml", format!("state = '{}'", team.state()));
    let resources: Map<_, _> = (0..20).map(|it| (format!("P{it}"), parameter(&format!("p{it}"), json!("x")))).collect();
    team.write("outsider.json", json!({"Resources": resources}));
    team.run(&["deploy", "outsider.json", "--stack-name", "outsider"]).await.succeeds();
    let reads: Vec<Held> = (0..20).map(|_| team.proxy.on("ssm:ListTagsForResource").hold_reply()).collect();
    let export = team.spawn(&["export", "--template", "--stack-name", "outsider"]);
    for read in &reads {
        read.reached().await;
    }
    reads.into_iter().for_each(Held::release);
    export.wait().await.succeeds();

    let mut artifacts = Map::new();
    for name in ["a", "b", "c", "d", "e", "f"] {
        let outputs = json!({"Word": {"Value": "word", "Export": {"Name": name}}});
        team.write(
            &format!("out/{name}.json"),
            json!({"Resources": {"P": parameter(name, json!("x"))}, "Outputs": outputs}),
        );
        let properties = json!({"templateFile": format!("{name}.json")});
        artifacts.insert(name.to_owned(), json!({"type": "aws:cloudformation:stack", "properties": properties}));
    }
    team.write("out/manifest.json", json!({"version": "36.0.0", "artifacts": artifacts}));
    team.proxy.clear();
    team.run(&["deploy", "out", "--all"]).await.succeeds();
    let reads = team.proxy.calls("s3:GET */outsider/lease.json*").len();
    assert!((2..=4).contains(&reads), "{reads}");
}
