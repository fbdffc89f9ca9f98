use serde_json::json;

use super::*;

/// Each as whether it broadens, and its words.
fn changes(resource_type: &str, before: &Value, after: &Value) -> Vec<(bool, String)> {
    let words = |each: Access| {
        let lists = [&each.actions[..], &each.resources, &each.principals, each.condition.as_slice()].concat();
        (each.broadens(), format!("{} {} {}", if each.added { '+' } else { '-' }, each.effect, lists.join(" ")))
    };
    between(resource_type, before.as_object(), after.as_object()).into_iter().map(words).collect()
}

fn policies(before: &Value, after: &Value) -> Vec<(bool, String)> {
    let [before, after] = [before, after].map(|statements| json!({"KeyPolicy": {"Statement": statements}}));
    changes("AWS::KMS::Key", &before, &after)
}

fn allow(actions: &[&str], resources: &[&str]) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resources})
}

#[test]
fn only_what_is_new_is_listed_however_statements_are_grouped() {
    let both = allow(&["a", "b"], &["x", "y"]);
    assert_eq!(policies(&both, &json!([allow(&["b"], &["y", "x"]), allow(&["a"], &["x", "y"])])), []);
    assert_eq!(policies(&both, &allow(&["a", "b", "c"], &["x", "y"])), [(true, "+ allow c x y".into())]);
    assert_eq!(policies(&both, &allow(&["a", "b"], &["x"])), [(false, "- allow a b y".into())]);
}

#[test]
fn dropping_a_denial_a_condition_or_a_boundary_broadens() {
    let denial = json!({"Effect": "Deny", "NotAction": ["b", "a"], "Principal": {"AWS": "*"}});
    assert_eq!(policies(&denial, &json!([])), [(true, "- deny all but a, b AWS:*".into())]);
    let mut limited = allow(&["a"], &["x"]);
    limited["Condition"] = json!({"Bool": {"tls": true}});
    assert_eq!(policies(&limited, &allow(&["a"], &["x"]))[0], (true, "+ allow a x".into()));
    let bounded = json!({"PermissionsBoundary": "b"});
    assert_eq!(changes("AWS::IAM::Role", &bounded, &json!({})), [(true, "- limit by boundary b".into())]);
}

#[test]
fn a_policy_is_found_in_json_text_and_counts_while_it_is_unknown() {
    let text = json!({"PolicyDocument": json!({"Statement": [allow(&["a"], &["x"])]}).to_string()});
    assert_eq!(changes("AWS::Logs::ResourcePolicy", &Value::Null, &text), [(true, "+ allow a x".into())]);
    let unknown = changes("AWS::Logs::ResourcePolicy", &text, &json!({"PolicyDocument": marker::UNKNOWN}));
    assert_eq!(unknown[0], (true, "+ apply a policy (known after apply)".into()));
}

#[test]
fn a_secret_that_changes_is_seen_and_not_shown() {
    let [old, new] = ["old", "new"].map(|sealed| {
        json!({"Effect": "Allow", "Action": "a", "Principal": {"AWS": format!("{}{sealed}}}}}", marker::SEALED)}})
    });
    assert_eq!(policies(&old, &new), [(true, "+ allow a AWS:****".into()), (false, "- allow a AWS:****".into())]);
}

#[test]
fn firewall_rules_and_lambda_permissions_count() {
    let rule = json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "0.0.0.0/0", "Description": "ssh"});
    let group = changes("AWS::EC2::SecurityGroup", &json!({}), &json!({"SecurityGroupIngress": [rule]}));
    assert_eq!(group, [(true, "+ let in tcp 22 0.0.0.0/0".into())]);
    let permission = json!({"Action": "invoke", "FunctionName": "f", "Principal": "s3", "SourceArn": "b"});
    let added = changes("AWS::Lambda::Permission", &Value::Null, &permission);
    assert_eq!(added, [(true, r#"+ allow invoke f s3 {"SourceArn":"b"}"#.into())]);
}
