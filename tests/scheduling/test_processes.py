"""Real processes with the real beat."""

import sqlite3
import threading
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg

from tests.support.emulator import Say
from tests.support.waiting import eventually

CROWD = 150


def sql(installation, statement):
    url = installation.environment.get("DATABASE_URL")
    with closing(
        psycopg.connect(url) if url else sqlite3.connect(installation.home / "mozi.sqlite3", timeout=30)
    ) as db:
        cursor = db.execute(statement)
        rows = cursor.fetchall() if cursor.description else []
        db.commit()
    return rows


def add(chat, name, message, kind="reminder"):
    job = {"name": name, "conversation": chat.id, "schedule": {"at": "2999-01-01 09:00"}, "message": message}
    chat.user.http.post("/api/jobs", json=job | {"kind": kind}).raise_for_status()


def set_due(installation, name, seconds=0):
    """Bring jobs forward behind the server's back, however long it took to make them."""
    due = (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)
    schedule = f'{{"at": "{due.isoformat()}", "time_zone": "UTC"}}'
    wake_at = due if "DATABASE_URL" in installation.environment else due.replace(tzinfo=None)
    sql(
        installation,
        f"UPDATE scheduling_job SET schedule = '{schedule}', wake_at = '{wake_at}' WHERE name = '{name}'",
    )


def generated(installation):
    return sql(installation, "SELECT count(*) FROM scheduling_run WHERE state = 'generated'")[0][0]


def arrivals(*chats):
    return Counter(text.split("\n")[0] for chat in chats for text in chat.texts())


def test_a_kill_before_during_or_after_the_due_time_gives_one_delivery(installation, model):
    installation.configure(model)
    installation.start()
    chat, hold = installation.user().chat(), threading.Event()
    for number in range(CROWD):
        add(chat, "during", f"during {number}")
    add(chat, "before", "before"), add(chat, "after", "after"), add(chat, "report", "Report", "agent")
    model.script(Say("the first attempt", hold=hold), Say("report"))

    set_due(installation, "report"), set_due(installation, "after")
    eventually(lambda: model.requests and generated(installation))
    set_due(installation, "before", 3), set_due(installation, "during")
    eventually(lambda: generated(installation) > 1)
    installation.kill()
    hold.set()

    installation.start()
    eventually(lambda: generated(installation) >= CROWD + 3)
    assert arrivals(chat) == Counter(["before", "after", "report", *(f"during {n}" for n in range(CROWD))])
    assert sql(installation, "SELECT count(*), count(wake_at) FROM scheduling_job") == [(CROWD + 3, 0)]


def test_two_beats_and_two_workers_double_no_run(cluster, model):
    cluster.configure(model)
    model.respond = lambda request: Say("report")
    servers = [cluster.start(), cluster.start("--role", "worker", "--role", "beat")]
    li = cluster.user()
    chats = [li.chat() for _ in range(3)]
    for number in range(CROWD):
        add(chats[number % 3], "crowd", f"reminder {number}", "reminder" if number % 10 else "agent")
    set_due(cluster, "crowd", 2)
    eventually(lambda: generated(cluster) >= CROWD)
    expected = [f"reminder {number}" if number % 10 else "report" for number in range(CROWD)]
    assert arrivals(*chats) == Counter(expected)
    assert not any("ERROR" in server.output.read_text() for server in servers)
