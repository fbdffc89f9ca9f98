//! What other resources do to an API or a stage, as a read of it shows.

use super::imported::EDITED;
use crate::native::kit::declarer::*;
use crate::native::kit::*;

const ROUTES: List = List { holder_type: "AWS::ApiGateway::RestApi", name: "routes" };
const CANARY: List = List { holder_type: "AWS::ApiGateway::Stage", name: "canary" };

/// The types that put on either kind of API what an import would take away.
const PARTS: [&str; 9] = [
    "Authorizer",
    "DocumentationPart",
    "GatewayResponse",
    "Integration",
    "Method",
    "Model",
    "RequestValidator",
    "Resource",
    "Route",
];

pub fn of_api(it: &Declarer) -> Vec<Member> {
    it.identifier().and_then(|api| it.stating(&[EDITED], ROUTES.sole(api))).into_iter().collect()
}

pub fn is_part(type_name: &str) -> bool {
    type_name.starts_with("AWS::ApiGateway") && PARTS.contains(&last_segment(type_name))
}

/// An API that other resources add to is not the definition's alone, and importing it again would undo their work.
pub fn of_part(it: &Declarer) -> Vec<Member> {
    vec![Member::new(ROUTES.sole(it.get("RestApiId").or(it.get("ApiId")).text()), Place::Effect)]
}

fn canary(api: &str, stage: &str, settings: &Value) -> MemberId {
    let mut overrides = json!(settings["StageVariableOverrides"].as_object().cloned().unwrap_or_default());
    overrides.sort_all_objects();
    let share = settings["PercentTraffic"].as_f64().unwrap_or_default();
    CANARY.id(api, [stage, &json!([share, overrides, settings["UseStageCache"] == true]).to_string()])
}

pub fn of_stage(it: &Declarer) -> Vec<Member> {
    let id = |own: &Physical| canary(own.identifier.part(0), own.identifier.part(1), it.get("CanarySetting"));
    it.physical.and_then(|own| it.stating(&["CanarySetting"], id(own))).into_iter().collect()
}

/// A deployment with `DeploymentCanarySettings` makes itself the canary of its stage.
pub fn of_deployment(it: &Declarer) -> Vec<Member> {
    let settings = it.get("DeploymentCanarySettings");
    let id = || canary(it.text("RestApiId"), it.text("StageName"), settings);
    settings.is_object().then(|| Member::new(id(), Place::Effect)).into_iter().collect()
}
