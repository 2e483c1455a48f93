"""Documents from upload to searchable on a real server, at a usual size and at ten times that."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.bench.memory import writer
from tests.support.emulator import ModelEmulator
from tests.support.process import Installation
from tests.support.waiting import eventually

DOCUMENTS = "/api/collections/manuals/documents"


def manual(sentence, scale):
    sections = (
        f"# {sentence(2, 4)}\n\n" + ". ".join(sentence(6, 24) for _ in range(12)) for _ in range(100 * scale)
    )
    return {f"manual{scale}.md": "\n\n".join(sections)}


def table(sentence, scale):
    rows = (f"E-{number},{sentence(3, 6)},{number % 90}" for number in range(2000 * scale))
    return {f"table{scale}.csv": "\n".join(["part,fault,temperature", *rows])}


def notes(sentence, scale):
    return {f"note{scale}-{number}.txt": sentence(100, 200) for number in range(10 * scale)}


def seconds_until_ready(admin, files):
    started = time.perf_counter()
    for name, text in files.items():
        admin.http.post(DOCUMENTS, files={"file": (name, text.encode())}).raise_for_status()

    def ready():
        time.sleep(0.05)  # asking takes the server's time too
        states = {document["state"] for document in admin.items(DOCUMENTS, limit=1000)}
        assert "failed" not in states
        return states == {"ready"}

    eventually(ready, 300)
    return time.perf_counter() - started


def run(report):
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelEmulator() as model,
        closing(Installation(Path(folder))) as mozi,
    ):
        mozi.configure(
            model,
            people=[{"username": "root", "superuser": True}],
            collections=[{"name": "manuals", "agents": ["mozi"], "everyone": True}],
        )
        mozi.start()
        admin, sentence = mozi.user("root"), writer()
        seconds_until_ready(admin, {"first.md": sentence(500, 500)})  # starts the parser's process
        for make in (manual, table, notes):
            for scale in (1, 10):
                files = make(sentence, scale)
                size = sum(len(text.encode()) for text in files.values()) // 1024
                label = f"Index {make.__name__}: {size:,} KB in {len(files)} file{'s' * (len(files) > 1)}"
                report(label, seconds_until_ready(admin, files), "s")
