"""The scripted model of the benchmarks: a process of its own, so cheap that it is never the limit.

A mark in the newest message, such as <<paced>>, chooses how it answers.
"""

import asyncio
import re
import subprocess
import sys
from contextlib import contextmanager

import orjson
import uvloop

from tests.support.waiting import eventually, free_port, is_listening

TOKENS = [f"word{n} " for n in range(200)]
ANSWER = "".join(TOKENS).strip()
# The seconds before the first token, and between tokens.
PACES = {
    "instant": (0, 0),
    "paced": (0.1, 0.002),
    "realistic": (0.5, 0.02),
    "slow": (60, 0),
    "read": (0, 0),
    "shell": (0, 0),
}
CALLS = {"read": ("read_file", '{"path": "notes/N.txt"}'), "shell": ("bash", '{"command": "true"}')}
NOTES = 500
USAGE = {"prompt_tokens": 100, "completion_tokens": 200, "total_tokens": 300}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    event = b"data: " + data + b"\n\n"
    return b"%x\r\n%s\r\n" % (len(event), event)


def delta(change, finish=None, **more):
    choices = [{"index": 0, "delta": change, "finish_reason": finish}]
    body = {
        "id": "c1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "big",
        "choices": choices,
        **more,
    }
    return chunk(orjson.dumps(body))


def ending(reason):
    return delta({}, reason, usage=USAGE) + chunk(b"[DONE]") + b"0\r\n\r\n"


WORDS = [delta({"content": token}) for token in TOKENS]
WHOLE = HEAD + b"".join(WORDS) + ending("stop")
SECTION = delta({"content": "\n\n## A **part**\n\n"}) + b"".join(WORDS)
TENFOLD = HEAD + SECTION * 10 + delta({"content": "Finis."}) + ending("stop")


def plain(body):
    data = orjson.dumps(body)
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
        len(data),
        data,
    )


class Model:
    first_request_bytes = calls = 0

    async def serve(self, reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                await self.answer(head, await reader.readexactly(int(length[1]) if length else 0), writer)
        except asyncio.IncompleteReadError, ConnectionError, RuntimeError:
            writer.close()

    async def answer(self, head, raw, writer):
        if not raw:
            size, self.first_request_bytes = (
                self.first_request_bytes,
                0 if b"/size" in head else self.first_request_bytes,
            )
            return writer.write(plain({"data": [{"id": "big"}], "size": size}))
        request = orjson.loads(raw)
        if not request.get("stream"):
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": "A title"},
                "finish_reason": "stop",
            }
            return writer.write(
                plain({"id": "c1", "object": "chat.completion", "choices": [choice], "usage": USAGE})
            )
        if not request.get("tools"):
            return writer.write(HEAD + delta({"content": "A title"}) + ending("stop"))
        self.first_request_bytes = self.first_request_bytes or len(raw)
        marks = re.findall(r"<<(\w+)>>", str(request["messages"][-3:]))
        mark = marks[-1] if marks else "instant"
        if mark in CALLS and request["messages"][-1]["role"] != "tool":
            self.calls += 1
            name, arguments = CALLS[mark]
            # Another file each time: nanobot does not read the same one twice.
            function = {"name": name, "arguments": arguments.replace("N", str(self.calls % NOTES))}
            call = {"index": 0, "id": f"call_{self.calls}", "type": "function", "function": function}
            return writer.write(
                HEAD + delta({"role": "assistant", "tool_calls": [call]}) + ending("tool_calls")
            )
        if mark == "read" and "motor notes" not in str(request["messages"][-1]):
            return writer.write(HEAD + delta({"content": str(request["messages"][-1])}) + ending("stop"))
        if mark == "tenfold":
            return writer.write(TENFOLD)
        wait, gap = PACES[mark]
        if not wait:
            return writer.write(WHOLE)
        writer.write(HEAD)
        await asyncio.sleep(wait)
        for word in WORDS if gap else [b"".join(WORDS)]:
            writer.write(word)
            await asyncio.sleep(gap)
        return writer.write(ending("stop"))


async def main(port):
    await (await asyncio.start_server(Model().serve, "127.0.0.1", port, backlog=2048)).serve_forever()


@contextmanager
def serving():
    port = free_port()
    process = subprocess.Popen([sys.executable, "-m", "tests.bench.support.model", str(port)])
    try:
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
