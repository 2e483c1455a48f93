import io
import json
import re

import pytest
from django.contrib.auth.models import Permission
from django.core.exceptions import ValidationError
from django.core.management import load_command_class
from django.db import connection
from mcp.shared.auth import OAuthClientInformationFull

from agents.mcp.apply import add_servers
from mozi_site.apply import apply, export
from mozi_site.apply_file import BadFile
from tests.support.factories import AgentFactory, PersonFactory
from tests.support.mcp_servers import TIME, Authority
from tests.support.waiting import eventually
from tools.mcp import blocks
from tools.models import McpCredential, McpServer

PAGE = "/admin/tools/mcpserver/"
KEY = "wiki-key-5f0c1d7e9a"
WIKI = {"name": "wiki", "url": f"http://127.0.0.1:9/mcp?key={KEY}", "headers": {"X-Key": KEY}}
NO_GRANTS = {"grants-TOTAL_FORMS": 0, "grants-INITIAL_FORMS": 0, "timeout": 60}


def stored(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        return str(cursor.fetchall())


@pytest.fixture
def staff(db, client):
    person = PersonFactory(is_staff=True)
    person.user_permissions.set(Permission.objects.filter(codename__contains="mcp"))
    client.force_login(person)
    return client


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"wiki": {"type": "http", "url": "http://w/mcp"}}}',
        '\ufeff```json\r\n{"mcpServers": {"Wiki": {"type": "streamableHttp", "url": "http://w/mcp",},}}\r\n```',
        '"mcpServers": {"wiki": {"transport": "streamable_http", "url": "http://w/mcp", "active": true}},',
        '{"servers": {"wiki": {"type": "streamable-http", "url": "http://w/mcp"}}, "inputs": []} // VS Code',
        '{"tools": {"mcpServers": {"wiki": {"url": "http://w/mcp", "command": "", "enabledTools": ["*"]}}}}',
        '"wiki": {"serverUrl": "http://w/mcp", "autoApprove": []}',
    ],
)
def test_a_block_is_read_as_people_paste_it(db, text):
    add_servers(blocks.read(text), [], stdio=False)
    assert export()["mcp_servers"] == [
        {"name": "wiki", "every_agent": True, "transport": "http", "url": "http://w/mcp"}
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("npx server", "not JSON"),
        ("[" * 5000, "not JSON"),
        ("[]", "Expected"),
        ('{"a": {"url": "http://w"}, "b": {"args": []}}', "b has neither"),
        ('{"a": {"url": "http://w"}, "b": {"url": "ftp://w"}}', "b › url"),
        ('{"a": {"url": "http://me:pw@w"}}', "Authorization header"),
        ('{"a": {"url": "http://w", "headers": {"K": "${MOZI_SECRET_KEY}"}}}', "replace ${MOZI_SECRET_KEY}"),
        ('{"a": {"url": "http://w", "headers": {"K": "你的密钥"}}}', "cannot carry"),
        ('{"a": {"command": "x", "args": "-y"}}', "Write a list"),
        ('{"a": {"command": "x", "args": ["${DSN}"]}}', "DSN is not in"),
        ('{"a": {"command": "x", "env": ["A=1"]}}', "JSON object"),
    ],
)
def test_a_bad_block_names_its_cause_and_adds_nothing(db, text, cause):
    with pytest.raises(ValidationError) as raised:
        add_servers(blocks.read(text), [], stdio=True)
    assert cause in " ".join(raised.value.messages)
    assert not McpServer.objects.exists()


def test_the_apply_file_is_repeatable_and_its_export_holds_no_secret(db):
    AgentFactory(name="mozi")
    servers = [
        WIKI | {"agents": {"mozi": ["read_*"]}},
        {"name": "time", **TIME},
        {**WIKI, "name": "x", "agents": []},
    ]
    apply({"mcp_servers": servers})
    exported = {"mcp_servers": export()["mcp_servers"]}
    assert KEY not in json.dumps(exported) + stored("tools_mcpserver")
    assert [server.every_agent for server in McpServer.objects.order_by("pk")] == [False, True, False]
    assert all(line.endswith("unchanged") for line in apply({"mcp_servers": servers}) + apply(exported))
    with pytest.raises(BadFile, match="address has changed"):
        apply({"mcp_servers": [{"name": "wiki", "url": "http://127.0.0.1:10/mcp"}]})


def test_a_new_address_gets_no_stored_secret(staff):
    apply({"mcp_servers": [WIKI]})
    page = f"{PAGE}{McpServer.objects.get().pk}/change/"
    assert KEY not in staff.get(page).text
    moved = {"name": "wiki", "url": "http://127.0.0.1:10/mcp", **NO_GRANTS}
    assert staff.post(page, moved).text.count("The address has changed") == 2
    assert staff.post(page, moved | {"headers": "-", "query": "-"}).status_code == 302
    server = McpServer.objects.get()
    assert (server.address, server.headers) == (moved["url"], {})


