"""Reminders on a real server that holds 100,000 jobs: how soon they start, and what waiting costs."""

import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from tests.support.emulator import ModelEmulator
from tests.support.process import Installation
from tests.support.waiting import eventually

STORED, BURST, SINGLES, CONVERSATIONS, IDLE_SECONDS = 100_000, 1000, 10, 50, 12


def add(chat, name, at):
    job = {
        "name": name,
        "conversation": chat.id,
        "schedule": {"at": at.isoformat()},
        "message": "Drink water",
    }
    chat.user.http.post("/api/jobs", json=job).raise_for_status()


def copy_jobs(database, name, times):
    """More jobs like the first ones, written straight into the database."""
    columns = [row[1] for row in database.execute("PRAGMA table_info(scheduling_job)")]
    kept = ", ".join(
        f'"{column}"' for column in columns if column not in ("id", "name", "schedule", "wake_at")
    )
    rows = [
        (
            name,
            json.dumps({"at": at.isoformat(), "time_zone": "UTC"}),
            str(at.replace(tzinfo=None)),
            1 + n % CONVERSATIONS,
        )
        for n, at in enumerate(times)
    ]
    with database:
        database.executemany(
            f"INSERT INTO scheduling_job (name, schedule, wake_at, {kept}) "
            f"SELECT ?, ?, ?, {kept} FROM scheduling_job WHERE id = ?",
            rows,
        )


def delays(database, name, count):
    """Seconds from each run's due time until its message was stored."""
    query = (
        "SELECT (julianday(finished_at) - julianday(due_at)) * 86400 FROM scheduling_run "
        "CROSS JOIN scheduling_job job ON job.id = job_id WHERE name = ? AND message_id IS NOT NULL"
    )
    return eventually(
        lambda: len(rows := database.execute(query, [name]).fetchall()) == count and [r[0] for r in rows], 60
    )


def run(report):
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelEmulator() as model,
        closing(Installation(Path(folder))) as mozi,
    ):
        mozi.configure(model, job_settings=[{"jobs_per_person": 2 * STORED}])
        server, li = psutil.Process(mozi.start().pid), mozi.user()
        far = datetime.now(UTC) + timedelta(days=1)
        chats = [li.chat() for _ in range(CONVERSATIONS)]
        for chat in chats:
            add(chat, "first", far)
        with closing(sqlite3.connect(mozi.home / "mozi.sqlite3", timeout=30)) as database:
            copy_jobs(database, "stored", (far + timedelta(seconds=n) for n in range(STORED)))
            time.sleep(2)
            before = sum(server.cpu_times()[:2])
            time.sleep(IDLE_SECONDS)
            report(
                "idle, beat included",
                (sum(server.cpu_times()[:2]) - before) / IDLE_SECONDS * 100,
                "% of a core",
            )

            for n in range(SINGLES):
                add(chats[n], "single", datetime.now(UTC) + timedelta(seconds=1 + n * 0.37))
            late = delays(database, "single", SINGLES)
            report(
                f"a reminder among {STORED:,} jobs is stored after: median",
                statistics.median(late) * 1000,
                "ms",
            )
            report(f"a reminder among {STORED:,} jobs is stored after: worst", max(late) * 1000, "ms")

            copy_jobs(database, "burst", [datetime.now(UTC) + timedelta(seconds=6)] * BURST)
            report(
                f"{BURST:,} reminders of one second are all stored after",
                max(delays(database, "burst", BURST)),
                "s",
            )
        started = time.perf_counter()
        li.http.get("/api/jobs?limit=100").raise_for_status()
        report(f"GET /api/jobs, 100 of {STORED:,}", (time.perf_counter() - started) * 1000, "ms")
