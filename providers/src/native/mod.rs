//! Providers that call each service's own API. [`kit`] holds what they share.

// Each provider uses most of the kit's vocabulary, as one would a prelude.
#![allow(clippy::wildcard_imports)]

mod apigateway;
mod apigatewayv2;
mod cdk;
mod dynamodb;
mod events;
mod iam;
mod kit;
mod lambda;
mod logs;
mod s3;
mod sns;
mod sqs;
mod ssm;
mod stepfunctions;

use std::sync::Arc;

use backstay_engine::provider::{Environment, Provider};
use backstay_engine::schema::Schema;

use self::kit::policy_holder::PolicyOn;
use self::kit::{Context, Kit, Plain, Resource};
use crate::client::Client;

pub(crate) fn provider(schema: &Arc<Schema>, client: &Client, environment: &Environment) -> Option<Arc<dyn Provider>> {
    let context = Context { schema: Arc::clone(schema), client: client.clone(), environment: environment.clone() };
    let name = schema.type_name.strip_prefix("AWS::")?;
    if let Some(resource) = table(name) {
        return Some(Arc::new(Plain::new(resource, context)));
    }
    let kit = |spec| Kit::new(spec, context);
    Some(match name {
        "ApiGateway::Account" => Arc::new(apigateway::Account(kit(&apigateway::ACCOUNT))),
        "CDK::Metadata" | "CloudFormation::Stack" => Arc::new(cdk::Metadata),
        "DynamoDB::Table" => Arc::new(dynamodb::Table(kit(&dynamodb::TABLE))),
        "Events::EventBus" => Arc::new(events::EventBus(kit(&events::EVENT_BUS))),
        "Events::Rule" => Arc::new(events::Rule(kit(&events::RULE))),
        "IAM::ManagedPolicy" => Arc::new(iam::ManagedPolicy(kit(&iam::MANAGED_POLICY))),
        "IAM::Policy" => Arc::new(PolicyOn(iam::Principals(kit(&iam::POLICY)))),
        "IAM::Role" => Arc::new(iam::Role(kit(&iam::ROLE))),
        "Lambda::EventSourceMapping" => Arc::new(lambda::EventSourceMapping(kit(&lambda::EVENT_SOURCE_MAPPING))),
        "Lambda::Function" => Arc::new(lambda::Function(kit(&lambda::FUNCTION))),
        "Lambda::Permission" => Arc::new(lambda::Permission(kit(&lambda::PERMISSION))),
        "Logs::LogGroup" => Arc::new(logs::LogGroup(kit(&logs::LOG_GROUP))),
        "S3::Bucket" => Arc::new(s3::Bucket(kit(&s3::BUCKET))),
        "S3::BucketPolicy" => Arc::new(PolicyOn(s3::Buckets(kit(&s3::BUCKET_POLICY)))),
        "SNS::Subscription" => Arc::new(sns::Subscription(kit(&sns::SUBSCRIPTION))),
        "SNS::Topic" => Arc::new(sns::Topic(kit(&sns::TOPIC))),
        "SNS::TopicPolicy" => Arc::new(PolicyOn(sns::Topics(kit(&sns::TOPIC_POLICY)))),
        "SQS::Queue" => Arc::new(sqs::Queue(kit(&sqs::QUEUE))),
        "SQS::QueuePolicy" => Arc::new(PolicyOn(sqs::Queues(kit(&sqs::QUEUE_POLICY)))),
        "SSM::Parameter" => Arc::new(ssm::Parameter(kit(&ssm::PARAMETER))),
        _ => return None,
    })
}

/// The types that need no provider of their own.
fn table(name: &str) -> Option<&'static Resource> {
    Some(match name {
        "ApiGateway::ApiKey" => &apigateway::API_KEY,
        "ApiGateway::Authorizer" => &apigateway::AUTHORIZER,
        "ApiGateway::BasePathMapping" => &apigateway::BASE_PATH_MAPPING,
        "ApiGateway::Deployment" => &apigateway::DEPLOYMENT,
        "ApiGateway::DomainName" => &apigateway::DOMAIN_NAME,
        "ApiGateway::GatewayResponse" => &apigateway::GATEWAY_RESPONSE,
        "ApiGateway::Method" => &apigateway::METHOD,
        "ApiGateway::Model" => &apigateway::MODEL,
        "ApiGateway::RequestValidator" => &apigateway::REQUEST_VALIDATOR,
        "ApiGateway::Resource" => &apigateway::RESOURCE,
        "ApiGateway::RestApi" => &apigateway::REST_API,
        "ApiGateway::Stage" => &apigateway::STAGE,
        "ApiGateway::UsagePlan" => &apigateway::USAGE_PLAN,
        "ApiGateway::UsagePlanKey" => &apigateway::USAGE_PLAN_KEY,
        "ApiGatewayV2::Api" => &apigatewayv2::API,
        "ApiGatewayV2::ApiMapping" => &apigatewayv2::API_MAPPING,
        "ApiGatewayV2::Authorizer" => &apigatewayv2::AUTHORIZER,
        "ApiGatewayV2::Deployment" => &apigatewayv2::DEPLOYMENT,
        "ApiGatewayV2::DomainName" => &apigatewayv2::DOMAIN_NAME,
        "ApiGatewayV2::Integration" => &apigatewayv2::INTEGRATION,
        "ApiGatewayV2::IntegrationResponse" => &apigatewayv2::INTEGRATION_RESPONSE,
        "ApiGatewayV2::Route" => &apigatewayv2::ROUTE,
        "ApiGatewayV2::RouteResponse" => &apigatewayv2::ROUTE_RESPONSE,
        "ApiGatewayV2::Stage" => &apigatewayv2::STAGE,
        "Lambda::Alias" => &lambda::ALIAS,
        "Lambda::EventInvokeConfig" => &lambda::EVENT_INVOKE_CONFIG,
        "Lambda::LayerVersion" => &lambda::LAYER_VERSION,
        "Lambda::Url" => &lambda::URL,
        "Lambda::Version" => &lambda::VERSION,
        "StepFunctions::StateMachine" => &stepfunctions::STATE_MACHINE,
        _ => return None,
    })
}
