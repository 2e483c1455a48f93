"""A person's turns on a real server, without and with 100 of a colleague's waiting for approval."""

import tempfile
from pathlib import Path

from tests.bench.delegation import turn
from tests.support.emulator import Call, ModelEmulator, Say
from tests.support.process import Installation
from tests.support.waiting import eventually

WAITING = 100
SUM = [Call("calculator", {"expression": "1+1"})]


def run(report):
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model:
        mozi = Installation(Path(folder))
        mozi.configure(model, people=[{"username": "wang"}])
        try:
            mozi.start()
            li, wang = mozi.user(), mozi.user("wang")
            turn(li, model, SUM)  # warms the server
            report("turn with a tool call, none waiting", turn(li, model, SUM), "ms")
            model.respond = lambda request: Say(calls=[Call("write_file", {"path": "a", "content": "a"})])
            for _ in range(WAITING):
                wang.chat().post("write").raise_for_status()
            eventually(lambda: len(wang.items("/api/approvals")) == WAITING, 60)
            report(f"the same, {WAITING} waiting for approval", turn(li, model, SUM), "ms")
        finally:
            mozi.close()
