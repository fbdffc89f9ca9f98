"""Looks at the emulator, past the proxy, to see that a step did its work."""

import json
import re

import floor
from client import Client
from lab import Failed
from tools import STEPS
from workloads import CHANGING, Workload

# How often the changing parameter has been written after each step. Drift is measured between a hand edit and its undo.
WRITES = {"deploy": 1, "no-change": 1, "update": 2, "rollback": 3, "drift": 5}


async def existing(aws: Client, workload: Workload) -> set[str]:
    """The names of everything but the parameters."""
    listings = [await aws.s3("GET"), await aws.sns("ListTopics")]
    for service, operation in [("dynamodb", "ListTables"), ("sqs", "ListQueues")]:
        listings.append(json.dumps(await aws.call(service, operation, {})))
    for name in workload.names("Logs"):
        groups = (await aws.call("logs", "DescribeLogGroups", {"logGroupNamePrefix": name}))["logGroups"]
        listings += [group["logGroupName"] for group in groups if group.get("retentionInDays") == 7]
    return set(re.findall(r"bench-[a-z]+-\d+", " ".join(listings)))


async def after(step: str, aws: Client, workload: Workload) -> None:
    parameters = await floor.parameters(aws, workload.names("Param"))
    found = await existing(aws, workload) | set(parameters)
    if step == "destroy":
        if found:
            raise Failed(f"it left {len(found)} resources, such as {min(found)}")
        return
    if missing := {resource.name for resource in workload.resources} - found:
        raise Failed(f"{len(missing)} resources are missing, such as {min(missing)}")
    if wrong := floor.differing(workload, parameters, STEPS[step]):
        raise Failed(f"{len(wrong)} parameters are not as in the template, such as {wrong[0]}")
    for name, parameter in parameters.items():
        wanted = WRITES[step] if name == CHANGING.name else 1
        if parameter["Version"] != wanted:
            raise Failed(f"{name} has been written {parameter['Version']} times, not {wanted}")
