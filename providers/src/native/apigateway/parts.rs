//! The parts of a REST API that take one call for each step.

use backstay_engine::value::marker;

use super::spec;
use crate::native::kit::patch::{list, whole};
use crate::native::kit::*;

pub const RESOURCE: Resource = Resource {
    listing: listed("GetResources", &["ParentId", "PathPart"]),
    claim: Some((ClaimKind::Slot, "API path", &["RestApiId", "ParentId", "PathPart"])),
    // A parent has room for one variable, whatever its name.
    claims: |it| {
        let parent = [it["RestApiId"].text(), it["ParentId"].text()];
        let is_variable = it["PathPart"].text().starts_with('{') && !marker::is_marker(it["PathPart"].text());
        is_variable.then(|| Claim::slot("path variable of API resource", parent)).into_iter().collect()
    },
    ..Resource::new(
        spec(&["CreateResource"]),
        ["CreateResource", "GetResource", "", "DeleteResource"],
        &[given("RestApiId"), made("ResourceId").from("id")],
    )
};

pub const AUTHORIZER: Resource = Resource {
    listing: listed("GetAuthorizers", &["Name"]),
    claim: Some((ClaimKind::Name, "authorizer name", &["RestApiId", "Name"])),
    patches: &[
        whole("AuthType"),
        whole("AuthorizerCredentials"),
        whole("AuthorizerResultTtlInSeconds"),
        whole("AuthorizerUri"),
        whole("IdentitySource"),
        whole("IdentityValidationExpression"),
        whole("Name"),
        list("ProviderARNs"),
        whole("Type"),
    ],
    defaults: |_| json!({"AuthType": ANY, "AuthorizerResultTtlInSeconds": 300}),
    ..Resource::new(
        spec(&["CreateAuthorizer"]),
        ["CreateAuthorizer", "GetAuthorizer", "UpdateAuthorizer", "DeleteAuthorizer"],
        &[given("RestApiId"), made("AuthorizerId").from("id")],
    )
};

pub const MODEL: Resource = Resource {
    claim: Some((ClaimKind::Name, "model name", &["RestApiId", "Name"])),
    naming: || Some(Naming { separator: "", ..Naming::new("Name", 64) }),
    patches: &[whole("Description"), whole("Schema")],
    defaults: |_| json!({"ContentType": "application/json", "Schema": {}}),
    to_api: |properties| *properties = merged(&json!({"ContentType": "application/json", "Schema": {}}), properties),
    from_api: |spelt, live, _| spelt.set("Schema", document::parse(&live["schema"])),
    ..Resource::new(
        spec(&["CreateModel"]),
        ["CreateModel", "GetModel", "UpdateModel", "DeleteModel"],
        &[given("RestApiId"), given("ModelName").from("Name")],
    )
};

pub const REQUEST_VALIDATOR: Resource = Resource {
    listing: listed("GetRequestValidators", &["Name"]),
    claim: Some((ClaimKind::Name, "request validator name", &["RestApiId", "Name"])),
    naming: || Some(Naming::new("Name", 128)),
    patches: &[whole("ValidateRequestBody"), whole("ValidateRequestParameters")],
    defaults: |_| json!({"ValidateRequestBody": false, "ValidateRequestParameters": false}),
    ..Resource::new(
        spec(&["CreateRequestValidator"]),
        ["CreateRequestValidator", "GetRequestValidator", "UpdateRequestValidator", "DeleteRequestValidator"],
        &[given("RestApiId"), made("RequestValidatorId").from("id")],
    )
};

pub const GATEWAY_RESPONSE: Resource = Resource {
    reference: &["Id"],
    claim: Some((ClaimKind::Slot, "gateway response", &["RestApiId", "ResponseType"])),
    overwrites: true,
    defaults: |it| {
        let templates = json!({"application/json": r#"{"message":$context.error.messageString}"#});
        json!({"StatusCode": default_status(it["ResponseType"].text()), "ResponseTemplates": templates})
    },
    attributes: |_, it| json!({"Id": format!("{}:{}", it["RestApiId"].text(), it["ResponseType"].text())}),
    status: |live| if live["defaultResponse"].is_true() { Status::Absent } else { Status::Ready },
    steps: &PutAgain,
    ..Resource::new(
        spec(&["PutGatewayResponse"]),
        ["PutGatewayResponse", "GetGatewayResponse", "", "DeleteGatewayResponse"],
        &[given("RestApiId"), given("ResponseType")],
    )
};

fn default_status(response_type: &str) -> Option<&'static str> {
    Some(match response_type {
        "DEFAULT_4XX" | "DEFAULT_5XX" => return None,
        "BAD_REQUEST_BODY" | "BAD_REQUEST_PARAMETERS" => "400",
        "UNAUTHORIZED" => "401",
        "ACCESS_DENIED"
        | "EXPIRED_TOKEN"
        | "INVALID_API_KEY"
        | "INVALID_SIGNATURE"
        | "MISSING_AUTHENTICATION_TOKEN"
        | "WAF_FILTERED" => "403",
        "RESOURCE_NOT_FOUND" => "404",
        "REQUEST_TOO_LARGE" => "413",
        "UNSUPPORTED_MEDIA_TYPE" => "415",
        "QUOTA_EXCEEDED" | "THROTTLED" => "429",
        "API_CONFIGURATION_ERROR" | "AUTHORIZER_CONFIGURATION_ERROR" | "AUTHORIZER_FAILURE" => "500",
        "INTEGRATION_FAILURE" | "INTEGRATION_TIMEOUT" => "504",
        _ => ANY,
    })
}
