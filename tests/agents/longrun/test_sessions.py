import json

from agents.conversations import current_conversation
from agents.models import Conversation
from tests.support.client import Chat
from tests.support.emulator import Call, Say
from tests.support.window import Window


def switch(chat, command):
    chat.ask(command)
    return Chat(chat.user, chat.events[-1]["conversation"])


def files_in(chat):
    return [part for message in chat.messages() for part in message["parts"] if part["type"] == "file"]


def test_sessions_and_resume_reach_only_ones_own(site, li):
    theirs = site.user("wang").chat()
    theirs.ask("salary rules")
    first, second = li.chat(), li.chat()
    first.ask("motor [x](http://a) report")
    second.ask("travel plans")
    listing = second.ask("/sessions")
    assert r"**1** motor \[x\](http://a) report" in listing and "salary" not in listing
    for words in ("1", "MOTOR", "", first.id):
        assert switch(second, f"/resume {words}").id == first.id
    row = Conversation.objects.get(pk=first.id)
    assert current_conversation(row.agent_id, row.person_id, row.chat) == row
    for words in ("3", "salary", theirs.id):
        second.send(f"/resume {words}")
        assert "no such conversation" in second.until("error")["text"]
    second.send("/resume r")
    assert "Several" in second.until("error")["text"]


def test_a_fork_has_the_history_and_files_but_no_waivers_and_outlives_its_source(site, li):
    window, chat = Window(site), li.chat()
    for number in range(20):
        chat.ask(f"Message {number} " + "word " * 250)
    chat.ask("A file.", attachments=[chat.upload("log.txt", b"E-203").json()["id"]])
    chat.ask("/yolo")
    fork = switch(chat, "/fork second try")
    chat.ask("Original.")
    fork.ask("Copy.")
    assert window.summaries and window.steps[-1].messages[:-1] == window.steps[-2].messages[:-1]
    li.http.delete(chat.path).raise_for_status()
    assert Conversation.objects.values_list("title", "mode").get() == ("second try", "default")
    [file] = files_in(fork)
    assert li.http.get(f"/api/attachments/{file['id']}").content == b"E-203"


def test_export(site, li, model):
    model.script(Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("是\u202842。"))
    chat = li.chat()
    chat.ask("算 6*7")
    chat.ask("/clear")
    chat.ask("/export")
    [file] = files_in(chat)
    markdown = li.http.get(f"/api/attachments/{file['id']}").text
    assert file["name"] == "算-6-7.md" and markdown.startswith("# 算 6*7")
    assert 'calculator {"expression": "6*7"}' in markdown and "42。" in markdown
    assert "<context>" not in markdown
    lines = li.http.get(f"{chat.path}/export?format=jsonl").text.splitlines()
    assert [(m["role"], m["text"]) for m in map(json.loads, lines[:4])] == [
        ("user", "算 6*7"),
        ("assistant", ""),
        ("tool", "42"),
        ("assistant", "是\u202842。"),
    ]
    assert site.user("wang").http.get(f"{chat.path}/export").status_code == 404
