//! The CDK asks for a new version or deployment by changing only its logical id.

use backstay_tests::{Lab, Run};
use serde_json::json;

use super::{lab_with_cdk, run};
use crate::stacks::stages::{RELEASES, serves};

const APP: &str = r#"
const { App, CfnOutput, Stack, aws_apigateway: apigateway, aws_lambda: lambda } = require("aws-cdk-lib");
const stack = new Stack(new App(), "Shop");
const shop = new lambda.Function(stack, "Shop", {
  runtime: lambda.Runtime.PYTHON_3_12,
  code: lambda.Code.fromAsset("src"),
  handler: "app.handler",
});
const live = new apigateway.LambdaIntegration(shop.addAlias("live"));
const api = new apigateway.RestApi(stack, "Api", { cloudWatchRole: false });
for (const path of require("./paths.json")) api.root.resourceForPath(path).addMethod("GET", live);
new CfnOutput(stack, "ApiId", { value: api.restApiId });
"#;

async fn release(lab: &Lab, (answer, paths): (&str, &[&str]), flags: &[&str]) -> Run {
    lab.write("src/app.py", format!("def handler(event, context): return {{'statusCode': 200, 'body': '{answer}'}}\n"));
    lab.write("paths.json", json!(paths));
    run(lab, &[&["deploy"], flags].concat()).await
}

#[tokio::test]
async fn a_rest_api_answers_with_the_code_and_the_routes_of_each_revision_and_of_each_rollback() {
    let Some(lab) = lab_with_cdk().await else { return };
    lab.write("cdk.json", json!({"app": "node app.js"}));
    lab.write("app.js", APP);
    let mut api = String::new();
    for (answer, paths) in RELEASES {
        api = release(&lab, (answer, paths), &[]).await.succeeds().output("ApiId");
        serves(&lab, &api, "prod", paths, answer).await;
    }
    let [_, second, third] = RELEASES;
    release(&lab, ("four", &["/carts"]), &["--verify", "false"]).await.exits(1);
    serves(&lab, &api, "prod", third.1, third.0).await;

    run(&lab, &["rollback", "--to", "previous"]).await.succeeds();
    serves(&lab, &api, "prod", second.1, second.0).await;
    run(&lab, &["drift"]).await.succeeds();

    run(&lab, &["destroy", "--yes"]).await.succeeds();
    assert!(lab.try_aws("apigateway", "GetRestApi", json!({"restApiId": api})).await.is_err());
}
