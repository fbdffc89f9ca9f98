use backstay_tests::Lab;
use serde_json::{Value, json};

use super::super::{changes, journal, parameter, value_of};
use super::{fail, lose_state, only};

fn described(value: &str, description: &str) -> Value {
    let mut template = only(parameter("mode", value));
    template["Resources"]["It"]["Properties"]["Description"] = json!(description);
    template
}

async fn put(lab: &Lab, name: &str, kind: &str, value: &str) {
    lab.aws("ssm", "PutParameter", json!({"Name": name, "Type": kind, "Value": value, "Overwrite": true})).await;
}

async fn live(lab: &Lab) -> [Value; 2] {
    let reply = lab.aws("ssm", "GetParameter", json!({"Name": "mode", "WithDecryption": true})).await;
    ["Type", "Value"].map(|key| reply["Parameter"][key].clone())
}

async fn set_by_hand(kind: &str) -> Lab {
    let lab = Lab::new().await;
    lab.deploy(described("CHANGE_ME", "one"), &[]).await.succeeds();
    put(&lab, "mode", kind, "by-hand-7f3").await;
    lab
}

#[tokio::test]
async fn a_value_that_was_set_by_hand_outlives_other_changes_a_rollback_and_adoption() {
    let check = async |kind: &str| {
        let lab = set_by_hand(kind).await;
        lab.deploy(described("CHANGE_ME", "two"), &[]).await.succeeds();
        assert_eq!(live(&lab).await, [kind, "by-hand-7f3"]);
        fail(&lab, &described("other", "three"), &[]).await.exits(1);
        assert_eq!(live(&lab).await, [kind, "by-hand-7f3"]);
        assert!(!journal(&lab).contains("by-hand-7f3"));
        lose_state(&lab);
        lab.deploy(described("CHANGE_ME", "four"), &["--adopt"]).await.succeeds();
        assert_eq!(live(&lab).await, [kind, "by-hand-7f3"]);
    };
    tokio::join!(check("String"), check("SecureString"));
}

#[tokio::test]
async fn an_encrypted_value_gives_way_to_the_template_or_a_revert_and_comes_back_with_the_revision() {
    let lab = set_by_hand("SecureString").await;
    lab.deploy(described("other", "one"), &[]).await.succeeds();
    assert_eq!(live(&lab).await, ["SecureString", "other"]);
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    assert_eq!(live(&lab).await, ["SecureString", "by-hand-7f3"]);
    lab.stack(&["drift", "--revert"]).await.succeeds();
    assert_eq!(live(&lab).await, ["String", "CHANGE_ME"]);
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    assert_eq!(live(&lab).await, ["SecureString", "by-hand-7f3"]);
}

#[tokio::test]
async fn accepting_an_encrypted_value_does_not_have_the_next_deploy_overwrite_it() {
    let lab = set_by_hand("SecureString").await;
    lab.stack(&["drift", "--accept"]).await.succeeds();
    lab.stack(&["drift"]).await.succeeds();
    lab.deploy(described("CHANGE_ME", "one"), &[]).await.succeeds();
    assert_eq!(live(&lab).await, ["SecureString", "by-hand-7f3"]);
}

#[tokio::test]
async fn a_source_that_was_made_again_reaches_its_reader_and_a_rollback_admits_that_the_old_value_is_gone() {
    let check = async |service: &str, kind: &str| {
        let lab = Lab::new().await;
        let reader = only(parameter("mode", format!("{{{{resolve:{service}:source}}}}")));
        let remake = async |value: &str| {
            lab.aws("ssm", "DeleteParameter", json!({"Name": "source"})).await;
            put(&lab, "source", kind, value).await;
        };
        put(&lab, "source", kind, "first-value").await;
        lab.deploy(&reader, &[]).await.succeeds();
        changes(&lab.deploy(&reader, &[]).await.succeeds(), &[]);
        remake("second-value").await;
        lab.deploy(&reader, &[]).await.succeeds();
        assert_eq!(value_of(&lab, "mode").await, "second-value");
        remake("third-value").await;
        fail(&lab, &reader, &[]).await.exits(4).says("`It` is not as it was");
    };
    tokio::join!(check("ssm", "String"), check("ssm-secure", "SecureString"));
}

#[tokio::test]
async fn a_create_only_reader_is_replaced_only_if_the_source_that_was_made_again_says_something_else() {
    let lab = Lab::new().await;
    let reader = only(parameter("{{resolve:ssm:source}}", "1"));
    for (name, expected) in [("one", &[("It", "create")][..]), ("one", &[]), ("two", &[("It", "replace")])] {
        put(&lab, "source", "String", name).await;
        changes(&lab.deploy(&reader, &[]).await.succeeds(), expected);
        lab.aws("ssm", "DeleteParameter", json!({"Name": "source"})).await;
    }
}
