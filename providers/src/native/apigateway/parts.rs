//! The parts of a REST API that take one call for each step.

use super::spec;
use crate::native::kit::patch::{list, whole};
use crate::native::kit::*;

pub const RESOURCE: Resource = Resource {
    listing: listed("GetResources", &["ParentId", "PathPart"]),
    claim: Some((ClaimKind::Slot, "API path", &["RestApiId", "ParentId", "PathPart"])),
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
    // Each type of response has a status and a template of its own to fall back on.
    defaults: |_| json!({"StatusCode": ANY, "ResponseTemplates": {"application/json": ANY}}),
    attributes: |_, it| json!({"Id": format!("{}:{}", it["RestApiId"].text(), it["ResponseType"].text())}),
    status: |live| if live["defaultResponse"].is_true() { Status::Absent } else { Status::Ready },
    steps: &PutAgain,
    ..Resource::new(
        spec(&["PutGatewayResponse"]),
        ["PutGatewayResponse", "GetGatewayResponse", "", "DeleteGatewayResponse"],
        &[given("RestApiId"), given("ResponseType")],
    )
};
