//! A journal that the binary wrote in each format. They are never edited: every later build must open them as they are.

use super::*;
use crate::history::Ending;

fn sample(format: u32) -> LocalStore {
    LocalStore::new(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("samples/format-{format}")))
}

/// Whether all that `old` says is still said. A later build may say more.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| is_within(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

async fn stored_events(format: u32) -> Vec<Value> {
    let segments = history::read_all(&sample(format)).await.unwrap();
    let text: String = segments.iter().map(|segment| String::from_utf8_lossy(&segment.bytes)).collect();
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take()).collect()
}

#[tokio::test]
async fn every_field_of_every_record_is_read_and_the_checkpoint_agrees_with_the_records() {
    for format in 1..=3 {
        let (segments, stored) = (history::read_all(&sample(format)).await.unwrap(), stored_events(format).await);
        let mut read = Vec::new();
        let whole = replay(&segments, |record, _| read.push(json!(record.event))).unwrap();
        assert!(is_within(&json!(stored), &json!(read)));
        assert!(stored.iter().any(|event| event["checkpoint"].is_object()));
        assert_eq!(state(&sample(format)).await.unwrap(), whole);
    }
}

#[tokio::test]
async fn the_second_format_keeps_adoptions_and_what_was_edited_by_hand() {
    let whole = state(&sample(2)).await.unwrap();
    assert_eq!(whole.serving("Adopted").unwrap().adopted.as_ref().unwrap().found.properties["Value"], "theirs");
    let edit = &whole.committed.edits[&whole.current["Own"]];
    assert_eq!(edit.after.properties["Value"], "by hand");
    assert_ne!(edit.before, edit.after);
}

#[tokio::test]
async fn the_third_format_keeps_what_was_restated_and_forgets_what_was_withdrawn() {
    let events = stored_events(3).await;
    for kind in ["restated", "withdrawn"] {
        assert!(events.iter().any(|event| event[kind].is_object()), "no {kind}");
    }
    let whole = state(&sample(3)).await.unwrap();
    assert_eq!(
        whole.serving("Reader").unwrap().settings.properties["Value"],
        "arn:aws:sns:us-east-1:111122223333:news"
    );
    assert!(whole.is_quiet() && whole.serving("Never").is_none());
}

#[tokio::test]
async fn a_journal_of_the_first_format_goes_on_in_the_newest() {
    let mut segments = history::read_all(&sample(1)).await.unwrap();
    let next = fold(&segments).unwrap().advance(began(RunKind::Deploy, json!(2)), Timestamp::UNIX_EPOCH).unwrap();
    segments.last_mut().unwrap().bytes.extend(next.encode());
    assert!(next.v == FORMAT && fold(&segments).unwrap().run.is_some());
}

#[tokio::test]
async fn the_first_format_tells_its_runs_and_revisions() {
    let (segments, whole) = (history::read_all(&sample(1)).await.unwrap(), state(&sample(1)).await.unwrap());
    let runs = history::entries(&segments).unwrap();
    let told: Vec<_> = runs.iter().map(|run| (run.kind, run.ending, run.revision)).collect();
    let committed = |kind, revision| (kind, Ending::Committed, Some(revision));
    let failed = (RunKind::Deploy, Ending::RolledBack, None);
    assert_eq!(
        told,
        [committed(RunKind::Deploy, 1), committed(RunKind::Deploy, 2), failed, committed(RunKind::Revert, 3)]
    );
    assert_eq!(whole.current.keys().collect::<Vec<_>>(), ["Jobs", "Logs", "Setting", "Shifter"]);
    assert_eq!(whole.committed.outputs, history::revision(&sample(1), 1).await.unwrap().unwrap().outputs);
}

#[tokio::test]
async fn completed_and_failed_operations_carry_their_key_fields() {
    let events = stored_events(1).await;
    let has = |wanted: Value| assert!(events.iter().any(|event| is_within(&wanted, event)), "no {wanted}");
    has(json!({"done": {
        "logicalId": "Shifter", "changeType": "replace", "resourceType": "AWS::SNS::Topic",
        "previousResourceType": "AWS::SSM::Parameter", "physicalId": "arn:aws:sns:us-east-1:111122223333:shifter",
        "provisionedBy": "native", "properties": {"TopicName": "shifter"}, "oldResourceRetained": false,
        "previousState": {"resourceType": "AWS::SSM::Parameter", "settings": {"properties": {"Name": "shifter"}}},
    }}));
    has(json!({"done": {"logicalId": "Logs", "changeType": "replace", "oldResourceRetained": true}}));
    has(json!({"done": {"logicalId": "Setting", "changeType": "update", "properties": {"Value": "2"}}}));
    has(
        json!({"failed": {"logicalId": "Doomed", "outcome": "rejected", "attemptedProperties": {"RoleName": "doomed"}}}),
    );
}
