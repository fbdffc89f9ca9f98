"""The stacks that are measured, each as a CloudFormation template and as an OpenTofu configuration."""

import re
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

STANDARD = ["wide-48", "chain-30", "params-500"]
TABLE = {
    "BillingMode": "PAY_PER_REQUEST",
    "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
    "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
}
KINDS = ["Bucket", "Table", "Queue", "Topic", "Param", "Logs"]


@dataclass(frozen=True)
class Resource:
    kind: str
    index: int
    # The parameter whose name is this one's value.
    after: "Resource | None" = None

    @property
    def id(self) -> str:
        return f"{self.kind}{self.index}"

    @property
    def name(self) -> str:
        return f"bench-{self.kind.lower()}-{self.index}"

    @property
    def value(self) -> str:
        return self.after.name if self.after else "x"

    def description(self, version: int) -> str:
        return f"v{version if self.index == 0 else 1}"


# The one resource that differs between versions 1 and 2 of every workload.
CHANGING = Resource("Param", 0)


@dataclass(frozen=True)
class Workload:
    name: str
    resources: list[Resource]
    chained: bool

    def names(self, kind: str) -> list[str]:
        return [resource.name for resource in self.resources if resource.kind == kind]


def parse(name: str) -> Workload:
    match = re.fullmatch(r"(wide|chain|params)-([1-9][0-9]*)", name)
    if not match or (match[1] == "wide" and int(match[2]) % len(KINDS)):
        raise ValueError(f"{name} is no workload: use params-N, chain-N, or wide-N with N a multiple of {len(KINDS)}")
    shape, size = match[1], int(match[2])
    if shape == "wide":
        return Workload(name, [Resource(kind, i) for i in range(size // len(KINDS)) for kind in KINDS], False)
    chained = shape == "chain"
    resources = [Resource("Param", i, Resource("Param", i - 1) if chained and i else None) for i in range(size)]
    return Workload(name, resources, chained)


def template(workload: Workload, version: int) -> Json:
    def entry(it: Resource) -> Json:
        value = {"Ref": it.after.id} if it.after else it.value
        parameter = {"Name": it.name, "Type": "String", "Value": value, "Description": it.description(version)}
        kind, properties = {
            "Bucket": ("S3::Bucket", {"BucketName": it.name}),
            "Table": ("DynamoDB::Table", {"TableName": it.name, **TABLE}),
            "Queue": ("SQS::Queue", {"QueueName": it.name, "VisibilityTimeout": 60}),
            "Topic": ("SNS::Topic", {"TopicName": it.name}),
            "Param": ("SSM::Parameter", parameter),
            "Logs": ("Logs::LogGroup", {"LogGroupName": it.name, "RetentionInDays": 7}),
        }[it.kind]
        return {"Type": f"AWS::{kind}", "Properties": properties}

    return {"Resources": {resource.id: entry(resource) for resource in workload.resources}}


def configuration(workload: Workload, version: int, endpoint: str) -> Json:
    blocks: dict[str, Json] = {}
    for it in workload.resources:
        value = f"${{aws_ssm_parameter.{it.after.id}.id}}" if it.after else it.value
        table = {"billing_mode": "PAY_PER_REQUEST", "hash_key": "pk", "attribute": [{"name": "pk", "type": "S"}]}
        parameter = {"type": "String", "value": value, "description": it.description(version)}
        kind, arguments = {
            "Bucket": ("s3_bucket", {"bucket": it.name}),
            "Table": ("dynamodb_table", {"name": it.name, **table}),
            "Queue": ("sqs_queue", {"name": it.name, "visibility_timeout_seconds": 60}),
            "Topic": ("sns_topic", {"name": it.name}),
            "Param": ("ssm_parameter", {"name": it.name, **parameter}),
            "Logs": ("cloudwatch_log_group", {"name": it.name, "retention_in_days": 7}),
        }[it.kind]
        blocks.setdefault(f"aws_{kind}", {})[it.id] = arguments
    services = ["dynamodb", "iam", "logs", "s3", "s3control", "sns", "sqs", "ssm", "sts"]
    provider = {
        "s3_use_path_style": True,
        "skip_metadata_api_check": True,
        "endpoints": [dict.fromkeys(services, endpoint)],
    }
    return {
        "terraform": {"required_providers": {"aws": {"source": "registry.terraform.io/hashicorp/aws"}}},
        "provider": {"aws": provider},
        "resource": blocks,
    }
