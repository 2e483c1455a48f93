"""A turn at 10,000 stored messages against one at 100, on a model with a window of 8,000 tokens.

Both conversations are seeded in one server, and then take turns in alternating rounds. The figures
include the compactions that fall in those rounds.
"""

import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

import psutil

from tests.support.emulator import ModelEmulator, Say
from tests.support.process import Installation

MESSAGE, ANSWER = "How warm is the third motor now? " * 4, "It is at 61 degrees, which is normal. " * 4
ROUNDS, TURNS = 6, 25
SEED = """
from agents.models import Conversation, Message, Turn
conversation = Conversation.objects.get(pk={id!r})
turns = [Turn(conversation=conversation, state="done", active=False) for _ in range({count} // 2)]
Turn.objects.bulk_create(turns)
Message.objects.bulk_create(
    Message(
        conversation=conversation, position=n + 1, turn=turns[n // 2], role=("user", "assistant")[n % 2], text=text,
        parts=[{{"type": "text", "text": text}}], author_id=None if n % 2 else conversation.person_id,
    )
    for n, text in enumerate({texts!r} * ({count} // 2))
)
Conversation.objects.filter(pk=conversation.pk).update(length={count})
"""


def run(report):
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model:
        model.respond = lambda request: Say(ANSWER)
        mozi = Installation(Path(folder))
        try:
            mozi.configure(model)
            mozi.apply({"providers": [{"name": "lab", "models": [{"id": "big", "context_window": 8000}]}]})
            measure(mozi, report)
        finally:
            with redirect_stdout(None):
                mozi.close()


def seeded(mozi, user, count):
    chat = user.chat()
    mozi.run("shell", "-c", SEED.format(id=chat.id, count=count, texts=[MESSAGE, ANSWER]))
    return chat


def measure(mozi, report):
    server, user = psutil.Process(mozi.start().pid), mozi.user()
    user.chat().ask("Warm up.")
    chats = {count: seeded(mozi, user, count) for count in (100, 10_000)}
    for count, chat in chats.items():
        start = time.perf_counter()
        chat.ask(MESSAGE)
        report(
            f"First turn, with {count:,} messages never compacted", (time.perf_counter() - start) * 1000, "ms"
        )
    cpu, whole = dict.fromkeys(chats, 0.0), {count: [] for count in chats}
    for _ in range(ROUNDS):
        for count, chat in chats.items():
            before = sum(server.cpu_times()[:2])
            for _ in range(TURNS):
                start = time.perf_counter()
                assert chat.ask(MESSAGE) == ANSWER
                whole[count].append((time.perf_counter() - start) * 1000)
            cpu[count] += (sum(server.cpu_times()[:2]) - before) * 1000 / (ROUNDS * TURNS)
    for count in chats:
        report(f"CPU a turn, from {count:,} stored messages on", cpu[count], "ms")
        report(f"Whole turn (median), from {count:,} stored messages on", median(whole[count]), "ms")
    report("CPU at 10,000 over CPU at 100", cpu[10_000] / cpu[100], "times")
    report("Whole turn at 10,000 over whole turn at 100", median(whole[10_000]) / median(whole[100]), "times")
