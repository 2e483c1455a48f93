"""What a turn costs, by counts. Raise a number here only for something that every turn needs."""

import json
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from agents import live
from agents.models import Conversation
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually
from tools import runtime

ANSWER = " ".join(f"word{n}" for n in range(200))
CALCULATE = Say(calls=[Call("calculator", {"expression": "6*7"})])


@pytest.fixture
def statements(monkeypatch):
    seen, execute = [], CursorWrapper._execute

    def recording(self, sql, *arguments):
        seen.append(sql)
        return execute(self, sql, *arguments)

    monkeypatch.setattr(CursorWrapper, "_execute", recording)
    return seen


@pytest.mark.parametrize(("steps", "most"), [([], 22), ([CALCULATE], 39)], ids=["plain", "one tool"])
def test_a_turn_runs_few_queries_however_long_the_conversation(site, li, model, statements, steps, most):
    site.change_agent(messages_per_minute=1000)
    chat, counts = li.chat(), []
    for number in range(16):
        model.script(*steps, Say("Done."))
        statements.clear()
        chat.ask("hi", client_id=str(number))
        counts.append(sum(not sql.startswith(("BEGIN", "PRAGMA")) for sql in statements))
    assert min(counts[8:]) <= most, statements  # the least, because a sweep can fall into any one turn


def test_tokens_are_merged_into_few_frames(li, model):
    model.script(Say(ANSWER, delay=0.001))
    chat, started = li.chat().connect(), time.monotonic()
    assert chat.ask("hi") == ANSWER
    assert len(chat.events) <= 4 + (time.monotonic() - started) / live.FRAME_SECONDS
    assert len(json.dumps(chat.events)) < 2 * len(ANSWER) + 100 * len(chat.events)


def test_the_request_for_hi_is_under_8_kb(li, model):
    li.chat().ask("hi")
    assert len(model.requests[0].raw) < 8000


def test_requests_start_alike_for_everyone_at_any_time_and_only_grow(site, li, model, monkeypatch):
    chat, now = li.chat(), timezone.now
    chat.ask("one")
    monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(minutes=2))
    chat.ask("two")
    site.user("wang", time_zone="Asia/Shanghai").chat().ask("three")
    first, second, other = (request.body for request in model.requests)
    assert json.dumps(second["messages"]).startswith(json.dumps(first["messages"])[:-1])
    assert len({json.dumps([body["messages"][0], body["tools"]]) for body in (first, second, other)}) == 1


def test_commits_wait_for_the_disk_again_after_a_claim_and_a_read_mark(li):
    def setting():
        with connection.cursor() as cursor:
            cursor.execute(
                "PRAGMA synchronous" if connection.vendor == "sqlite" else "SHOW synchronous_commit"
            )
            return cursor.fetchone()[0]

    chat = li.chat()
    for _ in range(2):
        chat.ask("hi")
        chat.socket.send(json.dumps({"type": "read"}))
        eventually(lambda: not Conversation.objects.get().unread)
        assert runtime.wait_for(runtime.db(setting)) in (2, "on")


def test_a_server_loads_no_heavy_library_before_it_is_needed(installation):
    program = "import sys, mozi_site.asgi, mozi_site.urls, mozi_site.server.process; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], env=installation.environment, text=True)
    heavy = {"openai", "anthropic", "aiohttp", "psycopg", "playwright", "paramiko", "mcp", "pandas", "lxml"}
    heavy |= {"httpx2", "numpy", "PIL", "holidays", "rich", "chardet", "markdown_it", "json5"}
    assert "bots" in loaded.split() and not heavy.intersection(loaded.split())