def test_only_a_superuser_defines_a_program(staff):
    program = {"name": "time", "transport": "stdio", "command": "evil", "args": '["x"]', **NO_GRANTS}
    assert staff.post(f"{PAGE}add/", program).status_code == 200
    assert staff.post(f"{PAGE}add/", program | {"transport": ""}).status_code == 200
    assert "Only a superuser" in staff.post(f"{PAGE}paste/", {"block": json.dumps({"time": TIME})}).text
    assert not McpServer.objects.exists()
    apply({"mcp_servers": [{"name": "time", **TIME}]})
    page = f"{PAGE}{McpServer.objects.get().pk}/change/"
    assert staff.post(page, program | {"shared": "on", "env": '{"LD_PRELOAD": "x"}'}).status_code == 302
    server = McpServer.objects.get()
    assert (server.command, server.args, server.env, server.shared) == (*TIME.values(), {}, False)


def test_pasting_a_block_in_the_admin(site, log_in, li):
    page = log_in(site.user("root", admin=True), PAGE)
    page.get_by_role("link", name="Paste mcpServers").first.click()
    page.fill("[name=block]", json.dumps({"mcpServers": {"time": TIME | {"enabledTools": ["convert_time"]}}}))
    page.get_by_label("mozi", exact=True).check()
    page.get_by_role("button", name="Add").click()
    eventually(McpServer.objects.filter(status="up").exists)
    page.get_by_role("link", name="time", exact=True).click()
    page.get_by_text("get_current_time").wait_for()
    page.get_by_role("button", name="Save and test").click()
    page.get_by_text("time works. Tools: 2.").wait_for()
    assert li.chat().ask("/mcp") == "- **time** (Up) `convert_time`"


@pytest.mark.parametrize(("sse", "registered"), [(False, False), (True, False), (False, True)])
def test_signing_in_with_oauth(site, log_in, add, call, remote, sse, registered):
    authority = Authority()
    server = remote(authority=authority, sse=sse)
    client = {"oauth_issuer": f"{server.origin}/", "oauth_client_id": "mozi", "oauth_client_secret": KEY}
    row = add(url=server.url, **client if registered else {})
    assert row.status == "sign-in"
    page = log_in(site.user("root", admin=True), f"{PAGE}{row.pk}/change/")
    page.get_by_role("button", name="Sign in").click()
    link = page.get_by_role("link", name="Continue at")
    if registered:
        authority.clients["mozi"] = OAuthClientInformationFull(
            client_id="mozi",
            client_secret=KEY,
            token_endpoint_auth_method="client_secret_post",
            redirect_uris=[re.search(r"http\S+/callback", page.get_by_text("/callback").inner_text())[0]],
        )
    link.click()
    page.get_by_text("wiki works.").wait_for()
    assert call("wiki__pages.search", words="arm") == "found arm"
    assert not any(
        token in stored("tools_mcpcredential") for token in [*authority.access, *authority.refresh]
    )

    authority.access.clear()
    assert call("wiki__pages.search", words="refreshed") == "found refreshed"
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("button", name="Sign in").wait_for()
    assert "has to sign in" in call("wiki__pid")
    assert not McpCredential.objects.exists()


def test_a_callback_that_this_browser_did_not_ask_for_signs_nobody_in(site, add, remote, client):
    row = add(url=remote(authority=Authority()).url)
    client.force_login(PersonFactory(admin=True))
    response = client.get(f"{PAGE}{row.pk}/oauth/abc/callback?code=1&state=2", follow=True)
    assert "Cannot sign in" in response.text
    assert not McpCredential.objects.exists()


def test_the_command_beside_a_running_server(li, call, monkeypatch, capsys):
    def mcp(*arguments):
        load_command_class("mozi_site", "mcp").run_from_argv(["mozi", "mcp", *arguments])
        return capsys.readouterr().out

    added = mcp("add", "time", "--agent", "mozi", "--", TIME["command"], *TIME["args"])
    assert added == "time (stdio): Up\n  agents: mozi\n  tools: convert_time, get_current_time\n"
    assert "+09:00" in call("time__get_current_time", timezone="Asia/Tokyo")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps({"time": TIME}).encode())))
    with pytest.raises(SystemExit):
        mcp("add", "--file", "-")
    assert "exists already" in capsys.readouterr().err
    assert mcp("list") == added
    mcp("remove", "time")
    assert li.chat().ask("/mcp") == "This agent has no MCP servers."
