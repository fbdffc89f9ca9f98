"""A bare AWS client for the emulator: no models, no retries, and no signature beyond what routes a request."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import urlencode

from lab import Failed
from wire import HOST, Message, Pool
from workloads import Json

T = TypeVar("T")

# As many calls at once as backstay makes.
WIDTH = 128
ACCOUNT = "000000000000"
JSON_SERVICES = {
    "dynamodb": ("DynamoDB_20120810", "1.0"),
    "logs": ("Logs_20140328", "1.1"),
    "sqs": ("AmazonSQS", "1.0"),
    "ssm": ("AmazonSSM", "1.1"),
}


class Client:
    def __init__(self, port: int) -> None:
        self.pool, self.turns = Pool(port), asyncio.Semaphore(WIDTH)

    async def send(self, service: str, line: str, headers: str = "", body: str = "", allow: str = "") -> Message:
        """Fails on any error but the one named by `allow`."""
        request = (
            f"{line} HTTP/1.1\r\nHost: {HOST}:{self.pool.port}\r\nContent-Length: {len(body)}\r\n{headers}"
            f"Authorization: AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/{service}/aws4_request, "
            f"SignedHeaders=host, Signature=0\r\n\r\n{body}"
        )
        async with self.turns:
            reply = await self.pool.send(request.encode())
        if reply.status >= 300 and not (allow and allow.encode() in reply.body):
            raise Failed(f"{service} answered {reply.status} to {line} {body[:200]}: {reply.body[:300]!r}")
        return reply

    async def call(self, service: str, operation: str, body: Json, allow: str = "") -> Json:
        prefix, version = JSON_SERVICES[service]
        headers = f"X-Amz-Target: {prefix}.{operation}\r\nContent-Type: application/x-amz-json-{version}\r\n"
        reply = await self.send(service, "POST /", headers, json.dumps(body), allow)
        return dict(json.loads(reply.body or b"{}"))

    async def sns(self, action: str, **fields: str) -> str:
        body = urlencode({"Action": action, "Version": "2010-03-31", **fields})
        reply = await self.send("sns", "POST /", "Content-Type: application/x-www-form-urlencoded\r\n", body)
        return reply.body.decode()

    async def s3(self, method: str, bucket: str = "") -> str:
        return (await self.send("s3", f"{method} /{bucket}")).body.decode()


def using(port: int, work: Callable[[Client], Awaitable[T]]) -> T:
    """Does some work on connections of its own."""

    async def session() -> T:
        client = Client(port)
        try:
            return await work(client)
        finally:
            client.pool.close()

    return asyncio.run(session())
