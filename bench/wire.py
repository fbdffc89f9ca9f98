"""Just enough HTTP/1.1 for the proxy and the bare client, on loopback only."""

import asyncio
from dataclasses import dataclass

HOST = "127.0.0.1"


@dataclass
class Message:
    # The start line's three words.
    start: list[str]
    # By lower-case name.
    headers: dict[str, str]
    # As framed on the wire, so that it can be passed on untouched.
    raw_head: bytes
    raw_body: bytes = b""
    body: bytes = b""

    @property
    def status(self) -> int:
        return int(self.start[1])

    @property
    def closes(self) -> bool:
        return self.headers.get("connection", "").lower() == "close"


async def read_head(reader: asyncio.StreamReader) -> Message:
    raw = await reader.readuntil(b"\r\n\r\n")
    start, *lines = raw[:-4].decode("latin-1").split("\r\n")
    fields = (line.partition(":") for line in lines)
    return Message(start.split(" ", 2), {name.lower(): value.strip() for name, _, value in fields}, raw)


async def read_body(reader: asyncio.StreamReader, message: Message) -> None:
    if "chunked" not in message.headers.get("transfer-encoding", ""):
        message.raw_body = message.body = await reader.readexactly(int(message.headers.get("content-length", 0)))
        return
    raw, chunks = [await reader.readuntil(b"\r\n")], []
    while size := int(raw[-1].partition(b";")[0], 16):
        chunk = await reader.readexactly(size + 2)
        chunks.append(chunk[:-2])
        raw += [chunk, await reader.readuntil(b"\r\n")]
    while raw[-1] != b"\r\n":  # trailers
        raw.append(await reader.readuntil(b"\r\n"))
    message.raw_body, message.body = b"".join(raw), b"".join(chunks)


class Pool:
    """Kept-alive connections to one port; as many as there are requests at once."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(self, request: bytes) -> Message:
        while self.idle and self.idle[-1][0].at_eof():
            self.idle.pop()[1].close()
        reader, writer = self.idle.pop() if self.idle else await asyncio.open_connection(HOST, self.port)
        writer.write(request)
        while (reply := await read_head(reader)).status == 100:
            pass
        if not request.startswith(b"HEAD ") and reply.status not in (204, 304):
            await read_body(reader, reply)
        if reply.closes:
            writer.close()
        else:
            self.idle.append((reader, writer))
        return reply

    def close(self) -> None:
        while self.idle:
            self.idle.pop()[1].close()
