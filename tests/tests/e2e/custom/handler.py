"""A handler that does what its resource's properties say."""

from typing import Any

import cfnresponse  # type: ignore[import-not-found]


def handler(event: dict[str, Any], context: cfnresponse.Context) -> None:
    kind, properties = event["RequestType"], event["ResourceProperties"]
    behaviour = properties.get("On" + kind, "succeed")
    if behaviour == "crash":
        raise ValueError("the seed file is missing")
    if behaviour == "return":
        return
    data = {"Size": properties.get("Size", "0"), "Dotted.Name": "dots", "List": ["a", "b"]}
    secret = "Secret" in properties
    if secret:
        data = {"Password": properties["Secret"][::-1], "List": ["first-" + properties["Secret"][::-1]]}
    if behaviour == "forget":
        data = {}
    if behaviour == "ramble":
        data["Rest"] = "x" * 5000
    status = cfnresponse.FAILED if behaviour == "fail" else cfnresponse.SUCCESS
    cfnresponse.send(event, context, status, data, properties["Id"], noEcho=secret, reason="no room")
