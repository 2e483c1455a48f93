"""The CPU of a message on each platform, and how soon fifty people writing at once see a reaction."""

import time

from tests.bench.support.bots import REACTING, SENDERS, answers, bots_on
from tests.bench.support.meter import QUESTION, cpu_for_each
from tests.support.platforms import EMULATORS
from tests.support.platforms.base import Said
from tests.support.waiting import eventually

CROWD = [f"person{number}" for number in range(50)]


class Moments(list):
    """In place of an emulator's reactions: when each one came."""

    def append(self, _message_id):
        super().append(time.perf_counter())


def converse(platform, text, ending):
    def ask(number):
        before = answers([platform], ending)
        platform.push(Said(text, sender=SENDERS[number % len(SENDERS)]))
        eventually(lambda: answers([platform], ending) > before)

    return ask


def last_reaction(platform):
    platform.reactions, expected = Moments(), answers([platform]) + len(CROWD)
    started = time.perf_counter()
    for sender in CROWD:
        platform.push(Said("<<paced>>", sender=sender))
    eventually(lambda: answers([platform]) >= expected and len(platform.reactions) == len(CROWD))
    return (platform.reactions[-1] - started) * 1000


def run(report):
    with bots_on(EMULATORS, CROWD) as (installation, platforms):
        server = installation.start()
        for platform in platforms:
            platform.set_up(installation.run)
            eventually(lambda platform=platform: platform.connected)
        for platform in platforms:
            usual = converse(platform, QUESTION + "<<instant>>", "word199")
            tenfold = converse(platform, QUESTION * 10 + "<<tenfold>>", "Finis.")
            cpu_for_each(server, usual, len(SENDERS))  # first contacts, and whatever is imported late
            report(f"CPU for a message on {platform.platform}", cpu_for_each(server, usual, 8), "ms")
            report("  with ten times the question and the answer", cpu_for_each(server, tenfold, 4), "ms")
        for platform in platforms:
            for who in ("new", "known") if isinstance(platform, REACTING) else ():
                name = (
                    f"Until {len(CROWD)} {who} people writing at once on {platform.platform} see a reaction"
                )
                report(name, last_reaction(platform), "ms")
