//! Stages and deployments of HTTP and WebSocket APIs.

use super::{emptying, spec};
use crate::native::apigateway::{TAGGING, tagged};
use crate::native::kit::*;

pub const STAGE: Resource = Resource {
    claim: Some((ClaimKind::Name, "stage name", &["ApiId", "StageName"])),
    defaults: |properties| {
        let routes: Value = properties["RouteSettings"].entries().map(|(key, _)| (key, route_defaults())).collect();
        json!({
            "AutoDeploy": false, "DefaultRouteSettings": route_defaults(), "DeploymentId": ANY, "RouteSettings": routes,
        })
    },
    from_api: |spelt, live, template| {
        // A log group's ARN is stored without its `:*`.
        let stated = &template["AccessLogSettings"]["DestinationArn"];
        if stated.text().strip_suffix(":*").is_some_and(|bare| live["AccessLogSettings"]["DestinationArn"] == bare) {
            spelt.set("AccessLogSettings", merged(&live["AccessLogSettings"], &json!({"DestinationArn": stated})));
        }
    },
    tag_target: |kit, it| tagged(kit, &["apis", it["ApiId"].text(), "stages", it["StageName"].text()]),
    steps: &Stage,
    ..Resource::new(
        Spec { tagging: TAGGING, ..spec(&["CreateStage"]) },
        ["CreateStage", "GetStage", "UpdateStage", "DeleteStage"],
        &[given("ApiId"), given("StageName")],
    )
};

/// No call takes a limit away, and a limit of zero would refuse every request.
fn route_defaults() -> Value {
    json!({
        "DataTraceEnabled": false, "DetailedMetricsEnabled": false, "LoggingLevel": "OFF",
        "ThrottlingBurstLimit": ANY, "ThrottlingRateLimit": ANY,
    })
}

struct Stage;

#[async_trait]
impl Steps for Stage {
    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        let mut rest = emptying(change, &["StageVariables"]);
        if rest.new["AccessLogSettings"].is_null() && !rest.old.pull("AccessLogSettings").is_null() {
            site.remove("DeleteAccessLogSettings", json!({})).await?;
        }
        for route in change.at("RouteSettings").removed_keys() {
            site.remove("DeleteRouteSettings", json!({"RouteKey": route})).await?;
        }
        site.update(&rest).await
    }
}

pub const DEPLOYMENT: Resource = Resource {
    listing: listed("GetDeployments", &["Description"]),
    status: |live| match live["DeploymentStatus"].text() {
        "PENDING" => Status::Changing,
        "FAILED" => Status::Failed(live["DeploymentStatusMessage"].to_text()),
        _ => Status::Ready,
    },
    steps: &Deployment,
    ..Resource::new(
        spec(&["CreateDeployment"]),
        ["CreateDeployment", "GetDeployment", "UpdateDeployment", "DeleteDeployment"],
        &[given("ApiId"), made("DeploymentId")],
    )
};

struct Deployment;

#[async_trait]
impl Steps for Deployment {
    async fn find(&self, site: &Site, new: &Value) -> Result<Vec<Value>> {
        Ok(site.find(new).await?.into_iter().filter(|live| !live["AutoDeployed"].is_true()).collect())
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        if change.touches("Description") {
            site.update(change).await?;
        }
        if let Some(stage) = change.changed("StageName").filter(|stage| !stage.is_blank()) {
            site.call("UpdateStage", json!({"StageName": stage})).await?;
        }
        Ok(())
    }
}
