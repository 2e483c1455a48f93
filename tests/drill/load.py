"""The people of the drill. Each sends a message until it is acknowledged, as a browser or a platform would."""

import itertools
import random
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx2

from tests.support.client import Chat
from tests.support.platforms.base import Said

KINDS = ["plain"] * 16 + ["change"] * 3 + ["delegate"]
PATIENCE_SECONDS = 180


def insist(attempt):
    """Repeat until the server answers."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with suppress(httpx2.TransportError):
            if (response := attempt()).status_code < 500:
                return response
        assert time.monotonic() < deadline, "the server stayed away"
        time.sleep(0.2)


class Load:
    def __init__(self, user, platform, seed):
        self.user, self.platform, self.seed = user, platform, seed
        self.web, self.on_platform = {}, {}  # each chat's acknowledged numbers, in order
        self.jobs = {}  # each job's id, by the number of its message
        self.job_chat = self._open("mozi")
        self.allowed = self.acknowledged = self.approved = 0
        self.closed = False
        self.finished = threading.Event()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def _open(self, bot):
        created = insist(lambda: self.user.http.post("/api/conversations", json={"bot": bot}))
        return Chat(self.user, created.raise_for_status().json()["id"])

    def _turns(self, name):
        """Message numbers, as fast as the drill releases them."""
        chance = random.Random(f"{self.seed}{name}")
        while not self.finished.is_set():
            with self._lock:
                number = next(self._numbers) if self.allowed else 0
                self.allowed -= bool(number)
            if number:
                yield number, f"{chance.choice(KINDS)}-{number}", chance
                with self._lock:
                    self.acknowledged += 1
            time.sleep(chance.uniform(0, 0.6) if number else 0.05)

    def release(self, count):
        with self._lock:
            self.allowed += count

    def talk_on_the_web(self, name, bot):
        chat = None
        for number, text, chance in self._turns(name):
            if chat is None or len(self.web[chat]) >= 25:
                self.web[chat := self._open(bot)] = []
            for _ in range(1 + (chance.random() < 0.05)):
                assert insist(lambda: chat.post(text, client_id=text)).status_code == 202  # noqa: B023
            self.web[chat].append(number)
            if len(self.web[chat]) == 1:
                self._schedule(number, chance.choice(["reminder", "agent"]))

    def _schedule(self, number, kind):
        at = (datetime.now(UTC) + timedelta(seconds=5)).isoformat()
        text = f"ANSWERS {number} END" if kind == "reminder" else f"plain-{number}"
        job = {"name": f"job {number}", "conversation": self.job_chat.id, "kind": kind, "message": text}
        with suppress(httpx2.HTTPError):  # tried once: creating a job is not idempotent
            created = self.user.http.post("/api/jobs", json=job | {"schedule": {"at": at}})
            self.jobs[number] = created.raise_for_status().json()["id"]

    def talk_on_the_platform(self, name):
        self.on_platform[name] = []
        for number, text, chance in self._turns(name):
            self._say(name, number, text, times=1 + (chance.random() < 0.1))

    def _say(self, name, number, text, times=1):
        said, deadline = Said(text, sender=name), time.monotonic() + PATIENCE_SECONDS
        while said.acks < times:
            assert time.monotonic() < deadline, "the bot stayed away"
            before, again = said.acks, time.monotonic() + 2
            with suppress(IndexError, ConnectionError):
                self.platform.push(said)
            while said.acks == before and time.monotonic() < again:
                time.sleep(0.02)
        self.on_platform[name].append(number)

    def close(self):
        """A platform does not show which message a failure is for. An answer now must cover them all."""
        for name, number in zip(self.on_platform, self._numbers, strict=False):
            self._say(name, number, f"plain-{number}")
        self.closed = True

    def approve(self, until):
        while not until.wait(0.3):
            for approval in insist(lambda: self.user.http.get("/api/approvals")).json()["items"]:
                with suppress(httpx2.TransportError):
                    decided = self.user.http.post(f"/api/approvals/{approval['id']}", json={"approve": True})
                    self.approved += decided.is_success
