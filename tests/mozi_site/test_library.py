"""The library, in programs of their own and from this one, which has its own Django."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mozi_site.library import Mozi, MoziError
from tests.manual.examples import examples
from tests.support.emulator import Call, Fail, Say
from tests.support.process import ROOT
from tests.support.waiting import eventually

PAGE = "docs/library.md"


def run(installation, source, **variables):
    environment = installation.environment | {"PYTHONPATH": str(ROOT), **variables}
    options = {"cwd": installation.folder, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run([sys.executable, "-c", source], env=environment, **options)


def test_a_program_with_an_installation_of_its_own_and_no_server(installation, model):
    (installation.folder / "tools.py").write_text("raise SystemExit('not ours')")
    calls = [
        Call("write_file", {"path": "hello.txt", "content": "hi"}),
        Call("bash", {"command": "touch ran"}),
    ]
    model.script(Say(calls=calls), Say("Written."))
    source = examples("python", PAGE)[1].text + "import sys; assert 'django' not in sys.modules"
    variables = {"LAB_URL": model.url, "LAB_KEY": model.key, "DJANGO_SETTINGS_MODULE": "theirs"}
    done = run(installation, source, DATABASE_URL=f"sqlite:///{installation.folder}/theirs.db", **variables)
    assert (done.stdout, done.stderr) == ("Written.\n", "")
    assert {path.name for path in installation.folder.iterdir()} == {"tools.py", "hello.txt", "agent-data"}

    # The session goes on in a later program, and a program that dies leaves no server behind.
    source = """
import os, psutil
from mozi_site.library import Mozi
print(Mozi("agent-data").chat("me", session="notes").ask("And now?")[:14])
print(psutil.Process().children()[0].pid, flush=True)
os._exit(0)
"""
    answer, pid = run(installation, source).stdout.splitlines()
    assert answer == "Echo: And now?" and b"Written." in model.requests[-1].raw
    eventually(lambda: not is_running(int(pid)))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_beside_a_running_server(installation, model, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with Mozi(installation.home) as mozi:
        installation.configure(model)
        server = installation.start()

        model.script(Say("42"), Say("Hello"))
        done = run(installation, examples("python", PAGE)[0].text)
        assert (done.stdout, done.stderr) == ("42\nHello\n", "")
        bare = model.requests[-1]
        assert (bare.system, bare.last_user_text) == ("Translate into English.", "你好")
        assert "tools" not in bare.body

        check_events_and_files(mozi, model, installation.folder)
        check_stopping(mozi, model)
        check_refusals(mozi, model, installation)
        with ThreadPoolExecutor(4) as threads:
            answers = threads.map(lambda word: mozi.chat("li").ask(word)[:7], "abcd")
        assert list(answers) == [f"Echo: {word}" for word in "abcd"]
        assert [path.stem for path in installation.home.glob("run/*.json")] == [str(server.pid)]

        installation.kill()
        assert mozi.complete("alone", user="li") == "Echo: alone"
    with pytest.raises(MoziError, match="closed"):
        mozi.chat("li")


def check_events_and_files(mozi, model, folder):
    (folder / "notes.txt").write_text("the arm is blue")
    writing, events = threading.Event(), []

    def hear(event):
        events.append(event)
        if event["type"] == "text":
            writing.set()

    model.script(Say(calls=[Call("bash", {"command": "ls"})]), Say("I may not look.", hold=writing))
    assert mozi.chat("li").ask("look", files=[folder / "notes.txt"], on_event=hear) == "I may not look."
    assert [event["type"] for event in events[:3]] == ["tool_call", "approval", "text"]
    assert events[1]["arguments"] == {"command": "ls"} and "I may not look.".startswith(events[2]["text"])
    assert b"the arm is blue" in model.requests[-1].raw and "Declined" in model.requests[-1].tool_results[0]


def check_stopping(mozi, model):
    def interrupt(event):
        raise KeyboardInterrupt

    chat = mozi.chat("li")
    model.script(Say("one two three four", hold=threading.Event()))
    with pytest.raises(KeyboardInterrupt):
        chat.ask("count", on_event=interrupt)
    eventually(lambda: "Idle" in chat.ask("/status"))
    model.script(Say("one two three four", hold=threading.Event()))
    with pytest.raises(MoziError, match="Stopped"):
        chat.ask("again", on_event=lambda event: chat.stop())


def check_refusals(mozi, model, installation):
    model.script(Fail(401), Fail(401))
    for words, call in [
        ("refused the API key", lambda: mozi.chat("li").ask("hi")),
        ("refused the API key", lambda: mozi.complete("hi", user="li")),
        ("no active person", lambda: mozi.chat("nobody")),
        ("no bot named", lambda: mozi.complete("hi", user="li", bot="nope")),
        ("lab/big", lambda: mozi.complete("hi", user="li", model="nope")),
        ("cannot be a workspace", lambda: mozi.chat("li", folder=installation.home)),
        ("not a file", lambda: mozi.chat("li").ask("hi", files=["/no/such.txt"])),
        ("Unknown section", lambda: mozi.apply({"robots": []})),
    ]:
        with pytest.raises(MoziError, match=words):
            call()

    priced = {"name": "lab", "models": [{"id": "big", "input_price": 10**6, "output_price": 10**6}]}
    budget = {"person": "wang", "period": "day", "amount": 1}
    mozi.apply({"providers": [priced], "people": [{"username": "wang"}], "budgets": [budget]})
    assert mozi.complete("once", user="wang", model="big") == "Echo: once"
    with pytest.raises(MoziError, match="budget"):
        mozi.complete("twice", user="wang")


def test_a_home_that_cannot_be_opened_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "taken").touch()
    with pytest.raises(MoziError, match=r"did not start.*taken"):
        Mozi(tmp_path / "taken")


def test_an_api_token_cannot_make_a_bare_call(li, model):
    body = json.dumps({"prompt": "hi", "system": "", "bot": "", "model": ""})
    assert li.http.post("/api/library/complete", content=body).status_code == 403
    assert model.requests == []
