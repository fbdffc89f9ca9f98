//! Each way of saving a file gives the clean file's result, or a message that names the cause.

use backstay_tests::Lab;
use serde_json::json;

use super::{including, nesting, plan};
use crate::stacks::{parameter, template, value_of};

const GREETING: &str = "Parameters:\n  Who: {Type: String}\nResources:\n  Note:\n    Type: AWS::SSM::Parameter\n    \
                        Properties:\n      Name: note\n      Type: String\n      Value: !Sub |-\n        Grüße\n        ${Who}\n";

type Save = fn(&str) -> Vec<u8>;

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(order).collect()
}

const WAYS: [Save; 4] = [
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{text}").into(),
    |text| utf16(text, u16::to_le_bytes),
    |text| utf16(text, u16::to_be_bytes),
];

/// Deploys `path` with the files saved in each way, and expects the parameter `note` to hold `value`.
async fn deploys(files: &[(&str, &str)], args: &[&str], value: &str) {
    for save in WAYS {
        let lab = Lab::new().await;
        for (name, text) in files {
            lab.write(name, "");
            std::fs::write(lab.dir().join(name), save(text)).unwrap();
        }
        lab.stack(&[&["deploy"], args].concat()).await.succeeds();
        assert_eq!(value_of(&lab, "note").await, value);
    }
}

#[tokio::test]
async fn templates_and_both_kinds_of_settings_are_read_in_any_encoding() {
    let own = ("backstay.toml", "template = 'my app/stack.txt'\n[parameters]\n\tWho = 'Zoë'\n");
    deploys(&[("my app/stack.txt", GREETING), own], &[], "Grüße\nZoë").await;
    let sam = ("samconfig.toml", "[default.deploy.parameters]\nparameter_overrides = 'Who=Zoë'\n");
    deploys(&[("template.json", GREETING), sam], &[], "Grüße\nZoë").await;
}

#[tokio::test]
async fn nested_and_included_files_are_read_in_any_encoding() {
    let (top, child) = (nesting("my parts/child one"), including("a value.json"));
    let files = [("template.yaml", &*top), ("my parts/child one", &child), ("my parts/a value.json", "|-\n  é\n  b\n")];
    deploys(&files, &[], "é\nb").await;
}

#[tokio::test]
async fn a_cdk_app_and_its_assembly_are_read_in_any_encoding() {
    let stack = json!({"type": "aws:cloudformation:stack", "properties": {"templateFile": "one.json"}});
    let manifest = format!("{:#}", json!({"version": "36.0.0", "artifacts": {"One": stack}}));
    let one = format!("{:#}", template(json!({"Note": parameter("note", "é")}))).replace("  ", "\t");
    let files = [("cdk.json", r#"{"app": "my out"}"#), ("my out/manifest.json", &manifest), ("my out/one.json", &one)];
    deploys(&files, &[], "é").await;
}

#[tokio::test]
async fn a_key_that_powershell_wrote_is_read() {
    let key = ("key", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n");
    let secret = GREETING.replace("{Type: String}", "{Type: String, NoEcho: true}");
    deploys(&[("template.yaml", &secret), key], &["-pWho=nobody"], "Grüße\nnobody").await;
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_with_its_cause() {
    let lab = Lab::new().await;
    let cases: [(&str, &[u8], &str); 11] = [
        ("template.yaml", b"// mine\n{\n\"Resources\": {}\n}", "no comments"),
        ("template.yaml", b"```yaml\nResources: {}\n```\n", "Markdown"),
        (
            "template.yaml",
            "Resources:\n  A:\n    Type:\u{a0}AWS::SQS::Queue\n    Properties: {}\n".as_bytes(),
            "no-break",
        ),
        ("template.yaml", b"Resources:\n\tA:\n\t\tType: AWS::SQS::Queue\n", "indented with tabs"),
        ("template.yaml", b"Resources:\n  A:\n    Type: AWS::SQS::Queue\n\tCondition: B\n", "indented with tabs"),
        ("template.yaml", b"{\"Resources\": {},\n}", "no comma after the last"),
        ("template.yaml", b"{\n// mine\n\"Resources\": {}}", "no comments"),
        ("template.yaml", "{“Resources”: {}}".as_bytes(), "straight double quotes"),
        ("template.yaml", b"Resources: {}\nDescription: Gr\xfc\xdfe", "not UTF-8 text (line 2)"),
        ("template.yaml", b"R\0e\0s\0", "save it as UTF-8"),
        ("backstay.toml", b"# Gr\xfc\xdfe", "backstay.toml is not UTF-8 text (line 1)"),
    ];
    for (name, bytes, cause) in cases {
        std::fs::write(lab.dir().join(name), bytes).unwrap();
        plan(&lab, &[]).await.exits(1).says(cause);
    }
}
