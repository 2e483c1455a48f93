"""One cluster, in which the socket, the turn and the bot's connection are in different processes."""

import json
import re
import signal
import threading
from types import SimpleNamespace

import httpx2
import pytest

from tests.support.emulator import Call, ModelEmulator, Say
from tests.support.emulator.server import echo
from tests.support.mcp_servers import OWN
from tests.support.platforms.feishu import Feishu
from tests.support.process import Installation
from tests.support.services import Redis
from tests.support.waiting import eventually
from tests.tools.builtin.listener import Listener

LONG = " ".join(f"word{n}" for n in range(60))
AWKWARD = "a\0b\ud800c"


@pytest.fixture(scope="module")
def running(tmp_path_factory, new_postgres_database):
    with ModelEmulator() as model, Feishu() as feishu, Redis() as redis, Listener() as web:
        shared = {"DATABASE_URL": new_postgres_database(), "REDIS_URL": redis.url, **feishu.environment}
        cluster = Installation(tmp_path_factory.mktemp("cluster"), **shared)
        try:
            # All at once on an empty database, which they must take turns to migrate.
            started = [cluster.launch("--role", role) for role in ("worker", "worker", "web", "connector")]
            for process in started:
                cluster.wait_until_running(process)
            bot = {"name": "feishu", "agent": "mozi", "platform": "feishu", "allow_from": ["ou_li"]}
            cluster.configure(
                model,
                agent={"tools": dict.fromkeys(["process", "browser", "mcp__*"], "allow")},
                bots=[bot | feishu.settings | {"streaming": True}],
                allowed_addresses=[{"address": "127.0.0.1", "port": web.port}],
                mcp_servers=[{"name": "own", **OWN}],
            )
            parts = {"model": model, "feishu": feishu, "redis": redis, "web": web, "workers": started[:2]}
            yield SimpleNamespace(cluster=cluster, li=cluster.user(), **parts)
        finally:
            cluster.close()
    assert feishu.violations == []


@pytest.fixture
def model(running):
    running.model.requests.clear()
    running.model.respond = lambda request: (
        Say(request.tool_results[0]) if request.tool_results else echo(request)
    )
    return running.model


@pytest.fixture
def hold():
    yield (event := threading.Event())
    event.set()


@pytest.fixture
def call(running, model):
    """Makes a tool call in a turn of its own, always in the same conversation, and returns its result."""
    chat = running.li.chat()

    def made(tool, **arguments):
        model.script(Say(calls=[Call(tool, arguments)]))
        return chat.ask("go")

    return made


def streaming(user):
    (chat := user.chat()).send("write")
    chat.until("delta")
    return chat


def test_text_streams_to_the_socket_and_a_stop_reaches_the_worker(running, model, hold):
    model.respond = lambda request: Say(LONG, hold=hold)
    stopped, finished = streaming(running.li), streaming(running.li)
    stopped.stop()
    assert stopped.until()["stopped"]
    eventually(lambda: model.requests[0].abandoned)
    hold.set()
    assert finished.until()["text"] == LONG


def test_an_approval_is_decided_on_the_web_or_on_the_platform(running, model):
    model.script(Say(calls=[Call("bash", {"command": "echo $((6*7))"})]))
    (chat := running.li.chat()).send("run it")
    running.li.http.post(f"/api/approvals/{chat.until('approval')['id']}", json={"approve": True})
    assert chat.until()["text"] == "42"

    model.script(Say(calls=[Call("bash", {"command": "echo result$((6*8))"})]))
    running.feishu.say("run it")
    running.feishu.wait_for("6*8")
    running.feishu.say("同意")
    running.feishu.wait_for("result48")


def test_a_background_process_is_found_by_later_turns(call):
    number = re.search(r"Process (\w+)", call("process", action="start", command="cat", wait=0))[1]
    for word in ("one", "two", "three"):
        assert word in call("process", action="write", id=number, input=f"{word}\n", wait=20)
    assert "Killed" in call("process", action="kill", id=number)


