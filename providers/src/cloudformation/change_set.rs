//! Making a change set, judging it and executing it.

use std::time::Duration;

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::operation::create_change_set::builders::CreateChangeSetFluentBuilder;
use aws_sdk_cloudformation::types::{
    self, Capability, ChangeAction, ChangeSetStatus, ChangeSource, EvaluationType, ExecutionStatus, Replacement,
    ResourceAttribute, ResourceChange, ResourceChangeDetail, StackStatus,
};
use backstay_engine::provider::Failure;
use backstay_local::hash::hash_of;
use serde_json::Value;

use super::{DEEPEST_NESTING, SERVICE, describe, refusal};
use crate::assets::Assets;
use crate::cloud_control::sdk_failure;

pub(super) const POLICIES: [&str; 2] = ["DeletionPolicy", "UpdateReplacePolicy"];
/// What CloudFormation takes in a request, and from S3.
const LARGEST_BODY: usize = 51_200;
const LARGEST_OBJECT: usize = 1_000_000;
const PAUSE: Duration = Duration::from_secs(1);
const MOST_PAUSES: usize = 3600;
/// For how many pauses a stack may look as it did before its change set was executed.
const MOST_LAG: usize = 30;

pub(super) fn check_size(name: &str, template: &Value) -> Result<(), Failure> {
    let size = template.to_string().len();
    if size > LARGEST_OBJECT {
        let message = format!("the template of `{name}` would have {size} bytes, and CloudFormation takes 1000000");
        return Err(refusal(message));
    }
    Ok(())
}

/// Puts a template in backstay's own bucket, and gives its URL.
pub(super) async fn upload(assets: &Assets, template: &Value) -> Result<String, Failure> {
    assets.put_object(&key(assets, template), template.to_string().as_bytes()).await?;
    Ok(url(assets, template))
}

/// Where a template is once it has been uploaded.
pub(super) fn url(assets: &Assets, template: &Value) -> String {
    let place = assets.environment();
    format!("https://s3.{}.{}/{}/{}", place.region, place.url_suffix, assets.own_bucket(), key(assets, template))
}

fn key(assets: &Assets, template: &Value) -> String {
    assets.own_key(&format!("cloudformation/{}.json", hash_of(template.to_string())))
}

pub(super) async fn request(
    client: &Client,
    assets: &Assets,
    purpose: &str,
    template: &Value,
) -> Result<CreateChangeSetFluentBuilder, Failure> {
    let request = client
        .create_change_set()
        .change_set_name(format!("backstay-{purpose}-{:016x}", fastrand::u64(..)))
        .capabilities(Capability::CapabilityIam)
        .capabilities(Capability::CapabilityNamedIam);
    let body = template.to_string();
    if body.len() > LARGEST_BODY {
        return Ok(request.template_url(upload(assets, template).await?));
    }
    Ok(request.template_body(body))
}

/// Only if every change in it is one that was meant. `is_meant` gets a nested stack's resource as `Parent/Child`.
pub(super) async fn execute(
    client: &Client,
    stack: &str,
    request: CreateChangeSetFluentBuilder,
    is_meant: impl Fn(&str, &ResourceChange) -> bool,
) -> Result<(), Failure> {
    let created = request.stack_name(stack).send().await;
    let id = created.map_err(|error| sdk_failure(SERVICE, "CreateChangeSet", &error))?.id.unwrap_or_default();
    let mut pending = vec![(id.clone(), String::new())];
    while let Some((set, prefix)) = pending.pop() {
        for change in changes(client, &set, set == id).await? {
            let resource = format!("{prefix}{}", change.logical_resource_id().unwrap_or_default());
            if !is_meant(&resource, &change) || prefix.matches('/').count() > DEEPEST_NESTING {
                return Err(refusal(format!(
                    "CloudFormation could also change `{resource}`: see `backstay drift`, and the change set {set}"
                )));
            }
            pending.extend(change.change_set_id.map(|nested| (nested, format!("{resource}/"))));
        }
    }
    let moment = |stack: Option<types::Stack>| stack.map(|it| (it.stack_status, it.last_updated_time));
    let before = moment(settled(client, stack).await?);
    let reply = client.execute_change_set().stack_name(stack).change_set_name(id).send().await;
    reply.map_err(|error| sdk_failure(SERVICE, "ExecuteChangeSet", &error))?;
    for _ in 0..MOST_LAG {
        if moment(settled(client, stack).await?) != before {
            break;
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

/// Of nested change sets, only the root can be executed.
async fn changes(client: &Client, id: &str, is_root: bool) -> Result<Vec<ResourceChange>, Failure> {
    let (mut changes, mut token) = (Vec::new(), None);
    for _ in 0..MOST_PAUSES {
        let request = client.describe_change_set().change_set_name(id).set_next_token(token.clone());
        let reply = request.send().await.map_err(|error| sdk_failure(SERVICE, "DescribeChangeSet", &error))?;
        let is_blocked = is_root && reply.execution_status() == Some(&ExecutionStatus::Unavailable);
        match reply.status() {
            Some(ChangeSetStatus::CreatePending | ChangeSetStatus::CreateInProgress) => tokio::time::sleep(PAUSE).await,
            Some(ChangeSetStatus::CreateComplete) if !is_blocked => {
                changes.extend(reply.changes().iter().filter_map(|change| change.resource_change().cloned()));
                token = reply.next_token;
                if token.is_none() {
                    return Ok(changes);
                }
            }
            _ => return Err(refusal(format!("the change set failed: {}", reply.status_reason().unwrap_or_default()))),
        }
    }
    Err(refusal(format!("the change set {id} is still being made: run this again")))
}

pub(super) fn is_in_place(change: &ResourceChange) -> bool {
    change.action() == Some(&ChangeAction::Modify) && change.replacement() != Some(&Replacement::True)
}

/// A change set also lists whatever reads an attribute of a resource that gets a policy, and cannot tell whether the
/// value is new. If that may replace the reader, it lists what refers to the reader too. `is_current` says, of a
/// property, that its value is not new.
pub(super) fn is_harmless(change: &ResourceChange, inert: &[&str], is_current: impl Fn(&str) -> bool) -> bool {
    let is_inert = |part: &str| part == "Metadata" || POLICIES.contains(&part) || inert.contains(&part);
    let is_explained = |part: &ResourceAttribute| {
        let about = |detail: &&ResourceChangeDetail| detail.target().and_then(|it| it.attribute()) == Some(part);
        let mut details = change.details().iter().filter(about).peekable();
        details.peek().is_some()
            && details.all(|detail| {
                detail.evaluation() == Some(&EvaluationType::Dynamic)
                    && matches!(
                        detail.change_source(),
                        Some(ChangeSource::ResourceAttribute | ChangeSource::ResourceReference)
                    )
                    && is_current(detail.target().and_then(|it| it.name()).unwrap_or(part.as_str()))
            })
    };
    is_in_place(change) && change.scope().iter().all(|part| is_inert(part.as_str()) || is_explained(part))
}

pub(super) async fn settled(client: &Client, name: &str) -> Result<Option<types::Stack>, Failure> {
    for _ in 0..MOST_PAUSES {
        let stack = describe(client, name).await?;
        match stack.as_ref().and_then(types::Stack::stack_status) {
            Some(StackStatus::DeleteComplete) => return Ok(None),
            Some(status) if *status != StackStatus::ReviewInProgress && status.as_str().ends_with("_IN_PROGRESS") => {
                tokio::time::sleep(PAUSE).await;
            }
            _ => return Ok(stack),
        }
    }
    Err(refusal(format!("`{name}` is still changing: run this again")))
}
