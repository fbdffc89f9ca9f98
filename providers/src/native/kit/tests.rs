use super::mapper::Mapper;
use super::*;

fn input(service: &str, operation: &str) -> &'static Shape {
    Model::load(service).unwrap().operation(operation).unwrap().input
}

fn reconciled(mut live: Value, template: &Value, defaults: &Value) -> Value {
    defaults::reconcile(&mut live, template, defaults);
    live
}

#[test]
fn members_match_in_any_case_and_values_take_the_kind_of_their_shape() {
    let properties =
        json!({"LogGroupName": 7, "DeletionProtectionEnabled": "True", "Tags": [{"Key": "a", "Value": 1}]});
    let (request, refused) = Mapper::fit(&properties, input("logs", "CreateLogGroup"), &[]);
    assert_eq!(request, json!({"logGroupName": "7", "deletionProtectionEnabled": true, "tags": {"a": "1"}}));
    assert!(refused.is_empty());
}

#[test]
fn a_document_becomes_text_with_its_numbers_as_they_were_spelt() {
    let (request, _) = Mapper::fit(&json!({"EventPattern": {"n": [7, 7.0]}}), input("events", "PutRule"), &[]);
    assert_eq!(request["EventPattern"], r#"{"n":[7,7.0]}"#);
}

#[test]
fn a_leaf_without_a_member_is_refused_at_any_depth_but_an_unknown_value_is_not() {
    let target = json!({"Id": "a", "RetryPolicy": {"Jitter": {"Low": 1}}, "EcsParameters": backstay_engine::value::marker::UNKNOWN});
    let (_, refused) = Mapper::fit(&json!({"Targets": [target], "Colour": []}), input("events", "PutTargets"), &[]);
    assert_eq!(Vec::from_iter(refused), ["Colour", "Targets.RetryPolicy.Jitter.Low"]);
}

#[test]
fn renames_work_in_both_directions_and_a_reply_loses_what_no_request_has() {
    let renames = &[("WebsiteConfiguration.IndexDocument", "IndexDocument.Suffix"), ("BucketName", "Bucket")];
    let (properties, shape) =
        (json!({"BucketName": "b", "WebsiteConfiguration": {"IndexDocument": "i"}}), input("s3", "PutBucketWebsite"));
    let (mut request, _) = Mapper::fit(&properties, shape, renames);
    assert_eq!(request, json!({"Bucket": "b", "WebsiteConfiguration": {"IndexDocument": {"Suffix": "i"}}}));
    request.set("Status", "ACTIVE");
    assert_eq!(spelling::spell(&request, shape, renames, ""), properties);
}

#[test]
fn a_read_hides_a_default_only_where_the_template_is_silent() {
    let defaults = json!({"Delay": 0, "Timeout": 30, "Size": 1, "Fifo": false, "Rules": [{"Id": ANY}]});
    let live = json!({"Delay": "0", "Timeout": "30", "Size": "2", "Note": "", "Rules": [{"Id": "x9", "Days": 1}]});
    let template = json!({"Timeout": 30, "Fifo": false, "Rules": [{"Days": 1}]});
    assert_eq!(reconciled(live, &template, &defaults), merged(&template, &json!({"Size": 2})));
}

#[test]
fn a_read_answers_in_the_templates_spelling_only_when_the_meaning_is_the_same() {
    let template = json!({"Date": "2030-01-01T00:00:00.000Z", "Policy": "{ \"a\": 1 }", "Pattern": {"a": 1}});
    let same = json!({"Date": "2030-01-01T00:00:00Z", "Policy": "{\"a\":1}", "Pattern": "{\"a\":1}"});
    assert_eq!(reconciled(same, &template, &Value::Null), template);
    let other = json!({"Date": "2031-01-01T00:00:00Z", "Policy": "{\"a\":2}", "Pattern": {"a": 2}});
    assert_eq!(reconciled(other.clone(), &template, &Value::Null), other);
}

#[test]
fn a_delta_has_what_changed_with_defaults_for_what_was_removed() {
    let change = Change {
        old: json!({"A": 1, "B": 2, "Log": {"Format": "JSON", "Group": "g"}}),
        new: json!({"A": 1, "Log": {"Group": "g"}}),
    };
    let defaults = json!({"A": 0, "B": 0, "Log": {"Format": "Text", "Group": "d"}});
    assert_eq!(change.delta(&["A", "B", "Log"], &defaults), json!({"B": 0, "Log": {"Format": "Text", "Group": "g"}}));
}

#[test]
fn a_statement_is_recognised_after_the_service_has_respelt_it() {
    let written =
        json!({"Statement": {"Effect": "Allow", "Principal": {"AWS": ["111122223333"]}, "Action": ["s3:GetObject"]}});
    let live = |principal: &str| {
        json!({
            "Statement": [{"Sid": "", "Effect": "Allow", "Principal": {"AWS": principal}, "Action": "s3:GetObject"}],
        })
    };
    assert_eq!(document::without(&live("arn:aws:iam::111122223333:root"), &[&written]), None);
    assert_eq!(document::without(&live("AROAEXAMPLEDELETED"), &[&written]), None);
    let foreign = live("arn:aws:iam::444455556666:root");
    assert_eq!(document::without(&foreign, &[&written]), Some(foreign));
}
