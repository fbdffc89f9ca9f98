//! What the stack has forgotten stays in the cloud, and nothing but a deploy makes it again.

use backstay_tests::Lab;
use serde_json::{Value, json};

use super::{nested, setting};
use crate::stacks::{changes, failing, parameter, resource, template, value_of};

/// `Link` reads a topic whose name is generated, so that a second one would not collide with it.
fn linked(version: &str) -> Value {
    let link = parameter("link", json!({"Fn::Sub": format!("{version} ${{News}} ${{News.TopicName}}")}));
    template(json!({"News": resource("SNS::Topic", json!({})), "Link": link}))
}

#[tokio::test]
async fn a_nested_stack_is_forgotten_with_all_that_is_in_it() {
    let lab = Lab::new().await;
    let inner = nested(&lab, json!({"Note": parameter("note", "1")}));
    lab.deploy(template(json!({"Inner": inner, "InnerMost": parameter("other", "1")})), &[]).await.succeeds();
    lab.stack(&["state", "forget", "Inner"]).await.succeeds();
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    assert_eq!(lab.inventory().await.names(), ["parameter note"]);
}

#[tokio::test]
async fn no_rollback_revert_or_move_makes_it_again_and_its_readers_keep_its_values() {
    let lab = Lab::new().await;
    lab.deploy(linked("1"), &[]).await.succeeds();
    let first = value_of(&lab, "link").await;
    lab.deploy(linked("2"), &[]).await.succeeds();
    let second = value_of(&lab, "link").await;
    let before = lab.inventory().await;
    lab.stack(&["state", "forget", "News"]).await.succeeds();

    // The second of these makes a new topic, which its rollback deletes.
    for attempt in [template(json!({"Link": parameter("link", "3")})), linked("3"), setting("3")] {
        lab.deploy(failing(&lab, &attempt), &[]).await.exits(1).says("was rolled back");
        assert_eq!(value_of(&lab, "link").await, second);
        assert_eq!(lab.inventory().await.names(), before.names());
    }
    lab.aws("ssm", "DeleteParameter", json!({"Name": "link"})).await;
    lab.stack(&["drift", "--revert"]).await.succeeds();
    assert_eq!(value_of(&lab, "link").await, second);
    let back = lab.stack(&["rollback", "--to", "1"]).await.succeeds().says("News is left out");
    changes(&back, &[("Link", "update")]);
    assert_eq!(value_of(&lab, "link").await, first);
    assert_eq!(lab.inventory().await.names(), before.names());
}

#[tokio::test]
async fn a_move_leaves_it_out_and_a_return_to_an_earlier_revision_does_not_take_it_back() {
    let lab = Lab::new().await;
    lab.deploy(linked("1"), &[]).await.succeeds();
    lab.stack(&["state", "forget", "News"]).await.succeeds();
    changes(&lab.stack(&["state", "move", "Link", "Moved"]).await.succeeds(), &[("Moved", "move")]);
    lab.deploy(setting("1"), &[]).await.succeeds();
    let back = lab.stack(&["rollback", "--to", "1"]).await.succeeds();
    changes(&back, &[("Link", "create"), ("Setting", "delete")]);
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    assert_eq!(lab.inventory().await.names().len(), 1);
}
