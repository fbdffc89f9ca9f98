//! A handler may write a parameter that others read.

use super::*;
use crate::stacks::{groups, parameter, template, value_of, with};

/// Runs a command, during whose one request to the handler `/handed` comes to hold `value`.
async fn handing(lab: &Lab, args: &[&str], value: &str) {
    let held = lab.proxy.on(INVOKE).hold_request();
    let running = lab.spawn(args);
    held.reached().await;
    lab.aws("ssm", "PutParameter", json!({"Name": "/handed", "Type": "String", "Value": value, "Overwrite": true}))
        .await;
    held.release();
    running.wait().await.succeeds();
    assert_eq!(value_of(lab, "taker").await, value);
}

fn taker() -> Value {
    parameter("taker", "{{resolve:ssm:/handed}}")
}

#[tokio::test]
async fn it_reaches_a_reader_downstream() {
    let lab = Lab::new().await;
    for size in [1, 2] {
        let mut stack = seed("a", size);
        stack["Resources"]["Taker"] = with(taker(), "DependsOn", "Reader");
        lab.write("template.json", stack);
        handing(&lab, &["deploy", "template.json", "--stack-name", "lab"], &size.to_string()).await;
    }
}

#[tokio::test]
async fn it_reaches_a_reader_in_a_later_stack() {
    let lab = Lab::new().await;
    for size in [1, 2] {
        groups::assemble(&lab, &seed("a", size), &template(json!({"Taker": taker()})), &["base"]);
        handing(&lab, &["deploy", "cdk.out", "--all"], &size.to_string()).await;
    }
}
