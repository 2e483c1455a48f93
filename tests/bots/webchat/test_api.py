import io
import json
import socket

import httpx2
import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from agents.models import Fallback, Message, Token
from tests.support.client import Chat
from tests.support.factories import ChatModelFactory, group


def png():
    Image.new("RGB", (3000, 20), "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def test_a_repeated_client_id_stores_nothing_new(li):
    chat = li.chat()
    first, again = chat.post("hi", client_id="a"), chat.post("hi", client_id="a")
    assert (first.status_code, again.status_code, again.json()["id"]) == (202, 202, first.json()["id"])
    chat.settle()
    assert [m["role"] for m in chat.messages()] == ["user", "assistant"]


def test_nobody_reaches_another_persons_conversation(site, li):
    chat = li.chat()
    file_id = chat.upload("secret.txt", b"salary").json()["id"]
    chat.ask("my secret")
    for other in (site.user("wang"), site.user("root", admin=True)):
        for method, path in [
            *(("GET", tail) for tail in ("", "/messages", "/files", "/file?path=attachments/secret.txt")),
            *(("POST", tail) for tail in ("/messages", "/stop", "/retry")),
            ("PATCH", ""),
            ("DELETE", ""),
        ]:
            assert other.http.request(method, chat.path + path, json={"text": "x"}).status_code == 404, path
        assert Chat(other, chat.id).upload("a.txt", b"a").status_code == 404
        assert other.http.get(f"/api/attachments/{file_id}").status_code == 404
        assert other.chat().post("read it", attachments=[file_id]).status_code == 404
        assert other.items("/api/conversations", q="secret") == []
        with pytest.raises(InvalidStatus):
            Chat(other, chat.id).connect()
    assert httpx2.get(site.url + chat.path).status_code == 401


def test_an_agents_groups_decide_who_may_use_it(site, li):
    chat = li.chat()
    site.agent.groups.add(group("engineers"))
    assert li.items("/api/bots") == []
    assert li.http.post("/api/conversations", json={"bot": "mozi"}).status_code == 404
    assert chat.post("hi").status_code == 403
    li.person.groups.add(group("engineers"))
    assert chat.post("hi").status_code == 202


def test_a_bot_that_is_switched_off_takes_no_messages(site, li):
    chat = li.chat()
    site.bot.enabled = False
    site.bot.save()
    assert chat.post("hi").status_code == 403


@pytest.mark.parametrize("revoke", ["person", "token"])
def test_an_open_socket_closes_when_its_right_ends(li, revoke):
    chat = li.chat()
    chat.ask("hi")
    if revoke == "token":
        Token.objects.all().delete()
    else:
        li.person.is_active = False
        li.person.save()
    with pytest.raises(ConnectionClosed):
        chat.until()
    assert chat.post("hi").status_code == 401


def test_the_cookie_works_only_from_our_own_pages(site, li, client):
    client.force_login(li.person)
    cookie = {"Cookie": f"mozi_session={client.cookies['mozi_session'].value}"}
    chat = li.chat()
    address = f"{site.url.replace('http', 'ws')}/ws/conversations/{chat.id}"
    with connect(address, additional_headers=cookie, origin=site.url):
        pass
    with (
        pytest.raises(InvalidStatus),
        connect(address, additional_headers=cookie, origin="http://elsewhere.example"),
    ):
        pass
    assert httpx2.get(site.url + chat.path, headers=cookie).status_code == 200
    assert (
        httpx2.post(f"{site.url}{chat.path}/messages", headers=cookie, json={"text": "hi"}).status_code == 403
    )


def test_the_rate_limit_is_per_person_and_never_blocks_stop(site, li):
    site.change_agent(messages_per_minute=2)
    chat = li.chat()
    assert [li.chat().post("hi").status_code for _ in range(3)] == [202, 202, 429]
    assert chat.post("/stop").status_code == site.user("wang").chat().post("hi").status_code == 202


def test_sizes_past_the_limits_are_refused(site, li, settings):
    chat = li.chat()
    assert "100,000 characters" in chat.post("x" * 100_001).json()["detail"]
    assert chat.post("  ").status_code == 400
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2]))) as raw:
        raw.sendall(b"POST /api/conversations HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999999\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 413")
    settings.MAX_UPLOAD_BYTES = 10
    assert chat.upload("a.txt", b"x" * 11).status_code == 413
    assert not Message.objects.exists()


def test_text_that_a_database_cannot_hold_is_stored(li):
    chat = li.chat()
    sent = li.http.post(f"{chat.path}/messages", content=json.dumps({"text": "a\x00b\ud800c"}))
    assert sent.json()["text"] == "a\ufffdb\ufffdc"


@pytest.mark.parametrize(
    "frame", ["", "[]", "{", '{"type": "dance"}', '{"type": "message", "text": 7}', b"\xff"]
)
def test_a_bad_frame_is_an_error_and_the_socket_lives(li, frame):
    chat = li.chat()
    chat.socket.send(frame)
    assert chat.until()["type"] == "error"
    assert "hi" in chat.ask("hi")


def test_a_picture_reaches_the_model_and_a_file_the_workspace(li, model):
    chat = li.chat()
    ids = [
        chat.upload(name, data).json()["id"] for name, data in (("a.png", png()), ("../../数据.csv", b"1,2"))
    ]
    chat.ask("look", attachments=ids)
    assert b"data:image/jpeg;base64," in model.requests[0].raw
    assert "attachments/数据.csv" in model.requests[0].last_user_text
    assert li.http.get(f"/api/attachments/{ids[0]}").content == png()


@pytest.mark.parametrize("name", ["page.html", "image.svg", "fake.png"])
def test_an_upload_never_runs_as_our_page(li, name):
    file_id = li.chat().upload(name, b"<svg onload=alert(1)>").json()["id"]
    headers = li.http.get(f"/api/attachments/{file_id}").headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["content-disposition"].startswith("attachment")


def test_search_rename_and_paging(li):
    first, second = li.chat(), li.chat()
    first.ask("hello")
    first.ask("电机温度")
    li.http.patch(second.path, json={"title": "Plans"})
    assert [c["id"] for c in li.items("/api/conversations", q="温度")] == [first.id]
    assert [c["id"] for c in li.items("/api/conversations", q="plans")] == [second.id]
    page = li.http.get(f"{first.path}/messages?limit=1&offset=2").json()
    assert (page["count"], [m["text"] for m in page["items"]]) == (4, ["电机温度"])


def test_slash_commands(site, li, model):
    Fallback.objects.create(agent=site.agent, model=ChatModelFactory(provider=site.provider, name="small"))
    chat = li.chat()
    assert "/status" in chat.ask("/help")
    chat.ask("remember the apple")
    chat.ask("／Model small")
    chat.ask("/clear")
    chat.ask("/tmp is full")
    assert model.requests[-1].model == "small"
    assert b"apple" not in model.requests[-1].raw and b"/clear" not in model.requests[-1].raw
    assert "lab/small" in chat.ask("/status")
    chat.send("/dance")
    assert "no command /dance" in chat.until("error")["text"]
    chat.send("/new")
    assert Chat(li, chat.until()["conversation"]).messages() == []
    assert len(model.requests) == 2


def test_health_is_public_and_the_docs_are_not(site, li):
    assert httpx2.get(f"{site.url}/health").json()["status"] == "ok"
    for path in ("/", "/control", "/admin/", "/api/docs"):
        assert "login" in httpx2.get(site.url + path).headers["location"]
    assert "/api/conversations" in li.http.get("/api/openapi.json").json()["paths"]
    assert "//cdn" not in li.http.get("/api/docs").text
