"""What one command may use. The kernel limits each process; `exceeded` limits their sum."""

import os
import re
from contextlib import suppress
from pathlib import Path

MEMORY_BYTES = 2 * 2**30
PROCESSES = 128
THREADS = 1024
FILE_BYTES = 2**30
TEMPORARY_BYTES = 512 * 2**20
DISK_RESERVE_BYTES = 512 * 2**20
CHECK_SECONDS = 0.1

_USAGE = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


def ulimit() -> str:
    # Memory that is reserved but never touched counts here, so this is looser than the sum's limit.
    wanted = {"c": 0, "u": THREADS, "f": FILE_BYTES // 1024, "d": 4 * MEMORY_BYTES // 1024}
    # One at a time: where the server inherited a lower limit, that one fails, and stays.
    return "; ".join(f"ulimit -{flag} {value} 2>&-" for flag, value in wanted.items())


def free_disk(folder: Path) -> int:
    status = os.statvfs(folder)
    return status.f_bavail * status.f_frsize


def exceeded(init_pid: int) -> str:
    """The limit that the sandbox with this first process is over, if any."""
    proc = Path(f"/proc/{init_pid}/root/proc")
    try:
        if os.stat(proc).st_dev == os.stat("/proc").st_dev:
            return ""  # still being set up
        pids = [name for name in os.listdir(proc) if name.isdigit()]
    except OSError:
        return ""
    if len(pids) > PROCESSES:
        return f"Stopped: more than {PROCESSES} processes"
    kilobytes = threads = 0
    for pid in pids:
        with suppress(OSError):
            status = (proc / pid / "status").read_bytes()
            kilobytes += sum(map(int, _USAGE.findall(status)))
            threads += sum(map(int, _THREADS.findall(status)))
    if threads > THREADS:  # the kernel exempts root from `ulimit -u`
        return f"Stopped: more than {THREADS} threads"
    return (
        f"Stopped: more than {MEMORY_BYTES // 2**20} MB of memory" if kilobytes * 1024 > MEMORY_BYTES else ""
    )
