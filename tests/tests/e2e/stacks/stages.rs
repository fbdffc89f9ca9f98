//! A stage that deployments name has the template's settings and serves the right one, also where stacks share it.

use std::collections::BTreeSet;

use backstay_tests::http::{Request, Response};
use backstay_tests::{Lab, Run, emulator};
use serde_json::{Value, json};

use super::{failing, resource, template, with};

struct Gateway {
    lab: Lab,
    api: Value,
}

impl Gateway {
    async fn rest() -> Self {
        let lab = Lab::new().await;
        let api = lab.aws("apigateway", "CreateRestApi", json!({"name": "shop"})).await["id"].take();
        Self { lab, api }
    }

    /// A template with a deployment to each stage, whose description is its logical id.
    fn release(&self, name: &str, stages: &[&str], settings: Option<&Value>) -> Value {
        let deployment = |stage: &&str| {
            let id = format!("{name}{stage}");
            let mut properties = json!({"RestApiId": self.api, "Description": id, "StageName": stage});
            if let Some(settings) = settings {
                properties["StageDescription"] = settings.clone();
            }
            (id, resource("ApiGateway::Deployment", properties))
        };
        template(stages.iter().map(deployment).collect())
    }

    async fn deploy(&self, stack: &str, template: &Value) -> Run {
        let file = format!("{stack}.json");
        self.lab.write(&file, template);
        self.lab.run(&["deploy", &file, "--stack-name", stack]).await
    }

    async fn destroy(&self, stack: &str) {
        self.lab.run(&["destroy", "--yes", "--stack-name", stack]).await.succeeds();
    }

    /// The description of what each stage serves.
    async fn served(&self) -> Vec<String> {
        let stages = self.lab.aws("apigateway", "GetStages", json!({"restApiId": self.api})).await;
        let mut served = Vec::new();
        for stage in stages["item"].as_array().unwrap() {
            let address = json!({"restApiId": self.api, "deploymentId": stage["deploymentId"]});
            let deployment = self.lab.aws("apigateway", "GetDeployment", address).await;
            let name = deployment["description"].as_str().unwrap();
            assert!(name.ends_with(stage["stageName"].as_str().unwrap()), "{stage} serves {name}");
            served.push(name.to_owned());
        }
        served.sort();
        served
    }

    async fn settings(&self) -> Value {
        let live = self.lab.aws("apigateway", "GetStage", json!({"restApiId": self.api, "stageName": "live"})).await;
        let arn = format!("arn:aws:apigateway:us-east-1::/restapis/{}/stages/live", self.api.as_str().unwrap());
        let tags = self.lab.aws("apigateway", "GetTags", json!({"resourceArn": arn})).await;
        let methods = live["methodSettings"].as_object().unwrap().iter();
        json!({
            "variables": live["variables"],
            "traces": live["tracingEnabled"],
            "logs": live["accessLogSettings"]["format"],
            "canary": live["canarySettings"].is_object(),
            "methods": methods.map(|(key, it)| (key.trim_start_matches('/'), it["loggingLevel"].clone())).collect::<Value>(),
            "team": tags["tags"]["team"],
        })
    }
}

/// Stage descriptions, each with what a stage then has.
fn descriptions() -> [(Option<Value>, Value); 3] {
    let full = json!({
        "Variables": {"one": "a", "both": "a"}, "TracingEnabled": true, "LoggingLevel": "INFO",
        "AccessLogSetting": {"DestinationArn": "arn:aws:logs:us-east-1:1:log-group:a", "Format": "$context.requestId"},
        "CanarySetting": {"StageVariableOverrides": {"one": "c"}}, "Tags": [{"Key": "team", "Value": "a"}],
    });
    let all = json!({
        "variables": {"one": "a", "both": "a"}, "traces": true, "logs": "$context.requestId", "canary": true,
        "methods": {"*/*": "INFO"}, "team": "a",
    });
    let nothing = json!({"variables": {}, "traces": false, "logs": null, "canary": false, "methods": {}, "team": null});
    let method = json!({"ResourcePath": "/~1a", "HttpMethod": "GET", "LoggingLevel": "ERROR"});
    let other = json!({"Variables": {"two": "b", "both": "b"}, "MethodSettings": [method]});
    let some =
        with(with(nothing.clone(), "variables", other["Variables"].clone()), "methods", json!({"a/GET": "ERROR"}));
    [(Some(full), all), (Some(other), some), (None, nothing)]
}

