//! Protection belongs to a logical id.

use backstay_tests::Lab;
use serde_json::{Value, json};

use super::{nested, setting};
use crate::stacks::{failing, parameter, template};

#[tokio::test]
async fn a_nested_stack_protects_what_is_in_it_now_and_later_until_that_is_lifted() {
    let lab = Lab::new().await;
    let holding = |ids: &[&str]| {
        let inner: Value = ids.iter().map(|id| (*id, parameter(id, "1"))).collect();
        template(json!({"Data": nested(&lab, inner)}))
    };
    lab.deploy(holding(&["A", "B"]), &[]).await.succeeds();
    lab.stack(&["protect", "Data"]).await.succeeds();
    lab.deploy(holding(&["B"]), &[]).await.exits(1).says("`Data/A` is protected");
    lab.deploy(failing(&lab, &holding(&["A", "B", "C"])), &[]).await.exits(1).says("was rolled back");
    lab.deploy(holding(&["A", "B", "C"]), &[]).await.succeeds();
    lab.deploy(holding(&["A", "B"]), &[]).await.exits(1).says("`Data/C` is protected");
    lab.stack(&["unprotect", "Data/C"]).await.succeeds();
    lab.deploy(holding(&["A", "B"]), &[]).await.succeeds();
    lab.deploy(holding(&["A"]), &[]).await.exits(1).says("`Data/B` is protected");
    lab.stack(&["unprotect", "Data"]).await.succeeds();
    lab.stack(&["destroy", "--yes"]).await.succeeds();
}

#[tokio::test]
async fn protection_outlives_every_way_of_making_a_resource_again_and_follows_a_move() {
    let lab = Lab::new().await;
    lab.deploy(setting("1"), &[]).await.succeeds();
    lab.stack(&["protect", "Setting"]).await.succeeds();
    for way in [&["drift", "--revert"][..], &["drift", "--accept"], &["state", "forget", "Setting"]] {
        lab.aws("ssm", "DeleteParameter", json!({"Name": "setting"})).await;
        lab.stack(way).await.succeeds();
        lab.deploy(setting("1"), &[]).await.succeeds();
        lab.stack(&["destroy", "--yes"]).await.exits(1).says("`Setting` is protected");
    }
    lab.stack(&["state", "move", "Setting", "Moved"]).await.succeeds();
    let both = json!({"Moved": parameter("setting", "1"), "Setting": parameter("other", "1")});
    lab.deploy(template(both), &[]).await.succeeds();
    lab.stack(&["destroy", "--yes"]).await.exits(1).says("`Moved` is protected");
    lab.stack(&["unprotect", "Moved"]).await.succeeds();
    lab.stack(&["destroy", "--yes"]).await.succeeds();
}
