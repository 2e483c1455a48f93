"""What SSH adds to a command, beside OpenSSH's own client, and a check over 50 boards of which one hangs."""

import asyncio
import os
import random
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import django

RUNS = 60
TIME_OUT = 10


async def milliseconds(*actions):
    """The median of each. They take turns, so that all meet the same load."""
    times = [[] for _ in actions]
    for _ in range(RUNS):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            await action()
            taken.append((time.perf_counter() - start) * 1000)
    return [median(taken) for taken in times]


async def commands(report, sshd, device):
    from boards import shell

    (known_hosts := sshd.folder / "known_hosts").write_text(f"[127.0.0.1]:{sshd.port} {sshd.host_key}")
    ssh = ["ssh", "-F", "none", "-o", f"UserKnownHostsFile={known_hosts}", "-i", sshd.folder / "client"]
    ssh += ["-S", sshd.folder / "control", "-p", str(sshd.port), "127.0.0.1"]

    async def on_board():
        assert (await shell.inspect(device, "echo hello", 10)).text == "hello"

    def program(*arguments):
        async def action():
            assert subprocess.check_output([*arguments, "echo hello"], stdin=subprocess.DEVNULL) == b"hello\n"

        return action

    with subprocess.Popen([*ssh, "-MN"]) as master:
        try:
            await on_board()
            await asyncio.sleep(1)
            local, mozi, openssh = await milliseconds(program("bash", "-c"), on_board, program(*ssh))
        finally:
            master.kill()
    report("A local bash -c", local, "ms")
    report("Added by Mozi on a warm connection", mozi - local, "ms")
    report("Added by OpenSSH's client on a shared connection", openssh - local, "ms")


async def transfers(report, sshd, device):
    from boards.ssh import files, pool

    data, path = random.Random(0).randbytes(20 * 2**20), f"{sshd.home}/large"
    with pool.link_to(device.target).sftp() as sftp:
        start = time.perf_counter()
        files.write(sftp, path, data)
        middle = time.perf_counter()
        assert files.read(sftp, path, len(data)) == data
    report("Upload of 20 MB", 20 / (middle - start), "MB/s")
    report("Download of 20 MB", 20 / (time.perf_counter() - middle), "MB/s")


async def fleet_check(report, devices):
    from boards import fleet, scripts

    for label, asked in (("50 boards, cold, one hung", devices), ("The 49 that answer, warm", devices[1:])):
        start = time.perf_counter()
        answers = await fleet.ask_all(asked, lambda _: scripts.RESOURCES, TIME_OUT)
        report(f"{label} (time-out {TIME_OUT} s)", time.perf_counter() - start, "s")
        assert sum(getattr(answer, "code", None) == 0 for answer in answers) == 49


async def measure(report, folder):
    from boards.access import Device
    from boards.models import Board
    from tests.support.sshd import Sshd

    def device(name, **fields):
        board = Board(**sshd.entry(name, **fields))
        return Device(board, board.target, frozenset(), ())

    with Sshd(folder / "board") as sshd, socket.create_server(("127.0.0.1", 0)) as hung:
        await commands(report, sshd, device("arm"))
        await transfers(report, sshd, device("arm"))
        others = [device(f"arm-{number}") for number in range(49)]
        await fleet_check(report, [device("hung", port=hung.getsockname()[1]), *others])


def run(report):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
        django.setup()
        asyncio.run(measure(report, Path(folder)))
