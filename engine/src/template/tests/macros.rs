//! Local paths, and the way through SAM and other macros.

use std::cell::RefCell;

use serde_json::json;

use super::*;
use crate::template::{Artifact, Packaged};

type Requests = Vec<(Json, BTreeMap<String, String>)>;

/// Packages by name, and expands nothing. It notes each request to a macro.
#[derive(Default)]
struct Outside(RefCell<Requests>);

impl Outside {
    fn expand(&self, template: &Json, parameters: &BTreeMap<String, String>) -> Json {
        self.0.borrow_mut().push((template.clone(), parameters.clone()));
        json!({"Resources": template["Resources"]})
    }
}

#[async_trait(?Send)]
impl Sources for Outside {
    async fn package(&self, path: &str, _: &str, kind: Artifact) -> Result<Packaged, String> {
        Ok(Packaged::S3 { bucket: "b".into(), key: format!("{path} {kind:?}") })
    }

    async fn expand_serverless(
        &self,
        template: &Json,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Json, Vec<(Option<String>, String)>> {
        Ok(self.expand(template, parameters))
    }

    async fn expand_macros(&self, template: &Json, parameters: &BTreeMap<String, String>) -> Result<Json, String> {
        Ok(self.expand(template, parameters))
    }
}

fn through(text: &str, given: &[(&str, &str)]) -> (Result<Blueprint, String>, Requests) {
    let outside = Rc::new(Outside::default());
    let blueprint = compile_with(&parse(text).with_sources(outside.clone()), given, &BTreeMap::new(), &vault());
    (blueprint, outside.0.take())
}

#[test]
fn a_local_path_takes_the_form_of_its_property() {
    for (type_name, written, pointer, packaged) in [
        ("Lambda::LayerVersion", "Content: p", "/Content", json!({"S3Bucket": "b", "S3Key": "p Zip"})),
        ("ApiGateway::RestApi", "BodyS3Location: p", "/BodyS3Location", json!({"Bucket": "b", "Key": "p File"})),
        ("CodeCommit::Repository", "RepositoryName: r, Code: {S3: p}", "/Code/S3/Key", json!("p Zip")),
        ("Glue::Job", "Role: r, Command: {ScriptLocation: p}", "/Command/ScriptLocation", json!("s3://b/p File")),
        ("Glue::Job", "Role: r, Command: {ScriptLocation: 's3://a/p'}", "/Command/ScriptLocation", json!("s3://a/p")),
    ] {
        let text = format!("Resources: {{A: {{Type: 'AWS::{type_name}', Properties: {{{written}}}}}}}");
        assert_eq!(errors(&text), "");
        assert_eq!(properties(&through(&text, &[]).0.unwrap(), "A").pointer(pointer), Some(&packaged));
    }
}

#[test]
fn a_function_has_its_own_code_else_that_of_globals_else_the_templates_folder() {
    let code = |globals: &str, own: &str| {
        let text = format!(
            "Transform: AWS::Serverless-2016-10-31\nGlobals: {{Function: {{{globals}}}}}\n\
             Resources: {{F: {{Type: 'AWS::Serverless::Function', Properties: {{{own}}}}}}}"
        );
        through(&text, &[]).1[0].0["Resources"]["F"]["Properties"]["CodeUri"].clone()
    };
    assert_eq!(code("CodeUri: all", "CodeUri: own"), "s3://b/own Zip");
    assert_eq!(code("CodeUri: all", "Handler: h"), "s3://b/all Zip");
    assert_eq!(code("", "Handler: h"), "s3://b/. Zip");
    assert_eq!(code("CodeUri: all", "InlineCode: x"), Json::Null);
    assert_eq!(code("CodeUri: 's3://a/b'", "Handler: h"), Json::Null);
}

#[test]
fn sam_is_told_no_secret_and_the_macro_after_it_is() {
    let text = "\
Transform: [AWS::LanguageExtensions, AWS::Serverless-2016-10-31, Mine]
Parameters:
  Plain: {Type: CommaDelimitedList, Default: 'a,b'}
  Hidden: {Type: String, NoEcho: true, Default: hunter1}
Resources:
  A:
    Type: AWS::SQS::Queue
    Properties: {DelaySeconds: 1.10, QueueName: !Ref Hidden}
";
    let (blueprint, requests) = through(text, &[("Hidden", "hunter2")]);
    let [sam, other] = &requests[..] else { panic!("{requests:?} and {blueprint:?}") };
    assert!(!format!("{sam:?}").contains("hunter") && sam.1["Plain"] == "a,b");
    assert_eq!((&other.0["Transform"], &*other.1["Hidden"]), (&json!(["Mine"]), "hunter2"));
    let blueprint = blueprint.unwrap();
    let delay = blueprint.resources["A"].properties.get("DelaySeconds").unwrap();
    assert_eq!((delay.scalar(), delay.span.position()), (Some("1.10"), Some((8, 32))));
}
