import threading

import pytest

from tests.support.emulator import Call, Say
from tests.support.terminal import CTRL_C, CTRL_D, CTRL_U, ENTER, SHIFT_TAB, UP, Terminal

IDLE = "\nmozi · Default"


@pytest.fixture
def project(installation, model):
    installation.configure(model, people=[{"username": "boss", "superuser": True}])
    (folder := installation.folder / "project").mkdir()
    (folder / "notes.txt").write_text("one\ntwo\n")
    return folder


def test_a_sitting_without_a_server(installation, model, project):
    with Terminal(installation, "chat", cwd=project) as terminal:
        terminal.see(IDLE)

        half = threading.Event()
        answer = (
            "# Plan\n\nUse **List<T>** \x1b]0;owned\x07 &#27;[2J now.\n\n- a\n- b\n\n" + "word " * 14 + "END"
        )
        model.script(Say(answer, hold=half))
        terminal.enter("summarise @notes.txt, please")
        terminal.see("Use List<T>")
        assert "END" not in terminal.text and "**" not in terminal.text
        half.set()
        terminal.see("END")
        terminal.see(IDLE)
        assert terminal.text.count("Use List<T>") == 1
        assert b"\x1b]0;owned" not in terminal.raw and b"\x1b[2J" not in terminal.raw
        assert "one\ntwo" in model.requests[0].last_user_text

        model.script(Say("Writing.", [Call("write_file", {"path": "notes.txt", "content": "one\nthree\n"})]))
        model.script(Say("Written."))
        terminal.enter("change it")
        terminal.see("Allow write_file?")
        assert (
            "-two" in terminal.text
            and "+three" in terminal.text
            and "● write_file notes.txt" in terminal.text
        )
        assert (project / "notes.txt").read_text() == "one\ntwo\n"
        terminal.enter("y")
        terminal.see("Written.")
        assert (project / "notes.txt").read_text() == "one\nthree\n"

        model.script(Say("slow " * 20, hold=(never := threading.Event())))
        terminal.enter("go on", after=IDLE)
        terminal.see("slow slow")
        terminal.press(CTRL_C)
        terminal.see("Stopped.")
        never.set()

        terminal.see(IDLE)
        for mode in ("mozi · Accept edits", "mozi · Plan", IDLE):
            terminal.press(SHIFT_TAB)
            terminal.see(mode)

        terminal.press(UP)
        terminal.see("› go on", times=2)
        terminal.press(CTRL_U + "/do")
        terminal.see("Check this installation")
        assert "/fork" not in terminal.text
        terminal.press(ENTER)
        terminal.see("✓ Provider lab: big answered")
        terminal.enter("/mcp")
        terminal.see("no MCP servers")
        terminal.enter("/theme light")
        terminal.see("Theme: light")
        terminal.enter("/connect 127.0.0.1 --password hunter2 --nonsense")

        terminal.enter("/fork copy")
        terminal.see("Written.", times=2)
        (project / "table.csv").write_text("a,b\n")
        model.script(Say(calls=[Call("read_file", {"path": "notes.txt"})]), Say("Read in the copy."))
        terminal.enter("/attach table.csv")
        terminal.enter("and this", after="[table.csv]")
        terminal.see("Read in the copy.")
        assert "three" in str(model.requests[-1].tool_results[-1])
        assert "a,b" in model.requests[-2].last_user_text
        terminal.enter("/resume 1")
        terminal.see("Written.", times=3)
        terminal.press(CTRL_D)
        assert terminal.exit_code() == 0
        assert " INFO " not in terminal.text
    history = (installation.home / "terminal.history").read_text()
    assert "go on" in history and "hunter2" not in history
    assert installation.run("status", check=False).returncode == 3


def test_the_chat_carries_on_when_its_server_dies(installation, model, project):
    installation.start()
    with Terminal(installation, "chat", "-i", "first", cwd=project) as terminal:
        terminal.see("Echo: first")
        text = "Opening.\n\nMiddle.\n\n" + "word " * 10 + "END"
        model.script(Say(text, hold=(never := threading.Event())), Say(text))
        terminal.enter("second", after=IDLE)
        terminal.see("Middle.")
        installation.kill()
        terminal.see("END")
        never.set()
        assert terminal.text.count("Opening.") == terminal.text.count("Middle.") == 1
        assert "inside a mozi chat" in installation.run("start", check=False).stderr
        terminal.enter("/exit", after=IDLE)
        assert terminal.exit_code() == 0


def test_one_request_asks_at_a_terminal(installation, model, project):
    model.script(Say(calls=[Call("write_file", {"path": "new.txt", "content": "x\x1b[2K\n"})]), Say("Done."))
    with Terminal(installation, "chat", "write", cwd=project) as terminal:
        terminal.enter("y", after="Allow write_file?")
        assert terminal.exit_code() == 0
        assert "+x␛[2K" in terminal.text and terminal.text.endswith("Done.")
    assert (project / "new.txt").exists()
