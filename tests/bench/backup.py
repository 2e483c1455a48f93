"""Backup, restore and import through the commands, start-up included: 100,000 messages and 2,000 files."""

import os
import tempfile
import time
from pathlib import Path

from tests.mozi_site.importing import samples
from tests.support.process import Installation

SESSIONS, MESSAGES, FILES = 100, 1000, 2000


def run(report):
    def timed(name, installation, *arguments):
        before, start = os.times(), time.perf_counter()
        installation.run(*arguments)
        report(name, time.perf_counter() - start, "s")
        report(f"{name}, CPU", sum(os.times()[2:4]) - sum(before[2:4]), "s")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "new").mkdir()
        old, new, archive = Installation(folder), Installation(folder / "new"), str(folder / "mozi.tar.gz")
        said = [
            {"role": ("user", "assistant")[n % 2], "content": f"Motor {n} 正常. " * 10}
            for n in range(MESSAGES)
        ]
        files = samples.openmozi() | {f"sessions/webchat_{n}.jsonl": said for n in range(SESSIONS)}
        source = samples.write(folder / "source", files)
        old.apply({"people": [{"username": "li"}]})
        timed("import", old, "import", str(source), "--yes", "--owner", "li")
        samples.write(old.home, {f"workspaces/{n % 20}/{n}": os.urandom(5000).hex() for n in range(FILES)})
        timed("backup", old, "backup", archive)
        timed("restore", new, "restore", archive)
