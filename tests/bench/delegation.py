"""What an MCP call and a subagent add to a turn, through the socket of a real server. Medians of warm turns."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.support.emulator import Call, ModelEmulator, Say
from tests.support.mcp_servers import TIME
from tests.support.process import Installation

ROUNDS = 25
ZONE = {"timezone": "Asia/Shanghai"}


async def bare_call():
    spent = []
    async with Client(StdioServerParameters(**TIME)) as client:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            await client.call_tool("get_current_time", ZONE)
            spent.append(time.perf_counter() - start)
    return statistics.median(spent) * 1000


def turn(user, model, calls):
    def respond(request):
        is_first = not request.tool_results and "You are a subagent" not in request.last_user_text
        return Say(calls=calls) if is_first else Say("ok")

    model.respond, spent = respond, []
    for _ in range(ROUNDS):
        chat = user.chat().connect()
        start = time.perf_counter()
        chat.ask("go")
        spent.append(time.perf_counter() - start)
        assert not any(event.get("is_error") for event in chat.events), chat.events
    return statistics.median(spent) * 1000


def run(report):
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model:
        mozi = Installation(Path(folder))
        mozi.configure(model, agent={"tools": {"mcp__*": "allow"}})
        mozi.run("mcp", "add", "time", "--", TIME["command"], *TIME["args"])
        try:
            mozi.start()
            user = mozi.user()
            for name, calls in {
                "a calculator call": [Call("calculator", {"expression": "1+1"})],
                "a stdio MCP call": [Call("mcp__time__get_current_time", ZONE)],
                "one subagent": [Call("subagent", {"task": "x"})],
                "eight subagents": [Call("subagent", {"task": task}) for task in "abcdefgh"],
            }.items():
                report(f"turn with {name}", turn(user, model, calls), "ms")
        finally:
            mozi.close()
    report("the same MCP call with the bare SDK", asyncio.run(bare_call()), "ms")
