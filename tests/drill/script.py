"""What the drill's model does. It reads only the history, so a repeated or lost step shows in what it says."""

import json
import random
import re
import threading

from tests.support.emulator import Call, Fail, Say
from tests.support.emulator.received import text_of

REQUEST = re.compile(r"\b(plain|change|delegate)-(\d+)\b")
ANSWER = re.compile(r"ANSWERS((?: \d+)*) END")
FILLER = "word " * 20
COMMAND = "sleep 900 & echo {} >> effects; sleep 0.3"  # the first sleep shows a sandbox that is left behind


def answered_in(text):
    return [int(number) for match in ANSWER.finditer(text) for number in match[1].split()]


class Script:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._faults = []
        self.succeeded, self.delegated = (
            set(),
            set(),
        )  # numbers: of commands by their results, and of subagents
        self._lock = threading.Lock()

    def spoil(self, how):
        """The next few calls fail, hang or are cut off."""
        with self._lock:
            self._faults += [how] * self._random.randint(1, 12)

    def mend(self):
        with self._lock:
            self._faults.clear()

    def __call__(self, request):
        with self._lock:
            fault = self._faults.pop() if self._faults else ""
        if fault == "fail":
            return Fail(self._random.choice([500, 503, 429, 402]))
        step = self._step(request)
        if fault == "hang":
            step.wait = 8
        elif fault == "cut":
            step.ending = self._random.choice(["dropped", "unfinished"])
        return step

    def _step(self, request):
        if not request.tool_names:
            return Say("A summary.")
        open_requests, calls = {}, ""
        for message in request.body["messages"]:
            if message["role"] == "user":
                open_requests |= {int(n): kind for kind, n in REQUEST.findall(text_of(message["content"]))}
            elif message["role"] == "assistant":
                calls += (last_call := json.dumps(message.get("tool_calls")))
                for number in answered_in(message.get("content") or ""):
                    open_requests.pop(number, None)
            elif message["role"] == "tool" and text_of(message["content"]) == "(no output)":
                self.succeeded.update(re.findall(r"echo (\d+) ", last_call))
        for number, kind in open_requests.items():
            if kind == "change" and f"echo {number} " not in calls:
                return Say(calls=[Call("bash", {"command": COMMAND.format(number)})])
            if kind == "delegate" and f"do change-{number} " not in calls:
                self.delegated.add(number)
                return Say(calls=[Call("subagent", {"task": f"do change-{number} now"})])
        return Say(f"{FILLER}ANSWERS{''.join(f' {number}' for number in open_requests)} END", delay=0.005)
