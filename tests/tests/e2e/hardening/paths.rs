//! Names stay in the state folder, and a template's paths in its project.

use std::os::unix::fs::symlink;

use backstay_tests::{Lab, Run, Spawned};
use serde_json::{Value, json};

use super::{including, nesting, plan};
use crate::stacks::{parameter, queue, resource, template, writes};

const OUTSIDE: &str = "outside the project";

fn layer(content: &str) -> String {
    template(json!({"Layer": resource("Lambda::LayerVersion", json!({"Content": content}))})).to_string()
}

/// Runs in `app`, beside `private`.
async fn in_app(lab: &Lab, args: &[&str]) -> Run {
    Spawned::start(lab.command(args).current_dir(lab.dir().join("app"))).wait().await
}

async fn lab_with_neighbour() -> Lab {
    let lab = Lab::new().await;
    lab.write("private/child.yaml", template(json!({"Jobs": queue("jobs")})));
    lab.write("private/value.txt", "hunter2");
    lab.write("app/code/index.py", "");
    symlink("../private", lab.dir().join("app/door")).unwrap();
    lab
}

#[tokio::test]
async fn a_path_leaves_the_project_only_where_it_is_allowed() {
    let lab = lab_with_neighbour().await;
    symlink("../../private/value.txt", lab.dir().join("app/code/data")).unwrap();
    let absolute = lab.dir().join("private").display().to_string();
    let mut templates = vec![layer("code")];
    for folder in ["../private", "door", &absolute] {
        templates.extend([
            layer(folder),
            nesting(&format!("{folder}/child.yaml")),
            including(&format!("{folder}/value.txt")),
        ]);
    }
    for text in templates {
        lab.write("app/template.yaml", text);
        let refused = in_app(&lab, &["deploy"]).await.exits(1).says(OUTSIDE).says("--allow-path");
        assert!(!refused.to_string().contains("hunter2"));
        in_app(&lab, &["plan", "--offline", "--allow-path", "../private"]).await.succeeds();
    }
    assert_eq!(writes(&lab), [""; 0]);
    in_app(&lab, &["plan", "--offline", "--allow-path", "nowhere"]).await.exits(2).says("nowhere");
}

#[tokio::test]
async fn the_project_is_the_working_folder_or_the_repository_but_never_the_home_folder() {
    let lab = lab_with_neighbour().await;
    lab.write("app/template.yaml", layer("../private"));
    plan(&lab, &["app"]).await.succeeds();
    lab.write(".git/HEAD", "");
    in_app(&lab, &["plan", "--offline"]).await.succeeds();
    let at_home = Spawned::start(lab.command(&["plan", "app", "--offline"]).env("HOME", lab.dir())).wait().await;
    at_home.exits(1).says(OUTSIDE);
}

#[tokio::test]
async fn the_key_is_no_part_of_a_stack() {
    let lab = Lab::new().await;
    lab.write("key", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=");
    for text in [layer("key"), including("key")] {
        lab.write("template.yaml", text);
        plan(&lab, &[]).await.exits(1).says("backstay's own key");
    }
}

#[tokio::test]
async fn an_assembly_cannot_reach_past_its_folder() {
    let lab = lab_with_neighbour().await;
    lab.write("private/manifest.json", json!({"version": "36.0.0"}));
    lab.write("private/a.nested.template.json", template(json!({})));
    lab.write("app/one.json", template(json!({"Note": parameter("note", "asset.zip")})));
    let deploy = async |more: Value, source: &str| {
        let destinations =
            json!({"here": {"bucketName": "cdk-q1-assets-${AWS::AccountId}-${AWS::Region}", "objectKey": "asset.zip"}});
        let packaging = if source.contains("nested") { "file" } else { "zip" };
        let file = json!({"source": {"path": source, "packaging": packaging}, "destinations": destinations});
        lab.write("app/assets.json", json!({"files": {"a": file}}));
        let mut artifacts = json!({
            "One": {"type": "aws:cloudformation:stack", "dependencies": ["Assets"], "properties": {"templateFile": "one.json"}},
            "Assets": {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}},
        });
        json_patch::merge(&mut artifacts, &more);
        lab.write("app/manifest.json", json!({"version": "36.0.0", "artifacts": artifacts}));
        in_app(&lab, &["deploy"]).await
    };
    for (more, source) in [
        (json!({"One": {"properties": {"templateFile": "../private/child.yaml"}}}), "code"),
        (json!({"One": {"additionalMetadataFile": "door/manifest.json"}}), "code"),
        (json!({"Assets": {"properties": {"file": lab.dir().join("private/manifest.json")}}}), "code"),
        (json!({"Stage": {"type": "cdk:cloud-assembly", "properties": {"directoryName": "../private"}}}), "code"),
        (json!({}), "../private/a.nested.template.json"),
    ] {
        deploy(more, source).await.exits(1).says("leads out of the assembly");
    }
    for source in ["../private", "door", &lab.dir().join("private").display().to_string()] {
        deploy(json!({}), source).await.exits(1).says(OUTSIDE);
    }
    assert_eq!(writes(&lab), [""; 0]);

    symlink("../../private/value.txt", lab.dir().join("app/code/data")).unwrap();
    deploy(json!({}), "code").await.exits(1).says(OUTSIDE);
    assert!(lab.proxy.calls("s3:PUT *asset.zip*").is_empty());
    std::fs::remove_file(lab.dir().join("app/code/data")).unwrap();
    deploy(json!({}), "code").await.succeeds();
    assert_eq!(lab.proxy.calls("s3:PUT *asset.zip*").len(), 1);
}

#[tokio::test]
async fn a_name_or_a_region_cannot_be_a_path() {
    let lab = Lab::new().await;
    lab.write("template.yaml", template(json!({"Jobs": queue("jobs")})));
    for word in ["../up", "..", "/up", "a/b", "a\\b"] {
        lab.run(&["deploy", "--stack-name", word]).await.exits(2).says("a stack name");
        lab.run(&["deploy", "--region", word]).await.exits(2).says("is not a region");
        plan(&lab, &["--local", "--region", word]).await.exits(2).says("is not a region");
    }
    for (file, section) in [("samconfig.toml", "[default.deploy.parameters]"), ("backstay.toml", "")] {
        lab.write(file, format!("{section}\nstack_name = '../up'"));
        lab.run(&["deploy"]).await.exits(1).says("a stack name").says(file);
    }
    assert_eq!(lab.proxy.names(), [""; 0]);
}
