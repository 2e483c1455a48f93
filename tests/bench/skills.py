"""Skills on a real server, with 100 installed and with 1,000: listing, searching, loading, and what a turn pays."""

import statistics
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil

from tests.bench.memory import writer
from tests.support.emulator import Call, ModelEmulator, Say
from tests.support.process import Installation
from tests.support.skills import write_skill

RUNS, IDLE_SECONDS = 9, 6


def milliseconds(work, runs=RUNS):
    spent = []
    for _ in range(runs):
        started = time.perf_counter()
        assert work()
        spent.append((time.perf_counter() - started) * 1000)
    return statistics.median(spent)


def load(chat, model, name, expected):
    model.script(Say(calls=[Call("load_skill", {"name": name})]), Say("Done."))
    chat.ask("go")
    return expected in model.requests[-1].tool_results[0]


def run(report):
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelEmulator() as model,
        closing(Installation(Path(folder))) as mozi,
    ):
        mozi.configure(model)
        server, li, sentence = psutil.Process(mozi.start().pid), mozi.user(), writer()
        li.chat().ask("hi")
        for first, count in ((0, 100), (100, 1000)):
            for number in range(first, count):
                description = f"Calibrates part {number}. {sentence(10, 20)}"
                write_skill(mozi.home / "skills", f"skill-{number}", description, sentence(200, 400))
            chat, listed = li.chat(), partial(li.items, "/api/skills")
            report(f"{count:,} skills: read {count - first} new ones", milliseconds(listed, 1), "ms")
            for label, work in {
                "GET /api/skills": listed,
                "search through the API": partial(listed, q="calibrate part 42"),
                "/skills": partial(chat.ask, "/skills"),
                "a plain turn": partial(chat.ask, "hi"),
                "a turn that loads one": partial(load, chat, model, "skill-42", "Follow the skill"),
                "a turn that searches": partial(load, chat, model, "calibrate part 42", "skill-42"),
            }.items():
                report(f"{count:,} skills: {label}", milliseconds(work), "ms")
            before = sum(server.cpu_times()[:2])
            time.sleep(IDLE_SECONDS)
            idle = (sum(server.cpu_times()[:2]) - before) / IDLE_SECONDS * 100
            report(f"{count:,} skills: idle, watching their folders", idle, "% of a core")
