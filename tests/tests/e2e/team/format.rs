//! The samples of the newest journal format have all that a record can say, so no later build drops any of it unnoticed.

use std::collections::{BTreeMap, BTreeSet};

use backstay_journal::{
    Actor, Event, FORMAT, LeaseTerms, LocalStore, Precondition, Store, fold, history, replay, upkeep,
};
use backstay_tests::bucket::{MemoryBucket, remote_store};
use backstay_tests::{Lab, REGION, repository};
use serde_json::{Value, json};

/// For the names that a struct or an enum has, those that were met.
type Met = BTreeMap<BTreeSet<String>, BTreeSet<String>>;

/// Learns what may stand at each place from the error for a name that may not. `place` nests a value where `value` is.
fn survey(value: &Value, place: &dyn Fn(Value) -> Value, met: &mut Met) {
    let (probe, names) = match value {
        Value::String(name) => (json!("?"), vec![name]),
        Value::Object(map) => {
            for (key, inner) in map {
                survey(inner, &|probe| place(json!({key: probe})), met);
            }
            (json!({"?": null}), map.iter().filter(|(_, inner)| !inner.is_null()).map(|(key, _)| key).collect())
        }
        Value::Array(items) => return items.iter().for_each(|item| survey(item, &|probe| place(json!([probe])), met)),
        _ => return,
    };
    let error = serde_json::from_value::<Event>(place(probe)).err().map(|error| error.to_string()).unwrap_or_default();
    if let Some((_, known)) = error.split_once("`?`, expected") {
        let known = known.split('`').skip(1).step_by(2).map(str::to_owned).collect();
        met.entry(known).or_default().extend(names.into_iter().cloned());
    }
}

#[tokio::test]
async fn the_samples_have_every_kind_of_record_and_every_field_and_each_is_written_as_it_was_read() {
    let mut met = Met::new();
    for folder in std::fs::read_dir(repository(&format!("journal/samples/format-{FORMAT}"))).unwrap() {
        let folder = folder.unwrap().path();
        let segments = history::read_since(&LocalStore::new(&folder), 0).await.unwrap();
        let mut read = Vec::new();
        replay(&segments, |record, _| read.push(json!(record.event))).unwrap();
        let text: String = segments.iter().map(|segment| String::from_utf8_lossy(&segment.bytes)).collect();
        let stored: Vec<Value> =
            text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take()).collect();
        // The journal's own tests hold the others to this, with room for the fields that have come since.
        if folder.ends_with("composed") {
            assert_eq!(read, stored);
        }
        for event in &stored {
            survey(event, &|probe| probe, &mut met);
        }
    }
    assert!(met.keys().any(|known| known.contains("stopped")) && met.keys().any(|known| known.contains("ownPolicy")));
    let missing: Vec<_> = met.iter().flat_map(|(known, seen)| known.difference(seen)).collect();
    assert!(missing.is_empty(), "add these to journal/samples/format-{FORMAT}: {missing:?}");
}

#[tokio::test]
async fn packed_lists_and_checkpoints_say_what_the_plain_ones_do() {
    let records = async |name: &str| {
        let store = LocalStore::new(repository(&format!("journal/samples/format-4/{name}")));
        let mut read = Vec::new();
        replay(&history::read_since(&store, 0).await.unwrap(), |record, _| read.push(record.clone())).unwrap();
        read
    };
    assert_eq!(records("packed").await, records("composed").await);
}

#[tokio::test]
async fn a_journal_on_s3_opens_from_a_checkpoint_that_shares_its_object_with_a_delete() {
    let (bucket, sample) = (MemoryBucket::default(), repository("journal/samples/format-4-on-s3"));
    for key in (0..9).map(|number| format!("log/{number:012}.jsonl")).chain(["lease.json".to_owned()]) {
        bucket.land(&key, &std::fs::read(format!("{sample}/{key}")).unwrap(), &Precondition::Absent).unwrap();
    }
    let store = remote_store(bucket, LeaseTerms::default());
    let volume = store.read().await.unwrap();
    assert!(volume[0].place.ends_with("6.jsonl") && volume[0].starts_volume());
    let state = fold(&volume).unwrap();
    assert_eq!(state.objects.values().map(|it| it.logical_id()).collect::<Vec<_>>(), ["Reader", "News"]);
    for (keep, revisions) in [(3, &[1, 2, 3][..]), (1, &[3])] {
        upkeep::collect_garbage(&store, &Actor::default(), keep).await.unwrap();
        let runs = history::entries(&history::read_since(&store, 0).await.unwrap()).unwrap();
        assert_eq!(runs.iter().filter_map(|run| run.revision).collect::<Vec<_>>(), revisions);
        assert_eq!(history::verify(&store).await.unwrap().0, state);
    }
}

#[tokio::test]
async fn a_cause_stands_under_its_own_run_after_saves_that_share_a_row() {
    let lab = Lab::new().await;
    let sample = std::fs::read_to_string(repository("journal/samples/format-4/composed/journal.jsonl")).unwrap();
    lab.write(&format!(".backstay/000000000000/{REGION}/composed/journal.jsonl"), sample);
    let run = lab.run(&["history", "--stack-name", "composed"]).await.succeeds();
    let rows: Vec<&str> = run.stdout.lines().skip(1).collect();
    assert!(rows[0].contains("2 saves") && rows[1].contains("rolled-back"), "{run}");
    assert_eq!(rows[2..], ["  cause: the verify command failed, with exit status: 1"]);
}
