//! A journal that the binary wrote in format 1. It is never edited: every later build must open it as it is.

use super::*;
use crate::history::Ending;

fn sample() -> LocalStore {
    LocalStore::new(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("samples/format-1"))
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

async fn stored_events() -> Vec<Value> {
    let segments = history::read_all(&sample()).await.unwrap();
    let text: String = segments.iter().map(|segment| String::from_utf8_lossy(&segment.bytes)).collect();
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take()).collect()
}

#[tokio::test]
async fn every_field_of_every_record_is_read_and_the_checkpoint_agrees_with_the_records() {
    let (segments, stored) = (history::read_all(&sample()).await.unwrap(), stored_events().await);
    let mut read = Vec::new();
    let whole = replay(&segments, |record, _| read.push(json!(record.event))).unwrap();
    assert!(is_within(&json!(stored), &json!(read)));
    assert!(stored.iter().any(|event| event["checkpoint"].is_object()));
    assert_eq!(state(&sample()).await.unwrap(), whole);

    let runs = history::entries(&segments).unwrap();
    let told: Vec<_> = runs.iter().map(|run| (run.kind, run.ending, run.revision)).collect();
    let committed = |kind, revision| (kind, Ending::Committed, Some(revision));
    let failed = (RunKind::Deploy, Ending::RolledBack, None);
    assert_eq!(
        told,
        [committed(RunKind::Deploy, 1), committed(RunKind::Deploy, 2), failed, committed(RunKind::Revert, 3)]
    );
    assert_eq!(whole.current.keys().collect::<Vec<_>>(), ["Jobs", "Logs", "Setting", "Shifter"]);
    assert_eq!(whole.committed.outputs, history::revision(&sample(), 1).await.unwrap().unwrap().outputs);
}

#[tokio::test]
async fn completed_and_failed_operations_carry_their_key_fields() {
    let events = stored_events().await;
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
