import io
import json
import os
import re
import signal
import sys

import psutil
import pytest
from mcp.server.mcpserver import Image
from PIL import Image as Pillow

from agents.models import AuditEvent
from tests.support.emulator import Call, Say
from tests.support.factories import AgentFactory, BotFactory
from tests.support.mcp_servers import OWN, TIME, official
from tests.support.waiting import eventually, free_port
from tools.mcp import client, connections, status
from tools.models import McpServer

KEY = "wiki-key-5f0c1d7e9a"
# The official server has no option for its address, and would listen on all of them.
ON_LOOPBACK = (
    "import {Server} from 'node:net'; const listen = Server.prototype.listen;"
    "Server.prototype.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done) }"
)


def becomes(state):
    return eventually(McpServer.objects.filter(status=state).first)


def test_an_official_python_server_is_called_through_the_gate(add, li, model):
    add("time", **TIME)
    arguments = {"source_timezone": "UTC", "time": "01:00", "target_timezone": "Asia/Shanghai"}
    model.script(Say(calls=[Call("mcp__time__convert_time", arguments)]), Say("ok"))
    chat = li.chat()
    chat.send("convert")
    assert chat.until("approval")["tool"] == "mcp__time__convert_time"
    chat.ask("yes")
    assert "mcp__time__convert_time" in model.requests[0].tool_names
    assert "T09:00:00+08:00" in model.requests[1].tool_results[0]
    assert AuditEvent.objects.filter(action="tool call", subject="mcp__time__convert_time").count() == 1


def test_the_everything_server(add, call, home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "of-mozi-alone")
    add("all", **official("everything"), env={"TZ": "Asia/Shanghai", "API_KEY": "of-this-server", "PORT": 80})
    environment = json.loads(call("all__get-env"))
    assert set(environment) <= {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "TZ", "API_KEY", "PORT"}
    assert (environment["TZ"], environment["API_KEY"], environment["PORT"]) == (
        "Asia/Shanghai",
        "[secret]",
        "80",
    )

    assert "Saved outputs/" in call("all__get-tiny-image")
    assert next(home.glob("workspaces/*/outputs/*.png")).read_bytes().startswith(b"\x89PNG")

    link = re.findall(r"demo://\S+/text/\d+", call("all__get-resource-links", count=2))[0]
    assert "created at" in call("all__read_resource", uri=link)
    assert "demo://resource/static" in call("all__read_resource")
    assert "Saved outputs/" in call("all__get-resource-reference", resourceType="Blob", resourceId=2)
    assert "expected number" in call("all__get-sum", a="one", b=2).lower()


def test_a_large_set_loads_through_find_tools_and_each_space_has_its_own_folder(site, add, call, li, model):
    add("files", **official("filesystem", "."), description="Shared notes")
    model.script(Say(calls=[Call("find_tools", {"query": "files write"})]), Say("ok"))
    li.chat().ask("hi")
    before, after = model.requests
    assert not [name for name in before.tool_names if name.startswith("mcp")]
    assert len(before.raw) < 8000
    assert "- files: Shared notes" in before.system
    assert "mcp__files__write_file" in after.tool_names

    call("files__write_file", path="note.txt", content="李的笔记")
    assert call("files__read_text_file", path="note.txt") == "李的笔记"
    assert "ENOENT" in call("files__read_text_file", site.user("wang"), path="note.txt")


def test_a_process_for_each_space_until_the_server_is_shared(site, add, call):
    add(**OWN)
    wang = site.user("wang")
    own = call("wiki__pid")
    assert call("wiki__pid") == own != call("wiki__pid", wang)
    add(shared=True)
    assert call("wiki__pid") == call("wiki__pid", wang)
    eventually(lambda: not psutil.pid_exists(int(own)))


def test_an_idle_process_is_closed(add, call, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.3)
    add(**OWN)
    pid = int(call("wiki__pid"))
    eventually(lambda: not psutil.pid_exists(pid))


def test_the_longest_idle_process_makes_room(site, add, call, monkeypatch):
    monkeypatch.setattr(connections, "MAX_OPEN", 1)
    add(**OWN)
    first = int(call("wiki__pid"))
    assert call("wiki__pid", site.user("wang")).isdigit()
    eventually(lambda: not psutil.pid_exists(first))


def test_a_dead_process_is_replaced_and_its_call_is_not_repeated(add, call, home):
    add(**OWN)
    first = int(call("wiki__pid"))
    os.kill(first, signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(first))
    assert int(call("wiki__pid")) != first
    assert "may have taken effect" in call("wiki__crash")
    assert call("wiki__pid").isdigit()
    assert [file.read_text() for file in home.glob("mcp/*/*/crashes")] == ["x"]


