"""Fifty bots in one real process: how soon they connect, what they cost idle, and acknowledgements under load."""

import random
import time
from statistics import median, quantiles

import psutil

from tests.bench.support.bots import SENDERS, answers, bots_on
from tests.bench.support.meter import cpu_ms
from tests.support.platforms.base import Said
from tests.support.platforms.dingtalk import MESSAGES, DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.waiting import eventually

BOTS = 50
RATE = 20  # messages a second, each starting a turn that streams 200 tokens for about 4.5 s


def push(platform, text, sender, waits):
    said, started = Said(text, sender=sender), time.perf_counter()

    def acknowledged():
        waits.append((time.perf_counter() - started) * 1000)

    if isinstance(platform, Feishu):
        platform.push_event("im.message.receive_v1", platform.event_for(said), acknowledged)
    else:
        platform.push_frame("CALLBACK", MESSAGES, platform.data_for(said), acknowledged)


def load(platforms, chats, mark, rate):
    """Each chat writes once, at random moments or, with no rate, all at once. Returns the waits for the acks."""
    waits, expected, chance = [], answers(platforms) + len(chats), random.Random(1)
    for platform, sender in chats:
        push(platform, f"<<{mark}>>", sender, waits)
        time.sleep(chance.expovariate(rate) if rate else 0)
    eventually(lambda: answers(platforms) >= expected, 120)
    return waits


def connect(installation, platforms):
    before, started = [platform.connections for platform in platforms], time.perf_counter()
    server = installation.start()
    eventually(lambda: all(p.connections > count for p, count in zip(platforms, before, strict=True)), 60)
    return server, time.perf_counter() - started


def run(report):
    with bots_on([Feishu, DingTalk] * (BOTS // 2)) as (installation, platforms):
        connect(installation, platforms)
        installation.kill()
        server, seconds = connect(installation, platforms)
        report(f"From a restart until all {BOTS} bots are connected", seconds, "s")

        chats = [(platform, sender) for sender in SENDERS[:2] for platform in platforms]
        load(platforms, chats, "instant", 0)  # first contacts, and whatever is imported late
        for name, waits in (
            (f"{RATE} a second, beside their streaming turns", load(platforms, chats, "realistic", RATE)),
            (f"{BOTS} at the same moment", load(platforms, chats[:BOTS], "instant", 0)),
        ):
            report(f"Acknowledgement, {name}: median", median(waits), "ms")
            report(f"Acknowledgement, {name}: p95", quantiles(waits, n=20)[-1], "ms")
        before = cpu_ms(server)
        time.sleep(4)
        report(f"Idle with {BOTS} bots", (cpu_ms(server) - before) / 4000 * 100, "% of a core")
        report(f"Memory with {BOTS} bots", psutil.Process(server.pid).memory_info().rss / 2**20, "MB")
