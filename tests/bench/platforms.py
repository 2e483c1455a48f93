"""Fifty bots in one real process: how soon they connect, what they cost idle, and acknowledgements under load."""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from types import SimpleNamespace

import psutil

from tests.support.platforms.base import Said
from tests.support.platforms.dingtalk import MESSAGES, DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.process import ROOT, Installation
from tests.support.waiting import eventually, free_port, is_listening

BOTS, SENDERS = 50, ["li", "wang"]
RATE = 20  # messages a second, each starting a turn that streams 200 tokens for about 4.5 s


def push(platform, text, sender, waits):
    said, started = Said(text, sender=sender), time.perf_counter()

    def acknowledged():
        waits.append((time.perf_counter() - started) * 1000)

    if isinstance(platform, Feishu):
        platform.push_event("im.message.receive_v1", platform.event_for(said), acknowledged)
    else:
        platform.push_frame("CALLBACK", MESSAGES, platform.data_for(said), acknowledged)


def answers(platforms):
    return sum("word199" in shown.text for platform in platforms for shown in platform.shown)


def load(platforms, chats, mark, rate):
    """Each chat writes once, at random moments or, with no rate, all at once. Returns the waits for the acks."""
    waits, expected, chance = [], answers(platforms) + len(chats), random.Random(1)
    for platform, sender in chats:
        push(platform, f"<<{mark}>>", sender, waits)
        time.sleep(chance.expovariate(rate) if rate else 0)
    eventually(lambda: answers(platforms) >= expected, 120)
    return waits


def cpu(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def connect(installation, platforms):
    before, started = [platform.connections for platform in platforms], time.perf_counter()
    server = installation.start()
    eventually(lambda: all(p.connections > count for p, count in zip(platforms, before, strict=True)), 60)
    return server, time.perf_counter() - started


def run(report):
    with ExitStack() as stack:
        port = free_port()
        model = subprocess.Popen([sys.executable, "-m", "tests.bench.support.model", str(port)], cwd=ROOT)
        stack.callback(model.kill)
        eventually(lambda: is_listening(port))
        installation = Installation(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.callback(lambda: [process.kill() for process in installation.processes])
        platforms = [stack.enter_context((Feishu, DingTalk)[number % 2]()) for number in range(BOTS)]
        bots = [
            {"name": f"bot{number}", "agent": "mozi", "platform": platform.platform, **platform.settings}
            | {"allow_from": [platform.sender_id(name) for name in SENDERS]}
            for number, platform in enumerate(platforms)
        ]
        installation.configure(SimpleNamespace(url=f"http://127.0.0.1:{port}/v1", key="bench"), bots=bots)
        connect(installation, platforms)
        installation.kill()
        server, seconds = connect(installation, platforms)
        report(f"From a restart until all {BOTS} bots are connected", seconds, "s")

        chats = [(platform, sender) for sender in SENDERS for platform in platforms]
        load(platforms, chats, "instant", 50)  # first contacts, and whatever is imported late
        before = cpu(server)
        load(platforms, chats, "instant", 30)
        report(
            "CPU for a message, from its frame to its delivery",
            (cpu(server) - before) * 1000 / len(chats),
            "ms",
        )
        for name, waits in (
            (f"{RATE} a second, beside their streaming turns", load(platforms, chats, "realistic", RATE)),
            (f"{BOTS} at the same moment", load(platforms, chats[:BOTS], "instant", 0)),
        ):
            report(f"Acknowledgement, {name}: median", median(waits), "ms")
            report(f"Acknowledgement, {name}: p95", quantiles(waits, n=20)[-1], "ms")
        before = cpu(server)
        time.sleep(5)
        report(f"Idle with {BOTS} bots", (cpu(server) - before) / 5 * 100, "% of a core")
        report(f"Memory with {BOTS} bots", psutil.Process(server.pid).memory_info().rss / 2**20, "MB")
        assert not [rule for platform in platforms for rule in platform.violations]