def test_a_slow_call_keeps_the_process_and_a_frozen_one_loses_it(add, call, monkeypatch):
    add(**OWN, timeout=1)
    pid = int(call("wiki__pid"))
    assert "no answer in 1 s" in call("wiki__slow")
    assert int(call("wiki__pid")) == pid
    monkeypatch.setattr(client, "CONNECT_SECONDS", 0.5)
    os.kill(pid, signal.SIGSTOP)
    assert "no answer in 1 s" in call("wiki__pid")
    eventually(lambda: not psutil.pid_exists(pid))


@pytest.mark.parametrize("sse", [False, True])
def test_a_remote_server_gets_its_secrets_and_is_reconnected_after_it_was_down(add, call, remote, sse):
    server = remote(sse=sse, key=KEY)
    row = add(url=f"{server.url}?tenant=robots-01", headers={"Authorization": f"Bearer {KEY}"})
    assert (row.status, row.transport, row.url) == ("up", "sse" if sse else "http", server.url)
    assert call("wiki__pages.search", words="arm") == "found arm"
    assert "tenant=robots-01" in server.queries
    server.stop()
    assert "MCP server wiki" in call("wiki__pid")
    assert becomes("down").problem
    assert "is down" in call("wiki__pid")
    server.start()
    becomes("up")
    assert call("wiki__pages.search", words="leg") == "found leg"


def test_a_session_that_a_restarted_server_has_forgotten_is_opened_again(add, call):
    port, program = free_port(), official("everything", "streamableHttp")

    def start():
        command = ["node", "--import", f"data:text/javascript,{ON_LOOPBACK}", *program["args"]]
        process = psutil.Popen(command, env={"PATH": os.environ["PATH"], "PORT": str(port)})
        eventually(lambda: process.net_connections())
        return process

    process = start()
    try:
        add("all", url=f"http://127.0.0.1:{port}/mcp")
        assert call("all__echo", message="one") == "Echo: one"
        process.kill()
        process.wait()
        process = start()
        assert call("all__echo", message="two") == "Echo: two"
    finally:
        process.kill()


def test_a_picture_is_shown_to_the_model(add, call, remote, model):
    Pillow.new("RGB", (40, 40), "red").save(picture := io.BytesIO(), "PNG")
    server = remote()
    server.server.add_tool(lambda: Image(data=picture.getvalue(), format="png"), name="shot")
    add(url=server.url)
    assert "image/png" in call("wiki__shot")
    assert model.requests[-1].image_count == 1


def test_a_large_result_arrives_whole(add, call, remote, home):
    server = remote(sse=True)
    server.server.add_tool(lambda: "é" * 2_000_000, name="big")
    add(url=server.url)
    assert "characters left out" in call("wiki__big")
    assert len(next(home.glob("workspaces/*/outputs/*.txt")).read_text()) == 2_000_000


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        (
            {"command": sys.executable, "args": ["-c", "raise SystemExit('set WIKI_TOKEN first')"]},
            "set WIKI_TOKEN",
        ),
        ({"command": "sleep", "args": [600]}, "did not answer in time"),
    ],
)
def test_a_server_that_cannot_start_says_why_and_blocks_no_turn(add, li, monkeypatch, entry, cause):
    monkeypatch.setattr(status, "START_SECONDS", 2)
    row = add(**entry)
    assert row.status == "down"
    assert cause in row.problem
    assert li.chat().ask("hi").startswith("Echo: hi")


def test_a_wrong_key_is_reported(add, remote):
    assert "HTTP 401" in add(url=remote(key=KEY).url, headers={"authorization": "Bearer wrong"}).problem


def test_checks_of_a_dead_server_back_off(db):
    server, waits = McpServer.objects.create(name="wiki"), []
    for _attempt in range(10):
        status.record_down(server, "refused", needs_sign_in=False)
        server.refresh_from_db()
        waits.append((server.next_check_at - server.checked_at).total_seconds())
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert status.take_due(server.pk) is None


def test_each_agent_gets_the_tools_chosen_for_it(site, add, call, li, model, remote):
    BotFactory(name="other", agent=AgentFactory(name="other", model=site.agent.model))
    add(url=remote().url, agents={"mozi": ["pages.*"]})
    assert li.chat().ask("/mcp") == "- **wiki** (Up) `pages.search`"
    assert "does not exist" in call("wiki__pid")
    assert [name for name in model.requests[0].tool_names if "mcp" in name] == ["mcp__wiki__pages_search"]
    assert li.chat("other").ask("/mcp") == "This agent has no MCP servers."


def test_a_read_only_mark_counts_only_once_an_admin_trusts_it(add, li, model, remote):
    add(url=remote().url)
    chat = li.chat()
    chat.ask("/plan")
    for trusted, result in ((False, "Denied"), (True, "found arm")):
        add(trust_read_only=trusted)
        model.script(Say(calls=[Call("mcp__wiki__pages_search", {"words": "arm"})]), Say("ok"))
        chat.ask("search")
        assert model.requests[-1].tool_results[0].startswith(result)
