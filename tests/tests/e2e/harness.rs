//! The other tests rely on the lab and its proxy, so these check them.

use backstay_providers::client::Client;
use backstay_tests::http::Response;
use backstay_tests::{Lab, eventually};
use serde_json::{Value, json};

fn parameter(name: &str) -> Value {
    json!({"Name": name, "Type": "String", "Value": "1"})
}

async fn exists(lab: &Lab, name: &str) -> bool {
    lab.try_aws("ssm", "GetParameter", json!({"Name": name})).await.is_ok()
}

#[tokio::test]
async fn labs_do_not_see_each_other() {
    let (one, other) = (Lab::new().await, Lab::new().await);
    one.aws("ssm", "PutParameter", parameter("mine")).await;
    assert!(exists(&one, "mine").await && !exists(&other, "mine").await);
}

#[tokio::test]
async fn the_proxy_answers_drops_and_holds_the_chosen_calls() {
    let lab = Lab::new().await;
    let client = Client::new(&lab.config());
    let put = async |name| client.call("ssm", "PutParameter", parameter(name)).await;

    lab.proxy.on("ssm:Put*").nth(2).answer(Response::json_error(400, "Refused", "no"));
    put("first").await.unwrap();
    assert_eq!(put("second").await.unwrap_err().code, "Refused");
    assert!(!exists(&lab, "second").await);
    assert_eq!(lab.proxy.names(), ["ssm:PutParameter"; 2]);

    lab.proxy.on("*").containing("lost").always().drop_reply();
    put("lost").await.unwrap_err();
    assert!(exists(&lab, "lost").await);

    let held = lab.proxy.on("*").hold_request();
    tokio::select! {
        outcome = put("late") => panic!("not held: {outcome:?}"),
        () = held.reached() => assert!(!exists(&lab, "late").await),
    }
    held.release();
    eventually("the held call lands", async || exists(&lab, "late").await.then_some(())).await;
}
