"""Real `mozi start` processes, killed and started again."""

import signal
import subprocess
import sys
import threading

import httpx2
import pytest

from tests.support.emulator import Call, Say
from tests.support.process import ROOT
from tests.support.waiting import eventually, is_listening

LONG = " ".join(f"word{n}" for n in range(60))


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


def streaming(user, count):
    chats = [user.chat() for _ in range(count)]
    for chat in chats:
        chat.send("write")
    for chat in chats:
        chat.until("delta")
    return chats


def test_twenty_turns_cut_off_by_sigkill_are_each_answered_once(installation, model, hold):
    installation.configure(model)
    li = installation.user()
    installation.start()
    model.respond = lambda request: Say(LONG, hold=hold)
    chats = streaming(li, 20)
    assert "already running" in installation.run("start", "--port", "0", check=False).stderr
    installation.kill()
    hold.set()
    installation.start()
    for chat in chats:
        chat.settle()
        assert chat.texts() == ["write", LONG]
    installation.kill()
    for path in installation.home.rglob("*"):
        assert not path.is_file() or model.key.encode() not in path.read_bytes(), path


def test_a_slash_command_cut_off_by_a_kill_is_reported_once_and_not_run_again(installation, model, hold):
    installation.configure(model)
    li = installation.user()
    installation.start()
    chat = li.chat()
    chat.ask("/help")
    for _ in range(4):
        chat.ask(LONG)
    model.respond, calls = lambda request: Say("A summary.", hold=hold), len(model.requests)
    chat.socket.send('{"type": "message", "text": "/compact", "client_id": "once"}')
    eventually(lambda: len(model.requests) > calls)
    installation.kill()
    installation.start()
    chat = type(chat)(li, chat.id)
    assert chat.post("/compact", client_id="once").status_code == 202
    eventually(lambda: "interrupted by a restart" in chat.texts()[-1])
    chat.ask("/help")
    assert "".join(chat.texts()).count("interrupted by a restart") == 1 and len(model.requests) == calls + 1


def test_sigterm_drains_and_hands_back_what_is_left(installation, model, hold):
    installation.environment["MOZI_DRAIN_SECONDS"] = "3"
    installation.configure(model)
    li = installation.user()
    server = installation.start()
    model.script(Say(LONG, hold=hold), Say(LONG, hold=(never := threading.Event())))
    [quick], [slow] = streaming(li, 1), streaming(li, 1)
    server.send_signal(signal.SIGTERM)
    eventually(lambda: "Waiting up to" in server.output.read_text())
    hold.set()
    assert quick.until()["text"] == LONG
    assert server.wait(60) == 0
    never.set()
    installation.start()
    slow.settle()
    assert len(slow.texts("assistant")) == 1
    assert "Stopping" in (installation.home / "logs/mozi.log").read_text()


def test_an_approved_command_runs_once_and_a_cut_off_one_never_again(installation, model):
    installation.configure(model)
    li = installation.user()
    installation.start()
    model.script(Say(calls=[Call("bash", {"command": "echo ran >> count; sleep 100"})]))
    model.respond = lambda request: Say(request.tool_results[0])
    chat = li.chat()
    chat.send("run it")
    approval = chat.until("approval")
    installation.kill()
    installation.start()
    li.http.post(f"/api/approvals/{approval['id']}", json={"approve": True}).raise_for_status()
    count = installation.home / "workspaces/1/count"
    eventually(lambda: count.exists() and count.read_text())
    installation.kill()
    installation.start()
    chat.settle()
    assert chat.texts("assistant")[0].startswith("Outcome unknown")
    assert count.read_text() == "ran\n"


DIES_IN_A_PATCH = """
import os, signal
from tools.workspace.folder import Folder

def write(self, path, *rest, write=Folder.write):
    if path == "c":
        os.kill(os.getpid(), signal.SIGKILL)
    write(self, path, *rest)

Folder.write = write
"""


def test_a_patch_cut_off_by_a_kill_is_undone(installation, model):
    folder, plugins = installation.home / "workspaces/1", installation.home / "plugins"
    for made in (folder, plugins):
        made.mkdir(parents=True)
    (plugins / "dies.py").write_text(DIES_IN_A_PATCH)
    for name in "ac":
        (folder / name).write_text("old\n")
    installation.configure(model, agent={"tools": {"apply_patch": "allow"}}, plugins=[{"name": "dies"}])
    li, server = installation.user(), installation.start()
    change = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-old\n+new\n".format
    patch = change("a") + "--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n" + change("c")
    model.script(Say(calls=[Call("apply_patch", {"patch": patch})]))
    model.respond = lambda request: Say(request.tool_results[0])
    chat = li.chat()
    chat.post("patch them")
    assert server.wait(60) == -signal.SIGKILL
    assert [(folder / name).read_text() for name in "abc"] == ["new\n", "new\n", "old\n"]
    installation.start()
    chat.settle()
    assert {file.name: file.read_text() for file in folder.glob("[abc]")} == {"a": "old\n", "c": "old\n"}
    assert "was put back" in chat.texts("assistant")[0]
    assert not list((installation.home / "undo").iterdir())


def test_a_providers_variable_seeds_an_empty_installation_only(installation):
    installation.environment["KIMI_API_KEY"] = " sk-from-the-environment\n"
    server = installation.start()
    link = server.output.read_text().split()[-1]
    assert httpx2.get(link).status_code == 200
    assert httpx2.get(link[:-1]).status_code == 404
    installation.kill()
    installation.environment["DEEPSEEK_API_KEY"] = "sk-too-late"
    installation.start()
    exported = installation.run("export").stdout
    assert "moonshot/kimi" in exported and "deepseek" not in exported and "sk-" not in exported
    installation.kill()
    installation.environment["MOZI_SECRET_KEY"] = "another key"
    assert "encrypted with another key" in installation.run("start", check=False).stderr


def test_plain_celery_and_daphne(cluster, model):
    cluster.configure(model)
    li = cluster.user()
    daphne = ["daphne", "-b", "127.0.0.1", "-p", str(cluster.port), "mozi_site.asgi:application"]
    for command in (["celery", "-A", "mozi_site", "worker"], daphne):
        output = cluster.folder / f"{command[0]}.out"
        with output.open("w") as file:
            options = {"env": cluster.environment, "cwd": ROOT, "stdout": file, "stderr": file}
            cluster.processes.append(subprocess.Popen([sys.executable, "-m", *command], **options))
        cluster.processes[-1].output = output
    eventually(lambda: is_listening(cluster.port))
    assert "hello" in li.chat().ask("hello")
    assert cluster.kill(cluster.processes[0], signal.SIGTERM) == 0
