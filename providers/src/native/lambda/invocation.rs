//! How a function is invoked: by URL, and asynchronously.

use super::spec;
use crate::native::kit::*;

pub const URL: Resource = Resource {
    birth: "FunctionUrl",
    reference: &["FunctionArn"],
    claim: Some((ClaimKind::Slot, "URL of function", &["TargetFunctionArn", "Qualifier"])),
    defaults: |_| json!({"Cors": {"AllowCredentials": false, "MaxAge": 0}, "InvokeMode": "BUFFERED", "Qualifier": ""}),
    steps: &Url,
    ..Resource::new(
        Spec { renames: &[("TargetFunctionArn", "FunctionName")], ..spec(&["CreateFunctionUrlConfig"]) },
        ["CreateFunctionUrlConfig", "GetFunctionUrlConfig", "UpdateFunctionUrlConfig", "DeleteFunctionUrlConfig"],
        &[given("FunctionName").from("TargetFunctionArn"), given("Qualifier")],
    )
};

struct Url;

#[async_trait]
impl Steps for Url {
    /// `Cors` is replaced whole, and only an empty one turns it off.
    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        let settings = change.new.pick(&["AuthType", "Cors", "InvokeMode"]);
        let input = merged(&json!({"Cors": {}, "InvokeMode": "BUFFERED"}), &settings);
        site.call("UpdateFunctionUrlConfig", input).await.map(drop)
    }
}

pub const EVENT_INVOKE_CONFIG: Resource = Resource {
    reference: &["FunctionName", "Qualifier"],
    claim: Some((ClaimKind::Slot, "invoke configuration of function", &["FunctionName", "Qualifier"])),
    overwrites: true,
    defaults: |_| json!({"MaximumEventAgeInSeconds": 21600, "MaximumRetryAttempts": 2}),
    steps: &PutAgain,
    ..Resource::new(
        spec(&["PutFunctionEventInvokeConfig"]),
        ["PutFunctionEventInvokeConfig", "GetFunctionEventInvokeConfig", "", "DeleteFunctionEventInvokeConfig"],
        &[given("FunctionName"), given("Qualifier")],
    )
};