def test_a_browser_page_is_found_by_later_turns(running, call):
    call("browser", action="navigate", url=running.web.page("/", "<title>Order</title>"))
    for _turn in range(3):
        assert "Order" in call("browser", action="tabs")
    call("browser", action="close")


def test_an_mcp_session_is_found_by_later_turns(running, call):
    eventually(lambda: "pid" in running.li.chat().ask("/mcp"), 120)
    assert len({int(call("mcp__own__pid")) for _turn in range(4)}) == 1


def test_a_change_reaches_every_worker_and_a_providers_limit_holds_over_all(running, model, hold):
    cluster, chats = running.cluster, [running.li.chat() for _ in range(6)]
    for chat in chats:
        chat.ask("hello")
    changed = {"name": "mozi", "system_prompt": "Speak Latin."}
    cluster.apply({"providers": [{"name": "lab", "max_calls": 2}], "agents": [changed]})
    model.requests.clear()
    model.respond = lambda request: Say(LONG, hold=hold)
    for chat in chats:
        chat.send("write")
    for chat in chats:
        chat.settle("running")
    eventually(lambda: len(model.requests) >= 2)
    assert len(model.requests) == 2
    hold.set()
    assert [chat.until()["text"] for chat in chats] == [LONG] * 6
    assert all("Speak Latin." in request.system for request in model.requests)


def test_nul_and_lone_surrogates_are_stored_or_refused_by_postgresql(running, model):
    http, chat = running.li.http, running.li.chat().connect()
    model.script(Say(AWKWARD, [Call("process", {"action": "start", "command": r"printf 'a\0\355\240\200'"})]))
    assert http.post(f"{chat.path}/messages", content=json.dumps({"text": AWKWARD})).status_code == 202
    assert chat.until()["type"] == "done"
    assert chat.texts("user") == ["a\ufffdb\ufffdc"]
    assert http.patch(chat.path, content=json.dumps({"title": AWKWARD})).is_success

    operations = http.get("/api/openapi.json").json()["paths"]
    for path, methods in operations.items():
        names = [each["name"] for each in methods.get("get", {}).get("parameters", ())]
        address = re.sub("{.*?}", "a%00", path.replace("{conversation_id}", chat.id))
        for name in names:
            assert http.get(address, params={name: "a\0"}).status_code < 500, (path, name)
    with httpx2.Client(base_url=running.cluster.url) as nobody:
        for path in ("/signin/a%00", "/invitation/a%00", "/setup/a%00", "/bots/a%00/callback"):
            assert nobody.get(path).status_code < 500, path
        form = {"csrfmiddlewaretoken": nobody.get("/login").cookies["csrftoken"]}
        for odd in ({"username": "a\0"}, {"password": "a\0"}, {"other": "a\0"}):
            sent = form | {"username": "nobody", "password": "wrong"} | odd
            assert nobody.post("/login", data=sent).status_code < 500, odd


def test_an_open_socket_streams_again_after_redis_has_restarted(running, model):
    chat = running.li.chat()
    chat.ask("before")
    running.redis.restart()

    def streams():
        chat.post("after")
        chat.settle()
        try:
            return chat.socket.recv(timeout=1)
        except TimeoutError:
            return False

    eventually(streams, 90)


def test_a_dead_workers_turn_moves_and_what_it_held_is_said_to_be_gone(running, model, call, hold):
    cluster, (leaving, dying) = running.cluster, running.workers
    assert cluster.kill(leaving, signal.SIGTERM) == 0
    number = re.search(r"Process (\w+)", call("process", action="start", command="cat", wait=0))[1]
    model.script(Say(LONG, hold=hold), Say(LONG))
    moved = streaming(running.li)
    cluster.kill(dying)
    cluster.start("--role", "worker")
    assert moved.until()["text"] == LONG
    assert moved.texts() == ["write", LONG]
    assert "with the server that ran it" in call("process", action="read", id=number)
