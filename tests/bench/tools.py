"""The sandboxed shell beside a bare one, and the grep tool beside `grep -r`. Medians of warm calls."""

import asyncio
import os
import random
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import django
import uvloop

WORDS = ["motor", "temperature", "value", "return", "import", "class", "error", "index", "电机温度", "过高"]


async def milliseconds(work, times):
    spent = []
    for _ in range(times):
        start = time.perf_counter()
        if asyncio.iscoroutine(result := work()):
            await result
        spent.append(time.perf_counter() - start)
    return statistics.median(spent) * 1000


async def measure(report, root):
    from tests.tools.builtin.doubles import Call
    from tools.builtin.files import grep, read_file
    from tools.builtin.shell import bash
    from tools.workspace.local import LocalWorkspace

    call = Call(LocalWorkspace(root))
    system = partial(subprocess.run, capture_output=True, check=True, env={"LANG": "C.UTF-8"})
    report("bash tool, `true`", await milliseconds(partial(call, bash, command="true"), 100), "ms")
    report("bare `bash -c true`", await milliseconds(partial(system, ["bash", "-c", "true"]), 100), "ms")

    chance = random.Random(1)
    for number in range(10_000):
        (path := root / f"d{number % 100}/f{number}.txt").parent.mkdir(exist_ok=True)
        lines = [" ".join(chance.choices(WORDS, k=8)) for _ in range(60)]
        path.write_text("\n".join(lines + ["needle_42"] * (number % 500 == 0)))
    report("read_file, 4 KB", await milliseconds(partial(call, read_file, path="d0/f0.txt"), 200), "ms")
    for pattern, flags in (
        ("needle", "-rnE"),
        ("NEEDLE", "-rnEi"),
        ("foo|needle", "-rnE"),
        (r"\w+_42", "-rnE"),
    ):
        ours = await milliseconds(partial(call, grep, pattern=pattern, ignore_case="i" in flags), 7)
        theirs = await milliseconds(partial(system, ["grep", flags, pattern, root]), 7)
        report(f"10,000 files, {pattern}: {ours:.0f} ms against {theirs:.0f} ms", ours / theirs, "times")


def run(report):
    with tempfile.TemporaryDirectory() as root:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
        django.setup()
        uvloop.run(measure(report, Path(root)))