#[tokio::test]
async fn a_stage_has_just_the_settings_of_its_template_after_a_deploy_and_after_a_rollback() {
    for names in [["Same"; 3], ["First", "Second", "Third"]] {
        let (gateway, descriptions) = (Gateway::rest().await, descriptions());
        let release = |index: usize| gateway.release(names[index], &["live"], descriptions[index].0.as_ref());
        let is_at = async |index: usize| {
            assert_eq!(gateway.served().await, [format!("{}live", names[index])]);
            assert_eq!(gateway.settings().await, descriptions[index].1, "{}", names[index]);
        };
        for index in 0..3 {
            gateway.deploy("shop", &release(index)).await.succeeds();
            is_at(index).await;
            gateway.deploy("shop", &failing(&gateway.lab, &release((index + 1) % 3))).await.exits(1);
            is_at(index).await;
        }
        gateway.lab.run(&["rollback", "--to", "1", "--stack-name", "shop"]).await.succeeds();
        is_at(0).await;
        gateway.destroy("shop").await;
        assert!(gateway.served().await.is_empty());
    }
}

#[tokio::test]
async fn a_stack_leaves_shared_stages_to_the_others_and_the_last_one_deletes_them() {
    for order in [["users", "orders"], ["orders", "users"]] {
        let gateway = Gateway::rest().await;
        for (stack, name) in [("orders", "Orders"), ("users", "Users1"), ("users", "Users2"), ("users", "Users3")] {
            let own = json!({"Variables": {stack: name}});
            gateway.deploy(stack, &gateway.release(name, &["live", "test"], Some(&own))).await.succeeds();
        }
        assert_eq!(gateway.settings().await["variables"], json!({"orders": "Orders", "users": "Users3"}));
        gateway.destroy(order[0]).await;
        let left = if order[1] == "orders" { ["Orderslive", "Orderstest"] } else { ["Users3live", "Users3test"] };
        assert_eq!(gateway.served().await, left);
        gateway.destroy(order[1]).await;
        assert!(gateway.served().await.is_empty());
    }
}

#[tokio::test]
async fn a_deployment_that_is_moved_to_another_stacks_stage_gives_it_back_in_a_rollback() {
    let gateway = Gateway::rest().await;
    gateway.deploy("orders", &gateway.release("Orders", &["live"], None)).await.succeeds();
    let mut users = gateway.release("Users", &["test"], None);
    gateway.deploy("users", &users).await.succeeds();
    users["Resources"]["Userstest"]["Properties"]["StageName"] = "live".into();
    gateway.deploy("users", &failing(&gateway.lab, &users)).await.exits(1);
    assert_eq!(gateway.served().await, ["Orderslive", "Userstest"]);
}

fn http_api(stage: Value) -> Value {
    let stage = with(with(stage, "ApiId", json!({"Ref": "Api"})), "StageName", "live");
    let api = resource("ApiGatewayV2::Api", json!({"Name": "shop", "ProtocolType": "HTTP"}));
    let resources = template(json!({"Api": api, "Stage": resource("ApiGatewayV2::Stage", stage)}));
    with(resources, "Outputs", json!({"Api": {"Value": {"Ref": "Api"}}}))
}

