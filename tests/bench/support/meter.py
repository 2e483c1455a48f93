"""A real server on the scripted model, and the CPU that it spends."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.bench.support import model
from tests.support.process import Installation

QUESTION = "三号电机今天的温度是多少？ Compare it with yesterday, and say what to check first. "


@contextmanager
def installed(**sections):
    with tempfile.TemporaryDirectory() as folder, model.serving() as url:
        installation = Installation(Path(folder))
        installation.configure(SimpleNamespace(url=url, key="bench"), **sections)
        try:
            yield installation
        finally:
            for process in installation.processes:
                installation.kill(process)


def cpu_ms(server):
    """Of the server and its children, from Linux's clock for each process: psutil counts in steps of 10 ms."""
    ids = [server.pid, *(child.pid for child in psutil.Process(server.pid).children(recursive=True))]
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in ids) * 1000


def cpu_for_each(server, work, count):
    before = cpu_ms(server)
    for number in range(count):
        work(number)
    time.sleep(0.05)  # for what follows the answer, such as recording its delivery
    return (cpu_ms(server) - before) / count
