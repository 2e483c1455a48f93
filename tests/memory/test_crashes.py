import re
import sqlite3
import threading
from contextlib import closing

from tests.memory.helpers import findings, found
from tests.support.waiting import eventually

SECTIONS = 4000


def test_indexing_and_consolidation_resume_after_a_kill(installation, model):
    installation.configure(
        model,
        people=[{"username": "root", "superuser": True}],
        collections=[{"name": "manuals", "agents": ["mozi"], "everyone": True}],
    )
    installation.start()
    root, path = installation.user("root"), "/api/collections/manuals/documents"
    chat, interrupted = root.chat(), findings("Never stored.", {"text": "Never stored"})
    for n in range(4):
        chat.ask(f"I use vim, part {n}. " + "More words. " * 200)
    interrupted.hold = threading.Event()
    model.script(findings(), interrupted, findings("Editors.", {"text": "root uses vim"}))
    chat.ask("/compact")
    eventually(lambda: len(model.requests) == 6)
    text = "".join(f"# Fault {n}\nReset it.\n" for n in range(SECTIONS))
    root.http.post(path, files={"file": ("big.md", text.encode())}).raise_for_status()
    eventually(lambda: re.match(rf"Indexing: \d+ of {SECTIONS}", root.items(path)[0]["status"]))
    installation.kill()

    installation.start()
    eventually(lambda: root.items(path)[0]["state"] == "ready", 90)
    eventually(lambda: found(root) == ["root uses vim"], 90)
    with closing(sqlite3.connect(installation.home / "mozi.sqlite3")) as database:
        counts = database.execute("SELECT COUNT(*), COUNT(DISTINCT text) FROM memory_passage").fetchone()
    assert counts == (SECTIONS, SECTIONS)
