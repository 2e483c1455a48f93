"""Memory through the API of a real server: recall on LoCoMo, the cost of storing, and search at 100,000.

MOZI_LOCOMO names a copy of LoCoMo (Maharana et al., 2024), whose licence keeps it out of this repository.
MOZI_BENCH_DATABASE_URL names an empty PostgreSQL database to use in place of SQLite.
"""

import http.client
import itertools
import json
import os
import random
import re
import statistics
import string
import tempfile
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

from tests.support.emulator import ModelEmulator
from tests.support.process import Installation

MANY = 100_000
FILL = """
import json, sys
from agents.conversations import space_for
from agents.models import Agent, Person
from memory.models import Memory
from tools import words
space = space_for(Agent.objects.get(name="mozi").pk, Person.objects.get(username="li").pk)
start, rows = Memory.next_position(f"s{space.pk}"), []
for position, text in enumerate(json.load(sys.stdin), start):
    row = Memory(agent_id=space.agent_id, space_id=space.pk, shelf=f"s{space.pk}", position=position, run=0, text=text)
    row.index(words.terms(text))
    rows.append(row)
Memory.objects.bulk_create(rows, 2000)
"""


class Api:
    """A bare client, so that the times are the server's."""

    def __init__(self, installation):
        self.connection = http.client.HTTPConnection("127.0.0.1", installation.port)
        self.headers = installation.user().headers
        self.milliseconds = []

    def call(self, method, path, body=None):
        started = time.perf_counter()
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
        response = self.connection.getresponse()
        answer = response.read()
        self.milliseconds.append((time.perf_counter() - started) * 1000)
        assert response.status == 200, answer
        return json.loads(answer)

    def store(self, agent, text, **fields):
        return self.call("POST", "/api/memories", {"agent": agent, "text": text, **fields})["id"]

    def search(self, agent, query):
        found = self.call("GET", "/api/memories?" + urlencode({"agent": agent, "q": query, "limit": 10}))
        return [item["id"] for item in found["items"]]

    def report_times(self, report, name):
        report(f"{name}, median", statistics.median(self.milliseconds), "ms")
        report(f"{name}, p95", statistics.quantiles(self.milliseconds, n=20)[-1], "ms")
        self.milliseconds.clear()


def recalls(api, agent, sample):
    dialogue, ids = sample["conversation"], {}
    for session in (name for name in dialogue if re.fullmatch(r"session_\d+", name)):
        at = datetime.strptime(dialogue[f"{session}_date_time"] + "Z", "%I:%M %p on %d %B, %Y%z")
        for turn in dialogue[session]:
            ids[turn["dia_id"]] = api.store(agent, f"{turn['speaker']}: {turn['text']}", at=at.isoformat())
    for question in sample["qa"]:
        evidence = {
            ids[name] for name in re.findall(r"D\d+:\d+", " ".join(question["evidence"])) if name in ids
        }
        if evidence and question["category"] <= 4:
            yield len(evidence.intersection(api.search(agent, question["question"]))) / len(evidence)


def writer():
    """Makes sentences whose words follow Zipf's law, a third of them in Chinese."""
    chance = random.Random(5)
    english = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 9))) for _ in range(30_000)]
    chinese = [
        "".join(chr(0x4E00 + int(chance.random() ** 2 * 3000)) for _ in range(2)) for _ in range(30_000)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, 30_010)))

    def sentence(shortest, longest):
        vocabulary, space = (chinese, "") if chance.random() < 1 / 3 else (english, " ")
        return space.join(
            chance.choices(vocabulary, cum_weights=weights, k=chance.randint(shortest, longest))
        )

    return sentence


def run(report):
    samples = json.loads(Path(path).read_text()) if (path := os.environ.get("MOZI_LOCOMO")) else []
    agents = [{"name": f"locomo{n}", "model": "lab/big"} for n in range(len(samples))]
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model:
        installation = Installation(Path(folder), DATABASE_URL=os.environ.get("MOZI_BENCH_DATABASE_URL", ""))
        try:
            installation.configure(model, agents=agents)
            installation.start()
            api, sentence = Api(installation), writer()
            shares = [
                share for n, sample in enumerate(samples) for share in recalls(api, f"locomo{n}", sample)
            ]
            if shares:
                report(f"LoCoMo recall@10, {len(shares)} questions", 100 * statistics.mean(shares), "%")
            for before, count in itertools.pairwise((0, MANY // 10, MANY)):
                texts = [sentence(6, 24) for _ in range(count - before)]
                installation.run("shell", "-c", FILL, input=json.dumps(texts))
                api = Api(installation)
                for _ in range(300):
                    api.store("mozi", sentence(6, 24))
                api.report_times(report, f"Store a memory beside {count:,}")
                for _ in range(300):
                    api.search("mozi", sentence(1, 8))
                api.report_times(report, f"Search {count:,} memories")
        finally:
            installation.close()
