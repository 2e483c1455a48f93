import pytest
from django.core import signing

from agents.errors import Refused
from agents.models import Token
from bots.terminal import files, folder, sessions
from tests.support.client import Chat, User
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually


@pytest.fixture
def lent(site, li, home):
    """A terminal's conversation in a folder that contains the home, and the terminal's own client."""
    (home / "secret.key").write_text("the key")
    (home.parent / "mine.txt").write_text("my own words")
    terminal = User(site.url, Token.for_terminal(li.person.pk), li.person)
    site.users.append(terminal)
    return sessions.begin(li.person, sessions.Wish(str(home.parent))), terminal


def post(user, path, method="POST", **body):
    return user.http.request(method, f"/api/conversations{path}", json=body)


def results(model, user, conversation_id, *steps):
    before = len(model.requests)
    model.script(*steps, Say("Over."))
    assert post(user, f"/{conversation_id}/messages", text="go").status_code == 202
    eventually(lambda: len(model.requests) > before + len(steps))
    return str(model.requests[-1].tool_results)


def test_file_tools_see_the_folder_but_not_the_home(lent, model, home):
    conversation, terminal = lent
    paths = ["mine.txt", f"{home.name}/secret.key", str(home / "secret.key"), "/space/../../secret.key"]
    seen = results(
        model, terminal, conversation.pk, Say(calls=[Call("read_file", {"path": p}) for p in paths])
    )
    assert "my own words" in seen and "the key" not in seen


def test_a_subagent_works_in_the_folder_too(lent, model):
    conversation, terminal = lent
    steps = (
        Say(calls=[Call("subagent", {"task": "look"})]),
        Say(calls=[Call("read_file", {"path": "mine.txt"})]),
    )
    model.script(*steps)
    post(terminal, f"/{conversation.pk}/messages", text="go")
    eventually(lambda: len(model.requests) >= 3)
    assert "my own words" in str(model.requests[2].tool_results)


def test_the_same_person_elsewhere_can_read_but_not_steer(lent, li, model):
    path = f"/{lent[0].pk}"
    assert li.http.get(f"/api/conversations{path}/messages").status_code == 200
    assert li.http.get(f"/api/conversations{path}/file?path=mine.txt").status_code == 404
    refused = [
        post(li, f"{path}/messages", text="read mine.txt"),
        post(li, f"{path}/messages", text="/connect arm --key /etc/hostname"),
        post(li, f"{path}/retry"),
        post(li, path, "PATCH", mode="yolo"),
        li.http.post(f"/api/conversations{path}/attachments", files={"file": ("a.txt", b"a")}),
    ]
    assert [reply.status_code for reply in refused] == [403] * 5
    (socket := Chat(li, lent[0].pk)).send("hello")
    assert "belongs to the terminal" in socket.until("error")["text"]
    assert not model.requests

    own = post(li, "", bot="mozi", state={"local_operator": lent[0].state}).json()["id"]
    assert "my own words" not in results(model, li, own, Say(calls=[Call("read_file", {"path": "mine.txt"})]))


def test_a_terminals_token_takes_the_homes_key(li):
    forged = signing.dumps(li.person.pk, key="another key", salt="terminal.")
    assert Token.holder(f"terminal.{forged}") is None
    assert Token.holder(Token.for_terminal(li.person.pk)).at_terminal
    li.person.is_active = False
    li.person.save()
    assert Token.holder(Token.for_terminal(li.person.pk)) is None


def test_a_waiting_call_cannot_be_moved_to_another_folder(lent, model, tmp_path):
    conversation, terminal = lent
    model.script(Say(calls=[Call("delete_file", {"path": "mine.txt"})]))
    post(terminal, f"/{conversation.pk}/messages", text="go")
    eventually(conversation.approvals.exists)
    with pytest.raises(Refused, match="still at work"):
        folder.lend(conversation.pk, str(tmp_path))


def test_the_home_is_neither_lent_nor_attached(home, tmp_path):
    assert [folder.lendable(path) for path in (home, home / "logs", home.parents[-1])] == ["", "", ""]
    (home / "secret.key").touch()
    (tmp_path / "link").symlink_to(home / "secret.key")
    with pytest.raises(Refused, match="home"):
        files.load(str(tmp_path / "link"))


def test_mentions_as_people_type_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.txt", "b c.txt", "报告.md", "example.com"):
        (tmp_path / name).touch()
    text = 'see (@a.txt), @"b c.txt" 和@报告.md，ask li@example.com or @nobody'
    assert files.mentioned(text) == ["a.txt", "b c.txt", "报告.md"]


def test_who_the_operator_is(site):
    site.user("one", is_superuser=True)
    assert sessions.operator("").username == "one"
    site.user("two", is_superuser=True)
    with pytest.raises(Refused, match="--user: one, two"):
        sessions.operator("")
    assert sessions.operator("two").username == "two"
