//! `AWS::Pipes::Pipe`.

use super::kit::*;

pub const TYPES: Types = &[("Pipe", Tabled(&PIPE))];

const PIPE: Resource = Resource {
    claim: Some((ClaimKind::Name, "pipe name", &["Name"])),
    naming: || Some(Naming::new("Name", 64)),
    defaults,
    attributes: |_, it| json!({"StateReason": it["StateReason"].text()}),
    changing: &[("CurrentState", &[]), ("LastModifiedTime", &[]), ("StateReason", &[])],
    tag_target: |kit, it| json!({"ResourceArn": kit.arn(&format!("pipe/{}", it["Name"].text()))}),
    status: |live| match live["CurrentState"].text() {
        "DELETING" => Status::Deleting,
        // The reply of the create does not describe the pipe.
        _ if live["Source"].is_null() => Status::Changing,
        "RUNNING" | "STOPPED" => Status::Ready,
        state if state.ends_with("_FAILED") => Status::Failed(reason(live)),
        _ => Status::Changing,
    },
    steps: &Pipe,
    settles: Settles::Alone,
    ..Resource::new(
        Spec {
            operations: &["CreatePipe"],
            tagging: Some(Tagging::new("TagResource", "UntagResource", "")),
            ..Spec::of("pipes")
        },
        ["CreatePipe", "DescribePipe", "UpdatePipe", "DeletePipe"],
        &[given("Name")],
    )
};

fn reason(live: &Value) -> String {
    format!("{}: {}", live["CurrentState"].text(), live["StateReason"].text())
}

/// A block of parameters for one service is replaced whole, so sending it empty resets it.
fn defaults(_: &Value) -> Value {
    let batching = json!({"BatchSize": ANY, "MaximumBatchingWindowInSeconds": ANY});
    let retries = json!({"MaximumRecordAgeInSeconds": -1, "MaximumRetryAttempts": -1, "ParallelizationFactor": 1});
    let (stream, invocation) = (merged(&batching, &retries), json!({"InvocationType": "REQUEST_RESPONSE"}));
    json!({
        "DesiredState": "RUNNING",
        "EnrichmentParameters": {"HttpParameters": {}, "InputTemplate": ""},
        "LogConfiguration": {"IncludeExecutionData": [], "Level": "OFF"},
        "SourceParameters": {
            "DynamoDBStreamParameters": stream,
            "FilterCriteria": {"Filters": []},
            "KinesisStreamParameters": stream,
            "SqsQueueParameters": batching,
        },
        "TargetParameters": {
            "CloudWatchLogsParameters": {},
            "EventBridgeEventBusParameters": {},
            "HttpParameters": {},
            "InputTemplate": "",
            "LambdaFunctionParameters": invocation,
            "SageMakerPipelineParameters": {},
            "SqsQueueParameters": {},
            "StepFunctionStateMachineParameters": invocation,
        },
    })
}

struct Pipe;

#[async_trait]
impl Steps for Pipe {
    async fn read(&self, _: &Site, spelt: &mut Value, template: &Value) -> Result<()> {
        let format = "/LogConfiguration/S3LogDestination/OutputFormat";
        if let (None, Some(live)) = (template.pointer(format), spelt.pointer_mut(format).filter(|it| **it == "json")) {
            live.take();
        }
        Ok(())
    }

    /// The blocks of an earlier target or enrichment may be of a kind that the new one refuses, even when empty.
    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        let mut old = change.old.clone();
        for (key, parameters) in [("Target", "TargetParameters"), ("Enrichment", "EnrichmentParameters")] {
            if change.touches(key) && !old[parameters].is_null() {
                old.set(parameters, change.old[parameters].pick(&["InputTemplate"]));
            }
        }
        site.update(&Change { old, new: change.new.clone() }).await
    }

    async fn delete(&self, site: &Site, _: &[&Properties]) -> Result<()> {
        site.delete().await?;
        let mut poll = Poll::start(&site.kit);
        while let Some(live) = found(site.get().await)? {
            if matches!(live["CurrentState"].text(), "DELETE_FAILED" | "DELETE_ROLLBACK_FAILED") {
                return Err(Failure::other(reason(&live)));
            }
            poll.pause().await;
        }
        Ok(())
    }
}
