"""The floor: only the calls that a step cannot do without, each as early as it can be made.

It keeps no state, takes no lock, sets no tags and does not look before it writes.
"""

import asyncio
from collections.abc import Awaitable

from client import ACCOUNT, Client
from wire import HOST
from workloads import CHANGING, TABLE, Json, Resource, Workload


def batches(names: list[str], size: int) -> list[list[str]]:
    return [names[at : at + size] for at in range(0, len(names), size)]


def queue(aws: Client, name: str) -> Json:
    return {"QueueUrl": f"http://{HOST}:{aws.pool.port}/{ACCOUNT}/{name}"}


def topic(name: str) -> str:
    return f"arn:aws:sns:us-east-1:{ACCOUNT}:{name}"


async def put(aws: Client, it: Resource, version: int, **more: object) -> None:
    settings = {"Name": it.name, "Type": "String", "Value": it.value, "Description": it.description(version)}
    await aws.call("ssm", "PutParameter", settings | more)


async def create(aws: Client, it: Resource) -> None:
    match it.kind:
        case "Bucket":
            await aws.s3("PUT", it.name)
        case "Table":
            table = (await aws.call("dynamodb", "CreateTable", {"TableName": it.name, **TABLE}))["TableDescription"]
            while table["TableStatus"] != "ACTIVE":
                table = (await aws.call("dynamodb", "DescribeTable", {"TableName": it.name}))["Table"]
        case "Queue":
            await aws.call("sqs", "CreateQueue", {"QueueName": it.name, "Attributes": {"VisibilityTimeout": "60"}})
        case "Topic":
            await aws.sns("CreateTopic", Name=it.name)
        case "Param":
            await put(aws, it, 1)
        case "Logs":
            await aws.call("logs", "CreateLogGroup", {"logGroupName": it.name})
            await aws.call("logs", "PutRetentionPolicy", {"logGroupName": it.name, "retentionInDays": 7})


async def deploy(aws: Client, workload: Workload) -> None:
    if workload.chained:
        for resource in workload.resources:
            await create(aws, resource)
    else:
        await asyncio.gather(*(create(aws, resource) for resource in workload.resources))


async def update(aws: Client, version: int) -> None:
    await put(aws, CHANGING, version, Overwrite=True)


async def parameters(aws: Client, names: list[str]) -> dict[str, Json]:
    """By name. One call gives values and another descriptions."""
    values = (aws.call("ssm", "GetParameters", {"Names": batch}) for batch in batches(names, 10))
    filters = ([{"Key": "Name", "Option": "Equals", "Values": batch}] for batch in batches(names, 50))
    details = (aws.call("ssm", "DescribeParameters", {"ParameterFilters": it, "MaxResults": 50}) for it in filters)
    found: dict[str, Json] = {}
    for reply in await asyncio.gather(*values, *details):
        for parameter in reply["Parameters"]:
            found.setdefault(parameter["Name"], {}).update(parameter)
    return found


async def drift(aws: Client, workload: Workload) -> list[str]:
    """Reads every property that the template sets, and gives the parameters that differ from version 1."""
    reads: list[Awaitable[object]] = [aws.s3("HEAD", name) for name in workload.names("Bucket")]
    reads += [aws.call("dynamodb", "DescribeTable", {"TableName": name}) for name in workload.names("Table")]
    reads += [aws.sns("GetTopicAttributes", TopicArn=topic(name)) for name in workload.names("Topic")]
    for name in workload.names("Queue"):
        reads.append(aws.call("sqs", "GetQueueAttributes", {**queue(aws, name), "AttributeNames": ["All"]}))
    for batch in batches(workload.names("Logs"), 50):
        reads.append(aws.call("logs", "DescribeLogGroups", {"logGroupIdentifiers": batch}))
    live, _ = await asyncio.gather(parameters(aws, workload.names("Param")), asyncio.gather(*reads))
    return differing(workload, live, 1)


def differing(workload: Workload, live: dict[str, Json], version: int) -> list[str]:
    def differs(it: Resource) -> bool:
        found = live.get(it.name, {})
        return (found.get("Value"), found.get("Description")) != (it.value, it.description(version))

    return [it.id for it in workload.resources if it.kind == "Param" and differs(it)]


async def delete_table(aws: Client, name: str) -> None:
    await aws.call("dynamodb", "DeleteTable", {"TableName": name})
    # The reply only says that the delete has begun.
    while "Table" in await aws.call("dynamodb", "DescribeTable", {"TableName": name}, "ResourceNotFoundException"):
        pass


async def destroy(aws: Client, workload: Workload) -> None:
    if workload.chained:
        for resource in reversed(workload.resources):
            await aws.call("ssm", "DeleteParameter", {"Name": resource.name})
        return
    await asyncio.gather(
        *(delete_table(aws, name) for name in workload.names("Table")),
        *(aws.s3("DELETE", name) for name in workload.names("Bucket")),
        *(aws.call("sqs", "DeleteQueue", queue(aws, name)) for name in workload.names("Queue")),
        *(aws.sns("DeleteTopic", TopicArn=topic(name)) for name in workload.names("Topic")),
        *(aws.call("logs", "DeleteLogGroup", {"logGroupName": name}) for name in workload.names("Logs")),
        *(aws.call("ssm", "DeleteParameters", {"Names": batch}) for batch in batches(workload.names("Param"), 10)),
    )
