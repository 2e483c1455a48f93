"""How long the command line takes, from starting the process to its exit."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.emulator import ModelEmulator
from tests.support.process import Installation


def run(report):
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model:
        installation = Installation(Path(folder))
        installation.configure(model, people=[{"username": "boss", "superuser": True}])

        def measure(name, *arguments, times=3):
            seconds = []
            for _ in range(times):
                began = time.perf_counter()
                installation.run(*arguments, input="")
                seconds.append(time.perf_counter() - began)
            report(name, statistics.median(seconds), "s")

        try:
            measure("mozi --help", "--help", times=9)
            measure("mozi chat hi, without a server", "chat", "hi")
            installation.start()
            measure("mozi chat hi, with a server", "chat", "hi")
            measure("mozi status", "status")
        finally:
            installation.close()