#[tokio::test]
async fn a_rollback_gives_an_http_stage_back_to_the_deployment_that_it_served() {
    let lab = Lab::new().await;
    let mut stack = http_api(json!({"DeploymentId": {"Ref": "First"}}));
    let api = json!({"ApiId": {"Ref": "Api"}});
    stack["Resources"]["First"] = resource("ApiGatewayV2::Deployment", api.clone());
    let address = json!({"ApiId": lab.deploy(&stack, &[]).await.succeeds().output("Api"), "StageName": "live"});
    let served = async || lab.aws("apigatewayv2", "GetStage", address.clone()).await["DeploymentId"].take();
    let first = served().await;

    stack["Resources"]["Second"] =
        resource("ApiGatewayV2::Deployment", with(api, "StageName", json!({"Ref": "Stage"})));
    lab.deploy(&stack, &["--no-commit"]).await.succeeds();
    // AWS does this as part of `CreateDeployment`, and the emulator does not.
    let all = lab.aws("apigatewayv2", "GetDeployments", json!({"ApiId": address["ApiId"]})).await;
    let second = all["Items"].as_array().unwrap().iter().map(|it| &it["DeploymentId"]).find(|id| **id != first);
    lab.aws("apigatewayv2", "UpdateStage", with(address.clone(), "DeploymentId", second.unwrap().clone())).await;
    assert_ne!(served().await, first);

    lab.stack(&["rollback", "--uncommitted"]).await.succeeds();
    assert_eq!(served().await, first);
}

#[tokio::test]
async fn a_rollback_lifts_the_limits_that_it_put_on_an_http_stage() {
    let lab = Lab::new().await;
    let stage = |route: Value| json!({"RouteSettings": {"GET /a": route}});
    let open = json!({"DetailedMetricsEnabled": true});
    let api = lab.deploy(http_api(stage(open.clone())), &[]).await.succeeds().output("Api");
    let account = json!({"throttleSettings": {"burstLimit": 700, "rateLimit": 900.0}});
    lab.proxy.on("apigateway:GET /account").always().answer(Response::json(200, &account));

    let limited = stage(with(open, "ThrottlingRateLimit", 1));
    let limited = with(limited, "DefaultRouteSettings", json!({"ThrottlingBurstLimit": 1, "ThrottlingRateLimit": 1}));
    lab.deploy(failing(&lab, &http_api(limited)), &[]).await.exits(1);
    let live = lab.aws("apigatewayv2", "GetStage", json!({"ApiId": api, "StageName": "live"})).await;
    assert_eq!(live["DefaultRouteSettings"], json!({"ThrottlingBurstLimit": 700, "ThrottlingRateLimit": 900.0}));
    // AWS merges a route's settings, where the emulator replaces them.
    assert_eq!(lab.proxy.calls("*:DELETE */routesettings/*").len(), 1);
    assert_eq!(live["RouteSettings"]["GET /a"], json!({"DetailedMetricsEnabled": true}));
    lab.stack(&["drift"]).await.succeeds();
}

/// Asserts that the stage of a REST API has just these paths, and that a request to each gets `answer`. The emulator
/// routes by the API as it is now, so the paths are those of the deployment that the stage serves.
pub async fn serves(lab: &Lab, api: &str, stage: &str, paths: &[&str], answer: &str) {
    let live = lab.aws("apigateway", "GetStage", json!({"restApiId": api, "stageName": stage})).await;
    let address = json!({"restApiId": api, "deploymentId": live["deploymentId"], "embed": ["apisummary"]});
    let deployment = lab.aws("apigateway", "GetDeployment", address).await;
    let served: BTreeSet<&str> = deployment["apiSummary"].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(served, paths.iter().copied().collect());
    for path in paths {
        let target = format!("/_aws/execute-api/{api}/{stage}{path}");
        let request = Request { method: "GET".into(), target, headers: Vec::new(), body: Vec::new() };
        let reply = request.send(emulator().await.trim_start_matches("http://")).unwrap();
        assert_eq!(String::from_utf8_lossy(&reply.body), answer, "GET {path}");
    }
}

/// The revisions of an app: what its code answers, and its paths. The first change is of the code alone.
pub const RELEASES: [(&str, &[&str]); 3] =
    [("one", &["/orders", "/legacy"]), ("two", &["/orders", "/legacy"]), ("three", &["/orders", "/users"])];
