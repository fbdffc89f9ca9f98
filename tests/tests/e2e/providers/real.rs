//! The steps of `scripts/test-on-aws` that are not cases.

use backstay_tests::Lab;
use serde_json::json;

use super::Subject;

#[tokio::test]
#[ignore = "a step of scripts/test-on-aws"]
async fn the_account_is_the_one_that_was_named() {
    assert!(Lab::anywhere().await.real.is_some(), "use scripts/test-on-aws");
}

/// Deletes what the run's cases have left, and nothing that lacks the run's suffix.
#[tokio::test]
#[ignore = "a step of scripts/test-on-aws"]
async fn clean_up() {
    let lab = Lab::anywhere().await;
    let real = lab.real.as_ref().expect("use scripts/test-on-aws");
    let mut left = Vec::new();
    for (type_name, properties) in real.noted().into_iter().rev() {
        let subject = Subject::of(&lab, type_name.trim_start_matches("AWS::")).await;
        let found = subject.provider.find(&subject.creation(&properties)).await;
        let found = found.map_err(|failure| left.push(format!("{type_name} {properties}: {failure}")));
        for physical in found.into_iter().flatten().map(|candidate| candidate.physical) {
            if json!(physical.identifier).to_string().contains(&real.suffix)
                && let Err(failure) = subject.delete(&physical, &properties).await
            {
                left.push(format!("{type_name} {}: {failure}", physical.reference.0));
            }
        }
    }
    assert!(left.is_empty(), "not cleaned up:\n{}", left.join("\n"));
}
