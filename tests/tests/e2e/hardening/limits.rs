use backstay_tests::{Lab, repository};
use serde_json::json;

use super::nesting;

/// The cases are those of `bench/limits`, which checks each refusal and does not judge its time.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn every_limit_is_refused_by_name_under_a_memory_cap() {
    let binary = Lab::new().await.command(&[]).as_std().get_program().to_owned();
    let mut script = tokio::process::Command::new(repository("bench/limits"));
    let output = script.arg("--binary").arg(binary).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn only_the_start_of_a_template_in_s3_is_fetched() {
    let lab = Lab::new().await;
    lab.aws("s3", "CreateBucket", json!({"Bucket": "templates"})).await;
    // In base64: nothing, and 6 MB of spaces.
    for (key, body, saying) in [("empty", String::new(), "is empty"), ("huge", "ICAg".repeat(2_000_000), "4 MiB")] {
        lab.aws("s3", "PutObject", json!({"Bucket": "templates", "Key": key, "Body": body})).await;
        lab.deploy(nesting(&format!("s3://templates/{key}")), &[]).await.exits(1).says(saying);
    }
    assert_eq!(lab.proxy.calls("s3:GET *huge*")[0].request.header("range"), Some("bytes=0-4194304"));
}
